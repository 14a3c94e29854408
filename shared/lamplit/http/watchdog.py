"""Ends a process whose main thread cannot run. A thread that keeps the GIL lets no signal's handler run either."""

import faulthandler
import os
import threading

from lamplit.server.late_threads import has_threads_at_work

_STANDARD_ERROR = 2


class _Watchdog:
    """Each call runs in its `with` block. Its timer needs no GIL, and a process has only one.

    The timer cannot tell a stuck process from a paused one, so it is set only while a call or its thread is running.
    """

    def __init__(self) -> None:
        self._seconds: float | None = None
        self._calls = 0
        self._is_set = False
        self._in_use = threading.Lock()

    def __enter__(self) -> None:
        self._calls += 1
        if not self._is_set:
            self.put_off()

    def __exit__(self, *exc_info: object) -> None:
        self._calls -= 1

    def start(self, seconds: float) -> None:
        self._seconds = seconds

    def stop(self) -> None:
        self._seconds = None
        self._clear()

    def put_off(self) -> None:
        # A signal's handler must not wait. Whoever has the lock puts the timer off when they are done.
        if not self._in_use.acquire(blocking=False):
            return
        try:
            if self._seconds and (self._calls or has_threads_at_work()):
                self._is_set = True
                faulthandler.dump_traceback_later(self._seconds, file=_STANDARD_ERROR, exit=True)
            else:
                self._clear()
        finally:
            self._in_use.release()

    def before_fork(self) -> None:
        """A child does not get the timer's thread, and would wait for it for ever. Other threads run until the fork."""
        self._in_use.acquire()
        self._clear()

    def in_parent(self) -> None:
        self._in_use.release()
        self.put_off()

    def in_child(self) -> None:
        self._seconds = None
        self._in_use.release()

    def _clear(self) -> None:
        if self._is_set:  # Otherwise the timer may be someone else's, such as pytest's.
            self._is_set = False
            faulthandler.cancel_dump_traceback_later()


watchdog = _Watchdog()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=watchdog.before_fork, after_in_parent=watchdog.in_parent, after_in_child=watchdog.in_child
    )
