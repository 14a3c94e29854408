"""The layers that the kit puts around every MCP message, outside the app's own middleware."""

from collections.abc import Mapping
from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerMiddleware, ServerRequestContext
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.exceptions import MCPError, NoBackChannelError
from mcp_types import INVALID_REQUEST
from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider
from pydantic import ValidationError

from lamplit.core.caller import acting_as
from lamplit.core.work import current_work
from lamplit.server.errors import cannot_ask, error_result, for_the_caller, protocol_error
from lamplit.telemetry.calls import current_call

RequestContext = ServerRequestContext[Any, Any]


async def explain_errors(ctx: RequestContext, call_next: CallNext) -> HandlerResult:
    """Also notes how the message ended, for the log."""
    outcome = "protocol_error"
    try:
        result = await call_next(ctx)
        is_error = result.get("isError") if isinstance(result, Mapping) else getattr(result, "is_error", False)
        outcome = "tool_error" if is_error else "ok"
        return result
    except NoBackChannelError:
        raise protocol_error(cannot_ask(), INVALID_REQUEST) from None
    except (MCPError, ValidationError):
        raise
    except (Exception, SystemExit) as error:
        if ctx.method != "tools/call":
            raise protocol_error(for_the_caller(error)) from None
        outcome = "tool_error"
        return tool_error_on_the_wire(for_the_caller(error))
    finally:
        if (call := current_call.get()) and not call.outcome:
            call.outcome = outcome


def tool_error_on_the_wire(error: ToolError) -> dict[str, Any]:
    """Older clients ignore `resultType`, so this suits every version."""
    return error_result(error).model_dump(mode="json", by_alias=True, exclude_none=True) | {"resultType": "complete"}


async def admit_anyone(ctx: RequestContext, call_next: CallNext) -> HandlerResult:
    """Gives a public app a caller under the SDK's own transports. Lamplit's have named one already."""
    if current_work.get():
        return await call_next(ctx)
    with acting_as(None):
        return await call_next(ctx)


def only_while_traced(tracing: ServerMiddleware[Any]) -> ServerMiddleware[Any]:
    """The SDK opens a span for each message, which goes nowhere until the app sets a provider."""

    async def layer(ctx: RequestContext, call_next: CallNext) -> HandlerResult:
        is_traced = not isinstance(get_tracer_provider(), ProxyTracerProvider)
        return await (tracing(ctx, call_next) if is_traced else call_next(ctx))

    return layer
