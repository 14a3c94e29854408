import json
import logging
import subprocess
import sys

import httpx2
import pytest
from mcp import MCPError
from mcp.server.auth.middleware.auth_context import get_access_token
from pydantic import BaseModel

from lamplit import App, ToolError, User, current_user
from tests.http import transport_app


@pytest.fixture
def log(capsys):
    def lines():
        written = capsys.readouterr()
        assert not written.err
        return [json.loads(line) for line in written.out.splitlines()]

    return lines


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
@pytest.mark.parametrize(
    ("tool", "arguments", "outcome"),
    [
        ("echo", {"text": "hush-hush"}, "ok"),
        ("echo", {"text": ["hush-hush"]}, "tool_error"),
        ("refuse", {"secret": "hush-hush"}, "tool_error"),
    ],
)
def test_a_request_logs_one_line_without_its_arguments_or_token(serve, log, caplog, protocol, tool, arguments, outcome):
    client = serve(transport_app.app, sign_in=True).using(protocol=protocol)
    client.call(tool, arguments)
    [line] = log()
    assert (line["method"], line["tool"], line["user"], line["outcome"]) == ("tools/call", tool, "alice", outcome)
    assert line["request_id"]
    assert "hush-hush" not in json.dumps(line) + caplog.text
    assert client.token not in json.dumps(line)


def test_a_notification_is_logged_by_its_method(serve, log):
    serve(transport_app.app).using(protocol="2025-11-25").send("notifications/initialized")
    assert [(line["method"], line["status"]) for line in log()] == [("notifications/initialized", 202)]


def test_the_line_declares_its_metrics_to_cloudwatch(serve, log):
    serve(transport_app.app).call("crash")
    [line] = log()
    [directive] = line["_aws"]["CloudWatchMetrics"]
    assert {metric["Name"] for metric in directive["Metrics"]} == {"Requests", "Faults", "Duration"}
    assert (line["Requests"], line["Faults"]) == (1, 1)
    assert line["Duration"] > 0
    assert all(name in line for name in directive["Dimensions"][0])


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "crash"}),
        ("resources/read", {"uri": "test://crash"}),
        ("prompts/get", {"name": "crashing_prompt"}),
        ("completion/complete", {"ref": {"type": "ref/prompt", "name": "a"}, "argument": {"name": "b", "value": ""}}),
    ],
)
def test_a_crash_gives_the_caller_an_id_and_the_log_a_traceback(serve, log, protocol, method, params):
    reply = serve(transport_app.app).using(protocol=protocol).send(method, params).body.decode()
    [line] = log()
    assert line["outcome"] == "crash"
    assert "RuntimeError: internal detail" in line["exception"]
    assert line["request_id"] in reply
    assert "internal detail" not in reply


def test_refusals_and_protocol_errors_are_logged_but_are_not_faults(serve, log):
    client = serve(transport_app.app, sign_in=True)
    client.anonymous().send("tools/list")
    with pytest.raises(MCPError):
        client.request("no/such-method")
    assert [(line["outcome"], line["Faults"]) for line in log()] == [("refused", 0), ("protocol_error", 0)]


class Card(BaseModel):
    number: int


@pytest.mark.parametrize(
    "fail",
    [
        lambda text: int(text),
        lambda text: {}[text],
        lambda text: Card(number=text),
        lambda text: Card(number=text.upper()),
        lambda text: int(get_access_token().token),
    ],
    ids=["value", "key", "model", "changed", "token"],
)
@pytest.mark.parametrize(
    "secret", ["hush-hush", "it's\nhush-hush", "hush-hush " * 50_000], ids=["short", "lines", "long"]
)
def test_a_traceback_quotes_neither_arguments_nor_the_token(serve, log, fail, secret):
    app = App("careless")
    app.add_tool(lambda card: fail(card["numbers"][0]), name="pay")
    client = serve(app)
    client.call("pay", card={"numbers": [secret]})
    [line] = log()
    assert line["exception_name"] in line["exception"]
    assert "test_telemetry.py" in line["exception"]
    assert "hush" not in line["exception"].lower()
    assert client.token[:100] not in line["exception"]


@pytest.mark.parametrize("quoted", [str, json.dumps, str.encode])
def test_nor_an_argument_that_is_escaped_or_indented_on_its_way(serve, log, quoted):
    app = App("careless")

    @app.tool()
    def send(text: str):
        raise ExceptionGroup("in a task group", [ValueError(quoted(text))])

    serve(app).call("send", text="Dear Zoë,\nthis is hush-hush")
    [line] = log()
    assert "hush" not in line["exception"]


