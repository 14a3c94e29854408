"""An app's tools: declaring them, guarding them and calling them."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypedDict

from mcp.server.apps import Visibility
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.tools import Tool, ToolManager
from mcp.shared.exceptions import MCPError, NoBackChannelError
from mcp_types import CallToolResult, Icon, InputRequiredResult, ToolAnnotations
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic_core import to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.server.access import Access, Guards, admitted
from lamplit.server.blank_arguments import without_blanks
from lamplit.server.errors import cannot_ask, tool_error
from lamplit.server.injection import USER, inject
from lamplit.server.portability import make_portable
from lamplit.server.quotas import RateLimit
from lamplit.server.results.checks import ResultChecks, require_whole
from lamplit.server.results.output_schema import ToolAsSent
from lamplit.server.schemas import Schema
from lamplit.server.serialised import Serialised
from lamplit.server.unknown_arguments import refusal_of_unknown
from lamplit.storage import Table

Result = CallToolResult | InputRequiredResult
Runner = Callable[[dict[str, Any], Context[Any, Any]], Awaitable[Result]]
"""Turns a call's arguments into its result, for a tool that does more than run its function."""


class ToolOptions(TypedDict, total=False):
    """The SDK's options for a tool, then Lamplit's."""

    name: str | None
    title: str | None
    description: str | None
    annotations: ToolAnnotations | None
    icons: list[Icon] | None
    meta: dict[str, Any] | None
    structured_output: bool | None
    scopes: Sequence[str]
    """The caller's token needs all of these."""
    groups: Sequence[str] | None
    """The caller needs to be in one of these. Others do not see the tool listed."""
    limit: str
    """How often each user may call it, such as "30/minute"."""
    visibility: Sequence[Visibility] | None
    """`["app"]` keeps the tool for views. Hosts hide it from the model; it is no access control."""


class Tools:
    def __init__(self, manager: ToolManager, guards: Guards, table: Table) -> None:
        self._guards = guards
        self._table = table
        self._manager = manager
        self._runners: dict[str, Runner] = {}
        self._headers: dict[str, tuple[Schema | None, bool]] = {}
        self._results = ResultChecks()
        self.on_added: list[Callable[[Tool], None]] = []
        self.checking_access_first: set[str] = set()
        """Those that call `check_access` for another tool before they do anything, and so can ask for a step-up."""
        for tool in manager.list_tools():
            make_portable(tool)

    def add(
        self,
        fn: Callable[..., Any],
        name: str | None = None,
        *args: Any,
        limit: str | None = None,
        scopes: Sequence[str] = (),
        groups: Sequence[str] | None = None,
        visibility: Sequence[Visibility] | None = None,
        **options: Any,
    ) -> Tool:
        if inspect.isasyncgenfunction(fn):
            raise ConfigurationError(f"{fn.__name__} is an async generator, which would never run. Return its result.")
        rate = None if limit is None else self.rate_limit(name or fn.__name__, limit)
        # It counts only calls that reach the function: not bad arguments, nor each round of a question.
        access, fn = Access(scopes, admitted(groups)), inject(fn, USER, first=rate.spend if rate else None)
        if visibility is not None:
            options["meta"] = with_ui(options.get("meta"), visibility=list(visibility))
        tool = self._manager.add_tool(fn, name, *args, **options)
        if tool.fn != fn:
            raise ConfigurationError(f"Two tools are called {tool.name!r}. Give one of them another name=.")
        self._guards.require("tool", tool.name, access)
        self._runners.pop(tool.name, None)  # That of a removed tool with this name.
        make_portable(tool)
        for notice in self.on_added:
            notice(tool)
        return tool

    def run_with(self, tool: Tool, runner: Runner) -> None:
        self._runners[tool.name] = runner

    def offer_with(self, name: str, others: Sequence[str]) -> None:
        """List this tool only for those who see one of the others."""
        self._guards.require("tool", name, self._guards.groups_of_any("tool", others))

    def check_access(self, name: str) -> None:
        """Refuse a caller who lacks the scopes or groups that this tool requires."""
        self._guards.check("tool", name)

    def refuse_unknown_arguments(self, name: str, arguments: dict[str, Any]) -> None:
        """For a client's call. The app's own calls are as new as its tools, and may pass on a webhook's whole body."""
        if (tool := self._manager.get_tool(name)) and (refusal := refusal_of_unknown(tool, arguments)):
            self.check_access(name)  # The refusal lists the tool's arguments.
            raise refusal

    def schema_for_headers(self, name: str) -> Schema | None:
        """None if no argument is repeated in a header. The SDK would search the schema for one on every call."""
        if (tool := self._manager.get_tool(name)) is None:
            return None
        schema, has_headers = self._headers.get(name, (None, False))
        if schema is not tool.parameters:
            has_headers = "x-mcp-header" in repr(tool.parameters)
            self._headers[name] = tool.parameters, has_headers
        return tool.parameters if has_headers else None

    def rate_limit(self, name: str, limit: str) -> RateLimit:
        return RateLimit.parse(self._table, name, limit)

    async def call(
        self,
        name: str,
        arguments: dict[str, Any],
        context: Callable[[], Context[Any, Any]],
        reply: Serialised | None = None,
    ) -> Result:
        """Raises `MCPError`, or a `ToolError` whose words are fit for the caller.

        Given a `reply`, the result holds markers, and is fit only to be sent.
        """
        if (tool := self._manager.get_tool(name)) is None:
            raise Refusal(f"Unknown tool: {name}", "unknown_tool")
        self.check_access(name)
        try:
            runner, arguments = self._runners.get(name), without_blanks(tool, arguments)
            if runner:
                result = self._checked(tool, await runner(arguments, context()), reply)
            elif type(tool) is ToolAsSent:
                given: Any = context() if tool.context_kwarg or tool.resolved_params else None
                result = self._converted(tool, await tool.run(arguments, given), reply)
            else:
                result = self._checked(tool, await tool.run(arguments, context(), convert_result=True), reply)
        except NoBackChannelError:
            raise cannot_ask() from None
        except MCPError:
            raise
        except Exception as error:
            raise tool_error(error) from None
        if isinstance(result, InputRequiredResult) and context().protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
            raise cannot_ask()
        return result

    def _converted(self, tool: ToolAsSent, value: object, reply: Serialised | None) -> Result:
        if reply and not _has_warnings() and (json := tool.json_of(value)):
            result = reply.as_data_and_text(json)
            self._results.require_a_fit(tool, json)
            return result
        if tool.output_schema is not None and isinstance(value, Iterator):
            value = list(value)
        if reply:
            reply.require_room_for_a_list(tool, value)
        return self._checked(tool, tool.fn_metadata.convert_result(value), reply, value)

    def _checked(self, tool: Tool, result: Result, reply: Serialised | None, value: object = None) -> Result:
        if isinstance(result, CallToolResult) and not result.is_error and tool.output_schema is not None:
            json = to_json(result.structured_content, inf_nan_mode="null")
            require_whole(tool, value, result, json)
            if reply and isinstance(result.structured_content, dict) and not _has_warnings():
                result = reply.as_data(result, json)
            self._results.require_a_fit(tool, json)
        return result


def _has_warnings() -> bool:
    """They are yet to be added to the result."""
    return bool((work := current_work.get()) and work.warnings)


def with_ui(meta: dict[str, Any] | None, **ui: Any) -> dict[str, Any]:
    """A tool's `_meta` with more entries under `ui`."""
    meta = meta or {}
    return {**meta, "ui": {**meta.get("ui", {}), **ui}}
