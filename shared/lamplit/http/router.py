"""Which ASGI app answers which request, and who its caller is."""

from collections.abc import Sequence

from mcp.server.mcpserver.exceptions import ToolError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lamplit.auth import SignIn
from lamplit.core.caller import Caller
from lamplit.core.work import current_work
from lamplit.http.limits import MAX_REQUEST_BYTES
from lamplit.http.replies import invalid_request
from lamplit.server.errors import for_the_caller
from lamplit.telemetry.calls import current_call

MCP_PATH = "/mcp"
# Some clients add a slash, and do not follow a redirect.
_MCP_PATHS = (MCP_PATH, f"{MCP_PATH}/")
# Only the app's author can mend these, so they are logged as crashes.
_LACKS_A_CALLER = ("no_caller", "no_user", "work_ended")
# A webhook's sender tries again after these, and may not after a 400.
_STATUS_OF_CODE = {
    **dict.fromkeys(("job_limit", "rate_limited", "quota_exceeded"), 429),
    **dict.fromkeys((*_LACKS_A_CALLER, "misconfigured", "unreadable_value", "crash"), 500),
    **dict.fromkeys(("unavailable", "index_filling", "conflict"), 503),
}


class Router:
    """`scope["lamplit.url"]` is the server's MCP URL."""

    def __init__(self, endpoint: ASGIApp, sign_in: SignIn | None, routes: Sequence[BaseRoute]) -> None:
        self._is_public = sign_in is None
        self._mcp = sign_in.protect(endpoint) if sign_in else endpoint
        self._others = Starlette(
            routes=[*(sign_in.routes() if sign_in else ()), *routes],
            exception_handlers={ToolError: _explain, Exception: _explain},
            max_body_size=MAX_REQUEST_BYTES,
        )
        self._others.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With sign-in, only a verified token names a caller.
        if self._is_public and (work := current_work.get()):
            work.caller = Caller(None, scope["lamplit.url"])
        await self._app_for(scope)(scope, receive, send)

    def _app_for(self, scope: Scope) -> ASGIApp:
        if not is_mcp_request(scope):
            return self._other_route
        if scope["method"] != "POST":
            # A GET would open a stream that is billed until the time-out, and there is no session to DELETE.
            return invalid_request(405, "This MCP server is stateless: use POST.", {"allow": "POST"})
        return self._mcp

    async def _other_route(self, scope: Scope, receive: Receive, send: Send) -> None:
        """What a route is sent stays out of tracebacks, as a tool's arguments do."""
        body = bytearray()
        if work := current_work.get():
            work.hidden_from_logs += [scope["path"].split("/"), scope.get("query_string"), body]

        async def noting() -> Message:
            message = await receive()
            body.extend(message.get("body", b""))
            return message

        await self._others(scope, noting, send)


def is_mcp_request(scope: Scope) -> bool:
    return scope["path"].removeprefix(scope.get("root_path", "")) in _MCP_PATHS


async def _explain(request: Request, error: Exception) -> Response:
    """What a custom route raised, as its reply."""
    refusal = for_the_caller(error)
    code = getattr(refusal, "code", "refused")
    if code in _LACKS_A_CALLER and (call := current_call.get()):
        call.crash = error
    return JSONResponse({"error": code, "error_description": str(refusal)}, _STATUS_OF_CODE.get(code, 400))
