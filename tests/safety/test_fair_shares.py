"""No user, and no call that hangs, can take everything."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from uuid import uuid4

import anyio
import pytest
from mcp.server.mcpserver import Context

from lamplit import App, File, Job, JobConfig, ToolError, aws, current_user
from lamplit.core.settings import settings
from lamplit.core.work import GRACE_SECONDS
from tests.safety.support import DAY, PATIENCE, Note, log_lines, look


def tenant_of(delivery):
    return delivery.event["Records"][0]["attributes"].get("MessageGroupId")


@pytest.mark.parametrize("blocks_the_loop", [False, True])
def test_a_cancelled_job_that_keeps_blocking_frees_its_worker(app, serve, release, blocks_the_loop):
    outlasted = []

    def block(job: Job):
        client.call("cancel_job", id=job.id)
        release.wait(PATIENCE / 3)
        outlasted.append(job.id)

    async def block_the_loop(job: Job):
        block(job)

    app.job(name="block")(block_the_loop if blocks_the_loop else block)
    app.job(name="quick")(lambda: "done")
    client = serve(app)
    client.call("block")
    bob = client.as_user("bob")
    job = bob.call("quick").data
    client.jobs.run()
    assert (look(bob, job)["result"], outlasted) == ("done", [])


@pytest.mark.parametrize("through", ["its own thread", "asyncio.to_thread"])
def test_calls_that_never_return_leave_threads_for_everyone_else(app, serve, release, through):
    def hang():
        release.wait(PATIENCE)

    async def hang_elsewhere():
        await asyncio.to_thread(hang)

    @app.tool()
    async def both_kinds() -> str:
        return await asyncio.to_thread(str) + (await app.call_tool("plain", {})).content[0].text

    app.add_tool(hang if through == "its own thread" else hang_elsewhere, name="hang")
    app.add_tool(lambda: "served", name="plain")
    client = serve(app, instances=1)
    client.call("plain")
    client.deployment._timeout = 0.04
    # Off the main thread there is no alarm, which in calls this short would break into the collector's pauses.
    with ThreadPoolExecutor(1) as caller:
        list(caller.map(client.call, ["hang"] * 45))
    client.deployment._timeout = 10
    assert client.as_user("bob").call("both_kinds").text == "served"


def test_a_task_that_an_earlier_call_left_cannot_block_the_next_user_out(app, serve, release):
    has_next_call, tasks = asyncio.Event(), []

    async def block():
        await has_next_call.wait()
        release.wait(PATIENCE)

    @app.tool()
    async def forget():
        tasks.append(asyncio.create_task(block()))

    @app.tool()
    async def innocent() -> str:
        has_next_call.set()
        await asyncio.sleep(0.01)
        await asyncio.sleep(GRACE_SECONDS)
        return "served"

    client = serve(app, instances=1, timeout=10)
    client.call("forget")
    assert client.as_user("bob").call("innocent").text == "served"


def test_nor_can_a_callback(app, serve, release):
    callbacks = []

    @app.tool()
    async def forget():
        callbacks.append(asyncio.Future())
        callbacks[0].add_done_callback(lambda _: release.wait(PATIENCE / 6))

    @app.tool()
    async def innocent() -> str:
        callbacks[0].set_result(None)
        await asyncio.sleep(0.01)
        await asyncio.sleep(0.01)
        return "served"

    client = serve(app, instances=1, timeout=6)
    client.call("forget")
    assert client.as_user("bob").call("innocent").text == "served"


def test_an_instance_is_replaced_when_it_holds_work_that_cannot_be_stopped_and_only_then(serve):
    client = serve("tests.safety.stuck_app:app", instances=1, timeout=2.5)
    for tool, is_replaced in (("wait_politely", False), ("hang", True), ("hang_in_another_thread", True)):
        before = client.call("pid").text
        assert "cut off" in client.call(tool).text
        assert (client.call("pid").text != before) is is_replaced

    jobs = [client.call(tool).data for tool in ("worker_pid", "hang_in_a_job", "worker_pid")]
    assert client.jobs.run() == 3
    first, hung, last = (look(client, job) for job in jobs)
    assert "timed out" in hung["error"]
    assert first["result"] != last["result"]


def test_a_lifespan_that_hangs_is_begun_afresh(serve):
    starts = []

    @asynccontextmanager
    async def lifespan(_):
        starts.append(True)
        if len(starts) == 1:
            await asyncio.Event().wait()
        yield

    client = serve(App("hanging", lifespan=lifespan), instances=1, timeout=1)
    assert [client.send("tools/list").status for _ in range(3)] == [500, 500, 200]


@pytest.mark.parametrize("is_a_services", [False, True])
@pytest.mark.parametrize("new_group", [anyio.create_task_group, asyncio.TaskGroup])
def test_a_task_that_outlives_its_call_does_not_end_the_lifespan_whose_group_it_is_in(
    serve, capsys, new_group, is_a_services
):
    pool, has_next_call, went_on = [], asyncio.Event(), []

    async def service(task_status):
        async with new_group() as group:
            task_status.started(group)
            await anyio.sleep_forever()

    @asynccontextmanager
    async def lifespan(_):
        pool.append("open")
        try:
            async with (anyio.create_task_group if is_a_services else new_group)() as group:
                yield await group.start(service) if is_a_services else group
                if is_a_services:
                    group.cancel_scope.cancel()
        finally:
            pool.append("closed")

    async def act():
        await has_next_call.wait()
        current_user()

    async def act_in_a_group_of_its_own():
        async with new_group() as group:
            group.create_task(act())
        went_on.append(True)

    app = App("grouped", lifespan=lifespan)

    @app.tool()
    async def forget(ctx: Context):
        for late in (act, act_in_a_group_of_its_own):
            ctx.request_context.lifespan_context.create_task(late())

    @app.tool()
    async def innocent() -> str:
        has_next_call.set()
        for _ in range(100):
            await asyncio.sleep(0)
        return " ".join(pool)

    client = serve(app, instances=1)
    client.call("forget")
    assert (client.as_user("bob").call("innocent").text, went_on) == ("open", [])
    assert [line.get("exception_name") for line in log_lines(capsys)].count("WorkEnded") == 2


def test_no_call_gets_a_lifespan_that_is_being_left(serve):
    events, is_closing = [], asyncio.Event()

    @asynccontextmanager
    async def lifespan(_):
        events.append("entered")
        try:
            async with asyncio.TaskGroup() as group:
                yield group
        finally:
            is_closing.set()
            for _ in range(100):  # More turns of the loop than are left of the call.
                await asyncio.sleep(0)
            events.append("left")

    async def lose_the_connection():
        raise OSError

    app = App("closing", lifespan=lifespan)

    @app.tool()
    async def break_it(ctx: Context):
        ctx.request_context.lifespan_context.create_task(lose_the_connection())
        await is_closing.wait()

    client = serve(app, instances=1)
    client.call("break_it")
    client.tools()
    assert events == ["entered", "left", "entered"]


def test_only_a_jobs_latest_checkpoint_is_kept(app, serve):
    kept = []

    def objects():
        return aws.client("s3").list_objects_v2(Bucket=settings().bucket)["KeyCount"]

    @app.job()
    def grow(job: Job):
        for step in range(10):
            job.save("x" * (40_000 + step))
        kept.append(objects())
        assert len(job.checkpoint) == 40_009

    client = serve(app)
    client.call("grow")
    client.jobs.run()
    assert (kept, objects()) == ([1], 0)


def test_made_up_view_ids_can_add_only_so_much_in_a_day(app, serve):
    app.view("view.html", state=Note, name="show")(lambda: None)
    client = serve(app)

    def save(client, text, view_id=None, version=0):
        return client.call("save-view-state", viewUUID=view_id or str(uuid4()), state={"text": text}, version=version)

    save(client, "small", in_use := str(uuid4()))
    results = [save(client, "x" * 349_000) for _ in range(40)]
    assert [result.is_error for result in results] == [False] * 38 + [True] * 2
    assert "20,000,000 bytes a day" in results[-1].text
    assert not save(client, "still small", in_use, 1).is_error
    assert not save(client.as_user("bob"), "x" * 349_000).is_error
    client.advance(DAY)
    assert not save(client, "x" * 349_000).is_error


def test_a_collection_holds_only_so_much_and_shrinking_or_deleting_makes_room(app, serve):
    notes = app.collection("notes", Note, max_bytes=5 * 4096)

    @app.tool()
    def put(key: str, size: int):
        saved = notes.get(key)
        notes.put(key, Note(text="x" * size), saved.version if saved else 0)

    app.add_tool(lambda key: notes.delete(key), name="delete")
    client = serve(app)

    def fits(key, size):
        return not client.call("put", key=key, size=size).is_error

    assert [fits("a", 10), fits("b", 10), fits("a", 20_000), fits("a", 5_000)] == [True, True, False, True]
    assert [fits("c", 5_000), fits("d", 10)] == [True, False]
    assert "Delete something" in client.call("put", key="d", size=10).text
    assert [fits("a", 10), fits("d", 10), fits("e", 10)] == [True, True, False]
    assert [client.call("delete", key=key).text for key in "ccd"] == ["true", "false", "true"]
    assert [fits(key, 10) for key in "efgh"] == [True, True, True, False]


def test_jobs_can_store_only_so_much_in_a_day(serve):
    app = App("files", jobs=JobConfig(daily_bytes=100_000))
    app.job(name="make")(lambda text="": File(b"x" * 60_000, "a.bin"))
    client = serve(app)
    for _ in range(2):
        assert not client.call("make").is_error
        client.jobs.run()
    for text in ("", "x" * 50_000):
        assert "100,000 bytes a day" in client.call("make", text=text).text
    assert aws.client("s3").list_objects_v2(Bucket=settings().bucket)["KeyCount"] == 2
    client.advance(DAY)
    assert not client.call("make").is_error


def test_the_checkpoint_that_a_failed_job_leaves_counts_too(serve):
    app = App("files", jobs=JobConfig(daily_bytes=100_000))

    @app.job()
    def make(job: Job):
        job.save("x" * 100_000)
        raise ToolError("No.")

    client = serve(app)
    client.call("make")
    client.jobs.run()
    assert "100,000 bytes a day" in client.call("make").text


def test_a_submit_that_loses_the_last_slot_leaves_no_arguments_behind(serve):
    app = App("files", jobs=JobConfig(limit=1))
    app.job(name="make")(lambda text="": None)
    client = serve(app)
    app.jobs.before_submit.append(lambda pk, sk, arguments, _: len(arguments) > 50_000 and client.call("make"))
    assert "the limit is 1" in client.call("make", text="x" * 50_000).text
    assert aws.client("s3").list_objects_v2(Bucket=settings().bucket)["KeyCount"] == 0


def test_jobs_that_wake_past_their_users_limit_are_that_users_load_in_the_queue(app, serve):
    keys = []

    @app.job()
    def convert(job: Job):
        keys.append(job.key)
        job.wait_for("uploaded")
        job.continue_later()

    alice = serve(app)
    for client in (alice, alice, alice.as_user("bob")):
        client.call("convert")
        client.jobs.run()
    for key in keys:
        app.jobs.signal(key, "uploaded")

    woken = alice.jobs.receive()
    first, second, bobs = map(tenant_of, woken)
    assert first == second != bobs
    woken[0].run()
    assert [tenant_of(continued) for continued in alice.jobs.receive()] == [first]


def test_so_are_the_cleanups_of_jobs_that_they_cancelled(app, serve):
    @app.job(cleanup=print)
    def render(job: Job):
        job.continue_later(3600, checkpoint="render-1234")

    alice = serve(app)
    started = [(client, client.call("render").data) for client in (alice, alice, alice.as_user("bob"))]
    alice.jobs.run()
    for client, job in started:
        client.call("cancel_job", id=job["id"])

    first, second, bobs = map(tenant_of, alice.jobs.receive())
    assert first == second != bobs


def test_and_jobs_that_can_keep_a_worker_after_their_slot_is_free(app, serve):
    app.job(name="render", cleanup=print)(lambda: None)
    alice = serve(app)
    for client in (alice, alice, alice.as_user("bob")):
        client.call("render")

    first, second, bobs = map(tenant_of, alice.jobs.receive())
    assert first == second != bobs


def test_a_backlog_of_scheduled_runs_is_one_load_in_the_queue(app, serve):
    app.schedule("* * * * *", name="poll", catch_up=3)(lambda: None)
    client = serve(app)
    client.jobs.sweep()
    client.advance(600)
    client.jobs.sweep()

    first, *others = map(tenant_of, client.jobs.receive())
    assert first is not None
    assert others == [first, first]
