"""Using, renewing and ending a grant. The soak does the same between real processes."""

import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import httpx2
import pytest
from mcp.server.mcpserver import Resolve
from starlette.responses import HTMLResponse, JSONResponse

from lamplit import App, Job, aws, clock
from lamplit.connections.grant import Grant
from lamplit.connections.provider import Provider
from lamplit.connections.tokens import Tokens
from lamplit.people import NothingFound, People
from lamplit.storage import Put, Table
from tests.connections.crm_app import make_app
from tests.connections.support import code_from, code_of, link_for

HOUR = 3600


@pytest.fixture
def alice(alice):
    alice.connect("crm")
    return alice


def everything_stored(stack):
    return repr(aws.client("dynamodb").scan(TableName=stack.name)["Items"])


def test_each_user_calls_as_themselves_with_one_read_of_the_table(alice):
    bob = alice.as_user("bob")
    bob.connect("crm", account="robert")

    with alice.aws_calls() as calls:
        assert [each.call("whoami").text for each in (alice, bob, alice)] == ["alice", "robert", "alice"]
    assert calls == ["dynamodb:GetItem"] * 3


def test_no_token_or_code_is_in_the_table_or_the_log(alice, crm, local_stack, capsys):
    alice.advance(HOUR)
    token, bob = alice.call("token").text, alice.as_user("bob")
    code = code_from(bob, link := link_for(bob), "bob")
    assert code_of(alice.call("crash")) == "crash"

    log = capsys.readouterr().out
    assert "GET /bot<hidden>/me failed" in log
    for private in (token, *crm.refreshes, code.replace("-", ""), link[-72:]):
        assert private not in log + everything_stored(local_stack)


def test_a_grant_that_is_copied_to_another_user_or_connection_does_not_open(alice):
    bob, item = alice.as_user("bob"), Table().get(f"connection#{alice.user.key}", "crm")
    Table().write(Put(item | {"pk": f"connection#{bob.user.key}"}))
    Table().write(Put(item | {"sk": "bank"}))

    assert [code_of(bob.call("whoami")), code_of(alice.call("connect_bank"))] == ["not_connected"] * 2


def test_after_the_key_is_deleted_users_connect_again(alice, local_stack):
    aws.client("ssm").delete_parameter(Name=f"/lamplit/{local_stack.name}/key")
    alice.advance(61)

    alice.connect("crm", account="again")
    assert alice.call("whoami").text == "again"


def test_instances_that_meet_an_expired_token_together_renew_it_once(serve, crm):
    alice = serve(make_app(crm.url), instances=6)
    alice.connect("crm")
    for hours in (1, 2):
        alice.advance(HOUR)
        with ThreadPoolExecutor(6) as threads:
            assert set(threads.map(lambda _: alice.call("whoami").text, range(6))) == {"alice"}
        assert len(set(crm.refreshes)) == len(crm.refreshes) == hours


def test_a_token_that_is_nearly_due_is_still_used_while_it_is_renewed_or_cannot_be(alice, crm):
    old, meanwhile = alice.call("token").text, []
    alice.advance(HOUR - 50)
    crm.before = lambda: JSONResponse({}, 503)
    assert alice.call("token").text == old

    crm.before = lambda: meanwhile.append(alice.call("token").text)
    assert alice.call("token").text != old
    assert meanwhile == [old]


@pytest.mark.parametrize("tool", ["whoami", "whoami_async"])
def test_a_401_before_expiry_renews_the_token_or_asks_again(alice, crm, tool):
    crm.expire_access_tokens()
    assert alice.call(tool).text == "alice"

    crm.revoke("alice")
    assert all("/connections/crm/" in alice.call(tool).text for _ in range(2))
    assert len(crm.refreshes) == 2

    alice.connect("crm")
    assert alice.call(tool).text == "alice"


def test_a_token_with_no_refresh_token_asks_again_once_it_is_rejected(alice):
    alice.connect("crm", token="made up")
    alice.advance(20 * HOUR)

    assert alice.call("token").text == "made up"
    assert [code_of(alice.call(tool)) for tool in ("whoami", "token")] == ["not_connected"] * 2


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (JSONResponse({"error": "invalid_grant"}, 500), "unavailable"),
        (JSONResponse({"error": "too_many"}, 429), "unavailable"),
        (JSONResponse({"error": "request_timeout"}, 408), "unavailable"),
        (JSONResponse({"error": "temporarily_unavailable"}, 400), "unavailable"),
        (HTMLResponse("<p>Blocked", 403), "unavailable"),
        (HTMLResponse("", 307, {"location": "/token"}), "unavailable"),
        (JSONResponse({"error": "invalid_client"}, 400), "misconfigured"),
        (JSONResponse({"error": "invalid_request"}, 401), "not_connected"),
        (JSONResponse({"error": "bad_refresh_token"}), "not_connected"),
        (JSONResponse({"message": "Invalid refresh token"}, 400), "not_connected"),
    ],
)
def test_a_grant_is_given_up_only_when_the_provider_refuses_the_grant_itself(alice, crm, reply, code):
    alice.advance(HOUR)
    crm.before = lambda: reply

    assert code_of(alice.call("whoami")) == code
    assert alice.call("whoami").is_error == (code == "not_connected")


