import contextvars
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Annotated

import pytest
from mcp.server.mcpserver import Elicit, Resolve
from pydantic import BaseModel

from lamplit import App, ConfigurationError, Job, JobConfig, Retry, ToolError, aws, clock
from lamplit.storage import Delete, Put


class Approval(BaseModel):
    approved: bool = True


@pytest.fixture(autouse=True)
def a_wednesday_at_noon(monkeypatch):
    monkeypatch.setattr(clock, "offset", datetime(2031, 1, 29, 12, tzinfo=UTC).timestamp() - clock.now())


def test_fifty_callers_at_once_cannot_pass_a_quota_by_one(app, signed_in):
    images = app.quota("images", 20, per="day", shared_by="org_id")

    def spend(context):
        try:
            return context.run(images.spend) is None
        except ToolError:
            return False

    with ThreadPoolExecutor(50) as threads:
        assert sum(threads.map(spend, [contextvars.copy_context() for _ in range(50)])) == 20
    assert images.remaining() == 0


def test_a_spend_is_one_call_and_all_or_nothing_for_the_user_or_their_team(app, serve):
    own, teams = app.quota("images", 5, per="day"), app.quota("images", 5, per="day", shared_by="org_id")

    @app.tool()
    def spend(amount: int, shared: bool = False):
        (teams if shared else own).spend(amount)

    client = serve(app)
    alice, bob, carol = (client.as_user(name, claims={"org_id": org}) for name, org in ("a1", "b1", "c2"))
    with client.aws_calls() as calls:
        alice.call("spend", amount=3)
    assert calls == ["dynamodb:TransactWriteItems"]
    refused = alice.call("spend", amount=3)
    assert refused.meta["lamplit/errorCode"] == "quota_exceeded"
    assert (
        "Only 2 left of the limit on images (5 a day). Try again in 12 hours, at 2031-01-30T00:00:00Z." in refused.text
    )
    assert [each.call("spend", amount=2).is_error for each in (alice, alice, bob)] == [False, True, False]
    assert [each.call("spend", amount=3, shared=True).is_error for each in (alice, bob, carol)] == [False, True, False]
    assert all(bob.call("spend", amount=amount).is_error for amount in (-1, 6))


@pytest.mark.parametrize(
    ("per", "resets"),
    [("minute", "01-29T12:01"), ("hour", "01-29T13:00"), ("week", "02-03T00:00"), ("month", "02-01T00:00")],
)
def test_a_quota_starts_afresh_when_its_refusal_says(app, signed_in, per, resets):
    quota = app.quota("images", 1, per=per)
    quota.spend()
    with pytest.raises(ToolError, match=f"2031-{resets}") as refused:
        quota.spend()
    clock.offset += refused.value.retry_after
    quota.spend()


def test_a_lost_reply_or_a_repeated_key_takes_nothing_twice(app, signed_in):
    images, resend = app.quota("images", 10, per="day"), [0]
    events = aws.client("dynamodb").meta.events
    events.register_first("needs-retry.dynamodb.TransactWriteItems", lambda **_: resend.pop() if resend else None)
    images.spend()
    assert (resend, images.remaining()) == ([], 9)
    for key in ("order-1", "order-1", "order-2"):
        images.spend(2, key=key)
    assert images.remaining() == 5


def test_one_key_counts_in_each_period_that_has_a_quota_of_that_name(app, signed_in):
    daily, monthly = app.quota("images", 10, per="day"), app.quota("images", 100, per="month")
    for quota in (daily, monthly):
        quota.spend(key="order-1")
    assert (daily.remaining(), monthly.remaining()) == (9, 99)


@pytest.mark.parametrize("lists_in_every_run", [False, True])
def test_a_job_that_listed_before_its_checkpoint_pays_once_after_it(app, serve, lists_in_every_run):
    images, scenes, polls = app.quota("images", 100, per="month"), app.collection("scenes", Approval), []
    app.add_tool(lambda: 100 - images.remaining(), name="spent")

    @app.job()
    def render(job: Job):
        if job.checkpoint is None or lists_in_every_run:
            job.save(len(scenes.list()))
        images.spend(1)
        polls.append(job.id)
        return len(polls) < 3 and job.continue_later()

    client = serve(app)
    client.call("render")
    client.jobs.finish()
    assert (len(polls), client.call("spent").text) == (3, "1")


