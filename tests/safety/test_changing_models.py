"""Two versions of a model share one table, and neither loses what the other stored."""

import copy
import dataclasses
import json
from enum import StrEnum
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import MCPError
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)
from starlette.responses import JSONResponse
from typing_extensions import TypedDict

from lamplit import EVERYONE, App, Job, ToolError, aws
from lamplit.storage.codec import Codec
from lamplit.storage.renames import Renames
from tests.safety.support import log_lines, look


@pytest.fixture
def version(serve):
    """`version(Model)` deploys an app that keeps values of `Model`, and gives `run(function of the collection)`."""

    def version(model):
        app, actions = App("versions"), []
        values = app.collection("values", model)
        app.add_tool(lambda: actions.append(actions.pop()(values)), name="run")
        client = serve(app)

        def run(action):
            actions.append(action)
            run.result = client.call("run")
            return run.result.text if run.result.is_error else actions.pop()

        run.client = client
        return run

    return version


class Deposit(BaseModel):
    amount: int


class Withdrawal(BaseModel):
    amount: int


class Fee(Withdrawal):
    pass


@dataclasses.dataclass
class Debit:
    amount: int


Colour, Fruit = StrEnum("Colour", ["orange"]), StrEnum("Fruit", ["orange"])


class Ledger(BaseModel):
    entries: list[Deposit | Withdrawal | Debit] = []
    outgoing: list[Withdrawal] = []
    label: Colour | Fruit | None = None
    loose: dict[str, object] = {}


@pytest.mark.parametrize(
    ("ledger", "place"),
    [
        (Ledger(entries=[Deposit(amount=5), Withdrawal(amount=5)]), "entries.1"),
        (Ledger(entries=[Debit(5)]), "entries.0"),
        (Ledger(outgoing=[Fee(amount=5)]), "outgoing.0"),
        (Ledger(label=Fruit.orange), "label"),
        (Ledger(loose={"last": Deposit(amount=5)}), "loose.last"),
    ],
)
def test_a_value_that_would_come_back_as_another_class_is_refused_by_name(version, ledger, place):
    assert f"Not saved: {place} would not come back" in str(version(Ledger)(lambda values: values.put("key", ledger)))


def test_a_value_that_would_come_back_with_more_in_it_is_refused(version):
    model = create_model("Folders", names=(list[str], Field(["inbox"], exclude_if=lambda names: not names)))
    assert "Not saved: names would not" in str(version(model)(lambda values: values.put("key", model(names=[]))))


def test_what_the_kit_adds_to_a_value_is_read_back_too(version, monkeypatch):
    model = with_a_rename("alias", "title", heading=(str, ""))
    monkeypatch.setattr(Renames, "under_all_names", lambda _, data: data | {"heading": "spoilt"})
    assert "Not saved: heading" in str(version(model)(lambda values: values.put("key", model(heading="first"))))


class OldLine(BaseModel):
    item: str
    count: int = 1


class OldOrder(BaseModel):
    title: str = ""
    lines: list[OldLine] = []
    by_shop: dict[str, OldLine] = {}


class NewLine(OldLine):
    discount: int = 0


class NewOrder(BaseModel):
    title: str = ""
    note: str = ""
    lines: list[NewLine] = []
    by_shop: dict[str, NewLine] = {}


ORDER = NewOrder(
    note="fragile",
    lines=[NewLine(item="tea", discount=1), NewLine(item="cups", discount=2), NewLine(item="pot", discount=3)],
    by_shop={"north": NewLine(item="tea", discount=4), "south": NewLine(item="tea", discount=5)},
)


def edited(order):
    _tea, cups, pot = order.lines
    lines = [OldLine(item="milk"), pot, cups.model_copy(update={"count": 6})]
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


def renamed(line):
    return line.model_copy(update={"item": "renamed", "count": 9})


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


@given(st.data())
@settings(derandomize=True, database=None, max_examples=60, deadline=None)
def test_an_unknown_field_stays_with_its_item_through_any_reordering_and_edit(data):
    names = data.draw(st.lists(st.text(max_size=3), unique=True, max_size=6))
    stored = NewOrder(lines=[NewLine(item=name, discount=at + 1) for at, name in enumerate(names)])
    kept = data.draw(st.permutations(names))[: data.draw(st.integers(0, 6))]
    written = OldOrder(lines=[OldLine(item=name, count=data.draw(st.integers(1, 2))) for name in kept])
    codec = Codec(OldOrder)
    text = codec.keeping_unknown_fields("owner", "key", stored.model_dump_json(), codec.write(written))
    assert [(line.item, line.discount) for line in NewOrder.model_validate_json(text).lines] == [
        (name, names.index(name) + 1) for name in kept
    ]
    assert OldOrder.model_validate_json(text) == written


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


