"""`app.asgi()` under a real uvicorn."""

import asyncio
import json
import signal
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager

import httpx2
import pytest
import uvicorn
from mcp.server.mcpserver import Context
from starlette.applications import Starlette
from starlette.routing import Mount

from lamplit import App, ConfigurationError, File, User, current_user
from lamplit.http import asgi, shared_process
from tests.local.helpers import eventually

PROTOCOLS = ["2026-07-28", "2025-11-25"]
URL = {"LAMPLIT_PUBLIC_URL": "https://mcp.example.com/mcp"}
PATIENCE = 30


@contextmanager
def running(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx2.Client(base_url=origin, trust_env=False, timeout=PATIENCE) as http:
                yield http
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


@pytest.fixture
def uvicorn_serving(local_stack):
    with ExitStack() as servers:
        yield lambda app: servers.enter_context(running(app))


def call(client, tool, arguments=None, path="/mcp", **meta):
    """The request that the test client would send, for httpx."""
    event = client.request_event("tools/call", {"name": tool, "arguments": arguments or {}, "_meta": meta})
    headers = {name: value for name, value in event["headers"].items() if name not in ("host", "content-length")}
    return {"method": "POST", "url": path, "headers": headers, "content": event["body"]}


def text_of(reply):
    return reply.json()["result"]["content"][0]["text"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_progress_and_logs_arrive_while_the_call_is_still_running(serve, uvicorn_serving, protocol):
    app, seen = App("live"), threading.Event()

    @app.tool()
    async def work(ctx: Context) -> bool:
        await ctx.report_progress(1, 2)
        await ctx.warning("half way")
        return await asyncio.to_thread(seen.wait, PATIENCE)

    client = serve(app, env=URL).using(protocol=protocol)
    wants = {"progressToken": 1, "io.modelcontextprotocol/logLevel": "info"}
    with uvicorn_serving(app.asgi()).stream(**call(client, "work", **wants)) as reply:
        messages = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
        assert [next(messages)["method"] for _ in range(2)] == ["notifications/progress", "notifications/message"]
        seen.set()
        assert next(messages)["result"]["structuredContent"] == {"result": True}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_time_out_ends_a_stream_with_its_error(serve, uvicorn_serving, protocol):
    app = App("slow", public=True)

    @app.tool()
    async def work(ctx: Context):
        await ctx.report_progress(1)
        await asyncio.Event().wait()

    client = serve(app).using(protocol=protocol)
    reply = uvicorn_serving(app.asgi(timeout=2)).request(**call(client, "work", progressToken=1))
    assert reply.text.index("notifications/progress") < reply.text.index("errorCode: timeout")


def test_it_has_sign_in_cors_limits_logs_and_links_also_when_mounted(serve, uvicorn_serving, capsys):
    events, together = [], threading.Barrier(4)

    @asynccontextmanager
    async def lifespan(_):
        events.append("entered")
        yield
        events.append("left")

    app = App("mounted", lifespan=lifespan)
    app.job(name="make")(lambda: File(b"content", "a.txt"))

    @app.tool()
    def who(user: User) -> str:
        together.wait(PATIENCE)
        return f"{user.subject} {current_user().subject}"

    environment = {
        "LAMPLIT_PUBLIC_URL": "https://mcp.example.com/v1/mcp",
        "LAMPLIT_ALLOWED_ORIGINS": "https://a.example",
    }
    client, inner = serve(app, env=environment), app.asgi()
    with running(Starlette(routes=[Mount("/v1", inner)], lifespan=inner.lifespan)) as http:

        def send(client, tool, arguments=None):
            return http.request(**call(client, tool, arguments, "/v1/mcp"))

        with ThreadPoolExecutor(4) as threads:
            names = threads.map(lambda name: text_of(send(client.as_user(name), "who")), "abcd")
            assert list(names) == ["a a", "b b", "c c", "d d"]
        refused = send(client.anonymous().using(headers={"origin": "https://a.example"}), "who")
        assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, "https://a.example")
        assert http.get("/v1/.well-known/oauth-protected-resource/mcp").json()["resource"].endswith("/v1/mcp")
        assert send(client, "who", {"padding": "x" * 6_400_000}).status_code == 413

        job = send(client, "make").json()["result"]["structuredContent"]
        client.jobs.run()
        link = send(client, "get_job", {"id": job["id"]}).json()["result"]["structuredContent"]["url"]
        assert http.get(link.removeprefix("https://mcp.example.com"), follow_redirects=True).content == b"content"
    assert events == ["entered", "entered", "left"]  # The second is the worker's.
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert sorted(line["user"] for line in lines if line.get("tool") == "who") == list("abcd")


def test_it_refuses_to_start_without_sign_in_or_without_its_url(serve):
    app = App("closed")
    with pytest.raises(ConfigurationError, match="LAMPLIT_ISSUER"):
        app.asgi()
    serve(app, env={"LAMPLIT_PUBLIC_URL": ""})
    with pytest.raises(ConfigurationError, match="LAMPLIT_PUBLIC_URL"):
        app.asgi()


def test_without_sign_in_a_foreign_web_page_is_kept_out(serve, uvicorn_serving):
    app = App("open", public=True)
    app.add_tool(lambda: "served", name="ping")
    client, http = serve(app), uvicorn_serving(app.asgi())
    for origin, status in (("http://rebound.example", 403), ("null", 403), ("http://localhost:5173", 200)):
        assert http.request(**call(client.using(headers={"origin": origin}), "ping")).status_code == status


def test_a_background_tasks_crash_is_logged_without_the_callers_values(serve, uvicorn_serving, capsys, caplog):
    app, log = App("careless", public=True), []

    @app.tool()
    async def start(secret: str):
        async def crash():
            int(secret)

        await asyncio.wait([asyncio.create_task(crash())])

    uvicorn_serving(app.asgi()).request(**call(serve(app), "start", {"secret": "hush-hush"}))
    eventually(lambda: log.append(capsys.readouterr().out) or "background task failed" in "".join(log))
    assert "hush" not in "".join(log) + caplog.text


@pytest.fixture
def signals(monkeypatch):
    """Those that the process would send itself, once two calls are stuck. List it first, to outlast the server."""
    signals = []
    monkeypatch.setattr(signal, "raise_signal", signals.append)
    monkeypatch.setattr(shared_process, "CLOSING_SECONDS", 86400)  # This process must not exit.
    monkeypatch.setattr(asgi, "MAX_ABANDONED", 2)
    return signals


def test_the_process_is_stopped_once_too_many_calls_are_stuck_in_it(signals, serve, uvicorn_serving):
    app, release = App("stuck", public=True), threading.Event()
    app.add_tool(lambda: release.wait(PATIENCE), name="hang")
    client, http = serve(app), uvicorn_serving(app.asgi(timeout=1))
    try:
        for _ in range(2):
            assert signals == []
            assert "cut off" in text_of(http.request(**call(client, "hang")))
        eventually(lambda: signals == [signal.SIGTERM])
    finally:
        release.set()


@pytest.mark.parametrize("tool", ["spin", "spin_elsewhere"])
def test_so_it_is_for_one_that_goes_on_computing(signals, serve, uvicorn_serving, tool):
    app, release = App("stuck", public=True), threading.Event()

    @app.tool()
    def spin():
        while not release.is_set():
            pass

    @app.tool()
    async def spin_elsewhere():
        await asyncio.to_thread(spin)

    client, http = serve(app), uvicorn_serving(app.asgi(timeout=0.3))
    try:
        assert "cut off" in text_of(http.request(**call(client, tool)))
        eventually(lambda: http.get("/") and signal.SIGTERM in signals)
    finally:
        release.set()


def test_so_it_is_for_threads_that_their_calls_gave_up_on(signals, serve, uvicorn_serving):
    app, release = App("stuck", public=True), threading.Event()
    app.add_tool(lambda: None, name="plain")

    @app.tool()
    async def look_up():
        started = threading.Event()
        waiting = asyncio.create_task(asyncio.to_thread(lambda: started.set() or release.wait(2 * PATIENCE)))
        await asyncio.to_thread(started.wait, PATIENCE)
        waiting.cancel()  # As `asyncio.wait_for` does.

    client, http = serve(app), uvicorn_serving(app.asgi(timeout=1))
    try:
        for _ in range(2):
            assert signals == []
            http.request(**call(client, "look_up"))
        eventually(lambda: http.request(**call(client, "plain")) and signal.SIGTERM in signals)
    finally:
        release.set()


def test_a_lifespan_that_cannot_start_gives_the_server_no_secret_to_log(serve, capsys):
    @asynccontextmanager
    async def lifespan(_):
        yield int(app.secret("database"))

    async def start():
        async with app.asgi().lifespan():
            pass

    app = App("failing", public=True, lifespan=lifespan)
    serve(app).set_secret("database", "hush-hush")
    with pytest.raises(RuntimeError) as raised:
        asyncio.run(start())
    logged = capsys.readouterr().out + "".join(traceback.format_exception(raised.value))
    assert "invalid literal" in logged
    assert "hush" not in logged
