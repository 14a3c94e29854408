"""Two versions of a model share one table, and neither loses a field that only the other has."""

import dataclasses
import json
from typing import Annotated, Literal

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    create_model,
)

from lamplit import EVERYONE, App, aws
from tests.safety.stored_models import ORDER, Deposit, NewLine, NewOrder, OldLine, OldOrder, converting, renamed


def edited(order):
    lines = [OldLine(item="milk"), order.lines[2], OldLine(item="cups", count=6)]
    return OldOrder(title="edited", lines=lines, by_shop={"north": OldLine(item="tea", count=2)})


@pytest.mark.parametrize(
    "write",
    [
        lambda values: values.update("key", edited),
        lambda values: values.put("key", edited((saved := values.get("key")).value), saved.version),
    ],
    ids=["update", "put"],
)
def test_older_code_keeps_the_fields_that_it_does_not_know(version, write):
    new, old = version(NewOrder), version(OldOrder)
    new(lambda values: values.put("key", ORDER))
    old(write)
    old(lambda values: values.put("key", (saved := values.get("key")).value, saved.version))
    order = new(lambda values: values.get("key").value)
    assert (order.title, order.note) == ("edited", "fragile")
    assert [(it.item, it.count, it.discount) for it in order.lines] == [("milk", 1, 0), ("pot", 1, 3), ("cups", 6, 2)]
    assert order.by_shop == {"north": NewLine(item="tea", count=2, discount=4)}

    old(lambda values: values.replace("key", OldOrder()))
    assert new(lambda values: values.get("key").value) == NewOrder()


@pytest.mark.parametrize(
    ("change", "discounts", "by_shop"),
    [
        (lambda order: (order.lines.pop(), order.lines.append(OldLine(item="jug"))), [1, 2, 0], [4, 5]),
        (lambda order: order.lines.__setitem__(slice(0, 2), map(renamed, order.lines[1::-1])), [2, 1, 3], [4, 5]),
        (lambda order: order.lines.append(order.by_shop.pop("south")), [1, 2, 3, 5], [4]),
        (lambda order: order.by_shop.update(north=order.by_shop.pop("south")), [1, 2, 3], [5]),
    ],
    ids=["replaced", "copied and swapped", "moved", "moved over its twin"],
)
def test_an_unknown_field_follows_the_object_that_it_was_read_with(version, change, discounts, by_shop):
    new = version(NewOrder)
    new(lambda values: values.put("key", ORDER))
    version(OldOrder)(lambda values: values.update("key", lambda order: (change(order), order)[1]))
    order = new(lambda values: values.get("key").value)
    assert [line.discount for line in order.lines] == discounts
    assert [line.discount for line in order.by_shop.values()] == by_shop


def test_a_list_of_lists_that_is_built_anew_keeps_its_unknown_fields(version):
    old, new = (create_model("Board", columns=list[list[line]]) for line in (OldLine, NewLine))
    version(new)(lambda values: values.put("key", new(columns=[[NewLine(item="tea", discount=1)]])))
    version(old)(lambda values: values.update("key", lambda _: old(columns=[[OldLine(item="tea", count=2)]])))
    assert version(new)(lambda values: values.get("key").value.columns) == [[NewLine(item="tea", count=2, discount=1)]]


def test_a_new_object_inherits_nothing_and_a_sorted_list_or_a_new_key_loses_nothing(version):
    class Person(BaseModel, frozen=True):
        role: str
        name: str

    class Payee(Person):
        iban: str = ""

    def team(kind, **options):
        members = Annotated[
            list[kind], AfterValidator(lambda people: sorted(people, key=lambda it: it.name, **options))
        ]
        return create_model("Team", members=members, lead=kind, guests=(frozenset[kind], frozenset()))

    new_model, old_model = team(Payee), team(Person, reverse=True)
    ana, ben, cy = (Payee(role=f"role {name}", name=name, iban=f"iban {name}") for name in ("ana", "ben", "cy"))
    new = version(new_model)
    new(lambda values: values.put("key", new_model(members=[ana, ben], lead=ana, guests={ana, ben, cy})))

    def move(values):
        value = values.get("key").value
        value.lead = Person(role="role ana", name="dan")
        values.put("moved", value)

    version(old_model)(move)
    moved = new(lambda values: values.get("moved").value)
    assert (moved.members, moved.guests, moved.lead.iban) == ([ana, ben], {ana, ben, cy}, "")


