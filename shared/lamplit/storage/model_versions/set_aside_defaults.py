"""Reads the defaults that `unknown_fields` has set aside.

Code that finds its field missing and an unknown one beside it may be from before a conversion, as from cents to euros.
If it stored `"cents": 0`, the later code would convert that over the real euros. If it stored nothing, the field would
change along with its default. So it stores `"$default:cents": 0`.
"""

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from lamplit.storage.model_versions.json_data import SET_ASIDE, compact
from lamplit.storage.model_versions.layout import Layout, Names
from lamplit.storage.model_versions.older_names import converted, fields_behind_validator, names_in_validator
from lamplit.storage.schemas import Schema


def with_defaults_put_back(text: str, layout: Layout) -> str:
    """Those that the model has a field for, and those that it can convert without replacing anything."""
    if f'"{SET_ASIDE}' not in text:
        return text
    for target, fields in layout.objects_in(data := from_json(text)):
        for names in fields:
            if SET_ASIDE + names[0] in target:
                default = target.pop(SET_ASIDE + names[0])
                if target.keys().isdisjoint(names):
                    target[names[0]] = default
        for name in [it.removeprefix(SET_ASIDE) for it in target if it.startswith(SET_ASIDE)]:
            if name in target or name not in layout.names_read_besides_fields:
                continue
            validators = list(_validators_of(fields, layout))
            is_wanted = any(name in names_in_validator(it) for it in validators)
            if is_wanted and all(_only_adds(it, target, name, fields) for it in validators):
                target[name] = target.pop(SET_ASIDE + name)
    return compact(data)


def _validators_of(fields: list[Names], layout: Layout) -> Iterator[Schema]:
    own_names = {names[0] for names in fields}
    return (node for node in layout.nodes if (its := fields_behind_validator(node)) and its.keys() <= own_names)


def _only_adds(validator: Schema, target: dict[str, Any], name: str, fields: list[Names]) -> bool:
    """Whether the validator, given the default of `name`, changes nothing that it makes of `target` without it."""
    without = converted(validator, target) or target
    with_it = converted(validator, target | {name: target[SET_ASIDE + name]})
    if with_it is None:
        return False
    # What it puts under a field's own name replaces what is under an older one.
    own = {older: names[0] for names in fields for older in names[1:] if names[0] in with_it}
    return all(with_it.get(own.get(key, key)) == value for key, value in without.items())
