"""What `lamplit.server.sdk` assumes about the SDK's private names. After an upgrade of the SDK, look here first."""

import ast
import functools
import inspect
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.server.extension import Extension
from mcp_types import CallToolResult, RequestParams, Result, TextContent

import lamplit
from lamplit.server import sdk


class Echoing(sdk.SdkServer):
    async def answer_tool_call(self, name, arguments, request, context):
        return CallToolResult(content=[TextContent(text=f"{name} {arguments} {context().request_context.method}")])


def test_every_tool_call_reaches_our_own_answer():
    async def call():
        async with Client(Echoing("x")) as client:
            return await client.call_tool("any", {"a": 1})

    assert anyio.run(call).content[0].text == "any {'a': 1} tools/call"


def test_the_managers_and_routes_hold_what_was_declared():
    server = Echoing("x")
    server.tool("tool")(lambda: 1)
    server.prompt("prompt")(lambda: "")
    server.resource("a://{b}", name="template")(lambda b: "")
    server.custom_route("/route", ["GET"])(lambda request: None)
    assert server.lowlevel.name == "x"
    assert server.tool_manager.get_tool("tool")
    assert server.prompt_manager.get_prompt("prompt")
    assert [each.name for each in server.resource_manager.list_templates()] == ["template"]
    assert [route.path for route in server.custom_routes] == ["/route"]


def test_the_output_adapter_is_that_of_the_tools_result():
    def count() -> int: ...

    tool = Echoing("x").tool_manager.add_tool(count)
    assert sdk.output_adapter(tool).json_schema()["properties"]["result"]["type"] == "integer"


def test_a_list_is_a_block_for_each_item_and_text_is_not_quoted():
    assert [block.text for block in sdk.as_content(["a", None, [{"b": 1}]])] == ["a", '{"b":1}']


def test_tracing_is_one_layer_of_the_middleware():
    assert sum(isinstance(layer, sdk.OpenTelemetryMiddleware) for layer in Echoing("x").middleware) == 1


def test_the_apps_lifespan_state_can_be_told_from_its_extensions():
    class Stateful(Extension):
        identifier = "com.example/stateful"

        @asynccontextmanager
        async def extension_lifespan(self):
            yield "theirs"

    @asynccontextmanager
    async def lifespan(_):
        yield "ours"

    async def state():
        server = Echoing("x", lifespan=lifespan, extensions=[Stateful()]).lowlevel
        async with server.lifespan(server) as both:
            return sdk.apps_own_state(both)

    assert anyio.run(state) == "ours"


def test_an_extension_that_is_added_later_is_advertised_served_and_intercepts():
    class Late(Extension):
        identifier = "com.example/late"

        def methods(self):
            return [sdk.Method("late/ask", RequestParams, Result).server_binding(self.methods)]

        async def intercept_tool_call(self, params, ctx, call_next):
            return CallToolResult(content=[TextContent(text="intercepted")])

    async def call():
        async with Client(server) as client:
            return await client.call_tool("any")

    (server := Echoing("x")).add_extension(Late())
    assert Late.identifier in server.extensions
    assert server.lowlevel.get_method("late/ask")
    assert anyio.run(call).content[0].text == "intercepted"


def test_the_modern_transport_takes_the_arguments_that_we_pass_by_position():
    names = list(inspect.signature(sdk.handle_modern_request).parameters)[:7]
    assert names == ["app", "security_settings", "json_response", "lifespan_state", "scope", "receive", "send"]


@pytest.mark.parametrize(("fn", "is_async"), [(functools.partial(anyio.sleep, 0), True), (len, False)])
def test_async_callables_are_recognised_through_partial(fn, is_async):
    assert sdk.is_async_callable(fn) is is_async


def test_no_other_module_imports_a_private_name_of_another_library():
    private = []
    for path in Path(lamplit.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom) and path != Path(sdk.__file__):
                names = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names]
                private += [f"{path.name}: {name}" for name in names if "._" in name]
    assert private == []
