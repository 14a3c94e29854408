"""Under an ASGI server, calls share a process, and none of them can spoil it for the others."""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import httpx2
import pytest
from mcp.server.auth.middleware.auth_context import get_access_token
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from lamplit import App, current_user
from tests.http.test_asgi import URL, call, running, text_of
from tests.safety.support import PATIENCE


@pytest.fixture
def app():
    app = App("shared", public=True)
    app.add_tool(lambda: "served", name="plain")
    return app


def test_a_child_task_that_exits_ends_only_its_own_call(app, serve):
    @app.tool()
    async def leave():
        await asyncio.gather(asyncio.to_thread(sys.exit, 2))

    client = serve(app)
    with running(app.asgi()) as http:
        assert "unexpected error" in text_of(http.request(**call(client, "leave")))
        assert text_of(http.request(**call(client, "plain"))) == "served"


def test_sync_calls_that_hang_leave_threads_for_others_before_they_time_out(app, serve, release):
    hanging, started = 40, threading.Semaphore(0)

    @app.tool()
    def hang():
        started.release()
        release.wait(PATIENCE)

    client = serve(app)
    with running(app.asgi(timeout=PATIENCE)) as http, ThreadPoolExecutor(hanging) as callers:
        for _ in range(hanging):
            callers.submit(http.request, **call(client, "hang"))
        try:
            assert all(started.acquire(timeout=PATIENCE) for _ in range(hanging))
            assert text_of(http.request(**call(client, "plain"), timeout=10)) == "served"
        finally:
            release.set()


@pytest.mark.parametrize("returns", [list[int], Any], ids=["with a schema", "with none"])
def test_a_slow_generator_holds_up_nobody_else(app, serve, release, returns):
    started = threading.Event()

    @app.tool()
    def rows() -> returns:
        started.set()
        release.wait(PATIENCE)
        yield 7

    client = serve(app)
    with running(app.asgi(timeout=PATIENCE)) as http, ThreadPoolExecutor(1) as caller:
        slow = caller.submit(http.request, **call(client, "rows"))
        try:
            assert started.wait(PATIENCE)
            assert text_of(http.request(**call(client, "plain"), timeout=10)) == "served"
        finally:
            release.set()
        assert "7" in text_of(slow.result())


def test_uvicorns_access_log_does_not_get_a_links_secret(app, serve, caplog, monkeypatch):
    serve(app)
    with running(app.asgi()) as http, caplog.at_level(logging.INFO, "uvicorn.access"):
        monkeypatch.setattr(logging.getLogger("uvicorn.access"), "handlers", [caplog.handler])
        http.get("/files/the-secret")
    assert not [line for line in caplog.messages if "the-secret" in line and "HTTP Request" not in line]


def test_a_request_does_not_inherit_the_caller_of_the_last_one_on_its_connection(serve):
    app = App("mounted")
    app.add_tool(lambda text: "served", name="large")

    async def who(_):
        return JSONResponse([current_user() is None, get_access_token() is None])

    app.custom_route("/inner", methods=["GET"])(who)
    client, asgi = serve(app, env=URL), app.asgi()
    with running(Starlette(routes=[Route("/outer", who), Mount("/", asgi)], lifespan=asgi.lifespan)) as http:
        # Only a body that fills the server's buffer makes it start reading again from inside the call.
        assert text_of(http.request(**call(client, "large", {"text": "x" * 500_000}))) == "served"
        assert [http.get(path).text for path in ("/inner", "/outer")] == ["[true,true]"] * 2


@contextmanager
def in_a_process(timeout, first=""):
    """Only a main thread gets signals."""
    code = f"import signal, sys, uvicorn; from tests.safety.stuck_app import app\n{first}\n"
    code += f"uvicorn.run(app.asgi(timeout={timeout}), fd=int(sys.argv[1]), log_level='warning')"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LAMPLIT_")}
        with (
            subprocess.Popen([sys.executable, "-c", code, str(fd)], pass_fds=[fd], env=environment) as server,
            httpx2.Client(base_url=origin, trust_env=False, timeout=PATIENCE) as http,
        ):
            try:
                yield http, server
            finally:
                server.kill()


def test_an_async_tool_that_blocks_for_ever_is_cut_off_and_the_server_goes_on(app, serve):
    client = serve(app)
    with in_a_process(timeout=0.5) as (http, server):
        assert "cut off" in text_of(http.request(**call(client, "block_the_loop")))
        assert text_of(http.request(**call(client, "pid"))) == str(server.pid)
        http.request(**call(client, "block_the_loop_in_a_callback"))
        assert text_of(http.request(**call(client, "pid"))) == str(server.pid)


def test_a_task_of_the_lifespans_that_blocks_for_ever_stops_the_process(app, serve):
    client = serve(app)
    with in_a_process(timeout=0.5) as (http, server):
        assert "cut off" in text_of(http.request(**call(client, "block_the_lifespans_task"), timeout=20))
        assert server.wait(PATIENCE) == -signal.SIGTERM


def test_a_process_that_outlives_its_own_sigterm_ends_all_the_same(app, serve):
    client = serve(app)
    first = "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"  # As for a container's first process.
    first += "from lamplit.http import asgi, shared_process; asgi.MAX_ABANDONED = 1; shared_process.CLOSING_SECONDS = 0"
    with in_a_process(0.3, first) as (http, server):
        assert "cut off" in text_of(http.request(**call(client, "hang")))
        assert server.wait(PATIENCE) == 1


def test_so_does_one_in_which_a_thread_keeps_the_gil(app, serve):
    client = serve(app)
    first = "from lamplit.http import shared_process; shared_process.CLOSING_SECONDS = 2"
    with in_a_process(0.3, first) as (http, server):
        with pytest.raises(httpx2.TransportError):
            http.request(**call(client, "keep_the_gil"))
        assert server.wait(PATIENCE) == 1


def test_an_idle_process_may_stand_still_for_longer_than_that():
    code = """
import asyncio, time
from lamplit import App
from lamplit.http import shared_process

async def stand_still():
    async with App("idle", public=True).asgi(timeout=0.01).lifespan():
        time.sleep(0.2)

shared_process.CLOSING_SECONDS = 0
asyncio.run(stand_still())
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=PATIENCE)


def test_a_child_that_a_tool_forks_can_exit(app, serve):
    client = serve(app)
    first = "from tests.safety.stuck_app import slow_down_forks; slow_down_forks()"
    with in_a_process(timeout=PATIENCE, first=first) as (http, _):
        assert text_of(http.request(**call(client, "fork"))) == "0"


def test_a_background_task_that_blocks_for_a_moment_is_left_to_finish(app, serve):
    client = serve(app)
    with in_a_process(timeout=PATIENCE) as (http, _):
        http.request(**call(client, "leave_a_slow_task"))
        assert text_of(http.request(**call(client, "wait_for_that_task"))) == "finished"
