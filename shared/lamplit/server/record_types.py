"""Reads annotations that name fields: those with a model, a dataclass or a typed dict in them."""

import copy
import dataclasses
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, PlainSerializer, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationUnexpectedValue, SchemaError

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import complaints
from lamplit.server.sdk import readable_by_pydantic
from lamplit.storage.round_trip import has_fields, parts_of
from lamplit.storage.schemas import Schema, nodes_in


def adapter_for_a_list_of(annotation: Any) -> TypeAdapter[Any] | None:
    """None if it names no fields."""
    with suppress(PydanticUserError, SchemaError, NameError):  # Such as for a protocol, which pydantic cannot check.
        adapter = _listed(_as_it_is_sent(annotation))
        if any(map(_has_the_apps_fields, nodes_in(adapter.core_schema))):
            return adapter
    return None


def is_any_dict(annotation: Any) -> bool:
    return annotation in (dict, dict[str, Any], dict[str, object])


def validated(adapter: TypeAdapter[Any], values: list[Any]) -> Any:
    try:
        return adapter.validate_python(values, from_attributes=True, by_alias=True, by_name=True)
    except ValidationError as error:
        raise ConfigurationError(f"the result does not fit its return type. {complaints(error)}") from None


def with_its_fields_validated(value: Any) -> Any:
    """Pydantic checks no assignment, no `append` and no dataclass, and writes a dict in a model's place whole."""
    if isinstance(value, Iterator):  # Finding that out has used it up.
        raise ConfigurationError("the result holds an iterator, and a field of another type than declared. Use a list.")
    if type(value) is dict:
        return {key: with_its_fields_validated(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_its_fields_validated, value))
    if not has_fields(value):
        return value
    copied, parts = copy.copy(value), parts_of(value) or {}
    for name, adapter in _fields_that_are_sent(type(value)).items():  # type: ignore[arg-type]
        if (part := with_its_fields_validated(parts.get(name))) is not None:
            object.__setattr__(copied, name, validated(adapter, [part])[0] if adapter else part)  # It may be frozen.
    return copied


@cache
def _fields_that_are_sent(record: Any) -> dict[str, TypeAdapter[Any] | None]:
    if not issubclass(record, BaseModel):
        hints = get_type_hints(record)
        return {it.name: adapter_for_a_list_of(hints[it.name]) for it in dataclasses.fields(record)}
    return {name: adapter_for_a_list_of(it.annotation) for name, it in record.model_fields.items() if not it.exclude}


def _as_it_is_sent(annotation: Any) -> Any:
    """An iterator is a list, and a bare `BaseModel` is whichever model is there."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Iterable, Iterator, Generator) and parts:
        origin, parts = list, parts[:1]
    if origin is Annotated:
        return Annotated[(_as_it_is_sent(parts[0]), *parts[1:])]
    if origin in (Union, UnionType):
        options = sorted(parts, key=is_any_dict, reverse=True)  # Of two that fit a dict, pydantic takes the first.
        return Union[tuple(_as_an_option(_as_it_is_sent(each)) for each in options)]  # noqa: UP007
    if origin in (list, tuple, dict) and parts:
        return origin[tuple(map(_as_it_is_sent, parts))]
    return Any if annotation is BaseModel else readable_by_pydantic(annotation)


def _as_an_option(option: Any) -> Any:
    """Pydantic would write a subclass in `Public | File` whole, since it takes a class like `File` for `Any`."""

    def write_only_its_own(value: object) -> None:
        if not isinstance(value, option):
            raise PydanticSerializationUnexpectedValue("It is of another of the union's types.")

    is_unknown = _listed(option).core_schema.get("items_schema", {}).get("type") == "is-instance"
    return Annotated[option, PlainSerializer(write_only_its_own)] if is_unknown else option


def _listed(item: Any) -> TypeAdapter[Any]:
    """One for a model itself takes no `config`."""
    return TypeAdapter(list[item], config=ConfigDict(arbitrary_types_allowed=True))


def _has_the_apps_fields(node: Schema) -> bool:
    is_content = str(node.get("ref")).startswith("mcp_types.")
    return node["type"] in ("model", "dataclass", "typed-dict") and not is_content
