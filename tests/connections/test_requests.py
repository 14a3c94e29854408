"""Where a user's token goes, and what goes with it."""

import contextvars
import threading
from base64 import b64encode

import httpx2
import pytest
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.routing import Route

from lamplit import App, ToolError
from lamplit.testing import MockProvider
from tests.connections.support import code_of


def declare(url, **options):
    app, urls = App("desk"), {"authorize_url": f"{url}/authorize", "token_url": f"{url}/token"}
    return app, app.connection("crm", **urls, client_id="desk", client_auth="none", **options)


@pytest.mark.parametrize("tool", ["fetch", "fetch_async"])
def test_a_token_goes_only_to_the_services_own_addresses(serve, tool):
    app, crm = declare("https://crm.example", api_urls=["https://API.crm.example/v2", "https://*.eu.crm.example"])
    reached = []
    transport = httpx2.MockTransport(lambda request: reached.append(str(request.url)) or httpx2.Response(200))
    api = httpx2.Client(base_url="https://crm.example", auth=crm.auth, transport=transport)
    app.add_tool(lambda url: api.get(url).text, name="fetch")

    @app.tool()
    async def fetch_async(url: str) -> str:
        return (await httpx2.AsyncClient(auth=crm.auth, transport=transport).get(url)).text

    ada = serve(app, instances=1)
    ada.connect("crm", token="t0ken")
    own = ["https://crm.example/a", "https://api.crm.example/a", "https://acme.eu.crm.example/a"]
    others = ["https://other.example", "http://crm.example", "https://crm.example:8443", "https://a.crm.example"]
    others += ["https://crm.example.other.example", "https://crm.example@other.example", "https://xeu.crm.example"]

    assert [code_of(ada.call(tool, url=url)) for url in own + others] == [None] * 3 + ["forbidden"] * 7
    assert reached == own
    assert "api_urls" in ada.call(tool, url=others[0]).text


@pytest.mark.parametrize(("method", "location"), [("GET", "https://files.example/a"), ("POST", "/order/1")])
def test_a_401_after_a_redirect_ends_no_grant_and_repeats_no_write(serve, method, location):
    def service(request):
        asked.append(request.url.path)
        return httpx2.Response(303, headers={"location": location}) if asked[-1] == "/start" else httpx2.Response(401)

    (app, crm), asked = declare("https://crm.example"), []
    api = httpx2.Client(auth=crm.auth, transport=httpx2.MockTransport(service), follow_redirects=True)
    app.add_tool(lambda: str(api.request(method, "https://crm.example/start").status_code), name="start")
    ada = serve(app, instances=1)
    ada.connect("crm", token="t0ken")

    assert (ada.call("start").text, asked.count("/start")) == ("401", 1)
    assert not ada.call("connect_crm").is_error


def test_a_token_that_cannot_be_renewed_outlasts_a_deploy_whose_requests_got_a_401(serve):
    (app, crm), statuses = declare("https://crm.example"), [401, 401, 200]
    api = httpx2.Client(auth=crm.auth, transport=httpx2.MockTransport(lambda _: httpx2.Response(statuses.pop(0))))
    app.add_tool(lambda: api.get("https://crm.example").is_success, name="fetch")
    ada = serve(app, instances=1)
    ada.connect("crm", token="t0ken")

    for _ in range(2):
        assert [code_of(ada.call("fetch")) for _ in range(2)] == ["not_connected"] * 2
        ada.advance(5 * 60)
        assert code_of(ada.call("connect_crm")) == "not_connected"  # The token may well be dead, so this gives a link.
    assert [code_of(ada.call(tool)) for tool in ("fetch", "connect_crm")] == [None, None]


def test_a_request_that_is_built_once_keeps_nobodys_token(serve):
    app, crm = declare("https://crm.example")
    api = httpx2.Client(
        auth=crm.auth, transport=httpx2.MockTransport(lambda it: httpx2.Response(200, content=it.read()))
    )
    request = api.build_request("POST", "https://crm.example/search", content="open deals")
    app.add_tool(lambda: api.send(request).text, name="search")
    ada = serve(app, instances=1)
    ada.connect("crm", token="t0ken")

    assert ada.call("search").text == "open deals"
    assert "authorization" not in request.headers


def test_a_request_that_was_about_to_leave_when_its_call_ended_is_refused(serve):
    has_its_token, call_has_ended, received, outcomes = threading.Event(), threading.Event(), [], []

    def pause(step, _):
        if step == "connection.connect_tcp.complete":
            has_its_token.set()
            call_has_ended.wait(60)

    def pay():
        try:
            httpx2.Client(auth=crm.auth).post(f"{mock.url}/pay", extensions={"trace": pause})
        except ToolError as error:
            outcomes.append(error.code)

    with MockProvider([Route("/pay", lambda it: received.append(it) or PlainTextResponse(), methods=["POST"])]) as mock:
        (app, crm), threads = declare(mock.url), []

        @app.tool()
        def leave() -> None:
            threads.append(threading.Thread(target=contextvars.copy_context().run, args=[pay]))
            threads[0].start()
            has_its_token.wait(60)

        ada = serve(app, instances=1)
        ada.connect("crm", token="t0ken")
        ada.call("leave")
        call_has_ended.set()
        threads[0].join()

    assert (received, outcomes) == ([], ["work_ended"])


