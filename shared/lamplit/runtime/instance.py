"""One function instance: an event loop that is kept from one invocation to the next."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

import anyio.to_thread

from lamplit.core.settings import settings
from lamplit.core.work import Overdue, Work, instances_at_work
from lamplit.runtime.alarm import interrupting
from lamplit.server.background import Threads
from lamplit.server.child_tasks import contain_child_tasks
from lamplit.server.supervisor import Supervisor

T = TypeVar("T")

_CLOSING_SECONDS = 5
# Half of the 40 threads that anyio allows. Between invocations, threads in use are ones that earlier work left behind.
_MAX_LINGERING_THREADS = 20
# One slow call says little. After another, the first may have left a lock held or a pool empty, which nothing shows.
_MAX_TIME_OUTS = 2
_COUNTED_THREADS = ("AnyIO", "lamplit")


class Instance:
    """Runs one piece of work at a time, as Lambda does. Between them the loop stands still, as on Lambda."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._loop: asyncio.AbstractEventLoop | None = None
        self._one_at_a_time = threading.Lock()
        self._threads = Threads()
        self._anyio_threads: anyio.CapacityLimiter | None = None
        self._threads_at_start: set[threading.Thread] = set()
        self._was_cut_off = False
        self._time_outs = 0
        self._has_left_a_subprocess = False

    @property
    def is_stuck(self) -> bool:
        """Whether it may hold work that cannot be stopped, or lacks a task that the next callers rely on."""
        lingering = self._threads.lingering + (self._anyio_threads.borrowed_tokens if self._anyio_threads else 0)
        if (
            self._supervisor.abandoned
            or self._supervisor.lifespan.has_lost_a_task
            or self._has_left_a_subprocess
            or lingering > _MAX_LINGERING_THREADS
        ):
            return True
        return self._was_cut_off and (
            lingering > 0 or self._time_outs >= _MAX_TIME_OUTS or self._has_the_apps_own_threads()
        )

    def _has_the_apps_own_threads(self) -> bool:
        """There is no telling whose work they are doing."""
        started = set(threading.enumerate()) - self._threads_at_start
        return any(not thread.name.startswith(_COUNTED_THREADS) for thread in started)

    def run(self, work: Work, action: Callable[[], Awaitable[T]]) -> T:
        """The result of `action()`, or `Overdue`."""
        return self.complete(work, partial(self._supervisor.run, work, action))

    def complete(self, work: Work, supervised: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Turn the loop until `supervised()`, which hands `work` to the supervisor, has ended."""
        if _is_in_an_event_loop():  # As in an async test. A thread can run only one loop at a time.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(copy_context().run, lambda: self.complete(work, supervised)).result()
        with self._one_at_a_time:
            loop, deadline = self._loop or self._start(), work.deadline
            # A job's cleanup can follow it in the same invocation, and must not hide what it left behind.
            was_stuck = self._was_cut_off and self.is_stuck
            had_a_subprocess = _has_a_subprocess()  # Then the app keeps one, and there is no telling them apart.
            task = asyncio.Task(_then_stop(loop, supervised), loop=loop)
            with interrupting(work, supervising=task), _at_work(self):
                while not task.done():
                    with suppress(SystemExit):  # A background task's. asyncio lets it out of the loop.
                        loop.run_forever()
            self._was_cut_off = work.was_cut_off or was_stuck
            self._time_outs += work.was_cut_off and work.deadline == deadline  # A cancellation moves the deadline.
            if (work.was_cut_off or work.is_over()) and not had_a_subprocess:
                self._has_left_a_subprocess = _has_a_subprocess()
            return task.result()

    def close(self) -> None:
        """Leave the lifespan."""
        if loop := self._loop:
            with suppress(Exception, Overdue), Work(_CLOSING_SECONDS) as work:
                self.complete(work, lambda: asyncio.wait_for(self._supervisor.lifespan.leave(), _CLOSING_SECONDS))
            loop.close()
            self._loop, self._was_cut_off, self._time_outs = None, False, 0
            self._has_left_a_subprocess = False
            instances_at_work.discard(self)

    def _start(self) -> asyncio.AbstractEventLoop:
        async def anyio_threads() -> anyio.CapacityLimiter:
            return anyio.to_thread.current_default_thread_limiter()

        loop = self._loop = asyncio.new_event_loop()
        self._threads_at_start = set(threading.enumerate())
        self._threads = Threads()
        self._threads.take_over(loop)
        self._anyio_threads = loop.run_until_complete(anyio_threads())
        contain_child_tasks(loop, self._supervisor.lifespan)
        return loop


@contextmanager
def _at_work(instance: Instance) -> Iterator[None]:
    """On Lambda it stays so: a thread that was left behind thaws with the process, before the next work begins."""
    instances_at_work.add(instance)
    try:
        yield
    finally:
        if not settings().on_lambda:  # Elsewhere, a test's own threads may act between calls.
            instances_at_work.discard(instance)


async def _then_stop(loop: asyncio.AbstractEventLoop, action: Callable[[], Awaitable[T]]) -> T:
    """It saves the turn of the loop that `run_until_complete` takes to notice the end."""
    try:
        return await action()
    finally:
        loop.stop()


def _has_a_subprocess() -> bool:
    """It collects none, so whoever started one can still wait for it."""
    with suppress(ChildProcessError, AttributeError):  # Not every system has `waitid`.
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return True
    return False


def _is_in_an_event_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False
