"""The item that holds one job's signals. It is found by `job.key` alone, so a signal can come before its wait.

It also says who waits for what, and whether that job's slot was freed. The first release drops such things from a
job's record, and never touches this item.
"""

import hashlib
import json
import math
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from lamplit import clock
from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.jobs import due, slots
from lamplit.jobs.config import MAX_LIFETIME
from lamplit.jobs.queue import Message
from lamplit.jobs.record import Record
from lamplit.jobs.transitions import PATIENCE
from lamplit.storage import ConditionFailed, Item, Put, Table, Update
from lamplit.storage.fence import transact_while_held

SIGNALS = "signals#"
MAX_BYTES = 300_000
_SMALLEST_SHARE = 1000

IS_FIRST = "attribute_not_exists(#{payload})"
HAS_NOT_COME = "attribute_not_exists(#{payload})"
_IS_OPEN = "attribute_not_exists(#closed)"
_HAS_ROOM = "(attribute_not_exists(#bytes) OR #bytes <= :room)"
_DUE = "#due_shard = :due_shard, #due_at = :due_at"
_TOUCHED = "#revision = :revision, #expires_at = :expires_at"


def address(job_key: str) -> tuple[str, str]:
    return SIGNALS + job_key, "signals"


@dataclass(frozen=True)
class Contents:
    """A mailbox as it was read."""

    item: Item

    def has(self, name: str) -> bool:
        return _attribute("payload", name) in self.item

    def payload(self, name: str) -> Any:
        return json.loads(self.item[_attribute("payload", name)])["payload"]

    def waiting_since(self, name: str) -> int | None:
        return self.item.get(_attribute("since", name))

    def longest_time_out(self, name: str) -> int:
        """The `timeout` of the longest wait for this signal that has run out, or 0."""
        return int(self.item.get(_attribute("timed_out", name), 0))

    @property
    def waiter(self) -> Message | None:
        """The message that would wake the job."""
        return Message.model_validate_json(self.item["waiter"]) if "waiter" in self.item else None

    @property
    def can_wake(self) -> bool:
        return "awaited" in self.item and self.has(self.item["awaited"])


@dataclass(frozen=True)
class Mailbox:
    table: Table
    job_key: str

    def read(self) -> Contents:
        return Contents(self.table.get(*address(self.job_key)) or {})

    def deliver(self, name: str, text: str) -> Contents:
        """The first signal of a name counts. It also calls the sweep, in case the job is not woken after this."""
        payload, size = _attribute("payload", name), max(len(text.encode()), _SMALLEST_SHARE)
        expression = f"SET #{payload} = :text, {_DUE}, {_TOUCHED} ADD #bytes :size"
        condition = f"{_IS_OPEN} AND {IS_FIRST.format(payload=payload)} AND {_HAS_ROOM}"
        values = {"text": text, "size": size, "room": MAX_BYTES - size, **self._due(clock.now() + PATIENCE)}
        try:
            return self._written(self._update(expression, condition, values))
        except ConditionFailed as refusal:
            contents = Contents(refusal.current or {"closed": True})
        if "closed" in contents.item or contents.has(name):
            return contents
        raise Refusal(f"All of one job's signals together can take {MAX_BYTES:,} bytes.", "too_large")

    def note_time_out(self, name: str, timeout: int) -> Contents:
        """So that every later run takes the same turn. If the signal has just come, it counts instead."""
        timed_out = _attribute("timed_out", name)
        condition = HAS_NOT_COME.format(payload=_attribute("payload", name))
        with suppress(ConditionFailed):
            note = self._update(f"SET #{timed_out} = :timeout, {_TOUCHED}", condition, {"timeout": timeout})
            transact_while_held(self.table, note)
        return self.read()

    def take_back_slot(self, contents: Contents) -> None:
        """For a job that is known not to be parked. If the mailbox says it is, the first release has changed it."""
        if "parked" in contents.item and (waiter := contents.waiter):
            unpark = self._update("REMOVE #parked", "#parked = :turn", {"turn": contents.item["parked"]})
            with suppress(ConditionFailed):
                transact_while_held(self.table, unpark, slots.taking_back(waiter.owner))

    def look_again(self, contents: Contents, at: float | None) -> None:
        """Say when the sweep comes next, if ever, unless the mailbox has changed since it was read."""
        expression = f"SET {_DUE}" if at else "REMOVE #due_shard, #due_at"
        values = {"read": contents.item["revision"], **(self._due(at) if at else {})}
        with suppress(ConditionFailed):
            self.table.write(self._update(expression, "#revision = :read", values))

    def following(self, before: Record, after: Record) -> list[Put | Update]:
        """The write that goes with this change to the job. That of a new wait fails if its signal has come."""
        if after.finished:
            return [self.closing()] if before.has_mailbox or after.has_mailbox else []
        if after.awaited == before.awaited:
            return []
        if after.awaited is None:
            return [self._update(f"SET {_TOUCHED} REMOVE #waiter, #awaited, #parked, #due_shard, #due_at", None, {})]
        since = _attribute("since", after.awaited)
        changes = f"#waiter = :waiter, #awaited = :name, #{since} = if_not_exists(#{since}, :now), {_DUE}, {_TOUCHED}"
        values = {"waiter": Message.for_job(after).body, "name": after.awaited, "turn": after.turn}
        return [
            self._update(
                f"SET {changes}, #parked = :turn" if after.is_parked else f"SET {changes}",
                HAS_NOT_COME.format(payload=_attribute("payload", after.awaited)),
                values | self._due(after.run_at + PATIENCE),
            )
        ]

    def closing(self) -> Put:
        """Drops the payloads, and any that come later."""
        pk, sk = address(self.job_key)
        return Put({"pk": pk, "sk": sk, "closed": True, **_touched()})

    def _written(self, update: Update) -> Contents:
        if (work := current_work.get()) and work.fence:  # A job's write needs a transaction, which returns no item.
            transact_while_held(self.table, update)
            return self.read()
        return Contents(self.table.write(update) or {})

    def _update(self, expression: str, condition: str | None, values: Item) -> Update:
        return Update(*address(self.job_key), expression, condition, values | _touched())

    def _due(self, at: float) -> Item:
        # The first release's sweep looks at each of these in vain. In this part, that holds up none of its rescues.
        return due.position(due.KEPT, at, self.job_key)


def _attribute(kind: str, name: str) -> str:
    return f"{kind}_{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def _touched() -> Item:
    return {"revision": secrets.token_hex(8), "expires_at": math.ceil(clock.now() + MAX_LIFETIME)}
