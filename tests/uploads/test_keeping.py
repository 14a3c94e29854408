"""A file lasts exactly as long as a value or a job has it."""

import random
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from botocore.client import BaseClient
from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainSerializer, WrapSerializer, model_validator

from lamplit import EVERYONE, App, Job, ToolError, Upload, aws
from lamplit.aws import bucket
from lamplit.core.caller import acting_as
from lamplit.storage import filling
from lamplit.testing import HttpError
from tests.uploads.app import Expense, places
from tests.uploads.support import DAY, HOUR, code, in_the_bucket, sweep_after, traces


def saved(client, key, content, place="team"):
    file = client.upload(content, "receipt.txt")
    assert client.call("save", key=key, expense={"title": "Taxi", "receipt": file}, place=place).data
    return file


def test_a_colleague_and_only_a_colleague_can_use_a_file_in_a_shared_value(ada, colleague, stranger):
    file = saved(ada, "taxi", b"42 EUR")
    for _ in range(3):
        sweep_after(ada, 40 * DAY)

    [expense] = colleague.call("listing").data["result"]
    assert expense["receipt"] == {"id": file, "name": "receipt.txt", "size": 6, "content_type": "text/plain"}
    assert colleague.download(colleague.call("link", file=file).text) == b"42 EUR"
    for outsider in (stranger, ada.as_user("ada"), ada.as_user("ada", claims={"org_id": "globex"})):
        assert code(outsider.call("read", file=file)) == "unknown_upload"
    assert in_the_bucket() == [b"42 EUR"]


def test_a_file_in_a_private_value_stays_private(ada, colleague):
    file = saved(ada, "draft", b"mine", "own")
    sweep_after(ada, 2 * DAY)

    assert ada.call("read", file=file).text == "mine"
    assert code(colleague.call("read", file=file)) == "unknown_upload"


def test_listing_values_reads_nothing_for_their_files_and_an_edit_writes_nothing(ada):
    for key in "abc":
        saved(ada, key, b"x")

    with ada.aws_calls() as calls:
        ada.call("listing")
        ada.call("edit", key="a", title="Train")
    assert calls == [f"dynamodb:{each}" for each in ("Query", "GetItem", "GetItem", "TransactWriteItems")]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("delete", {}), ("edit", {"title": "", "drop_receipt": True}), ("save", {"expense": {"title": ""}})],
)
def test_a_file_and_its_links_go_when_its_value_lets_go_of_it(ada, colleague, tool, arguments):
    file = saved(ada, "taxi", b"42 EUR")
    url = colleague.call("link", file=file).text

    assert not colleague.call(tool, key="taxi", **arguments).is_error

    assert [code(each.call("read", file=file)) for each in (ada, colleague)] == ["unknown_upload"] * 2
    with pytest.raises(HttpError, match="404"):
        colleague.download(url)
    sweep_after(ada, HOUR)
    assert (in_the_bucket(), traces()) == ([], [])


def test_a_file_stays_while_any_value_has_it(ada, colleague):
    file = saved(ada, "taxi", b"42 EUR")
    [expense] = colleague.call("listing").data["result"]
    assert colleague.call("save", key="copy", expense=expense, place="own").data == expense

    ada.call("delete", key="taxi")
    sweep_after(ada, 2 * DAY)

    assert colleague.call("read", file=file).text == "42 EUR"
    assert code(ada.call("read", file=file)) == "unknown_upload"


def test_a_file_moves_with_a_value_that_is_deleted_and_saved_again(ada, colleague):
    file = saved(ada, "old", b"42 EUR")
    sweep_after(ada, 2 * DAY)

    assert not colleague.call("rename", old="old", new="new").is_error
    sweep_after(ada, 2 * DAY)

    assert colleague.call("read", file=file).text == "42 EUR"


def test_a_save_that_fails_shares_and_keeps_nothing(ada, colleague):
    ada.call("add", key="taken", expense={"title": "First"})
    file = ada.upload(b"second", "a")

    assert code(ada.call("add", key="taken", expense={"title": "Second", "receipt": file})) == "conflict"

    assert code(colleague.call("read", file=file)) == "unknown_upload"
    sweep_after(ada, 2 * HOUR)
    assert ada.call("read", file=file).text == "second"
    sweep_after(ada, DAY)
    assert (in_the_bucket(), traces()) == ([], [])


