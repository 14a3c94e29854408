"""Cuts a value down to a shape. Each step returns the value itself if it has nothing to leave out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import partial
from operator import is_
from typing import Any
from uuid import UUID

from mcp.server.mcpserver import Audio, Image
from mcp.server.mcpserver.resources import Resource
from mcp_types import Result
from pydantic import BaseModel, RootModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python
from typing_extensions import is_protocol

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import complaints
from lamplit.server.results.checks import refuse_a_second_reading
from lamplit.server.results.shapes import Record, Shape, record_of_a_class
from lamplit.storage.round_trip import class_of, has_fields, leaves_of, parts_of

HAVE_NO_FIELDS_TO_HIDE = (str, bytes, int, float, Decimal, UUID, type(None), Enum, Result, Resource, Image, Audio)


class Misfit(ConfigurationError):
    def __init__(self, how: str) -> None:
        super().__init__(f"the result does not fit its return type. {how}")


class AsJson(RootModel, defer_build=True):  # type: ignore[type-arg]
    """Data that is written as a model is: in one piece, and with null for a NaN."""


def cut_to(shape: Shape, value: Any) -> Any:
    if not shape.may_hold_records:
        return value
    if exact := shape.records_of.get(type(value)):
        return _fullest(_cut_record, exact, value)
    if isinstance(value, Mapping):
        return _cut_dict(shape, value)
    if isinstance(value, HAVE_NO_FIELDS_TO_HIDE):
        return value
    if has_fields(value):
        return _cut_another_class(shape, value)
    if shape.takes_items and hasattr(value, "_fields") and type(value) not in shape.others:
        with suppress(Misfit):  # A query's row is a sequence too.
            return _read_into(shape.records, value)
    if shape.takes_items and isinstance(value, Iterator):
        return map(partial(cut_to, shape.items), value) if shape.items.may_hold_records else value
    if shape.takes_items and isinstance(value, Iterable):
        return _cut_items(shape, value)
    if shape.others and not isinstance(value, list | tuple | Iterator):
        return _cut_another_class(shape, value)
    return _read_into(shape.records, value)  # Such as a database's row, which would be sent whole.


def _cut_items(shape: Shape, value: Any) -> Any:
    items = list(value)
    if not isinstance(value, list | tuple | set | frozenset | deque):  # Such as a query, which has only a repr.
        value = items
    if not shape.positions and shape.items.surely_fit(items):
        return value
    shapes = shape.positions if len(shape.positions) == len(items) else [shape.items] * len(items)
    return value if all(map(is_, cut := list(map(cut_to, shapes, items)), items)) else cut


def _cut_dict(shape: Shape, value: Mapping[Any, Any]) -> Any:
    if not shape.values:
        return _cut_to_a_record(shape.records, value)
    if shape.records and not all(map(shape.values.may_be, value.values())):
        with suppress(Misfit):
            return _cut_to_a_record(shape.records, value)
    return _or_the_same(value, {key: cut_to(shape.values, part) for key, part in value.items()})


def _cut_to_a_record(records: list[Record], value: Mapping[Any, Any]) -> Any:
    if not records:
        raise Misfit("It has a record or a dict in the place of a list.")
    if len(records) > 1:
        best = max(fits := [each.fit_of(value) for each in records])
        records = [each for each, fit in zip(records, fits, strict=True) if fit == best]
    return _fullest(_cut_keys, records, value)


def _cut_keys(record: Record, value: Mapping[Any, Any]) -> Any:
    if record.may_mask or (record.reads_other_keys and value.keys() - record.keys.keys()):
        return _validated(record, value)
    cut = {
        key: cut_to(record.keys[key], part) if key in record.keys and key not in record.masked else part
        for key, part in value.items()
        if key in record.keys or record.allows_extra
    }
    if len(cut) < len(value) and (lacking := record.lacking_in(value) or ([] if cut else list(record.fields))):
        raise _lacks(lacking[0])
    return _masked(record, value, cut) if record.masked else _or_the_same(value, cut)


def _cut_another_class(shape: Shape, value: Any) -> Any:
    for base in type(value).__mro__:
        if records := shape.records_of.get(base):
            return _fullest(_cut_record, records, value)
    if any(cls in type(value).__mro__ or is_protocol(cls) for cls in shape.others):
        return value
    if not has_fields(value):
        with suppress(Misfit):
            return _read_into(shape.records, value)
        return value
    if readers := [it for it in shape.records if it.reads_attributes and not isinstance(value, RootModel)]:
        try:
            return _read_into(readers, value)  # A property or a relationship is not among its parts.
        except Misfit:
            if readers == shape.records:
                raise
    for record in shape.records:
        _load_fields(record, value)
    parts = _written(value, by=type(value)) if hasattr(value, "__pydantic_serializer__") else parts_of(value)
    return cut_to(shape, parts) if isinstance(value, RootModel) else _cut_to_a_record(shape.records, parts or {})


def _cut_record(record: Record, value: Any) -> Any:
    is_exact = type(value) is record.cls
    if is_exact and record.is_flat:
        return value
    if record.is_pydantics:
        _load_fields(record, value)
        return value if (data := _cut_model(record, value)) is value else AsJson(data)
    parts = parts_of(value) or {}
    cut = {name: parts[name] for name in record.fields if name in parts}
    cut |= {name: cut_to(shape, cut[name]) for name, shape in record.nested.items() if name in cut}
    if record.masked:
        return _masked(record, value, cut)
    return value if is_exact and _or_the_same(parts, cut) is parts else cut


def _cut_model(record: Record, value: Any) -> Any:
    """Pydantic writes a field by its declared type, unless it holds another: it checks no assignment or `append`."""
    if type(value) is record.cls:
        with suppress(Misfit):
            if not _cut_fields(record, value):
                return value
        refuse_a_second_reading(value)
    own = _written(value, by=type(value))
    is_a_container = _is_only_a_container(record, value)
    if type(value) is record.cls or not is_a_container:  # Pydantic has not checked what a bare generic holds.
        with suppress(PydanticSerializationError):
            return _common(own, _written(value, by=record.cls, warnings="error"))
    if is_a_container:
        cuts = {record.sent_as(name): cut for name, cut in _cut_fields(record, value).items()}
        fields = to_jsonable_python({key: cut for key, cut in cuts.items() if key in own}, fallback=str)
        return _common(own | fields, _written(value, by=record.cls) | fields)
    own, cuts = _common(own, _written(value, by=record.cls)), _cut_fields(record, value)
    if isinstance(value, RootModel):
        return only_the_keys_of(cuts["root"], own) if cuts else own
    for name, cut in cuts.items():
        if isinstance(own, dict) and (key := record.sent_as(name)) in own:
            own[key] = only_the_keys_of(cut, own[key])
    return own


def _is_only_a_container(record: Record, value: Any) -> bool:
    """Such as a bare `Page` for a `Page[User]`. It masks nothing itself, and would write a row as its repr."""
    is_a_model = isinstance(value, BaseModel) and not isinstance(value, RootModel)
    return is_a_model and class_of(value) in record.classes and not record_of_a_class(value.__class__).may_mask


def _cut_fields(record: Record, value: Any) -> dict[str, Any]:
    """Those that have something to leave out."""
    parts = {name: part for name in record.nested if not isinstance(part := getattr(value, name, None), Iterator)}
    return {name: cut for name, part in parts.items() if (cut := cut_to(record.nested[name], part)) is not part}


def _masked(record: Record, value: object, cut: dict[str, Any]) -> Any:
    """A dataclass or a dict does not apply its own masks, so pydantic reads and writes those fields."""
    unmasked = record.fields.keys() - record.masked.keys()
    try:
        read = record.masker.validate_python(cut, by_name=True)
        if not isinstance(read, dict):  # A serializer method may use the other attributes, as they were.
            own = value if isinstance(value, Mapping) else getattr(value, "__dict__", None) or parts_of(value) or {}
            vars(read).update({name: part for name, part in own.items() if name not in record.masked})
        data = record.masker.dump_python(
            read, mode="json", exclude=unmasked, by_alias=True, fallback=str, warnings="error"
        )
    except ValidationError as error:
        raise Misfit(complaints(error)) from None
    except PydanticSerializationError:  # It quotes the values.
        raise Misfit(f"A field of {record.cls.__name__} holds another type, or its serializer failed.") from None
    if not isinstance(data, dict):
        return data
    return {name: part for name, part in cut.items() if name in data or name not in record.masked} | data


def _read_into(records: list[Record], value: object) -> Any:
    if not (models := [record for record in records if issubclass(record.cls, BaseModel)]):
        raise Misfit(f"It has a {type(value).__name__} in the place of a record.")
    return _fullest(_validated, models, value)


def _validated(record: Record, value: object) -> Any:
    validate = record.cls.__pydantic_validator__.validate_python  # SQLModel's `model_validate` lacks these options.
    try:
        return validate(value, from_attributes=True, by_alias=True, by_name=True)
    except ValidationError as error:
        raise Misfit(complaints(error)) from None


def _load_fields(record: Record, value: object) -> None:
    """A commit empties a row, and pydantic would write `{}`. A row that lacks only some was queried so on purpose."""
    if isinstance(value, BaseModel) and vars(value).keys().isdisjoint(value.__pydantic_fields__):
        for name in record.fields.keys() & value.__pydantic_fields__.keys():
            getattr(value, name, None)


def _fullest(cut: Callable[[Record, Any], Any], records: list[Record], value: object) -> Any:
    """A union's records may differ only further inside, as `Page[User]` and `Page[Order]` do."""
    if len(records) == 1:
        return cut(records[0], value)
    cuts = []
    for record in records:
        with suppress(Misfit):
            cuts.append(cut(record, value))
            if cuts[-1] is value:
                return value
    return max(cuts, key=_values_kept) if cuts else cut(records[0], value)


