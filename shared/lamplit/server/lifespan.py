"""The app's lifespan, kept open from one request to the next."""

import asyncio
from collections.abc import Awaitable
from contextvars import Context, ContextVar
from typing import Any
from weakref import WeakSet

from mcp.server.lowlevel.server import Server

from lamplit.core.work import Overdue, current_work
from lamplit.telemetry import report_without_message

current_lifespan: ContextVar["Lifespan | None"] = ContextVar("lamplit.lifespan", default=None)
"""Set in the lifespan and in the tasks that it starts."""


class Lifespan:
    """Entered on first use, and again after it has failed."""

    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._task: asyncio.Task[None] | None = None
        self.own_tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        """The one that stays inside it, and those started from that. Calls may add to a task group in any."""
        self._entered: asyncio.Future[asyncio.Event] | None = None
        self._has_outlasted_a_request = False
        self.has_lost_a_task = False
        """One of its own blocked the event loop and was stopped. Nothing starts it again."""
        self.state: Any = None
        """What the SDK's lifespan yielded."""

    def enter(self) -> Awaitable[asyncio.Event]:
        """Done once the lifespan is entered, with the event that ends it."""
        if self._entered is None:
            self._entered = asyncio.Future()
            # In a context of its own, so that it keeps nothing of the first caller.
            self._task = asyncio.create_task(self._stay_inside(self._entered, self._task), context=Context())
            self.own_tasks.add(self._task)
        return self._entered if self._entered.done() else asyncio.shield(self._entered)

    def note_time_out(self) -> None:
        """A start that is merely slow may end during the next request. One that outlasts two is begun afresh."""
        if self._task and self._entered and not self._entered.done():
            if self._has_outlasted_a_request:
                self._task.cancel()
            self._has_outlasted_a_request = not self._has_outlasted_a_request

    async def leave(self) -> None:
        if self._entered:
            (await self.enter()).set()
        if task := self._task:
            await task

    async def _stay_inside(self, entered: asyncio.Future[asyncio.Event], earlier: asyncio.Task[None] | None) -> None:
        current_work.set(None)  # This tells its threads from those that a call starts without a context.
        current_lifespan.set(self)
        self.has_lost_a_task, leaving = False, asyncio.Event()
        try:
            if earlier:  # It is still being left, and may yet close what this one would open.
                await asyncio.wait([earlier])
            async with self._server.lifespan(self._server) as self.state:
                entered.set_result(leaving)
                try:
                    await leaving.wait()
                finally:
                    self._entered = None  # No further call may use what it is about to close.
        except (Exception, Overdue, BaseExceptionGroup) as error:
            if entered.done():
                report_without_message("lifespan failed", error)
            else:
                entered.set_exception(error)
        finally:
            entered.cancel()  # If it is still awaited.
            if self._task is asyncio.current_task():
                self._task = self._entered = None
