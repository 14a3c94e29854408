import asyncio
import math
import sys
import threading
from contextlib import asynccontextmanager
from decimal import Decimal
from fractions import Fraction
from typing import Annotated

import pytest
from botocore.exceptions import ClientError
from mcp.server.mcpserver import Resolve
from mcp_types import CallToolResult
from pydantic import BaseModel

from lamplit import App, File, Job, JobConfig, Retry, ToolError, User, clock
from lamplit.jobs import lease, run

PATIENCE = 60
THROTTLED = ClientError({"Error": {"Code": "ThrottlingException"}}, "PutItem")


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(run, "WIND_DOWN_SECONDS", 0)


def status(client, job):
    return client.call("get_job", id=job["id"]).data["status"]


class Note(BaseModel):
    text: str


def test_an_async_body_can_return_a_model(app, outcome):
    @app.job()
    async def write(text: str, job: Job) -> Note:
        await asyncio.sleep(0)
        job.progress(0.5)
        return Note(text=text)

    assert outcome("write", text="hi")["result"] == {"text": "hi"}


def test_numbers_come_back_equal_from_arguments_checkpoints_and_results(app, outcome):
    @app.job()
    def keep(numbers: list[int | float], job: Job):
        return job.checkpoint or job.continue_later(checkpoint=numbers)

    numbers = [30.4, 1e-200, 10**40 + 1]
    assert outcome("keep", numbers=numbers)["result"] == numbers


def test_large_arguments_checkpoints_and_results_pass_the_tables_item_limit(app, outcome):
    @app.job()
    def shout(text: str, job: Job):
        return job.checkpoint or job.continue_later(checkpoint=text.upper())

    assert outcome("shout", text="é" * 300_000)["result"] == "É" * 300_000


def test_a_body_acts_as_its_user(app, serve):
    notes = app.collection("notes", Note)

    @app.job()
    def remember(user: User, job: Job):
        assert job.user == user
        notes.put("last", Note(text=f"{user.subject} {sorted(user.groups)} {app.jobs.running()}"))

    @app.tool()
    def recall() -> str:
        return notes.get("last").value.text

    alice = serve(app)
    bob = alice.as_user("bob", groups=["finance"])
    alice.call("remember")
    bob.call("remember")
    alice.jobs.run()
    assert [alice.call("recall").text, bob.call("recall").text] == ["alice [] 1", "bob ['finance'] 1"]


def test_the_worker_enters_the_lifespan_once(serve):
    entered = []

    @asynccontextmanager
    async def lifespan(_):
        entered.append("pool")
        yield len(entered)

    app = App("x", lifespan=lifespan)

    @app.job()
    def look(job: Job):
        return job.lifespan

    client = serve(app, instances=1)
    jobs = [client.call("look").data for _ in range(2)]
    client.jobs.run()
    assert [client.call("get_job", id=job["id"]).data["result"] for job in jobs] == [2, 2]


def test_a_refusal_is_final_at_once_in_its_own_words(app, outcome):
    runs = []

    @app.job()
    def refuse():
        runs.append(1)
        raise ToolError("No such quarter.")

    job = outcome("refuse")
    assert (job["status"], job["error"], runs) == ("failed", "No such quarter.", [1])


def test_a_crash_is_final_at_once_and_only_the_log_has_the_details(app, outcome, capsys):
    runs = []

    @app.job()
    def crash():
        runs.append(1)
        raise KeyError("internal detail")

    job = outcome("crash")
    assert (job["status"], runs) == ("failed", [1])
    assert "internal detail" not in job["error"]
    request_id = job["error"].split()[-1]
    assert any(request_id in line and "internal detail" in line for line in capsys.readouterr().out.splitlines())


def test_a_body_that_exits_fails_its_job_and_spares_the_worker(app, outcome):
    app.job(name="leave")(lambda: sys.exit(2))
    assert "unexpected error" in outcome("leave")["error"]


def test_a_cancellation_that_escapes_from_the_bodys_own_task_is_a_crash(app, outcome):
    @app.job()
    async def careless():
        helper = asyncio.create_task(asyncio.Event().wait())
        helper.cancel()
        await helper

    assert "unexpected error" in outcome("careless")["error"]


