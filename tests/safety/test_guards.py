"""What a job's tool requires, its jobs require too. An approval is for the question that was shown."""

from contextlib import nullcontext, suppress
from typing import Annotated
from uuid import uuid4

import pytest
from mcp import MCPError
from mcp.server.mcpserver import Elicit, Resolve
from mcp.server.mcpserver.prompts import Prompt
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, ToolAnnotations

from lamplit import App, ConfigurationError, File, Job, Upload, User
from tests.safety.support import DAY, TASKS, Approval, Note, code_of, look

HARMLESS = ToolAnnotations(idempotent_hint=True)


def payroll(name="export", **guards):
    app = App("payroll")

    @app.job(name=name, asks=True, **guards)
    def export(job: Job, ask: bool = False):
        return job.ask("go", "Export the salaries?", Approval) if ask else File(b"salaries", "salaries.csv")

    app.add_tool(lambda id: app.jobs.file(id).content.decode(), name="read_file", annotations=HARMLESS)
    return app


@pytest.mark.parametrize("guards", [{"groups": ["finance"]}, {"scopes": ["pay"]}])
@pytest.mark.parametrize("name_later", ["export", "renamed"])
def test_a_token_that_could_not_submit_a_job_can_do_nothing_with_it(serve, guards, name_later):
    allowed = serve(payroll(**guards)).as_user("alice", **guards)
    finished, asking = allowed.call("export").data, allowed.call("export", ask=True).data
    allowed.jobs.run()

    later = serve(payroll(name_later, **guards)).as_user("alice")
    assert later.call("list_jobs").data["jobs"] == []
    answer = {"key": "go", "answer": {"approved": True}}
    for tool, arguments in (
        ("get_job", {"id": finished["id"]}),
        ("read_file", {"id": finished["id"]}),
        ("cancel_job", {"id": asking["id"]}),
        ("answer_job", {"id": asking["id"], **answer}),
    ):
        reply = later.send("tools/call", {"name": tool, "arguments": arguments})
        assert reply.status == 403 if "scopes" in guards else "members of: finance" in reply.body.decode()
    accept = {"go": {"action": "accept", "content": {"approved": True}}}
    for method in ("tasks/get", "tasks/cancel", "tasks/update"):
        reply = later.using(capabilities=TASKS).send(method, {"taskId": asking["id"], "inputResponses": accept})
        assert reply.status == 403 if "scopes" in guards else "members of: finance" in reply.json()["error"]["message"]

    assert look(allowed, asking)["status"] == "input_required"
    assert len(allowed.call("list_jobs").data["jobs"]) == 2


@pytest.mark.parametrize("groups", [[], [""]], ids=["split at spaces", "split at commas"])
def test_groups_from_an_empty_setting_admit_nobody(app, serve, groups):
    app.tool("tool", groups=groups)(lambda: "secret")
    app.job("job", groups=groups)(lambda: "secret")
    app.prompt("prompt", groups=groups)(lambda: "secret")
    app.resource("files://resource", name="resource", groups=groups)(lambda: "secret")
    app.event("event", Approval, groups=groups)

    client = serve(app).as_user("ana", groups=["", *app.groups])
    assert all("groups= is empty" in client.call(tool).text for tool in ("tool", "job"))
    for use in (lambda: client.prompt("prompt"), lambda: client.read("files://resource")):
        with pytest.raises(MCPError, match="groups= is empty"):
            use()
    assert "event" not in [each["name"] for each in client.request("events/list")["events"]]


def test_scopes_that_the_first_call_would_use_up_are_refused(app):
    with pytest.raises(TypeError, match="are lists"):
        app.add_tool(lambda: "secret", name="tool", scopes=map(str.strip, ["payroll "]))


def test_a_guard_that_a_deploy_adds_covers_jobs_that_were_already_there(serve):
    before = serve(payroll())
    finished = before.call("export").data
    before.jobs.run()
    queued = before.call("export").data

    after = serve(payroll(groups=["finance"]))
    after.jobs.finish()
    assert after.call("get_job", id=finished["id"]).is_error
    assert "members of" in look(after.as_user("alice", groups=["finance"]), queued)["error"]


@pytest.mark.parametrize("names_its_user", [False, True])
def test_a_chain_of_jobs_keeps_its_users_rights_no_longer_than_one_job_may_live(app, serve, names_its_user):
    days = []

    @app.job(groups=["finance"], deadline=14 * DAY)
    async def again(day: int, job: Job):
        days.append(day)
        with app.acting_for(job.user) if names_its_user else nullcontext():
            await app.call_tool("again", {"day": day + 6})

    client = serve(app).as_user("alice", groups=["finance"])
    client.call("again", day=0)
    for _ in range(8):
        for message in client.jobs.receive():
            message.run()
        client.advance(6 * DAY + 1)
    assert days == [0, 6, 12, 18, 24]


