"""A validator or an alias that converts a field, as from cents to euros, cannot be run backwards.

Code from before it would read its default for `cents`, or an outdated number, and build on that. So each item lists
the conversions of the model that wrote it. A model that has only the older field converts it back or refuses the value.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from pydantic_core import from_json

from lamplit.storage.ingredients import ingredients_of, is_in_app, module_of
from lamplit.storage.model_versions.json_data import SET_ASIDE, compact
from lamplit.storage.model_versions.layout import Layout, Names
from lamplit.storage.model_versions.older_names import fields_behind_validator
from lamplit.storage.model_versions.trials import Finding, findings_for
from lamplit.storage.schemas import Schema, fields_of, stored_fields_of


class Conversion(NamedTuple):
    """Those from one class to another, or within one. A class goes by the fields that all of its objects have."""

    source: list[str]
    target: list[str]
    made: dict[str, list[str]]
    """The fields of `target`, by the hash of the older name. A text in a validator may not be fit for storing."""


class NotConvertedBack(Exception):
    """Its arguments are a field of this model, and the stored one that has taken its place."""


class Conversions:
    """Those of one version of a model, which is defined in `module`."""

    def __init__(self, layout: Layout, module: str) -> None:
        self._layout = layout
        self._own = [it for node in layout.nodes for it in _findings_in(node, layout, module)]
        self.listed = compact(_gathered(self._own, layout)) if self._own else None

    def without_outdated_fields(self, text: str, listed: str) -> str:
        """`listed` has the conversions of the model that wrote `text`."""
        if listed == self.listed:
            return text
        objects = list(self._layout.objects_in(data := from_json(text)))
        for source, target, made in from_json(listed):
            anywhere = {name for it, fields in objects if _has_all(it, target) for name in _unknown_in(it, fields)}
            for it, fields in objects if anywhere else ():
                unknown = _unknown_in(it, fields) if source == target else anywhere
                for names in fields if _has_all(it, source) else ():
                    newer = [name for older in names for name in made.get(_hash(older), ()) if name in unknown]
                    if newer and {*names}.isdisjoint(source):
                        self._convert_back(it, fields, names, newer)
        return compact(data)

    def _convert_back(self, target: dict[str, Any], fields: list[Names], names: Names, newer: list[str]) -> None:
        """Removes the field's outdated value if that would keep this model from looking at the newer one."""
        ways_back = [
            it
            for it in self._own
            if it.is_seen  # Trusting a wrong guess would put a default in the value's place.
            if it.older in newer and it.newer == names[0] and fields_of(it.target).keys() <= {own for own, *_ in fields}
        ]
        if not ways_back:
            raise NotConvertedBack(names[0], newer[0])
        if not any(it.overwrites for it in ways_back):
            for name in names:
                target.pop(name, None)
                target.pop(SET_ASIDE + name, None)


def _has_all(target: dict[str, Any], names: list[str]) -> bool:
    return all(name in target or SET_ASIDE + name in target for name in names)


def _unknown_in(target: dict[str, Any], fields: list[Names]) -> set[str]:
    return target.keys() - {name for names in fields for name in names}


def _findings_in(node: Schema, layout: Layout, module: str) -> Iterable[Finding]:
    match node["type"]:
        case "function-before" | "function-wrap":
            is_the_apps = fields_behind_validator(node) or is_in_app(module_of(node["function"]["function"]), module)
            return findings_for(node, layout) if is_the_apps else ()
        case "function-after":
            return _from_excluded_fields(node["function"]["function"], node, layout)
        case "model" if node.get("post_init"):
            return _from_excluded_fields(node["cls"].model_post_init, node, layout)
    return _by_aliases(node, layout)


def _from_excluded_fields(function: object, node: Schema, layout: Layout) -> Iterator[Finding]:
    """Code that runs after validation sees an older field only if the model still has it, with `exclude=True`."""
    for kind in layout.alternatives(node):
        if excluded := fields_of(kind).keys() - (stored := stored_fields_of(kind)):
            words = {word for it in ingredients_of(function) if isinstance(it, str) for word in it.split()}
            for older, newer in product(sorted(words & excluded), sorted(words & stored.keys())):
                yield Finding(older, kind, newer, kind)


def _by_aliases(node: Schema, layout: Layout) -> Iterator[Finding]:
    """A plain alias and an `AliasPath` read a field from a place that no write keeps up to date."""
    stored = layout.stored_names_in(node)
    for name, field in fields_of(node).items():
        alias = field.get("validation_alias") or []
        paths = [[alias]] if isinstance(alias, str) else alias if all(type(it) is list for it in alias) else [alias]
        for path in paths:
            # A generated alias, as in camel case, would put all fields in the list.
            if path[0] not in stored[name] and path[0].replace("_", "").lower() != name.replace("_", "").lower():
                yield from (Finding(older, source, name, node) for older, source in _first_unknown(path, node, layout))


def _first_unknown(path: list[Any], node: Schema, layout: Layout) -> Iterator[tuple[str, Schema]]:
    """The first step of `path` that is no field, with the class that lacks it."""
    if path and isinstance(path[0], str) and (fields := fields_of(node)):
        if path[0] not in fields:
            yield path[0], node
        for kind in layout.alternatives(fields[path[0]]["schema"]) if path[0] in fields else ():
            yield from _first_unknown(path[1:], kind, layout)


def _gathered(findings: list[Finding], layout: Layout) -> list[Conversion]:
    """By class, since every item lists them."""
    conversions: dict[tuple[int, int], Conversion] = {}
    for older, source, newer, target, *_ in findings:
        if (classes := (id(source), id(target))) not in conversions:
            conversions[classes] = Conversion(_always_written(source), _always_written(target), {})
        if newer not in (made := conversions[classes].made.setdefault(_hash(older), [])):
            made += layout.stored_names_in(target)[newer]
    return list(conversions.values())


@cache
def _hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def _always_written(node: Schema) -> list[str]:
    fields = stored_fields_of(node).items()
    return [name for name, it in fields if it.get("required", True) and not it.get("serialization_exclude_if")]