def test_a_new_member_of_a_union_stays_one_after_older_code_read_it_as_another(version):
    old, new = create_model("Old", last=OldOrder), create_model("New", last=OldOrder | Deposit)
    version(new)(lambda values: values.put("key", new(last=Deposit(amount=5))))
    version(old)(lambda values: values.update("key", lambda it: it))
    assert version(new)(lambda values: values.get("key").value.last) == Deposit(amount=5)


@pytest.mark.parametrize(
    "later",
    ["USD", ..., Field("USD", validation_alias=AliasChoices("unit", "currency"))],
    ids=["another default", "required", "renamed"],
)
def test_a_saved_field_that_equals_its_default_outlasts_that_default(version, later):
    priced = create_model("Priced", item=str, currency=(str, "EUR"))
    name = "currency" if later in ("USD", ...) else "unit"
    version(OldLine)(lambda values: values.put("key", OldLine(item="tea")))
    version(priced)(lambda values: values.update("key", lambda _: priced(item="tea", currency="EUR")))
    run = version(create_model("Later", item=str, **{name: (str, later)}))
    assert run(lambda values: getattr(values.update("key", lambda it: it).value, name)) == "EUR"
    assert run(lambda values: getattr(values.get("key").value, name)) == "EUR"


def test_a_model_that_forbids_extra_fields_still_reads_and_keeps_one_that_was_removed(version):
    class Strict(BaseModel):
        model_config = ConfigDict(extra="forbid")
        title: str = ""

    new, strict = version(NewOrder), version(Strict)
    new(lambda values: values.put("key", NewOrder(title="first", note="fragile")))
    assert (
        strict(lambda values: values.update("key", lambda old: Strict(title=old.title * 2)).value.title) == "firstfirst"
    )
    assert new(lambda values: values.get("key").value.note) == "fragile"


def test_a_model_that_forbids_extra_fields_still_shows_one_to_the_validator_that_converts_it(version):
    class Strict(converting("title", str.upper, heading=(str, "")), extra="forbid"):
        pass

    version(OldOrder)(lambda values: values.put("key", OldOrder(title="first")))
    assert version(Strict)(lambda values: values.get("key").value.heading) == "FIRST"


def test_a_removed_field_does_not_stop_forbid_from_telling_the_members_of_a_union_apart(version):
    empty, paid = create_model("Empty", __config__={"extra": "forbid"}), create_model("Paid", amount=int)
    last = (empty | paid, Field(union_mode="left_to_right"))
    old, new = (create_model("Strict", last=last, **it, __config__={"extra": "forbid"}) for it in ({"note": str}, {}))
    version(old)(lambda values: values.put("key", old(last=paid(amount=5), note="removed later")))
    assert version(new)(lambda values: values.get("key").value.last) == paid(amount=5)


def test_a_member_of_a_union_that_forbids_extra_fields_does_not_cost_another_model_its_own(version):
    def holding(line):
        return create_model("Open", line=line | Deposit, __config__={"extra": "allow"})

    new, old = holding(NewLine), holding(create_model("Strict", __base__=OldLine, __config__={"extra": "forbid"}))
    value = new(line=NewLine(item="tea", discount=1), colour="red")
    version(new)(lambda values: values.put("key", value))
    assert version(old)(lambda values: values.update("key", lambda it: it).value.model_extra) == {"colour": "red"}
    assert version(new)(lambda values: values.get("key").value) == value