def test_text_that_spells_a_reference_keeps_nothing_and_gives_no_access(ada, stranger):
    file = ada.upload(b"mine", "a")

    assert stranger.call("save", key="k", expense={"title": f'{{"$upload":"{file}"}}'}).data
    assert stranger.call("review", expense={"title": file}).data

    assert code(stranger.call("read", file=file)) == "unknown_upload"
    sweep_after(ada, DAY + HOUR)
    assert in_the_bucket() == []


def test_a_key_that_spells_a_reference_gives_no_access_and_ends_nobodys_upload(serve):
    class Paper(BaseModel):
        file: Upload | None = None
        labels: dict[str, str] = {}

    app = App("papers")
    papers = app.collection("papers", Paper)

    @app.tool()
    def save(paper: Paper) -> None:
        papers.replace("k", paper)

    @app.tool()
    def read(file: Upload) -> str:
        return file.read().decode()

    ada = serve(app).as_user("ada")
    eve, file = ada.as_user("eve"), ada.upload(b"mine", "a")

    forged = eve.call("save", paper={"labels": {"$upload": file}})
    assert eve.call("read", file=file).text != "mine"
    assert code(forged) == "unknown_upload"
    eve.call("save", paper={})
    assert ada.call("read", file=file).text == "mine"


@pytest.mark.parametrize(
    ("serializer", "is_saved"),
    [
        (PlainSerializer(lambda file: file.id), False),
        (PlainSerializer(lambda file: file.model_dump() | {"url": file.link()}), False),
        (WrapSerializer(lambda file, write: write(file) | {"url": file.link()}), True),
    ],
)
def test_a_value_whose_serializer_would_lose_its_file_is_refused(serve, serializer, is_saved):
    class Paper(BaseModel):
        file: Annotated[Upload, serializer]

    app = App("papers")
    papers = app.collection("papers", Paper)

    @app.tool()
    def save(file: Upload) -> None:
        papers.put("k", Paper(file=file))

    @app.tool()
    def read() -> list[str]:
        return [saved.value.file.read().decode() for saved in papers.list()]

    client = serve(app)
    assert code(client.call("save", file=client.upload(b"kept", "a"))) == (None if is_saved else "invalid_value")
    sweep_after(client, 2 * DAY)
    assert client.call("read").data["result"] == ["kept"] * is_saved


def test_a_file_whose_value_was_deleted_behind_the_collections_back_goes_within_a_month(ada, local_stack):
    saved(ada, "taxi", b"42 EUR")
    sweep_after(ada, 2 * DAY)
    dynamodb = aws.client("dynamodb")
    [item] = [it for it in dynamodb.scan(TableName=local_stack.name)["Items"] if it["sk"]["S"] == "taxi"]
    dynamodb.delete_item(TableName=local_stack.name, Key={"pk": item["pk"], "sk": item["sk"]})

    sweep_after(ada, 30 * DAY)

    assert (in_the_bucket(), traces()) == ([], [])


@pytest.mark.parametrize("new_key", ["k", "moved"])
def test_a_file_outlasts_a_version_of_the_model_that_has_no_field_for_it(serve, new_key):
    class Full(BaseModel):
        title: str = ""
        file: Upload | None = None

    class Older(BaseModel):
        title: str = ""

    app = App("versions", public=True)
    full, older = (app.collection("papers", model, shared_by=EVERYONE) for model in (Full, Older))

    @app.tool()
    def keep(file: Upload) -> None:
        full.put("k", Full(file=file))
        changed = older.get("k").value.model_copy(update={"title": "Changed"})
        if new_key == "k":
            older.update("k", lambda _: changed)
        else:
            older.put(new_key, changed)
            older.delete("k")

    @app.tool()
    def read() -> str:
        return full.get(new_key).value.file.read().decode()

    client = serve(app)
    client.call("keep", file=client.upload(b"kept", "a"))
    sweep_after(client, 2 * DAY)
    assert client.call("read").text == "kept"


