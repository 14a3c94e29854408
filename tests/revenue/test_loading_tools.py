"""The monthly routine through the tools alone, as a model in a host without views has it."""

import io
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from botocore.exceptions import EndpointConnectionError
from openpyxl import Workbook

from lamplit import App, Job, Retry
from lamplit.storage import Table
from lamplit.testing import Subscriber
from lamplit_app import generation, revenue
from lamplit_app.revenue.loading import loader
from lamplit_app.revenue.loading.publish import DRAFT_SECONDS, Books
from lamplit_app.revenue.store import Manifest
from tests.generation.support import every_month, ledger_of

HEADER = "date,region,amount (EUR)"
APRIL = [HEADER, "01/04/2026,North,100.25", "02/04/2026,,50", "03/04/2026,South,7"]
ANSWERS = {"date-order": "dmy", "blank-region": "above"}
YES = {"confirmed": True}


@pytest.fixture
def app(monkeypatch, local_stack):
    monkeypatch.setenv("REVENUE_ORGANISATION_CLAIM", "org_id")
    app = App("revenue")
    revenue.register(app, revenue.default_source(app))
    return app


class Admin:
    def __init__(self, client, name="ana", organisation="acme"):
        self.client = client.as_user(name, groups=["admin"], claims={"org_id": organisation})

    def run(self, tool, **arguments):
        return self._after(self.client.call(tool, **arguments))

    def answer(self, job, answer):
        return self._after(self.client.call("answer_job", id=job["id"], key="confirm", answer=answer))

    def read(self, lines, answers=ANSWERS, **options):
        file = self.client.upload("\n".join(lines).encode(), "sales.csv")
        return self.run("read-sales-file", file=file, answers=answers, **options)

    def publish(self, reading):
        return self.answer(self.run("publish-revenue", reading_id=reading["id"]), YES)

    def undo(self):
        return self.run("undo-revenue-load", load_id=self.client.call("get-last-revenue-load").data["load_id"])

    @property
    def total(self):
        return self.client.call("get-revenue").data["total"]

    def _after(self, call):
        self.client.jobs.run()
        return self.client.call("get_job", id=call.data["id"]).data


@pytest.fixture
def ana(client):
    return Admin(client)


def keys(reading):
    return {question["key"] for question in reading["result"]["questions"]}


def test_questions_come_together_then_a_preview_and_next_months_file_needs_none(ana):
    assert "request_upload" in ana.client.tools()
    file = ana.client.upload("\n".join(APRIL).encode(), "april.csv")
    asked = {each["key"]: each for each in ana.run("read-sales-file", file=file)["result"]["questions"]}
    assert asked.keys() == ANSWERS.keys()
    assert asked["blank-region"]["rows"] == [{"sheet": None, "line": 3, "cells": ["02/04/2026", "", "50"]}]

    reading = ana.run("read-sales-file", file=file, answers=ANSWERS)
    [change] = reading["result"]["changes"]["quarters"]
    assert change == {"quarter": "2026-Q2", "before": None, "after": "157.25", "partial": True}
    assert ana.total == 0
    assert ana.publish(reading)["result"]["done"]
    assert ana.total == 157.25

    may = [line.replace("/04/", "/05/") for line in APRIL]
    assert keys(ana.read(may, {}, ask_again=True)) == ANSWERS.keys()
    ana.publish(ana.read(may, {}))
    assert ana.total == 314.5


@pytest.mark.parametrize("refusal", [None, {"confirmed": False}])
def test_nothing_is_published_or_undone_unless_the_user_is_asked_and_agrees(ana, refusal):
    reading = ana.read(APRIL)
    asking = ana.run("publish-revenue", reading_id=reading["id"])
    assert "2026-Q2: from no data to 157.25 EUR (incomplete)" in asking["questions"][0]["message"]
    assert not ana.answer(asking, refusal)["result"]["done"]
    assert ana.total == 0

    ana.publish(reading)
    asking = ana.undo()
    assert "2026-Q2: from 157.25 EUR to no data" in asking["questions"][0]["message"]
    assert not ana.answer(asking, refusal)["result"]["done"]
    assert ana.total == 157.25

    assert ana.answer(ana.undo(), YES)["result"]["done"]
    assert ana.total == 0
    assert "loaded before" in ana.publish(reading)["error"]
    assert ana.total == 0


