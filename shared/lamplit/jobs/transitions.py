"""The life of a job, as functions from one record to the next. None of them reads or writes anything.

    queued ──claim──► running ──► succeeded, refused
                       ▲ │ └──ask──► asking
                 claim │ │ retry,      │ answer
                       │ ▼ continue    │
                      waiting ◄────────┘        any of these four ──► failed, cancelled

A job that awaits a signal is `waiting` too, for a turn that the signal can bring forward.

A function returns the record it was given when it does not apply. That makes a late, repeated or duplicated event
harmless, and it is why a final state never changes.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lamplit import clock
from lamplit.files import StoredFile
from lamplit.jobs.config import MAX_LIFETIME
from lamplit.jobs.record import READY, Answer, Payload, Question, Record, State, storable

LEASE = 30
# How late a message may be before it is taken for lost and sent again.
PATIENCE = 60
MAX_PATIENCE = 15 * 60
# SQS delays a message by 15 minutes at most. For a longer wait the sweep sends it, this long before it is due.
MAX_DELAY = 15 * 60
SEND_AHEAD = 10 * 60
MAX_BACK_OFF = 5 * 60
CLEANUP_PERIOD = 60 * 60
# How long a new job waits for a worker that accepts it, in case the API function was deployed first.
DEPLOY_PERIOD = 5 * 60
DEPLOY_PAUSE = 20


# What a message does.


def claim(job: Record, turn: int, holder: str) -> Record:
    if job.turn != turn or job.finished:
        return job
    if job.state not in READY or is_overdue(job):
        return catch_up(job)  # A duplicate, unless the lease or the deadline has run out.
    job = _woken(job)
    # After a fault, the message is the one about trying again.
    return renew(replace(job, state=State.RUNNING, holder=holder, message=None if job.failures else job.message))


def dead_letter(job: Record, turn: int) -> Record:
    if job.is_kits:  # No user could start it again. The sweep sends other messages until its deadline.
        return job
    # A duplicate can die while the original is being worked on.
    in_good_hands = job.state in {State.RUNNING, State.ASKING} and clock.now() < job.due_at
    if job.turn != turn or in_good_hands:
        return job
    return fail(job, "No worker could take it from the queue.")


# What the worker that holds the lease does. `Lease` checks that it still holds it.


def renew(job: Record) -> Record:
    return replace(job, check_at=clock.now() + LEASE)


def succeed(job: Record, result: Payload, file: StoredFile | None) -> Record:
    if job.finished:
        return job
    job = _finish(replace(job, result=result, file=file, checkpoint=None), State.SUCCEEDED)
    return replace(job, message=job.warning, warning=None)


def unknown_type(job: Record) -> Record:
    reason = f"The server no longer offers {job.tool}."
    if job.is_kits:  # Nobody would learn of the loss, and a rollback may be undone.
        return _wait(job, min(max(clock.now() - job.created_at, DEPLOY_PAUSE), DEPLOY_PERIOD), reason)
    return _wait(job, DEPLOY_PAUSE, reason) if _may_be_ahead_of_its_worker(job) else fail(job, reason)


def unfit_for_its_worker(job: Record, reason: str) -> Record:
    return _wait(job, DEPLOY_PAUSE, reason) if _may_be_ahead_of_its_worker(job) else refuse(job, reason)


def refuse(job: Record, reason: str) -> Record:
    return _finish(job, State.REFUSED, reason)


def retry(job: Record, reason: str, after: float | None = None) -> Record:
    failures = job.failures + 1
    if failures >= job.attempts:
        return fail(job, f"Gave up after attempt {failures}. {reason}")
    back_off = min(2 * 4 ** (failures - 1), MAX_BACK_OFF) * random.uniform(0.5, 1)
    job = replace(job, failures=failures, message=storable(f"Trying again. {reason}"))
    return _wait(job, back_off if after is None else after, reason)


def continue_later(job: Record, seconds: float, is_a_lap: bool = False) -> Record:
    return _wait(_continued(replace(job, rounds=job.rounds + 1, laps=job.laps + is_a_lap)), seconds)


def ask(job: Record, questions: Sequence[Question], answer_within: float) -> Record:
    time_left = job.deadline - clock.now()
    job = _with_deadline(_continued(_having_shown(job, questions)), answer_within)
    return replace(job, state=State.ASKING, questions=tuple(questions), time_left=time_left, check_at=job.deadline)


def await_signal(job: Record, name: str, until: float) -> Record:
    seconds, time_left = max(until - clock.now(), 0), job.deadline - clock.now()
    job = replace(job, tenant=job.owner)  # It will wake whether or not a slot is free.
    job = _wait(_with_deadline(_continued(job), seconds + time_left), seconds)
    return job if job.finished else replace(job, awaited=name, is_parked=not job.is_kits, time_left=time_left)


def signalled(job: Record) -> Record:
    """In place of `await_signal`'s record, if the signal came just before that could be stored."""
    return _next_turn(_woken(job), 0)


def wait_in_slot(job: Record) -> Record:
    """In place of `await_signal`'s record, if too many of its owner's jobs are waiting."""
    return replace(job, is_parked=False)


