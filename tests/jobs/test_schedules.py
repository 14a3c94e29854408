"""Functions that the sweep runs at set times."""

import random
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from pydantic import BaseModel, Field

from lamplit import EVERYONE, App, ConfigurationError, Job, Retry, ToolError, User, clock
from lamplit.jobs.cron import Cron
from tests.jobs.faults import Faults, Unreachable
from tests.safety.support import log_lines

MINUTE, HOUR, DAY = 60, 3600, 86400


class Count(BaseModel):
    runs: int


@pytest.fixture
def runs():
    return []


@pytest.fixture
def deploy(serve, runs, monkeypatch):
    """`deploy(cron)` puts another version of the app on the stack. `at` sets the clock first."""

    def deploy(cron, at=None, **options):
        if at:
            monkeypatch.setattr(clock, "offset", clock.offset + datetime.fromisoformat(at).timestamp() - clock.now())
        app = App("clockwork")
        if cron:

            @app.schedule(cron, **options)
            async def tick(due: datetime):
                runs.append(due.isoformat(timespec="minutes"))

        return serve(app, instances=1)

    return deploy


def after(client, seconds):
    client.advance(seconds)
    assert client.jobs.sweep()["errors"] == 0
    client.jobs.run()


def test_a_new_schedule_has_no_backlog_and_then_runs_once_with_its_due_time(deploy, runs):
    client = deploy("0 7 * * mon", at="2040-01-02T07:30+01:00", timezone="Europe/Paris")
    after(client, 6 * DAY)
    assert runs == []
    for seconds in (DAY, 0, MINUTE):
        after(client, seconds)

    assert runs == ["2040-01-09T07:00+01:00"]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2040-03-25T00:10+01:00", ["03-25T03:00+02:00"]),
        ("30 2 * * *", "2040-10-28T00:10+02:00", ["10-28T02:30+02:00"]),
        ("0 * * * *", "2040-03-25T00:10+01:00", ["03-25T01:00+01:00", "03-25T03:00+02:00", "03-25T04:00+02:00"]),
        ("0 * * * *", "2040-10-28T00:10+02:00", ["10-28T01:00+02:00", "10-28T02:00+02:00", "10-28T02:00+01:00"]),
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles_a_run(deploy, runs, cron, start, expected):
    client = deploy(cron, at=start, timezone="Europe/Paris")
    for _ in range(5):
        after(client, 42 * MINUTE)

    assert [run.removeprefix("2040-") for run in runs] == expected


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"])
@pytest.mark.parametrize("expression", ["30 2 * * *", "0 0 * * *", "15,45 1-3,23 * * *", "*/20 * * * *", "0 */2 * * *"])
def test_the_due_times_are_the_same_wherever_the_sweeps_fall(zone, expression):
    cron, chance = Cron(expression, zone), random.Random(zone + expression)
    days = [int(datetime(2040, 1, 1, tzinfo=UTC).timestamp()) + day * DAY for day in range(366)]
    offsets = {day: datetime.fromtimestamp(day, cron.zone).utcoffset() for day in days}
    for day in [days[0], *(day for day, next_day in pairwise(days) if offsets[day] != offsets[next_day])]:
        sweeps = sorted(chance.sample(range(day - DAY, day + 2 * DAY, MINUTE), 1000))
        whole = list(cron.times(sweeps[0], sweeps[-1]))

        assert [time for span in pairwise(sweeps) for time in cron.times(*span)] == whole == sorted(set(whole))
        assert len(whole) >= 2


@pytest.mark.parametrize("day", ["2040-04-01", "2040-10-07"])
def test_a_change_of_half_an_hour_hides_no_time_in_the_hours_after_it(day):
    cron = Cron("*/30 2,3 * * *", "Australia/Lord_Howe")
    midnight = int(datetime.fromisoformat(day).replace(tzinfo=cron.zone).timestamp())
    halves = range(midnight, midnight + 6 * HOUR, 30 * MINUTE)

    expected = [time for time in halves if datetime.fromtimestamp(time, cron.zone).hour in (2, 3)]
    assert list(cron.times(midnight, halves[-1])) == expected