@pytest.mark.parametrize("result", [object(), b"\xff", [File(b"", "a.txt")], CallToolResult(content=[], is_error=True)])
def test_a_result_that_cannot_be_kept_fails_the_job_and_says_what_to_return(app, outcome, result):
    app.job(name="odd")(lambda: result)
    assert "a job returns one File" in outcome("odd")["error"]


@pytest.mark.parametrize("error", [ToolError, Retry])
def test_a_reason_can_quote_a_file_name_that_is_not_unicode(app, outcome, error):
    @app.job()
    def read(job: Job):
        job.progress(None, "Reading caf\udce9")
        raise error("Cannot read caf\udce9")

    assert outcome("read")["error"].endswith("Cannot read caf?")


@pytest.mark.parametrize("rounds", [2, 3], ids=["result", "checkpoint"])
def test_a_total_is_not_lost_to_a_key_that_came_back_as_text(app, outcome, rounds):
    @app.job()
    def add_up(job: Job):
        done, by_year = job.checkpoint or (0, {})
        by_year[2031] = by_year.get(2031, 0) + 10
        return by_year if done + 1 == rounds else job.continue_later(checkpoint=(done + 1, by_year))

    assert "Use text keys" in outcome("add_up").get("error", "")


def test_a_checkpoint_keeps_an_infinity(app, outcome):
    @app.job()
    def search(job: Job):
        if job.checkpoint is None:
            job.continue_later(Decimal(1), checkpoint={"best": math.inf})
        return job.checkpoint["best"] == math.inf

    assert outcome("search")["result"] is True


@pytest.mark.parametrize("error", [ToolError, Retry])
def test_arguments_stay_out_of_the_log(app, outcome, capsys, error):
    @app.job()
    def quote(text: str, job: Job):
        job.progress(0.1, text)
        raise error(text)

    assert "private" in outcome("quote", text="private")["error"]
    log = capsys.readouterr().out
    assert '"user":"alice"' in next(line for line in log.splitlines() if "job ended" in line)
    assert "private" not in log


def test_a_traceback_hides_the_arguments_that_it_quotes(app, outcome, capsys):
    @app.job()
    def parse(text: str):
        return int(text)

    outcome("parse", text="hush-hush")
    log = capsys.readouterr().out
    assert "invalid literal" in log
    assert "hush-hush" not in log


def test_and_the_checkpoint_however_much_was_read_since(app, outcome, capsys):
    notes = app.collection("notes", Note)

    @app.job()
    def parse(job: Job):
        job.save("hush" * 2)
        notes.put("a", Note(text=""))
        for _ in range(100):
            notes.get("a")
        return int(job.checkpoint)

    outcome("parse")
    log = capsys.readouterr().out
    assert ("invalid literal" in log, "hushhush" in log) == (True, False)


def test_the_logged_reason_of_a_failure_quotes_no_argument(app, outcome, capsys):
    app.job(name="mean")(lambda patient: {patient: math.nan})

    assert "hush-hush is NaN" in outcome("mean", patient="hush-hush")["error"]
    assert "hush-hush" not in capsys.readouterr().out


@pytest.mark.parametrize("fault", [Retry("Busy."), ClientError({"Error": {"Code": "ThrottlingException"}}, "Invoke")])
def test_a_passing_fault_is_retried_with_growing_pauses_and_the_same_key(app, outcome, fault):
    keys, times = set(), []

    @app.job(attempts=4)
    def flaky(job: Job):
        keys.add(job.key)
        times.append(clock.offset)
        if job.attempt < 4:
            raise fault
        return job.id not in job.key

    assert outcome("flaky")["result"] is True
    assert len(keys) == 1
    assert times[3] - times[2] > times[1] - times[0]


def test_a_tool_that_the_job_calls_can_ask_for_a_retry(app, outcome):
    @app.tool()
    def look_up(attempt: int) -> None:
        if attempt == 1:
            raise Retry("Busy.", after=600)

    @app.job()
    async def report(job: Job):
        await app.call_tool("look_up", {"attempt": job.attempt})
        return clock.offset

    assert outcome("report")["result"] >= 599


