"""Tells the caller's mistakes and the app's refusals from crashes, and gives each the form that a client gets."""

from collections.abc import Iterable

from mcp.server.mcpserver.exceptions import (
    ResourceError,
    ResourceNotFoundError,
    ToolError,
    UnexpectedResourceError,
    UnexpectedToolError,
)
from mcp.server.mcpserver.prompts import Prompt
from mcp.server.mcpserver.resources import ResourceTemplate
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, CallToolResult, TextContent
from pydantic import ValidationError

from lamplit.core.refusals import Refusal, Retry, Unavailable, complaints
from lamplit.core.work import current_work
from lamplit.server.access import MissingScopes
from lamplit.server.porting import is_fastmcp_refusal
from lamplit.telemetry.calls import log_crash

ERROR_CODE = "lamplit/errorCode"
"""The key of a refusal's code, in a tool result's `_meta` and in a JSON-RPC error's `data`."""


def cannot_ask() -> Refusal:
    return Refusal(
        "This needs an answer from the user or the client in mid-call, which a stateless server can only get through "
        "multi-round-trip requests. They need a client on MCP 2026-07-28 or newer, and a tool that asks with "
        "Resolve(...) or returns InputRequiredResult.",
        "cannot_ask",
    )


def for_the_caller(error: BaseException) -> ToolError:
    """A refusal as it is. Anything else is logged as a crash, of which the caller learns only the request id."""
    return _as_a_refusal(error) or log_crash(error)


def _as_a_refusal(error: BaseException) -> ToolError | None:
    if isinstance(error, BaseExceptionGroup):  # From a task group, where the first exception ends the others.
        refusals = [_as_a_refusal(each) for each in error.exceptions]
        return refusals[0] if all(refusals) else None
    if isinstance(error, Retry) and not isinstance(error, ToolError):
        return Unavailable(str(error), error.after)
    if is_fastmcp_refusal(error):
        return ToolError(str(error))
    return error if isinstance(error, ToolError) and not isinstance(error, UnexpectedToolError) else None


def tool_error(error: Exception) -> ToolError:
    """The SDK wraps whatever a tool raises in a `ToolError` of its own, which names the tool."""
    cause = error.__cause__
    if cause is None or not isinstance(error, ToolError) or isinstance(error, Refusal):
        return for_the_caller(error)
    if not isinstance(error, UnexpectedToolError):
        if isinstance(cause, ValidationError):
            return Refusal(f"Invalid arguments: {complaints(cause)}", "invalid_arguments")
        if isinstance(cause, ResourceError):
            return ToolError(str(cause))
    return for_the_caller(cause)


def error_result(error: ToolError) -> CallToolResult:
    """Some hosts hand a view only a result's text, so the code is there too."""
    _ask_for_missing_scopes(error)
    if not isinstance(error, Refusal):
        return CallToolResult(content=[TextContent(text=str(error))], is_error=True)
    texts = (str(error), f"errorCode: {error.code}")
    return CallToolResult(
        content=[TextContent(text=text) for text in texts], is_error=True, _meta={ERROR_CODE: error.code}
    )


def protocol_error(error: ToolError, rpc_code: int = INTERNAL_ERROR) -> MCPError:
    """For the methods that have no error result."""
    _ask_for_missing_scopes(error)
    return MCPError(rpc_code, str(error), {ERROR_CODE: error.code} if isinstance(error, Refusal) else None)


def resource_error(error: UnexpectedResourceError, uri: str, templates: Iterable[ResourceTemplate]) -> ResourceError:
    cause = error.__cause__ or error
    if complaint := _complaint_about_arguments(cause, templates):
        return ResourceNotFoundError(f"Unknown resource: {uri} ({complaint})")
    _ask_for_missing_scopes(refusal := for_the_caller(cause))
    return ResourceError(f"Error reading resource {uri}: {refusal}")


def prompt_error(error: ValueError, prompts: Iterable[Prompt]) -> Exception:
    """The SDK wraps twice whatever a prompt raises."""
    if not (cause := error.__cause__ and error.__cause__.__cause__):
        return error
    if complaint := _complaint_about_arguments(cause, prompts):
        return MCPError(INVALID_PARAMS, f"Invalid arguments: {complaint}")
    return protocol_error(for_the_caller(cause))


def _complaint_about_arguments(error: BaseException, handlers: Iterable[Prompt | ResourceTemplate]) -> str | None:
    """The SDK reports these as crashes, which would let any caller set off the alarm."""
    if isinstance(error, ValidationError) and any(error.title == each.fn.__qualname__ for each in handlers):
        return complaints(error)
    return None


def _ask_for_missing_scopes(error: ToolError) -> None:
    if isinstance(error, MissingScopes) and (work := current_work.get()) and work.caller:
        work.caller.missing_scopes = error.scopes
