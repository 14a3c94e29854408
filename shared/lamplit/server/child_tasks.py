"""Keeps a task that a call or a job starts from ending what others share: the process, or the lifespan."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

import anyio

from lamplit.core.refusals import WorkEnded
from lamplit.core.work import Overdue, current_work
from lamplit.server.lifespan import Lifespan, current_lifespan
from lamplit.server.supervisor import without_exiting
from lamplit.telemetry import report_without_message


def contain_child_tasks(loop: asyncio.AbstractEventLoop, lifespan: Lifespan) -> None:
    if loop.get_task_factory() is None:
        loop.set_task_factory(partial(_new_task, lifespan))


def _new_task(lifespan: Lifespan, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    if current_work.get() is None or not isinstance(coroutine, Coroutine):
        task = asyncio.Task(coroutine, loop=loop, **options)
        if current_lifespan.get() is lifespan:
            lifespan.own_tasks.add(task)
        return task
    task = asyncio.Task(_contained(coroutine, lifespan), loop=loop, **options)
    task.add_done_callback(lambda _: coroutine.close())  # It may be cancelled before it starts.
    return task


async def _contained(coroutine: Coroutine[Any, Any, Any], lifespan: Lifespan) -> Any:
    """One task's failure ends its whole group. So where the kit stops one, the lifespan's group must see no failure."""
    try:
        return await without_exiting(coroutine)  # asyncio lets any task's `SystemExit` out of the loop.
    except BaseException as error:
        if not _is_the_kits_stop(error):
            raise
        is_in_anyios_group = anyio.get_current_task().parent_id in [id(task) for task in lifespan.own_tasks]
        if not (is_in_anyios_group or any(host in lifespan.own_tasks for host in _task_group_hosts())):
            raise
        report_without_message("background task failed", error)
        if is_in_anyios_group:  # That ends for a cancelled task too. Whoever awaits the task's handle gets the error.
            return None
        raise asyncio.CancelledError from error


def _is_the_kits_stop(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_the_kits_stop, error.exceptions))
    return isinstance(error, WorkEnded | Overdue)


def _task_group_hosts() -> list[object]:
    """asyncio has no public way from a task to its `TaskGroup`, which waits for it with a callback."""
    callbacks = getattr(asyncio.current_task(), "_callbacks", None) or ()
    return [getattr(getattr(callback, "__self__", None), "_parent_task", None) for callback, _ in callbacks]
