"""Writes that count only while the current job is still its worker's.

The worker's heartbeat hears of a cancellation up to a second late, and by then the job could undo a later save. So the
same transaction checks the job's record.
"""

from lamplit.core.refusals import WorkEnded
from lamplit.core.work import current_work
from lamplit.storage.table import ConditionFailed, Table
from lamplit.storage.writes import Check, Put, Write, key_of


def transact_while_held(table: Table, *writes: Write) -> None:
    try:
        table.transact(*writes, *_checks_of_the_hold())
    except ConditionFailed as failure:
        if any(position >= len(writes) for position in failure.failed):
            raise WorkEnded from None
        raise
    _note_change(writes[0])


def write_while_held(table: Table, put: Put) -> None:
    """Outside a job it is a plain write, at half the price of a transaction."""
    if _checks_of_the_hold():
        transact_while_held(table, put)
    else:
        table.write(put)
        _note_change(put)


def _note_change(write: Write) -> None:
    if work := current_work.get():
        work.changes.add(key_of(write))


def _checks_of_the_hold() -> list[Check]:
    work = current_work.get()
    return [Check(*work.fence)] if work and work.fence else []
