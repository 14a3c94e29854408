"""`app.asgi()`: the front for an ASGI server. Replies stream, and requests run side by side."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import ParamSpec, TypeVar
from urllib.parse import urlsplit

from mcp.server.auth.middleware.auth_context import auth_context_var
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from lamplit.core.settings import settings
from lamplit.core.work import Work, outside_work
from lamplit.http.accept import GZIP_FROM_BYTES, GZIP_LEVEL
from lamplit.http.app import HttpApp
from lamplit.http.blocked_loop import interrupting_overdue_calls
from lamplit.http.replies import header, invalid_request
from lamplit.http.router import MCP_PATH, is_mcp_request
from lamplit.http.shared_process import prepare_for_calls, stop_the_process
from lamplit.http.watchdog import watchdog
from lamplit.server.background import Threads
from lamplit.server.child_tasks import contain_child_tasks
from lamplit.server.late_threads import late_cpu_seconds
from lamplit.server.supervisor import Supervisor
from lamplit.telemetry import report
from lamplit.telemetry.calls import Call

P = ParamSpec("P")
T = TypeVar("T")

MAX_ABANDONED = 200
"""With this many calls and threads past their time limit, the process stops so that a fresh one can take its place."""

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class AsgiApp:
    def __init__(
        self, make_app: Callable[[], HttpApp], supervisor: Supervisor, *, has_sign_in: bool, timeout: float
    ) -> None:
        self._make_app = make_app
        self._supervisor = supervisor
        self._has_sign_in = has_sign_in
        self._timeout = timeout
        self._threads = Threads()
        self._requests = GZipMiddleware(self._serve, GZIP_FROM_BYTES, GZIP_LEVEL)
        self._other_connections = Router(lifespan=self.lifespan)  # It also turns WebSockets away.

    @cached_property
    def _http(self) -> HttpApp:
        """Made for the first request, because routes may be declared after this app."""
        return self._make_app()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._requests if scope["type"] == "http" else self._other_connections)(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, _: object = None) -> AsyncIterator[None]:
        """An ASGI server enters this by itself. An app that mounts this one takes it as its own `lifespan=`."""
        loop, self._threads = asyncio.get_running_loop(), Threads()
        self._threads.take_over(loop)
        contain_child_tasks(loop, self._supervisor.lifespan)
        prepare_for_calls()
        try:
            await self._supervisor.lifespan.enter()
        except Exception as error:
            report("lifespan failed", error=error)
            # The server logs what it is given as it is, and the error may quote a secret.
            raise RuntimeError('The app could not start. Its log says why, under "lifespan failed".') from None
        with interrupting_overdue_calls(loop, self._timeout):
            yield
        await self._supervisor.lifespan.leave()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Sign-in always has the setting. Without sign-in, the Host header shapes only this client's own links.
        url = settings().public_url or str(
            Request(scope).url.replace(path=scope.get("root_path", "") + MCP_PATH, query="")
        )
        receive, send = _as_nobody(receive), _as_nobody(send)
        with watchdog, Work(self._timeout) as work, Call() as call:
            if not self._has_sign_in and is_mcp_request(scope) and _is_from_a_foreign_page(scope):
                call.status = 403
                refusal = invalid_request(403, "This origin is not in LAMPLIT_ALLOWED_ORIGINS.")
                return await refusal(scope, receive, send)
            await self._http.serve(work, call, {**scope, "lamplit.url": url}, receive, send)
        are_too_many = self._threads.are_overdue(MAX_ABANDONED - len(self._supervisor.abandoned))
        if are_too_many or late_cpu_seconds() >= self._timeout:
            stop_the_process("too much work that was cut off is still running", self._timeout)
        return None


def _as_nobody(channel: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """When a server resumes reading a connection, asyncio keeps the context for that connection's later requests."""

    async def use(*args: P.args, **kwargs: P.kwargs) -> T:
        token = auth_context_var.set(None)
        try:
            with outside_work():
                return await channel(*args, **kwargs)
        finally:
            auth_context_var.reset(token)

    return use


def _is_from_a_foreign_page(scope: Scope) -> bool:
    """By DNS rebinding, any web page can reach a server on the user's own machine or network."""
    origin = header(scope["headers"], b"origin").decode("latin-1")
    if not origin or {"*", origin} & {*settings().allowed_origins}:
        return False
    try:
        return urlsplit(origin).hostname not in (*_LOOPBACK, urlsplit(settings().public_url or "//localhost").hostname)
    except ValueError:
        return True