@pytest.mark.parametrize("error", ["invalid_request", "invalid_grant"])
def test_a_grant_comes_back_once_the_mistake_for_which_it_was_refused_is_mended(alice, crm, error):
    """Providers give these for a missing secret and for another client's id, and also for a token that is dead."""
    alice.advance(HOUR)
    crm.before = lambda: JSONResponse({"error": error}, 400)
    assert code_of(alice.call("whoami")) == "not_connected"

    alice.advance(5 * 60)
    assert alice.call("whoami").text == "alice"


def test_a_revoked_grant_is_tried_only_now_and_then_and_its_token_is_never_handed_out(alice, crm):
    crm.revoke("alice")
    alice.call("whoami")
    alice.advance(5 * 60)

    assert [code_of(alice.call("token")) for _ in range(2)] == ["not_connected"] * 2
    assert len(crm.refreshes) == 2


def test_a_provider_that_does_not_rotate_gets_the_same_refresh_token(alice, crm):
    for reply in ({"access_token": "a", "expires_in": "60"}, {"access_token": "b", "refresh_token": None}):
        alice.advance(HOUR)
        crm.before = lambda reply=reply: JSONResponse(reply)
        assert alice.call("token").text == reply["access_token"]

    assert alice.call("whoami").text == "alice"


@pytest.mark.parametrize("loss", [httpx2.ReadError("reset"), httpx2.Response(504)], ids=["connection", "gateway"])
def test_a_renewal_whose_reply_was_lost_is_repeated_at_once_and_only_once(alice, monkeypatch, loss):
    """A provider that rotates takes the old token again for a few seconds at best, so the next call is too late."""

    def send(_, request):
        sent.append(request.content)
        if isinstance(reply := replies.pop(0), Exception):
            raise reply
        return reply

    sent, replies = [], [loss, loss, loss, httpx2.Response(200, json={"access_token": "new"})]
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", send)
    alice.advance(HOUR)

    assert (code_of(alice.call("token")), len(sent)) == ("unavailable", 2)
    assert (alice.call("token").text, len(set(sent))) == ("new", 1)


def test_a_call_that_is_about_to_be_cut_off_starts_no_renewal(alice, serve, crm):
    alice.advance(HOUR)

    assert serve(make_app(crm.url), timeout=3).call("whoami").is_error
    assert crm.refreshes == []


def test_a_job_renews_tries_again_after_an_outage_and_fails_clearly_without_a_connection(alice, crm):
    job = alice.call("sync").data
    alice.advance(HOUR)
    crm.before = lambda: JSONResponse({}, 503)
    alice.jobs.finish()
    assert alice.call("get_job", id=job["id"]).data["result"] == "alice"

    job = alice.call("sync").data
    crm.revoke("alice")
    alice.jobs.finish()
    job = alice.call("get_job", id=job["id"]).structured_content
    assert job["status"] == "failed"
    assert "Call connect_crm" in job["error"]


def app_with_whoami(crm):
    app, urls = App("Sales desk"), {"authorize_url": crm.authorize_url, "token_url": crm.token_url}
    connection = app.connection("crm", **urls, client_id="desk", client_auth="none")
    return app, connection, lambda: httpx2.get(f"{crm.url}/me", auth=connection.auth).text


def switch_account(client):
    client.call("disconnect_crm")
    client.connect("crm", account="live")


@pytest.mark.parametrize(
    ("switches", "status", "deleted_in"), [(False, "succeeded", ["alice"]), (True, "failed", [])], ids=["same", "other"]
)
def test_a_job_keeps_to_the_account_that_it_began_with(alice, serve, crm, switches, status, deleted_in):
    (app, _, whoami), deleted = app_with_whoami(crm), []

    @app.job(cleanup=lambda _: deleted.append(whoami()))
    def purge(job: Job) -> None:
        if job.checkpoint is None:
            job.continue_later(60, f"the ids of {whoami()}")
        deleted.append(whoami())

    client = serve(app, instances=1)
    job = client.call("purge").data
    client.jobs.run()
    if switches:
        switch_account(client)
    client.advance(HOUR)  # The token is renewed, which makes no new grant.
    client.jobs.finish()

    job = client.call("get_job", id=job["id"]).structured_content
    assert (job["status"], deleted) == (status, deleted_in)
    assert not switches or "may be another account" in job["error"]


