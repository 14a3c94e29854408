"""One run of a job's body, and what its ending means for the job."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import anyio.to_thread
from mcp.server.mcpserver.exceptions import ToolError

from lamplit import aws
from lamplit.core.caller import PUBLIC
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, Retry, WorkEnded
from lamplit.core.scratch import scratch_folder
from lamplit.core.work import Overdue, Work
from lamplit.files import File
from lamplit.jobs import payloads, results, transitions
from lamplit.jobs.arguments import InvalidArguments, left_out_of
from lamplit.jobs.config import has_sign_in
from lamplit.jobs.job import Ask, AwaitSignal, ContinueLater, Interruption, Job, Stopped
from lamplit.jobs.job_type import JobType
from lamplit.jobs.lease import Lease
from lamplit.jobs.leased_work import LeasedWork
from lamplit.jobs.service import Jobs
from lamplit.jobs.store import Transition
from lamplit.server.errors import for_the_caller
from lamplit.server.injection import result_of
from lamplit.server.lifespan import Lifespan
from lamplit.server.sdk import apps_own_state
from lamplit.telemetry import report

T = TypeVar("T")

# Time for a cancelled body to reach `job.save`, so that outside work it has just started is not forgotten.
WIND_DOWN_SECONDS = 3.0
# A sync body is not told to let go of a slow request, and with a `cleanup` the reply is worth waiting for.
SYNC_WIND_DOWN_WITH_CLEANUP_SECONDS = 20.0


class _KeptOut(Refusal):
    """By this worker's guards, which may be older or newer than those that let the job in."""


class Runner(Protocol):
    def run(self, work: Work, action: Callable[[], Awaitable[T]]) -> T:
        """The result of `action()`, inside the app's lifespan, or `Overdue`."""


class Run:
    def __init__(self, job_type: JobType, jobs: Jobs, lease: Lease, lifespan: Lifespan) -> None:
        self._type = job_type
        self._config = jobs.config
        self._before_run = jobs.before_run
        self._before_save = jobs.before_save
        self._lease = lease
        self._lifespan = lifespan
        self._record = lease.record

    def perform(self, runner: Runner, seconds: float) -> None:
        seconds = min(seconds, self._type.timeout)
        work = LeasedWork(self._lease, seconds)
        work.caller = self._record.caller()
        work.warnings = None if self._record.is_kits else []  # Nobody reads the message of one of the kit's jobs.
        work.hidden_from_logs.append(self._record.answers)
        is_worth_waiting_for = self._type.cleanup and not inspect.iscoroutinefunction(self._type.fn)
        wind_down = partial(
            work.shorten, SYNC_WIND_DOWN_WITH_CLEANUP_SECONDS if is_worth_waiting_for else WIND_DOWN_SECONDS
        )
        with self._lease.kept_alive(wind_down), scratch_folder() as folder:
            with work:
                try:
                    outcome = self._success(runner.run(work, partial(self._call_body, work, Path(folder))), work)
                except Overdue:
                    timed_out = partial(transitions.fail, reason=f"It timed out after {seconds:.3g} seconds.")
                    outcome = self._meaning_of(Stopped(), work) if self._lease.is_lost else timed_out
                except (Exception, Interruption, BaseExceptionGroup) as ending:
                    outcome = self._meaning_of(ending, work)
            self._lease.note_warnings(work.warnings or ())
            self._lease.end(outcome)

    async def _call_body(self, work: LeasedWork, folder: Path) -> File | bytes:
        job = Job(self._lease, work, apps_own_state(self._lifespan.state), folder, self._prepare_checkpoint)
        stored = payloads.load(self._record.arguments)
        work.hidden_from_logs += [list(stored.values()), partial(left_out_of, stored)]
        self._check_access()
        arguments = self._type.arguments.unpack(stored, self._store_arguments)
        for prepare in self._before_run:
            prepare(arguments)
        result = await result_of(partial(self._type.body(job), **arguments))
        if self._record.is_kits or self._lease.pause or self._lease.stop.is_set():  # Nobody will get it.
            return results.worked_out(None, self._type.returns)
        return await anyio.to_thread.run_sync(results.worked_out, result, self._type.returns)

    def _prepare_checkpoint(self, checkpoint: object) -> None:
        for prepare in self._before_save:
            prepare(self._record.partition, self._record.id, checkpoint)

    def _store_arguments(self, text: bytes) -> None:
        if not self._record.is_kits:  # Theirs stay in the record, and an app's deploy cannot change them.
            self._lease.save_arguments(payloads.store(self._record.id, text))

    def _check_access(self) -> None:
        if self._record.owner == PUBLIC and not self._record.is_kits and has_sign_in():
            raise _KeptOut("It was started without sign-in, which this server now requires.", "forbidden")
        if refusal := self._type.access.refusal():
            raise _KeptOut(str(refusal), "forbidden")

    def _success(self, result: File | bytes, work: Work) -> Transition:
        """A body that was told to stop, or that caught its own pause, has returned without being done."""
        if work.was_cut_off:
            raise Overdue
        if self._lease.is_lost:
            raise Stopped
        if self._lease.pause:
            raise self._lease.pause
        value, file = results.store(self._record, result)
        return partial(transitions.succeed, result=value, file=file)

    def _meaning_of(self, ending: BaseException, work: LeasedWork) -> Transition:
        limit = self._config.max_continuations
        match ending:
            case BaseExceptionGroup():  # From a task group, where the first exception ends the others.
                return self._meaning_of(ending.exceptions[0], work)
            case Stopped() | WorkEnded():  # This applies only if the lease ran out here while the table still shows it.
                return partial(transitions.retry, reason="The worker lost touch with the job.")
            case ContinueLater() | Ask() | AwaitSignal() if self._record.continuations >= limit:
                return partial(transitions.fail, reason=f"It was still not done after continuing {limit} times.")
            case ContinueLater():
                return partial(transitions.continue_later, seconds=ending.seconds, is_a_lap=work.is_a_lap)
            case AwaitSignal():
                return partial(transitions.await_signal, name=ending.name, until=ending.until)
            case Ask() if not self._type.asks:
                return self._meaning_of(
                    ConfigurationError("a job that asks questions needs @app.job(asks=True)."), work
                )
            case Ask():
                return partial(transitions.ask, questions=ending.questions, answer_within=self._config.answer_within)
            case InvalidArguments() | _KeptOut():
                return partial(transitions.unfit_for_its_worker, reason=str(ending))
            case Retry():
                return partial(transitions.retry, reason=str(ending), after=ending.after)
            case Exception() if aws.is_transient(ending):
                report("job met a passing fault", error=ending, **self._record.log_fields)
                return self._meaning_of(Retry(), work)
            case Exception():
                told: ToolError = for_the_caller(ending)
                if told is ending and self._record.is_kits:  # It has no caller to read the reason.
                    report("job refused", error=ending, **self._record.log_fields)
                end = transitions.refuse if told is ending else transitions.fail
                return partial(end, reason=str(told) or "The job was refused.")
        raise ending  # Such as KeyboardInterrupt: the worker is dying, and the sweep takes over.
