"""Functions that run at set times. The sweep starts a job for each due time, and that time is the job's identity.

So sweeps may overlap, die or run other code. A schedule's item only says how far they have got, and is written last.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any

from lamplit import clock
from lamplit.core.caller import APP, Caller
from lamplit.core.errors import ConfigurationError
from lamplit.jobs.config import DAY, has_sign_in, require_positive
from lamplit.jobs.cron import Cron
from lamplit.jobs.job import Job
from lamplit.jobs.job_type import JobType
from lamplit.jobs.kit_jobs import KitJobs
from lamplit.server.injection import USER, inject
from lamplit.storage import ConditionFailed, Item, Put, Table
from lamplit.storage.writes import ABSENT
from lamplit.telemetry import report

CATCH_UP_PERIOD = 7 * DAY
MAX_CATCH_UP = 1000
# A run's record outlasts that period, so that no sweep can start the run again.
_KEEP = CATCH_UP_PERIOD + DAY
# A changed schedule was not in force before the deploy, which came at some time since the last sweep.
_CATCH_UP_AFTER_A_CHANGE = 5 * 60
_FORGOTTEN_AFTER = 30 * DAY

_FILLED_IN: dict[Any, type] = {Job: Job, Job | None: Job, datetime: datetime, datetime | None: datetime}

_SCHEDULES = "schedules"
_MOVES_FORWARD = f"{ABSENT} OR #through < :through"


@dataclass(frozen=True)
class _Schedule:
    name: str
    cron: Cron
    catch_up: int
    is_public: bool

    @property
    def caller(self) -> Caller | None:
        return Caller(None) if self.is_public and not has_sign_in() else None

    @property
    def job_name(self) -> str:
        return f"schedule:{self.name}"


class Schedules:
    def __init__(self, table: Table, kit: KitJobs) -> None:
        self._table = table
        self._kit = kit
        self._schedules: list[_Schedule] = []

    def add(
        self, fn: Callable[..., Any], name: str, cron: str, timezone: str, catch_up: int, public: bool, **options: Any
    ) -> None:
        require_positive("catch_up", catch_up)
        if catch_up > MAX_CATCH_UP:
            raise ValueError(f"catch_up must be at most {MAX_CATCH_UP:,} runs, not {catch_up!r}")
        _check_parameters(fn, name)
        schedule = _Schedule(name, Cron(cron, timezone), catch_up, public)

        def run(due: int, job: Job) -> Any:
            values = {Job: job, datetime: datetime.fromtimestamp(due, schedule.cron.zone)}
            return inject(fn, {declared: partial(values.get, kind) for declared, kind in _FILLED_IN.items()})()

        self._kit.define(schedule.job_name, run, keep=_KEEP, **options)
        self._schedules.append(schedule)

    def start_due(self) -> int:
        """Returns how many schedules met an error. The next sweep makes up for those."""
        errors, minute = 0, int(clock.now()) // 60 * 60
        stored = cache(lambda: {item["sk"]: item for item in self._table.query(_SCHEDULES)})
        for schedule in self._schedules:
            try:
                self._bring_up_to(minute, schedule, stored())
            except Exception as error:
                errors += 1
                report("schedule not swept", {"JobsStranded": 1}, error=error, tool=schedule.job_name)
        return errors

    def _bring_up_to(self, minute: int, schedule: _Schedule, stored: Mapping[str, Item]) -> None:
        own = stored.get(schedule.name)
        if own and own["through"] >= minute:
            return
        if past := [item["through"] for item in stored.values() if item is own or self._replaces(schedule, item)]:
            period = CATCH_UP_PERIOD if own and own["cron"] == str(schedule.cron) else _CATCH_UP_AFTER_A_CHANGE
            missed = schedule.cron.times(max(*past, minute - CATCH_UP_PERIOD), minute)
            times = [due for due in missed[-schedule.catch_up :] if due > minute - period]
            if skipped := len(missed) - len(times):
                report("schedule skipped runs", tool=schedule.job_name, count=skipped)
            for due in times:
                self._kit.start(schedule.job_name, {"due": due}, once=str(due), caller=schedule.caller, tenant=APP)
        item = {"pk": _SCHEDULES, "sk": schedule.name, "cron": str(schedule.cron), "through": minute}
        with suppress(ConditionFailed):
            self._table.write(Put(item | {"expires_at": minute + _FORGOTTEN_AFTER}, _MOVES_FORWARD, item))

    def _replaces(self, schedule: _Schedule, item: Item) -> bool:
        """One with the same times that is no longer declared is taken for this one under another name."""
        return item["cron"] == str(schedule.cron) and all(each.name != item["sk"] for each in self._schedules)


def _check_parameters(fn: Callable[..., Any], name: str) -> None:
    JobType(name, fn)  # It refuses what cannot be the body of any job.
    for parameter in inspect.signature(fn, eval_str=True).parameters.values():
        is_needed = parameter.default is parameter.empty or parameter.annotation in list(USER)
        if is_needed and parameter.annotation not in list(_FILLED_IN):
            raise ConfigurationError(
                f"Nobody calls the schedule {name!r}, so nothing would fill in {parameter.name!r}. "
                "It can take a Job, and a datetime for the time that it was due."
            )
