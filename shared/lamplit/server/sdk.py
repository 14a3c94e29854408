"""The one module that touches the SDK's private names. tests/kit/test_sdk.py checks each thing that it assumes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mcp._method import Method  # As `mcp.Method`, it would load the SDK's whole client.
from mcp.server._extensions import DeclaredBinding
from mcp.server._lifespan import split_state
from mcp.server._otel import OpenTelemetryMiddleware
from mcp.server._streamable_http_modern import _is_handler_error, handle_modern_request
from mcp.server.context import ServerRequestContext
from mcp.server.extension import Extension
from mcp.server.lowlevel.server import LifespanResultT, Server
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.prompts import PromptManager
from mcp.server.mcpserver.resources import ResourceManager
from mcp.server.mcpserver.tools import Tool, ToolManager
from mcp.server.mcpserver.utilities.func_metadata import _convert_to_content as as_content
from mcp.shared._callable_inspection import is_async_callable
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS, InboundModernRoute
from mcp_types import (
    CallToolRequestParams,
    CallToolResult,
    ErrorData,
    InputRequiredResult,
    JSONRPCError,
    JSONRPCRequest,
)
from pydantic import TypeAdapter
from starlette.routing import Route

from lamplit.core.work import current_work

__all__ = [
    "Method",
    "OpenTelemetryMiddleware",
    "SdkServer",
    "apps_own_state",
    "as_content",
    "handle_modern_request",
    "is_async_callable",
]


def apps_own_state(lifespan_state: Any) -> Any:
    """What the app's lifespan yielded, without what its extensions' lifespans did."""
    return split_state(lifespan_state)[0]


def modern_status(error: ErrorData, request: JSONRPCRequest, route: InboundModernRoute) -> int:
    """The HTTP status that the SDK's 2026-07-28 transport gives an error."""
    reply = JSONRPCError(jsonrpc="2.0", id=request.id, error=error)
    return 200 if _is_handler_error(reply, request, route) else ERROR_CODE_HTTP_STATUS.get(error.code, 200)


def output_adapter(tool: Tool) -> TypeAdapter[Any]:
    """What the SDK validates and serializes the tool's results with."""
    return tool.fn_metadata._output_adapter(tool.fn_metadata.output_model)


class SdkServer(MCPServer[LifespanResultT]):
    @property
    def lowlevel(self) -> Server[LifespanResultT]:
        return self._lowlevel_server

    @property
    def tool_manager(self) -> ToolManager:
        return self._tool_manager

    @property
    def resource_manager(self) -> ResourceManager:
        return self._resource_manager

    @property
    def prompt_manager(self) -> PromptManager:
        return self._prompt_manager

    @property
    def custom_routes(self) -> list[Route]:
        return self._custom_starlette_routes

    def add_extension(self, extension: Extension) -> None:
        """Its settings, methods and interceptor. The SDK takes extensions only in its constructor."""
        self._extensions.append(extension)
        self.lowlevel.extensions[extension.identifier] = extension.settings()
        for binding in extension.methods():
            assert isinstance(binding, DeclaredBinding)
            self.lowlevel.add_method(binding.declaration, binding.handler)
        self._install_tool_call_handler()

    async def answer_tool_call(
        self, name: str, arguments: dict[str, Any], request: object, context: Callable[[], Context[Any, Any]]
    ) -> CallToolResult | InputRequiredResult:
        """The result that a client gets. The SDK's own keeps only the text of an error."""
        raise NotImplementedError

    async def _handle_call_tool(
        self, ctx: ServerRequestContext[LifespanResultT], params: CallToolRequestParams
    ) -> CallToolResult | InputRequiredResult:
        if params.request_state and (work := current_work.get()):
            work.hidden_from_logs.append(params.request_state)  # Unsealed by now, with the answers of earlier rounds.
        # Slow to make, and most tools take none.
        context = partial(
            Context, request_context=ctx, mcp_server=self, input_params=params, subscriptions=self._subscriptions
        )
        return await self.answer_tool_call(params.name, params.arguments or {}, ctx.request, context)
