"""Turns a tool call that found no connection into a request to connect.

On 2026-07-28 the call stays open: one round for the link, one for the code, and then the tool runs again if that is
known to repeat nothing. Before that version a client names its capabilities only at the handshake, which a stateless
server cannot remember. It may not be sent an elicitation that it did not declare, so it gets the link as text.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import anyio.to_thread
from mcp.server.context import CallNext, HandlerResult
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import ToolManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from lamplit.aws.secrets import Secrets
from lamplit.connections.connection import Connection
from lamplit.connections.errors import CHECK_FIRST, NotConnected
from lamplit.connections.link import CODE_MINUTES
from lamplit.connections.pages import url_of
from lamplit.connections.tools import confirm
from lamplit.core.caller import current_caller
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.server.middleware import RequestContext, tool_error_on_the_wire

Json = dict[str, Any]

_TOOLS_OWN = ("requestState", "inputResponses")
_CODE_FORM = {"type": "object", "properties": {"code": {"type": "string", "title": "Code"}}, "required": ["code"]}


class AskToConnect:
    """Middleware. The SDK's own, further out, seals `requestState` and ties it to the user and the call."""

    def __init__(self, connection: Connection, tools: ToolManager) -> None:
        self._connection = connection
        self._tools = tools
        self._when_used, self._when_required = (
            tool_error_on_the_wire(NotConnected(connection.provider, was_required=it))["content"]
            for it in (False, True)
        )

    async def __call__(self, ctx: RequestContext, call_next: CallNext) -> HandlerResult:
        if ctx.method != "tools/call" or not ctx.params:
            return await call_next(ctx)
        params, prefix = ctx.params, _prefix(self._connection)
        if isinstance(state := params.get("requestState"), str) and state.startswith(prefix):
            step, tools_own, may_run_again = json.loads(state.removeprefix(prefix))
            dialogue = _Dialogue(self._connection, ctx, tools_own, may_run_again)
            if reply := await anyio.to_thread.run_sync(dialogue.after, step):
                return reply
            if not may_run_again:
                title = self._connection.provider.title
                return tool_error_on_the_wire(ToolError(f"{title} is connected now. {CHECK_FIRST}"))
            params = {name: value for name, value in params.items() if name not in _TOOLS_OWN} | tools_own
        result = await call_next(replace(ctx, params=params))
        error = result["content"] if isinstance(result, Mapping) and result.get("isError") else None
        if error not in (self._when_used, self._when_required):
            return result
        tools_own = {name: params[name] for name in _TOOLS_OWN if name in params}
        may_run_again = self._repeats_nothing(params["name"], was_required=error == self._when_required)
        return await anyio.to_thread.run_sync(_Dialogue(self._connection, ctx, tools_own, may_run_again).start)

    def _repeats_nothing(self, name: str, *, was_required: bool) -> bool:
        """The kit cannot see what a tool did elsewhere. So it must not have begun, or must say that it is harmless."""
        tool, work = self._tools.get_tool(name), current_work.get()
        if tool is None or (work and work.changes):
            return False
        if was_required and any(plan.fn == self._connection.require for plan in tool.resolver_plans.values()):
            return True
        return bool((hints := tool.annotations) and (hints.read_only_hint or hints.idempotent_hint))


@dataclass(frozen=True)
class _Dialogue:
    connection: Connection
    ctx: RequestContext
    tools_own: Json
    """The tool's own questions and answers so far. It gets them back, so nobody is asked twice."""
    may_run_again: bool

    def start(self) -> Json:
        provider, caller = self.connection.provider, current_caller()
        if caller.server_url is None:
            return _refusal(f"Connecting {provider.title} needs a web page. Connect once under `lamplit dev`.")
        provider.credentials(Secrets())  # The operator's mistake shows now, and not in the user's browser.
        url = url_of(caller.server_url, provider, self.connection.store.unopened_link(caller.owner).id)
        if self._client_takes("url"):
            message = f"Connect your {provider.title} account. You will get a code to enter here."
            return self._ask("url", message=message, url=url)
        return _refusal(
            f"The user needs to connect their {provider.title} account. Give them this link to open within "
            f"{CODE_MINUTES} minutes:\n{url}\nIt ends on a page that shows a code. {self._with_the_code}"
        )

    def after(self, step: str) -> Json | None:
        """The next round, or None once the user is connected."""
        title = self.connection.provider.title
        match (self.ctx.params or {}).get("inputResponses"):
            case _ if self.connection.is_connected():  # Through another call.
                return None
            case {"connect": {"action": "accept", "content": {"code": str(code)}}} if step == "form":
                if confirm(self.connection, code) or self.connection.is_connected():
                    return None
                if self.connection.store.awaits_a_code(current_caller().owner):
                    return self._ask_for_the_code("That is not the code that the page shows. Try again.")
                return self.start()
            case {"connect": {"action": "accept"}} if self._client_takes("form"):
                return self._ask_for_the_code(f"Allow access to {title} in your browser, then enter the code it shows.")
            case {"connect": {"action": "accept"}}:
                return _refusal(f"The user is connecting {title}, and will be shown a code. {self._with_the_code}")
            case {"connect": _}:
                return _refusal(f"The user did not connect {title}. {self._with_the_code}")
        return self.start()

    @property
    def _with_the_code(self) -> str:
        afterwards = "Then try this again." if self.may_run_again else CHECK_FIRST
        return f"If they give you the code, pass it to connect_{self.connection.provider.name}. {afterwards}"

    def _client_takes(self, mode: Literal["url", "form"]) -> bool:
        declared = self.ctx.protocol_version in MODERN_PROTOCOL_VERSIONS and self.ctx.session.client_capabilities
        return bool(declared and getattr(declared.elicitation, mode, None) is not None)

    def _ask_for_the_code(self, message: str) -> Json:
        return self._ask("form", message=message, requestedSchema=_CODE_FORM)

    def _ask(self, mode: Literal["url", "form"], **params: Any) -> Json:
        return {
            "resultType": "input_required",
            "inputRequests": {"connect": {"method": "elicitation/create", "params": {"mode": mode, **params}}},
            "requestState": _prefix(self.connection) + json.dumps([mode, self.tools_own, self.may_run_again]),
        }


def _prefix(connection: Connection) -> str:
    return f"lamplit/connect/{connection.provider.name}:"


def _refusal(message: str) -> Json:
    return tool_error_on_the_wire(Refusal(message, "not_connected"))
