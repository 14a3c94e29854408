"""What the user's browser does: open the link, visit the provider, and come back for the code.

Opening a link changes nothing, so a previewer cannot use it up. Pressing Continue ties it to that browser's cookie.
"""

import re
import secrets
from urllib.parse import urljoin

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from lamplit.connections.connection import Connection
from lamplit.connections.errors import GrantRefused
from lamplit.connections.link import MAX_TRIES, Link, is_same
from lamplit.connections.provider import Provider
from lamplit.connections.records import Place
from lamplit.connections.screens import HEADERS, Screens
from lamplit.core.work import current_work
from lamplit.server.errors import for_the_caller

_CALLBACK = "callback"
_COOKIE = "lamplit-connect"
_COOKIE_SECONDS = 3600
_BROWSER = re.compile(r"[0-9a-f]{32}")


def url_of(server_url: str, provider: Provider, page: str) -> str:
    """Each connection has its own callback, so one provider cannot pass for another."""
    return urljoin(server_url.rstrip("/"), f"connections/{provider.name}/{page}")


class Pages:
    def __init__(self, connection: Connection, app_name: str) -> None:
        self._connection = connection
        self._provider = connection.provider
        self._screens = Screens(app_name, connection.provider.title)

    def routes(self) -> list[Route]:
        path = f"/connections/{self._provider.name}"
        return [
            Route(f"{path}/{_CALLBACK}", self._come_back),
            Route(f"{path}/{{link}}", self._show),
            Route(f"{path}/{{link}}", self._continue, methods=["POST"]),
        ]

    def _show(self, request: Request) -> Response:
        _, link = self._find(request.path_params["link"])
        browser = _browser(request)
        if not link or link.tries >= MAX_TRIES:
            return self._screens.gone()
        if link.browser and not link.belongs_to(browser):
            return self._screens.taken()
        if link.code:
            return self._screens.code(link.code)
        if link.is_exchanging:
            return self._screens.waiting()
        # Set here and not by the button, so that both halves of a double click carry the same one.
        page, value = self._screens.start(link.problem), browser or secrets.token_hex(16)
        page.set_cookie(_cookie_name(request), value, _COOKIE_SECONDS, secure=_is_https(request), httponly=True)
        return page

    def _continue(self, request: Request) -> Response:
        link_id, browser = request.path_params["link"], _browser(request)
        place, link = self._find(link_id)
        if not place:
            return self._screens.gone()
        # Another site's form would skip the warning on this one's page.
        if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return self._to_the_page(request, link_id)
        if not browser:
            return self._screens.start("This needs a cookie. Allow cookies for this site, then reload the page.")
        link = place.change(link, lambda it: it.opened(browser, self._provider))
        if not link or not link.belongs_to(browser) or link.grant:
            return self._to_the_page(request, link_id)
        state, callback = f"{link.id}.{link.nonce}", self._url(request, _CALLBACK)
        url = self._connection.oauth().authorization_url(callback, state, link.verifier)
        return RedirectResponse(url, 303, HEADERS)

    def _come_back(self, request: Request) -> Response:
        """It always leads on to the link's own page, so the provider's code stays in no address bar."""
        link_id, _, nonce = request.query_params.get("state", "").partition(".")
        place, link = self._find(link_id)
        if not place or not link or not is_same(link.nonce, nonce):
            return self._screens.gone()
        if link.belongs_to(_browser(request)):
            exchanger = secrets.token_hex(8)
            link = place.change(link, lambda it: it.exchanging(exchanger))
            if link and link.exchanger == exchanger:
                self._exchange(request, place, link)
        return self._to_the_page(request, link_id)

    def _exchange(self, request: Request, place: Place[Link], link: Link) -> None:
        title = self._provider.title
        if not (code := request.query_params.get("code")):
            # Only a plain error code is shown, because anything else in the address could be anyone's words.
            error = request.query_params.get("error", "")
            problem = f"{title} did not give access" + (f" ({error})." if re.fullmatch("[a-z_]{1,40}", error) else ".")
        elif not (link.provider and self._provider.accepts_grants_of(link.provider)):
            problem = f"What this app needs from {title} has changed since you began. Sign in once more."
        else:
            if work := current_work.get():
                work.hidden_from_logs += [code, link.verifier]
            try:
                grant = self._connection.oauth().exchange(code, self._url(request, _CALLBACK), link.verifier)
            except GrantRefused:
                problem = f"{title} did not accept the sign-in. It may have taken too long."
            except Exception as error:
                problem = str(for_the_caller(error))
            else:
                place.change(link, lambda it: it.authorized(grant))
                return
        place.change(link, lambda it: it.failed(problem))

    def _find(self, link_id: str) -> tuple[Place[Link] | None, Link | None]:
        place = self._connection.store.link(link_id)
        return place, place.read() if place else None

    def _to_the_page(self, request: Request, link_id: str) -> Response:
        return RedirectResponse(self._url(request, link_id), 303, HEADERS)

    def _url(self, request: Request, page: str) -> str:
        return url_of(request.scope["lamplit.url"], self._provider, page)


def _browser(request: Request) -> str | None:
    value = request.cookies.get(_cookie_name(request), "")
    return value if _BROWSER.fullmatch(value) else None


def _cookie_name(request: Request) -> str:
    """With the prefix, no neighbouring subdomain can set it. Browsers allow that only over HTTPS."""
    return f"__Host-{_COOKIE}" if _is_https(request) else _COOKIE


def _is_https(request: Request) -> bool:
    return bool(request.scope["lamplit.url"].startswith("https://"))
