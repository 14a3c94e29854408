"""Tools that never return, for instances that are processes."""

import asyncio
import faulthandler
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from lamplit import App, Job
from lamplit.core.work import current_work

chores = asyncio.Queue()


@asynccontextmanager
async def lifespan(_):
    async def do_a_chore():
        (await chores.get())()

    worker = asyncio.create_task(do_a_chore())
    yield
    worker.cancel()


app = App("stuck", public=True, lifespan=lifespan)
own_pool, connection = ThreadPoolExecutor(1), asyncio.Lock()
left_behind, has_next_call = [], asyncio.Event()
app.add_tool(lambda: os.getpid(), name="pid")
app.job(name="worker_pid")(lambda: os.getpid())


@app.tool()
@app.job(name="hang_in_a_job", timeout=0.2)
def hang() -> None:
    threading.Event().wait()


@app.job(timeout=2.5)  # Too short for a cancel to move its deadline.
async def convert_until_cancelled(job: Job) -> None:
    converter = subprocess.Popen(["cat"], stdin=subprocess.PIPE)  # It ends with this process.
    left_behind.append(converter)
    await app.call_tool("cancel_job", {"id": job.id})
    while converter.poll() is None:
        await asyncio.to_thread(job.sleep, 1)


@app.tool()
def keep_the_gil() -> None:
    re.fullmatch(r"(a+)+", "a" * 60 + "!")


def slow_down_forks() -> None:
    """The event loop's tick then comes between the kit's preparation and the fork, as it can under load."""

    def end_if_it_hangs() -> None:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(5)

    os.register_at_fork(before=lambda: threading.Event().wait(0.6), after_in_child=end_if_it_hangs)


@app.tool()
def fork() -> int:
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    faulthandler.cancel_dump_traceback_later()  # As Python does on its way out.
    os._exit(0)


@app.tool()
async def block_the_loop() -> None:
    hang()


@app.tool()
async def block_the_loop_in_a_callback() -> None:
    asyncio.get_running_loop().call_soon(hang)


@app.tool()
async def block_the_lifespans_task() -> None:
    chores.put_nowait(hang)
    await wait_politely()


@app.tool()
async def hang_in_another_thread() -> None:
    await asyncio.to_thread(hang)


@app.tool()
async def hang_in_its_own_pool() -> None:
    await asyncio.wrap_future(own_pool.submit(hang))


@app.tool()
async def keep_the_connection() -> None:
    await connection.acquire()
    await wait_politely()


@app.tool()
async def use_the_connection() -> str:
    async with connection:
        return "served"


@app.tool()
async def leave_a_slow_task() -> None:
    async def slow() -> None:
        await has_next_call.wait()
        current_work.get().shorten(0)  # As if its call had been long ago.
        threading.Event().wait(1.1)  # Past the first alarm.

    left_behind.append(asyncio.create_task(slow()))


@app.tool()
async def wait_for_that_task() -> str:
    has_next_call.set()
    await left_behind.pop()
    return "finished"


@app.tool()
async def wait_politely() -> None:
    await asyncio.Event().wait()


handler = app.http_handler()
