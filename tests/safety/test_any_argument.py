"""Whatever an argument's type and whatever a deploy does to it, a job gets what it was given, or fails."""

import dataclasses
import json
import random
from collections import deque
from enum import Enum
from itertools import product
from typing import Annotated, NamedTuple

import pytest
from pydantic import AfterValidator, AliasPath, BaseModel, Field, RootModel, create_model
from typing_extensions import TypedDict

from lamplit.jobs.arguments import Arguments, InvalidArguments

# Each kind of object is made from {name: (type, default)}.


def model(fields, **options):
    return create_model("It", **{name: (kind, Field(it, **options)) for name, (kind, it) in fields.items()})


def annotated(fields, alias=lambda name: None):
    return {name: Annotated[kind, Field(it, validation_alias=alias(name))] for name, (kind, it) in fields.items()}


def dataclass(fields):
    return dataclasses.make_dataclass("It", list(annotated(fields).items()))


def with_init_vars(fields):
    def keep(self, *values):
        vars(self).update(zip(fields, values, strict=True))

    declared = [(name, dataclasses.InitVar[kind]) for name, kind in annotated(fields).items()]
    return dataclasses.make_dataclass("It", declared, namespace={"__post_init__": keep})


def aliased(fields):
    return annotated(fields, str.upper)


KINDS = {
    "model": (model, dict),
    "dataclass": (dataclass, dict),
    "init vars": (with_init_vars, dict),
    "typed dict": (lambda fields: TypedDict("It", annotated(fields)), dict),
    "named tuple": (lambda fields: NamedTuple("It", annotated(fields).items()), lambda sent: list(sent.values())),
    "aliased model": (lambda fields: create_model("It", **aliased(fields)), None),
    "aliased dataclass": (lambda fields: dataclasses.make_dataclass("It", list(aliased(fields).items())), None),
    "aliased typed dict": (lambda fields: TypedDict("It", aliased(fields)), None),
}


def send(kind, values):
    as_json = KINDS[kind][1]
    return as_json(values) if as_json else {name.upper(): value for name, value in values.items()}


def read(it, name):
    return it.get(name) if isinstance(it, dict) else getattr(it, name, None)


def held_in(kind):
    def holding(inner):
        return KINDS[kind][0]({"held": (inner, ...), "other": (int, 0)})

    return holding, lambda sent: send(kind, {"held": sent}), lambda it: read(it, "held")


def first(items):
    return items[0]


# How to declare it around a type, how to send it, and how to get the value out.
HOLDERS = {
    "bare": (lambda kind: kind, lambda sent: sent, lambda it: it),
    "optional": (lambda kind: kind | None, lambda sent: sent, lambda it: it),
    "list": (lambda kind: list[kind], lambda sent: [sent], first),
    "tuple": (lambda kind: tuple[kind, int], lambda sent: [sent, 1], first),
    "deque": (lambda kind: deque[kind], lambda sent: [sent], first),
    "dict": (lambda kind: dict[int, kind], lambda sent: {"0": sent}, first),
    "root model": (lambda kind: RootModel[list[kind]], lambda sent: [sent], lambda it: it.root[0]),
    "reshaped": (lambda kind: Annotated[kind, AfterValidator(lambda it: [it, 1])], lambda sent: sent, first),
    "alias path": (
        lambda kind: model({"held": (kind, ...)}, validation_alias=AliasPath("a", "b")),
        lambda sent: {"a": {"b": sent}},
        lambda it: it.held,
    ),
} | {f"in {kind}": held_in(kind) for kind in KINDS}


class Keep(BaseModel, frozen=True): ...


class Erase(BaseModel, frozen=True): ...


Level, Renumbered = Enum("Level", "LOW HIGH"), Enum("Level", "LOW MEDIUM HIGH")
FOLDER, DRY_RUN = {"folder": (str, "tmp")}, {"dry_run": (bool, True)}
FIELDS = FOLDER | DRY_RUN

# The fields before and after, and a value that may be sent for the last of the former.
HARMLESS = {
    "nothing": (FIELDS, FIELDS, False),
    "adds a field": (FIELDS, FIELDS | {"level": (Level, Level.LOW)}, False),
    "adds a choice": (FOLDER | {"mode": (Keep, Keep())}, FOLDER | {"mode": (Keep | Erase, Keep())}, {}),
}
DEPLOYS = HARMLESS | {
    "changes a default": (FIELDS, FOLDER | {"dry_run": (bool, False)}, True),
    "changes one and adds another": (FIELDS, FOLDER | {"dry_run": (bool, False), "depth": (int, 2)}, True),
    "renames a field": (FIELDS, FOLDER | {"force": (bool, True)}, False),
    "removes a field": (FIELDS, FOLDER, False),
    "inserts a field": (FIELDS, FOLDER | {"force": (bool, True)} | DRY_RUN, False),
    "renumbers an enum": (FOLDER | {"it": (Level, Level.HIGH)}, FOLDER | {"it": (Renumbered, Renumbered.HIGH)}, 2),
    "swaps a default's class": (FOLDER | {"it": (Keep | Erase, Keep())}, FOLDER | {"it": (Keep | Erase, Erase())}, {}),
    "puts a choice first": (FOLDER | {"it": (Keep, Keep())}, FOLDER | {"it": (Erase | Keep, Keep())}, {}),
}
CASES = list(product(KINDS, HOLDERS, DEPLOYS, ["sent", "by default"]))


def arguments_of(kind):
    def purge(it: kind): ...

    return Arguments("purge", purge, dict)


@pytest.mark.parametrize(("kind", "holder", "deploy", "how"), random.Random(10).sample(CASES, 150))
def test_a_job_gets_what_it_was_given_or_fails(kind, holder, deploy, how):
    (declare, wrap, unwrap), (old, new, value) = HOLDERS[holder], DEPLOYS[deploy]
    before, after = (arguments_of(declare(KINDS[kind][0](fields))) for fields in (old, new))
    values = {"folder": "trash"} | ({[*old][-1]: value} if how == "sent" else {})
    stored = before.pack({"it": wrap(send(kind, values))}, {}, {})

    def got(arguments):
        it = unwrap(arguments.unpack(json.loads(stored), lambda _: None)["it"])
        return [str(each) if isinstance(each := read(it, name), Enum) else repr(each) for name in old]

    given = got(before)
    try:
        assert got(after) == given
    except InvalidArguments:
        assert deploy not in HARMLESS
