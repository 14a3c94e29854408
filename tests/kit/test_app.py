import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, NewType

import anyio
import pytest
import yaml
from mcp import MCPError
from mcp.server.mcpserver import Context, Resolve
from pydantic import Field
from typing_extensions import TypeAliasType

from lamplit import App, ConfigurationError, User, current_user
from lamplit.local.events import HttpRequest


def run_on_lambda(code, event=None, **variables):
    """A fresh process that knows it is on Lambda, and has no other AWS setting."""
    environment = {"AWS_LAMBDA_FUNCTION_NAME": "api", "PATH": os.environ["PATH"], **variables}
    command = [sys.executable, "-c", code, json.dumps(event)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_without_an_issuer_or_public_the_handler_refuses_to_start():
    process = run_on_lambda("from lamplit import App; App('closed').http_handler()")
    assert process.returncode == 1
    assert "LAMPLIT_ISSUER" in process.stderr
    assert "public=True" in process.stderr


def test_the_worker_starts_from_a_module_that_makes_both_handlers():
    template = yaml.load((Path(__file__).parents[2] / "template.yaml").read_text(), yaml.BaseLoader)
    variables = template["Resources"]["WorkerFunction"]["Properties"]["Environment"]["Variables"]
    ours = {name: value for name, value in variables.items() if name.startswith("LAMPLIT_") and isinstance(value, str)}
    code = "from lamplit import App; app = App('both'); handler, worker = app.http_handler(), app.worker_handler()"
    assert run_on_lambda(code, **ours).stderr == ""
    assert "Refusing to serve" in run_on_lambda(f"{code}; handler({{}}, None)", **ours).stderr


def test_away_from_lambda_it_refuses_the_first_request(serve):
    with pytest.raises(ConfigurationError, match="LAMPLIT_ISSUER"):
        serve(App("closed"), sign_in=False).tools()


def test_a_public_app_of_plain_tools_needs_no_aws_and_loads_no_tooling():
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "two"}}
    event = HttpRequest("POST", "/mcp", {"content-type": "application/json"}, json.dumps(message).encode()).event()
    code = """if True:
        import json, sys
        from lamplit import App
        app = App("open", public=True)
        app.add_tool(lambda: "II", name="two")
        print(app.http_handler()(json.loads(sys.argv[1]), None)["body"])
        print(json.dumps(list(sys.modules)))
    """
    *_, body, modules = run_on_lambda(code, event).stdout.splitlines()
    assert json.loads(body)["result"]["content"][0]["text"] == "II"
    assert not {"botocore.client", "lamplit.cli", "lamplit.local", "lamplit.testing"} & set(json.loads(modules))


def test_the_user_is_injected_everywhere_and_is_in_no_schema(serve):
    app = App("people")

    @app.tool()
    def who(greeting: str, user: User) -> str:
        return f"{greeting} {user.subject}"

    @app.tool()
    async def who_async(user: "User") -> str:
        return user.subject

    @app.resource("me://name")
    def name(user: User) -> str:
        return user.subject

    @app.resource("me://{field}/of")
    def field(field: str, user: User) -> str:
        return getattr(user, field)

    @app.prompt()
    def hello(user: User) -> str:
        return user.subject

    bob = serve(app).as_user("bob")
    assert list(bob.tools()["who"].input_schema["properties"]) == ["greeting"]
    assert bob.call("who", greeting="Hi", user={"issuer": "x", "subject": "alice"}).text == "Hi bob"
    assert bob.using(protocol="2025-06-18").call("who_async").text == "bob"
    assert bob.read("me://name").text == bob.read("me://subject/of").text == "bob"
    assert bob.prompt("hello").messages[0].content.text == "bob"


def test_the_user_is_injected_however_the_function_is_written(serve):
    app = App("styles")

    @app.tool()
    def annotated(
        user: Annotated[User, Field(description="The caller")], to: Annotated[str, Field(alias="for")]
    ) -> str:
        return f"{user.subject} {to}"

    @app.tool()
    def resolved(user: Annotated[User, Resolve(lambda: current_user().model_copy(update={"name": "B"}))]) -> str:
        return user.name

    class Service:
        __name__ = "service"

        async def __call__(self, user: User) -> str:
            return user.subject

    app.add_tool(Service())

    @app.completion()
    async def unevaluated(ref: "OnlyForTypeCheckers", argument, context): ...  # noqa: F821

    bob = serve(app).as_user("bob")
    assert bob.call("annotated", {"for": "you", "user": {"issuer": "x", "subject": "alice"}}).text == "bob you"
    assert bob.call("resolved").text == "B"
    assert bob.call("service").text == "bob"