def test_a_jobs_record_keeps_what_a_later_release_added_to_it(app, serve):
    app.job(name="work")(lambda: None)
    client = serve(app)
    client.call("work")

    def stored():
        items = aws.client("dynamodb").scan(TableName=app.table.name)["Items"]
        return next(item for item in items if "record" in item)

    item = stored()
    item["record"]["S"] = json.dumps(json.loads(item["record"]["S"]) | {"later": [1]})
    aws.client("dynamodb").put_item(TableName=app.table.name, Item=item)
    client.jobs.run()
    record = json.loads(stored()["record"]["S"])
    assert (record["state"], record["later"]) == ("succeeded", [1])


@pytest.mark.parametrize(("number", "verified"), [("other", False), ("first", True)])
def test_a_tag_does_not_make_an_object_built_anew_the_same_one(version, number, verified):
    def wallet(**fields):
        card = create_model("Card", kind=(Literal["card"], "card"), number=str, limit=(int, 0), **fields)
        return create_model("Wallet", main=card, cards=list[card])

    def change(value):
        value.main, value.cards[0] = (type(value.main)(number=number, limit=5) for _ in range(2))
        return value

    new, card = wallet(verified=(bool, False)), {"number": "first", "verified": True}
    version(new)(lambda values: values.put("k", new(main=card, cards=[card])))
    version(wallet())(lambda values: values.update("k", change))
    read = version(new)(lambda values: values.get("k").value)
    assert [read.main.verified, read.cards[0].verified] == [verified, verified]


def test_the_value_that_a_write_returns_keeps_its_unknown_fields(version):
    def archive(values):
        closed = values.update("open", lambda cart: cart)
        values.put("archived", closed.value)
        values.delete("open")

    new = version(NewOrder)
    new(lambda values: values.put("open", ORDER))
    version(OldOrder)(archive)
    assert new(lambda values: values.get("archived").value) == ORDER


def test_an_item_moved_to_another_key_keeps_its_unknown_fields(version):
    def save_for_later(values):
        cart = values.get("cart")
        values.put("later", OldOrder(lines=[cart.value.lines.pop()]))
        values.put("cart", cart.value, cart.version)

    new = version(NewOrder)
    new(lambda values: values.put("cart", ORDER))
    version(OldOrder)(save_for_later)
    assert new(lambda values: values.get("later").value.lines) == ORDER.lines[-1:]


def test_a_value_put_over_another_key_keeps_its_unknown_fields(version):
    def publish(values):
        live = values.put("live", OldOrder(lines=[]))
        values.put("live", values.get("draft").value, live.version)
        values.delete("draft")

    new = version(NewOrder)
    new(lambda values: values.put("draft", ORDER))
    version(OldOrder)(publish)
    assert new(lambda values: values.get("live").value) == ORDER


def test_a_dataclass_edited_in_place_keeps_its_unknown_fields(version):
    @dataclasses.dataclass
    class Point:
        x: int
        y: int

    @dataclasses.dataclass
    class Labelled(Point):
        label: str = ""

    class Old(BaseModel):
        points: list[Point]

    class New(BaseModel):
        points: list[Labelled]

    def nudge(value):
        value.points[0].y += 1
        return value

    new = version(New)
    new(lambda values: values.put("k", New(points=[Labelled(1, 2, "home")])))
    version(Old)(lambda values: values.update("k", nudge))
    assert new(lambda values: values.get("k").value.points) == [Labelled(1, 3, "home")]


def test_an_unknown_field_is_not_shared_along_with_its_value(serve):
    def deploy(model):
        app = App("sharing")
        drafts, shown = app.collection("drafts", model), app.collection("shown", model, shared_by=EVERYONE)
        app.add_tool(lambda: drafts.put("key", ORDER) and None, name="draft")
        app.add_tool(lambda: shown.put("key", drafts.get("key").value) and None, name="publish")
        app.add_tool(lambda: shown.get("key").value.model_dump_json(), name="read")
        return serve(app)

    new, old = deploy(NewOrder), deploy(OldOrder)
    new.call("draft")
    old.call("publish")
    seen = NewOrder.model_validate_json(new.as_user("bob").call("read").text)
    assert (seen.note, [line.discount for line in seen.lines]) == ("", [0, 0, 0])
