"""Jobs that wait for a signal, which a webhook brings."""

import json

import anyio.to_thread
import pytest
from pydantic import SecretStr
from starlette.responses import Response

from lamplit import App, Job, JobConfig, Refusal, aws, clock
from lamplit.core.settings import settings
from lamplit.people import People
from tests.jobs.faults import Faults
from tests.people.stored import erase_with_a_worker

HOUR, DAY = 3600, 86400


class Shop:
    def __init__(self, serve, local_stack):
        self.app = app = App("shop", jobs=JobConfig(limit=1, waiting_limit=2))
        self.keys, self.cleaned, self.stack = {}, [], local_stack
        self.added_by_a_deploy = 0
        self.before_waiting = self.as_it_leaves = lambda job: None

        @app.job(deadline=600, cleanup=self.cleaned.append)
        def order(waits: list[tuple[str, float]], job: Job, catch: bool = True) -> list:
            self.keys[job.id] = job.key
            self.before_waiting(job)
            outcomes = []
            for number, (name, timeout) in enumerate(waits):
                try:
                    again = name in dict(waits[:number])
                    outcomes.append(job.wait_for(name, timeout=timeout + self.added_by_a_deploy, again=again))
                except TimeoutError:
                    if not catch:
                        raise
                    outcomes.append("timed out")
                finally:
                    self.as_it_leaves(job)
            return outcomes

        @app.tool()
        def running() -> int:
            return app.jobs.running()

        @app.custom_route("/hook", methods=["POST"])
        async def hook(request):
            event = await request.json()
            await anyio.to_thread.run_sync(app.jobs.signal, event["key"], event["name"], event["payload"])
            return Response(status_code=204)

        self.client = serve(app)

    def start(self, *waits, **arguments):
        job_id = self.client.call("order", waits=waits or [("paid", DAY)], **arguments).data["id"]
        self.client.jobs.run()
        return job_id

    def post(self, key, name="paid", payload=None):
        event = {"key": key, "name": name, "payload": payload}
        return self.client.http("POST", "/hook", body=json.dumps(event).encode())

    def signal(self, job_id, name="paid", payload=None):
        assert self.post(self.keys[job_id], name, payload).status == 204

    def read(self, job_id):
        self.client.jobs.run()
        return self.client.call("get_job", id=job_id).data

    def after(self, seconds, job_id):
        self.client.advance(seconds)
        self.client.jobs.sweep()
        return self.read(job_id)

    @property
    def running(self):
        return self.client.call("running").data["result"]


@pytest.fixture
def shop(serve, local_stack):
    return Shop(serve, local_stack)


def everything_stored():
    return json.dumps(aws.client("dynamodb").scan(TableName=settings().table)["Items"])


def test_a_webhook_wakes_the_job_in_two_calls_and_nothing_runs_meanwhile(shop):
    job = shop.start()
    assert shop.client.jobs.pending() == 0
    assert "may take long" in shop.client.call("get_job", id=job).text
    assert shop.after(HOUR, job)["status"] == "processing"  # Past its deadline, which the wait does not count towards.

    with shop.client.aws_calls() as calls:
        shop.signal(job, payload={"cents": 1250, "payer": "صفاقس"})

    assert calls == ["dynamodb:UpdateItem", "sqs:SendMessage"]
    assert shop.read(job)["result"] == [{"cents": 1250, "payer": "صفاقس"}]
    assert shop.running == 0


@pytest.mark.parametrize("moment", ["before_waiting", "as_it_leaves"])
def test_a_signal_may_come_before_the_wait_is_stored(shop, moment):
    setattr(shop, moment, lambda job: shop.app.jobs.signal(job.key, "paid", "early"))

    assert shop.read(shop.start())["result"] == ["early"]
    assert shop.running == 0


def test_several_waits_take_the_first_signal_of_their_name_in_any_order(shop):
    job = shop.start(("paid", DAY), ("shipped", DAY), ("rated", DAY))
    for name, payload in [("shipped", 1), ("shipped", 2), ("unheard of", 3), ("paid", None), ("paid", 5)]:
        shop.signal(job, name, payload)
    assert shop.read(job)["status"] == "processing"
    shop.signal(job, "rated", 6)

    assert shop.read(job)["result"] == [None, 1, 6]


