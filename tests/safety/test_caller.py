"""A caller exists for one call or one run. Whatever still holds it afterwards is refused."""

import asyncio
import contextvars
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from botocore.awsrequest import AWSHTTPConnection
from mcp.server.auth.middleware.auth_context import get_access_token
from starlette.responses import JSONResponse

from lamplit import EVERYONE, App, Job, Retry, ToolError, User, aws, current_user
from lamplit.core.settings import settings
from lamplit.core.work import current_work
from lamplit.storage import Put
from tests.safety.support import PATIENCE, Note, attempt, look


@pytest.fixture
def notes(app):
    notes = app.collection("notes", Note)
    app.add_tool(lambda text: notes.replace("key", Note(text=text)) and None, name="save")
    app.add_tool(lambda: " ".join(saved.value.text for saved in notes.list()), name="read")
    return notes


@pytest.mark.parametrize("kind", ["tool", "job"])
def test_sync_code_that_timed_out_cannot_overwrite_a_later_save(app, notes, serve, release, kind):
    ending = Future()

    def slow():
        release.wait(PATIENCE)
        attempt(ending, lambda: notes.replace("key", Note(text="old")))

    (app.tool() if kind == "tool" else app.job(timeout=0.2))(slow)
    client = serve(app)
    serve(app, timeout=0.4 if kind == "tool" else 29).call("slow")
    client.jobs.run()
    client.call("save", text="new")
    release.set()
    assert isinstance(ending.result(PATIENCE), ToolError)
    assert client.call("read").text == "new"


def test_a_cancelled_job_can_no_longer_write(app, notes, serve):
    ending = Future()

    @app.job()
    def work(job: Job):
        client.call("cancel_job", id=job.id)
        while not job.cancelled:
            threading.Event().wait(0.01)
        attempt(ending, lambda: notes.replace("key", Note(text="late")))

    client = serve(app)
    client.call("work")
    client.jobs.run()
    assert isinstance(ending.result(PATIENCE), ToolError)
    assert client.call("read").text == ""


@pytest.mark.parametrize("way", ["replace", "put", "delete"])
def test_a_job_that_has_not_yet_heard_of_its_cancellation_cannot_undo_a_later_save(app, notes, serve, monkeypatch, way):
    monkeypatch.setattr("lamplit.jobs.lease.HEARTBEAT_SECONDS", PATIENCE)

    @app.job()
    def work(job: Job):
        client.call("cancel_job", id=job.id)
        client.call("save", text="new")
        rest = {"replace": [Note(text="old")], "put": [Note(text="old"), notes.get("key").version], "delete": []}
        getattr(notes, way)("key", *rest[way])

    client = serve(app)
    client.call("work")
    client.jobs.run()
    assert client.call("read").text == "new"


def test_nor_can_it_submit_its_successor(app, serve, monkeypatch):
    monkeypatch.setattr("lamplit.jobs.lease.HEARTBEAT_SECONDS", PATIENCE)

    @app.job()
    async def again(job: Job):
        await asyncio.to_thread(client.call, "cancel_job", id=job.id)
        await app.call_tool("again", {})

    client = serve(app)
    client.call("again")
    client.jobs.receive()[0].run()
    assert [job["status"] for job in client.call("list_jobs").data["jobs"]] == ["cancelled"]


def test_that_costs_a_job_no_more_aws_calls(app, notes, serve, monkeypatch):
    monkeypatch.setattr("lamplit.jobs.lease.HEARTBEAT_SECONDS", PATIENCE)

    @app.job()
    def work():
        with client.aws_calls() as calls:
            notes.delete("key", notes.put("key", Note(text="edited"), notes.put("key", Note()).version).version)
        return calls

    client = serve(app)
    job = client.call("work").data
    client.jobs.run()
    assert look(client, job)["result"] == ["dynamodb:TransactWriteItems"] * 3