@pytest.mark.parametrize("way", ["delete, then put", "put, then delete", "swap"])
def test_a_file_moves_with_a_value_whose_model_has_it_only_as_an_extra_field(office, way):
    class Older(BaseModel, extra="allow"):
        title: str

    app, _, start = office
    older = app.collection("inbox", Older, shared_by="org_id")

    @app.tool()
    def move() -> None:
        source, target = older.update("k", lambda expense: expense), older.put("other", Older(title="Bus"))
        if way == "delete, then put":
            older.delete("k")
        elif way == "swap":
            older.put("k", target.value, source.version)
        older.put("other", source.value, target.version)
        older.delete("k")

    ada = start()
    sweep_after(ada, 2 * DAY)
    assert not ada.call("move").is_error
    sweep_after(ada, 40 * DAY)
    assert ada.call("receipts").data["result"] == ["42 EUR"]


def test_a_job_keeps_its_file_for_as_long_as_it_waits_and_no_longer(ada):
    expense = ada.call("save", key="k", expense={"title": "", "receipt": ada.upload(b"42 EUR", "taxi.txt")}).data
    ada.advance(DAY - HOUR)
    job = ada.call("review", expense=expense).data
    ada.call("delete", key="k")
    ada.jobs.run()
    for _ in range(2):
        sweep_after(ada, 10 * HOUR)

    ada.call("answer_job", id=job["id"], key="approval", answer={"approved": True})
    ada.jobs.run()

    assert ada.call("get_job", id=job["id"]).data["result"] == "taxi.txt: 42 EUR"
    sweep_after(ada, HOUR)
    assert (in_the_bucket(), traces()) == ([], [])


def test_a_job_can_still_read_and_return_its_files_after_ten_days(serve):
    app = App("slow")

    @app.job(deadline=14 * DAY)
    def archive(files: dict[str, Upload], job: Job) -> dict:
        if not job.checkpoint:
            job.save("waited")
            job.continue_later(10 * DAY)
        return {"file": files["a"], "text": files["a"].read().decode()}

    client = serve(app)
    job = client.call("archive", files={"a": client.upload(b"old", "a.txt")}).data
    for _ in range(5):
        client.jobs.run()
        sweep_after(client, 2 * DAY)
    client.jobs.finish()

    result = client.call("get_job", id=job["id"]).data["result"]
    assert (result["file"]["name"], result["text"]) == ("a.txt", "old")


def test_a_job_can_hand_its_file_to_a_thread_or_a_team_as_a_tool_can(serve):
    class Paper(BaseModel):
        file: Upload

    app = App("archive")
    papers = app.collection("papers", Paper, shared_by="org_id")

    def archive(file: Upload) -> str:
        with app.acting_for(claims={"org_id": "records"}):
            papers.replace("k", Paper(file=file))
        return file.name

    def in_a_thread(file: Upload) -> str:
        with ThreadPoolExecutor() as threads:
            return threads.submit(file.read).result().decode()

    for fn in (archive, in_a_thread):
        app.tool()(fn)
        app.job(f"{fn.__name__}_later")(fn)
    client = serve(app)

    for name, expected in {"archive": "a.txt", "in_a_thread": "text"}.items():
        assert client.call(name, file=client.upload(b"text", "a.txt")).text == expected
        job = client.call(f"{name}_later", file=client.upload(b"text", "a.txt")).data
        client.jobs.run()
        ended = client.call("get_job", id=job["id"]).data
        assert (ended.get("error"), ended.get("result")) == (None, expected)


