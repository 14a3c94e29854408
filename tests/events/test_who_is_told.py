from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    create_model,
    field_serializer,
)

from lamplit import App
from lamplit.people import People
from tests.events.app import make_app
from tests.events.support import cents, emit, error_of, stored


def test_an_event_reaches_its_user_their_team_or_everyone(ana, ben, subscribe):
    clients = (ana, ben, ana.as_user("eve", claims={"org_id": "rival"}))
    for event, told in [("private", [1, 0, 0]), ("submitted", [1, 1, 0]), ("news", [1, 1, 1])]:
        subscribers = [subscribe(client, event) for client in clients]
        emit(ana, event)
        ana.jobs.run()
        assert [len(each.attempts) for each in subscribers] == told


def test_filters_match_however_the_value_was_spelled(ana, subscribe):
    travel = subscribe(ana, "submitted", category="travel", day=None)
    both = subscribe(ana, "submitted", cents="2", day="2026-05-01T00:00:00")
    emit(ana, "submitted", 1, category="travel")
    emit(ana, "submitted", 2)
    emit(ana, "submitted", 2, day="2026-05-02")
    ana.jobs.run()
    assert (cents(travel), cents(both)) == ([1], [2])


class Payment(BaseModel):
    amount: Decimal
    due: datetime


def payments(serve, filters, **options):
    app = App("payments")
    paid = app.event("paid", Payment, filters=filters, **options)
    app.add_tool(lambda amount: paid.emit(Payment(amount=amount, due="2026-05-01T14:00+02:00")), name="pay")
    return serve(app, instances=1)


@pytest.mark.parametrize("wanted", [{"amount": 12.5}, {"amount": "12.500", "due": "2026-05-01T12:00:00Z"}])
def test_so_do_decimals_and_times(serve, subscribe, wanted):
    client = payments(serve, ["amount", "due"])
    subscriber = subscribe(client, "paid", **wanted)
    client.call("pay", amount="12.50"), client.call("pay", amount="125")
    client.jobs.run()
    assert [each["amount"] for each in subscriber.received] == ["12.50"]


def test_a_filter_also_works_where_code_without_that_filter_emits_or_delivers(serve, subscribe):
    new, old = payments(serve, ["amount"]), payments(serve, [])
    subscriber = subscribe(new, "paid", amount="10")
    old.call("pay", amount="10.00"), old.call("pay", amount="1")
    new.jobs.run()
    new.call("pay", amount="10.0"), new.call("pay", amount="1")
    old.jobs.run()
    assert [each["amount"] for each in subscriber.received] == ["10.00", "10.0"]


def orders(serve, name, annotation, field=...):
    app, model = App("orders"), create_model("Order", number=int, **{name: (annotation, field)})
    placed = app.event("placed", model, filters=[name])
    app.add_tool(lambda number, it: placed.emit(model(number=number, **{name: it})), name="place")
    return serve(app, instances=1)


def numbers(subscriber):
    return sorted(each["number"] for each in subscriber.received)


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[str, AfterValidator(lambda code: {"fr": "France", "de": "Germany"}[code])],
        Annotated[bool, BeforeValidator(lambda code: code == "fr")] | None,
    ],
    ids=["raises", "converts"],
)
def test_a_validator_that_cannot_take_its_own_result_changes_nobodys_events(serve, subscribe, annotation):
    client = orders(serve, "country", annotation)
    to_one, to_all = subscribe(client, "placed", country="fr"), subscribe(client, "placed")
    client.call("place", number="1", it="fr"), client.call("place", number="2", it="de")
    client.jobs.finish()
    assert (numbers(to_one), numbers(to_all)) == ([1], [1, 2])


@pytest.mark.parametrize(
    ("annotation", "first", "second", "asked"),
    [
        (Annotated[int, AfterValidator(lambda euros: euros * 100)], 12, 1200, 1200),
        (Annotated[str, AfterValidator(lambda id: f"ord_{id}")], "a", "b", "ord_a"),
        (Annotated[bool, BeforeValidator(lambda answer: answer == "yes")], "yes", "no", True),
        (Annotated[str, AfterValidator(lambda name: name.lower())], "Ana", "Ben", "ANA"),
    ],
    ids=["number", "text", "flag", "tidied"],
)
def test_a_filter_is_tidied_by_a_validator_and_not_converted_twice(serve, subscribe, annotation, first, second, asked):
    client = orders(serve, "detail", annotation)
    subscriber = subscribe(client, "placed", detail=asked)
    client.call("place", number="1", it=str(first)), client.call("place", number="2", it=str(second))
    client.jobs.finish()
    assert numbers(subscriber) == [1]


