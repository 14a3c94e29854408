"""Pairs each object in a job's JSON arguments with the model, dataclass or dict that validation made of it."""

import copy
import dataclasses
import json
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, get_type_hints

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel, TypeAdapter
from pydantic.fields import FieldInfo

from lamplit.storage.round_trip import has_fields

Path = tuple[object, ...]


class ArgumentObject(NamedTuple):
    path: Path
    json: dict[str, Any]
    value: Any
    keys: dict[Any, Any]
    """For each field that was sent, its key in `json`."""
    is_copy: bool = False
    """`value` only stands in for what the job gets, as for a member of a set. Changing it has no effect."""

    @property
    def place(self) -> str:
        """The path, as the key of a JSON object."""
        return json.dumps(self.path)

    @property
    def stray_keys(self) -> list[str]:
        """Those that name no field."""
        claimed = set(self.keys.values())
        return [key for key in self.json if key not in claimed]

    @property
    def defaulted_fields(self) -> list[str]:
        if isinstance(self.value, BaseModel):
            return [name for name in type(self.value).model_fields if name not in self.keys]
        if dataclasses.is_dataclass(self.value):
            return [field.name for field in dataclasses.fields(self.value) if field.name not in self.keys]
        return []

    def field_named(self, key: str) -> str:
        fields = type(self.value).model_fields if isinstance(self.value, BaseModel) else {}
        aliased = (name for name, it in fields.items() if key in (*_names_of(name, it), it.serialization_alias))
        return key if key in fields else next(aliased, key)

    def key_for(self, name: str) -> object:
        """The key under which this field would be sent."""
        field = type(self.value).model_fields[name] if isinstance(self.value, BaseModel) else None
        return (field and _names_of(name, field)[-1]) or name

    def type_of(self, name: str) -> Any:
        owner = type(self.value)
        return owner.model_fields[name].annotation if issubclass(owner, BaseModel) else get_type_hints(owner)[name]


def objects_in(sent: object, value: Any, path: Path = (), is_copy: bool = False) -> Iterator[ArgumentObject]:
    if isinstance(value, RootModel):
        value = value.root
    copies: set[int] = set()
    if isinstance(sent, list) and isinstance(value, list | tuple | set | frozenset) and any(map(has_fields, value)):
        members, value = set(map(id, value)), _in_order(sent, value)
        if members - (found := set(map(id, value))):  # Otherwise a copy stands only for an item that was dropped.
            copies = found - members
    if isinstance(sent, list) and isinstance(value, list | tuple) and len(sent) == len(value):
        for index, (sent_item, item) in enumerate(zip(sent, value, strict=True)):
            if isinstance(sent_item, dict | list):
                yield from objects_in(sent_item, item, (*path, index), is_copy or id(item) in copies)
    elif isinstance(sent, dict) and (keys := _keys_of_fields(sent, value)) is not None:
        yield ArgumentObject(path, sent, value, keys, is_copy)
        for name, key in keys.items():
            part = value[name] if isinstance(value, dict) else getattr(value, name)
            yield from objects_in(sent[key], part, (*path, key), is_copy)


def what_was_set(value: Any) -> object:
    """A dataclass does not know which fields are unset, so those that a factory may have made are left out."""
    if dataclasses.is_dataclass(value):
        return [
            getattr(value, it.name) for it in dataclasses.fields(value) if it.default_factory is dataclasses.MISSING
        ]
    with suppress(TypeError):  # A set of models cannot be dumped as a set of dicts.
        return value.model_dump(exclude_unset=True, warnings=False)
    return value.model_dump_json(exclude_unset=True, warnings=False)


def _in_order(sent: list[Any], members: list[Any] | tuple[Any, ...] | set[Any] | frozenset[Any]) -> list[Any]:
    """What each item became. A validator may have sorted or filtered them, so each is validated again to find it."""
    is_set = isinstance(members, set | frozenset)
    is_complete = not is_set and len(sent) == len(members)
    if is_complete and all(map(_has_the_same_values, sent, members)):
        return list(members)
    objects = list(filter(has_fields, members))
    adapters: list[TypeAdapter[Any]] = [TypeAdapter(kind) for kind in dict.fromkeys(map(type, objects))]
    free: dict[str, deque[Any]] = defaultdict(deque)
    for member in () if is_set else objects:  # A set's own members must not be changed, so copies stand in.
        free[repr(what_was_set(member))].append(member)

    def member_for(item: object) -> Any:
        twins = list(_validated_by(adapters, item))
        same = next(filter(None, (free[repr(what_was_set(twin))] for twin in twins)), None)
        return same.popleft() if same else None if is_complete else next(iter(twins), None)

    found = list(map(member_for, sent))
    if not is_complete:
        return found
    taken = set(map(id, found))
    others = (member for member in members if id(member) not in taken)
    return [next(others, None) if member is None else member for member in found]


def _has_the_same_values(item: object, member: object) -> bool:
    return not isinstance(item, dict) or all(getattr(member, key, part) == part for key, part in item.items())


def _validated_by(adapters: list[TypeAdapter[Any]], item: object) -> Iterator[Any]:
    for adapter in adapters:
        with suppress(Exception):  # A validator may expect what the list's own would have made of the item.
            yield adapter.validate_python(copy.deepcopy(item))


def _keys_of_fields(sent: dict[str, Any], value: Any) -> dict[Any, Any] | None:
    if isinstance(value, BaseModel):
        fields = {name: field for name, field in type(value).model_fields.items() if name in value.model_fields_set}
        found = {name: key for name, field in fields.items() for key in _names_of(name, field) if key in sent}
        return found | {name: name for name in value.model_extra or () if name in sent}
    if dataclasses.is_dataclass(value):
        return {field.name: field.name for field in dataclasses.fields(value) if field.name in sent}
    if isinstance(value, dict):
        if value.keys() <= sent.keys():
            return {key: key for key in value}
        return dict(zip(value, sent, strict=True)) if len(value) == len(sent) else None  # Keys such as dates.
    return None


def _names_of(name: str, field: FieldInfo) -> list[object]:
    """The one that pydantic prefers comes last."""
    alias = field.validation_alias
    aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [name, *(each.path[0] if isinstance(each, AliasPath) else each for each in reversed(aliases))]