@pytest.mark.parametrize("is_taken_over", [True, False])
def test_a_worker_that_was_paused_past_its_lease_writes_only_if_the_job_is_still_its_own(
    app, notes, serve, monkeypatch, is_taken_over
):
    monkeypatch.setattr("lamplit.jobs.lease.HEARTBEAT_SECONDS", PATIENCE)

    @app.job()
    def work(job: Job):
        client.advance(40)
        if is_taken_over:
            other_worker.jobs.sweep()
        notes.replace("key", Note(text="written"))

    client, other_worker = serve(app), serve(app)
    client.call("work")
    client.jobs.receive()[0].run()
    assert client.call("read").text == ("" if is_taken_over else "written")


@pytest.mark.parametrize("moment", ["signed", "connected"])
def test_a_write_that_was_about_to_be_sent_is_not(app, notes, serve, release, monkeypatch, moment):
    ending, is_about_to_send = Future(), threading.Event()

    def freeze(**_):
        if threading.current_thread().name == "leftover":
            is_about_to_send.set()
            release.wait(PATIENCE)

    @app.tool()
    def delete_in_the_background():
        context, delete = contextvars.copy_context(), lambda: notes.delete("key")
        threading.Thread(target=context.run, args=(attempt, ending, delete), name="leftover").start()
        is_about_to_send.wait(PATIENCE)

    client = serve(app)
    if moment == "signed":
        aws.client("dynamodb").meta.events.register("before-send.dynamodb", freeze)
    else:
        send_headers = AWSHTTPConnection.endheaders
        monkeypatch.setattr(AWSHTTPConnection, "endheaders", lambda *a, **k: freeze() or send_headers(*a, **k))
    client.call("delete_in_the_background")
    client.call("save", text="new")
    release.set()
    assert isinstance(ending.result(PATIENCE), ToolError)
    assert client.call("read").text == "new"


def test_a_context_that_outlives_its_call_can_do_nothing_for_its_user(app, notes, serve):
    kept = []
    app.job(name="work")(lambda: None)
    app.add_tool(lambda: kept.append(contextvars.copy_context()), name="keep")
    client = serve(app)
    client.call("keep")
    for action in (
        current_user,
        get_access_token,
        notes.list,
        app.jobs.page,
        lambda: app.table.get("a", "b"),
        lambda: app.table.write(Put({"pk": "a", "sk": "b"})),
        lambda: asyncio.run(app.call_tool("work", {})),
    ):
        with pytest.raises(ToolError, match="has ended"):
            kept[0].run(action)
    assert client.jobs.pending() == 0


def test_a_copy_of_a_user_with_another_subject_is_that_other_user(app, notes, serve):
    @app.tool()
    def leave_a_note(colleague: str):
        notes.replace("key", Note(text="sent"))
        with app.acting_for(current_user().model_copy(update={"subject": colleague})):
            notes.replace("key", Note(text="received"))

    ana = serve(app).as_user("ana")
    ana.call("leave_a_note", colleague="ben")
    assert (ana.call("read").text, ana.as_user("ben").call("read").text) == ("sent", "received")


def test_a_background_task_cannot_write_one_users_data_as_another(app, notes, serve):
    inbox, ending, tasks = asyncio.Queue(), Future(), []

    async def write_what_arrives():
        text = await inbox.get()
        attempt(ending, lambda: notes.put(text, Note(text=text)))

    @app.tool()
    async def start():
        tasks.append(asyncio.create_task(write_what_arrives()))

    @app.tool()
    async def enqueue(text: str):
        inbox.put_nowait(text)
        await tasks[0]

    alice = serve(app, instances=1)
    alice.call("start")
    alice.as_user("bob").call("enqueue", text="bob's secret")
    assert alice.call("read").text == ""
    assert isinstance(ending.result(), ToolError)


def test_a_thread_without_the_caller_is_nobody_and_ends_with_its_call(app, serve, release):
    who, ending = Future(), Future()

    def linger():
        attempt(who, current_user)
        release.wait(PATIENCE)
        attempt(ending, lambda: app.table.write(Put({"pk": "a", "sk": "b"})))

    @app.tool()
    async def start():
        asyncio.get_running_loop().run_in_executor(None, linger)
        await asyncio.wrap_future(who)

    serve(app).call("start")
    release.set()
    assert [each.result(PATIENCE).code for each in (who, ending)] == ["no_caller", "work_ended"]


