"""Job records in the table.

A record is written whole, and only if it is still the one that was read. What must agree with it, such as the count of
its owner's slots, changes in the same transaction.
"""

import math
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from lamplit import clock
from lamplit.core.refusals import Refusal
from lamplit.core.work import Fence
from lamplit.jobs import due, queue, slots, transitions
from lamplit.jobs.config import MAX_LIFETIME, JobConfig
from lamplit.jobs.mailbox import Mailbox
from lamplit.jobs.record import JOB_ID, Record, State, partition_of
from lamplit.jobs.record import JOBS as JOBS
from lamplit.jobs.slots import SLOTS as SLOTS
from lamplit.server.quotas import RateLimit
from lamplit.storage import ConditionFailed, Delete, Item, Put, Table, Update
from lamplit.storage.allowance import SMALLEST_SHARE, Allowance
from lamplit.storage.fence import transact_while_held, write_while_held
from lamplit.storage.writes import ABSENT
from lamplit.telemetry import report

Transition = Callable[[Record], Record]
CallWorkers = Callable[[Sequence[Record]], object]

IS_NEW = "attribute_not_exists(#pk)"
IS_NOT_STARTED = ABSENT
IS_UNCHANGED = "#revision = :revision"
HAS_EXPIRED = "#expires_at <= :now"

_KNOWN_FIELDS = frozenset(field.name for field in fields(Record))
# The first release drops the fields that it does not know. So `shown` is stored among the answers, which it keeps.
_SHOWN = "lamplit/shown"


class UnknownJob(Refusal):
    def __init__(self) -> None:
        super().__init__("No job has this id. It may have expired.", "unknown_job")


class NoFreeSlot(Exception):
    def __init__(self, running: int) -> None:
        self.running = running


class Store:
    def __init__(
        self, table: Table, config: JobConfig, announce: Callable[[Record, Record], None] | None = None
    ) -> None:
        """`announce` gets a job before and after each change. By default it is logged."""
        self.table = table
        self._announce = announce or _log
        self._config = config
        self._allowance = Allowance("jobs", f"your {config.noun}s", config.daily_bytes, is_daily=True)
        self.sequels: list[Callable[[Record, Record], Record]] = []
        """Each gets a user's job before and after its end, and gives a job of the kit's to create in the same write."""

    def get(self, owner: str, job_id: str, is_kits: bool = False) -> Record:
        is_an_id = JOB_ID.fullmatch(job_id)
        return record_in(self.table.get(partition_of(owner, job_id, is_kits), job_id) if is_an_id else None)

    def newest(self, owner: str, after: str | None, limit: int) -> list[Record]:
        return [record_in(item) for item in self.table.query(JOBS + owner, descending=True, after=after, limit=limit)]

    def starting_with(self, owner: str, id_start: str) -> list[Record]:
        return [record_in(item) for item in self.table.query(JOBS + owner, prefix=id_start)]

    def running(self, owner: str) -> int:
        return slots.running_in(self.table.get(*slots.key(owner)))

    def due(self, shard: str) -> list[tuple[str, str]]:
        return due.keys_due(self.table, shard)

    def mailbox(self, job_key: str) -> Mailbox:
        return Mailbox(self.table, job_key)

    def check_room(self, owner: str, size: int, rate: RateLimit | None) -> None:
        """Raise what `create` would now."""
        taken, used = slots.key(owner), self._allowance.key(owner)
        found = {
            (item["pk"], item["sk"]): item
            for item in self.table.get_many([taken, used, *([rate.key()] if rate else [])])
        }
        if (running := slots.running_in(found.get(taken))) >= self._config.limit:
            raise NoFreeSlot(running)
        self._allowance.check(found.get(used), size)
        if rate and not rate.left_in(count := found.get(rate.key())):
            raise rate.refusal(count)

    def create(self, job: Record, size: int, rate: RateLimit | None) -> Record:
        """`size` is that of its arguments."""
        job, take_slot = _revised(job), slots.taking(job.owner, self._config.limit)
        take_space = self._allowance.claim(job.owner, max(size, SMALLEST_SHARE))
        try:
            transact_while_held(
                self.table, Put(_item(job), IS_NEW), take_slot, take_space, *([rate.taking(1)] if rate else [])
            )
        except ConditionFailed as refusal:
            # Ids never repeat, so if this one is there already, an earlier try worked and only its reply was lost.
            if 0 in refusal.failed:
                return job
            if rate and 3 in refusal.failed:
                raise rate.refusal(refusal.failed[3]) from None
            raise (
                NoFreeSlot(slots.running_in(refusal.current)) if 1 in refusal.failed else self._allowance.refusal()
            ) from None
        return job

    def create_kits(self, job: Record) -> None:
        """Create one of the kit's jobs and call a worker, unless a job has its id."""
        job = _revised(job)
        try:
            write_while_held(self.table, Put(_item(job), IS_NOT_STARTED))
        except ConditionFailed as refusal:
            if record_in(refusal.current).revision != job.revision:
                return
        queue.call_workers([job])

    def change(self, job: Record, transition: Transition, call_workers: CallWorkers = queue.call_workers) -> Record:
        """Apply `transition` to the job as it is stored, and return the job as it then stands.

        `job` may be out of date: a refused write brings back the current record, and the transition gets that.
        A crash after the write loses nothing that the sweep does not make up for.
        """
        while (changed := transition(job)) is not job:
            changed = _revised(changed)
            has_ended = changed.finished and not job.finished and not job.is_kits
            sequels = [_revised(make(job, changed)) for make in self.sequels if has_ended]
            try:
                changed = self._replace(job, changed, sequels)
            except ConditionFailed as refusal:
                current = record_in(refusal.current)
                # Our own revision means that an earlier try worked and only its reply was lost.
                if current.revision != changed.revision:
                    job = current
                    continue
                changed = current
            self._announce(job, changed)
            has_new_turn = changed.needs_worker and (changed.turn, changed.check_at) != (job.turn, job.check_at)
            call_workers([changed, *sequels] if has_new_turn and not _ends_under_a_worker(job, changed) else sequels)
            return changed
        return job

    def delete_expired(self, pk: str, job_id: str) -> None:
        self.table.write(Delete(pk, job_id, f"{IS_NEW} OR {HAS_EXPIRED}"))

    def _replace(self, before: Record, after: Record, sequels: list[Record]) -> Record:
        """Returns what was written. That is another record only for a job that could not begin to wait as asked."""
        item = _item(after, leaves_no_objects=_leaves_no_objects(before, after))
        put = Put(item, IS_UNCHANGED, {"revision": before.revision})
        mail = [] if before.finished else self.mailbox(after.key).following(before, after)
        others = [*mail, *slots.moving(before, after, self._config.waiting_limit), *self._count_result(before, after)]
        if not others:
            self.table.write(put)
            return after
        try:
            self.table.transact(put, *others, *(Put(_item(sequel)) for sequel in sequels))
        except ConditionFailed as refusal:
            if 0 in refusal.failed:
                raise
            instead = transitions.signalled if 1 in refusal.failed else transitions.wait_in_slot
            return self._replace(before, instead(after), sequels)
        return after

    def _count_result(self, before: Record, job: Record) -> list[Update]:
        size = sum(kept.size for kept in (job.file, job.result, job.checkpoint) if kept)
        has_ended = job.finished and not before.finished and not job.is_kits
        return [self._allowance.count(job.owner, size)] if size > SMALLEST_SHARE and has_ended else []


