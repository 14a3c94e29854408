"""Ordinary mistakes meet a clear error, and their values stay out of the log."""

import json
import sys
import threading
import time
import warnings
from concurrent.futures import Future
from contextvars import copy_context
from typing import Annotated

import pytest
from botocore.exceptions import ReadTimeoutError
from mcp import MCPError
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp_types import InputRequiredResult
from pydantic import BaseModel

from lamplit import App, ConfigurationError, Job, ToolError, aws
from lamplit.storage import ConditionFailed, Put, Table, Update
from lamplit.telemetry import report
from tests.safety.support import PATIENCE, Note, code_of, log_lines


@pytest.mark.parametrize(
    "fail",
    [
        lambda cards, notes: {}[next(iter(cards))],
        lambda cards, notes: int(next(iter(cards)).upper()),
        lambda cards, notes: int(next(iter(cards)).split()[1]),
        lambda cards, notes: int(notes.get("key").value.text),
    ],
    ids=["a key", "in capitals", "a piece", "a stored value"],
)
def test_a_traceback_hides_the_callers_values_wherever_they_came_from(app, serve, capsys, fail):
    notes = app.collection("notes", Note)
    app.add_tool(lambda: notes.put("key", Note(text="stored hush")) and None, name="store")
    app.add_tool(lambda cards: fail(cards, notes), name="pay")
    client = serve(app)
    client.call("store")
    client.call("pay", cards={"visa hush-hush": 1})
    line = log_lines(capsys)[-1]
    assert "<hidden>" in line["exception"]
    assert "hush" not in line["exception"].lower()


def test_it_hides_every_value_of_a_long_list(app, serve, capsys):
    notes = app.collection("notes", Note)
    texts = ["hush", *map(str, range(100))]
    app.add_tool(lambda: len([notes.put(f"{at:03}", Note(text=text)) for at, text in enumerate(texts)]), name="store")
    app.add_tool(lambda: sum(int(saved.value.text) for saved in notes.list()), name="add_up")
    client = serve(app)
    client.call("store")
    client.call("add_up")
    assert log_lines(capsys)[-1]["exception"].endswith("'<hidden>'")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/pay/hush", b""),
        ("/pay/x?card=hu%73h", b""),
        ("/pay/x", b'{"card": "hush"}'),
        ("/pay/x", b"a=1&card=hush"),
        ("/pay/x", b'--x\r\nContent-Disposition: form-data; name="card"\r\n\r\nhush\r\n--x--\r\n'),
    ],
    ids=["path", "query", "JSON", "form", "multipart form"],
)
def test_it_hides_what_a_custom_route_was_sent(app, serve, capsys, path, body):
    @app.custom_route("/pay/{card}", methods=["POST"])
    async def pay(request):
        await request.body()
        raise LookupError("Refused " + "HUSH".lower())

    serve(app).http("POST", path, body=body)
    assert log_lines(capsys)[-1]["exception"].endswith("Refused <hidden>")


@pytest.mark.parametrize(
    "header",
    [{"authorization": "Bearer hush"}, {"x-signature": "t=1,v1=hush"}, {"cookie": "a=1; session=hush"}],
    ids=lambda header: next(iter(header)),
)
def test_it_hides_headers_except_those_that_only_describe_the_request(serve, capsys, header):
    app = App("keyed", public=True)

    @app.tool()
    @app.custom_route("/pay", methods=["POST"])
    async def look_up(request=None):
        raise LookupError("No hush for look_up in application/json")

    client = serve(app)
    for event in (client.event("POST", "/pay"), client.request_event("tools/call", {"name": "look_up"})):
        client.invoke(event | {"headers": event["headers"] | header})
        assert log_lines(capsys)[-1]["exception"].endswith("No <hidden> for look_up in application/json")


@pytest.mark.parametrize(
    ("method", "params"), [("prompts/get", {"name": "pay"}), ("resources/read", {"uri": "pay://1"})]
)
def test_it_hides_what_a_prompt_or_a_resource_kept_from_an_earlier_round(app, serve, capsys, method, params):
    @app.prompt()
    @app.resource("pay://{bill}")
    def pay(ctx: Context, bill: int = 1):
        return int(ctx.request_state) if ctx.request_state else InputRequiredResult(request_state="hush")

    client = serve(app)
    client.send(method, params | {"requestState": client.send(method, params).json()["result"]["requestState"]})
    assert log_lines(capsys)[-1]["exception"].endswith("'<hidden>'")