def test_a_tool_that_aws_throttles_after_its_charge_is_not_called_again(app, outcome):
    charges = []

    @app.tool()
    def pay() -> None:
        charges.append(1200)
        raise THROTTLED

    @app.job()
    async def order():
        await app.call_tool("pay", {})

    assert (outcome("order")["status"], charges) == ("failed", [1200])


def test_a_job_that_uses_up_its_attempts_fails_with_the_last_reason(app, outcome):
    @app.job(attempts=2)
    def flaky(job: Job):
        raise Retry(f"Busy on try {job.attempt}.")

    assert outcome("flaky")["error"] == "Gave up after attempt 2. Busy on try 2."


def test_retry_can_say_how_long_to_wait(app, serve):
    @app.job()
    def flaky(job: Job):
        if job.attempt == 1:
            raise Retry("Busy.", after=600)

    client = serve(app)
    job = client.call("flaky").data
    client.jobs.run()
    client.advance(400)
    assert client.jobs.run() == 0
    assert client.call("get_job", id=job["id"]).data["message"] == "Trying again. Busy."
    client.advance(201)
    client.jobs.run()
    assert status(client, job) == "succeeded"


def test_faults_between_good_runs_do_not_add_up(app, outcome):
    @app.job(attempts=2)
    def poll(job: Job):
        if job.attempt == 1:
            raise Retry
        if (job.checkpoint or 0) < 3:
            job.continue_later(checkpoint=(job.checkpoint or 0) + 1)

    assert outcome("poll")["status"] == "succeeded"


def test_an_ending_is_understood_from_inside_a_task_group(app, outcome):
    async def refuse():
        raise ToolError("Inner words.")

    @app.job()
    async def fan_out():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(refuse())

    assert outcome("fan_out")["error"] == "Inner words."


def test_a_body_that_catches_its_own_pause_is_not_taken_for_done(app, outcome):
    @app.job()
    async def count(job: Job):
        async def step(done):
            return done if done == 2 else job.continue_later(checkpoint=done + 1)

        [done] = await asyncio.gather(step(job.checkpoint or 0), return_exceptions=True)
        return str(done)

    assert outcome("count")["result"] == "2"


def test_a_warning_from_any_run_reaches_the_user(app, serve):
    class Count(BaseModel):
        count: int

    older = App("jobs")
    stored = [older.collection(name, Note) for name in ("first", "second")]
    older.add_tool(lambda: len([each.put("a", Note(text="")) for each in stored]), name="fill")
    serve(older).call("fill")
    counts = [app.collection(name, Count) for name in ("first", "second")]

    @app.job()
    def total(job: Job):
        counts[job.checkpoint or 0].list()
        return job.checkpoint or job.continue_later(checkpoint=1)

    @app.job()
    def report(listed: Annotated[int, Resolve(lambda: len(counts[0].list()))]): ...

    client = serve(app)
    job = client.call("total").data
    client.jobs.finish()
    message = client.call("get_job", id=job["id"]).data["message"]
    assert ("'first'" in message, "'second'" in message) == (True, True)
    tasks = client.using(capabilities={"extensions": {"io.modelcontextprotocol/tasks": {}}})
    assert "'first'" in tasks.request("tools/call", {"name": "report", "arguments": {}}).get("statusMessage", "")


def test_a_sync_body_that_outlasts_its_time_fails_and_can_write_no_more(app, serve):
    release, stopped = threading.Event(), threading.Event()

    @app.job(timeout=0.5)
    def stuck(job: Job):
        release.wait(PATIENCE)
        try:
            job.save("late")
        except BaseException:
            stopped.set()

    app.job(name="quick")(lambda: 1)
    client = serve(app)
    job, following = client.call("stuck").data, client.call("quick").data
    client.jobs.run()
    ended = client.call("get_job", id=job["id"]).data
    release.set()
    assert stopped.wait(PATIENCE)
    assert ended["error"] == "It timed out after 0.5 seconds."
    assert client.call("get_job", id=job["id"]).data == ended
    assert status(client, following) == "succeeded"