def test_a_filter_matches_a_field_as_the_model_sends_it_and_as_it_holds_it(serve, subscribe):
    class Order(BaseModel):
        id: str

        @field_serializer("id")
        def with_its_prefix(self, id: str) -> str:
            return f"ord_{id}"

    app = App("orders")
    placed = app.event("placed", Order, filters=["id"])
    app.add_tool(lambda id: placed.emit(Order(id=id)), name="place")
    client = serve(app, instances=1)
    subscribers = subscribe(client, "placed", id="ord_a"), subscribe(client, "placed", id="a")
    client.call("place", id="a"), client.call("place", id="b")
    client.jobs.run()
    assert [each.received for each in subscribers] == [[{"id": "ord_a"}]] * 2


def test_a_filter_outlasts_a_rename_of_its_field(serve, subscribe):
    old = orders(serve, "country", str)
    new = orders(serve, "market", str, Field(validation_alias=AliasChoices("market", "country")))
    subscribers = subscribe(old, "placed", country="fr"), subscribe(new, "placed", market="fr")
    for number, (client, country) in enumerate([(old, "fr"), (new, "fr"), (old, "de"), (new, "de")]):
        client.call("place", number=str(number), it=country)
    new.jobs.finish()
    assert [numbers(each) for each in subscribers] == [[0, 1]] * 2

    subscribers[0].client = new
    subscribers[0].refresh()
    new.call("place", number="4", it="fr")
    old.jobs.run()  # It does not know the new name, so it leaves the event for the next worker.
    new.jobs.finish()
    assert [numbers(each) for each in subscribers] == [[0, 1, 4]] * 2


def test_a_filter_on_a_secret_is_refused_since_all_secrets_are_sent_alike(serve, subscribe):
    error = error_of(subscribe, orders(serve, "card", SecretStr), "placed", card="4242")
    assert (error.code, "card is secret" in error.message) == (-32602, True)


@pytest.fixture
def waiting(ana, ben, subscribe):
    """Ben's callback was down, so a retry is pending for it."""
    subscriber = subscribe(ben, "flagged")
    subscriber.status = 503
    emit(ana, "flagged")
    ana.jobs.run()
    assert (len(subscriber.attempts), ana.jobs.pending()) == (1, 1)
    subscriber.status = 200
    return subscriber


def is_told_anything_more(client, subscriber):
    emit(client, "flagged", 2)
    client.jobs.finish()
    return len(subscriber.attempts) > 1


def test_a_refresh_keeps_a_pending_retry(ana, waiting):
    assert waiting.refresh()["deliveryStatus"] == {"active": True, "lastError": "http_5xx"}
    ana.jobs.finish()
    assert cents(waiting) == [1]
    assert waiting.refresh()["deliveryStatus"]["lastError"] is None


def test_nothing_follows_an_unsubscribe(ana, waiting):
    waiting.unsubscribe()
    assert not is_told_anything_more(ana, waiting)


def test_a_new_subscription_is_not_told_what_happened_before_it(ana, waiting):
    waiting.unsubscribe()
    waiting.refresh()
    ana.jobs.finish()
    assert waiting.received == []


def test_nothing_follows_an_erase_and_nothing_names_the_person(ana, ben, waiting, local_stack):
    People.local(local_stack).by_subject("ben").erase()
    assert not is_told_anything_more(ana, waiting)
    assert ben.user.key not in str(stored(local_stack))


def test_an_erase_takes_the_persons_own_events_that_are_on_their_way(ana, subscribe, local_stack):
    subscribe(ana, "private")
    emit(ana, "private", note="my diagnosis")
    People.local(local_stack).by_subject("ana").erase()
    assert "my diagnosis" not in str(stored(local_stack))


def test_rights_end_an_hour_after_the_last_token(ana, waiting):
    ana.advance(3600)
    assert not is_told_anything_more(ana, waiting)


@pytest.mark.parametrize("rights", [{"claims": {"org_id": "acme"}}, {"groups": ["approvers"]}], ids=["group", "team"])
def test_a_refresh_by_someone_who_has_left_ends_the_subscription_at_once(ana, waiting, rights):
    waiting.client = ana.as_user("ben", **rights)
    assert error_of(waiting.refresh).code == -32012
    assert not is_told_anything_more(ana, waiting)


def test_someone_who_changes_team_hears_only_of_the_new_one(ana, waiting):
    waiting.client = ana.as_user("ben", groups=["approvers"], claims={"org_id": "rival"})
    waiting.refresh()
    assert not is_told_anything_more(ana, waiting)
    emit(waiting.client, "flagged", 3)
    ana.jobs.run()
    assert cents(waiting) == [3]


def test_a_deploy_that_tightens_an_event_applies_to_subscriptions_that_exist(serve, waiting):
    deployed = serve(make_app(approvers=["directors"]), instances=1).as_user("ana", claims={"org_id": "acme"})
    assert not is_told_anything_more(deployed, waiting)


