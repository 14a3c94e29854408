import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from typing import Any

import pytest
from botocore.exceptions import ClientError
from botocore.stub import Stubber
from pydantic import BaseModel, Field, PrivateAttr, SecretStr, computed_field, field_serializer

from lamplit import App, ConfigurationError, Conflict, ToolError, User, aws, clock
from lamplit.core.caller import acting_as
from lamplit.storage import Put, Table

ALICE = User(issuer="https://id.example", subject="alice")


class Note(BaseModel):
    text: str = ""
    ratio: float = 0
    count: int = 0
    price: Decimal = Decimal(0)
    due_on: str = Field("", alias="dueOn")


@pytest.fixture
def notes(local_stack):
    with acting_as(ALICE):
        yield App("notes").collection("notes", Note)


@pytest.mark.parametrize(
    "note",
    [Note(ratio=30.4), Note(ratio=1e-200), Note(count=10**39 + 1), Note(price="0.10"), Note(text="\0é😀", dueOn="x")],
)
def test_a_value_comes_back_equal(notes, note):
    notes.put("key", note)
    assert notes.get("key").value == note


def test_a_value_that_could_not_be_read_back_is_not_stored(notes):
    with pytest.raises(ToolError, match="ratio"):
        notes.put("key", Note(ratio=float("nan")))
    assert notes.get("key") is None


class Urgent(Note):
    reason: str


class Account(BaseModel):
    password: SecretStr | None = None
    api_key: SecretStr | None = None
    internal: str = Field("", exclude=True)
    score: float | None = None
    notes: list[Note] = []
    tags: set[str] = set()
    loose: dict[str, Any] = {}
    _cache: object = PrivateAttr(default_factory=object)

    @computed_field
    def note_count(self) -> int:
        return len(self.notes)

    @field_serializer("api_key", when_used="json-unless-none")
    def reveal(self, key):
        return key.get_secret_value()


@pytest.mark.parametrize(
    ("account", "place"),
    [
        (Account(password="hush"), "password"),
        (Account(internal="x"), "internal"),
        (Account(score=float("inf")), "score"),
        (Account(notes=[Note(), Urgent(reason="late")]), "notes.1"),
        (Account(loose={"day": date(2026, 1, 1)}), "loose.day"),
        (Account(loose={"by_year": {2026: 1}}), "loose.by_year.2026"),
    ],
)
def test_a_value_that_json_would_change_is_refused_by_name(notes, account, place):
    accounts = App("bank").collection("accounts", Account)
    with pytest.raises(ToolError, match=f"Not saved: {place} would not come back"):
        accounts.put("key", account)
    assert accounts.get("key") is None


def test_sets_tuples_computed_fields_and_revealed_secrets_are_stored(notes):
    accounts = App("bank").collection("accounts", Account)
    accounts.put("key", Account(api_key="hush", tags={"a", "b"}, loose={"pair": (1, 2)}))
    read = accounts.get("key").value
    assert (read.api_key.get_secret_value(), read.tags, read.loose) == ("hush", {"a", "b"}, {"pair": [1, 2]})


def test_a_stale_write_is_a_conflict_that_carries_the_current_value(notes):
    first = notes.put("key", Note(text="first"))
    second = notes.put("key", Note(text="second"), first.version)
    for stale in (0, first.version):
        with pytest.raises(Conflict) as conflict:
            notes.put("key", Note(text="late"), stale)
        assert conflict.value.current == second


def test_users_issuers_and_collections_are_kept_apart(notes):
    notes.put("key", Note())
    assert App("notes").collection("other", Note).list() == []
    for stranger in (User(issuer=ALICE.issuer, subject="bob"), User(issuer="https://other.example", subject="alice")):
        with acting_as(stranger):
            assert (notes.get("key"), notes.list(), notes.delete("key")) == (None, [], False)
    with acting_as(None), pytest.raises(ToolError, match="signed-in"):
        notes.list()


def test_a_value_that_no_longer_fits_the_model_is_named_and_can_be_replaced(notes):
    class Titled(BaseModel):
        title: str

    notes.put("key", Note())
    titled = App("notes").collection("notes", Titled)
    with pytest.raises(ToolError, match="'key' does not fit Titled: title"):
        titled.get("key")
    titled.replace("key", Titled(title="New"))
    assert titled.get("key").value.title == "New"


def test_values_never_expire(notes, monkeypatch):
    notes.put("key", Note())
    monkeypatch.setattr(clock, "offset", 50 * 365 * 86400)
    assert notes.get("key")


def test_an_oversized_value_or_key_is_refused_and_the_old_value_stays(notes):
    notes.put("key", Note(text="kept"))
    with pytest.raises(ToolError, match="350,000"):
        notes.replace("key", Note(text="é" * 200_000))
    for key in ("", "é" * 600):
        with pytest.raises(ToolError, match="1,024"):
            notes.put(key, Note())
    assert notes.get("key").value.text == "kept"


