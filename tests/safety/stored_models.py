"""Models in an older and a newer version, for the tests of stored values."""

from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    create_model,
    model_validator,
)


class Deposit(BaseModel):
    amount: int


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


def renamed(line):
    return line.model_copy(update={"item": "renamed", "count": 9})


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


def converting(old_name, convert, **fields):
    """A model whose first field is made from `old_name`."""

    def move(data):
        return data | {next(iter(fields)): convert(data[old_name])} if old_name in data else data

    return create_model("Converting", __validators__={"move": model_validator(mode="before")(move)}, **fields)
