"""A validator or an alias that converts a field, as from cents to euros, cannot be run backwards.

Code from before it would read its default for `cents`, or an outdated number, and build on that. So each item lists
the conversions of the model that wrote it. A model that has only the older field converts it back or refuses the value.
"""

import hashlib
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from lamplit.storage.ingredients import is_in_app, module_of
from lamplit.storage.model_versions.json_data import SET_ASIDE, compact
from lamplit.storage.model_versions.layout import Layout, Names
from lamplit.storage.model_versions.older_names import converted, fields_behind_validator, texts_in
from lamplit.storage.schemas import Schema, fields_of

_SAMPLES = (1, "1", ["1"])
_NO_NAME = "-"
_MAX_NAMES = 40
"""Every item lists them, and a validator's lookup table may have thousands of texts."""


class Conversion(NamedTuple):
    taken: list[str]
    """Hashes of the names whose values it may convert. A text in a validator may not be fit for storing."""
    made: list[str]
    """The names of the fields that it may make of them."""
    fields: list[str]
    """Those that every object of the class has, which tell it from the other classes' objects."""


class NotConvertedBack(Exception):
    """Its arguments are a field of this model, and the stored one that has taken its place."""


class Conversions:
    """Those of one version of a model, which is defined in `module`."""

    def __init__(self, layout: Layout, module: str) -> None:
        self._layout = layout
        self._own: list[tuple[Conversion, Schema | None]] = []
        for node in layout.nodes:
            self._own += [(it, None) for it in _by_aliases(node, layout)]
            if fields_behind_validator(node) or _is_the_apps_validator(node, module):
                self._own += [(it, node) for it in _by_validator(node, layout)]
        self.listed = compact([conversion for conversion, _ in self._own]) if self._own else None

    def without_outdated_fields(self, text: str, listed: str) -> str:
        """`listed` has the conversions of the model that wrote `text`."""
        if listed == self.listed:
            return text
        theirs = [Conversion(*it) for it in from_json(listed)]
        for target, fields in self._layout.objects_in(data := from_json(text)):
            known = {name for names in fields for name in names}
            for taken, made, their_fields in theirs:
                newer = [name for name in made if name in target and name not in known]
                if newer and all(name in target or SET_ASIDE + name in target for name in their_fields):
                    for names in fields:
                        if not {*taken}.isdisjoint(_hashes(names)) and {*names}.isdisjoint(their_fields):
                            self._convert_back(target, names, newer, known)
        return compact(data)

    def _convert_back(self, target: dict[str, Any], names: Names, newer: list[str], known: Set[str]) -> None:
        """Removes the field's outdated value if that would keep this model from looking at the newer one."""
        ways_back = [
            (name, validator)
            for (taken, made, fields), validator in self._own
            for name in newer
            if _hashes([name])[0] in taken and names[0] in made and known >= {*fields}
        ]
        if not ways_back:
            raise NotConvertedBack(names[0], newer[0])
        if not all(validator and _uses(validator, name, target) for name, validator in ways_back):
            for name in names:
                target.pop(name, None)
                target.pop(SET_ASIDE + name, None)


def _is_the_apps_validator(node: Schema, module: str) -> bool:
    gets_stored_data = node["type"] in ("function-before", "function-wrap")
    return gets_stored_data and is_in_app(module_of(node["function"]["function"]), module)


def _by_validator(validator: Schema, layout: Layout) -> Iterator[Conversion]:
    """It may convert the objects of any class under it. Its code has to name both the older field and the newer."""
    texts, nodes = texts_in(validator), layout.nodes_under(validator)
    names = _older_names_among(texts, validator, nodes)
    for node in nodes:
        stored, made = layout.stored_names_in(node), list[str]()
        for name, field in fields_of(node).items():
            if {*stored[name], field.get("serialization_alias")} & {*texts}:
                made += stored[name]
        known = {name for its_names in stored.values() for name in its_names}
        if made and (taken := [name for name in names if name not in known]):
            yield Conversion(_hashes(taken[:_MAX_NAMES]), made, _always_written(node))


def _older_names_among(texts: list[str], validator: Schema, nodes: list[Schema]) -> list[str]:
    """First those that it is seen to convert, then any that it may convert in a nested or a fuller object."""
    own_fields = fields_behind_validator(validator)
    names = [text for text in texts if text not in own_fields]
    literals = [value for node in nodes for value in node.get("expected", ())]
    possible = [name for name in names if name not in literals]
    if not own_fields:  # It may not take an object at all.
        return possible
    certain = [name for name in names if _is_converted(validator, name)]
    return list(
        dict.fromkeys([*certain, *(name for name in possible[:_MAX_NAMES] if not _is_dropped(validator, name))])
    )


def _by_aliases(node: Schema, layout: Layout) -> Iterator[Conversion]:
    """A plain alias and an `AliasPath` read a field from a place that no write keeps up to date."""
    fields, stored = fields_of(node), layout.stored_names_in(node)
    for name, field in fields.items():
        alias, names = field.get("validation_alias") or [], stored[name]
        paths = [[alias]] if isinstance(alias, str) else alias if all(type(it) is list for it in alias) else [alias]
        taken = [first for first, *_ in paths if first not in fields and first not in names]
        # A generated alias, as in camel case, would put all fields in the list.
        if taken := [it for it in taken if it.replace("_", "").lower() != name.replace("_", "").lower()]:
            yield Conversion(_hashes(taken), list(names), _always_written(node))


def _hashes(names: Iterable[str]) -> list[str]:
    return [hashlib.sha256(name.encode()).hexdigest()[:8] for name in names]


def _always_written(node: Schema) -> list[str]:
    return [
        name
        for name, field in fields_of(node).items()
        if field.get("required", True)
        and not (field.get("serialization_exclude") or field.get("serialization_exclude_if"))
    ]


def _is_converted(validator: Schema, name: str) -> bool:
    """Whether a value under `name` changes which fields the validator makes, or whether it raises."""

    def outcome(key: str, sample: object) -> set[str] | None:
        made = converted(validator, {key: sample})
        return None if made is None else (made.keys() - {key}) & fields_behind_validator(validator).keys()

    return any(outcome(name, sample) != outcome(_NO_NAME, sample) for sample in _SAMPLES)


def _is_dropped(validator: Schema, name: str) -> bool:
    made = converted(validator, {name: 1})
    return made is not None and name not in made and not _uses(validator, name, {name: 1})


def _uses(validator: Schema, name: str, target: dict[str, Any]) -> bool:
    """Whether the validator, given `target`, does anything with a value under `name` but leave it or remove it."""
    probe = _Probe()
    if (made := converted(validator, target | {name: probe})) is None:
        return converted(validator, target) is not None
    with suppress(TypeError):
        repr([value for key, value in made.items() if key != name])
    return probe.was_used


class _Probe:
    """Notes that code has looked at it."""

    was_used = False

    def _use(self, *_: object) -> Any:
        self.was_used = True
        raise TypeError

    __eq__ = __bool__ = __repr__ = __hash__ = __iter__ = __getattr__ = __getitem__ = _use

    def __deepcopy__(self, _: object) -> "_Probe":
        return self
