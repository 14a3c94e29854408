"""What the worker does with each message."""

import secrets
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from lamplit.jobs import queue, transitions
from lamplit.jobs.cleanup import MAX_SECONDS, Cleanup, clean_up
from lamplit.jobs.lease import Lease
from lamplit.jobs.queue import Message
from lamplit.jobs.record import Record, State
from lamplit.jobs.run import Run, Runner
from lamplit.jobs.service import Jobs
from lamplit.jobs.store import UnknownJob
from lamplit.jobs.sweep import rescue, sweep
from lamplit.server.lifespan import Lifespan
from lamplit.telemetry import report


class Worker:
    """Runs one job at a time, as a Lambda instance does."""

    def __init__(self, jobs: Jobs, runner: Runner, lifespan: Lifespan) -> None:
        self._jobs = jobs
        self._store = jobs.store
        self._types = jobs.types
        self._runner = runner
        self._lifespan = lifespan

    def sweep(self, seconds: float) -> dict[str, int]:
        errors = self._jobs.start_due_schedules()  # First, so that no heap of jobs makes them late.
        counts = sweep(self._store, seconds, has_kit_jobs=bool(self._types.kits))
        return counts | {"errors": counts["errors"] + errors}

    def receive(self, message_id: str, body: str, seconds: float, *, is_dead_letter: bool) -> None:
        """Raising hands this message back to its queue. Its job does not wait for that: the sweep sends another."""
        try:
            message = Message.model_validate_json(body)
            job = self._store.get(message.owner, message.id, message.is_kits)
            if is_dead_letter:
                rescue(self._store, job, partial(transitions.dead_letter, turn=message.turn))
            elif not job.finished:
                self._run(job, message.turn, seconds)
            elif job.needs_cleanup and job.turn == message.turn:
                self._clean_up(job, seconds)
        except UnknownJob:
            report("message for an expired job", message_id=message_id)
        except Exception as error:
            report("message not handled", error=error, message_id=message_id)
            # A dead letter has nowhere further to go, so one that can never be read ends here.
            if not (is_dead_letter and isinstance(error, ValidationError)):
                raise

    def _run(self, job: Record, turn: int, seconds: float) -> None:
        if seconds <= 0:
            raise TimeoutError("Earlier messages of the batch used up this invocation")
        holder = secrets.token_hex(8)
        job = self._store.change(job, partial(transitions.claim, turn=turn, holder=holder))
        if not job.is_held_by(holder):
            return
        lease = Lease(self._store, job)
        if (job_type := self._types.of(job)) is None:
            lease.end(transitions.unknown_type)
        else:
            Run(job_type, self._jobs, lease, self._lifespan).perform(self._runner, seconds)
        if lease.record.needs_cleanup:  # The store has left this to the worker that had the lease.
            queue.call_workers([lease.record])

        # If the job ended before the run could save, only this worker knows of the outside work that it started.
        ended_badly = lease.record.finished and lease.record.state is not State.SUCCEEDED
        if ended_badly and (unsaved := lease.unwritten.get("checkpoint")):
            job = replace(job, grants=lease.unwritten.get("grants", lease.record.grants))
            if clean_up(job, unsaved, job_type, self._runner, MAX_SECONDS) is not Cleanup.DONE:
                self._store.change(lease.record, partial(transitions.clean_up_later, run=job, checkpoint=unsaved))

    def _clean_up(self, job: Record, seconds: float) -> None:
        """One that is worth another try is left as it is, and the sweep sends its message again."""
        assert job.checkpoint
        match clean_up(job, job.checkpoint, self._types.of(job), self._runner, seconds):
            case Cleanup.DONE:
                self._store.change(job, partial(transitions.cleaned_up, turn=job.turn))
            case Cleanup.FAILED:
                self._store.change(job, partial(transitions.give_up_cleanup, turn=job.turn))
