"""One call, or one run of a job, and how long it lasts.

Threads and tasks inherit the context that they were started in, and can outlive it. They all share one `Work`, so when
it ends, it ends for every one of them.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    from lamplit.core.caller import Caller

GRACE_SECONDS = 1.0
"""How long work that was cut off may go on, so that its `finally` blocks can run."""

_RECENT_VALUES = 100

Key = tuple[str, str | None]
"""An item's `pk` and `sk`. With no `sk`, any item in that partition."""


class Overdue(BaseException):
    """The work outlasted its time. Not an `Exception`, so that user code which catches those lets it pass."""


class Fence(NamedTuple):
    """A condition on an item of the table, which holds for as long as the work may write."""

    pk: str
    sk: str
    condition: str
    values: dict[str, object]


class Work:
    """The current work inside its `with` block. It ends with the block, or when its time and grace are used up."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.deadline = time.monotonic() + seconds
        self.grace = min(GRACE_SECONDS, seconds / 2)
        self.caller: Caller | None = None
        self.was_cut_off = False
        """Its time ran out, and it was told to stop. It may go on for its grace."""
        self.on_shortened: Callable[[], None] | None = None
        self.hidden_from_logs: list[object] = []
        """The caller's arguments and answers, which a traceback may quote."""
        self.headers: Iterable[Sequence[bytes]] = ()
        """The request's, for the same reason. They hold its token, or a webhook's signature."""
        self.recently_read: deque[object] = deque(maxlen=_RECENT_VALUES)
        """Stored values, for the same reason."""
        self.last_listed: dict[int, object] = {}
        """Each collection's latest listing, which can be longer than that."""
        self.warnings: list[str] | None = None
        """What the caller must be told along with the result. None where the result has no room for that."""
        self.step: str | None = None
        """Which job this is and how far along, so that a quota knows what a later run repeats. None in a call."""
        self.laps = 0
        """How many of the job's runs changed a value that they had read, and continued with the same checkpoint."""
        self.waits_passed: set[str] = set()
        """Digests of the questions and signals that this run of a job got past since it last made a checkpoint."""
        self.changes: set[Key] = set()
        """Each value, item, job, signal and count that it has written. Running it again might repeat those."""
        self._reads: set[Key] = set()
        self.fence: Fence | None = None
        """For a job, which can be ended from elsewhere."""
        self.grants: dict[str, str] = {}
        """For each connection, the id of the caller's grant that it used, or a job's submitter or earlier runs did."""
        self._acts_for = ("", "")
        """In part of a job that acts for a user or a team: which of the two, and who."""
        self._listings: dict[str, tuple[str, str]] = {}
        """The last of the job's own, of any user's and of any team's: whose it was, and its digest."""
        self._done_at_step: dict[str, Iterator[int]] = {}
        self.has_ended = False
        """Its `with` block was left. It can be over before that: see `is_over`."""

    def __enter__(self) -> Self:
        self._token = current_work.set(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.has_ended = True
        current_work.reset(self._token)

    @property
    def whole(self) -> Work:
        """The call or run itself, also when this is only a part of it."""
        return self

    def is_within(self, other: Work) -> bool:
        return self is other

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def warning(self) -> str:
        """Each of the warnings once, as one text."""
        return " ".join(dict.fromkeys(self.warnings or ()))

    @property
    def has_changed_what_it_read(self) -> bool:
        return any(key in self._reads or (key[0], None) in self._reads for key in self.changes)

    def note_read(self, pk: str, sk: str | None) -> None:
        """Also for what is not there yet, which may tell a job that it is at its start."""
        if self.step:
            self._reads.add((pk, sk))

    def note_listing(self, keys: Iterable[str]) -> None:
        """A job that takes its work from a list does other things when the list has changed."""
        kind, who = self._acts_for
        self._listings[kind] = who, hashlib.sha256(repr(sorted(keys)).encode()).hexdigest()

    def keeps_to(self, connection: str, grant: str) -> bool:
        """Whether this is the first grant that the work used. What it learned in one account is wrong in another."""
        return self.grants.setdefault(connection, grant) == grant

    def repeatable_id(self, action: str) -> str | None:
        """An id for doing `action` now, which is the same when a later run of the job does it again."""
        if self.step is None:
            return None
        kind, who = self._acts_for
        # One team's lists do not count for another, nor one user's, so that a later run may take them in another order.
        listed = [digest for its, (whose, digest) in sorted(self._listings.items()) if its != kind or whose == who]
        place = f"{self.step}#{''.join(listed)}#{who}{action}"
        return f"{place}#{next(self._done_at_step.setdefault(place, itertools.count(1)))}"

    def lap_here(self) -> int:
        """`laps`, or 0 while this run has read no value, since until then it can only repeat the first."""
        return self.laps if self._reads else 0

    def shorten(self, seconds: float) -> None:
        """Cut the work off in `seconds` at the latest. Any thread may call this."""
        self.deadline = min(self.deadline, time.monotonic() + seconds)
        if notify := self.on_shortened:
            notify()

    def cut_off(self) -> None:
        self.was_cut_off = True

    def is_over(self) -> bool:
        # The time counts too, because a process that was paused has had no chance to end the work.
        return self.has_ended or self.seconds_left + self.grace <= 0

    def refuse_if_over(self) -> None:
        if self.is_over():
            from lamplit.core.refusals import WorkEnded  # It loads the SDK, which data loaders do without.

            raise WorkEnded


class PartOfWork(Work):
    """It has a caller of its own, or none. It shares everything else with the work around it, and ends with that."""

    def __init__(self, around: Work, caller: Caller | None) -> None:
        self._around = around
        self.caller = caller
        self.has_ended = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._around, name)

    @property
    def whole(self) -> Work:
        return self._around.whole

    def is_within(self, other: Work) -> bool:
        return self is other or self._around.is_within(other)

    def is_over(self) -> bool:
        return self.has_ended or self._around.is_over()


current_work: ContextVar[Work | None] = ContextVar("lamplit.work", default=None)

instances_at_work: set[object] = set()
"""While there is one, the process is a function, and a thread with no context may belong to any call or job."""


def is_a_stray_thread() -> bool:
    """One that may be working for a call or a job, but was started without its context."""
    has_no_context = current_work not in copy_context() and threading.current_thread() is not threading.main_thread()
    return has_no_context and bool(instances_at_work)


def refuse_a_stray_thread(action: str) -> None:
    if is_a_stray_thread():
        from lamplit.core.refusals import Refusal  # It loads the SDK, which data loaders do without.

        raise Refusal(
            f"This thread cannot {action}, because nothing would stop it when its call or job ends. "
            "Start it with asyncio.to_thread, anyio.to_thread.run_sync or contextvars.copy_context().run.",
            "no_caller",
        )


@contextmanager
def outside_work() -> Iterator[None]:
    """For the kit's own bookkeeping, which must go on after the work that prompted it is over."""
    token = current_work.set(None)
    try:
        yield
    finally:
        current_work.reset(token)