def _values_kept(cut: object) -> int:
    """A model's defaults were not in the result, so they do not count."""
    kept = BaseModel.model_dump(cut, exclude_unset=True, warnings=False) if isinstance(cut, BaseModel) else cut
    return len(list(leaves_of(kept)))


def only_the_keys_of(cut: object, data: Any) -> Any:
    """`data` is JSON. Its values stay, so what a subclass hides or masks stays so."""
    return _common(data, to_jsonable_python(cut, fallback=str))


def _common(own: Any, declared: Any) -> Any:
    if own == declared:
        return own
    if isinstance(own, dict) and isinstance(declared, dict):
        if (lacking := declared.keys() - own.keys()) and own.keys() - declared.keys():  # It may have been renamed.
            raise _lacks(min(lacking))
        return {name: _common(part, declared[name]) for name, part in own.items() if name in declared}
    if isinstance(own, list) and isinstance(declared, list) and len(own) == len(declared):
        return list(map(_common, own, declared))
    return own


def _or_the_same(value: Mapping[Any, Any], cut: dict[Any, Any]) -> Mapping[Any, Any]:
    """Another mapping than a dict would be sent as its repr."""
    is_the_same = isinstance(value, dict) and len(cut) == len(value) and all(map(is_, cut.values(), value.values()))
    return value if is_the_same else cut


def _written(value: object, by: Any, warnings: bool | str = False) -> Any:
    """Pydantic's warnings quote the values."""
    return by.__pydantic_serializer__.to_python(value, mode="json", by_alias=True, fallback=str, warnings=warnings)


def _lacks(name: str) -> Misfit:
    return Misfit(f"It has other fields, and lacks {name!r:.200}. Convert it first.")
