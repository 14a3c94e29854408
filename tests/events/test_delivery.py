import json
import threading

import anyio.to_thread
import pytest
from pydantic import BaseModel

from lamplit import App, Job
from lamplit.testing import Subscriber
from tests.events.support import cents, emit


class Hanging(Subscriber):
    """Takes each event, and answers only once `release` is set."""

    def __enter__(self):
        self.release, self.connections = threading.Event(), 0
        return super().__enter__()

    def answer(self, headers, body):
        if b"eventId" in body:
            self.connections += 1
            self.release.wait(60)
        return super().answer(headers, body)


def test_an_event_arrives_whole_under_an_id_that_stays_for_retries_and_differs_by_subscription(ana, subscribe):
    class Checking(Subscriber):
        def answer(self, headers, body):
            ids.append((headers["webhook-id"], json.loads(body).get("eventId"), headers["x-mcp-subscription-id"]))
            return super().answer(headers, body)

    ids, note = [], ' "é☃𝄞"\r\n\\ '
    down, up = subscribe(ana, "private", kind=Checking), subscribe(ana, "private")
    down.status = 503
    emit(ana, "private", note=note)
    ana.jobs.run()
    down.status = 204
    ana.jobs.finish()

    first, second = down.attempts
    assert first == second
    assert ids[1:] == [(first["eventId"], first["eventId"], down.refresh()["id"])] * 2
    assert (first["name"], first["data"]) == (
        "private",
        {"cents": 1, "category": "food", "day": "2026-05-01", "note": note},
    )
    assert [each["eventId"] != first["eventId"] for each in up.attempts] == [True]


@pytest.mark.parametrize(("status", "tries"), [(410, 1), (413, 1), (302, 11)])
def test_retries_are_bounded_and_the_subscription_outlasts_them(ana, subscribe, capsys, status, tries):
    subscriber = subscribe(ana, "private")
    subscriber.status = status
    emit(ana, "private", 1)
    while ana.jobs.run():
        ana.advance(720)
        subscriber.refresh()
    assert len(subscriber.attempts) == tries
    assert ('"EventsAbandoned":1' in capsys.readouterr().out) == (tries > 1)

    subscriber.status = 200
    emit(ana, "private", 2)
    ana.jobs.run()
    assert cents(subscriber) == [2]


def test_emitting_takes_two_aws_calls_and_every_page_of_subscribers_is_reached(ana, subscribe, monkeypatch):
    monkeypatch.setattr("lamplit.events.service.PAGE_SIZE", 2)
    subscribers = [subscribe(ana.as_user(f"user-{number}"), "news") for number in range(6)]
    with ana.aws_calls() as calls:
        emit(ana, "news")

    assert calls == ["dynamodb:PutItem", "sqs:SendMessage"]
    assert ana.jobs.run() == 3
    assert [len(each.attempts) for each in subscribers] == [1] * 6


def test_a_lost_message_is_made_up_for_and_a_repeated_one_is_harmless(ana, subscribe):
    subscriber = subscribe(ana, "private")
    emit(ana, "private")
    ana.jobs.receive()[0].drop()
    ana.advance(61)
    ana.jobs.sweep()
    [message] = ana.jobs.receive()
    message.run(), message.run()
    assert len(subscriber.attempts) == 1


def test_an_event_outlasts_a_worker_that_was_broken_until_its_message_became_a_dead_letter(ana, subscribe):
    subscriber = subscribe(ana, "private")
    emit(ana, "private")
    while messages := ana.jobs.receive():
        messages[0].release()
    assert ana.jobs.run_dead_letters() == 1
    ana.advance(61)
    ana.jobs.sweep()
    ana.jobs.run()
    assert cents(subscriber) == [1]


def test_one_key_makes_one_event(ana, subscribe):
    subscriber = subscribe(ana, "private")
    for amount, key in [(1, "a"), (2, "a"), (3, "b"), (4, None), (4, None)]:
        emit(ana, "private", amount, key=key)
        ana.jobs.run()
    assert (cents(subscriber), len(subscriber.attempts)) == ([1, 3, 4, 4], 4)


