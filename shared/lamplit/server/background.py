"""Keeps track of what calls leave running on the event loop's threads and in its tasks."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import partial
from typing import Any, TypeVar

from lamplit.core.work import PartOfWork, Work, current_work
from lamplit.server.late_threads import measured
from lamplit.server.lifespan import current_lifespan
from lamplit.telemetry import report_without_message

T = TypeVar("T")

MAX_THREADS = 512


class Threads(ThreadPoolExecutor):
    """For `asyncio.to_thread` and `run_in_executor`. Python's default has only a few, and a stuck one never returns."""

    def __init__(self) -> None:
        super().__init__(max_workers=MAX_THREADS, thread_name_prefix="lamplit")
        self._started_by: dict[Future[Any], Work] = {}

    @property
    def lingering(self) -> int:
        """How many are still busy for work that is over."""
        return sum(work.has_ended for work in list(self._started_by.values()))

    def are_overdue(self, count: int) -> bool:
        """Whether this many are still busy after their call's time limit, even if the call itself ended in time."""
        started = self._started_by
        return len(started) >= count and sum(work.seconds_left <= 0 for work in list(started.values())) >= count

    def take_over(self, loop: asyncio.AbstractEventLoop) -> None:
        loop.set_default_executor(self)
        if loop.get_exception_handler() is None:
            loop.set_exception_handler(_log_background_failure)
        if threading.excepthook is threading.__excepthook__:
            threading.excepthook = _log_thread_failure

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if (work := current_work.get()) is None:
            if current_lifespan.get():  # Without its context, the thread could be one that a call left behind.
                return super().submit(copy_context().run, partial(fn, *args, **kwargs))
            return super().submit(fn, *args, **kwargs)
        context = Context()
        # Without sign-in there is nobody to mistake the thread for, so it is simply part of the work.
        context.run(current_work.set, work if work.caller and work.caller.user is None else PartOfWork(work, None))
        future = super().submit(context.run, measured, fn, *args, **kwargs)
        self._started_by[future] = work.whole
        future.add_done_callback(self._started_by.pop)
        return future


def _log_background_failure(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if isinstance(error := context.get("exception"), BaseException):
        report_without_message("background task failed", error)
    else:
        loop.default_exception_handler(context)


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
        report_without_message("background thread failed", failure.exc_value)