def test_a_token_whose_renewal_outlasts_its_call_is_saved_and_not_handed_out(serve, crm):
    (app, service), threads, outcomes = declare(crm.url), [], []
    is_renewing, call_has_ended = threading.Event(), threading.Event()
    app.add_tool(lambda: httpx2.get(f"{crm.url}/me", auth=service.auth).text, name="whoami")

    def get_token():
        try:
            outcomes.append(service.token())
        except ToolError as error:
            outcomes.append(error.code)

    @app.tool()
    def leave() -> None:
        threads.append(threading.Thread(target=contextvars.copy_context().run, args=[get_token]))
        threads[0].start()
        is_renewing.wait(60)

    ada = serve(app, instances=1)
    ada.connect("crm", account="ada")
    ada.advance(3600)
    crm.before = lambda: is_renewing.set() or (call_has_ended.wait(60) and None)
    ada.call("leave")
    call_has_ended.set()
    threads[0].join()

    assert (outcomes, ada.call("whoami").text, len(crm.refreshes)) == (["work_ended"], "ada", 1)


@pytest.mark.parametrize("path", ["/me", "/moved"])
def test_a_shared_client_does_not_send_one_users_session_cookie_for_another(serve, path):
    def me(request):
        reply = PlainTextResponse(account := request.cookies.get("session") or mock.account(request))
        reply.set_cookie("session", account)
        reply.headers["connection"] = "close"
        return reply

    with MockProvider([Route("/me", me), Route("/moved", lambda _: RedirectResponse("/me"))]) as mock:
        app, crm = declare(mock.url)
        options = {"base_url": mock.url, "follow_redirects": True, "trust_env": False}
        api, async_api = httpx2.Client(auth=crm.auth, **options), httpx2.AsyncClient(auth=crm.auth, **options)
        plain = httpx2.Client(**options)
        app.add_tool(lambda: api.get(path).text, name="with_auth")
        app.add_tool(lambda: plain.get(path, headers={"Authorization": f"Bearer {crm.token()}"}).text, name="by_hand")
        app.add_tool(lambda: api.get(path, auth=None).text, name="as_nobody")

        @app.tool()
        async def with_async_auth() -> str:
            return (await async_api.get(path)).text

        ada = serve(app, instances=1).as_user("ada")
        bob = ada.as_user("bob")
        ada.connect("crm", account="ada"), bob.connect("crm", account="bob")
        for tool in ("with_auth", "with_async_auth", "by_hand"):
            assert [each.call(tool).text for each in (ada, bob)] == ["ada", "bob"]
        assert ada.call("as_nobody").text == "Unauthorized"


def test_nor_does_a_redirect_on_a_transport_of_the_apps_own(serve):
    def service(request):
        if request.url.path == "/moved":
            return httpx2.Response(302, headers={"location": "/me"})
        account = request.headers.get("cookie", request.headers["authorization"])[-3:]
        return httpx2.Response(200, text=account, headers={"set-cookie": f"session={account}"})

    app, crm = declare("https://crm.example")
    api = httpx2.Client(auth=crm.auth, transport=httpx2.MockTransport(service), follow_redirects=True)
    app.add_tool(lambda: api.get("https://crm.example/moved").text, name="whoami")
    ada = serve(app, instances=1)
    bob = ada.as_user("bob")
    ada.connect("crm", token="of-ada"), bob.connect("crm", token="of-bob")

    assert [each.call("whoami").text for each in (ada, bob)] == ["ada", "bob"]


@pytest.mark.parametrize(
    "carrying",
    [
        lambda token: {"headers": {"authorization": f"Bearer {token}"}},
        lambda token: {"headers": {"authorization": f'Token token="{token}"'}},
        lambda token: {"headers": {"x-access-token": token}},
        lambda token: {"params": {"access_token": token}},
        lambda token: {"headers": {"authorization": f"Basic {b64encode(f'oauth2:{token}'.encode()).decode()}"}},
    ],
    ids=["bearer", "parameter", "own header", "query", "password"],
)
def test_a_cookie_goes_back_only_with_the_token_that_earned_it_and_other_cookies_go_as_ever(serve, carrying):
    def service(request):
        return httpx2.Response(200, text=request.headers.get("cookie", "none"), headers={"set-cookie": "session=1"})

    app, crm = declare("https://crm.example")
    api, other = (httpx2.Client(transport=httpx2.MockTransport(service), base_url="https://crm.example") for _ in "ab")
    app.add_tool(lambda: api.get("/", **carrying(crm.token())).text, name="as_the_user")
    app.add_tool(lambda own: crm.token() and other.get("/", **carrying(own)).text, name="as_the_app")
    ada = serve(app, instances=1)
    bob = ada.as_user("bob")
    ada.connect("crm", token="a+d/a="), bob.connect("crm", token="b+o/b=")

    assert [each.call("as_the_user").text for each in (ada, ada, bob)] == ["none", "session=1", "none"]
    assert [ada.call("as_the_app", own=own).text for own in ("first", "second")] == ["none", "session=1"]
