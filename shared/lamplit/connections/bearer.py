"""Puts the caller's token on httpx2's requests."""

from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial
from typing import Any

import anyio.to_thread
from httpx2 import Auth, Request, Response

from lamplit.connections.errors import ForeignAddress
from lamplit.connections.provider import Provider
from lamplit.core.work import current_work


class Bearer(Auth):
    """It holds no token, so one client can serve every user. The body is read first, since it may be sent twice.

    It sends no cookies, because those in such a client's jar may be another user's session.
    """

    def __init__(self, provider: Provider, token: Callable[..., str]) -> None:
        self._provider = provider
        self._token = token

    def sync_auth_flow(self, request: Request) -> Generator[Request, Response, None]:
        def trace(step: str, details: dict[str, Any]) -> None:
            _before_sending(step, details)
            if own_trace := request.extensions.get("trace"):
                own_trace(step, details)

        self._check_address(request)
        request.read()
        token = self._token()
        if _asks_for_a_new_token(request, (yield _copy_with(token, request, trace))):
            yield _copy_with(self._token(rejected=token), request, trace)

    async def async_auth_flow(self, request: Request) -> AsyncGenerator[Request, Response]:
        async def trace(step: str, details: dict[str, Any]) -> None:
            _before_sending(step, details)
            if own_trace := request.extensions.get("trace"):
                await own_trace(step, details)

        self._check_address(request)
        await request.aread()
        token = await anyio.to_thread.run_sync(self._token)
        if _asks_for_a_new_token(request, (yield _copy_with(token, request, trace))):
            yield _copy_with(await anyio.to_thread.run_sync(partial(self._token, rejected=token)), request, trace)

    def _check_address(self, request: Request) -> None:
        """A redirect needs no check, because httpx2 drops the token when it leaves the origin."""
        if not self._provider.serves(request.url.scheme, request.url.host, request.url.port):
            raise ForeignAddress(self._provider, f"{request.url.scheme}://{request.url.netloc.decode()}")


def _copy_with(token: str, request: Request, trace: Callable[..., object]) -> Request:
    """The app may have built the request once, and send it for several users at a time."""
    extensions = {**request.extensions, "trace": trace}
    copy = Request(request.method, request.url, headers=request.headers, stream=request.stream, extensions=extensions)
    copy.read()
    copy.headers["authorization"] = f"Bearer {token}"
    copy.headers.pop("cookie", None)
    return copy


def _asks_for_a_new_token(request: Request, response: Response) -> bool:
    """Not if a redirect led to a host that never saw the token, or to the GET that follows a finished write."""
    last = response.request
    return response.status_code == 401 and "authorization" in last.headers and last.method == request.method


def _before_sending(step: str, details: dict[str, Any]) -> None:
    """Only the trace sees a request once it has its connection, and sees a redirect, which takes the jar's cookies."""
    if step.endswith(".send_request_headers.started"):
        if work := current_work.get():
            work.refuse_if_over()
        sent = details["request"]
        sent.headers = [(name, value) for name, value in sent.headers if name.lower() != b"cookie"]