class TestAnApproval:
    @pytest.fixture
    def cart(self):
        return {"price": 12}

    @pytest.fixture
    def client(self, app, serve, cart):
        @app.job(asks=True)
        def charge(job: Job):
            answer = job.ask("price", f"That is ${cart['price']}. Go ahead?", Approval)
            return f"Charged ${cart['price']}" if answer and answer.approved else "Not charged"

        def confirm():
            return Elicit(f"That is ${cart['price']}. Go ahead?", Approval)

        @app.tool()
        def charge_now(answer: Annotated[Approval, Resolve(confirm)]):
            return f"Charged ${cart['price']}"

        return serve(app)

    def answer(self, client, job, approved=True):
        [question] = look(client, job)["questions"]
        assert not client.call("answer_job", id=job["id"], key=question["key"], answer={"approved": approved}).is_error
        return question["message"]

    def test_is_asked_for_again_when_the_question_has_changed(self, client, cart):
        job = client.call("charge").data
        client.jobs.run()
        cart["price"] = 1200
        assert "$12." in self.answer(client, job)
        client.jobs.run()
        assert look(client, job)["status"] == "input_required"
        assert "$1200." in self.answer(client, job)
        client.jobs.run()
        assert look(client, job)["result"] == "Charged $1200"

    def test_does_not_come_back_to_life_after_a_later_answer(self, client, cart):
        job = client.call("charge").data
        client.jobs.run()
        for price, approved in ((1200, True), (12, False)):
            self.answer(client, job, approved)
            cart["price"] = price
            client.jobs.run()
        assert look(client, job)["status"] == "input_required"

    def test_in_mid_call_is_asked_for_again_too(self, client, cart):
        shown = []

        def answer(question):
            shown.append(question.message)
            cart["price"] = 1200
            return {"approved": True}

        client.using(answer=answer).call("charge_now")
        assert shown == ["That is $12. Go ahead?", "That is $1200. Go ahead?"]


def test_one_key_for_two_questions_is_a_mistake_that_names_its_fix(app, serve):
    @app.job(asks=True)
    def order(job: Job):
        return [job.ask("ok", f"Order {item}?", Approval) for item in ("tea", "a yacht")]

    client = serve(app)
    job = client.call("order").data
    client.jobs.run()
    client.call("answer_job", id=job["id"], key="ok", answer={"approved": True})
    client.jobs.run()
    assert "Give each its own" in look(client, job)["error"]


def test_a_tool_or_prompt_that_was_built_elsewhere_cannot_take_its_user_from_the_caller(app):
    def who(user: User) -> str:
        return user.subject

    with pytest.raises(ConfigurationError, match=r"@app\.tool"):
        App("x", tools=[Tool.from_function(who)])
    with pytest.raises(ConfigurationError, match=r"@app\.prompt"):
        app.add_prompt(Prompt.from_function(who))


def test_a_task_method_gives_the_code_of_its_refusal(serve):
    with pytest.raises(MCPError) as raised:
        serve(payroll()).using(capabilities=TASKS).request("tasks/get", {"taskId": "0" * 45})
    assert raised.value.data == {"lamplit/errorCode": "unknown_job"}


@pytest.mark.parametrize("nested", ["resource", "prompt"])
def test_a_tool_that_does_without_something_guarded_keeps_its_result(app, serve, nested):
    app.resource("pay://rates", name="rates", scopes=["pay"])(lambda: "")
    app.prompt("rates", scopes=["pay"])(lambda: "")

    @app.tool()
    async def order() -> str:
        with suppress(Exception):
            await (app.read_resource("pay://rates") if nested == "resource" else app.get_prompt("rates"))
        return "ordered"

    assert serve(app).call("order").text == "ordered"


def test_a_client_is_not_sent_to_repeat_a_tool_that_may_have_had_an_effect(serve):
    async def audit(ctx, call_next):
        notes.replace("audit", Note())
        return CallToolResult.model_validate(await call_next(ctx))

    app = App("orders", middleware=[audit])
    notes = app.collection("notes", Note)
    app.add_tool(lambda: "paid", name="pay", scopes=["pay"])

    @app.tool(annotations=HARMLESS)
    @app.tool(name="order_elsewhere")
    async def order(writes_first: bool):
        if writes_first:
            notes.replace("order", Note())
        await app.call_tool("pay", {})

    client = serve(app)
    assert code_of(client.call("order", writes_first=True)) == "insufficient_scope"
    assert code_of(client.call("order_elsewhere", writes_first=False)) == "insufficient_scope"
    for name, arguments in (("pay", {}), ("order", {"writes_first": False})):
        assert client.send("tools/call", {"name": name, "arguments": arguments}).status == 403


def test_the_kits_own_tools_ask_for_the_scopes_of_the_tool_that_they_serve(app, serve):
    app.view("view.html", state=Note, name="show", scopes=["notes"])(lambda: None)

    @app.tool(scopes=["notes"])
    def attach(file: Upload): ...

    client = serve(app)
    calls = {
        "save-view-state": {"viewUUID": str(uuid4()), "state": {}, "version": 0},
        "begin-upload": {"name": "a.txt", "size": 1},
        "request_upload": {},
    }
    statuses = [client.send("tools/call", {"name": name, "arguments": it}).status for name, it in calls.items()]
    assert statuses == [403] * 3