def test_each_load_is_told_once_and_only_to_its_own_organisation(ana, client):
    colleague, outsider = (client.as_user(name, claims={"org_id": name}) for name in ("acme", "globex"))
    with Subscriber(colleague, "revenue.loaded") as ours, Subscriber(outsider, "revenue.loaded") as theirs:
        reading = ana.read(APRIL)
        assert ana.publish(reading)["result"] == ana.publish(reading)["result"]
        ana.answer(ana.undo(), YES)
    changes = reading["result"]["changes"]
    assert ours.received == [{name: changes[name] for name in ("load_id", "currency", "quarters")}]
    assert (len(ours.attempts), theirs.attempts) == (1, [])


def test_a_colleagues_load_outdates_a_preview_an_undo_and_leave_to_drop_data(ana, client):
    ben, smaller = Admin(client, "ben"), [HEADER, "01/04/2026,North,1"]
    ana.publish(ana.read(APRIL))
    [replace] = keys(ana.read(smaller))
    leave = ANSWERS | {replace: "yes"}
    reading, undoing = ana.read(smaller, leave), ana.undo()

    ben.publish(ben.read([*APRIL, "04/04/2026,West,1000"]))

    assert "changed since this preview" in ana.publish(reading)["error"]
    assert "Only the last load" in ana.answer(undoing, YES)["error"]
    [question] = ana.read(smaller, leave | {"replace": "yes"})["result"]["questions"]
    assert "South, West" in question["text"]
    assert ana.total == 1157.25


def test_only_the_admin_who_read_a_file_can_publish_it(ana, client):
    reading, bob = ana.read(APRIL), client.as_user("bob", claims={"org_id": "acme"})
    assert not {"read-sales-file", "publish-revenue", "undo-revenue-load"} & bob.tools().keys()
    assert bob.call("publish-revenue", reading_id=reading["id"]).is_error
    assert Admin(client, "eve", "globex").run("publish-revenue", reading_id=reading["id"])["status"] == "failed"
    assert "no changes to publish" in ana.run("publish-revenue", reading_id=ana.read(APRIL, {})["id"])["error"]
    assert ana.total == 0


def test_a_file_with_no_sales_is_refused_by_name_and_a_loaded_one_changes_nothing(ana):
    assert ana.read(["Dear all,"])["error"].startswith("sales.csv: ")
    ana.publish(ana.read(APRIL))
    assert ana.read(APRIL)["result"]["changes"]["load_id"] is None


def test_no_file_is_read_for_figures_that_come_from_a_warehouse(serve):
    app = App("warehouse")
    revenue.register(app, ledger_of(every_month("2026-Q2", {"North": 1})))
    assert "another system" in Admin(serve(app)).read(APRIL)["error"]


def test_a_small_load_takes_62_aws_calls_and_a_few_more_for_each_second_that_its_jobs_run(ana):
    file, start = ana.client.upload("\n".join(APRIL).encode(), "april.csv"), time.monotonic()
    with ana.client.aws_calls() as calls:
        ana.publish(ana.run("read-sales-file", file=file, answers=ANSWERS))
    made, seconds = Counter(calls), time.monotonic() - start

    # A running job stores its progress and looks for a cancellation by the clock.
    assert made.pop("dynamodb:GetItem") + made.pop("dynamodb:PutItem") <= 42 + 2 * seconds
    assert made == {
        "dynamodb:TransactWriteItems": 7,
        "dynamodb:Query": 4,
        "dynamodb:UpdateItem": 1,
        "sqs:SendMessage": 6,
        "s3:PutObject": 1,
        "s3:GetObject": 1,
    }


def test_leave_to_drop_data_is_for_just_the_data_that_was_named(ana, client, monkeypatch):
    smaller = APRIL[:2]
    ana.publish(ana.read(APRIL))
    [replace] = keys(ana.read(smaller))
    leave = ANSWERS | {replace: "yes"}
    assert "changes" not in present(ana.read([HEADER, APRIL[3]], leave))

    read, books = loader.read, Books(Table(), "acme")
    larger = loader.prepare(books, "\n".join([*APRIL, "04/04/2026,West,1000"]).encode(), {})
    monkeypatch.setattr(loader, "read", lambda *arguments: books.publish(larger.id) and read(*arguments))
    assert "changes" not in present(ana.read(smaller, leave))


def present(reading):
    return {name for name, value in reading["result"].items() if value}


