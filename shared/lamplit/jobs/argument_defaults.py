"""The defaults in a job's arguments: recording them at submission, and putting them back for each run."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from pydantic import BaseModel, PydanticUserError, RootModel, SecretStr, TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, dotted
from lamplit.jobs.argument_objects import (
    PLAIN,
    ArgumentObject,
    Path,
    is_named_tuple,
    nested_in,
    objects_in,
)
from lamplit.storage.round_trip import first_change, first_withheld, has_fields, parts_of

_PATHS_NAMED = 10
_MASKED = to_json(SecretStr("secret"))
_NOT_JSON = "$not JSON"
"""Recorded for a default that has no JSON form, so that a worker still knows that the argument existed."""

Key = tuple[ArgumentObject, str]


class InvalidArguments(Refusal):
    """This version of the code cannot run the job on what it was given."""

    def __init__(self, paths: list[Path]) -> None:
        self.names = ", ".join(sorted(set(map(dotted, paths)))[:_PATHS_NAMED])
        super().__init__(f"These arguments are no longer valid: {self.names}.", "invalid_arguments")


def defaults_in(objects: list[ArgumentObject]) -> tuple[dict[str, dict[str, Any]], dict[Path, Any]]:
    """The JSON of each default, by place and name. Also the values of those that each run must make for itself."""
    defaults: dict[str, dict[str, Any]] = {}
    left_to_each_run: dict[Path, Any] = {}
    for each in objects:
        if isinstance(each.value, Iterator):
            raise ConfigurationError(
                f"a job cannot check the objects in an iterator. Declare {dotted(each.path)} as a list."
            )
        for name in each.untraced_fields:
            defaults.setdefault(each.place, {})[name] = _NOT_JSON  # So that a worker notices if it is gone.
        for name in each.defaulted_fields:
            as_json = defaults.setdefault(each.place, {})[name] = json_of(value := each.field(name))
            if each.is_copy or not (type(value) in PLAIN or _is_stored_whole(each, name, as_json)):
                left_to_each_run[*each.path, name] = value
    return defaults, left_to_each_run


def _is_stored_whole(each: ArgumentObject, name: str, as_json: Any) -> bool:
    """JSON names no class, so a subclass would come back as its base, and one of a union perhaps as another."""
    if as_json == _NOT_JSON or first_withheld(each.field(name), as_json) is not None:
        return False
    classes = [type(part) for part in nested_in(each.field(name)) if has_fields(part)]
    return not classes or (isinstance(each.value, BaseModel) and classes == [each.type_of(name)])


def has_changed(default: Any, again: Any) -> bool:
    if (path := first_change(default, again)) is None:
        return False
    part = reduce(lambda whole, name: (parts_of(whole) or {})[name], path, default)
    return not (isinstance(part, float) and math.isnan(part))  # NaN equals nothing.


def _is_as_recorded(default: Any, recorded: Any) -> bool:
    """Each process has its own order for a set, at any depth."""
    if (as_json := json_of(default)) == recorded or repr(as_json) == repr(recorded):  # NaN is equal only as text.
        return True
    default = default.root if isinstance(default, RootModel) else default
    if isinstance(default, set | frozenset) and isinstance(recorded, list):
        texts = set(map(repr, recorded))
        others = [it for it in default if repr(json_of(it)) not in texts]
        return len(default) == len(recorded) and all(any(_is_as_recorded(it, r) for r in recorded) for it in others)
    parts, now, then = (parts_of(it) or {} for it in (default, as_json, recorded))
    if not parts or len(parts) != len(now) or now.keys() != then.keys():
        return False
    by_key = zip(now, parts.values(), strict=True)  # A key may be an alias.
    return all(now[key] == then[key] or _is_as_recorded(part, then[key]) for key, part in by_key)


def json_of(default: Any) -> Any:
    try:
        return to_jsonable_python(default, by_alias=True, round_trip=True)
    except ValueError:
        return _NOT_JSON


def apply_defaults(each: ArgumentObject, recorded: Mapping[str, Any]) -> list[Key]:
    """Returns the fields that it replaced. A default is set as it is: it never went through the field's validators."""
    defaults = {each.field_named(key): default for key, default in recorded.items()}
    fields = set(each.defaulted_fields)
    if gone := defaults.keys() - fields - each.keys.keys():
        raise InvalidArguments([(*each.path, name) for name in gone])
    changed = [name for name in defaults.keys() & fields if not _is_as_recorded(each.field(name), defaults[name])]
    for name in changed:
        object.__setattr__(each.value, name, _restored(each, name, defaults[name]))
    return [(each, name) for name in changed]