def test_a_lazy_result_is_worked_out_within_the_time_limit(app, outcome):
    @app.job(timeout=0.2)
    def export(job: Job):
        return {"rows": (job.sleep(5) for _ in range(1))}

    assert "timed out" in outcome("export").get("error", "")


def test_a_run_ends_before_lambda_would_end_it(app, serve):
    @app.job(timeout=900)
    async def stuck():
        await asyncio.Event().wait()

    client = serve(app, worker_timeout=2)
    job = client.call("stuck").data
    client.jobs.run()
    assert "timed out" in client.call("get_job", id=job["id"]).data["error"]


def test_progress_is_visible_while_the_job_runs_and_cheap_in_a_loop(app, serve):
    seen = []

    @app.job()
    def count(job: Job):
        for done in range(1, 5001):
            job.progress(done / 10_000, "Counting")
        while (now := client.call("get_job", id=job.id).data).get("progress") != 0.5:
            job.sleep(0.01)
        seen.append((now["status"], now["message"]))

    client = serve(app)
    client.call("count")
    with client.aws_calls() as calls:
        client.jobs.run()
    assert seen == [("processing", "Counting")]
    assert calls.count("dynamodb:PutItem") < 500


@pytest.mark.parametrize(("fraction", "shown"), [(1.0000000000000002, 1), (Fraction(1, 3), 0.3333)])
def test_progress_can_be_any_number_and_a_rounding_error_over_one(app, outcome, fraction, shown):
    @app.job()
    def work(job: Job):
        job.progress(fraction)
        return app.jobs.get(job.id).progress

    assert outcome("work")["result"] == shown


def test_progress_outside_zero_to_one_is_a_mistake(app, outcome):
    @app.job()
    def percent(job: Job):
        job.progress(40)

    assert outcome("percent")["status"] == "failed"


def test_a_job_continues_thirty_times(app, outcome):
    @app.job()
    def climb(job: Job):
        step = job.checkpoint or 0
        return step if step == 30 else job.continue_later(60, checkpoint=step + 1)

    assert outcome("climb")["result"] == 30


def test_a_job_that_never_stops_continuing_is_stopped(serve):
    app = App("x", jobs=JobConfig(max_continuations=4))

    @app.job()
    def forever(job: Job):
        job.continue_later()

    client = serve(app)
    job = client.call("forever").data
    assert client.jobs.finish() == 5
    assert "continuing 4 times" in client.call("get_job", id=job["id"]).data["error"]


def test_a_wait_can_be_longer_than_the_queues_longest_delay(app, serve):
    @app.job()
    def nap(job: Job):
        return job.checkpoint or job.continue_later(3 * 3600, checkpoint="awake")

    client = serve(app)
    job = client.call("nap").data
    for _ in range(36):
        client.jobs.sweep()
        client.jobs.run()
        assert status(client, job) == "processing"
        client.advance(298)
    client.advance(75)
    client.jobs.run()
    assert status(client, job) == "succeeded"


def test_a_wait_that_would_pass_the_deadline_fails_at_once(app, outcome):
    @app.job(deadline=600)
    def nap(job: Job):
        job.continue_later(601)

    assert "deadline" in outcome("nap")["error"]


def test_a_retry_that_would_pass_the_deadline_fails_with_its_reason(app, outcome):
    @app.job(deadline=600)
    def order():
        raise Retry("Today's quota is used up.", after=3600)

    assert outcome("order")["error"] == "It could not continue before its deadline. Today's quota is used up."


def test_a_job_cancelled_before_it_starts_never_starts(app, serve):
    runs = []
    app.job(name="work")(lambda: runs.append(1))
    client = serve(app)
    job = client.call("work").data
    client.call("cancel_job", id=job["id"])
    client.jobs.finish()
    assert (status(client, job), runs) == ("cancelled", [])


def test_cancelling_a_finished_job_changes_nothing(app, serve):
    app.job(name="work")(lambda: 1)
    client = serve(app)
    job = client.call("work").data
    client.jobs.run()
    assert client.call("cancel_job", id=job["id"]).data["result"] == 1


