"""On 2026-07-28 the call itself asks, and then goes on."""

from typing import Annotated

import anyio
import pytest
from mcp import MCPError
from mcp.server.mcpserver import Resolve
from mcp_types import ElicitResult
from pydantic import BaseModel

from lamplit import App, ToolError
from tests.connections.crm_app import READ_ONLY
from tests.connections.support import code_from, code_of
from tests.connections.test_requests import declare

ACCEPT = ElicitResult(action="accept")


class Person:
    """Opens each link, and types the code that it gives after any `typos`."""

    def __init__(self, client, typos=0):
        self.client, self.typos, self.asked = client, typos, []

    def __call__(self, question):
        self.asked.append(question.message)
        if question.mode == "url":
            self.code = code_from(self.client, question.url, "ada")
            return ACCEPT
        if question.message == "Sure?":
            return {"sure": True}
        self.typos -= 1
        return {"code": "AAAA-AAAA" if self.typos >= 0 else self.code}


def test_the_first_use_asks_for_the_link_and_the_code_and_then_answers(alice):
    person = Person(alice, typos=1)

    assert alice.using(answer=person).call("whoami").text == "ada"
    assert [text.split()[0] for text in person.asked] == ["Connect", "Allow", "That"]
    assert alice.call("whoami_async").text == "ada"


def test_a_tools_own_question_is_asked_once_across_two_connections(alice):
    person = Person(alice)

    assert alice.using(answer=person).call("both").text == "True ada ada"
    assert [text.split()[0] for text in person.asked] == ["Sure?", "Connect", "Allow", "Connect", "Allow"]


def test_requests_that_go_side_by_side_ask_too_and_a_crash_among_them_stays_one(serve, crm):
    app, service = declare(crm.url)

    @app.tool(annotations=READ_ONLY)
    async def fetch_all() -> str:
        async with anyio.create_task_group() as tasks:
            for _ in range(2):
                tasks.start_soon(anyio.to_thread.run_sync, service.token)
        return "fetched"

    @app.tool()
    def crash() -> None:
        raise ExceptionGroup("tasks", [ToolError("No such contact."), KeyError("id")])

    ada = serve(app, instances=1)

    assert ada.using(answer=Person(ada)).call("fetch_all").text == "fetched"
    assert code_of(ada.call("crash")) == "crash"


def shop(crm):
    app, urls = App("shop"), {"authorize_url": crm.authorize_url, "token_url": crm.token_url}
    return app, app.connection("crm", **urls, client_id="shop", client_auth="none")


@pytest.mark.parametrize("change", ["value", "quota", "job"])
def test_a_tool_that_has_changed_something_is_not_run_again_whatever_it_declares(serve, crm, change):
    class Order(BaseModel):
        pass

    (app, service), runs = shop(crm), []
    orders, credits = app.collection("orders", Order), app.quota("credits", 10, per="day")
    app.job(name="ship")(lambda: None)

    @app.tool(annotations=READ_ONLY)
    async def order() -> str:
        runs.append(change)
        if change == "job":
            await app.call_tool("ship", {})
        else:
            credits.spend() if change == "quota" else orders.put(str(len(runs)), Order())
        return service.token()

    app.add_tool(lambda: bool(service.token()), name="limited", limit="5/day", annotations=READ_ONLY)
    ada = serve(app)
    bob = ada.as_user("bob")

    assert "would repeat" in ada.using(answer=Person(ada)).call("order").text
    assert len(runs) == 1
    assert not bob.using(answer=Person(bob)).call("limited").is_error


@pytest.mark.parametrize("tool", ["plain", "nested", "revoked"])
def test_nor_is_one_that_may_have_changed_something_elsewhere(serve, crm, tool):
    (app, service), emails = shop(crm), []
    app.add_tool(lambda: emails.append("sent") or service.token(), name="plain")

    @app.tool()
    async def nested() -> None:
        emails.append("sent")
        await app.call_tool("revoked", {})

    @app.tool()
    def revoked(connected: Annotated[None, Resolve(service.require)]) -> None:
        emails.append("sent")
        service.token(rejected="revoked")

    ada = serve(app)
    if tool == "revoked":
        ada.connect("crm", token="revoked")
    result = ada.using(answer=Person(ada)).call(tool)

    assert (emails, result.is_error) == (["sent"], True)
    assert "connected now" in result.text
    assert not ada.call("connect_crm").is_error
    assert "would repeat" in ada.as_user("bob").call("plain").text


def test_a_job_that_requires_the_connection_asks_before_it_is_queued(alice):
    job = alice.using(answer=Person(alice)).call("checked_sync").data
    alice.jobs.run()

    assert alice.call("get_job", id=job["id"]).data["result"] == "ada"


def test_the_caller_is_not_asked_to_connect_for_someone_whom_the_tool_acts_for(alice):
    ada = alice.as_user("ada")
    person = Person(ada)

    result = ada.using(answer=person).call("on_behalf_of", subject="bob")

    assert (code_of(result), person.asked) == ("not_connected", [])
    assert "another user" in result.text
    assert ada.using(answer=person).call("on_behalf_of", subject="ada").text == "ada"


@pytest.mark.parametrize("action", ["decline", "cancel"])
@pytest.mark.parametrize("mode", ["url", "form"])
def test_a_user_who_says_no_is_not_asked_again(alice, action, mode):
    result = alice.using(answer=lambda it: ElicitResult(action=action) if it.mode == mode else ACCEPT).call("whoami")

    assert code_of(result) == "not_connected"
    assert "did not connect Acme CRM" in result.text


def test_a_client_is_sent_only_the_modes_that_it_declared(alice):
    person = Person(alice)
    for declared in ({}, {"form": {}}):
        assert (
            "/connections/crm/"
            in alice.using(answer=person, capabilities={"elicitation": declared}).call("whoami").text
        )
    assert person.asked == []

    result = alice.using(answer=person, capabilities={"elicitation": {"url": {}}}).call("whoami")
    assert (len(person.asked), code_of(result)) == (1, "not_connected")
    assert not alice.call("connect_crm", code=person.code).is_error


def test_a_call_goes_on_if_the_user_connected_through_another_meanwhile(alice):
    def connect_elsewhere(question):
        alice.connect("crm")
        return ACCEPT

    assert alice.using(answer=connect_elsewhere).call("whoami").text == "alice"


def test_another_user_cannot_take_over_a_round_and_odd_answers_ask_again(alice):
    asking = {"capabilities": {"elicitation": {"url": {}, "form": {}}}}
    call = {"name": "whoami", "arguments": {}}
    call["requestState"] = alice.using(**asking).request("tools/call", call)["requestState"]

    with pytest.raises(MCPError, match="requestState"):
        alice.as_user("bob").using(**asking).request("tools/call", call)
    for answers in (None, {}, {"other": {"action": "accept"}}):
        again = alice.using(**asking).request("tools/call", call | {"inputResponses": answers})
        assert again["inputRequests"]["connect"]["params"]["mode"] == "url"
