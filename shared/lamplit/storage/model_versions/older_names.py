"""Finds the names that a model's fields once had, in its `AliasChoices` and its "before" validators.

A validator does not declare what it renames. So it is tried on each text in its code that could be a name.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from lamplit.storage.ingredients import ingredients_of
from lamplit.storage.model_versions.dry_run import dry_run
from lamplit.storage.schemas import Schema, fields_of

_MAX_TABLE = 500
"""A larger one holds data, such as prices or a cache. Trying each of its texts would hold up the first call."""


def renames_in(node: Schema) -> list[tuple[Schema, str]]:
    """Each field of `node` that takes the value under another name as it is, with that name."""
    return [*aliases_in(node), *_moved_by_validator(node)]


def aliases_in(node: Schema) -> Iterator[tuple[Schema, str]]:
    for name, field in fields_of(node).items():
        for path in field.get("validation_alias") or ():
            if isinstance(path, list) and len(path) == 1 and path[0] != name:
                yield field, path[0]


def fields_behind_validator(node: Schema) -> Mapping[str, Schema]:
    """Those of the model, if `node` is one of its "before" validators."""
    inner = node
    while inner["type"] == "function-before":
        inner = inner["schema"]
    return {} if inner is node else fields_of(inner)


def names_in_validator(node: Schema) -> list[str]:
    """The texts in a model's "before" validator that could be the names of fields that it had."""
    fields = fields_behind_validator(node)
    return [text for text in texts_in(node) if text not in fields] if fields else []


def texts_in(validator: Schema) -> list[str]:
    """Those that could be names."""
    return list(dict.fromkeys(it for it in constants_in(validator) if type(it) is str and it.isidentifier()))


def constants_in(validator: Schema) -> list[object]:
    return ingredients_of(validator["function"]["function"], max_table=_MAX_TABLE)


def converted(node: Schema, target: dict[str, Any]) -> dict[str, Any] | None:
    """What the "before" validators from `node` on make of an object, or None if they raise."""
    data = deepcopy(target)
    try:
        while node["type"] == "function-before":
            data, node = _run_validator(node, data), node["schema"]
    except Exception:  # It needs another field, or does not expect this mix of older and newer ones.
        return None
    return data


def _moved_by_validator(node: Schema) -> Iterator[tuple[Schema, str]]:
    fields, candidates = fields_behind_validator(node), dict.fromkeys(names_in_validator(node))
    moves = [move for name in candidates for move in _moves(node, [name])]
    # It may move several once it has found one of them.
    if found := dict.fromkeys(older for _, older in moves):
        moves += _moves(node, [*found])
        moves += [move for name in candidates if name not in found for move in _moves(node, [*found, name])]
    return ((fields[name], older) for name, older in dict.fromkeys(moves) if name in fields and older in candidates)


def _moves(node: Schema, names: list[str]) -> list[tuple[str, str]]:
    """Tries the validator on an object with these names. Returns where each value ends up, and where it was."""
    markers = {name: lambda: None for name in names}  # Unlike other objects, a function is its own deep copy.
    data: dict[str, Any] = dict(markers)
    with suppress(Exception):  # It does more with a value than pass it on.
        try:
            with dry_run():
                data = _run_validator(node, data)
        except KeyError as error:
            if type(needed := error.args[0]) is str and needed not in names:
                return _moves(node, [*names, needed])
    older_names = {id(marker): name for name, marker in markers.items()}
    return [(name, older_names[id(value)]) for name, value in data.items() if id(value) in older_names]


def _run_validator(node: Schema, data: dict[str, Any]) -> dict[str, Any]:
    info = [None] * (node["function"]["type"] == "with-info")
    return dict(node["function"]["function"](data, *info))
