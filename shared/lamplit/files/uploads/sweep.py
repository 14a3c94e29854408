"""Deletes the uploads that nothing keeps any more. The values and jobs themselves are the truth about that."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from lamplit import clock
from lamplit.files.uploads.config import SMALLEST_CHARGE, UploadConfig
from lamplit.files.uploads.holds import Holds
from lamplit.files.uploads.intake import allowance
from lamplit.files.uploads.record import DAY, FILE, HOUR, SETTLING_SECONDS, SHARD, Record
from lamplit.storage import ConditionFailed, Delete, Item, Table, Update
from lamplit.storage.table import TRANSACTION_WRITES
from lamplit.telemetry import report

RECHECK_SECONDS = 30 * DAY
"""A collection says when it lets go of a file. This is for a value that went some other way."""

_LOOK_ONCE_SETTLED = "SET #due_at = #settles_at, #look_at = #settles_at"
_LOOK_LATER = "SET #due_at = :next, #charged = :charged REMOVE #look_at"
_IS_UNTOUCHED = "#due_at = :due_at AND #settles_at = :settles_at"


@dataclass(frozen=True)
class Sweep:
    table: Table
    delete_all: Callable[[str, str | None], object]
    """Deletes the objects under a prefix, but for one key."""

    def run(self, seconds: float) -> None:
        stop_at = time.monotonic() + seconds
        for keys in self.table.due(SHARD, int(clock.now())):
            if time.monotonic() > stop_at:
                return
            try:
                if (item := self.table.get(keys["pk"], FILE)) and item["due_at"] <= clock.now():
                    self._look_at(Record.in_item(item))
            except ConditionFailed:
                continue  # Someone has just used it, which brings another look.
            except Exception as error:  # One upload's trouble must not keep the rest waiting.
                report("upload not swept", error=error)

    def remove(self, upload: Record, *, refund: bool = True) -> None:
        """First nothing can take hold of it. Its record goes last, so that an interrupted removal is taken up again."""
        values = vars(upload) | {"yes": True}
        self.table.write(Update(upload.pk, FILE, "SET #is_going = :yes", _IS_UNTOUCHED, values))
        for prefix in upload.prefixes:
            self.delete_all(prefix, None)
        for hold in Holds(self.table).of(upload):
            self.table.write(Delete(hold["pk"], hold["sk"]))
        with suppress(ConditionFailed):  # Another sweep was quicker.
            delete = Delete(upload.pk, FILE, "attribute_exists(#pk)")
            self.table.transact(delete, *_refund(upload, upload.charged if refund else 0))

    def _look_at(self, upload: Record) -> None:
        now = clock.now()  # Only what had settled before the reads can be judged by them.
        holds = list(Holds(self.table).of(upload))
        in_force = {hold["sk"]: hold for hold in Holds(self.table).in_force(upload, holds)}
        may_be_in_use = now < max(upload.settles_at, upload.loose_until + SETTLING_SECONDS)
        if upload.is_going or not (in_force or may_be_in_use):
            return self.remove(upload)
        self._drop([hold for hold in holds if hold["sk"] not in in_force and hold["settles_at"] <= now])
        if now < upload.settles_at:
            return self.table.transact(Update(upload.pk, FILE, _LOOK_ONCE_SETTLED, "attribute_exists(#pk)"))
        for prefix in upload.prefixes:
            self.delete_all(prefix, upload.key)
        charged = max(upload.size, SMALLEST_CHARGE)
        values = vars(upload) | {"next": _next_look(upload, list(in_force.values())), "charged": charged}
        later = Update(upload.pk, FILE, _LOOK_LATER, _IS_UNTOUCHED, values)
        return self.table.transact(later, *_refund(upload, upload.charged - charged))

    def _drop(self, holds: list[Item]) -> None:
        deletes = [Delete(hold["pk"], hold["sk"], "#settles_at = :settles_at", hold) for hold in holds]
        for start in range(0, len(deletes), TRANSACTION_WRITES):
            self.table.transact(*deletes[start : start + TRANSACTION_WRITES])


def _next_look(upload: Record, in_force: list[Item]) -> int:
    """A job does not say when it ends, so one is watched."""
    if not in_force:
        return upload.loose_until + SETTLING_SECONDS
    return int(clock.now()) + (HOUR if any(hold["is_job"] for hold in in_force) else RECHECK_SECONDS)


def _refund(upload: Record, size: int) -> list[Update]:
    return [allowance(UploadConfig()).count(upload.owner, -size)] if upload.owner and size else []
