"""A renamed field keeps its latest edit, whichever version made it."""

import copy
import itertools
import secrets
from typing import Literal
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    create_model,
    model_validator,
)

from tests.safety.stored_models import (
    NewOrder,
    OldLine,
    OldOrder,
    with_a_rename,
)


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


def test_so_does_a_value_near_the_size_limit(version):
    def forbidding(model):
        return create_model("Strict", __base__=model, __config__={"extra": "forbid"})

    line = forbidding(with_a_rename("alias", "count", number=(int, 1), item=(str, "")))
    order = forbidding(with_a_rename("alias", "lines", rows=(list[line], []), title=(str, "")))
    value, new = order(rows=[line(item="tea", number=5)], title=secrets.token_urlsafe(260_000)), version(order)
    new(lambda values: values.put("key", value))
    stored = new(lambda values: values._table.get(values._partition(), "key")["value"])
    assert order.model_validate_json(stored, by_name=True) == value
    assert version(OldOrder)(lambda values: values.get("key").value.lines) == [OldLine(item="tea", count=5)]


def test_a_second_rename_can_be_rolled_back_to_the_first(version):
    once = with_a_rename("alias", "title", heading=(str, ""), note=(str, ""))
    twice = create_model(
        "Twice", __base__=with_a_rename("alias", "note", memo=(str, "")), heading=(str, once.model_fields["heading"])
    )
    version(twice)(lambda values: values.put("key", twice(heading="a", memo="b")))
    version(once)(lambda values: values.update("key", lambda it: once(heading=it.heading * 2, note=it.note * 2)))
    assert version(twice)(lambda values: values.get("key").value) == twice(heading="aa", memo="bb")


def test_an_edit_reaches_the_newest_name_through_two_renames(version):
    caption = Field("", validation_alias=AliasChoices("caption", "heading"))
    once, twice = with_a_rename("alias", "title", heading=(str, "")), create_model("Twice", caption=(str, caption))
    version(once)(lambda values: values.put("key", once(heading="first")))
    version(twice)(lambda values: values.update("key", lambda it: it))
    version(OldOrder)(lambda values: values.update("key", lambda _: OldOrder(title="second")))
    assert version(create_model("Later", caption=str))(lambda values: values.get("key").value.caption) == "second"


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


def test_a_validator_with_a_large_lookup_table_does_not_hold_up_a_write(version):
    spellings, runs = {f"wrong{number}": f"right{number}" for number in range(2000)}, itertools.count()

    class Word(BaseModel):
        text: str

        @model_validator(mode="before")
        @staticmethod
        def correct(data):
            next(runs)
            return data | {"text": spellings.get(data["text"], "other")}

    assert version(Word)(lambda values: values.put("key", Word(text="unknown"))).value.text == "other"
    assert next(runs) < 100
