"""Keeps a shared HTTP client from sending one user's session cookie for another.

A service may answer a token with a cookie, and from then on prefer the cookie. The kit never sees the client that the
app gives a token to, but httpx, requests and urllib all ask the standard library's policy about each cookie. So that is
where a cookie is tied to the token that earned it. Cookies from any other request are left alone.
"""

import base64
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from http.cookiejar import Cookie, DefaultCookiePolicy
from urllib.parse import parse_qsl, urlsplit
from urllib.request import Request

_EARNED_BY = "lamplit-token"
_TOKENS_REMEMBERED = 10_000

_handed_out: OrderedDict[int, None] = OrderedDict()
"""The hashes of the latest tokens, the newest last."""
_lock = threading.Lock()


def tie_cookies_to(token: str) -> None:
    with _lock:
        _extend_the_policy()
        _handed_out[hash(token)] = None
        _handed_out.move_to_end(hash(token))
        if len(_handed_out) > _TOKENS_REMEMBERED:
            _handed_out.popitem(last=False)


@cache
def _extend_the_policy() -> None:
    may_keep, may_return = DefaultCookiePolicy.set_ok, DefaultCookiePolicy.return_ok

    def set_ok(self: DefaultCookiePolicy, cookie: Cookie, request: Request) -> bool:
        if tokens := _tokens_in(request):
            cookie.set_nonstandard_attr(_EARNED_BY, tokens)
        return may_keep(self, cookie, request)

    def return_ok(self: DefaultCookiePolicy, cookie: Cookie, request: Request) -> bool:
        earned_by = cookie.get_nonstandard_attr(_EARNED_BY)
        return (earned_by is None or earned_by == _tokens_in(request)) and may_return(self, cookie, request)

    DefaultCookiePolicy.set_ok, DefaultCookiePolicy.return_ok = set_ok, return_ok  # type: ignore[method-assign, assignment]


def _tokens_in(request: Request) -> str:
    """Stands for those that were handed out, and is empty if it carries none."""
    return " ".join(sorted({str(hash(text)) for text in _possible_tokens(request) if hash(text) in _handed_out}))


def _possible_tokens(request: Request) -> Iterator[str]:
    """Services take a token in a header of their own, in the query, or as a name or a password."""
    # What httpx and requests give to the policy only stands in for their request, and lacks its query or its headers.
    wrapped = getattr(request, "request", None) or getattr(request, "_r", None)
    url, headers = (wrapped.url, wrapped.headers.items()) if wrapped else (request.full_url, request.header_items())
    yield from (value for _, value in parse_qsl(urlsplit(str(url)).query))
    for _, value in headers:
        scheme, _, last = str(value).rpartition(" ")
        yield from (last, last.partition("=")[2].strip('"'))
        if scheme.lower() == "basic":
            with suppress(ValueError):
                yield from base64.b64decode(last).decode().split(":", 1)