@pytest.mark.parametrize("key", [None, "order-1"])
def test_a_job_that_has_paid_goes_on_after_a_deploy_lowers_the_limit(app, serve, key):
    images = app.quota("images", 100, per="day")

    @app.job()
    def draw(count: int, job: Job):
        images.spend(count, key=key)
        return job.checkpoint or job.continue_later(60, checkpoint="drawn")

    client = serve(app)
    paid = client.call("draw", count=80).data
    client.jobs.run()
    images.limit = 50
    unpaid = client.call("draw", count=60).data
    client.jobs.finish()
    assert client.call("get_job", id=paid["id"]).data.get("result") == "drawn"
    assert "more than the whole limit" in client.call("get_job", id=unpaid["id"]).data["error"]


def test_a_job_pays_once_for_each_thing_however_often_it_runs(app, serve):
    images, faults = app.quota("images", 100, per="month"), {0, 2}
    app.add_tool(lambda: 100 - images.remaining(), name="spent")

    @app.job(asks=True)
    def render(job: Job):
        images.spend(10)
        images.spend(10)
        job.ask("go", "Go on?", Approval)
        for frame in range(job.checkpoint or 0, 4):
            images.spend(1)
            if frame in faults:
                faults.remove(frame)
                raise Retry
            job.continue_later(checkpoint=frame + 1) if frame == 1 else job.save(frame + 1)

    client = serve(app)
    for expected in ("24", "48"):
        job = client.call("render").data
        client.jobs.run()
        client.call("answer_job", id=job["id"], key="go", answer={})
        client.jobs.finish()
        assert client.call("get_job", id=job["id"]).data["status"] == "succeeded"
        assert client.call("spent").text == expected


def test_a_job_that_works_off_a_list_cannot_pass_the_quota(app, serve):
    payments, unpaid = app.quota("payments", 3, per="day"), app.collection("unpaid", Approval)
    app.add_tool(lambda: len([unpaid.put(key, Approval()) for key in "abcdef"]), name="fill")
    app.add_tool(lambda: len(unpaid.list()), name="left")

    @app.job()
    def pay(job: Job):
        for saved in unpaid.page(limit=2)[0]:
            payments.spend()
            unpaid.delete(saved.key)
        return unpaid.list() and job.continue_later()

    client = serve(app)
    client.call("fill")
    client.call("pay")
    client.jobs.finish()
    assert client.call("left").text == "3"


def test_nor_can_one_that_works_off_its_own_items(app, serve):
    payments = app.quota("payments", 3, per="day")

    @app.job()
    def pay(job: Job):
        for item in app.table.query("unpaid", limit=1):
            payments.spend()
            app.table.write(Delete("unpaid", item["sk"]))
            job.continue_later()

    client = serve(app)
    app.table.transact(*(Put({"pk": "unpaid", "sk": key}) for key in "abcdef"))
    job = client.call("pay").data
    client.jobs.finish()
    assert len(list(app.table.query("unpaid"))) == 5
    assert "key=" in client.call("get_job", id=job["id"]).data["error"]


class Progress(BaseModel):
    done: int = 0


@pytest.mark.parametrize("skips_what_is_done", [False, True])
def test_a_job_that_asks_before_each_spend_is_not_let_off(app, serve, skips_what_is_done):
    images, drawn = app.quota("images", 100, per="month"), set()
    app.add_tool(lambda: 100 - images.remaining(), name="spent")

    @app.job(asks=True)
    def draw(job: Job):
        for name in sorted({"a", "b"} - drawn) if skips_what_is_done else "ab":
            job.ask(name, f"Draw {name}?", Approval)
            images.spend()
            drawn.add(name)

    client = serve(app)
    job = client.call("draw").data
    for name in "ab":
        client.jobs.run()
        client.call("answer_job", id=job["id"], key=name, answer={})
    client.jobs.run()
    assert int(client.call("spent").text) == len(drawn)
    assert ("key=" in client.call("get_job", id=job["id"]).data.get("error", "")) is skips_what_is_done