def _restored(each: ArgumentObject, name: str, recorded: Any) -> Any:
    path, fresh = (*each.path, name), each.field(name)
    fresh_json = json_of(fresh)
    if each.is_copy or recorded == _NOT_JSON:
        raise InvalidArguments([path])
    is_object = has_fields(fresh) and not isinstance(fresh, RootModel) and type(fresh) is each.type_of(name)
    if is_object and isinstance(fresh_json, dict) and isinstance(recorded, dict):
        # Field by field, since validating the whole would convert the defaults inside it.
        inner = ArgumentObject(path, {}, copy.copy(fresh), {})
        inner.keys.update(
            {inner.field_named(key): key for key in recorded if fresh_json.get(key, ...) == recorded[key]}
        )
        apply_defaults(inner, recorded)
        return inner.value
    if _is_withheld(fresh, recorded):
        raise InvalidArguments([path])
    if type(fresh) in (list, tuple) and isinstance(recorded, list) and len(fresh) == len(recorded):
        members = {repr(json_of(it)): it for it in fresh}
        if len(members) == len(fresh) and members.keys() == set(map(repr, recorded)):  # As from `list(a_set)`.
            return type(fresh)(members[repr(it)] for it in recorded)
    try:
        adapter = TypeAdapter(each.type_of(name))
        restored = adapter.validate_json(to_json(recorded), by_name=True)  # A validation alias is not used in writing.
        twice = adapter.validate_json(to_json(json_of(restored)), by_name=True)
    except (ValidationError, PydanticUserError):
        raise InvalidArguments([path]) from None
    if gone := [(*it.path, key) for it in objects_in(recorded, restored, path) for key in it.stray_keys]:
        raise InvalidArguments(gone)
    if twice != restored and repr(twice) != repr(restored):  # A validator converts it. NaN is equal only as text.
        raise InvalidArguments([path])
    return restored


def with_old_defaults_sent(
    objects: list[ArgumentObject], recorded: Mapping[str, Any], validate: Callable[[Any], list[ArgumentObject]]
) -> list[ArgumentObject]:
    """A deploy may change a default, and so may another process. Where the old one cannot be set, it joins the JSON."""
    to_send = [
        (each, name, defaults)
        for each in objects
        if each.is_copy and (defaults := recorded.get(each.place))
        for name in each.defaulted_fields
        if name in defaults and _is_worth_sending(each.field(name), defaults[name])
    ]
    if not to_send:
        return objects
    sent: Any = copy.deepcopy(objects[0].json)
    expected: dict[Path, Any] = {}
    for each, name, defaults in to_send:
        with suppress(LookupError, TypeError):  # A validator built it, so it has no JSON of its own.
            holder = reduce(getitem, each.path, sent)
            if isinstance(holder, list) and is_named_tuple(each.value):
                names = each.value._fields[len(holder) : each.value._fields.index(name) + 1]
                holder += [defaults[it] for it in names]
            else:
                names = [name]
                holder[each.key_for(name)] = defaults[name]
            expected |= {(*each.path, it): defaults[it] for it in names}
    objects = validate(sent)
    found = {(*it.path, name): it.field(name) for it in objects for name in [*it.keys, *it.defaulted_fields]}
    if changed := [path for path in expected if not _is_as_recorded(found.get(path), expected[path])]:
        raise InvalidArguments(changed)
    return objects


def _is_worth_sending(default: Any, recorded: Any) -> bool:
    return not (_is_as_recorded(default, recorded) or recorded == _NOT_JSON or _is_withheld(default, recorded))


def _is_withheld(default: Any, recorded: Any) -> bool:
    """Whether the old default or today's has a secret or an excluded part, which its JSON cannot bring back."""
    return _MASKED in to_json(recorded) or first_withheld(default, json_of(default)) is not None
