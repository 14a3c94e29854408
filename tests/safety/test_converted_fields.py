"""A field that a validator converts is neither misread nor undone by an older version."""

from typing import Annotated
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    create_model,
    model_validator,
)

from tests.safety.stored_models import OldLine, OldOrder, converting


def from_cents(data):
    return data | {"euros": data["cents"] / 100} if "cents" in data else data


def from_cents_unless_in_euros(data):
    if "euros" not in data:
        data["euros"] = data.pop("cents") / 100
    return data


def with_lines(validator=None, **fields):
    validators = {"convert": model_validator(mode="before")(validator)} if validator else {}
    return create_model("Order", lines=list[create_model("Line", __validators__=validators, **fields)])


def from_euros(data):
    return data | {"cents": round(data["euros"] * 100)} if "euros" in data else data


def from_euros_unless_in_cents(data):
    return data if "cents" in data else from_euros(data)


def with_a_currency(data):
    return {"currency": "EUR"} | from_cents_unless_in_euros(data)


def setting(**fields):
    def change(order):
        order.lines[0] = order.lines[0].model_copy(update=fields)
        return order

    return lambda values: values.update("key", change)


def first_line(values):
    return values.get("key").value.lines[0]


@pytest.mark.parametrize(("convert", "back"), [(from_cents, from_euros), (with_a_currency, from_euros_unless_in_cents)])
def test_older_code_refuses_a_value_whose_field_was_converted_until_it_converts_it_back(version, convert, back):
    in_cents = with_lines(cents=(int, 0))
    old, new = version(in_cents), version(with_lines(convert, euros=float, currency=(str, "EUR")))
    for key in ("key", "only read"):
        old(lambda values, key=key: values.put(key, in_cents(lines=[{"cents": 500}])))
    new(lambda values: values.list())
    saved = new(setting(euros=6))
    assert "has converted cents to euros" in old(setting(cents=1))
    assert "has converted" in old(lambda values: values.put("key", in_cents(lines=[]), saved.version))
    assert old(lambda values: list(values.unreadable())) == ["key"]
    converting_back = version(with_lines(back, cents=int))
    assert converting_back(first_line).cents == 600
    converting_back(setting(cents=700))
    assert new(first_line).euros == 7


def test_a_conversion_is_noticed_however_it_is_written(version, subtests):
    class Line(BaseModel):
        euros: float

    class ByTheOrder(BaseModel):
        lines: list[Line]
        spare: Line | None = None
        convert = model_validator(mode="before")(lambda data: data | {"lines": [*map(from_cents, data["lines"])]})

    class Wrapped(Line):
        convert = model_validator(mode="wrap")(lambda cls, data, handler: handler(from_cents(data)))

    class Afterwards(Line):
        cents: int | None = Field(None, exclude=True)

        @model_validator(mode="after")
        def convert(self):
            self.euros, self.cents = self.cents / 100 if self.cents else self.euros, None
            return self

    models = [
        ByTheOrder,
        create_model("Order", lines=list[Afterwards]),
        create_model("Order", lines=list[Annotated[Line, BeforeValidator(from_cents)]]),
        create_model("Order", lines=list[Wrapped]),
        with_lines(lambda data: from_cents(data) if data.get("v") == 1 else data, euros=float, v=(int, 2)),
        with_lines(lambda data: {2: from_cents}.get(data.get("v"), dict)(data), euros=float, v=(int, 3)),
        with_lines(lambda data: {"euros": str(data.pop("cents", 0))} | data, euros=float),
        with_lines(from_cents, price=(float, Field(validation_alias=AliasChoices("price", "euros")))),
        with_lines(euros=(float, Field(validation_alias=AliasChoices("euros", AliasPath("cents", 0))))),
        with_lines(price=(float, Field(alias="cents"))),
        with_lines(lambda data: dict.fromkeys(["euros", "price"], data.get("cents")) | data, euros=int, price=int),
    ]
    old = version(with_lines(cents=(int, 0)))
    for number, model in enumerate(models):
        with subtests.test(number=number):
            value = model.model_validate({"lines": [{"euros": 6, "price": 6}]}, by_name=True)
            version(model)(lambda values, value=value: values.replace("key", value))
            assert "has converted cents" in old(first_line)


def test_a_way_back_that_builds_on_the_older_field_still_gets_it(version):
    def back(data):
        return data | {"address": data["address"] | {"city": data["city"]}} if "city" in data else data

    nested = with_lines(back, address=dict[str, str])
    flat = with_lines(city=(str, Field(validation_alias=AliasChoices("city", AliasPath("address", "city")))))
    version(nested)(lambda values: values.put("key", nested(lines=[{"address": {"city": "Rome", "zip": "1"}}])))
    version(flat)(setting(city="Oslo"))
    assert version(nested)(first_line).address == {"city": "Oslo", "zip": "1"}


