"""The built-in event, which spares a client from polling a job."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from lamplit.core.refusals import Refusal
from lamplit.events.event import Event, Occurrence
from lamplit.jobs import Jobs
from lamplit.server.access import Access

NAME = "job.finished"


class JobFinished(BaseModel, defer_build=True):
    id: str
    tool: str
    status: Literal["succeeded", "failed", "cancelled"]


def job_finished(jobs: Jobs, publish: Callable[[Occurrence], None]) -> Event[JobFinished]:
    class ForWhoeverMaySeeTheJob(Event[JobFinished]):
        def caller_may_see(self, occurrence: Occurrence) -> bool | None:
            with suppress(Refusal):
                jobs.find(occurrence.data["id"])
                return True
            with suppress(Refusal):
                job = jobs.store.get(occurrence.audience, occurrence.data["id"])
                Access(job.scopes, job.groups).check()  # The guards of the code that accepted it.
                if job.tool in jobs.types and jobs.types[job.tool].access.refusal():
                    return None
            return False

    description = f"One of the user's {jobs.config.noun}s has ended. {jobs.config.tool_names.get} gives its result."
    return ForWhoeverMaySeeTheJob(publish, NAME, JobFinished, filters=("id", "tool", "status"), description=description)
