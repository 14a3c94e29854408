"""What a user is asked before the figures change."""

from collections.abc import Sequence
from decimal import Decimal

from lamplit import Job
from lamplit_app.revenue.loading.questions import quoted
from lamplit_app.revenue.loads.models import Changes, Confirmation, QuarterChange
from lamplit_app.revenue.quarters import label_of

KEY = "confirm"
_NOTES_AT_EACH_END = 25


def agrees_to_load(job: Job, changes: Changes, notes: Sequence[str]) -> bool:
    totals = [_line(each, changes) + " (incomplete)" * each.partial for each in changes.quarters]
    if (more := len(notes) - 2 * _NOTES_AT_EACH_END) > 1:  # The last ones say what happens to the stored data.
        notes = [*notes[:_NOTES_AT_EACH_END], f"And {more} more notes.", *notes[-_NOTES_AT_EACH_END:]]
    question = f"Load {quoted(changes.file_name)} for everyone who sees these figures?"
    return _agrees(job, [question, *totals, *notes])


def agrees_to_undo(job: Job, changes: Changes | None) -> bool:
    if changes is None:
        return _agrees(job, ["Undo the last load, for everyone who sees these figures?"])
    totals = [_line(each, changes, undoing=True) for each in changes.quarters]
    return _agrees(
        job, [f"Undo the load of {quoted(changes.file_name)}, for everyone who sees these figures?", *totals]
    )


def _agrees(job: Job, lines: Sequence[str]) -> bool:
    answer = job.ask(KEY, "\n".join(lines), Confirmation)
    return answer is not None and answer.confirmed


def _line(change: QuarterChange, changes: Changes, *, undoing: bool = False) -> str:
    before = _amount(change.before, changes.currency_before or changes.currency)
    after = _amount(change.after, changes.currency)
    was, becomes = (after, before) if undoing else (before, after)
    return f"{label_of(change.quarter)}: from {was} to {becomes}"


def _amount(total: Decimal | None, currency: str | None) -> str:
    return "no data" if total is None else f"{total:,f} {currency or ''}".strip()
