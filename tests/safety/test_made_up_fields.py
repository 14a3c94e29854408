"""What is made up for an older value, such as an id, is the same at every read."""

import dataclasses
from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    create_model,
    model_validator,
)

from lamplit import App, aws
from tests.safety.stored_models import (
    ORDER,
    NewOrder,
    OldLine,
    OldOrder,
    with_a_rename,
)


def test_an_id_that_older_code_makes_up_inside_a_renamed_field_does_not_undo_the_rename(version):
    new = with_a_rename("alias", "lines", rows=(list[OldLine], []))
    version(new)(lambda values: values.put("key", new(rows=[OldLine(item="tea")])))
    old = version(create_model("Old", lines=list[NumberedLine]))
    old(lambda values: values.get("key"))
    version(new)(lambda values: values.update("key", lambda it: new(rows=[OldLine(item="cups")])))
    assert old(lambda values: values.get("key").value.lines[0].item) == "cups"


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


class NumberedLine(OldLine):
    id: UUID = Field(default_factory=uuid4)


@dataclasses.dataclass
class Stamp:
    id: UUID = dataclasses.field(default_factory=uuid4)


class NumberedOrder(OldOrder):
    id: UUID = Field(default_factory=uuid4)
    lines: list[NumberedLine] = Field([])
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

    def test_is_kept_when_older_code_saves_during_its_first_read(self, app, old):
        values, older = app.collection("values", NumberedOrder), App("older").collection("values", OldOrder)

        def overtake(**_):
            events.unregister("before-call.dynamodb.TransactWriteItems", overtake)
            older.replace("a", OldOrder(title="edited"))

        events = aws.client("dynamodb").meta.events
        events.register("before-call.dynamodb.TransactWriteItems", overtake)
        with app.acting_for("alice"):
            assert values.get("a") == values.get("a")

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