# What a worker does about a finished job's checkpoint.


def cleaned_up(job: Record, turn: int) -> Record:
    return replace(job, checkpoint=None, user=None) if job.needs_cleanup and job.turn == turn else job


def give_up_cleanup(job: Record, turn: int) -> Record:
    return replace(job, gave_up_cleanup=True, user=None) if job.needs_cleanup and job.turn == turn else job


def clean_up_later(job: Record, run: Record, checkpoint: Payload) -> Record:
    """For a checkpoint that `run` made after its job had ended, and could not clean up at once."""
    if not job.finished or job.state is State.SUCCEEDED:
        return job
    return _cleanup_turn(replace(job, checkpoint=checkpoint, user=run.user, grants=run.grants, gave_up_cleanup=False))


# What the user does.


def cancel(job: Record) -> Record:
    return _finish(job, State.CANCELLED)


def cancel_unless_too_late(job: Record) -> Record:
    return cancel(job) if job.is_cancellable else job


def answer(job: Record, answers: Mapping[str, Answer]) -> Record:
    accepted = {question.key: answers[question.key] for question in job.questions if question.key in answers}
    if not accepted:
        return job
    still_open = tuple(question for question in job.questions if question.key not in accepted)
    job = _having_shown(job, job.questions)  # The first release may have asked them, and it notes nothing.
    job = replace(job, answers=job.answers | accepted, questions=still_open)
    return job if still_open else _wait(_with_deadline(job, job.time_left), 0)


# What time and faults do.


def fail(job: Record, reason: str) -> Record:
    return _finish(job, State.FAILED, reason)


def fail_unsent(job: Record) -> Record:
    # The message may have got through although its sending seemed to fail.
    return fail(job, "It could not be queued. Try again.") if job.state is State.QUEUED else job


def is_overdue(job: Record) -> bool:
    return not job.finished and clock.now() >= job.deadline


def catch_up(job: Record) -> Record:
    """Step in for whatever should have happened by now."""
    now = clock.now()
    if now < job.due_at:
        return job
    if is_overdue(job):
        asking = job.state is State.ASKING
        return fail(job, "Its question was not answered in time." if asking else "It did not finish by its deadline.")
    if job.state is State.RUNNING:
        return retry(job, "The worker stopped unexpectedly.")
    if now >= job.deadline:
        return give_up_cleanup(job, job.turn)
    # A new time to check sends the message again. The waits grow, so that a long queue is not flooded with copies.
    patience = min(max(now - job.run_at, PATIENCE), MAX_PATIENCE)
    return replace(job, check_at=max(now, job.run_at) + patience)


def end_of_life(job: Record) -> float:
    return (job.verified_at or job.created_at) + MAX_LIFETIME


def check_time(run_at: float) -> float:
    """When the sweep first looks at a turn: once its message is late, or in time to send one that SQS cannot delay."""
    return run_at + PATIENCE if run_at - clock.now() <= MAX_DELAY else run_at - SEND_AHEAD


def _may_be_ahead_of_its_worker(job: Record) -> bool:
    has_run = job.continuations or job.failures or job.checkpoint
    return not has_run and clock.now() < job.created_at + DEPLOY_PERIOD


def _continued(job: Record) -> Record:
    return replace(job, continuations=job.continuations + 1, failures=0)


def _having_shown(job: Record, questions: Sequence[Question]) -> Record:
    return replace(job, shown=job.shown | {question.key: question.digest for question in questions})


def _woken(job: Record) -> Record:
    return replace(_with_deadline(job, job.time_left), awaited=None, is_parked=False) if job.awaited else job


def _with_deadline(job: Record, seconds: float) -> Record:
    return replace(job, deadline=min(clock.now() + seconds, end_of_life(job)))


def _wait(job: Record, seconds: float, reason: str = "") -> Record:
    if clock.now() + seconds >= job.deadline:
        return fail(job, f"It could not continue before its deadline. {reason}".rstrip())
    return _next_turn(replace(job, state=State.WAITING), seconds)


def _next_turn(job: Record, seconds: float) -> Record:
    run_at = clock.now() + seconds
    return replace(job, turn=job.turn + 1, run_at=run_at, check_at=check_time(run_at))


def _finish(job: Record, state: State, error: str | None = None) -> Record:
    if job.finished:
        return job
    now = clock.now()
    job = replace(job, state=state, error=storable(error), expires_at=math.ceil(now + job.keep))
    job = replace(job, awaited=None, is_parked=False, listings={})
    job = replace(job, arguments=None, questions=(), answers={}, shown={}, progress=None, message=None)
    return replace(job, user=None) if job.checkpoint is None else _cleanup_turn(job)


def _cleanup_turn(job: Record) -> Record:
    """The checkpoint may name outside work that is still going on. A worker gets one more turn, to stop it."""
    job = replace(job, tenant=job.tenant or job.owner)  # Its slot is free, so no limit holds back its owner's cleanups.
    return _next_turn(replace(job, deadline=clock.now() + CLEANUP_PERIOD), 0)
