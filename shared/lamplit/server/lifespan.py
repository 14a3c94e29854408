"""The app's lifespan, kept open from one request to the next."""

import asyncio
from collections.abc import Awaitable
from contextvars import Context
from typing import Any

from mcp.server.lowlevel.server import Server

from lamplit.core.work import Overdue, current_work
from lamplit.telemetry import report_without_message


class Lifespan:
    """Entered on first use, and again after it has failed."""

    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._task: asyncio.Task[None] | None = None
        self._entered: asyncio.Future[asyncio.Event] | None = None
        self._has_outlasted_a_request = False
        self.state: Any = None
        """What the SDK's lifespan yielded."""

    def enter(self) -> Awaitable[asyncio.Event]:
        """Done once the lifespan is entered, with the event that ends it."""
        if self._entered is None:
            self._entered = asyncio.Future()
            # In a context of its own, so that it keeps nothing of the first caller.
            self._task = asyncio.create_task(self._stay_inside(self._entered), context=Context())
        return self._entered if self._entered.done() else asyncio.shield(self._entered)

    def note_time_out(self) -> None:
        """A start that is merely slow may end during the next request. One that outlasts two is begun afresh."""
        if self._task and self._entered and not self._entered.done():
            if self._has_outlasted_a_request:
                self._task.cancel()
            self._has_outlasted_a_request = not self._has_outlasted_a_request

    async def leave(self) -> None:
        if task := self._task:
            (await self.enter()).set()
            await task

    async def _stay_inside(self, entered: asyncio.Future[asyncio.Event]) -> None:
        current_work.set(None)  # This tells its threads from those that a call starts without a context.
        leaving = asyncio.Event()
        try:
            async with self._server.lifespan(self._server) as self.state:
                entered.set_result(leaving)
                await leaving.wait()
        except (Exception, Overdue, BaseExceptionGroup) as error:
            if entered.done():
                report_without_message("lifespan failed", error)
            else:
                entered.set_exception(error)
        finally:
            entered.cancel()  # If it is still awaited.
            self._task = self._entered = None