def test_a_view_that_older_code_saves_keeps_the_newer_fields(serve):
    def deploy(model):
        app = App("views")
        app.view("view.html", state=model, name="show")(lambda: None)
        return serve(app)

    new, old, view = deploy(NewOrder), deploy(OldOrder), {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state={"note": "fragile"}, version=0)
    assert old.call("save-view-state", **view, state={"title": "edited"}, version=1).data["version"] == 2
    state = new.call("get-view-state", **view).data["state"]
    assert (state["title"], state["note"]) == ("edited", "fragile")


def test_a_field_that_a_validator_renames_does_not_undo_later_saves(version):
    class Renamed(BaseModel):
        heading: str = ""

        @model_validator(mode="before")
        @classmethod
        def from_title(cls, data):
            return data | {"heading": data["title"]} if "title" in data else data

    new, renamed = version(NewOrder), version(Renamed)
    new(lambda values: values.put("key", NewOrder(title="first", note="fragile")))
    renamed(lambda values: values.update("key", lambda old: Renamed(heading=f"{old.heading}, second")))
    assert renamed(lambda values: values.get("key").value.heading) == "first, second"
    assert new(lambda values: values.get("key").value.note) == "fragile"


def with_a_rename(how, old_name, **fields):
    """A model whose first field was called `old_name`."""
    (name, (kind, default)), *others = fields.items()
    if how == "alias":
        field = Field(default, validation_alias=AliasChoices(name, old_name))
        return create_model("Renamed", **{name: (kind, field)}, **dict(others))

    def convert(data):
        if old_name in data and (how == "old name wins" or name not in data):
            data[name] = data.pop(old_name)
        return data

    return create_model("Renamed", __validators__={"convert": model_validator(mode="before")(convert)}, **fields)


@pytest.mark.parametrize("how", ["alias", "old name wins", "new name wins"])
def test_a_renamed_field_can_be_read_and_edited_on_either_side_of_a_rollback(version, how):
    line = with_a_rename(how, "count", number=(int, 1), item=(str, ""))
    order = with_a_rename(how, "lines", rows=(list[line], []), title=(str, ""))
    new, old = version(order), version(OldOrder)

    def count_in_old(value):
        value.lines[0].count += 1
        return value

    def count_in_new(value):
        value.rows[0].number += 10
        return value

    new(lambda values: values.put("new", order(rows=[line(item="tea", number=5)])))
    old(lambda values: values.put("old", OldOrder(lines=[OldLine(item="tea", count=5)])))
    for key in ("new", "old"):
        for run, change in [(old, count_in_old), (new, count_in_new)] * 2:
            run(lambda values, key=key, change=change: values.update(key, change))
    assert new(lambda values: [saved.value.rows[0].number for saved in values.list()]) == [27, 27]
    assert old(lambda values: [saved.value.lines[0].count for saved in values.list()]) == [27, 27]


def under_one_check(data):
    if "item" in data:
        data["product"], data["number"] = data.pop("item"), data.pop("count", 1)
    return data


def into_a_new_dict(data):
    return {"product": data["item"], "number": data["count"]} if "item" in data else data


@pytest.mark.parametrize("move", [under_one_check, into_a_new_dict, lambda data: under_one_check(copy.deepcopy(data))])
def test_a_validator_can_rename_several_fields_at_once(version, move):
    line = create_model("Line", product=str, number=int, __validators__={"move": model_validator(mode="before")(move)})
    new = version(line)
    new(lambda values: values.put("key", line(product="tea", number=5)))
    version(OldLine)(lambda values: values.update("key", lambda it: OldLine(item=it.item, count=it.count + 1)))
    assert new(lambda values: values.get("key").value) == line(product="tea", number=6)


def test_a_renamed_field_that_older_code_clears_by_leaving_it_out_stays_cleared(version):
    sparse = create_model("Sparse", title=(str, Field("", exclude_if=lambda title: not title)))
    renamed = with_a_rename("alias", "title", heading=(str, ""))
    version(renamed)(lambda values: values.put("key", renamed(heading="first")))
    version(sparse)(lambda values: values.update("key", lambda _: sparse()))
    assert version(renamed)(lambda values: values.get("key").value.heading) == ""