class TestAJobThatKeepsItsProgressInAValue:
    @pytest.fixture
    def ending(self, app, serve):
        """Runs three rounds of `pay(quota, rounds done)`, and gives the job and what was spent."""
        images, progress = app.quota("images", 100, per="month"), app.collection("progress", Progress)
        app.add_tool(lambda: 100 - images.remaining(), name="spent")

        def ending(pay, *, listing=False, asking=False):
            @app.job(asks=True)
            def render(job: Job):
                images.spend(10)
                saved = next(iter(progress.list()), None) if listing else progress.get("frames")
                pay(images, done := saved.value.done if saved else 0)
                progress.replace("frames", Progress(done=done + 1))
                if asking:
                    return job.ask("go", "Go on?", Approval)
                return done < 2 and job.continue_later()

            client = serve(app)
            job = client.call("render").data
            client.jobs.finish()
            client.call("answer_job", id=job["id"], key="go", answer={})
            client.jobs.finish()
            return client.call("get_job", id=job["id"]).data, int(client.call("spent").text)

        return ending

    @pytest.mark.parametrize("listing", [False, True])
    def test_is_told_to_give_a_key_and_not_let_off(self, ending, listing):
        job, _ = ending(lambda images, done: images.spend(), listing=listing)
        assert "key=" in job.get("error", "")

    @pytest.mark.parametrize(
        ("pay", "asking", "expected"),
        [
            (lambda images, done: images.spend(key=str(done)), False, 13),
            (lambda images, done: images.spend(key="all"), False, 11),
            (lambda images, done: done or images.spend(), False, 11),
            (lambda images, done: images.spend(), True, 11),
        ],
        ids=["a key each round", "one key", "first round only", "a question"],
    )
    def test_pays_as_usual_where_there_is_no_doubt(self, ending, pay, asking, expected):
        job, spent = ending(pay, asking=asking)
        assert (job["status"], spent) == ("succeeded", expected)


def test_a_limit_covers_tools_views_and_jobs_and_spares_polling_and_saving(app, serve):
    async def nothing():
        return None

    app.tool("plain", limit="2/minute")(lambda: None)
    app.tool("awaited", limit="2 / Minutes")(nothing)
    app.view("view.html", name="show", state=Approval, limit="2/minute")(lambda: None)
    app.job("work", limit="2/minute")(lambda: None)
    client = serve(app)
    job, view = client.call("work").data, {"viewUUID": client.call("show").data["viewUUID"]}
    for tool, allowed in (("plain", 2), ("awaited", 2), ("show", 1), ("work", 1)):
        *served, refused = (client.call(tool) for _ in range(allowed + 1))
        assert not any(result.is_error for result in served)
        assert (refused.meta["lamplit/errorCode"], "Try again in" in refused.text) == ("rate_limited", True)
        assert not client.as_user("bob").call(tool).is_error
    for version in range(4):
        assert client.call("get_job", id=job["id"]).data
        assert client.call("save-view-state", **view, state={}, version=version).data
    client.advance(60)
    assert not client.call("plain").is_error


@pytest.mark.parametrize("keeps_progress", [False, True])
def test_a_limit_counts_each_call_that_a_job_makes_in_any_of_its_runs(app, serve, keeps_progress):
    progress, sent = app.collection("progress", Progress), []
    app.add_tool(lambda: sent.append(1), name="send", limit="2/day")

    @app.job()
    async def remind(job: Job):
        if keeps_progress:
            progress.update("reminders", lambda it: Progress(done=it.done + 1 if it else 1))
        await app.call_tool("send", {})
        return len(sent) < 5 and job.continue_later()

    client = serve(app)
    job = client.call("remind").data
    client.jobs.finish()
    assert len(sent) == 2
    assert "limit on send" in client.call("get_job", id=job["id"]).data["error"]


def test_a_limit_counts_only_calls_that_did_something(serve):
    app = App("x", jobs=JobConfig(limit=1))
    app.job("work", limit="2/day")(lambda: None)

    @app.tool(limit="1/day")
    def order(count: int, sure: Annotated[Approval, Resolve(lambda: Elicit("Sure?", Approval))]): ...

    client = serve(app).using(answer={"approved": True})
    assert [client.call("order", count=count).is_error for count in ("many", 1, 1)] == [True, False, True]
    with client.aws_calls() as calls:
        client.call("work")
    assert len(calls) == 2
    assert client.call("work").meta["lamplit/errorCode"] == "job_limit"
    client.jobs.run()
    assert not client.call("work").is_error


@pytest.mark.parametrize(
    ("declare", "fix"),
    [
        (lambda app: app.tool("a", limit=30)(print), "calls and a period"),
        (lambda app: app.job("a", limit="30 a minute")(lambda: None), "30/minute"),
        (lambda app: app.tool("a", limit="30/fortnight")(print), "second, minute"),
        (lambda app: app.quota("spend", 9.99, per="day"), "in cents"),
    ],
)
def test_a_bad_limit_fails_at_once_with_its_fix(app, declare, fix):
    with pytest.raises(ConfigurationError, match=fix):
        declare(app)