def test_a_crash_in_a_thread_of_the_apps_own_is_logged_without_its_message(app, serve, capsys, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threading.__excepthook__)  # As outside pytest.

    @app.tool()
    def pay(card: str) -> None:
        for action in (lambda: int(card), sys.exit):
            thread = threading.Thread(target=copy_context().run, args=[action])
            thread.start()
            thread.join()

    serve(app).call("pay", card="hush")
    logged = "".join(capsys.readouterr())
    assert "int(card)" in logged
    assert "hush" not in logged
    assert "SystemExit" not in logged


def test_it_hides_the_answer_to_an_earlier_round_of_questions(app, serve, capsys):
    def ask_for_the_card():
        return Elicit("Which card?", Note)

    def ask_again(card: Annotated[Note, Resolve(ask_for_the_card)]):
        return Elicit("Sure?", Note)

    @app.tool()
    def pay(card: Annotated[Note, Resolve(ask_for_the_card)], sure: Annotated[Note, Resolve(ask_again)]):
        return int(card.text)

    answers = iter(["hush", "yes"])
    serve(app).using(answer=lambda _: {"text": next(answers)}).call("pay")
    logged = log_lines(capsys)[-1]["exception"]
    assert logged.endswith("'<hidden>'")


def test_a_log_field_that_is_not_text_fails_nothing(capsys):
    report("stored", {"Files": 1}, digest=b"\xff", name="\udcff")
    assert log_lines(capsys)[0]["Files"] == 1


def test_pydantic_does_not_warn_with_the_values_of_a_result(serve):
    class Card(BaseModel):
        holder: Note

    def cards(name: str) -> list[Card]:
        return [Card(holder=Note()).model_copy(update={"holder": {"text": name}})]

    with warnings.catch_warnings(record=True) as warned:
        warnings.resetwarnings()  # As in a deployed process, where a warning goes to the log.
        app = App("cards")
        app.add_tool(cards)
        assert serve(app).call("cards", name="hush").data == {"result": [{"holder": {"text": "hush"}}]}
    assert "hush" not in str([each.message for each in warned])


def test_it_hides_what_a_resources_uri_holds_and_a_jobs_checkpoint(app, serve, capsys):
    @app.resource("cards://{number}")
    def card(number: str) -> str:
        raise LookupError(f"No card {number}")

    @app.job(cleanup=int)
    def render(job: Job):
        job.save("-".join(["hu" + "sh"] * 2))
        int(job.checkpoint)

    client = serve(app)
    with pytest.raises(MCPError):
        client.read("cards://visa%20hush")
    client.call("render")
    client.jobs.run()
    crashes = [line["exception"] for line in log_lines(capsys) if "exception" in line]
    assert len(crashes) == 3
    assert "hush" not in "".join(crashes)


@pytest.mark.parametrize("kind", ["tool", "job"])
def test_sync_code_that_crashes_after_its_time_out_is_logged(app, serve, capsys, release, kind):
    crashing = Future()

    def slow(secret: str):
        release.wait(PATIENCE)
        crashing.set_result(None)
        raise RuntimeError(f"too late for {secret}")

    (app.tool() if kind == "tool" else app.job(timeout=0.2))(slow)
    client = serve(app, timeout=1 if kind == "tool" else 29)
    client.call("slow", secret="hush-hush")
    client.jobs.run()
    release.set()
    crashing.result(PATIENCE)
    give_up_at = time.monotonic() + PATIENCE
    # `readouterr` empties the buffer, and would lose a line that the thread writes meanwhile.
    while "too late" not in sys.stdout.getvalue() and time.monotonic() < give_up_at:
        time.sleep(0.01)
    assert "RuntimeError: too late for <hidden>" in capsys.readouterr().out


@pytest.mark.parametrize(
    "write",
    [
        Put({"pk": "a", "sk": "b", "format": "pdf"}),
        Put({"pk": "a", "sk": "b", "format": 2}),
        Put({"pk": "a", "sk": "b", "expires_at": "2027-03-01"}),
        Put({"pk": "a", "sk": "b", "expires_at": True}),
        Update("a", "b", "SET #format = :it", values={"it": "pdf"}),
        Update("a", "b", "REMOVE #format"),
        Update("a", "b", "SET #title = :it, #expires_at = :it", values={"it": "2027-03-01"}),
        Update("a", "b", "set expires_at = if_not_exists(expires_at, :it)", values={":it": "2027-03-01"}),
        Update("a", "b", "SET #expires_at = #title"),
    ],
)
def test_an_attribute_that_the_table_reserves_is_refused_at_the_write(local_stack, write):
    table = Table()
    for send in (table.write, table.transact):
        with pytest.raises(ConfigurationError, match=r'"format"|"expires_at"'):
            send(write)
    assert table.get("a", "b") is None


