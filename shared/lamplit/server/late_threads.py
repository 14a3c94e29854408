"""Measures what threads compute after their call's time limit. One that waits is harmless; these slow every call."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from lamplit.core.work import Work, current_work

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class _Run:
    work: Work
    clock: int
    first_late_reading: float = 0


_runs: set[_Run] = set()


def measured(fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Calls `fn` in this thread."""
    if not (work := current_work.get()) or not hasattr(time, "pthread_getcpuclockid"):
        return fn(*args, **kwargs)
    _runs.add(run := _Run(work, time.pthread_getcpuclockid(threading.get_ident())))
    try:
        return fn(*args, **kwargs)
    finally:
        _runs.discard(run)


def has_threads_at_work() -> bool:
    return bool(_runs)


def late_cpu_seconds() -> float:
    """Of those that are still running, each from when this first found it late."""
    total = 0.0
    for run in _runs.copy():
        if run.work.seconds_left <= 0:
            with suppress(OSError):  # The thread has just ended.
                reading = time.clock_gettime(run.clock)
                run.first_late_reading = run.first_late_reading or reading
                total += reading - run.first_late_reading
    return total
