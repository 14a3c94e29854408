"""Breaks into an async function that blocks the event loop, and with it the loop's own timers."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lamplit.core.work import Overdue, Work, current_work
from lamplit.server.lifespan import current_lifespan

_SHORTEST_SECONDS = 0.01


@contextmanager
def interrupting(work: Work, *, supervising: asyncio.Task[Any]) -> Iterator[None]:
    """Raises `Overdue` in whichever task is running past the deadline, other than the one that supervises.

    A task or a callback that earlier work left behind may block for half of the time. This work gets the rest.
    """
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return

    # It repeats, because a bare `except:` in a retry loop swallows it.
    every = max(work.grace / 4, _SHORTEST_SECONDS)
    setting, is_needed = threading.Lock(), True

    loop = supervising.get_loop()
    last_seen: asyncio.Task[Any] | None = None
    turns_awaited: list[None] = []

    def interrupt(*_: object) -> None:
        nonlocal last_seen
        task = asyncio.current_task(loop)
        # A callback has no task to know it by, so it counts as blocking if the loop has not turned since the last beat.
        is_blocking, last_seen = task is last_seen and bool(task or turns_awaited), task
        turns_awaited.append(None)
        loop.call_soon_threadsafe(turns_awaited.clear)
        if task is supervising:
            return
        is_in_grace = work.was_cut_off and work.seconds_left + work.grace > 0
        if task and not is_in_grace and work.seconds_left + every / 2 < 0:  # The loop's timer has had its chance.
            work.was_cut_off = True
            if lifespan := current_lifespan.get():
                lifespan.has_lost_a_task = True
            raise Overdue
        # A signal's handler runs in the context of the code that it interrupts.
        if is_blocking and (started_by := current_work.get()) and started_by.whole.has_ended:
            raise Overdue

    def set_timer() -> Any:
        with setting:  # Another thread can call this, and a timer that is set too late would end the process.
            left = max(work.seconds_left, 0)
            half = left - left / 2 // every * every  # A whole number of beats before the deadline.
            return is_needed and signal.setitimer(signal.ITIMER_REAL, half + every, every)

    earlier_handler, earlier_timer = signal.signal(signal.SIGALRM, interrupt), set_timer()
    work.on_shortened = set_timer
    try:
        yield
    finally:
        with setting:
            is_needed = False
            signal.setitimer(signal.ITIMER_REAL, *earlier_timer)
        signal.signal(signal.SIGALRM, earlier_handler)