def test_an_item_can_be_written_back_and_given_a_proper_expiry(local_stack):
    table = Table()
    table.write(Update("a", "b", "SET #expires_at = :now + :day, #title = :it", values={"day": 86400, "it": "text"}))
    table.write(Put(table.get("a", "b") | {"title": "changed"}))
    assert table.get("a", "b")["title"] == "changed"


@pytest.mark.parametrize("method", ["write", "transact"])
def test_a_write_finds_an_expired_item_gone_as_a_read_does(local_stack, method):
    table = Table()
    send = getattr(table, method)
    for name in ("counter", "lock", "coupon"):
        table.write(Put({"pk": name, "sk": "a", "total": 5, "expires_at": 1}))

    send(Update("counter", "a", "ADD #total :one", values={"one": 1}))
    send(Put({"pk": "lock", "sk": "a", "total": 1}, "attribute_not_exists(#pk)"))
    with pytest.raises(ConditionFailed):
        send(Update("coupon", "a", "ADD #total :less", "#total = :none OR #total > :none", {"less": -1, "none": 0}))
    with pytest.raises(ConditionFailed):
        send(Put({"pk": "lock", "sk": "a", "total": 2}, "attribute_not_exists(#pk)"))
    assert [table.get(name, "a")["total"] for name in ("counter", "lock")] == [1, 1]


def test_an_expiry_that_was_stored_as_text_hides_nothing(local_stack):
    table = Table()
    table.client.put_item(TableName=table.name, Item={name: {"S": "a"} for name in ("pk", "sk", "expires_at")})
    assert [item["expires_at"] for item in table.query("a")] == ["a"]
    assert table.write(Update("a", "a", "ADD #total :one", values={"one": 1}))["expires_at"] == "a"


@pytest.mark.parametrize(
    ("expression", "in_a_transaction"),
    [("ADD #total :one", True), ("ADD #total :one", False), ("SET #total = #next, #next = :two", False)],
)
def test_a_counter_never_counts_twice_when_a_reply_is_lost(local_stack, monkeypatch, expression, in_a_transaction):
    from botocore.httpsession import URLLib3Session

    table, send, replies_to_lose = Table(), URLLib3Session.send, [1]

    def lose_a_reply(session, request):
        reply = send(session, request)
        if replies_to_lose and replies_to_lose.pop():
            raise ReadTimeoutError(endpoint_url=request.url)
        return reply

    table.write(Put({"pk": "visits", "sk": "all", "next": 1}))
    monkeypatch.setattr(URLLib3Session, "send", lose_a_reply)
    add_one = Update("visits", "all", expression, values={"one": 1, "two": 2})
    if in_a_transaction:
        table.transact(add_one)
    else:
        with pytest.raises(ReadTimeoutError) as raised:
            table.write(add_one)
        assert aws.is_transient(raised.value)
    assert table.get("visits", "all")["total"] == 1


@pytest.mark.parametrize("protocol", ["2026-07-28", "2025-11-25"])
def test_a_refusal_from_middleware_is_a_tool_error_in_its_words(serve, protocol):
    async def closed(ctx, call_next):
        raise ToolError("Closed on Sundays.")

    result = serve(App("shop", middleware=[closed])).using(protocol=protocol).call("buy")
    assert (result.is_error, result.text) == (True, "Closed on Sundays.")


def test_errors_carry_a_code_in_their_meta_and_in_their_text(app, serve):
    from lamplit import Refusal

    @app.tool()
    def buy(count: int):
        raise Refusal("None left.", "out_of_stock") if count else KeyError

    app.job(name="work", groups=["staff"])(lambda: None)
    client = serve(app)
    for tool, arguments, code in (
        ("buy", {"count": 1}, "out_of_stock"),
        ("buy", {"count": 0}, "crash"),
        ("buy", {"count": "many"}, "invalid_arguments"),
        ("sell", {}, "unknown_tool"),
        ("work", {}, "forbidden"),
        ("get_job", {"id": "0"}, "unknown_job"),
    ):
        result = client.call(tool, arguments)
        assert (code_of(result), result.content[-1].text) == (code, f"errorCode: {code}")
    assert client.call("buy", count=1).content[0].text == "None left."
    assert "pydantic" not in json.dumps(client.call("buy", count="many").text)


def test_a_crash_does_not_log_what_it_read_from_the_table(app, serve, capsys):
    app.add_tool(lambda: int(app.table.get("patients", "7")["diagnosis"]), name="crash")
    client = serve(app)
    app.table.write(Put({"pk": "patients", "sk": "7", "diagnosis": "shingles"}))
    client.call("crash")
    [traceback] = [line["exception"] for line in log_lines(capsys) if "exception" in line]
    assert "ValueError" in traceback
    assert "shingles" not in traceback
