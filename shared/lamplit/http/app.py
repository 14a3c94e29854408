"""The ASGI app, which answers every request, also one that crashes or runs out of time.

It has two fronts, which take requests in: `asgi.AsgiApp` and `runtime.http_handler.HttpHandler`.
"""

from functools import partial

from mcp.server.mcpserver.exceptions import ToolError
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lamplit.core.refusals import Refusal
from lamplit.core.settings import settings
from lamplit.core.work import Overdue, Work
from lamplit.http.accept import EVENT_STREAM
from lamplit.http.replies import MessageStream, header
from lamplit.server.supervisor import Supervisor
from lamplit.telemetry.calls import Call, log_crash

MAX_CALL_SECONDS = 25
"""Gateways cut off at 29 or 30 seconds, and a cold start counts towards that."""


class HttpApp:
    def __init__(self, router: ASGIApp, supervisor: Supervisor) -> None:
        self._router = router
        self._supervisor = supervisor

    async def serve(self, work: Work, call: Call, scope: Scope, receive: Receive, send: Send) -> None:
        """The front has entered `work`, and logs `call` afterwards."""
        call.status = 200  # That of a preflight, which CORS answers by itself.
        work.headers = scope["headers"]
        await _with_cors(partial(self._answer, work, call), scope)(scope, receive, send)

    async def fail(self, call: Call, error: ToolError, scope: Scope, receive: Receive, send: Send) -> None:
        """Reply with `error`, for a front that could not deliver the reply that it was given."""

        async def failure(scope: Scope, receive: Receive, send: Send) -> None:
            await _Reply(call, send).end_with(scope, error)

        await _with_cors(failure, scope)(scope, receive, send)

    async def _answer(self, work: Work, call: Call, scope: Scope, receive: Receive, send: Send) -> None:
        reply, seconds = _Reply(call, send), work.seconds_left
        try:
            await self._supervisor.run(work, partial(self._router, scope, receive, reply.send))
        except Overdue:
            call.outcome = "timeout"
            message = (
                f"The call was cut off after {round(seconds, 1):g} seconds, and may have taken effect. "
                f"Work this slow belongs in an @app.job. Request id: {call.request_id}"
            )
            await reply.end_with(scope, Refusal(message, "timeout"))
        except Exception as error:
            await reply.end_with(scope, log_crash(error))


def _with_cors(app: ASGIApp, scope: Scope) -> ASGIApp:
    """Only for the configured origins. Any other is left to its route, which may have rules of its own."""
    if not (allowed := settings().allowed_origins):
        return app
    if "*" not in allowed and header(scope["headers"], b"origin").decode("latin-1") not in allowed:
        return app
    # `Mcp-Param-*` headers are open-ended, so all are allowed.
    return CORSMiddleware(app, allowed, ["*"], ["*"], expose_headers=["WWW-Authenticate"], max_age=7200)


class _Reply:
    """Knows how far a reply has got, so that it can be ended from outside. After that it lets nothing through."""

    def __init__(self, call: Call, send: Send) -> None:
        self._call = call
        self._send = send
        self._content_type: bytes | None = None
        self._is_complete = False

    async def send(self, message: Message) -> None:
        if self._is_complete:
            return
        if message["type"] == "http.response.start":
            self._call.status = message["status"]
            self._content_type = header(message.get("headers", ()), b"content-type")
        else:
            self._is_complete = not message.get("more_body")
        await self._send(message)

    async def end_with(self, scope: Scope, error: ToolError) -> None:
        """Any other reply that is under way stays incomplete, which is how HTTP says that it failed."""
        is_streaming = self._call.rpc_id is not None and (self._content_type or b"").startswith(EVENT_STREAM)
        if self._content_type is None or is_streaming:
            accept = header(scope["headers"], b"accept")
            await MessageStream(self.send, accept, is_streaming=is_streaming).fail(self._call, error)
        self._is_complete = True