@pytest.mark.parametrize("added", [{}, {"number": (int, 0)}], ids=["nothing else", "a new field"])
def test_code_that_has_dropped_the_older_name_can_be_rolled_back_too(version, added):
    renamed = with_a_rename("alias", "title", heading=(str, ""))
    later = create_model("Later", heading=(str, ""), **added)
    version(renamed)(lambda values: values.put("key", renamed(heading="a")))
    version(later)(lambda values: values.update("key", lambda it: later(heading=it.heading + "b")))
    version(OldOrder)(lambda values: values.update("key", lambda it: OldOrder(title=it.title + "c")))
    version(later)(lambda values: values.update("key", lambda it: later(heading=it.heading + "d")))
    assert version(renamed)(lambda values: values.get("key").value.heading) == "abcd"


@pytest.mark.parametrize("how", ["alias", "validator"])
@pytest.mark.parametrize("stored_by", ["a write", "a read"])
def test_a_model_that_forbids_its_older_names_still_opens_the_value_on_the_first_release(version, how, stored_by):
    renamed = with_a_rename(how, "title", heading=(str, ""), id=(UUID, Field(default_factory=uuid4)))
    strict = create_model("Strict", __base__=renamed, __config__={"extra": "forbid"})
    titled = create_model("Titled", title=str)
    old, new = version(titled), version(strict)
    if stored_by == "a write":
        value = new(lambda values: values.put("key", strict(heading="a")).value)
    else:
        old(lambda values: values.put("key", titled(title="a")))
        value = new(lambda values: values.get("key").value)
    stored = new(lambda values: values._table.get(values._partition(), "key")["value"])
    assert strict.model_validate_json(stored, by_name=True) == value  # This is how that release reads.
    old(lambda values: values.update("key", lambda it: titled(title=it.title + "b")))
    assert new(lambda values: values.get("key").value) == strict(heading="ab", id=value.id)


def test_a_second_rename_can_be_rolled_back_to_the_first(version):
    once = with_a_rename("alias", "title", heading=(str, ""), note=(str, ""))
    twice = create_model(
        "Twice", __base__=with_a_rename("alias", "note", memo=(str, "")), heading=(str, once.model_fields["heading"])
    )
    version(twice)(lambda values: values.put("key", twice(heading="a", memo="b")))
    version(once)(lambda values: values.update("key", lambda it: once(heading=it.heading * 2, note=it.note * 2)))
    assert version(twice)(lambda values: values.get("key").value) == twice(heading="aa", memo="bb")


def test_an_edit_between_two_renames_outlasts_a_read_that_makes_up_an_id(version):
    def called(*names, **others):
        return create_model("Page", **{names[0]: (str, Field(validation_alias=AliasChoices(*names)))}, **others)

    once, twice = called("heading", "title"), called("caption", "heading", "title")
    numbered = called("heading", "title", id=(UUID, Field(default_factory=uuid4)))
    version(twice)(lambda values: values.put("key", twice(caption="first")))
    version(once)(lambda values: values.update("key", lambda _: once(heading="second")))
    version(numbered)(lambda values: values.get("key"))
    assert version(twice)(lambda values: values.get("key").value.caption) == "second"


def test_two_fields_that_became_one_are_not_taken_for_a_rename(version):
    merged, new = with_a_rename("alias", "title", note=(str, "")), version(NewOrder)
    new(lambda values: values.put("key", NewOrder(title="title", note="note")))
    version(merged)(lambda values: values.update("key", lambda it: merged(note=it.note * 2)))
    assert new(lambda values: values.get("key").value) == NewOrder(title="title", note="notenote")


def test_a_rename_in_one_member_of_a_union_leaves_the_others_alone(version):
    def board(note):
        link = create_model("Link", kind=(Literal["link"], "link"), title=(str, ""))
        return create_model("Board", cards=list[note | link])

    tag, cards = (Literal["note"], "note"), [{"kind": "note", "title": "a"}, {"kind": "link", "title": "b"}]
    old = board(create_model("Note", kind=tag, title=(str, "")))
    new = board(with_a_rename("alias", "title", heading=(str, ""), kind=tag))
    version(new)(lambda values: values.put("key", new(cards=cards)))
    for model in (old, new):
        assert version(model)(lambda values: values.get("key").value) == model(cards=cards)


@pytest.mark.parametrize("extra", ["ignore", "allow"])
def test_older_code_does_not_store_its_default_over_a_field_that_was_converted(version, extra):
    class InCents(BaseModel, extra=extra):
        cents: int = 0
        title: str = ""

    class InEuros(BaseModel):
        euros: float = 0
        title: str = ""

        @model_validator(mode="before")
        @classmethod
        def from_cents(cls, data):
            return data | {"euros": data["cents"] / 100} if "cents" in data else data

    new = version(InEuros)
    new(lambda values: values.put("key", InEuros(euros=12)))
    old = version(InCents)
    for _ in range(2):
        old(lambda values: values.update("key", lambda it: InCents(**it.model_dump() | {"title": "edited"})))
    assert new(lambda values: values.get("key").value) == InEuros(euros=12, title="edited")
    old(lambda values: values.update("key", lambda _: InCents(cents=500)))
    assert new(lambda values: values.get("key").value.euros) == 5