@pytest.mark.parametrize("timeout", [30, 3 * DAY])
def test_a_wait_that_runs_out_fails_the_job_unless_it_is_caught(shop, timeout):
    job = shop.start(("paid", timeout), catch=False)
    assert shop.after(timeout - 20, job)["status"] == "processing"

    assert shop.after(21, job)["error"] == "It waited for 'paid', which did not come in time."
    assert shop.running == 0


def test_a_wait_that_ran_out_stays_so_and_a_longer_one_gets_the_late_signal(shop):
    job = shop.start(("paid", HOUR), ("paid", DAY))
    assert shop.after(HOUR + 1, job)["status"] == "processing"
    shop.signal(job, payload="late")

    assert shop.read(job)["result"] == ["timed out", "late"]


def test_a_deploy_that_makes_a_wait_longer_does_not_undo_its_running_out(shop):
    job = shop.start(("paid", HOUR), ("voided", DAY))
    shop.after(HOUR + 1, job)
    shop.added_by_a_deploy = DAY
    shop.signal(job, payload="late")
    shop.signal(job, "voided", "done")

    assert shop.read(job)["result"] == ["timed out", "done"]


def test_waiting_again_for_no_longer_is_a_mistake_and_not_an_endless_loop(shop):
    job = shop.start(("paid", 30), ("paid", 30))

    assert "give a longer one" in shop.after(31, job)["error"]


def test_a_wait_runs_out_while_the_job_still_has_life_left(shop):
    job = shop.start(*[(name, 14 * DAY) for name in "abc"])
    for seconds in (14 * DAY + 1, 14 * DAY + 1, 2 * DAY - HOUR):
        ending = shop.after(seconds, job)

    assert ending["result"] == ["timed out"] * 3


def test_waiting_frees_the_slot_up_to_a_limit_and_a_woken_job_runs_even_if_none_is_free(shop):
    first, second = shop.start(), shop.start()
    assert shop.running == 0
    third = shop.start()
    assert shop.client.call("order", waits=[]).is_error

    shop.signal(first, payload=1)
    assert shop.read(first)["result"] == [1]
    shop.signal(third, payload=3)
    assert shop.read(third)["result"] == [3]
    shop.client.call("cancel_job", id=second)

    shop.start(), shop.start()
    assert shop.running == 0


def test_the_sweep_wakes_a_job_whose_message_could_not_be_sent(shop):
    job, faults = shop.start(), Faults()
    faults.block("SendMessage")
    shop.signal(job, payload=1)
    faults.clear()
    assert shop.read(job)["status"] == "processing"

    assert shop.after(62, job)["result"] == [1]
    shop.client.advance(DAY + HOUR)
    assert shop.client.jobs.sweep()["seen"] == 0


def test_a_cancelled_job_cleans_up_and_keeps_no_signal(shop):
    shop.before_waiting = lambda job: job.save("transfer 7")
    job = shop.start()
    shop.signal(job, "other", "an account number")
    shop.client.call("cancel_job", id=job)
    shop.signal(job, payload="an account number")

    assert (shop.read(job)["status"], shop.cleaned, shop.running) == ("cancelled", ["transfer 7"], 0)
    assert "an account number" not in everything_stored()


def test_an_erase_ends_a_waiting_job_and_drops_the_signals_of_all_jobs(shop):
    waiting = shop.start()
    never_waited = shop.client.call("order", waits=[]).data["id"]
    shop.read(never_waited)
    for job in (waiting, never_waited):
        shop.signal(job, "other", "an account number")
    person = People.local(shop.stack).by_subject("alice")

    erase_with_a_worker(person, shop.client)
    shop.signal(waiting, payload="an account number")
    shop.client.advance(2 * DAY)
    shop.client.jobs.sweep()

    assert not any(trace in everything_stored() for trace in ("an account number", person.key, waiting))