def test_a_job_that_runs_again_repeats_no_event_and_loses_none(ana, subscribe):
    subscriber = subscribe(ana, "private")
    ana.call("batch", runs=[[1, 1], [1, 1, 2], [3]])
    ana.jobs.finish()
    assert (cents(subscriber), len(subscriber.attempts)) == ([1, 1, 2, 3], 4)


def test_a_set_in_another_order_is_a_repeat_and_a_list_is_not(serve, subscribe):
    class Draw(BaseModel):
        pools: list[set[int]]
        ranking: list[int]

    app = App("draws")
    drawn = app.event("drawn", Draw)
    runs = iter([([0, 8], [1, 2]), ([8, 0], [1, 2]), ([0, 8], [2, 1])])  # 0 and 8 stay in the order of insertion.

    @app.job()
    def draw(job: Job):
        for pool, ranking in runs:
            drawn.emit(Draw(pools=[pool], ranking=ranking))
            job.continue_later()

    client = serve(app, instances=1)
    subscriber = subscribe(client, "drawn")
    client.call("draw")
    client.jobs.finish()
    assert sorted(each["ranking"] for each in subscriber.received) == [[1, 2], [2, 1]]


def test_a_job_that_keeps_its_progress_in_a_value_loses_no_event_either(serve, subscribe):
    class Amount(BaseModel):
        cents: int

    app = App("reminders")
    overdue, rounds = app.event("overdue", Amount), app.collection("rounds", Amount)

    @app.job()
    def remind(job: Job):
        overdue.emit(Amount(cents=1))  # Nothing has been read yet, so each run repeats the first.
        done = rounds.update("done", lambda it: Amount(cents=it.cents + 1 if it else 1)).value.cents
        overdue.emit(Amount(cents=2))
        return done < 3 and job.continue_later()

    client = serve(app, instances=1)
    subscriber = subscribe(client, "overdue")
    client.call("remind")
    client.jobs.finish()
    assert cents(subscriber) == [1, 2, 2, 2]


def test_nor_does_one_whose_checkpoint_comes_back_to_an_earlier_value(serve, subscribe):
    class Health(BaseModel):
        state: str

    app, states = App("monitor"), ["up", "down", "up", "up", "down", "up"]
    changed, texts = app.event("changed", Health), app.quota("texts", 10, per="month")
    app.add_tool(lambda: texts.remaining(), name="remaining")

    @app.job()
    def watch(job: Job):
        if (state := states.pop(0)) != job.checkpoint:
            texts.spend()
            changed.emit(Health(state=state))
        return bool(states) and job.continue_later(0, state)

    client = serve(app, instances=1)
    subscriber = subscribe(client, "changed")
    client.call("watch")
    client.jobs.finish()
    assert (len(subscriber.received), client.call("remaining").text) == (5, "5")


def test_the_largest_event_arrives_and_a_larger_one_is_refused(ana, subscribe):
    subscriber = subscribe(ana, "private")
    emit(ana, "private", note='"' * 49_900)
    refusal = ana.call("emit", event="private", expense={"cents": 1, "note": "x" * 100_000})
    ana.jobs.run()
    assert [len(each["note"]) for each in subscriber.received] == [49_900]
    assert "the most is 100,000" in refusal.text


def test_a_subscriber_that_hangs_holds_up_nobody(ana, subscribe):
    """Each answers only once all have been called, which would never happen if one had to wait for another."""

    class Meeting(Subscriber):
        def answer(self, headers, body):
            if b"eventId" in body:
                everyone.wait(60)
            return super().answer(headers, body)

    everyone = threading.Barrier(4)
    subscribers = [subscribe(ana, "private", kind=Meeting) for _ in range(4)]
    emit(ana, "private")
    ana.jobs.run()
    assert [cents(each) for each in subscribers] == [[1]] * 4


def test_after_a_time_out_workers_leave_a_callback_alone_and_it_still_gets_everything(ana, subscribe, monkeypatch):
    dead = subscribe(ana, "private", kind=Hanging)
    with monkeypatch.context() as impatient:
        impatient.setattr("lamplit.events.network.TIMEOUT_SECONDS", 1)
        for amount in range(4):
            emit(ana, "private", amount)
        ana.jobs.run()
    assert dead.connections == 1
    assert dead.refresh()["deliveryStatus"].items() >= {"lastError": "timeout", "throttled": True}.items()

    dead.release.set()
    ana.jobs.finish()
    assert cents(dead) == [0, 1, 2, 3]