def converting(old_name, convert, **fields):
    """A model whose first field is made from `old_name`."""

    def move(data):
        return data | {next(iter(fields)): convert(data[old_name])} if old_name in data else data

    return create_model("Converting", __validators__={"move": model_validator(mode="before")(move)}, **fields)


def test_an_item_can_be_added_to_a_list_that_was_converted(version):
    model = converting("title", lambda title: title.split(), words=list[str])
    version(OldOrder)(lambda values: values.put("key", OldOrder(title="a b")))
    new = version(model)
    new(lambda values: values.update("key", lambda it: model(words=[*it.words, "c"])))
    assert new(lambda values: values.get("key").value.words) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "use", [lambda values: values.get("key"), lambda values: values.update("key", lambda it: it)], ids=["get", "update"]
)
@pytest.mark.parametrize("extra", ["ignore", "allow"])
def test_older_code_does_not_store_what_it_made_up_over_a_field_that_was_converted(version, use, extra):
    model = converting("id", str, code=str)
    numbered = create_model("Numbered", id=(UUID, Field(default_factory=uuid4)), __config__={"extra": extra})
    new, old = version(model), version(numbered)
    new(lambda values: values.put("key", model(code="first")))
    assert old(use).value == old(use).value
    assert new(lambda values: values.get("key").value.code) == "first"


def test_older_codes_default_is_not_converted_over_a_field_that_was_renamed_since(version):
    in_euros = converting("cents", lambda cents: cents / 100, euros=float)
    price = Field(validation_alias=AliasChoices("price", "euros"))
    version(in_euros)(lambda values: values.put("key", in_euros(euros=12)))
    version(create_model("InCents", cents=(int, 0)))(lambda values: values.update("key", lambda it: it))
    renamed = converting("cents", lambda cents: cents / 100, price=(float, price))
    assert version(renamed)(lambda values: values.get("key").value.price) == 12


def test_a_model_that_allows_extra_fields_can_convert_a_field_and_rename_the_result(version):
    renamed = (float, Field(validation_alias=AliasChoices("price", "euros")))
    in_euros, priced = (
        converting("cents", lambda cents: cents / 100, **field, __config__={"extra": extra})
        for field, extra in [({"euros": float}, "ignore"), ({"price": renamed}, "allow")]
    )
    in_cents = create_model("InCents", cents=int)
    version(in_cents)(lambda values: values.put("key", in_cents(cents=500)))
    version(in_euros)(lambda values: values.update("key", lambda it: it))

    def reprice(old):
        return priced(price=7, **{name: it for name, it in old.model_extra.items() if name != "cents"})

    version(priced)(lambda values: values.update("key", reprice))
    assert version(in_euros)(lambda values: values.get("key").value.euros) == 7


def test_a_model_that_allows_extra_fields_still_converts_what_is_under_an_alias(version):
    words = (list[str], Field(validation_alias=AliasChoices("words", "title")))
    model = converting("title", str.split, words=words, __config__={"extra": "allow"})
    version(OldOrder)(lambda values: values.put("key", OldOrder(title="a b")))
    assert version(model)(lambda values: values.get("key").value.words) == ["a", "b"]


def test_an_id_that_older_code_makes_up_inside_a_renamed_field_does_not_undo_the_rename(version):
    new = with_a_rename("alias", "lines", rows=(list[OldLine], []))
    version(new)(lambda values: values.put("key", new(rows=[OldLine(item="tea")])))
    old = version(create_model("Old", lines=list[NumberedLine]))
    old(lambda values: values.get("key"))
    version(new)(lambda values: values.update("key", lambda it: new(rows=[OldLine(item="cups")])))
    assert old(lambda values: values.get("key").value.lines[0].item) == "cups"


def test_a_saved_field_that_equals_its_default_can_be_converted_later(version):
    priced = create_model("Priced", item=str, cents=(int, 500))
    version(OldLine)(lambda values: values.put("key", OldLine(item="tea")))
    version(priced)(lambda values: values.update("key", lambda _: priced(item="tea", cents=500)))
    model = converting("cents", lambda cents: cents / 100, euros=float)
    new = version(model)
    assert new(lambda values: values.get("key").value.euros) == 5
    new(lambda values: values.update("key", lambda _: model(euros=6)))
    assert new(lambda values: values.get("key").value.euros) == 6


