"""Defaults that are stored under a name of their own, so that later code does not convert one over a real value."""

from collections.abc import Iterator
from typing import Any

from lamplit.storage.renames import SET_ASIDE, Names, Renames, converted, fields_behind_validator, names_in_validator
from lamplit.storage.schemas import Schema, nodes_in


def with_defaults_put_back(data: Any, schema: object, renames: Renames) -> Any:
    """Those that the model has a field for, and those that it can convert without replacing anything."""
    for target, fields in renames.objects_in(data):
        for names in fields:
            if SET_ASIDE + names[0] in target:
                kept = target.pop(SET_ASIDE + names[0])
                target.update({names[0]: kept} if target.keys().isdisjoint(names) else {})
        for name in [it.removeprefix(SET_ASIDE) for it in target if it.startswith(SET_ASIDE)]:
            validators = list(_validators_of(fields, schema))
            is_wanted = name not in target and any(name in names_in_validator(it) for it in validators)
            if is_wanted and all(_only_adds(it, target, name, fields) for it in validators):
                target[name] = target.pop(SET_ASIDE + name)
    return data


def _validators_of(fields: list[Names], schema: object) -> Iterator[Schema]:
    own_names = {names[0] for names in fields}
    return (node for node in nodes_in(schema) if (its := fields_behind_validator(node)) and its.keys() <= own_names)


def _only_adds(validator: Schema, target: dict[str, Any], name: str, fields: list[Names]) -> bool:
    without = converted(validator, target) or target
    with_it = converted(validator, target | {name: target[SET_ASIDE + name]})
    if with_it is None:
        return False
    # What it puts under a field's own name replaces what is under an older one.
    own = {older: names[0] for names in fields for older in names[1:] if names[0] in with_it}
    return all(with_it.get(own.get(key, key)) == value for key, value in without.items())