@pytest.mark.parametrize(("catch_up", "days"), [(100, range(4, 11)), (2, (9, 10))])
def test_an_outage_is_caught_up_for_a_week_at_most_and_no_more_than_asked(deploy, runs, catch_up, days):
    after(deploy("0 7 * * *", at="2040-01-01T06:00Z", catch_up=catch_up), 9 * DAY + 2 * HOUR)

    assert sorted(runs) == [f"2040-01-{day:02}T07:00+00:00" for day in days]


def test_sweeps_that_die_or_overlap_start_each_run_once(deploy, runs):
    other, client = deploy("0 * * * *", at="2040-01-01T00:30Z"), deploy("0 * * * *")
    faults = Faults()
    for writes in range(6):
        client.advance(2 * HOUR)
        faults.die_after(writes)
        with suppress(Unreachable):
            client.jobs.sweep()
        faults.clear()
        after(other, 2 * MINUTE)

    assert sorted(runs) == [f"2040-01-01T{hour:02}:00+00:00" for hour in range(1, 13)]


def test_a_changed_schedule_has_no_backlog_and_two_versions_share_a_due_time(deploy, runs):
    old = deploy("0 12 * * *", at="2040-01-01T00:30Z")
    old.advance(10 * HOUR)
    new = deploy("0 * * * *")
    for client, seconds in [
        (old, 28 * MINUTE),
        (new, 3 * MINUTE),
        (new, 58 * MINUTE),
        (old, 2 * MINUTE),
        (new, MINUTE),
    ]:
        after(client, seconds)

    assert runs == ["2040-01-01T11:00+00:00", "2040-01-01T12:00+00:00"]


@pytest.mark.parametrize("at", ["06:59", "07:00"], ids=["before its run", "after its run"])
def test_renaming_a_schedule_and_rolling_that_back_neither_skips_nor_doubles_a_run(deploy, runs, at):
    old = deploy("0 7 * * *", at="2040-01-01T06:58Z")
    after(old, MINUTE if at == "06:59" else 2 * MINUTE)
    old.advance(MINUTE)
    new = deploy("0 7 * * *", name="renamed")
    after(new, 0)
    assert runs == ["2040-01-01T07:00+00:00"]

    after(new, DAY)
    after(old, MINUTE)
    assert runs == ["2040-01-01T07:00+00:00", "2040-01-02T07:00+00:00"]


def test_the_log_counts_the_runs_that_a_new_name_does_not_catch_up(deploy, runs, capsys):
    deploy("0 7 * * *", at="2040-01-01T06:00Z").advance(DAY + 2 * HOUR)
    after(deploy("0 7 * * *", name="renamed"), MINUTE)

    assert (runs, [line["count"] for line in log_lines(capsys) if "skipped runs" in str(line)]) == ([], [2])


def test_a_schedule_does_not_go_on_from_one_that_is_still_declared(deploy, app, serve, runs):
    deploy("0 7 * * *", at="2040-01-01T06:59Z").advance(MINUTE)
    for name in ("added", "tick"):
        app.schedule("0 7 * * *", name=name)(lambda name=name: runs.append(name))
    after(serve(app, instances=1), 0)

    assert runs == ["tick"]


def test_a_run_that_was_started_waits_while_a_rollback_has_removed_its_schedule(deploy, runs):
    client = deploy("0 7 * * *", at="2040-01-01T06:59Z")
    client.advance(MINUTE)
    client.jobs.sweep()
    after(deploy(None), 10 * MINUTE)
    after(client, 10 * MINUTE)

    assert runs == ["2040-01-01T07:00+00:00"]


def test_a_removed_schedule_stops_and_is_new_again_after_a_month(deploy, runs):
    deploy("0 7 * * *", at="2040-01-01T06:00Z")
    removed = deploy(None)
    with removed.aws_calls() as calls:
        removed.jobs.sweep()
    after(removed, 31 * DAY)
    after(deploy("0 7 * * *"), 2 * HOUR)

    assert (runs, calls) == (["2040-02-01T07:00+00:00"], ["dynamodb:Query"] * 2)