def test_a_renamed_id_that_is_made_up_beside_an_unknown_field_outlasts_a_rollback(version):
    renamed = Field(default_factory=uuid4, validation_alias=AliasChoices("code", "id"))
    version(OldLine)(lambda values: values.put("key", OldLine(item="removed later")))
    code = version(create_model("New", code=(UUID, renamed)))(lambda values: values.get("key").value.code)
    assert version(NumberedOrder)(lambda values: values.get("key").value.id) == code


def test_an_id_inside_a_default_outlasts_code_that_does_not_know_it(version):
    def holding(line):
        return create_model("Holder", line=(line, Field(default_factory=lambda: line(item="tea"))))

    version(OldLine)(lambda values: values.put("key", OldLine(item="removed later")))
    new = version(holding(NumberedLine))
    first = new(lambda values: values.get("key").value)
    version(holding(OldLine))(lambda values: values.update("key", lambda it: it))
    assert new(lambda values: values.get("key").value) == first


def test_a_new_member_of_a_union_stays_one_after_older_code_read_it_as_another(version):
    old, new = create_model("Old", last=OldOrder), create_model("New", last=OldOrder | Deposit)
    version(new)(lambda values: values.put("key", new(last=Deposit(amount=5))))
    version(old)(lambda values: values.update("key", lambda it: it))
    assert version(new)(lambda values: values.get("key").value.last) == Deposit(amount=5)


def test_a_field_that_one_class_converts_is_still_kept_for_another(version):
    old = create_model("Old", sold=OldLine, bought=OldLine)
    sold = create_model("Sold", item=str, __base__=converting("count", lambda count: count * 2, halves=int))
    new = create_model("New", sold=sold, bought=create_model("Bought", halves=(int, 0), item=str))
    line = OldLine(item="tea", count=7)
    version(old)(lambda values: values.put("key", old(sold=line, bought=line)))
    version(new)(lambda values: values.update("key", lambda it: (setattr(it.sold, "halves", 1), it)[1]))
    assert version(old)(lambda values: values.get("key").value.bought) == line


def test_an_extra_field_may_have_a_fields_older_name(version):
    model = create_model(
        "Open", __base__=with_a_rename("alias", "title", heading=(str, "")), __config__={"extra": "allow"}
    )
    value, run = model(heading="same", title="same"), version(model)
    assert run(lambda values: (values.put("key", value), values.get("key"))[1].value) == value


def test_a_dict_may_have_keys_that_only_its_model_can_write(version):
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    model = create_model("Seen", by_digest=dict[bytes, int], __config__=config)
    value = model(by_digest={b"\xff": 1})
    assert version(model)(lambda values: values.put("key", value, values.put("key", value).version).value) == value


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


def test_a_member_of_a_union_that_forbids_extra_fields_does_not_cost_another_model_its_own(version):
    def holding(line):
        return create_model("Open", line=line | Deposit, __config__={"extra": "allow"})

    new, old = holding(NewLine), holding(create_model("Strict", __base__=OldLine, __config__={"extra": "forbid"}))
    value = new(line=NewLine(item="tea", discount=1), colour="red")
    version(new)(lambda values: values.put("key", value))
    assert version(old)(lambda values: values.update("key", lambda it: it).value.model_extra) == {"colour": "red"}
    assert version(new)(lambda values: values.get("key").value) == value


def test_a_value_that_no_longer_fits_can_be_found_and_hides_no_other(version, capsys):
    class Numbered(BaseModel):
        title: int

    old, new = version(OldOrder), version(Numbered)
    old(lambda values: [values.put(key, OldOrder(title=title)) for key, title in zip("abc", "1x3", strict=True)])
    assert new(lambda values: [saved.key for saved in values.list()]) == ["a", "c"]
    assert "Values in 'values' had to be left out, such as this one. The value for 'b'" in new.result.text
    assert [line["count"] for line in log_lines(capsys) if line["message"] == "unreadable values"] == [1]
    assert list(new(lambda values: values.unreadable())) == ["b"]

    first, cursor = new(lambda values: values.page(limit=2))
    rest, end = new(lambda values: values.page(cursor, limit=2))
    assert ([saved.key for saved in first + rest], end) == (["a", "c"], None)


def refuse_blanks(title):
    if not title:
        raise ToolError("Give it a title.")
    return title


class BlankTitle(Exception):
    pass


def raise_for_blanks(title):
    if not title:
        raise BlankTitle
    return title