@pytest.mark.parametrize("is_deleted", [True, False], ids=["from a deleted value", "from another team"])
def test_a_job_keeps_a_file_that_a_tool_has_read_and_hands_to_it(serve, is_deleted):
    class Paper(BaseModel):
        file: Upload

    app = App("inbox")
    inbox = app.collection("inbox", Paper, shared_by="org_id")

    @app.tool()
    def receive(paper: Paper) -> None:
        inbox.put("k", paper)

    @app.job()
    def process(paper: Paper) -> str:
        return paper.file.read().decode()

    @app.tool()
    async def take_next() -> str:
        with app.acting_for(claims={"org_id": "acme"}):
            paper = inbox.get("k").value
            if is_deleted:
                inbox.delete("k")
        return (await app.call_tool("process", {"paper": paper})).structured_content["id"]

    ada = serve(app).as_user("ada", claims={"org_id": "acme"})
    ada.call("receive", paper={"file": (file := ada.upload(b"42 EUR", "a"))})
    clerk = ada if is_deleted else ada.as_user("bob", claims={"org_id": "records"})
    job_id = clerk.call("take_next").text
    clerk.jobs.run()

    assert clerk.call("get_job", id=job_id).data.get("result") == "42 EUR"
    assert code(clerk.call("process", paper={"file": file})) == "unknown_upload"


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_job_keeps_the_files_in_its_checkpoint_until_it_ends(serve, is_scheduled):
    class Paper(BaseModel):
        file: Upload

    app, read = App("inbox"), []
    inbox = app.collection("inbox", Paper, shared_by=EVERYONE)

    @app.tool()
    def receive(paper: Paper) -> None:
        inbox.put("k", paper)

    def process(job: Job) -> None:
        if job.checkpoint:
            read.append(Paper.model_validate(job.checkpoint).file.read())
        elif saved := inbox.get("k"):
            job.save(saved.value)
            inbox.delete("k")
            job.continue_later(3 * HOUR)

    (app.schedule("0 0 * * *") if is_scheduled else app.job())(process)
    ada = serve(app).as_user("ada")
    ada.call("receive", paper={"file": ada.upload(b"42 EUR", "a")})
    if is_scheduled:
        ada.jobs.sweep()
        sweep_after(ada, DAY)
    else:
        ada.call("process")
    for _ in range(3):
        ada.jobs.run()
        sweep_after(ada, 2 * HOUR)

    assert (read, in_the_bucket()) == ([b"42 EUR"], [])


@pytest.fixture
def office(serve):
    """An app with an inbox. `start()` serves it, and gives a user whose team has one file there."""
    app = App("office")
    inbox = app.collection("inbox", Expense, shared_by="org_id")

    @app.tool()
    def receive(receipt: Upload) -> None:
        inbox.put("k", Expense(title="Taxi", receipt=receipt))

    @app.tool()
    def receipts() -> list[str]:
        return [saved.value.receipt.read().decode() for saved in inbox.list()]

    def start():
        ada = serve(app).as_user("ada", claims={"org_id": "acme"})
        ada.call("receive", receipt=ada.upload(b"42 EUR", "a"))
        return ada

    return app, inbox, start


def test_a_call_can_save_the_dump_of_a_value_that_it_has_deleted_but_not_for_another_team(office):
    app, inbox, start = office

    @app.tool()
    def approve() -> None:
        fields = inbox.get("k").value.model_dump()
        inbox.delete("k")
        with app.acting_for(claims={"org_id": "globex"}), pytest.raises(ToolError, match="No upload of yours"):
            inbox.put("approved", Expense(**fields))
        inbox.put("approved", Expense(**fields))

    ada = start()
    assert not ada.call("approve").is_error
    sweep_after(ada, 2 * DAY)
    assert ada.call("receipts").data["result"] == ["42 EUR"]


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda it: it,
        Expense.model_dump,
        Expense.model_dump_json,
        lambda it: it.model_dump(round_trip=True),
        lambda it: it.model_dump_json(round_trip=True),
        lambda it: {"title": "", "receipt": it.receipt.id, "extras": iter([it.receipt])},
    ],
    ids=["model", "dict", "JSON", "round trip dict", "round trip JSON", "generator"],
)
def test_a_job_can_put_back_another_teams_file_from_its_checkpoint(office, saved_as):
    app, inbox, start = office

    @app.job()
    def postpone(job: Job) -> None:
        with app.acting_for(claims={"org_id": "acme"}):
            if taken := job.checkpoint:
                inbox.put("k", Expense.model_validate_json(taken) if isinstance(taken, str) else Expense(**taken))
                return
            taken = saved_as(inbox.get("k").value)
        with ThreadPoolExecutor() as without_a_caller:
            without_a_caller.submit(job.save, taken).result()
        with app.acting_for(claims={"org_id": "acme"}):
            inbox.delete("k")
        job.continue_later(2 * HOUR)

    ada = start()
    ada.as_user("bob", claims={"org_id": "records"}).call("postpone")
    for _ in range(2):
        ada.jobs.run()
        sweep_after(ada, 2 * HOUR)
    assert ada.call("receipts").data["result"] == ["42 EUR"]