def test_a_result_that_comes_after_cancellation_is_discarded(app, serve):
    @app.job()
    def work(job: Job):
        client.call("cancel_job", id=job.id)
        return f"late, with {app.jobs.running()} running"

    client = serve(app)
    job = client.call("work").data
    client.jobs.run()
    done = client.call("get_job", id=job["id"]).data
    assert done["status"] == "cancelled"
    assert "result" not in done


def test_a_running_body_notices_cancellation_even_through_except_exception(app, serve):
    seen = []

    @app.job()
    def work(job: Job):
        seen.append(job.cancelled)
        client.call("cancel_job", id=job.id)
        try:
            job.sleep(PATIENCE)
        except Exception:
            seen.append("swallowed")
        finally:
            seen.append(job.cancelled)

    client = serve(app)
    client.call("work")
    client.jobs.run()
    assert seen == [False, True]


def test_an_async_body_is_cancelled_without_looking(app, serve):
    seen = []

    @app.job(timeout=PATIENCE)
    async def work(job: Job):
        await asyncio.to_thread(client.call, "cancel_job", id=job.id)
        try:
            await asyncio.Event().wait()
        finally:
            seen.append("cancelled")

    client = serve(app)
    client.call("work")
    client.jobs.run()
    assert seen == ["cancelled"]


class TestCleanup:
    @pytest.fixture
    def stopped(self):
        return []

    @pytest.fixture
    def client(self, app, serve, stopped):
        @app.tool()
        def busy(in_a_group: bool) -> None:
            raise ExceptionGroup("", [THROTTLED]) if in_a_group else THROTTLED

        async def stop_remote(checkpoint):
            stopped.append((checkpoint, app.jobs.running()))
            if checkpoint in ("throttled in a tool", "throttled in a tool's group") and len(stopped) == 1:
                await app.call_tool("busy", {"in_a_group": "group" in checkpoint})
            if checkpoint == "stubborn" and len(stopped) == 1:
                raise Retry
            if checkpoint == "stubborn in a task group" and len(stopped) == 1:
                raise ExceptionGroup("", [Retry()])

        @app.job(cleanup=stop_remote)
        def remote(then: str, job: Job):
            if then == "race":
                client.call("cancel_job", id=job.id)
            job.save(then)
            if then == "refuse":
                raise ToolError("No.")
            if then != "succeed":
                job.continue_later(3600)

        client = serve(app)
        return client

    def test_it_runs_once_for_a_job_cancelled_between_runs(self, client, stopped):
        job = client.call("remote", then="wait").data
        client.jobs.run()
        client.call("cancel_job", id=job["id"])
        client.jobs.run()
        assert stopped == [("wait", 0)]
        client.advance(7200)
        client.jobs.sweep()
        client.jobs.finish()
        assert stopped == [("wait", 0)]

    @pytest.mark.parametrize(
        ("then", "expected"), [("race", [("race", 0)]), ("refuse", [("refuse", 0)]), ("succeed", [])]
    )
    def test_it_runs_for_every_ending_but_success(self, client, stopped, then, expected):
        client.call("remote", then=then)
        client.jobs.finish()
        assert stopped == expected

    @pytest.mark.parametrize(
        "then", ["stubborn", "stubborn in a task group", "throttled in a tool", "throttled in a tool's group"]
    )
    def test_it_is_tried_again_when_it_asks(self, client, stopped, then):
        job = client.call("remote", then=then).data
        client.jobs.run()
        client.call("cancel_job", id=job["id"])
        client.jobs.run()
        client.advance(62)
        client.jobs.sweep()
        client.jobs.finish()
        assert [checkpoint for checkpoint, _ in stopped] == [then, then]


def test_the_log_of_a_public_app_holds_no_whole_job_id(serve, capsys):
    app = App("open", public=True)
    app.job(name="work")(lambda: None)
    client = serve(app)
    job_id = client.call("work").data["id"]
    client.jobs.run()
    log = capsys.readouterr().out
    assert job_id[:20] in log
    assert job_id not in log
