"""Finds out what a validator converts, by trying it on made-up objects with and without each text in its code as a key.

That it names two fields is not enough: one may be a value, or a field that it drops or tidies where it is.
"""

from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

from pydantic import ValidationError

from lamplit.storage.model_versions.dry_run import WouldSendError, dry_run
from lamplit.storage.model_versions.json_data import Path
from lamplit.storage.model_versions.layout import Layout
from lamplit.storage.model_versions.older_names import constants_in, texts_in
from lamplit.storage.schemas import Schema, fields_of, stored_fields_of


class _AnyNumber(int):
    """Passes a test such as `version == 2`."""

    __hash__ = object.__hash__  # A cache that the validator fills must not take it for a real value.

    def __eq__(self, _: object) -> bool:
        return True


class _AnyText(str):
    """Passes a test such as `status == "done"`."""

    __hash__ = object.__hash__

    def __eq__(self, _: object) -> bool:
        return True


_VALUES = (1, "1", ["1"], _AnyText("1"))
_MAX_TEXTS = 40
"""For trials whose cost is the square of their number."""
_MAX_DEPTH = 12
"""A type alias may contain itself."""
_MAX_VERSION = 10
_NO_NAME = "-"
_INFO = SimpleNamespace(context=None, config=None, data={}, field_name=None, mode="json")

Outcome = dict[Path, str] | str
"""The plain values that the validator hands on, or what it raises."""


class Finding(NamedTuple):
    """A value under `older` in an object of class `source` goes into the field `newer` of class `target`."""

    older: str
    source: Schema
    newer: str
    target: Schema
    overwrites: bool = False
    """Whether it also does so where `newer` has a value."""
    is_seen: bool = True
    """False for a guess, made because the validator was stopped at a request."""


def findings_for(validator: Schema, layout: Layout) -> Iterator[Finding]:
    """`validator` is a "before" or a "wrap" one."""
    texts = dict.fromkeys(text for it in _chain(validator) for text in texts_in(it))
    # Classes that inherit one validator may contain each other, and each gets its own turn.
    twins = (node for node in layout.nodes if node["type"] == validator["type"] and _code(node) is _code(validator))
    others = {id(kind) for twin in twins for kind in layout.alternatives(twin) if fields_of(kind)}
    for kind in layout.alternatives(validator):
        samples = [_Sample(kind, texts.keys(), others - {id(kind)}, layout, it) for it in _numbers_for(validator)]
        different = {(repr(it.data), it.agrees): it for it in samples}.values()
        for place, source in samples[0].classes.items() if samples[0].fields else ():
            stored = layout.stored_names_in(source)
            known = {name for own in stored_fields_of(source) for name in stored[own]}
            if names := [text for text in texts if text not in known]:
                yield from (finding for sample in different for finding in sample.findings(validator, place, names))


def _numbers_for(validator: Schema) -> list[int]:
    """A small one in its code may be the version that a step of a migration starts from."""
    parts = (part for it in _chain(validator) for part in constants_in(it))
    return [_AnyNumber(1), *sorted({1, *(it for it in parts if type(it) is int and 0 <= it < _MAX_VERSION)})]


class _Sample:
    """A value of one type, with only the fields that the validator names."""

    def __init__(self, kind: Schema, texts: Set[str], left_out: Set[int], layout: Layout, number: int) -> None:
        self._texts, self._layout, self._number = texts, layout, number
        self.agrees = isinstance(number, _AnyNumber)
        """Whether its plain values are equal to everything."""
        self._left_out = {*left_out}
        """The `id` of each class that it does not need, or has already. Classes may contain each other."""
        self.classes: dict[Path, Schema] = {}
        self.fields: dict[Path, str] = {}
        """The own name of each field, by the paths under which the validator may set it."""
        self.data = self._value_of(kind, ())

    def findings(self, validator: Schema, place: Path, names: list[str]) -> Iterator[Finding]:
        for missing in self._fields_to_leave_out(place):
            trial, kind = _Trial(validator, _copy(self.data, missing), place, names), self.classes[place]
            if trial.is_stopped:  # After its request, it may convert anything that it names.
                beside = [newer for path, newer in self.fields.items() if path[:-1] == place]
                for older, newer in product(names[:_MAX_TEXTS], beside):
                    yield Finding(older, kind, newer, kind, is_seen=False)
            for older, changes in trial.changes_by(names):
                for path, newer in self.fields.items():
                    if changes is None or any(change[: len(path)] == path for change in changes):
                        is_there = not any((*path[:-1], newer)[: len(it)] == it for it in missing)
                        overwrites = is_there and not self.agrees
                        yield Finding(older, kind, newer, self.classes[path[:-1]], overwrites)

    def _fields_to_leave_out(self, place: Path) -> list[frozenset[Path]]:
        """A validator may convert only where the newer field is missing, and may need the others."""
        spare = [path for path, name in self.fields.items() if path[-1] == name and place[: len(path)] != path]
        plain = [path for path in spare if not any(it[: len(path)] == path for it in self.classes)]
        singly = [[path] for path in spare if path[:-1] == place]
        return list(dict.fromkeys(map(frozenset, [[], spare, plain, *singly])))

    def _value_of(self, kind: Schema, path: Path) -> Any:
        if id(kind) in self._left_out or len(path) > _MAX_DEPTH:
            return {}
        match kind["type"]:
            case _ if fields_of(kind):
                return self._object_of(kind, path)
            case "list" | "set" | "frozenset" | "tuple":
                items = kind.get("items_schema") or []
                schemas = items if isinstance(items, list) else [items]
                values: list[Any] = []
                for member in (it for schema in schemas for it in self._layout.alternatives(schema)):
                    if id(member) not in self._left_out:
                        values.append(self._value_of(member, (*path, len(values))))
                return values
            case "dict":
                return {"1": self._first_value_of(kind.get("values_schema", {"type": "any"}), (*path, "1"))}
            case "int" | "float" | "bool":
                return self._number
            case "literal" | "enum" if not self.agrees:
                return getattr(first := (kind.get("expected") or kind["members"])[0], "value", first)
        return _AnyText("1") if self.agrees else "1"

    def _first_value_of(self, schema: Schema, path: Path) -> Any:
        return self._value_of(next(self._layout.alternatives(schema)), path)

    def _object_of(self, kind: Schema, path: Path) -> dict[str, Any]:
        self._left_out.add(id(kind))
        self.classes[path], data = kind, {}
        for name, field in stored_fields_of(kind).items():
            names = [*self._layout.names_of(name, field), field.get("serialization_alias", name)]
            if not self._texts.isdisjoint(names):
                self.fields |= {(*path, it): name for it in names}
                data[name] = self._first_value_of(field["schema"], (*path, name))
        return data