def test_a_cleanup_can_put_back_the_file_that_its_job_took(office):
    app, inbox, start = office

    @app.job(cleanup=lambda taken: inbox.replace("k", Expense.model_validate(taken)))
    def process(job: Job) -> None:
        job.save(inbox.get("k").value)
        inbox.delete("k")
        job.continue_later(3 * HOUR)

    ada = start()
    job = ada.call("process").data
    ada.jobs.run()
    ada.advance(HOUR)
    ada.call("cancel_job", id=job["id"])
    ada.jobs.sweep()
    ada.jobs.run()
    assert ada.call("receipts").data["result"] == ["42 EUR"]


def test_a_cleanup_can_put_back_a_file_that_was_taken_just_before_the_cancel(office):
    app, inbox, start = office

    @app.job(cleanup=lambda taken: inbox.replace("k", Expense.model_validate(taken)))
    def process(job: Job) -> None:
        taken = inbox.get("k")
        inbox.delete("k", taken.version)
        ada.call("cancel_job", id=job.id)
        while not job.cancelled:
            time.sleep(0.01)
        job.save(taken.value)

    ada = start()
    ada.call("process")
    ada.jobs.run()
    assert ada.call("receipts").data["result"] == ["42 EUR"]


def test_a_file_that_a_scheduled_job_keeps_is_not_for_a_call_that_acts_for_another_team(office):
    (app, inbox, start), ids = office, []

    @app.schedule("0 0 * * *")
    def nightly(job: Job) -> None:
        with app.acting_for(claims={"org_id": "acme"}):
            expense = inbox.get("k").value
        ids.append(expense.receipt.id)
        job.continue_later(3 * HOUR, expense)

    @app.tool()
    def file_for_globex(receipt_id: str) -> None:
        with app.acting_for(claims={"org_id": "globex"}):
            inbox.put("k", Expense(title="", receipt=receipt_id))

    ada = start()
    ada.jobs.sweep()
    sweep_after(ada, DAY)
    ada.jobs.run()
    assert code(ada.as_user("eve").call("file_for_globex", receipt_id=ids[0])) == "unknown_upload"


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_cancelled_jobs_last_checkpoint_reaches_its_cleanup_although_it_has_a_file(office, is_checked):
    (app, inbox, start), stopped = office, []

    @app.job(cleanup=lambda checkpoint: stopped.append(checkpoint["scan"]))
    def scan(job: Job) -> None:
        expense = inbox.get("k").value
        ada.call("cancel_job", id=job.id)
        while not job.cancelled:
            time.sleep(0.01)
        job.save({"scan": "scan-1", "of": expense if is_checked else Expense(**expense.model_dump())})

    ada = start()
    ada.call("scan")
    ada.jobs.run()
    assert stopped == ["scan-1"]


def test_a_signal_takes_the_id_of_a_file_but_not_the_file_which_it_would_not_keep(office):
    app, inbox, start = office

    @app.tool()
    def pass_on() -> None:
        expense = inbox.get("k").value
        for payload in (expense, expense.model_dump(), expense.model_dump(round_trip=True), deque([expense])):
            with pytest.raises(ToolError, match="A signal does not keep an Upload"):
                app.jobs.signal("0" * 32, "receipt", payload)
        app.jobs.signal("0" * 32, "receipt", {"id": expense.receipt.id})

    assert not start().call("pass_on").is_error