@pytest.mark.parametrize("check", [lambda title: title[0].upper(), refuse_blanks, raise_for_blanks])
def test_nor_does_a_value_on_which_a_new_validator_raises_its_own_error(app, serve, version, check):
    version(OldOrder)(lambda values: [values.put(key, OldOrder(title=key.strip())) for key in "a c"])
    model = create_model("Checked", title=Annotated[str, AfterValidator(check)])
    new = version(model)
    assert new(lambda values: [saved.key for saved in values.list()]) == ["a", "c"]
    assert new(lambda values: list(values.unreadable())) == [" "]

    indexed = app.collection("values", model, indexes={"by_title": "title"})
    app.add_tool(lambda: "".join(saved.key for saved in indexed.find("by_title")[0]), name="find")
    assert serve(app).call("find").text.startswith("ac")


@pytest.mark.parametrize("shared_by", [EVERYONE, None], ids=["shared", "another user's"])
def test_a_listing_does_not_tell_the_caller_the_key_of_someone_elses_value(serve, shared_by):
    def deploy(model):
        app = App("votes")
        votes = app.collection("votes", model, shared_by=shared_by)
        app.add_tool(lambda: votes.put("bob@example.com", model()).version, name="vote")

        @app.tool()
        @app.resource("votes://count")
        def count() -> str:
            with app.acting_for("bob"):
                return str(len(votes.list()))

        return serve(app)

    deploy(OldOrder).as_user("bob").call("vote")
    alice = deploy(OldLine)
    warning = alice.call("count").text
    with pytest.raises(MCPError) as refusal:
        alice.request("resources/read", {"uri": "votes://count"})
    for told in (warning, str(refusal.value)):
        assert ("'votes'" in told, "bob" in told) == (True, False)


def test_a_model_that_sees_only_structured_content_is_told_too(app, version, serve):
    version(OldOrder)(lambda values: values.put("key", OldOrder()))
    deposits = app.collection("values", Deposit)

    @app.tool()
    def count() -> int:
        return len(deposits.list())

    assert "had to be left out" in serve(app).call("count").data["warning"]


def test_a_resource_that_could_not_say_so_fails_instead(app, version, serve):
    version(OldOrder)(lambda values: values.put("key", OldOrder()))
    deposits = app.collection("values", Deposit)
    app.resource("deposits://count", name="count")(lambda: str(len(deposits.list())))
    with pytest.raises(MCPError, match="'key' does not fit"):
        serve(app).read("deposits://count")


def test_a_job_that_had_to_leave_a_value_out_says_so(app, version, serve):
    version(OldOrder)(lambda values: values.put("key", OldOrder()))
    deposits = app.collection("values", Deposit)

    @app.job()
    def total(job: Job):
        return job.checkpoint or job.continue_later(checkpoint=[sum(saved.value.amount for saved in deposits.list())])

    client = serve(app)
    job = client.call("total").data
    client.jobs.finish()
    assert "had to be left out" in look(client, job)["message"]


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


def test_an_object_built_anew_inherits_nothing(version):
    class Account(BaseModel):
        iban: str

    class Checked(Account):
        verified: bool = False

    class Old(BaseModel):
        payout: Account

    class New(BaseModel):
        payout: Checked

    def change(value):
        value.payout = Account(iban="OTHER")
        return value

    new = version(New)
    new(lambda values: values.put("k", New(payout=Checked(iban="FIRST", verified=True))))
    version(Old)(lambda values: values.update("k", change))
    assert new(lambda values: values.get("k").value.payout) == Checked(iban="OTHER")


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


def test_a_view_that_drags_a_point_keeps_its_unknown_fields(serve):
    class Point(BaseModel):
        x: int
        y: int

    class Labelled(Point):
        label: str = ""

    class Old(BaseModel):
        points: list[Point] = []

    class New(BaseModel):
        points: list[Labelled] = []

    def deploy(model):
        app = App("views")
        app.view("view.html", state=model, name="show")(lambda: None)
        return serve(app)

    new, old, view = deploy(New), deploy(Old), {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state={"points": [{"x": 1, "y": 2, "label": "home"}]}, version=0)
    assert not old.call("save-view-state", **view, state={"points": [{"x": 5, "y": 6}]}, version=1).is_error
    assert new.call("get-view-state", **view).data["state"]["points"] == [{"x": 5, "y": 6, "label": "home"}]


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


@pytest.fixture
def deployed(serve, tmp_path):
    """`deployed(**fields)` serves a view whose state has a count and these fields."""
    (page := tmp_path / "board.html").write_text("<!doctype html>")

    def deployed(**fields):
        app = App("versions")
        app.view(str(page), name="board", state=create_model("State", count=(int, 0), **fields))(lambda: {"a": 1})
        return serve(app)

    return deployed