class _Trial:
    """Adds keys to the object at `place` in `data`."""

    def __init__(self, validator: Schema, data: Any, place: Path, texts: list[str]) -> None:
        self._validator, self._data, self._place = validator, data, place
        self._texts = texts[:_MAX_TEXTS]
        self._usual = self._outcome([_NO_NAME], 1)
        self.is_stopped = self._usual == WouldSendError.__name__
        # Where it puts a key that it does not know.
        paths = [] if isinstance(self._usual, str) else self._usual
        self._passed_on = {place, *(path[: path.index(_NO_NAME)] for path in paths if _NO_NAME in path)}

    def changes_by(self, names: list[str]) -> list[tuple[str, set[Path] | None]]:
        """Each name with the places that it changes, or None if the validator raises whatever is under it.

        Names are tried in halves, since a lookup table may have hundreds.
        """
        outcomes = self._outcomes(names)
        raises = [isinstance(it, str) and it != self._usual for it in outcomes]
        if len(names) == 1 and any(raises):  # It may look the value up in a table.
            outcomes += [self._outcome(names, text) for text in self._texts]
        changes = {path for it in outcomes for path in self._changes(it, self._usual, names)}
        if changes:  # What it makes up, such as an id or the time, differs anyway.
            changes -= self._changes(self._outcome([_NO_NAME], 1), self._usual, names)
        if len(names) == 1:
            return [(names[0], changes or None)] if changes or all(raises) else []
        if not (changes or any(raises)):
            return []
        middle = len(names) // 2
        found = self.changes_by(names[:middle]) + self.changes_by(names[middle:])
        if found or not changes or len(names) > _MAX_TEXTS:
            return found
        return [(name, changes) for name in names if self._is_needed(name, names, outcomes)]  # It needs several.

    def _is_needed(self, name: str, names: list[str], outcomes: list[Outcome]) -> bool:
        without = self._outcomes([it for it in names if it != name])
        return any(self._changes(one, other, names) for one, other in zip(outcomes, without, strict=True))

    def _outcomes(self, names: list[str]) -> list[Outcome]:
        an_object = dict.fromkeys(self._texts if len(names) <= _MAX_TEXTS else (), "1")
        return [self._outcome(names, value) for value in (*_VALUES, an_object)]

    def _changes(self, outcome: Outcome, other: Outcome, names: list[str]) -> set[Path]:
        if isinstance(outcome, str):
            return set()
        added = {_NO_NAME, *names}
        return {
            path
            for path, _ in outcome.items() ^ ({} if isinstance(other, str) else other).items()
            if not any(key in added and path[:depth] in self._passed_on for depth, key in enumerate(path))
        }

    def _outcome(self, names: list[str], value: object) -> Outcome:
        data = target = _copy(self._data)
        for key in self._place:
            target = target[key]
        target |= {name: _copy(value) for name in names}
        try:
            with dry_run():
                for validator in _chain(self._validator):
                    data = _handed_on(validator, data)
            return dict(_plain_values(data))
        except Exception as error:
            return repr(error) if isinstance(error, KeyError) else type(error).__name__


def _chain(validator: Schema) -> Iterator[Schema]:
    """One validator may convert what another has made."""
    yield validator
    while (validator := validator.get("schema", {})).get("type") == "function-before":
        yield validator


def _code(validator: Schema) -> object:
    function = validator["function"]["function"]
    return getattr(function, "__func__", function)


def _handed_on(validator: Schema, data: Any) -> Any:
    function, info = validator["function"]["function"], [_INFO] * (validator["function"]["type"] == "with-info")
    if validator["type"] == "function-before":
        return function(data, *info)
    handed = []

    def handler(data: object) -> None:
        handed.append(data)
        raise ValidationError.from_exception_data("", [])  # It may convert only what fails as it is.

    with suppress(ValidationError):
        function(data, handler, *info)
    return handed[-1]


def _copy(data: Any, missing: Set[Path] = frozenset(), path: Path = ()) -> Any:
    if isinstance(data, dict):
        return {key: _copy(part, missing, (*path, key)) for key, part in data.items() if (*path, key) not in missing}
    return [_copy(it, missing, (*path, key)) for key, it in enumerate(data)] if isinstance(data, list) else data


def _plain_values(data: object, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _plain_values(part, (*path, key))
    else:
        yield path, repr(data)