@pytest.mark.parametrize("comes_late", [False, True])
def test_a_signal_that_was_never_waited_for_does_not_outlast_its_job(shop, comes_late):
    if not comes_late:
        shop.before_waiting = lambda job: shop.app.jobs.signal(job.key, "paid", "an account number")
    job = shop.client.call("order", waits=[]).data["id"]
    assert shop.read(job)["status"] == "succeeded"
    if comes_late:
        shop.signal(job, payload="an account number")

    assert "an account number" not in everything_stored()


def test_the_key_neither_reads_nor_cancels_the_job_and_the_id_does_not_signal_it(shop):
    job = shop.start()

    assert all(shop.client.call(tool, id=shop.keys[job]).is_error for tool in ("get_job", "cancel_job"))
    assert shop.post(job).status == 400
    assert shop.post("0" * 32).status == 204
    assert shop.after(62, job)["status"] == "processing"


@pytest.mark.parametrize(
    ("name", "payload", "complaint"),
    [
        ("", 1, "name is text"),
        (7, 1, "name is text"),
        ("\ud800", 1, "name is text"),
        ("paid", "x" * 100_000, "has 100,002"),
        ("paid", {"rate": [1, float("nan")]}, "rate.1 is NaN"),
        ("paid", object(), "a JSON value"),
        ("paid", "\ud800", "a JSON value"),
        ("paid", {"token": SecretStr("hunter2")}, "token: that is secret"),
    ],
    ids=range(8),
)
def test_a_bad_signal_is_refused_with_its_cause(name, payload, complaint):
    with pytest.raises(Refusal, match=complaint):
        App("shop").jobs.signal("0" * 32, name, payload)


def test_one_jobs_signals_have_a_limit_together(shop):
    job = shop.start(("a", DAY))
    replies = [shop.post(shop.keys[job], name, "x" * 99_000) for name in "abcda"]

    assert [reply.status for reply in replies] == [204, 204, 204, 400, 204]
    assert shop.read(job)["result"] == ["x" * 99_000]


@pytest.mark.parametrize("is_paid", [True, False])
def test_a_timeout_that_is_worked_out_from_a_due_time_still_holds_after_that_time(app, serve, is_paid):
    due = clock.now() + HOUR

    @app.job()
    def order(job: Job):
        if is_paid:
            app.jobs.signal(job.key, "paid", "paid")
        try:
            outcome = job.wait_for("paid", timeout=due - clock.now())
        except TimeoutError:
            outcome = "late"
        if job.checkpoint is None:
            job.continue_later(HOUR + 1, "settled")
        return outcome

    client = serve(app)
    job = client.call("order").data
    for _ in range(3):
        client.jobs.run()
        client.advance(2 * HOUR)
        client.jobs.sweep()
    assert client.call("get_job", id=job["id"]).data.get("result") == ("paid" if is_paid else "late")


@pytest.mark.parametrize(("is_cancelled", "status"), [(False, "succeeded"), (True, "processing")])
def test_a_job_can_signal_another_until_the_moment_that_it_is_cancelled(app, serve, is_cancelled, status):
    keys = []

    @app.job()
    def pay(job: Job):
        keys.append(job.key)
        return job.wait_for("released")

    @app.job()
    def release(job: Job):
        if is_cancelled:
            client.call("cancel_job", id=job.id)
        for _ in range(2):
            app.jobs.signal(keys[0], "released")

    client = serve(app)
    waiting = client.call("pay").data
    client.jobs.run()
    client.call("release")
    client.jobs.run()
    assert client.call("get_job", id=waiting["id"]).data["status"] == status


@pytest.mark.parametrize("again", [False, True])
def test_a_second_wait_for_a_name_does_not_pass_off_the_first_payload_as_the_next(app, outcome, again):
    @app.job()
    def collect(job: Job):
        app.jobs.signal(job.key, "part", 1)
        return [job.wait_for("part"), job.wait_for("part", again=again)]

    job = outcome("collect")
    assert job["result"] == [1, 1] if again else "number the signals" in job.get("error", "")
