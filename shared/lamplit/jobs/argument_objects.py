"""Pairs each object in a job's JSON arguments with what validation made of it, such as a model or a named tuple."""

import copy
import dataclasses
import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, get_type_hints

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel, TypeAdapter
from pydantic.fields import FieldInfo

from lamplit.jobs.positions import in_the_order_sent
from lamplit.storage.attachments import BY_ID
from lamplit.storage.round_trip import has_fields, parts_of

Path = tuple[object, ...]

PLAIN = frozenset({str, int, float, bool, type(None)})
"""Large arguments are mostly of these types, and a look-up here is far quicker than `isinstance`."""


class ArgumentObject(NamedTuple):
    path: Path
    json: dict[str, Any]
    value: Any
    keys: dict[Any, Any]
    """For each field that was sent, its key in `json`."""
    is_copy: bool = False
    """`value` must be left as it is. It is a tuple or a dict, stands in for a set's member, or may be shared."""

    @property
    def place(self) -> str:
        """The path, as the key of a JSON object."""
        return json.dumps(self.path)

    @property
    def stray_keys(self) -> list[str]:
        """Those that name no field."""
        # A dict's keys are paired by their order, so a text that became another may really be a default's name.
        is_dict = isinstance(self.value, dict)
        claimed = {key for name, key in self.keys.items() if not (is_dict and type(name) is str and name != key)}
        return [key for key in self.json if key not in claimed]

    @property
    def untraced_fields(self) -> list[str]:
        """Those that were set, but from no known key."""
        return [name for name, key in self.keys.items() if key is None]

    @property
    def defaulted_fields(self) -> list[str]:
        if isinstance(self.value, BaseModel):
            return [name for name in type(self.value).model_fields if name not in self.keys]
        if dataclasses.is_dataclass(self.value):
            return [name for name in parts_of(self.value) or () if name not in self.keys]
        if is_named_tuple(self.value):
            return [name for name in self.value._fields if name not in self.keys]
        return [key for key in self.value if key not in self.keys] if isinstance(self.value, dict) else []

    def field(self, name: str) -> Any:
        return self.value[name] if isinstance(self.value, dict) else getattr(self.value, name)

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
    if type(value) in PLAIN or (type(value) is list and PLAIN.issuperset(map(type, value))):
        return
    value = _in_the_shape_of(sent, value.root if isinstance(value, RootModel) else value)
    if is_named_tuple(value) and isinstance(sent, list | dict):
        yield from _in_a_named_tuple(sent, value, path, is_copy)
        return
    if isinstance(value, Iterator) and isinstance(sent, list) and _holds_containers(sent):
        yield ArgumentObject(path, {}, value, {}, is_copy=True)  # Looking at its objects would use it up.
    copies: set[int] = set()
    has_objects = isinstance(value, list | tuple | set | frozenset) and any(map(has_fields, value))
    if isinstance(sent, list) and has_objects:
        if isinstance(value, list | tuple) and not _holds_containers(sent):  # Each was parsed, as from a string.
            yield from _built_objects(value, path)
            return
        members, value = set(map(id, value)), _in_order(sent, value)
        if members - (found := set(map(id, value))):  # Otherwise a copy stands only for an item that was dropped.
            copies = found - members
    if isinstance(sent, list) and isinstance(value, list | tuple) and len(sent) == len(value):
        if not has_objects and any(map(_may_have_defaults, sent, value)):
            value = in_the_order_sent(sent, value)
        for index, (sent_item, item) in enumerate(zip(sent, value, strict=True)):
            if has_objects or isinstance(sent_item, dict | list):
                yield from objects_in(sent_item, item, (*path, index), is_copy or id(item) in copies)
    elif isinstance(sent, dict) and (keys := _keys_of_fields(sent, value)) is not None:
        yield (whole := ArgumentObject(path, sent, value, keys, is_copy or isinstance(value, dict)))
        for name, key in keys.items():
            if type(part := whole.field(name)) not in PLAIN:
                yield from objects_in(sent[key], part, (*path, key), is_copy)
    else:
        yield from _built_objects(value, path)


def is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def nested_in(value: Any) -> Iterator[Any]:
    """The value and all that it holds, but for plain values."""
    seen, left = set[int](), [value]
    while left:
        if type(part := left.pop()) not in PLAIN and id(part) not in seen:
            seen.add(id(part))
            yield part
            left += part if isinstance(part, list | set | frozenset | deque) else (parts_of(part) or {}).values()


