"""Stops the outside work that a cancelled or failed job's checkpoint names."""

from enum import Enum, auto
from functools import partial

from lamplit import aws
from lamplit.core.refusals import Refusal, Retry
from lamplit.core.work import Overdue, Work
from lamplit.jobs import payloads
from lamplit.jobs.job_type import JobType
from lamplit.jobs.record import Payload, Record
from lamplit.jobs.run import Runner
from lamplit.server.injection import result_of
from lamplit.telemetry import report

MAX_SECONDS = 45


class Cleanup(Enum):
    DONE = auto()
    TRY_AGAIN = auto()
    FAILED = auto()


def clean_up(job: Record, checkpoint: Payload, job_type: JobType | None, runner: Runner, seconds: float) -> Cleanup:
    if job_type is None or job_type.cleanup is None:
        # A record from the first stored format does not say, so a job whose type is gone is taken to have had one.
        if job.has_cleanup is False or (job.has_cleanup is None and job_type):
            return Cleanup.DONE
        report("job needs a cleanup function that this code does not have", **job.log_fields)
        return Cleanup.TRY_AGAIN  # A deploy may bring it back.
    with Work(min(seconds, MAX_SECONDS)) as work:
        work.caller, work.step, work.grants = job.caller(), f"{job.id}#cleanup", dict(job.grants)
        try:
            work.hidden_from_logs.append(value := payloads.load(checkpoint))
            runner.run(work, partial(result_of, partial(job_type.cleanup, value)))
        except (Exception, Overdue) as error:
            report("job cleanup failed", error=error, **job.log_fields)
            return Cleanup.TRY_AGAIN if _may_pass(error) else Cleanup.FAILED
    return Cleanup.DONE


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):  # From a task group.
        return any(map(_may_pass, error.exceptions))
    if isinstance(error, Refusal):  # From a tool that it called.
        return error.code == "unavailable"
    return isinstance(error, Retry | Overdue) or aws.is_transient(error)