def test_a_conversion_in_one_class_leaves_the_same_names_in_another_alone(version):
    old = create_model("Order", __base__=with_lines(with_a_currency, euros=float, currency=str), cents=(int, 9))
    new = create_model("Order", __base__=old, currency=(str, "EUR"))
    version(new)(lambda values: values.put("key", new(lines=[{"euros": 6}])))
    assert version(old)(lambda values: values.get("key").value.cents) == 9


def test_a_field_that_moves_to_a_nested_object_is_converted_too(version):
    def down(data):
        return data | {"look": {"theme": data["theme"]}} if "theme" in data else data

    def up(data):
        return {"theme": data["look"].get("theme", "light")} | data

    look = create_model("Look", size=(int, 1))
    flat = {"theme": (str, "light"), "look": look}
    new = with_lines(down, look=create_model("Look", __base__=look, theme=str))
    version(new)(lambda values: values.put("key", new(lines=[{"theme": "dark"}])))
    assert "has converted theme" in version(with_lines(**flat))(first_line)
    assert version(with_lines(up, **flat))(first_line).theme == "dark"


def test_a_value_that_a_validator_mentions_can_become_a_fields_name(version):
    old = with_lines(lambda data: {"status": "done"} | data, status=str)
    version(old)(lambda values: values.put("key", old(lines=[{}])))
    assert version(with_lines(done=(bool, False)))(first_line).done is False


def test_a_validator_that_tidies_fields_where_they_are_converts_none(version):
    def tidy(data):
        return data | {name: data[name].strip() for name in ("phone", "email") if name in data}

    old = with_lines(tidy, phone=(str, ""))
    version(old)(lambda values: values.put("key", old(lines=[{"phone": "1"}])))
    version(with_lines(tidy, email=(str, "")))(setting(email="a@example.com"))
    for model in (old, with_lines(phone=str)):
        assert version(model)(first_line).phone == "1"


def test_a_validator_that_only_drops_a_field_can_be_rolled_back(version):
    def tidy(data):
        data.pop("count", None)
        return {"note": data["item"].upper()} | data

    tidied = with_lines(tidy, item=str, note=str)
    version(tidied)(lambda values: values.put("key", tidied(lines=[{"item": "tea"}])))
    assert version(OldOrder)(lambda values: values.get("key").value.lines) == [OldLine(item="tea")]


@pytest.mark.parametrize("extra", ["ignore", "allow"])
def test_older_code_does_not_store_its_default_over_a_field_that_was_converted(version, extra):
    class InCents(BaseModel, extra=extra):
        cents: int = 0
        title: str = ""

    class WithoutTheValidator(BaseModel):
        euros: float = 0
        title: str = ""

    class InEuros(WithoutTheValidator):
        convert = model_validator(mode="before")(from_cents)

    version(WithoutTheValidator)(lambda values: values.put("key", WithoutTheValidator(euros=12)))
    old, new = version(InCents), version(InEuros)
    for _ in range(2):
        old(lambda values: values.update("key", lambda it: InCents(**it.model_dump() | {"title": "edited"})))
    assert new(lambda values: values.get("key").value) == InEuros(euros=12, title="edited")
    old(lambda values: values.update("key", lambda _: InCents(cents=500)))
    assert new(lambda values: values.get("key").value.euros) == 5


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
    model, without_the_validator = converting("id", str, code=str), create_model("Coded", code=str)
    numbered = create_model("Numbered", id=(UUID, Field(default_factory=uuid4)), __config__={"extra": extra})
    new, old = version(model), version(numbered)
    version(without_the_validator)(lambda values: values.put("key", without_the_validator(code="first")))
    assert old(use).value == old(use).value
    assert new(lambda values: values.get("key").value.code) == "first"


def test_older_codes_default_is_not_converted_over_a_field_that_was_renamed_since(version):
    in_euros = create_model("WithoutTheValidator", euros=float)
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


def test_a_saved_field_that_equals_its_default_can_be_converted_later(version):
    priced = create_model("Priced", item=str, cents=(int, 500))
    version(OldLine)(lambda values: values.put("key", OldLine(item="tea")))
    version(priced)(lambda values: values.update("key", lambda _: priced(item="tea", cents=500)))
    model = converting("cents", lambda cents: cents / 100, euros=float)
    new = version(model)
    assert new(lambda values: values.get("key").value.euros) == 5
    new(lambda values: values.update("key", lambda _: model(euros=6)))
    assert new(lambda values: values.get("key").value.euros) == 6


def test_a_field_that_one_class_converts_is_still_kept_for_another(version):
    old = create_model("Old", sold=OldLine, bought=OldLine)
    sold = create_model("Sold", item=str, __base__=converting("count", lambda count: count * 2, halves=int))
    new = create_model("New", sold=sold, bought=create_model("Bought", halves=(int, 0), item=str))
    line = OldLine(item="tea", count=7)
    version(old)(lambda values: values.put("key", old(sold=line, bought=line)))
    version(new)(lambda values: values.update("key", lambda it: (setattr(it.sold, "halves", 1), it)[1]))
    assert version(create_model("Bought", bought=OldLine))(lambda values: values.get("key").value.bought) == line