def _holds_containers(sent: Iterable[object]) -> bool:
    return any(isinstance(it, dict | list) for it in sent)


def _may_have_defaults(item: object, member: object) -> bool:
    return isinstance(item, dict) or (isinstance(item, list) and (is_named_tuple(member) or _holds_containers(item)))


def _in_a_named_tuple(sent: Any, value: Any, path: Path, is_copy: bool) -> Iterator[ArgumentObject]:
    if isinstance(sent, list):
        keys = dict(zip(value._fields, range(len(sent)), strict=False))
    else:
        keys = {name: name for name in value._fields if name in sent}
    # A value that equals its default counts as one, since a validator may have sorted the list that holds this tuple.
    as_default = {name for name, default in value._field_defaults.items() if getattr(value, name) == default}
    yield ArgumentObject(path, {}, value, {name: keys[name] for name in keys.keys() - as_default}, is_copy=True)
    for name, key in keys.items():
        yield from objects_in(sent[key], getattr(value, name), (*path, key), is_copy)


def _in_the_shape_of(sent: object, value: Any) -> Any:
    """A validator may have indexed a list's objects, or put a single object in a list."""
    if isinstance(sent, list) and isinstance(value, dict | deque):
        members = list(value.values() if isinstance(value, dict) else value)
        return members if all(map(has_fields, members)) else value
    is_wrapped = isinstance(sent, dict) and isinstance(value, list) and len(value) == 1 and has_fields(value[0])
    return value[0] if is_wrapped else value


def _built_objects(value: Any, path: Path, around: tuple[int, ...] = ()) -> Iterator[ArgumentObject]:
    """The objects in a value that has another shape than what was sent, so that no key can be traced to a field."""
    value = value.root if isinstance(value, RootModel) else value
    if id(value) in around or (parts := parts_of(value)) is None:
        return
    if has_fields(value):
        parts = {name: part for name, part in parts.items() if _is_set(value, name)}
        yield ArgumentObject(path, {}, value, dict.fromkeys(parts), is_copy=True)
    inner = {name: list(_built_objects(part, (), (*around, id(value)))) for name, part in parts.items()}
    if isinstance(value, list | tuple) and not is_named_tuple(value):  # Its order may be that of a set.
        inner = dict(enumerate(sorted(inner.values(), key=_which_defaults_apply)))
    for name, objects in inner.items():
        step = name if isinstance(name, str | int) else str(name)
        yield from (each._replace(path=(*path, step, *each.path)) for each in objects)


def _which_defaults_apply(objects: list[ArgumentObject]) -> list[object]:
    return [(each.place, sorted(each.keys), type(each.value).__name__) for each in objects]


def _is_set(value: Any, name: str) -> bool:
    if isinstance(value, BaseModel):
        return name in value.model_fields_set
    field = value.__dataclass_fields__[name]
    return field.default_factory is dataclasses.MISSING and getattr(value, name) is not field.default


def what_was_set(value: Any) -> object:
    """A dataclass does not know which fields are unset, so those that a factory may have made are left out."""
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return [getattr(value, it.name, None) for it in fields if it.default_factory is dataclasses.MISSING]
    with suppress(TypeError):  # A set of models cannot be dumped as a set of dicts.
        return value.model_dump(exclude_unset=True, warnings=False, context=BY_ID)
    return value.model_dump_json(exclude_unset=True, warnings=False, context=BY_ID)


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
        if value.keys() <= sent.keys() or (sent.keys() < value.keys() and all(type(key) is str for key in value)):
            return {key: key for key in value if key in sent}
        if len(value) == len(sent):  # Keys such as dates.
            items: Sequence[Any] = list(value.items())
            if _holds_containers(sent.values()) and list(map(str, value)) != list(sent):
                items = in_the_order_sent(list(sent.items()), items)
            return {name: key for (name, _), key in zip(items, sent, strict=True)}
    return None


def _names_of(name: str, field: FieldInfo) -> list[object]:
    """The one that pydantic prefers comes last."""
    alias = field.validation_alias
    aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [name, *(each.path[0] if isinstance(each, AliasPath) else each for each in reversed(aliases))]