def test_a_run_is_a_job_with_retries_that_no_user_sees_and_has_no_users_data(app, serve):
    shared, private, seen = app.collection("shared", Count, shared_by=EVERYONE), app.collection("own", Count), []
    app.job(name="other")(lambda: None)

    @app.schedule("0 0 * * *", catch_up=1)
    def nightly(job: Job):
        seen.append(job.key)
        if job.attempt == 1:
            raise Retry
        shared.put("nightly", Count(runs=1))
        with pytest.raises(Exception, match="acting_for"):
            private.list()
        seen.append("done")

    client = serve(app)
    after(client, DAY)
    client.jobs.finish()

    assert seen == [seen[0], seen[0], "done"]
    assert client.call("list_jobs").data == {"jobs": []}


@pytest.mark.parametrize(
    ("cron", "zone", "complaint"),
    [
        ("0 7 * * ? *", "UTC", "five fields"),
        ("@daily", "UTC", "five fields"),
        ("0 25 * * *", "UTC", "Bad hour"),
        ("0 0 30 2 *", "UTC", "Bad day-of-month"),
        ("0 7 * * *", "Paris", "not a time zone"),
        ("0 7 * * *", "Europe", "not a time zone"),
        ("0 7 * * *", "", "not a time zone"),
    ],
)
def test_a_schedule_that_cannot_be_kept_is_refused_when_it_is_declared(app, cron, zone, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        app.schedule(cron, timezone=zone)(lambda: None)


def test_the_due_time_and_the_job_are_filled_in_where_they_are_optional(app, serve, runs):
    @app.schedule("0 0 * * *", catch_up=1)
    def nightly(due: datetime | None = None, job: Job | None = None):
        runs.append((due and due.hour, job and job.attempt))

    after(serve(app), DAY)
    assert runs == [(0, 1)]


def test_a_schedule_cannot_take_a_user_or_share_its_name(app):
    def digest(user: User): ...
    def for_anyone(user: User | None = None): ...

    for fn in (digest, for_anyone):
        with pytest.raises(ConfigurationError, match="nothing would fill in 'user'"):
            app.schedule("0 7 * * *")(fn)
    app.schedule("0 7 * * *", name="digest")(lambda: None)
    with pytest.raises(ConfigurationError, match="declared twice"):
        app.schedule("0 8 * * *", name="digest")(lambda: None)


def test_only_an_app_with_a_schedule_loads_the_library_and_it_needs_no_zones_from_the_system():
    program = """
import sys, zoneinfo, lamplit
zoneinfo.reset_tzpath([])
app = lamplit.App("a")
app.worker_handler()
assert "cronsim" not in sys.modules
app.schedule("0 7 * * *", timezone="Africa/Tunis")(lambda: None)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_run_is_never_given_part_of_a_list_because_nobody_would_see_the_warning(serve, runs):
    class SmallCount(BaseModel):
        runs: int = Field(le=10)

    old, new = App("clockwork"), App("clockwork")
    before, now = (app.collection("counts", it, shared_by=EVERYONE) for app, it in ((old, Count), (new, SmallCount)))
    old.add_tool(lambda runs: before.put(str(runs), Count(runs=runs)).key, name="count")
    new.schedule("0 0 * * *", name="total")(lambda: runs.append(sum(saved.value.runs for saved in now.list())))
    client = serve(old)
    for count in ("5", "1800"):
        assert not client.call("count", runs=count).is_error

    client = serve(new)
    after(client, 0)
    after(client, DAY)
    assert runs == []


def test_the_log_says_why_a_run_was_refused(app, serve, capsys):
    private = app.collection("own", Count)
    app.schedule("0 0 * * *", name="nightly")(lambda: private.list())
    client = serve(app)
    after(client, 0)
    after(client, DAY)

    assert any(line.get("tool") == "schedule:nightly" and "Say which" in str(line) for line in log_lines(capsys))


@pytest.mark.parametrize("sign_in", [False, True])
def test_a_public_apps_schedule_has_the_public_owner_only_without_sign_in(serve, sign_in):
    app, outcomes = App("open", public=True), []
    quota = app.quota("runs", 5, per="day")

    @app.schedule("* * * * *")
    def tick():
        try:
            outcomes.append(quota.remaining())
        except ToolError:
            outcomes.append("refused")

    client = serve(app, sign_in=sign_in)
    client.jobs.sweep()
    client.advance(60)
    client.jobs.sweep()
    client.jobs.run()
    assert set(outcomes) == {"refused" if sign_in else 5}