def test_a_user_parameter_that_the_caller_could_supply_is_refused():
    class Employee(User):
        pass

    def subclass(user: Employee | None): ...
    def union(user: User | str): ...
    def positional(user: User, /): ...

    for fn in (subclass, union, positional):
        with pytest.raises(ConfigurationError, match="'user' cannot be filled in"):
            App("strict").add_tool(fn)


@pytest.mark.parametrize("make", [TypeAliasType, NewType])
def test_another_name_for_user_is_filled_in_too(serve, make):
    app, alias = App("aliases"), make("Me", User)

    @app.tool()
    def whoami(user: alias):
        return user.subject

    assert serve(app).as_user("bob").call("whoami", user={"issuer": "x", "subject": "alice"}).text == "bob"


def test_a_resolver_that_the_sdk_would_take_for_an_argument_is_refused():
    def pay(approved: TypeAliasType("Approved", Annotated[bool, Resolve(lambda: False)])): ...

    with pytest.raises(ConfigurationError, match="a caller could send 'approved'"):
        App("strict").add_tool(pay)


def test_without_sign_in_there_is_no_user(serve):
    app = App("open", public=True)

    @app.tool()
    def needs(user: User) -> str:
        return user.subject

    @app.tool()
    def may_have(user: User | None) -> bool:
        return user is None

    client = serve(app)
    assert "needs a signed-in user" in client.call("needs").text
    assert client.call("may_have").data == {"result": True}


def test_an_app_advertises_only_the_extensions_it_uses(serve):
    assert not serve(App("plain")).request("server/discover")["capabilities"].get("extensions")


def test_a_second_tool_of_the_same_name_is_refused():
    app = App("twice")
    app.add_tool(lambda: 1, name="same")
    with pytest.raises(ConfigurationError, match="Two tools are called 'same'"):
        app.add_tool(lambda: 2, name="same", groups=["admins"])


def test_the_sdks_own_auth_options_are_refused_rather_than_ignored():
    auth = {"issuer_url": "https://id.example", "resource_server_url": None}
    with pytest.raises(ConfigurationError, match="LAMPLIT_ISSUER"):
        App("ported", public=True, auth=auth, token_verifier=object()).http_handler()


def test_the_sdks_own_web_servers_serve_only_a_public_app():
    for transport in ("streamable-http", "sse"):
        with pytest.raises(ConfigurationError, match="public=True"):
            App("closed").run(transport)
    assert App("open", public=True).streamable_http_app().routes


def test_a_lifespan_that_fails_is_tried_again_and_is_left_on_close(serve):
    events = []

    @asynccontextmanager
    async def lifespan(app):
        events.append("entered")
        if len(events) == 1:
            raise OSError("database down")
        yield
        events.append("left")

    client = serve(App("flaky", lifespan=lifespan), instances=1)
    with pytest.raises(MCPError, match="Request id"):
        client.tools()
    assert client.tools() == {}
    client.deployment.__exit__()
    assert events == ["entered", "entered", "left"]


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
def test_a_lifespan_whose_background_task_dies_is_entered_again(serve, protocol):
    entered = []

    @asynccontextmanager
    async def lifespan(app):
        async with anyio.create_task_group() as tasks:
            entered.append(anyio.Event())
            try:
                yield tasks
            finally:
                entered[-1].set()

    async def lose_the_connection():
        raise OSError("connection lost")

    app = App("background", lifespan=lifespan)
    app.add_tool(lambda: len(entered), name="lifespans")

    @app.tool()
    async def break_it(ctx: Context) -> None:
        ctx.request_context.lifespan_context.start_soon(lose_the_connection)
        await entered[-1].wait()
        await anyio.wait_all_tasks_blocked()

    client = serve(app, instances=1).using(protocol=protocol)
    assert client.send("notifications/initialized").status == 202
    client.call("break_it")
    assert client.call("lifespans").text == "2"
    assert client.send("notifications/initialized").status == 202