def test_a_change_of_currency_is_asked_about_and_each_total_keeps_its_own(ana):
    dollars = ["date,region,amount (USD)", "2026-04-01,North,90.25"]
    ana.publish(ana.read(APRIL))
    asked = keys(ana.read(dollars))
    assert len(asked) == 2
    reading = ana.read(dollars, dict.fromkeys(asked, "yes"))

    asking = ana.run("publish-revenue", reading_id=reading["id"])
    assert "from 157.25 EUR to 90.25 USD" in asking["questions"][0]["message"]
    with Subscriber(ana.client, "revenue.loaded") as subscriber:
        ana.answer(asking, YES)
    assert [(event["currency_before"], event["currency"]) for event in subscriber.received] == [("EUR", "USD")]
    assert "from 90.25 USD to 157.25 EUR" in ana.undo()["questions"][0]["message"]


def test_the_question_names_what_is_dropped_however_many_notes_there_are(ana):
    ana.publish(ana.read(APRIL))
    book = Workbook()
    for line in APRIL[:2]:
        book.active.append(line.split(","))
    for number in range(60):
        book.create_sheet(f"Notes {number}").append(["Nothing"])
    book.save(content := io.BytesIO())
    read = partial(ana.run, "read-sales-file", file=ana.client.upload(content.getvalue(), "sales.xlsx"))
    reading = read(answers=dict.fromkeys(keys(read()), "yes"))

    message = ana.run("publish-revenue", reading_id=reading["id"])["questions"][0]["message"]
    assert "more notes" in message
    assert "Dropped:\n  2026-04, days: 2026-04-02, 2026-04-03\n  2026-04, regions: South" in message


def test_an_answer_is_remembered_only_once_its_load_is_confirmed(ana):
    alike, may = [HEADER, "04/04/2026,North,1"], [HEADER, "02/05/2026,North,1"]
    ana.publish(ana.read([*alike, "02/05/2026,North,1", "02/06/2026,North,1"]))
    assert ana.read(may, {})["result"]["changes"]["load_id"] is None

    reading = ana.read(alike, {"date-order": "mdy"})
    assert ana.read(may, {})["result"]["changes"]["quarters"][0]["quarter"] == "2026-Q2"
    ana.publish(reading)
    assert ana.read(may, {})["result"]["changes"]["quarters"][0]["quarter"] == "2026-Q1"