def test_a_job_keeps_the_files_that_a_validator_makes_of_its_argument(serve):
    app = App("batches", public=True)

    @app.job(deadline=10 * DAY)
    def merge(files: Annotated[list[Upload], BeforeValidator(lambda ids: ids.split(","))], job: Job) -> None:
        job.continue_later(3 * DAY)

    client = serve(app)
    client.call("merge", files=",".join(client.upload(content, "a") for content in (b"1", b"2")))
    client.jobs.run()
    sweep_after(client, 2 * DAY)
    assert in_the_bucket() == [b"1", b"2"]


@pytest.mark.parametrize("saved_as", [lambda it: it.id, Upload.model_dump], ids=["id", "dict"])
def test_a_value_from_when_a_field_was_not_an_upload_is_left_out_since_nothing_keeps_that_file(office, saved_as):
    class Older(BaseModel):
        title: str
        receipt: str | dict

    app, _, start = office
    older = app.collection("inbox", Older, shared_by="org_id")

    @app.tool()
    def receive_as_before(receipt: Upload) -> None:
        older.put("old", Older(title="Bus", receipt=saved_as(receipt)))

    ada = start()
    ada.call("receive_as_before", receipt=ada.upload(b"3 EUR", "a"))
    sweep_after(ada, 2 * DAY)
    assert ada.call("receipts").data["result"] == ["42 EUR"]


def test_a_file_goes_when_it_is_removed_from_the_field_that_its_own_was_converted_to(office):
    class Newer(BaseModel):
        pages: list[Upload] = []

        @model_validator(mode="before")
        @classmethod
        def from_one_receipt(cls, data):
            return {"pages": [data["receipt"]]} | data if "receipt" in data else data

    app, _, start = office
    newer = app.collection("inbox", Newer, shared_by="org_id")

    @app.tool()
    def clear() -> None:
        newer.update("k", lambda expense: expense)
        newer.update("k", lambda expense: expense.model_copy(update={"pages": []}))

    ada = start()
    assert not ada.call("clear").is_error
    sweep_after(ada, 2 * HOUR)
    assert in_the_bucket() == []


def test_a_validator_can_pass_on_a_stored_file_by_its_id(office):
    class Newer(BaseModel):
        receipt: Annotated[list[Upload], BeforeValidator(lambda it: it if isinstance(it, list) else [Upload(**it).id])]

    app, _, start = office
    newer = app.collection("inbox", Newer, shared_by="org_id")

    @app.tool()
    def first_receipt() -> str:
        return newer.get("k").value.receipt[0].read().decode()

    @app.tool()
    def first_name() -> str:
        return newer.get("k").value.receipt[0].name

    ada = start()
    assert ada.call("first_receipt").text == "42 EUR"
    with ada.aws_calls() as calls:  # A check of access would fail in the sweep, which fills indexes with no caller.
        assert ada.call("first_name").text == "a"
    assert calls == ["dynamodb:GetItem"]


def test_a_job_that_asks_for_a_file_is_told_what_a_form_can_have(office):
    app, _, start = office

    @app.job(asks=True)
    def claim(job: Job) -> None:
        job.ask("expense", "What did you spend?", Expense)

    ada = start()
    job = ada.call("claim").data
    ada.jobs.run()
    assert "the form Expense can have only" in ada.call("get_job", id=job["id"]).data["error"]


def test_a_value_that_takes_a_file_just_as_the_sweep_gives_it_up_does_not_lose_it(ada, monkeypatch):
    file = saved(ada, "k", b"42 EUR")
    with acting_as(ada.user):
        stored = places["team"].get("k").value
    ada.call("delete", key="k")
    send, pending = BaseClient._make_api_call, [file]

    def saving_first(client, operation, request):
        if "#is_going = :yes" in request.get("UpdateExpression", "") and pending:
            with acting_as(ada.user):
                places["team"].put("again", stored)
            pending.clear()
        return send(client, operation, request)

    monkeypatch.setattr(BaseClient, "_make_api_call", saving_first)
    sweep_after(ada, HOUR)

    assert not pending
    assert ada.call("read", file=file).text == "42 EUR"