def test_a_worker_with_older_and_looser_guards_tells_only_those_whom_an_event_was_for(serve, ana, subscribe):
    older = serve(make_app(approvers=None), instances=1)
    clerk, approver = (
        subscribe(older.as_user(name, groups=[name], claims={"org_id": "acme"}), "flagged")
        for name in ("clerks", "approvers")
    )
    emit(ana, "flagged")
    older.jobs.run()
    assert (cents(clerk), cents(approver)) == ([], [1])


@pytest.mark.parametrize("older", [{"groups": ["directors"]}, {"shared_by": "org_id"}], ids=str)
def test_a_worker_that_is_behind_keeps_an_event_for_whom_only_the_newer_code_would_tell(serve, subscribe, older):
    new, old = (payments(serve, **{"filters": ["amount"]} | options) for options in ({}, older))
    subscriber = subscribe(new, "paid", amount="10")
    new.call("pay", amount="10.00"), new.call("pay", amount="1")
    old.jobs.run()
    assert subscriber.attempts == []

    new.jobs.finish()
    assert [each["amount"] for each in subscriber.received] == ["10.00"]


def test_a_user_is_told_how_each_of_their_own_jobs_ended(ana, ben, subscribe):
    payer = ana.as_user("ana", groups=["payers"], claims={"org_id": "acme"})
    subscriber, colleague = subscribe(payer, "job.finished"), subscribe(ben, "job.finished")
    jobs = {"succeeded": payer.call("pay"), "failed": payer.call("pay", works=False), "cancelled": payer.call("pay")}
    one = subscribe(payer, "job.finished", id=jobs["failed"].data["id"])
    payer.call("cancel_job", id=jobs["cancelled"].data["id"])
    payer.jobs.finish()

    expected = [{"id": job.data["id"], "tool": "pay", "status": status} for status, job in jobs.items()]
    assert sorted(subscriber.received, key=lambda job: job["id"]) == expected
    assert (len(subscriber.attempts), one.received, colleague.received) == (3, [expected[1]], [])


def test_a_job_that_they_may_no_longer_see_ends_unannounced(ana, subscribe):
    ana.as_user("ana", groups=["payers"], claims={"org_id": "acme"}).call("pay")
    subscriber = subscribe(ana, "job.finished")
    ana.jobs.finish()
    assert subscriber.attempts == []


def test_a_worker_that_is_behind_keeps_the_end_of_a_job_that_only_the_newer_code_lets_them_see(serve, ana, subscribe):
    app = App("expenses", events=True)
    app.job(name="pay")(lambda: "paid")
    new = serve(app, instances=1)
    subscriber = subscribe(new, "job.finished")
    new.call("cancel_job", id=new.call("pay").data["id"])
    ana.jobs.run()
    assert subscriber.attempts == []

    new.jobs.finish()
    assert [job["status"] for job in subscriber.received] == ["cancelled"]


def test_whoever_subscribes_to_a_job_that_has_just_ended_is_told_so_and_nobody_else_again(ana, ben, subscribe):
    payer = ana.as_user("ana", groups=["payers"], claims={"org_id": "acme"})
    to_all, job = subscribe(payer, "job.finished"), payer.call("pay").data["id"]
    payer.jobs.finish()

    late, stranger = (subscribe(each, "job.finished", id=job) for each in (payer, ben))
    to_a_failure = subscribe(payer, "job.finished", id=job, status="failed")
    late.refresh()
    payer.jobs.finish()

    assert late.received == [{"id": job, "tool": "pay", "status": "succeeded"}]
    assert [len(each.attempts) for each in (late, to_all, stranger, to_a_failure)] == [1, 1, 0, 0]


def test_so_is_a_client_that_subscribes_to_it_anew(ana, subscribe):
    payer = ana.as_user("ana", groups=["payers"])
    job = payer.call("pay").data["id"]
    payer.jobs.finish()
    subscriber = subscribe(payer, "job.finished", id=job)
    subscriber.unsubscribe()
    subscriber.refresh()
    payer.jobs.finish()
    assert len(subscriber.attempts) == 1


def test_subscriptions_that_have_expired_do_not_slow_the_end_of_each_job(ana, subscribe):
    payer = ana.as_user("ana", groups=["payers"], claims={"org_id": "acme"})
    subscriber = subscribe(payer, "job.finished")
    for number in range(5):
        subscriber.refresh(arguments={"tool": str(number)})
    payer.advance(3600)
    payer.call("pay")

    with payer.aws_calls() as calls:
        payer.jobs.finish()
    assert calls.count("dynamodb:Query") == 1


def test_a_deploy_that_starts_to_use_another_claim_costs_no_subscriber_the_end_of_a_job(ana, serve, subscribe):
    rights = {"groups": ["payers"], "claims": {"org_id": "acme", "department": "sales"}}
    subscriber, app = subscribe(ana.as_user("ana", **rights), "job.finished"), make_app()
    app.collection("plans", Payment, shared_by="department")
    deployed = serve(app, instances=1).as_user("ana", **rights)
    deployed.call("pay")
    deployed.jobs.finish()
    assert len(subscriber.received) == 1
