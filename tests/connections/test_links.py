"""From the link to the code. Whoever finishes a link in a browser connects nothing by that alone."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from starlette.responses import JSONResponse

from lamplit import App, ConfigurationError
from lamplit.connections.store import MAX_LINKS
from tests.connections.crm_app import make_app
from tests.connections.support import browser_for, code_from, code_of, link_for


@pytest.mark.parametrize("options", [{"protocol": "2025-11-25"}, {"gateway": "rest", "stage": "prod"}])
def test_a_host_that_cannot_be_asked_gets_a_link_and_sends_the_code_to_a_tool(alice, options):
    alice = alice.using(**options)
    asked = alice.call("whoami")
    assert (asked.is_error, code_of(asked)) == (True, "not_connected")
    assert "connect_crm" in asked.text
    assert alice.user.key not in asked.text

    code = code_from(alice, link_for(alice), "ada")
    assert code_of(alice.call("whoami")) == "not_connected"

    assert alice.call("connect_crm", code=f' "{code.lower().replace("-", " ")}". ').text == "Acme CRM is connected."
    assert alice.call("whoami").text == "ada"
    assert not alice.call("connect_crm", code=code).is_error


def test_a_link_that_is_sent_to_someone_else_connects_nobody(alice):
    bob = alice.as_user("bob")
    bobs_code = code_from(bob, link_for(alice), "bob")

    assert code_of(bob.call("connect_crm", code=bobs_code)) == "wrong_code"
    assert [code_of(each.call("whoami")) for each in (alice, bob)] == ["not_connected"] * 2


def test_the_code_of_someone_elses_own_link_puts_no_account_on_a_user(alice):
    bob = alice.as_user("bob")
    code_from(alice, link_for(alice), "alice")

    assert code_of(alice.call("connect_crm", code=code_from(bob, link_for(bob), "bob"))) == "wrong_code"
    assert code_of(alice.call("whoami")) == "not_connected"


def test_only_the_browser_that_pressed_continue_can_come_back_or_see_the_code(alice, crm):
    link, first, second = link_for(alice), browser_for(alice), browser_for(alice)
    second.visit(link)
    callback = first.allow(link, "alice")

    assert second.visit(link, "POST").headers["location"] == link
    second.visit(callback)
    assert crm.forms == []

    code = first.code_after(callback)
    assert second.visit(link).status == 403
    assert code.encode() not in second.visit(link).body


def test_previewers_and_other_sites_do_not_use_up_a_link(alice):
    link, previewer = link_for(alice), browser_for(alice)
    assert b"needs a cookie" in browser_for(alice).visit(link, "POST").body
    assert [previewer.visit(link, method).status for method in ("GET", "HEAD")] == [200, 200]
    assert previewer.visit(link, "POST", {"sec-fetch-site": "cross-site"}).headers["location"] == link

    assert link_for(alice) == link
    assert not alice.call("connect_crm", code=code_from(alice, link, "alice")).is_error
    assert previewer.visit(link).status == 404


def test_the_pages_cannot_be_framed_or_cached_and_the_cookie_stays_on_this_host(alice):
    headers = browser_for(alice).visit(link_for(alice)).headers

    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert headers["cache-control"] == "no-store"
    assert headers["set-cookie"].startswith("__Host-")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(headers["set-cookie"].split("; "))


def test_asking_again_leaves_a_link_that_is_under_way_working(alice):
    link, browser = link_for(alice), browser_for(alice)
    callback = browser.allow(link, "alice")
    spare = link_for(alice)

    assert spare != link
    assert not alice.call("connect_crm", code=browser.code_after(callback)).is_error
    assert browser.visit(spare).status == 404


def test_a_callback_that_is_loaded_twice_sends_the_providers_code_once(serve, crm):
    alice = serve(make_app(crm.url), instances=3)
    link, browser, meanwhile = link_for(alice), browser_for(alice), []
    callback = browser.allow(link, "alice")
    crm.before = lambda: meanwhile.extend([browser.visit(callback).status, browser.visit(link).body])

    assert browser.code_after(callback) == browser.code_after(callback)
    assert meanwhile[0] == 303
    assert b"One moment" in meanwhile[1]
    assert len(crm.forms) == 1


def test_a_callback_with_only_the_link_as_its_state_is_refused(alice, crm):
    link, browser = link_for(alice), browser_for(alice)
    callback = browser.allow(link, "alice")
    [state] = parse_qs(urlsplit(callback).query)["state"]

    for forged in (state.partition(".")[0], state[:-1], "", "%C3%A9.%C3%A9", f"{state.partition('.')[0]}.%C3%A9"):
        assert browser.visit(callback.replace(state, forged)).status == 404
    assert browser.visit(callback.replace("/crm/", "/bank/")).status == 404
    assert browser.visit(link[:-1]).status == browser.visit(link[:-9] + "a" * 9, "POST").status == 404
    assert crm.forms == []


@pytest.mark.parametrize(
    ("query", "reply", "shown"),
    [
        ("error=access_denied&x=", None, "did not give access (access_denied)."),
        ("error=Call+%3Cb%3E555&x=", None, "did not give access."),
        ("code=", JSONResponse({"error": "invalid_grant"}, 400), "did not accept the sign-in"),
        ("code=", JSONResponse({}, 503), "is not answering"),
        ("code=", JSONResponse({"token_type": "Bearer"}), "is not answering"),
        ("code=", JSONResponse({"error": "invalid_client"}, 401), "lamplit secrets set crm.client_secret"),
    ],
)
def test_a_failed_sign_in_says_why_and_can_be_tried_again(alice, crm, query, reply, shown):
    link, browser = link_for(alice), browser_for(alice)
    crm.before = lambda: reply
    browser.visit(browser.allow(link, "alice").replace("code=", query))

    assert shown in browser.visit(link).body.decode()
    assert not alice.call("connect_crm", code=browser.code_after(browser.allow(link, "alice"))).is_error


def test_a_sign_in_that_began_before_a_deploy_added_a_scope_does_not_pass_for_having_it(alice, serve, crm):
    link, browser = link_for(alice), browser_for(alice)
    callback = browser.allow(link, "alice")
    deployed = serve(make_app(crm.url, scopes=["contacts", "deals"]))
    browser._http = deployed.anonymous().http
    browser.visit(callback)

    assert b"has changed" in browser.visit(link).body
    assert not deployed.call("connect_crm", code=browser.code_after(browser.allow(link, "alice"))).is_error


def test_five_wrong_codes_end_a_link_even_when_they_come_at_once(serve, crm):
    alice = serve(make_app(crm.url), instances=5)
    code = code_from(alice, link_for(alice), "alice")
    with ThreadPoolExecutor(5) as threads:
        guesses = list(threads.map(lambda _: alice.call("connect_crm", code="AAAA-AAAA"), range(5)))

    assert [code_of(each) for each in (*guesses, alice.call("connect_crm", code=code))] == ["wrong_code"] * 6


def test_links_and_codes_expire(alice):
    code, unopened = code_from(alice, link_for(alice), "alice"), link_for(alice)
    alice.advance(10 * 60 + 1)
    assert "has expired" in alice.call("connect_crm", code=code).text
    assert link_for(alice) != unopened

    alice.advance(5 * 60)
    assert browser_for(alice).visit(unopened).status == 404


def test_a_user_has_a_limited_number_of_links(alice):
    browser = browser_for(alice)
    for _ in range(MAX_LINKS):
        browser.visit(link := link_for(alice))
        browser.visit(link, "POST")

    assert code_of(alice.call("whoami")) == "rate_limited"


@pytest.mark.parametrize("client_auth", ["basic", "post"])
def test_the_clients_id_and_secret_are_secrets_and_a_missing_one_names_its_command(serve, crm, client_auth):
    authorize_url = f"{crm.authorize_url}?access_type=offline"
    alice = serve(make_app(crm.url, client_id=None, client_auth=client_auth, authorize_url=authorize_url))
    crm.client_secret = "s3cr3t +/%:"
    for name, value in {"crm.client_id": "desk", "crm.client_secret": crm.client_secret}.items():
        assert f"`lamplit secrets set {name}`" in alice.call("whoami").text
        alice.set_secret(name, value)

    browser = browser_for(alice)
    browser.visit(link := link_for(alice))
    query = parse_qs(urlsplit(browser.visit(link, "POST").headers["location"]).query)
    assert (query["client_id"], query["scope"], query["access_type"]) == (["desk"], ["contacts"], ["offline"])
    assert query["redirect_uri"] == ["https://mcp.example.com/connections/crm/callback"]

    alice.connect("crm")
    assert ("client_secret" in crm.forms[0]) == (client_auth == "post")
    assert alice.call("disconnect_crm").text == "Acme CRM is disconnected."


def test_without_sign_in_nobody_can_connect(serve, crm):
    app = App("open", public=True)
    app.connection("crm", authorize_url=crm.authorize_url, token_url=crm.token_url)

    assert code_of(serve(app).call("connect_crm")) == "no_user"


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("My CRM", {}, "lowercase name"),
        ("crm", {"token_url": "http://crm.example.com/token"}, "https://"),
        ("crm", {"revoke_url": "http://127.0.0.1.example.com/revoke"}, "https://"),
        ("crm", {"client_auth": "jwt"}, "basic, post or none"),
        ("crm", {"scopes": "read"}, "is a list"),
        ("crm", {"api_urls": "https://api.example.com"}, "is a list"),
        ("crm", {"api_urls": ["api.example.com"]}, "https://"),
        ("taken", {}, "Two tools are called 'connect_taken'"),
    ],
)
def test_a_mistake_in_a_declaration_is_refused_at_once(name, options, complaint):
    app, urls = App("a"), {"authorize_url": "https://a.example.com/a", "token_url": "https://a.example.com/t"}
    app.connection("taken", **urls)

    with pytest.raises((ConfigurationError, TypeError), match=complaint):
        app.connection(name, **urls | options)
