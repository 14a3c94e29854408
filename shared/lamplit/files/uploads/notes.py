"""What the current call or run has done with uploads. It is forgotten with that work."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from lamplit.core.work import Work, current_work


@dataclass
class Notes:
    let_go: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """By the id of each file that it took out of a value, that value's owner and claim."""
    dumped: set[str] = field(default_factory=set)
    """The id of each `Upload` that it had access to, and made a dict or JSON of."""
    in_the_checkpoint: set[str] = field(default_factory=set)


_notes: WeakKeyDictionary[Work, Notes] = WeakKeyDictionary()


def current_notes() -> Notes:
    work = current_work.get()
    return _notes.setdefault(work.whole, Notes()) if work else Notes()