@pytest.mark.parametrize(
    ("first", "then", "goes_on"),
    [
        ({"sub": "1", "iat": 1, "at_hash": "a"}, {"iat": 2, "at_hash": "b", "sub": "1"}, True),
        ({"sub": "1"}, {"sub": "2"}, False),
        ({"sub": "1", "realmid": "acme"}, {"sub": "1", "realmid": "globex"}, False),
        ({"iss": "live"}, {"iss": "live"}, False),
    ],
)
def test_it_goes_on_after_a_new_grant_whose_id_token_names_the_same_account(serve, crm, first, then, goes_on):
    client, crm.claims = serve(make_app(crm.url), instances=1), first
    client.connect("crm")
    job, crm.claims = client.call("checked_sync").data, then
    client.call("disconnect_crm")
    client.connect("crm")
    crm.claims = None  # A renewal need not bring an ID token.
    client.advance(HOUR)
    client.jobs.finish()

    job = client.call("get_job", id=job["id"]).structured_content
    assert job["result"] == "alice" if goes_on else "may be another account" in job["error"]


def test_an_id_token_that_cannot_be_read_keeps_nobody_from_connecting(serve, crm):
    client = serve(make_app(crm.url), instances=1)
    crm.before = lambda: JSONResponse({"access_token": "a", "id_token": "en.cr.yp.te.d"})
    client.connect("crm")

    assert client.call("token").text == "a"


@pytest.mark.parametrize("start", ["from_a_tool", "from_a_job", "checked_purge"])
def test_so_does_a_job_that_was_submitted_for_that_account(alice, serve, crm, start):
    (app, connection, whoami), deleted = app_with_whoami(crm), []

    @app.job()
    def purge(job: Job) -> None:
        if job.checkpoint is None:
            job.continue_later(60, "its turn")
        deleted.append(whoami())

    @app.job()
    def checked_purge(job: Job, connected: Annotated[None, Resolve(connection.require)]) -> None:
        purge(job)

    async def list_and_submit() -> None:
        whoami()
        await app.call_tool("purge", {})
        with app.acting_for("bob"):
            await app.call_tool("purge", {})

    app.add_tool(list_and_submit, name="from_a_tool")
    app.job(name="from_a_job")(list_and_submit)
    client = serve(app, instances=1)
    client.as_user("bob").connect("crm", account="bob")
    client.call(start)
    client.jobs.run()
    switch_account(client)
    client.jobs.finish()

    assert deleted == ([] if start == "checked_purge" else ["bob"])
    assert "may be another account" in client.call("list_jobs").text


def test_so_does_the_cleanup_of_what_a_job_began_as_it_was_cancelled(alice, serve, crm):
    (app, _, whoami), tried, stopped_in = app_with_whoami(crm), [], []

    def stop(export):
        tried.append(export)
        if len(tried) == 1:
            switch_account(client)
        stopped_in.append(whoami())

    @app.job(cleanup=stop)
    def export(job: Job) -> None:
        account = whoami()
        app.jobs.cancel(job.id)
        job.save(f"an export of {account}")

    client = serve(app, instances=2)
    client.call("export")
    client.jobs.finish()

    assert (set(tried), stopped_in) == ({"an export of alice"}, [])


def test_a_deploy_that_needs_another_scope_or_host_asks_again(alice, serve, crm):
    elsewhere = {"token_url": crm.token_url.replace("127.0.0.1", "localhost")}
    for options, code in [
        ({"scopes": []}, None),
        ({"scopes": ["deals"]}, "not_connected"),
        (elsewhere, "not_connected"),
    ]:
        assert code_of(serve(make_app(crm.url, **options)).call("token")) == code


def test_disconnecting_revokes_the_grant_and_leaves_nothing(alice, crm, local_stack):
    assert [alice.call("disconnect_crm").text for _ in range(2)] == ["Acme CRM is disconnected."] * 2
    assert (crm.accounts(), everything_stored(local_stack)) == (set(), "[]")


def test_disconnecting_says_so_when_the_service_did_not_confirm(alice, crm):
    crm.client_secret = "changed"

    assert "should also remove this app" in alice.call("disconnect_crm").text
    assert code_of(alice.call("token")) == "not_connected"


def test_disconnecting_also_revokes_a_grant_that_only_seemed_to_have_ended(alice, crm):
    alice.advance(HOUR)
    crm.before = lambda: JSONResponse({"error": "invalid_request"}, 400)
    alice.call("whoami")

    assert (alice.call("disconnect_crm").text, crm.accounts()) == ("Acme CRM is disconnected.", set())