@pytest.mark.parametrize("id_", [None, 0], ids=["another object", "the same id"])
@pytest.mark.parametrize("declare", [create_model, lambda name, **fields: TypedDict(name, fields)])
def test_another_member_of_a_union_inherits_only_with_the_same_id(deployed, id_, declare):
    def deploy(**fields):
        card = declare("Card", kind=Literal["card"], id=int | None, **fields, number=Annotated[str, Field(default="")])
        bank = declare("Bank", kind=Literal["bank"], id=int | None, **fields)
        return deployed(payout=(card | bank | None, None), others=(list[card | bank], []))

    def state(**payout):
        return {"count": 0, "payout": {"id": id_, **payout}, "others": [{"id": id_, **payout}]}

    new, old, view = deploy(verified=Annotated[bool, Field(default=False)]), deploy(), {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state=state(kind="card", verified=True), version=0)
    old.call("save-view-state", **view, state=state(kind="bank"), version=1)
    assert new.call("get-view-state", **view).data["state"] == state(kind="bank", verified=id_ is not None)


def test_a_view_that_read_a_field_under_another_alias_does_not_reset_it(deployed):
    old, new = deployed(dark_mode=(bool, False)), deployed(dark_mode=(bool, Field(False, alias="darkMode")))
    view = {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state={"darkMode": True}, version=0)
    read = new.call("get-view-state", **view, shape="").data

    refused = old.call("save-view-state", **view, **read | {"state": read["state"] | {"count": 1}})
    assert refused.structured_content["state"] == {"count": 0, "dark_mode": True}
    assert refused.is_error


def test_a_view_that_read_from_older_code_does_not_reset_newer_fields(deployed):
    old, new, view = deployed(), deployed(note=(str, "")), {"viewUUID": str(uuid4())}
    new.call("save-view-state", **view, state={"note": "keep"}, version=0)
    read = old.call("get-view-state", **view, shape="").data

    refused = new.call("save-view-state", **view, **read | {"state": {"count": 1}})
    assert refused.is_error
    current = refused.structured_content
    assert current["state"] == {"count": 0, "note": "keep"}
    saved = new.call("save-view-state", **view, **current | {"state": current["state"] | {"count": 1}})
    assert saved.data["state"] == {"count": 1, "note": "keep"}


@pytest.mark.parametrize("convert", [lambda items: items, sorted], ids=["renamed", "converted"])
def test_a_page_from_before_a_deploy_cannot_overwrite_a_field_that_it_no_longer_sees(deployed, convert):
    def move(data):
        return data | {"rows": convert(data["items"])} if "items" in data else data

    new = deployed(rows=(list[str], []), __validators__={"move": model_validator(mode="before")(move)})
    view = {"viewUUID": str(uuid4())}
    assert not new.call("save-view-state", **view, state={"count": 0, "items": ["a", "b"]}, version=0).is_error

    read = new.call("get-view-state", **view, shape="").data
    refused = new.call("save-view-state", **view, **read | {"state": read["state"] | {"items": ["c"]}})
    assert new.call("get-view-state", **view).data["state"]["rows"] == ["a", "b"]
    assert "Not saved: items is from an older version" in refused.text


def test_a_route_that_meets_a_value_which_no_longer_fits_asks_for_a_retry_and_names_no_key(serve):
    def deploy(model):
        app = App("votes")
        votes = app.collection("votes", model)
        app.add_tool(lambda: votes.put("hush", model()).version, name="vote")

        @app.custom_route("/count", methods=["POST"])
        async def count(request):
            with app.acting_for("bob"):
                return JSONResponse(len(votes.list()))

        return serve(app)

    deploy(OldOrder).as_user("bob").call("vote")
    reply = deploy(OldLine).http("POST", "/count")
    assert (reply.status, b"'votes'" in reply.body, b"hush" in reply.body) == (500, True, False)


class NumberedLine(OldLine):
    id: UUID = Field(default_factory=uuid4)


@dataclasses.dataclass
class Stamp:
    id: UUID = dataclasses.field(default_factory=uuid4)


class NumberedOrder(OldOrder):
    id: UUID = Field(default_factory=uuid4)
    lines: list[NumberedLine] = []
    stamp: Stamp = Field(default_factory=Stamp)


class NumberedAfterwards(BaseModel):
    id: str = ""

    def model_post_init(self, context):
        self.id = self.id or uuid4().hex