def test_nor_a_turkish_name(serve, log):
    app = App("careless")

    @app.tool()
    def find(name: str):
        raise LookupError(f"No customer {name} or {name.lower()}")

    serve(app).call("find", name="İpek Kaya")
    [line] = log()
    assert line["exception"].endswith("No customer <hidden> or <hidden>")


@pytest.mark.parametrize("where", ["tool", "job", "block"])
def test_a_traceback_says_no_more_of_a_user_than_their_subject(serve, log, where):
    app, claims = App("crm"), {"email": "ana@hush.example", "address": {"street": "1 Hush Lane"}}

    def look_up(user: User):
        raise LookupError(f"{user.subject} has no account at {user.claims['email']} or {user.claims['address']}")

    def look_up_another():
        with app.acting_for("user-1", claims=claims):
            look_up(current_user())

    (app.job if where == "job" else app.tool)("look_up")(look_up_another if where == "block" else look_up)
    client = serve(app)
    (client if where == "block" else client.as_user("user-1", claims=claims)).call("look_up")
    client.jobs.run()
    [traceback] = [line["exception"] for line in log() if "exception" in line]
    assert "user-1 has no account at <hidden> or" in traceback
    assert "hush" not in traceback.lower()


def test_an_app_that_lowers_the_root_log_level_gets_no_arguments_from_the_libraries(serve, caplog):
    app = App("verbose")
    cards = app.collection("cards", Card)

    @app.tool()
    def keep(name: str) -> None:
        cards.put(name, Card(number=1))
        with httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200))) as http:
            http.get("https://crm.example/cards", params={"name": name})
        raise ToolError(f"Not {name}.")

    client = serve(app)
    with caplog.at_level(logging.DEBUG):
        assert "Not hush-hush" in client.call("keep", name="hush-hush").text
    assert "hush-hush" not in caplog.text


@pytest.mark.parametrize("theirs_first", [True, False])
def test_metrics_survive_the_apps_own_powertools_logger_and_its_level(theirs_first):
    steps = ["from aws_lambda_powertools import Logger; theirs = Logger()", "from lamplit.telemetry import report"]
    steps = steps if theirs_first else steps[::-1]
    steps += ["theirs.append_keys(order=7); theirs.warning({'a': 1})", "report('counted', {'Things': 1})"]
    environment = {"POWERTOOLS_SERVICE_NAME": "shop", "POWERTOOLS_LOG_LEVEL": "WARNING"}
    output = subprocess.check_output([sys.executable, "-c", "\n".join(steps)], env=environment)
    theirs, ours = map(json.loads, output.splitlines())
    assert (theirs["message"], theirs["order"]) == ({"a": 1}, 7)
    assert (ours["service"], ours["Things"], "_aws" in ours) == ("shop", 1, True)


COMPLETE = {"ref": {"type": "ref/prompt", "name": "picky"}, "argument": {"name": "times", "value": "1"}}


@pytest.mark.parametrize(
    ("method", "params", "code", "words"),
    [
        ("prompts/get", {"name": "picky", "arguments": {"times": "many"}}, -32602, "times: Input should be"),
        ("prompts/get", {"name": "picky", "arguments": {"times": "1", "other": ""}}, -32602, "other: Unexpected"),
        ("prompts/get", {"name": "picky", "arguments": {"times": "1"}}, -32603, "Not today."),
        ("resources/read", {"uri": "picky://many"}, -32602, "times: Input should be"),
        ("resources/read", {"uri": "picky://1"}, -32603, "Not today."),
        ("completion/complete", COMPLETE, -32603, "Not today."),
    ],
)
def test_bad_arguments_and_refusals_are_explained_and_are_not_faults(serve, log, method, params, code, words):
    app = App("picky")

    @app.prompt()
    @app.resource("picky://{times}")
    def picky(times: int, user: User) -> str:
        raise ToolError("Not today.")

    @app.completion()
    async def complete(ref, argument, context, user: User):
        return picky(1, user)

    error = serve(app).send(method, params).json()["error"]
    assert error["code"] == code
    assert words in error["message"]
    assert [line["Faults"] for line in log()] == [0]


@pytest.mark.parametrize("sent", [["hush ana@example.com"], '["hush ana@example.com"]'], ids=["a list", "JSON text"])
@pytest.mark.parametrize("place", ["query", "path", "words"])
def test_an_argument_is_hidden_in_a_url_and_when_it_came_as_json_text(serve, log, sent, place):
    app = App("crm")

    @app.tool()
    def find(names: list[str]):
        [name] = names
        quoted = {
            "query": httpx2.URL("/find", params={"q": name}),
            "path": httpx2.URL(f"/by/{name}"),
            "words": name,
        }
        raise ValueError(f"Failed at {quoted[place]} today")

    serve(app).call("find", names=sent)
    assert "<hidden> today" in (traceback := log()[-1]["exception"])
    assert "hush" not in traceback
