"""Under an ASGI server, breaks into an async tool that is still blocking the event loop when its time is up."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lamplit.core.settings import settings
from lamplit.core.work import Overdue, current_work
from lamplit.http.shared_process import CLOSING_SECONDS, stop_the_process
from lamplit.http.watchdog import watchdog
from lamplit.server.lifespan import current_lifespan

_TICK_SECONDS = 0.5


@contextmanager
def interrupting_overdue_calls(loop: asyncio.AbstractEventLoop, timeout: float) -> Iterator[None]:
    """While the loop turns it keeps putting the alarm off, so a healthy process never gets the signal.

    A callback, or a task that a call left behind, may block for half of `timeout` at a time. Other calls get the rest.
    A task of the lifespan's may block for all of it. Only a fresh start would bring that task back.
    """
    has_signals = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if not has_signals or signal.getsignal(signal.SIGALRM) != signal.SIG_DFL:  # The process is not only the kit's.
        yield
        return

    blocked_for = by_the_lifespan = 0.0

    def interrupt(*_: object) -> None:
        nonlocal blocked_for, by_the_lifespan
        watchdog.put_off()
        blocked_for += _TICK_SECONDS
        # A signal's handler runs in the context of the code that it interrupts.
        by_the_lifespan = by_the_lifespan + _TICK_SECONDS if current_lifespan.get() else 0
        if by_the_lifespan >= timeout:
            loop.call_soon_threadsafe(stop_the_process, "a task of the lifespan's blocked the event loop", timeout)
            raise Overdue
        if not (part := current_work.get()):
            return
        if (work := part.whole).has_ended or not asyncio.current_task(loop):
            if blocked_for >= timeout / 2:
                raise Overdue
        elif work.seconds_left + work.was_cut_off * work.grace < 0:
            work.cut_off()
            raise Overdue

    async def keep_putting_off() -> None:
        nonlocal blocked_for, by_the_lifespan
        while signal.getsignal(signal.SIGALRM) is interrupt:  # With no handler, the alarm would end the process.
            blocked_for = by_the_lifespan = 0
            signal.setitimer(signal.ITIMER_REAL, 2 * _TICK_SECONDS, _TICK_SECONDS)
            watchdog.put_off()
            await asyncio.sleep(_TICK_SECONDS)
        watchdog.stop()

    signal.signal(signal.SIGALRM, interrupt)
    if not settings().on_lambda:  # Lambda pauses a process between calls, and ends one that hangs by itself.
        watchdog.start(timeout + CLOSING_SECONDS)
    ticking = loop.create_task(keep_putting_off())
    try:
        yield
    finally:
        ticking.cancel()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        watchdog.stop()
