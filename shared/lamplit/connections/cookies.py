"""Keeps a shared HTTP client from sending one user's session cookie for another.

A service may answer a token with a cookie, and from then on prefer the cookie. The kit never sees the client that the
app gives a token to, but httpx, requests and urllib all ask the standard library's policy about each cookie. So that is
where a cookie is tied to the token that earned it. Cookies from any other request are left alone.
"""

import threading
from collections import OrderedDict
from functools import cache
from http.cookiejar import Cookie, DefaultCookiePolicy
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
        if (token := _token_in(request)) in _handed_out:
            cookie.set_nonstandard_attr(_EARNED_BY, str(token))
        return may_keep(self, cookie, request)

    def return_ok(self: DefaultCookiePolicy, cookie: Cookie, request: Request) -> bool:
        earned_by = cookie.get_nonstandard_attr(_EARNED_BY)
        return earned_by in (None, str(_token_in(request))) and may_return(self, cookie, request)

    DefaultCookiePolicy.set_ok, DefaultCookiePolicy.return_ok = set_ok, return_ok  # type: ignore[method-assign, assignment]


def _token_in(request: Request) -> int:
    return hash(str(request.get_header("Authorization", "")).rpartition(" ")[2])