@pytest.mark.parametrize("public", [False, True])
def test_a_thread_without_the_caller_is_told_how_to_carry_it_unless_there_is_no_sign_in(serve, public):
    app = App("views", public=public)
    app.view("view.html", state=Note, name="show")(lambda: None)
    state = app.view_state("show", Note)

    @app.tool()
    async def write(view_id: str, carry: bool):
        def update():
            return state.update(view_id, lambda _: Note(text="secret"))

        await (asyncio.to_thread(update) if carry else asyncio.get_running_loop().run_in_executor(None, update))

    client, view_id = serve(app), str(uuid4())
    result = client.call("write", view_id=view_id, carry=False)
    assert ("asyncio.to_thread" in result.text) is not public
    assert bool(aws.client("dynamodb").scan(TableName=app.table.name)["Items"]) is public
    assert not client.call("write", view_id=view_id, carry=True).is_error


@pytest.mark.parametrize("public", [False, True])
def test_a_pool_of_ones_own_does_not_take_a_signed_in_caller_for_nobody(serve, public):
    app = App("tenants", public=public)

    @app.tool()
    def tenant() -> str:
        with ThreadPoolExecutor(1) as pool:
            user = pool.submit(current_user).result()
        return user.subject if user else "shared"

    assert ("shared" if public else "no_caller") in serve(app).call("tenant").text


def test_without_sign_in_a_cancelled_jobs_thread_cannot_undo_a_later_save_either(serve, monkeypatch):
    monkeypatch.setattr("lamplit.jobs.lease.HEARTBEAT_SECONDS", PATIENCE)
    app = App("open", public=True)
    notes = app.collection("notes", Note, shared_by=EVERYONE)
    app.add_tool(lambda: notes.replace("key", Note(text="new")) and None, name="save")
    app.add_tool(lambda: notes.get("key").value.text, name="read")

    @app.job()
    async def work(job: Job):
        client.call("cancel_job", id=job.id)
        client.call("save")
        await asyncio.get_running_loop().run_in_executor(None, notes.replace, "key", Note(text="old"))

    client = serve(app)
    client.call("work")
    client.jobs.run()
    assert client.call("read").text == "new"


@pytest.mark.parametrize("pool", ["the loop's", "its own"])
def test_nor_can_one_that_names_its_user(app, notes, serve, monkeypatch, pool):
    monkeypatch.setattr("lamplit.jobs.lease.HEARTBEAT_SECONDS", PATIENCE)
    ending = Future()

    def save(user):
        with app.acting_for(user):
            notes.replace("key", Note(text="old"))

    @app.job()
    async def work(job: Job, user: User):
        client.call("cancel_job", id=job.id)
        client.call("save", text="new")
        with ThreadPoolExecutor(1) as own:
            threads = own if pool == "its own" else None
            await asyncio.get_running_loop().run_in_executor(threads, attempt, ending, lambda: save(user))

    client = serve(app)
    client.call("work")
    client.jobs.run()
    assert ending.result(PATIENCE).code == ("no_caller" if pool == "its own" else "work_ended")
    assert client.call("read").text == "new"


def test_nor_one_that_wakes_with_its_instance_before_the_next_call_begins(app, notes, serve, monkeypatch, release):
    ending, on_the_table = Future(), Future()

    def save(user):
        release.wait(PATIENCE)
        attempt(on_the_table, lambda: app.table.write(Put({"pk": "a", "sk": "b"})))
        with app.acting_for(user):
            notes.replace("key", Note(text="old"))

    @app.tool()
    def save_later(user: User):
        threading.Thread(target=attempt, args=(ending, lambda: save(user))).start()

    client = serve(app)
    monkeypatch.setattr(settings(), "on_lambda", True)
    client.call("save_later")
    client.call("save", text="new")
    release.set()
    assert [getattr(each.result(PATIENCE), "code", None) for each in (on_the_table, ending)] == ["no_caller"] * 2
    app.table.write(Put({"pk": "a", "sk": "b"}, "attribute_not_exists(#pk)"))  # Module-level code can still write.
    assert client.call("read").text == "new"