def still_held(job: Record) -> Fence:
    """The condition that this running job has not ended, or gone to another worker."""
    return Fence(job.partition, job.id, "#holder = :holder", {"holder": job.holder})


def _ends_under_a_worker(before: Record, after: Record) -> bool:
    """That worker calls for the cleanup once the body has stopped, which could otherwise still add to what it undid."""
    return after.finished and before.state is State.RUNNING and clock.now() < before.check_at


def _log(before: Record, after: Record) -> None:
    if after.finished and not before.finished:
        # Past its first clause, and in a refusal, the reason is in the job's own words, which can quote arguments.
        reason = re.split("[.:] ", after.error)[0] if after.error and after.state is State.FAILED else None
        about: dict[str, Any] = before.log_fields | {"state": after.state}  # Only `before` still has the user.
        report("job ended", {f"Jobs{after.state.title()}": 1}, reason=reason, **about)
    elif after.gave_up_cleanup and not before.gave_up_cleanup:
        where = f"The checkpoint is in the table, under {after.partition} and the job's id, until the job expires."
        report("job needs cleaning up by hand", {"CleanupsFailed": 1}, reason=where, **before.log_fields)
    elif after.failures > before.failures:
        report("job will be retried", {"JobsRetried": 1}, **after.log_fields)


def _revised(job: Record) -> Record:
    return replace(job, revision=secrets.token_hex(8), updated_at=clock.now())


def _leaves_no_objects(before: Record, after: Record) -> bool:
    """Whether the job has succeeded in its only run without using the bucket, so that the sweep need not see to it."""
    stored = (before.arguments, before.checkpoint, after.result)
    has_objects = after.file or any(payload and payload.key for payload in stored)
    return after.state is State.SUCCEEDED and after.turn == 0 and not has_objects


def _item(job: Record, *, leaves_no_objects: bool = False) -> Item:
    # A value of the wrong type would make a record that cannot be read back, and so could never free its slot.
    record = _codec().dump_python(job, mode="json", exclude={"unknown"}, exclude_defaults=True, warnings="error")
    if shown := record.pop("shown", None):
        record.setdefault("answers", {})[_SHOWN] = shown
    item = {
        "pk": job.partition,
        "sk": job.id,
        "revision": job.revision,
        "holder": job.holder if job.state is State.RUNNING else None,
        "record": to_json(job.unknown | record).decode(),
        "expires_at": job.expires_at,
    }
    if job.finished and not job.needs_cleanup:
        return item if job.is_kits or leaves_no_objects else item | {"due_shard": due.KEPT, "due_at": job.expires_at}
    if job.is_kits:  # An app that drops the feature no longer sweeps these, so they expire by themselves.
        item["expires_at"] = job.expires_at or math.ceil(job.created_at + MAX_LIFETIME + job.keep)
    return item | due.position(due.KITS if job.is_kits else due.WATCHED, job.due_at, job.id)


def record_in(item: Item | None) -> Record:
    if item is None:
        raise UnknownJob
    stored = from_json(item["record"])
    unknown = {name: value for name, value in stored.items() if name not in _KNOWN_FIELDS}
    shown = stored.get("answers", {}).pop(_SHOWN, {})
    return _codec().validate_python(stored | {"shown": shown, "unknown": unknown})


@cache
def _codec() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
