"""Validators may convert, sort and rebuild a job's arguments."""

import base64
import json
import zlib
from string import Template
from typing import Annotated, Any
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    create_model,
    model_validator,
)

from lamplit import Job
from lamplit.jobs.arguments import Arguments
from tests.safety.job_arguments import Crate, Purge


class Payment(BaseModel, frozen=True):
    to: str
    amount: int

    @model_validator(mode="before")
    @classmethod
    def to_cents(cls, data):
        data["amount"] = data["amount"] * 100
        return data


def without_zeros(payments):
    return [each for each in payments if each.amount]


@pytest.mark.parametrize(
    "kind", [Annotated[list[Payment], AfterValidator(without_zeros)], frozenset[Payment]], ids=["filtered", "set"]
)
def test_a_validator_converts_a_jobs_argument_once(across, kind):
    def pay(payments: kind):
        return sum(each.amount for each in payments)

    assert across(pay, pay, payments=[{"to": "a", "amount": 12}, {"to": "b", "amount": 0}])["result"] == 1200


@pytest.mark.parametrize("keys", [[None], [""], [[]], [None, "mine"]], ids=["null", "text", "list", "some"])
def test_what_a_validator_puts_in_place_of_a_blank_is_the_same_in_each_run(keys):
    charge = create_model("Charge", key=(Annotated[Any, AfterValidator(lambda it: it or uuid4().hex)], None))

    def pay(charges: list[charge]): ...

    arguments = Arguments("pay", pay, dict)
    stored = json.loads(arguments.pack({"charges": [{"key": it} for it in keys]}, {}, {}))
    assert arguments.unpack(stored, print) == arguments.unpack(stored, print)


def test_so_is_an_object_that_it_makes_for_only_some_items():
    label = create_model("Label", id=(UUID, Field(default_factory=uuid4)))
    parcel = create_model("Parcel", label=Annotated[label | None, AfterValidator(lambda it: it or label())])

    def ship(parcels: list[parcel]): ...

    arguments = Arguments("ship", ship, dict)
    stored = json.loads(arguments.pack({"parcels": [{"label": None}, {"label": {"id": uuid4().hex}}]}, {}, {}))
    assert arguments.unpack(stored, print) == arguments.unpack(stored, print)


def test_empty_text_can_be_parsed_into_an_object_that_has_no_json_form(across):
    def mail(footer: Annotated[str, AfterValidator(Template)]):
        return [footer.substitute()]

    assert across(mail, mail, footer="").get("result") == [""]


def test_a_new_value_can_be_made_from_a_url_that_was_sent_with_a_password(across):
    class Backup(BaseModel):
        server: str
        file: str = Field(default_factory=lambda sent: f"{sent['server']}/{uuid4()}")

    def back_up(backup: Backup):
        return backup.file

    assert across(back_up, back_up, backup={"server": "sftp://me:mine@host"})["result"].startswith("sftp://me:mine@")


class Line(BaseModel):
    item: str
    count: int = 1


class Cart(BaseModel):
    lines: list[Line]


class SortedCart(BaseModel):
    lines: Annotated[list[Line], AfterValidator(lambda lines: sorted(lines, key=lambda it: it.item))]


@pytest.mark.parametrize(("old", "new"), [(Cart, SortedCart), (SortedCart, Cart)], ids=["forward", "back"])
def test_a_deploy_that_sorts_a_list_keeps_each_items_values(across, old, new):
    def before(cart: old): ...

    def after(cart: new):
        return {line.item: line.count for line in cart.lines}

    lines = [{"item": "tea"}, {"item": "cups", "count": 6}]
    assert across(before, after, cart={"lines": lines})["result"] == {"tea": 1, "cups": 6}


LINES = [{"item": "tea"}, {"item": "cups", "count": 6}]


ParsedLine = Annotated[Line, BeforeValidator(lambda text: dict(zip(Line.model_fields, text.split(), strict=False)))]


@pytest.mark.parametrize(
    ("kind", "sent", "rebuilt"),
    [
        (list[Purge], [["a"], ["b", False]], lambda items, order: list(order(items))),
        (list[dict[str, str]], [{"to": "a"}, {"to": "b", "cc": "c"}], lambda items, order: list(order(items))),
        (list[tuple[Line]], [[line] for line in LINES], lambda items, order: list(order(items))),
        (list[ParsedLine], ["tea", "cups 6"], lambda items, order: list(order(items))),
        (dict[str, Line], dict(zip("AB", LINES, strict=True)), lambda by, order: {k.lower(): by[k] for k in order(by)}),
    ],
    ids=["named tuples", "dicts", "models in tuples", "parsed", "other keys"],
)
def test_a_validator_may_give_each_process_its_own_order_as_a_set_does(across, kind, sent, rebuilt):
    def process(order):
        def purge(it: Annotated[kind, AfterValidator(lambda it: rebuilt(it, order))]):
            return repr(it)

        return purge

    worker = process(iter)
    assert across(process(reversed), worker, it=sent).get("result") == across(worker, worker, it=sent)["result"]


def test_a_filtered_list_gets_the_same_default_ids_on_every_run(across):
    def ship(parcels: Annotated[list[Crate], AfterValidator(lambda all: [it for it in all if it.weight])], job: Job):
        if job.checkpoint is None:
            job.continue_later(checkpoint=str(parcels[0].id))
        return job.checkpoint == str(parcels[0].id)

    assert across(ship, ship, parcels=[{"weight": 2}, {"weight": 0}])["result"] is True


class Fee(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = 500


class Booking(BaseModel):
    fee: Fee = Field(default_factory=Fee)


def test_a_default_model_does_not_go_through_its_validators(across):
    def book(booking: Booking):
        return booking.fee.cents

    assert across(book, book, booking={})["result"] == 500


def test_one_in_a_default_list_is_not_converted_either(across):
    def book(fees: Annotated[list[Fee], Field(default_factory=lambda: [Fee()])]):
        return fees[0].cents

    assert across(book, book)["result"] == 500


def test_what_a_validator_adds_to_a_dict_may_differ_between_processes(across):
    def process(host):
        def purge(tags: Annotated[dict[str, str], AfterValidator(lambda it: it | {"host": host})]):
            return tags

        return purge

    assert across(process("api"), process("worker"), tags={"a": "b"}).get("result") == {"a": "b", "host": "api"}


def test_a_validator_may_link_each_object_to_its_parent(across):
    class Folder(BaseModel):
        folders: list["Folder"] = []
        parent: Any = Field(None, exclude=True)

        @model_validator(mode="after")
        def linked(self):
            for each in self.folders:
                each.parent = self
            return self

    def purge(it: Folder):
        return it.folders[0].parent is it

    assert across(purge, purge, it={"folders": [{}]}).get("result") is True


def test_neither_a_secret_nor_what_a_validator_looks_up_is_stored():
    class Account(BaseModel):
        url: str = ""
        key: SecretStr = Field("hush", validate_default=True)
        headers: dict[str, str] = Field({"x-key": "whisper"}, exclude=True)

        @model_validator(mode="after")
        def with_its_key(self):
            self.url = f"https://example.com/?key={self.key.get_secret_value()}"
            return self

    login = create_model("Login", token=(Annotated[str, AfterValidator(lambda name: "hush")], "nobody"))

    def purge(account: Account, logins: list[login]): ...

    stored = json.loads(Arguments("purge", purge, dict).pack({"account": {}, "logins": [{"token": "a"}, {}]}, {}, {}))
    note = zlib.decompress(base64.b64decode(stored["_at_submission"]))
    assert (b"nobody" in note, b"hush" in note, b"whisper" in note) == (True, False, False)
