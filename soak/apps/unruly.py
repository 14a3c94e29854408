"""An app whose work outlives its call, or never ends.

It reaches into the kit for one thing: `_run_out_of_time`. A short time-out for the whole function would also cut off
healthy calls on a busy machine.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from pathlib import Path
from typing import Literal

from lamplit import App, ToolError
from lamplit.core.work import current_work
from lamplit.storage import Put
from soak.apps.notes import Note, add_notes
from soak.gates import Gate

Pause = Literal["before the save", "inside the save", "before a write to app.table"]

app: App[None] = App("unruly")


notes = add_notes(app)
_tasks: set[asyncio.Task[None]] = set()
_plain_threads = ThreadPoolExecutor(1)
# Stands for what an instance has few of, such as connections to a database.
_connection = threading.Lock()


def _run_out_of_time() -> None:
    work = current_work.get()
    assert work
    work.shorten(0)


# Saves that come too late


def _save_late(gate: Path, pause: Pause, on_arrival: Callable[[], None] = lambda: None) -> None:
    def stale_note(_: object = None) -> Note:
        on_arrival()
        Gate(gate).wait()
        return Note(text="stale")

    if pause == "inside the save":  # By then the kit has already asked who is calling.
        Gate(gate).attempt(lambda: notes.update("note", stale_note))
    elif pause == "before a write to app.table":  # No transaction checks a job's record here, so its lease must.
        Gate(gate).attempt(lambda: app.table.write(Put({"pk": "late", "sk": gate.name, **stale_note().model_dump()})))
    else:
        Gate(gate).attempt(lambda: notes.replace("note", stale_note()))


def _wait_for_the_pause(gate: Path) -> None:
    while not Gate(gate).heard("reached"):
        time.sleep(0.01)


@app.tool()
def save_in_a_thread(gate: Path, pause: Pause) -> None:
    threading.Thread(target=copy_context().run, args=[_save_late, gate, pause], daemon=True).start()
    _wait_for_the_pause(gate)


@app.tool()
async def save_in_a_task(gate: Path, pause: Pause) -> None:
    _tasks.add(task := asyncio.create_task(asyncio.to_thread(_save_late, gate, pause)))
    task.add_done_callback(_tasks.discard)
    await asyncio.to_thread(_wait_for_the_pause, gate)


@app.tool()
def save_after_the_time_out(gate: Path, pause: Pause) -> None:
    _save_late(gate, pause, _run_out_of_time)


@app.job(attempts=1)
def save_in_a_job(gate: Path, pause: Pause) -> None:
    _save_late(gate, pause)


# Saves that are handed to something that all users share


@cache
def _write_behind() -> asyncio.Queue[tuple[str, Gate]]:
    """Its task starts in the first user's call, and so inherits that user."""
    queue: asyncio.Queue[tuple[str, Gate]] = asyncio.Queue()

    async def write() -> None:
        while True:
            text, gate = await queue.get()
            gate.attempt(partial(notes.replace, "note", Note(text=text)))
            queue.task_done()

    _tasks.add(asyncio.create_task(write()))
    return queue


@app.tool()
async def save_through_a_task(text: str, gate: Path) -> None:
    _write_behind().put_nowait((text, Gate(gate)))
    await _write_behind().join()


@app.tool()
def save_through_a_thread(text: str, gate: Path) -> None:
    _plain_threads.submit(Gate(gate).attempt, partial(notes.replace, "note", Note(text=text))).result()


# Work that never ends


@app.tool()
@app.job(name="use_the_connection_in_a_job")
def use_the_connection() -> None:
    if _connection.locked():
        raise ToolError("Work that was cut off still holds the connection.")


@app.tool()
@app.job(name="block_in_a_job")
def block() -> None:
    with _connection:
        _run_out_of_time()
        threading.Event().wait()


@app.tool()
async def block_another_thread() -> None:
    await asyncio.to_thread(block)


@app.tool()
async def block_the_loop() -> None:
    with _connection:
        _run_out_of_time()
        time.sleep(3600)


@app.tool()
@app.job(name="wait_in_a_job")
async def wait() -> None:
    _connection.acquire()
    try:
        _run_out_of_time()
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(0)
        _connection.release()


@app.job()
def block_at_a_gate(gate: Path) -> None:
    with _connection:
        Gate(gate).wait()
