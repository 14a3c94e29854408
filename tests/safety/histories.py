"""Random versions of a model, and what each should read after any of them has written.

The expected value of an object is a `Record`: one plain dict for all versions, by each field's first name.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import AliasChoices, Field, create_model, model_validator

OPEN = object()
"""A conversion works in one direction, so after a write on one side the other may read either of two values."""
MADE_UP = object()

_numbers = count()


def new_name():
    return f"n{next(_numbers)}"


@dataclass(frozen=True)
class Number:
    names: tuple[str, ...]
    """The newest first."""
    default: object
    converts: str | None = None
    converts_always: bool = False

    def declared(self, **options):
        if self.default is MADE_UP:
            return int, Field(default_factory=lambda: uuid4().int % 10**9, **options)
        return int, Field(self.default, **options)


@dataclass(frozen=True)
class Nested:
    names: tuple[str, ...]
    members: tuple["Shape", ...]
    lists: int
    """How many lists are around each object."""
    is_discriminated: bool

    def declared(self, **options):
        first, *others = (member.model for member in self.members)
        kind = first | others[0] if others else first
        if others and self.is_discriminated:
            kind = Annotated[kind, Field(discriminator="kind")]
        for _ in range(self.lists):
            kind = list[kind]
        return (kind, Field([], **options)) if self.lists else (kind | None, Field(None, **options))


@dataclass(frozen=True)
class Shape:
    """One version of one class."""

    name: str
    """Also that of its required field, which tells it from other members of a union if it has no tag."""
    is_tagged: bool
    extra: str
    fields: tuple[Number | Nested, ...]

    @cached_property
    def model(self):
        fields = {"kind": (Literal[self.name], self.name)} if self.is_tagged else {}
        fields[self.name] = str
        for it in self.fields:
            fields[it.names[0]] = it.declared(validation_alias=AliasChoices(*it.names) if it.names[1:] else None)
        validators = {it.converts: converting(it) for it in self.fields if isinstance(it, Number) and it.converts}
        validators = {f"from_{name}": validator for name, validator in validators.items()}
        return create_model(self.name, __config__={"extra": self.extra}, __validators__=validators, **fields)


def converting(number):
    old, names, always = number.converts, number.names, number.converts_always

    def convert(data):
        if isinstance(data, dict) and old in data and (always or data.keys().isdisjoint(names)):
            data = dict(data)
            data[names[0]] = data.pop(old) + 100
        return data

    return model_validator(mode="before")(convert)


def random_shape(random, depth=2, is_tagged=False):
    fields = tuple(random_field(random, depth) for _ in range(random.randint(1, 3)))
    return Shape(new_name(), is_tagged, random.choice(["ignore", "ignore", "forbid", "allow"]), fields)


def random_field(random, depth):
    if not depth or random.random() < 0.6:
        return Number((new_name(),), random.choice([0, 0, 1, 2, MADE_UP]))
    is_tagged = random.random() < 0.5
    members = tuple(random_shape(random, depth - 1, is_tagged) for _ in range(random.randint(1, 2)))
    return Nested((new_name(),), members, random.choice([0, 1, 1, 2]), is_tagged and random.random() < 0.5)


def next_version(random, shape, depth=2):
    fields = list(shape.fields)
    change = random.choice(["add", "remove", "rename", "other", "other", "other"]) if fields else "add"
    if change == "add":
        return replace(shape, fields=(*fields, random_field(random, depth)))
    old = fields[at := random.randrange(len(fields))]
    if change == "remove":
        del fields[at]
    elif change == "rename":
        fields[at] = replace(old, names=(new_name(), *old.names))
    elif isinstance(old, Nested):
        fields[at] = replace(old, members=tuple(next_version(random, it, depth - 1) for it in old.members))
    elif old.names[1:] or old.converts or random.random() < 0.4:
        fields[at] = replace(old, default=random.randint(0, 2))
    else:
        fields[at] = Number((new_name(),), random.randint(0, 2), old.names[0], random.random() < 0.5)
    return replace(shape, fields=tuple(fields))


@dataclass
class Record:
    label: str
    fields: dict = field(default_factory=dict)
    converted: dict = field(default_factory=dict)
    """For a field that a version has converted and written, the field that it became."""


def objects_in(shape, value, record):
    """Each object of `value` with its shape and its record. Fails unless they have the same objects."""
    assert (type(value), getattr(value, shape.name)) == (shape.model, record.label)
    yield shape, value, record
    for it in shape.fields:
        if isinstance(it, Nested):
            expected = record.fields.get(it.names[-1], [] if it.lists else None)
            yield from _objects_under(it, getattr(value, it.names[0]), expected)


def _objects_under(nested, value, expected):
    if isinstance(expected, list):
        for item, record in zip(value, expected, strict=True):
            yield from _objects_under(nested, item, record)
    elif expected is None:
        assert value is None
    else:
        yield from objects_in(next(it for it in nested.members if it.model is type(value)), value, expected)


def check_read(shape, value, record):
    for its_shape, part, its_record in objects_in(shape, value, record):
        stored = its_record.fields
        for it in (it for it in its_shape.fields if isinstance(it, Number)):
            read, key = getattr(part, it.names[0]), it.names[-1]
            if key in stored:
                expected = stored[key]
            elif it.converts in stored:
                expected = OPEN if stored[it.converts] is OPEN else stored[it.converts] + 100
            else:
                expected = stored.setdefault(key, read) if it.default is MADE_UP else it.default
            assert expected is OPEN or read == expected, f"{it.names[0]} of {its_record.label}"


def note_write(shape, value, record):
    for its_shape, part, its_record in objects_in(shape, value, record):
        for it in its_shape.fields:
            if isinstance(it, Number):
                its_record.fields[it.names[-1]] = getattr(part, it.names[0])
                if it.converts:
                    its_record.fields[it.converts], its_record.converted[it.converts] = OPEN, it.names[-1]


def new_object(random, shape):
    record = Record(new_name())
    value = shape.model(**{shape.name: record.label})
    for it in shape.fields:
        for _ in range(random.randint(0, 2)):
            _edit_field(random, it, value, record)
    return value, record


def edit(random, shape, value, record):
    """Makes the same change to one object of `value` and to its record."""
    its_shape, part, its_record = random.choice(list(objects_in(shape, value, record)))
    if its_shape.fields:
        _edit_field(random, random.choice(its_shape.fields), part, its_record)


def _edit_field(random, it, value, record):
    name, key = it.names[0], it.names[-1]
    if isinstance(it, Number):
        if (number := random.randint(0, 3)) != getattr(value, name) and key in record.converted:
            record.fields[record.converted[key]] = OPEN
        setattr(value, name, number)
    elif it.lists:
        _edit_list(random, it, it.lists, getattr(value, name), record.fields.setdefault(key, []))
    else:
        part, record.fields[key] = new_object(random, random.choice(it.members))
        setattr(value, name, part)


def _edit_list(random, nested, depth, items, records):
    change = random.choice(["add", "add", "replace", "remove", "reverse"]) if items else "add"
    at = random.randrange(len(items) or 1)
    if change == "reverse":
        items.reverse()
        records.reverse()
    elif change == "remove":
        del items[at], records[at]
    elif depth > 1:
        if change == "add":
            items.insert(at, [])
            records.insert(at, [])
        _edit_list(random, nested, depth - 1, items[at], records[at])
    else:
        item, record = new_object(random, random.choice(nested.members))
        place = slice(at, at + (change == "replace"))
        items[place], records[place] = [item], [record]