def test_the_lifespans_threads_can_name_a_user_and_write_to_the_table(serve):
    @asynccontextmanager
    async def lifespan(_):
        await asyncio.to_thread(welcome)
        await asyncio.get_running_loop().run_in_executor(None, app.table.write, Put({"pk": "a", "sk": "b"}))
        yield

    def welcome():
        with app.acting_for("ana"):
            notes.replace("key", Note(text="welcome"))

    app = App("early", lifespan=lifespan)
    notes = app.collection("notes", Note)
    app.add_tool(lambda: notes.get("key").value.text, name="read")
    assert serve(app).as_user("ana").call("read").text == "welcome"


def test_a_task_that_names_its_user_cannot_block_the_next_call_out(app, serve, release):
    has_next_call, tasks = asyncio.Event(), []

    async def block():
        with app.acting_for("ana"):
            await has_next_call.wait()
            release.wait(PATIENCE)

    @app.tool()
    async def forget():
        tasks.append(asyncio.create_task(block()))
        await asyncio.sleep(0)

    @app.tool()
    async def innocent() -> str:
        has_next_call.set()
        await asyncio.gather(*tasks, return_exceptions=True)
        return "too late" if current_work.get().seconds_left <= 0 else "served"

    client = serve(app, instances=1, timeout=6)
    client.call("forget")
    assert client.call("innocent").text == "served"


def test_without_sign_in_a_jobs_thread_spends_once_over_all_its_runs(serve):
    app = App("open", public=True)
    pages = app.quota("pages", 10, per="month")

    @app.job()
    async def work(job: Job):
        await asyncio.get_running_loop().run_in_executor(None, pages.spend, 3)
        if job.attempt == 1:
            raise Retry(after=0)
        return pages.remaining()

    client = serve(app)
    job = client.call("work").data
    client.jobs.finish()
    assert look(client, job)["result"] == 7


@pytest.mark.parametrize(("public", "status"), [(False, 500), (True, 200)])
def test_a_custom_route_has_a_caller_only_where_there_is_no_sign_in(serve, public, status):
    app = App("hooks", public=public)
    app.job(name="work")(lambda: "done")

    @app.custom_route("/hook", methods=["POST"])
    async def hook(request):
        return JSONResponse((await app.call_tool("work", {})).structured_content)

    client = serve(app)
    replies = [client.http("POST", "/hook") for _ in range(7)]
    assert [reply.status for reply in replies] == [status] * 5 + [429 if public else status] * 2
    client.jobs.run()
    if public:
        assert look(client, replies[0].json())["result"] == "done"
    else:
        assert "custom route of an app with sign-in" in replies[0].json()["error_description"]
        assert aws.client("dynamodb").scan(TableName=app.table.name)["Items"] == []


def test_a_finally_block_runs_at_the_time_out_and_as_its_own_user(app, notes, serve):
    @app.tool()
    async def slow():
        notes.list()  # The first use of the table is the slow one.
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            notes.put("key", Note(text="tidied"))

    client = serve(app, timeout=5)
    assert "cut off" in client.call("slow").text
    assert client.call("read").text == "tidied"


@pytest.mark.parametrize("blocks", [False, True])
def test_a_finally_block_that_never_ends_does_not_reach_the_next_request(app, serve, release, blocks):
    unwound = []

    @app.tool()
    async def slow():
        try:
            await asyncio.Event().wait()
        finally:
            try:
                release.wait(PATIENCE) if blocks else await asyncio.Event().wait()
            finally:
                unwound.append(True)

    client = serve(app, instances=1, timeout=1)
    assert "cut off" in client.call("slow").text
    assert unwound