def test_a_file_that_jobs_take_again_and_again_does_not_gather_their_holds(office):
    app, inbox, start = office

    @app.job()
    def render(template: Upload) -> None: ...

    ada = start()
    with acting_as(ada.user):
        file = inbox.get("k").value.receipt.id
    for _ in range(6):
        ada.call("render", template=file)
        ada.jobs.run()
        sweep_after(ada, 0.75 * HOUR)

    assert sum(str(each).startswith("hold#") for each in traces()) <= 3
    assert ada.call("receipts").data["result"] == ["42 EUR"]


def test_a_file_gets_a_whole_hour_after_its_last_use_although_the_sweep_looks_sooner(ada):
    saved(ada, "k", b"42 EUR")
    ada.advance(0.75 * HOUR)
    ada.call("delete", key="k")

    sweep_after(ada, 0.5 * HOUR)
    assert in_the_bucket()
    sweep_after(ada, 0.5 * HOUR)
    assert (in_the_bucket(), traces()) == ([], [])


def test_a_backlog_of_uploads_does_not_hold_up_the_filling_of_an_index(office, serve, monkeypatch):
    was_read, did_not_wait = threading.Event(), []

    class Indexed(Expense):
        title: Annotated[str, AfterValidator(lambda title: was_read.set() or title)]

    newer = App("office")
    inbox = newer.collection("inbox", Indexed, shared_by="org_id", indexes={"by_title": ["title"]})
    ada = office[2]()
    ada.upload(b"unused", "a")
    with acting_as(ada.user):
        office[1].put("l", Expense(title="Bus"))
        monkeypatch.setattr(filling, "_PAGE_VALUES", 1)
        inbox.put("m", Indexed(title="Tram"))
    worker = serve(newer)
    monkeypatch.setattr(bucket, "delete_all", lambda *_: did_not_wait.append(was_read.wait(2)))
    was_read.clear()

    sweep_after(worker, 2 * DAY)

    assert did_not_wait
    assert all(did_not_wait)


def test_a_removal_that_was_interrupted_is_finished_by_the_next_sweep(ada, monkeypatch):
    saved(ada, "k", b"42 EUR")
    ada.call("delete", key="k")
    with monkeypatch.context() as patch:
        patch.setattr(bucket, "delete", lambda key: 1 / 0)
        sweep_after(ada, HOUR)
    assert in_the_bucket()

    ada.jobs.sweep()

    assert (in_the_bucket(), traces()) == ([], [])


@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_the_bucket_ends_with_just_the_files_that_values_have(ada, seed):
    chance, contents, values = random.Random(seed), {}, {}
    for step in range(25):
        key, action = chance.choice("abc"), chance.choice(["save", "save", "add", "delete", "wait"])
        if action == "wait":
            sweep_after(ada, chance.choice([60, HOUR, DAY, 31 * DAY]))
        elif action == "delete":
            ada.call("delete", key=key)
            values.pop(key, None)
        else:
            contents[new := ada.upload(b"%d" % step, "a")] = b"%d" % step
            kept = sorted({file for files in values.values() for file in files}, key=contents.get)
            files = chance.sample([new, *kept], min(len(kept) + 1, 2))
            failure = code(ada.call(action, key=key, expense={"title": "", "extras": files}))
            assert failure == ("conflict" if action == "add" and key in values else None)
            values[key] = values[key] if failure else files

    sweep_after(ada, DAY + HOUR)
    assert in_the_bucket() == sorted({contents[file] for files in values.values() for file in files})


def test_a_waiting_job_gives_no_way_to_a_teams_file_after_leaving_the_team(ada, colleague):
    expense = {"title": "", "receipt": saved(colleague, "taxi", b"42 EUR")}
    ada.call("review", expense=expense)
    colleague.call("delete", key="taxi")

    assert ada.call("read", file=expense["receipt"]).text == "42 EUR"
    moved = ada.as_user("ada", claims={"org_id": "globex"})
    assert code(moved.call("read", file=expense["receipt"])) == "unknown_upload"
