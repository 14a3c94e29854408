"""Reads annotations: their alternatives, their parts, and what they exclude or mask."""

import dataclasses
from collections.abc import Awaitable, Coroutine, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Final, NotRequired, Required, Self, TypeVar, Union, get_args, get_origin

from mcp.server.mcpserver.resources import Resource
from mcp_types import ContentBlock, Result
from pydantic import BaseModel, PlainSerializer, RootModel, SerializeAsAny, WrapSerializer
from pydantic.fields import FieldInfo
from pydantic.functional_validators import AfterValidator, BeforeValidator, PlainValidator, WrapValidator
from pydantic.types import Secret, SecretBytes, SecretStr
from typing_extensions import ReadOnly, get_type_hints, is_typeddict

SERIALIZERS = (PlainSerializer, WrapSerializer)
MASKS = (*SERIALIZERS, Secret, SecretStr, SecretBytes)
_QUALIFIERS = (Required, NotRequired, ReadOnly, Final)
_VALIDATORS = (AfterValidator, BeforeValidator, PlainValidator, WrapValidator, FieldInfo)


def of_fields(cls: Any, known: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A field is `Any` if it names what only type checkers import."""
    names = dict(known or {})
    while True:
        try:
            return get_type_hints(cls, localns=names or None, include_extras=True)
        except NameError as error:
            if not error.name or error.name in names:
                raise
            names[error.name] = Any
        except (TypeError, AttributeError):
            return {name: Any for each in cls.__mro__ for name in getattr(each, "__annotations__", ())}


def options_of(annotation: Any) -> Iterator[Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from [Any] if SerializeAsAny in map(type, parts) else options_of(parts[0])
    elif origin in (Union, UnionType):
        yield from (option for each in parts for option in options_of(each))
    elif meant := _meant_by(origin or annotation):
        yield from options_of(_filled_in(meant, getattr(origin, "__type_params__", ()), parts))
    elif origin in (*_QUALIFIERS, Awaitable, Coroutine) and parts:
        yield from options_of(parts[-1])
    elif issubclass(class_named_by(annotation), RootModel):
        yield from (annotation, *options_of(annotation.model_fields["root"].annotation))
    else:
        yield Any if isinstance(annotation, TypeVar) else NoneType if annotation is None else annotation


def arguments_of(option: Any) -> tuple[Any, ...]:
    is_a_named_tuple = issubclass(cls := class_named_by(option), tuple) and hasattr(cls, "_fields")
    return tuple(of_fields(cls).values()) if is_a_named_tuple else get_args(option)


def class_named_by(annotation: Any) -> type:
    cls = get_origin(annotation) or annotation
    return cls if isinstance(cls, type) else type(cls)


def is_a_record(cls: type) -> bool:
    if issubclass(cls, BaseModel):
        return cls is not BaseModel and not issubclass(cls, Result | Resource | ContentBlock)
    return dataclasses.is_dataclass(cls) or is_typeddict(cls)


def names_a_record(option: Any, around: tuple[Any, ...] = ()) -> bool:
    inside = (each for part in arguments_of(option) for each in options_of(part)) if option not in around else ()
    return is_a_record(class_named_by(option)) or any(names_a_record(each, (*around, option)) for each in inside)


def mentions(kinds: tuple[type, ...], hint: Any, around: tuple[Any, ...] = ()) -> bool:
    inside = () if hint is None or hint in around else (*get_args(hint), _meant_by(hint))
    return issubclass(class_named_by(hint), kinds) or any(mentions(kinds, each, (*around, hint)) for each in inside)


def is_excluded(hint: Any, default: object = None) -> bool:
    notes = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    return any(getattr(note, "exclude", None) is True for note in (*notes, default))


def within(owner: Any, hint: Any) -> Any:
    """A field's hint, with `Self` and the type variables filled in."""
    return _with_self_as(owner, _filled_in(hint, getattr(class_named_by(owner), "__parameters__", ()), get_args(owner)))


def _filled_in(hint: Any, variables: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    given = dict(zip(variables, arguments, strict=False))
    if isinstance(hint, TypeVar):
        return given.get(hint, Any)
    names = getattr(hint, "__parameters__", ()) if given and get_origin(hint) else ()
    return hint[tuple(given.get(each, Any) for each in names)] if names else hint


def _with_self_as(owner: Any, hint: Any) -> Any:
    return owner if hint is Self else _with_parts(hint, tuple(_with_self_as(owner, each) for each in get_args(hint)))


def without_validators(hint: Any) -> Any:
    """A `Field` goes too, since its alias would send a masked field under a second name."""
    if not mentions(_VALIDATORS, hint):
        return hint
    if meant := _meant_by(hint):
        return without_validators(meant)
    return None if isinstance(hint, _VALIDATORS) else _with_parts(hint, tuple(map(without_validators, get_args(hint))))


def or_none(hint: Any) -> Any:
    """Inside a union, pydantic would read a qualified type as `Any`."""
    return _unqualified(hint) | None


def _unqualified(hint: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in _QUALIFIERS:
        return _unqualified(parts[0])
    return _with_parts(hint, (_unqualified(parts[0]), *parts[1:])) if origin is Annotated else hint


def _with_parts(hint: Any, parts: tuple[Any, ...]) -> Any:
    if parts == get_args(hint):
        return hint
    origin: Any = Union if isinstance(hint, UnionType) else get_origin(hint)
    return origin[parts if len(parts) > 1 else parts[0]]


def _meant_by(alias: Any) -> Any:
    """For a `type` statement or a `NewType`. The first is evaluated late, and may name what is not imported."""
    try:
        return getattr(alias, "__supertype__", None) or getattr(alias, "__value__", None)
    except NameError:
        return Any