def test_disconnecting_uses_a_revoke_url_that_a_later_deploy_added(serve, crm):
    serve(make_app(crm.url, revoke_url=None)).connect("crm", account="ada")
    serve(make_app(crm.url)).call("disconnect_crm")

    assert "ada" not in crm.accounts()


def test_after_a_move_to_another_service_disconnecting_does_not_give_its_secret_to_the_old_one(serve, crm):
    before = serve(make_app(crm.url, client_auth="basic"))
    before.set_secret("crm.client_secret", "the old service's")
    before.connect("crm", account="ada")
    after = serve(make_app(crm.url.replace("127.0.0.1", "localhost"), client_auth="basic"))
    after.set_secret("crm.client_secret", "the new service's")

    assert "should also remove this app" in after.call("disconnect_crm").text
    assert "ada" in crm.accounts()


@pytest.mark.parametrize(
    ("client_id", "changed", "is_revoked"),
    [
        ("desk", [], True),
        ("desk", ["client_secret"], False),
        (None, ["client_secret"], True),
        (None, ["client_id", "client_secret"], False),
    ],
)
def test_nor_does_an_erase_send_a_secret_that_may_be_another_services(
    serve, crm, local_stack, client_id, changed, is_revoked
):
    client, told = serve(make_app(crm.url, client_id=client_id, client_auth="basic"), instances=1), []
    client.set_secret("crm.client_id", "old"), client.set_secret("crm.client_secret", "old")
    client.connect("crm", account="ada")
    for name in changed:
        client.set_secret(f"crm.{name}", "new")

    People.local(local_stack).by_subject("alice").erase(tell=told.append)

    assert ("ada" not in crm.accounts(), not told) == (is_revoked, is_revoked)


def test_disconnecting_revokes_with_a_secret_that_was_rotated(serve, crm):
    client = serve(make_app(crm.url, client_auth="basic"), instances=1)
    client.set_secret("crm.client_secret", "old")
    client.connect("crm", account="ada")
    client.set_secret("crm.client_secret", "new")

    assert client.call("disconnect_crm").text == "Acme CRM is disconnected."


def test_a_renewal_that_ends_after_a_disconnect_does_not_bring_the_grant_back(alice, crm):
    alice.advance(HOUR)
    crm.after = lambda: alice.call("disconnect_crm") and None

    assert [code_of(alice.call("token")) for _ in range(2)] == ["not_connected"] * 2


def test_an_export_names_connections_without_tokens_and_an_erase_revokes_them(alice, crm, local_stack, tmp_path):
    alice.as_user("bob").connect("crm")
    alice.call("connect_bank")
    person, token = People.local(local_stack).by_subject("alice"), alice.call("token").text

    person.export(tmp_path / "alice.zip")
    with zipfile.ZipFile(tmp_path / "alice.zip") as archive:
        [connected] = json.loads(archive.read("connected.json"))
        assert not any(token.encode() in archive.read(name) for name in archive.namelist())
    assert (connected.pop("service"), connected.pop("scopes"), [*connected]) == ("crm", ["contacts"], ["connected_at"])

    assert person.erase() == {"connection": 1, "connection-link": 1}
    assert crm.accounts() == {"bob"}


def test_an_erase_goes_on_when_a_service_does_not_revoke(alice, crm, local_stack):
    crm.client_secret, told = "changed", []
    person = People.local(local_stack).by_subject("alice")

    person.erase(tell=told.append)

    assert ["crm could not be revoked" in each for each in told] == [True]
    with pytest.raises(NothingFound):
        person.count()


@pytest.mark.parametrize("seed", range(20))
def test_in_any_order_of_late_and_repeated_results_the_newest_tokens_stay(seed, monkeypatch):
    def tokens(turn):
        return Tokens(access=str(turn), refresh=str(turn), expires_at=None, renew_at=None)

    rng, provider = random.Random(seed), Provider("a", "A", "https://a.example.com", "https://a.example.com")
    grant, holders, newest = Grant(provider=provider, tokens=tokens(0)), [], 0
    for step in range(100):
        monkeypatch.setattr(clock, "offset", clock.offset + rng.choice([0, 0, 31]))
        if not grant.is_leased and (not holders or rng.random() < 0.5):
            grant = grant.claimed(grant, f"holder {step}")
            holders.append((grant, rng.choice(["renewed", "lapsed", "released"])))
            continue
        (held, outcome), before = rng.choice(holders), grant
        grant = grant.renewed(held, tokens(held.turn)) if outcome == "renewed" else getattr(grant, outcome)(held)
        newest = max(newest, held.turn * (outcome == "renewed"))

        assert grant.tokens.refresh == str(newest)
        assert held.holder == before.holder or grant.lease_until == before.lease_until
        assert grant.has_lapsed <= (before.has_lapsed or held.tokens == before.tokens)