def test_lists_and_pages_go_past_dynamodbs_page_size(notes):
    keys = [f"{number:02}" for number in range(7)]
    for key in keys:
        notes.put(key, Note(text="x" * 300_000))
    assert [saved.key for saved in notes.list()] == keys
    first, cursor = notes.page(limit=5)
    rest, end = notes.page(cursor, limit=5)
    assert ([saved.key for saved in first + rest], end) == (keys, None)
    with pytest.raises(ToolError, match="at least 1"):
        notes.page(limit=0)


def test_concurrent_updates_all_count(notes):
    def add_one(_):
        with acting_as(ALICE):
            notes.update("key", lambda note: Note(count=note.count + 1 if note else 1))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_one, range(40)))
    assert notes.get("key").value.count == 40


def lose_next_reply(operation, meanwhile=lambda: None):
    """botocore then sends the request a second time."""
    lost = []

    def send_again(**_):
        if lost:
            return None
        lost.append(operation)
        meanwhile()
        return 0

    aws.client("dynamodb").meta.events.register_first(f"needs-retry.dynamodb.{operation}", send_again)
    return lost


def test_a_put_whose_reply_was_lost_is_no_conflict(notes):
    saved = None
    for operation in ("TransactWriteItems", "PutItem"):
        lost = lose_next_reply(operation)
        saved = notes.put("key", Note(count=1), saved.version if saved else 0)
        assert saved == notes.get("key")
        assert lost


def test_a_put_that_was_stored_and_then_overtaken_is_not_said_to_be_unsaved(notes):
    saved = notes.put("key", Note())
    lose_next_reply("PutItem", meanwhile=lambda: notes.update("key", lambda note: Note(count=note.count + 10)))
    with pytest.raises(ToolError, match="may have been saved") as raised:
        notes.put("key", Note(count=1), saved.version)
    assert (isinstance(raised.value, Conflict), notes.get("key").value.count) == (False, 11)


def test_nor_is_a_write_to_the_table_that_meets_its_own_first_try(local_stack):
    lose_next_reply("PutItem")
    with pytest.raises(RuntimeError, match="may have been applied"):
        Table().write(Put({"pk": "seats", "sk": "1A"}, "attribute_not_exists(#pk)"))


def test_an_update_whose_reply_was_lost_counts_once_even_if_another_came_between(notes):
    def add(amount):
        notes.update("key", lambda note: Note(count=amount + (note.count if note else 0)))

    lose_next_reply("TransactWriteItems", meanwhile=lambda: add(10))
    add(1)
    assert notes.get("key").value.count == 11


@pytest.mark.parametrize("seed", range(3))
def test_a_write_succeeds_exactly_when_its_version_is_current(notes, seed):
    draw, current, versions_seen = random.Random(seed), None, [0]
    for step in range(60):
        is_put, version = draw.random() < 0.7, draw.choice([*versions_seen[-3:], 0])
        should_work = version == (current.version if current else 0) or (not is_put and not current)
        try:
            if is_put:
                current = notes.put("key", Note(count=step), version)
                versions_seen.append(current.version)
            else:
                notes.delete("key", version)
                current = None
            assert should_work
        except Conflict:
            assert not should_work
        assert notes.get("key") == current


@pytest.mark.parametrize("model", [dict, list[Note], Note()], ids=["dict", "list", "instance"])
def test_what_is_not_a_model_class_is_refused_when_it_is_declared(model):
    with pytest.raises(ConfigurationError, match="subclass of pydantic's BaseModel"):
        App("notes").collection("notes", model)


def test_using_a_collection_as_the_module_loads_says_why_there_is_no_user():
    with pytest.raises(ToolError, match="outside a call"):
        App("notes").collection("notes", Note).list()


def test_an_item_of_a_newer_format_is_refused_rather_than_misread(local_stack):
    table = Table()
    table.client.put_item(TableName=table.name, Item={"pk": {"S": "a"}, "sk": {"S": "b"}, "format": {"N": "2"}})
    with pytest.raises(ConfigurationError, match="newer Lamplit"):
        table.get("a", "b")


@pytest.mark.parametrize("reason", ["TransactionConflict", "ThrottlingError"])
def test_a_write_that_meets_a_transaction_or_a_busy_partition_is_tried_again(local_stack, reason):
    """The emulator never reports this, so botocore's stubber does."""
    table = Table()
    reasons = {"CancellationReasons": [{"Code": "None"}, {"Code": reason}]}
    with Stubber(table.client) as dynamodb:
        dynamodb.add_client_error("transact_write_items", "TransactionCanceledException", modeled_fields=reasons)
        dynamodb.add_response("transact_write_items", {})
        dynamodb.add_client_error("put_item", "TransactionConflictException")
        dynamodb.add_client_error("put_item", "AccessDeniedException")
        table.transact(Put({"pk": "a", "sk": "1"}), Put({"pk": "a", "sk": "2"}))
        with pytest.raises(ClientError, match="AccessDenied"):
            table.write(Put({"pk": "a", "sk": "1"}))
        dynamodb.assert_no_pending_responses()