def checked_by(validator):
    return create_model("Checked", id=(str, ""), __validators__={"check": model_validator(mode="before")(validator)})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (create_model("Blank", id=(str, "")), NumberedAfterwards),
        (checked_by(lambda it: it), checked_by(lambda it: it | {"id": it.get("id") or uuid4().hex})),
    ],
    ids=["model_post_init", "a changed validator"],
)
def test_an_id_is_kept_when_only_the_code_that_makes_it_up_is_new(version, old, new):
    version(old)(lambda values: values.put("key", old()))
    run = version(new)
    assert run(lambda values: values.get("key").value) == run(lambda values: values.get("key").value)


class TestAFieldThatWasAddedWithAFactory:
    @pytest.fixture
    def old(self, version):
        old = version(OldOrder)
        old(lambda values: [values.put(key, OldOrder(lines=[OldLine(item="tea")])) for key in "ab"])
        return old

    @pytest.mark.parametrize(
        "read", [lambda values: [values.get("a")], lambda values: values.list()], ids=["get", "list"]
    )
    def test_keeps_what_its_first_read_gave_through_a_rollback(self, version, old, read):
        new, before = version(NumberedOrder), old(read)
        first = new(read)
        assert new(read) == first
        assert [saved.version for saved in first] == [saved.version for saved in before]

        old(lambda values: values.put("a", before[0].value.model_copy(update={"title": "edited"}), before[0].version))
        assert new(read)[0].value == first[0].value.model_copy(update={"title": "edited"})

    @pytest.mark.parametrize(
        "slower",
        [lambda values: values.get("a"), lambda values: values.update("a", lambda it: it)],
        ids=["get", "update"],
    )
    def test_is_the_same_for_two_who_read_it_at_once(self, app, old, slower):
        values, quicker = app.collection("values", NumberedOrder), []

        def overtake(**_):
            events.unregister("before-call.dynamodb.TransactWriteItems", overtake)
            quicker.append(values.get("a").value)

        events = aws.client("dynamodb").meta.events
        events.register("before-call.dynamodb.TransactWriteItems", overtake)
        with app.acting_for("alice"):
            assert [slower(values).value] == quicker

    def test_is_kept_in_a_list_that_a_validator_sorts(self, version, old):
        old(lambda values: values.replace("a", OldOrder(lines=[OldLine(item="tea"), OldLine(item="cups")])))
        lines = Annotated[list[NumberedLine], AfterValidator(lambda lines: sorted(lines, key=lambda it: it.item))]
        new = version(create_model("Sorted", lines=lines))
        assert new(lambda values: values.get("a").value) == new(lambda values: values.get("a").value)

    def test_is_kept_in_an_object_that_a_validator_makes(self, version):
        def as_line(line):
            return {"item": line} if isinstance(line, str) else line

        plain = create_model("Plain", lines=list[str], note=str)
        version(plain)(lambda values: values.put("a", plain(lines=["tea"], note="fragile")))
        new = version(create_model("Converted", lines=list[Annotated[NumberedLine, BeforeValidator(as_line)]]))
        assert new(lambda values: values.get("a").value) == new(lambda values: values.get("a").value)
        assert version(NewOrder)(lambda values: values.get("a").value.note) == "fragile"

    @pytest.mark.parametrize(
        "added",
        [
            {"first": (OldLine, Field(default_factory=lambda: OldLine(item=uuid4().hex)))},
            {"id": str, "__validators__": {"add": model_validator(mode="before")(lambda it: {"id": uuid4().hex} | it)}},
            {"__base__": NumberedAfterwards},
        ],
        ids=["a factory's argument", "a validator", "model_post_init"],
    )
    def test_is_kept_however_it_is_made_up(self, version, old, added):
        new, before = version(create_model("Added", **added)), old(lambda values: values.get("a"))
        assert new(lambda values: values.get("a").value) == new(lambda values: values.get("a").value)
        assert old(lambda values: values.get("a")) == before

    def test_does_not_part_an_item_from_its_unknown_fields(self, version):
        def rebuild(order):
            return NumberedOrder(**order.model_dump())

        new = version(NewOrder)
        new(lambda values: values.put("key", ORDER))
        version(NumberedOrder)(lambda values: values.update("key", rebuild))
        assert new(lambda values: values.get("key").value) == ORDER

    def test_is_kept_for_more_values_than_one_transaction_takes(self, version, old):
        old(lambda values: [values.put(str(number), OldOrder()) for number in range(100)])
        new = version(NumberedOrder)
        first = new(lambda values: values.list())
        assert (len(first), new(lambda values: values.list())) == (102, first)