def test_a_cancel_stops_a_confirmed_load_or_undo_or_else_comes_too_late(ana, monkeypatch):
    def cancelled_in(asking, owner, method):
        original = getattr(owner, method)

        def cancelling(*arguments):
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(ana.client.call, "cancel_job", id=asking["id"]).result()
            return original(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(owner, method, cancelling)
            return ana.answer(asking, YES)["status"], ana.total

    publish = partial(ana.run, "publish-revenue", reading_id=ana.read(APRIL)["id"])
    assert cancelled_in(publish(), Job, "ask") == ("cancelled", 0)
    assert cancelled_in(publish(), Books, "publish") == ("succeeded", 157.25)
    assert cancelled_in(ana.undo(), Job, "ask") == ("cancelled", 157.25)
    assert cancelled_in(ana.undo(), Books, "sweep") == ("succeeded", 0)


def test_a_load_whose_job_fails_after_the_commit_is_still_told_and_recorded(ana, monkeypatch):
    reading = ana.read(APRIL)
    monkeypatch.setattr(Books, "sweep", lambda _: 1 / 0)
    with Subscriber(ana.client, "revenue.loaded") as subscriber:
        assert ana.publish(reading)["status"] == "failed"
    assert (ana.total, len(subscriber.received)) == (157.25, 1)
    assert ana.client.call("get-last-revenue-load").data["changes"] == reading["result"]["changes"]


def test_the_last_load_is_described_from_its_commit_on_however_late_an_earlier_job_ends(ana, serve, monkeypatch):
    def overtaken(books):
        ledger = books_ledger(books)
        monkeypatch.setattr(Books, "ledger", books_ledger)
        with ThreadPoolExecutor() as elsewhere:
            elsewhere.submit(look_and_load).result()
        return ledger

    def look_and_load():
        seen.append(ben.client.call("get-last-revenue-load").data["changes"])
        ben.publish(ben.read([HEADER, "2026-05-01,West,1"]))

    with_another_worker = App("revenue")
    revenue.register(with_another_worker, revenue.default_source(with_another_worker))
    ben, reading, books_ledger, seen = Admin(serve(with_another_worker), "ben"), ana.read(APRIL), Books.ledger, []
    monkeypatch.setattr(Books, "ledger", overtaken)
    ana.publish(reading)

    assert "from 158.25 EUR to 157.25 EUR" in ana.undo()["questions"][0]["message"]
    assert seen == [reading["result"]["changes"]]


def test_confirming_a_load_again_does_not_change_when_it_was_made(ana):
    ana.publish(reading := ana.read(APRIL))
    last = ana.client.call("get-last-revenue-load").data
    ana.client.advance(3600)
    ana.publish(reading)
    assert ana.client.call("get-last-revenue-load").data == last


def test_an_open_dashboard_can_tell_that_its_user_is_in_another_organisation(ana, client):
    moved = Admin(client, organisation="globex")
    for admin in (ana, moved):
        done = admin.publish(admin.read(APRIL))["result"]
        assert done["version"] == admin.client.call("get-revenue").data["version"]
    assert ana.client.call("get-revenue-version").data != moved.client.call("get-revenue-version").data


def test_a_load_or_an_undo_that_took_effect_does_not_fail_while_aws_has_trouble(ana, monkeypatch):
    def confirmed_in_an_outage(asking):
        with monkeypatch.context() as patch:
            patch.setattr(Books, "sweep", unreachable)
            patch.setattr(Manifest, "read", lambda *given: unreachable() if outage else read(*given))
            ana.answer(asking, YES)
            for _ in range(3):
                ana.client.advance(130)
                ana.client.jobs.run()
        outage.clear()
        ana.client.jobs.finish()
        return ana.client.call("get_job", id=asking["id"]).data["status"], ana.total

    def unreachable(*_):
        outage.append(EndpointConnectionError(endpoint_url="dynamodb"))
        raise outage[-1]

    outage, read, reading = [], Manifest.read, ana.read(APRIL)
    ana.client.advance(DRAFT_SECONDS - 60)  # The preview expires meanwhile.
    assert confirmed_in_an_outage(ana.run("publish-revenue", reading_id=reading["id"])) == ("succeeded", 157.25)
    assert confirmed_in_an_outage(ana.undo()) == ("succeeded", 0)


@pytest.mark.parametrize("age", [0, DRAFT_SECONDS - 60], ids=["new preview", "expiring preview"])
def test_a_load_or_an_undo_succeeds_although_a_colleague_loads_before_its_rerun(ana, monkeypatch, age):
    def overtaken(asking, month):
        with monkeypatch.context() as patch:
            patch.setattr(Books, "sweep", unreachable)
            assert ana.answer(asking, YES)["status"] != "succeeded"
        books.publish(loader.prepare(books, f"{HEADER}\n2026-{month}-01,West,1".encode(), {}).id)
        ana.client.jobs.finish()
        return ana.client.call("get_job", id=asking["id"]).data

    def unreachable(_):
        raise Retry("AWS is unreachable.", after=200)

    books, reading = Books(Table(), "acme"), ana.read(APRIL)
    ana.client.advance(age)
    with Subscriber(ana.client, "revenue.loaded") as subscriber:
        loaded = overtaken(ana.run("publish-revenue", reading_id=reading["id"]), "05")
    assert (loaded["status"], ana.total, len(subscriber.received)) == ("succeeded", 158.25, 1)
    assert "changed again" in loaded["result"]["message"]
    assert (overtaken(ana.undo(), "06")["status"], ana.total) == ("succeeded", 158.25)


@pytest.mark.parametrize(("before", "after"), [("org_id", ""), ("", "org_id")])
@pytest.mark.parametrize("tool", ["read-sales-file", "generate_report"])
def test_a_job_never_works_on_other_figures_than_its_caller_saw(serve, monkeypatch, tool, before, after):
    def deploy(claim):
        monkeypatch.setenv("REVENUE_ORGANISATION_CLAIM", claim)
        app = App("revenue")
        revenue.register(app, source := revenue.default_source(app))
        generation.register(app, source)
        return Admin(serve(app)).client

    client, content = deploy(before), "\n".join(APRIL).encode()
    for books in (Books(Table()), Books(Table(), "acme")):
        books.publish(loader.prepare(books, content, ANSWERS).id)
    report = {"quarter": "2026-Q2", "format": "csv"}
    job = client.call(tool, report if tool == "generate_report" else {"file": client.upload(content, "sales.csv")}).data
    (client := deploy(after)).jobs.finish()
    assert "organisation" in client.call("get_job", id=job["id"]).data.get("error", "")