def test_a_slow_callback_gets_one_worker_at_a_time(ana, app, serve, subscribe, monkeypatch):
    monkeypatch.setattr("lamplit.events.delivery.SLOW_SECONDS", 0)
    other_worker, meanwhile = serve(app, instances=1).jobs, []

    class Slow(Subscriber):
        def answer(self, headers, body):
            if meanwhile:
                other_worker.invoke(meanwhile.pop().event)
            return super().answer(headers, body)

    slow = subscribe(ana, "private", kind=Slow)
    emit(ana, "private", 0)
    ana.jobs.run()
    emit(ana, "private", 1), emit(ana, "private", 2)
    first, second = ana.jobs.receive()
    meanwhile.append(second)
    first.run()
    assert len(slow.attempts) == 2

    second.drop()
    ana.jobs.finish()
    assert cents(slow) == [0, 1, 2]


def test_an_event_that_only_waits_for_its_turn_at_a_working_callback_is_not_dropped(
    ana, app, serve, subscribe, monkeypatch
):
    monkeypatch.setattr("lamplit.events.delivery.SLOW_SECONDS", 0)
    monkeypatch.setattr("lamplit.events.delivery.PAUSES", (5,))
    other_worker, meanwhile = serve(app, instances=1).jobs, []

    class Slow(Subscriber):
        def answer(self, headers, body):
            if meanwhile:
                other_worker.invoke(meanwhile[0].event)
                meanwhile.pop().drop()
            return super().answer(headers, body)

    slow = subscribe(ana, "private", kind=Slow)
    emit(ana, "private", 0)
    ana.jobs.run()
    emit(ana, "private", 9)
    for amount in (1, 2):
        meanwhile += ana.jobs.receive()
        assert len(meanwhile) == 1
        emit(ana, "private", amount)
        ana.jobs.receive()[0].run()
        ana.advance(10)
    ana.jobs.finish()
    assert cents(slow) == [0, 1, 2, 9]


def test_waiting_for_its_turn_uses_up_none_of_an_events_tries(ana, subscribe, monkeypatch):
    monkeypatch.setattr("lamplit.events.delivery.PAUSES", (5, 5))
    subscriber = subscribe(ana, "private")
    subscriber.status = 503
    emit(ana, "private")
    with monkeypatch.context() as busy:
        busy.setattr("lamplit.events.delivery.Round._has_its_turn", lambda *_: anyio.to_thread.run_sync(bool))
        for _ in range(3):
            ana.jobs.receive()[0].run()
            ana.advance(10)
    ana.jobs.finish()
    assert len(subscriber.attempts) == 3


@pytest.mark.parametrize("has_events", [True, False])
def test_an_event_outlasts_a_rollback_to_code_that_does_not_know_it(ana, serve, subscribe, has_events):
    older = App("expenses", events=has_events)
    older.job(name="pay")(lambda: None)
    subscriber, rolled_back = subscribe(ana, "private"), serve(older, instances=1)
    emit(ana, "private")
    for _ in range(12):
        rolled_back.jobs.run()
        ana.advance(120)
    ana.jobs.finish()
    assert cents(subscriber) == [1]


def test_an_app_can_offer_only_the_end_of_its_jobs(serve, subscribe):
    app = App("renders", events=True)
    app.job(name="render")(lambda: "done")
    client = serve(app, instances=1)
    subscriber = subscribe(client, "job.finished")
    client.call("render")
    client.jobs.run()
    assert [job["status"] for job in subscriber.received] == ["succeeded"]


@pytest.mark.parametrize("event", ["submitted", "news"])
def test_the_queue_can_tell_whose_events_fill_it_so_that_others_go_first(ana, event):
    eve = ana.as_user("eve", groups=["payers"], claims={"org_id": "acme"})
    for client in (ana, ana, eve):
        emit(client, event)
    eve.call("pay")

    first, second, colleague, job = (
        delivery.event["Records"][0]["attributes"].get("MessageGroupId") for delivery in ana.jobs.receive()
    )
    assert first == second != colleague
    assert None not in (first, colleague)
    assert job is None
