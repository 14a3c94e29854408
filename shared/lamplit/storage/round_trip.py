"""Finds what JSON would silently lose or change of a value: a secret, an excluded field, a class, a NaN."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr

Path = list[object]

_MASK = "**********"


def first_change(written: object, read: object) -> Path | None:
    """The path to the first part of `written` that `read` lacks, changes or adds to. None when there is none."""
    if type(written) is not type(read) and class_of(written) is not class_of(read) and _class_matters(written, read):
        return []
    if (parts := parts_of(written)) is None or (read_parts := parts_of(read)) is None:
        return None if written == read or _is_the_same_moment(written, read) else []
    for name, part in parts.items():
        if name not in read_parts:
            return [name]
        if (path := first_change(part, read_parts[name])) is not None:
            return [name, *path]
    return None if len(read_parts) == len(parts) else []


def first_withheld(value: object, as_json: object) -> Path | None:
    """The path to the first secret or excluded field of `value` that its JSON form does not hold."""
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return [] if as_json == _MASK else None
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            if field.exclude and getattr(value, name) != field.default:
                return [name]
    if isinstance(value, set | frozenset):
        value = list(value)
    written = parts_of(as_json) or {}
    for name, part in (parts_of(value) or {}).items():
        # A part that is written under another name, such as an alias, is taken to be masked.
        if (path := first_withheld(part, written.get(name, _MASK))) is not None:
            return [name, *path]
    return None


def has_fields(value: object) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(value)


def parts_of(value: object) -> dict[Any, object] | None:
    """Comparing by parts lets a tuple come back as a list, and leaves out private attributes."""
    match value:
        case str() | int() | float() | None:
            return None
        case dict():
            return value
        case list() | tuple():
            return dict(enumerate(value))
        case BaseModel():
            return {name: getattr(value, name) for name in value.__pydantic_fields__} | (value.model_extra or {})
        case _ if dataclasses.is_dataclass(value):
            # One with `init=False` may not be set yet.
            return {it.name: getattr(value, it.name) for it in dataclasses.fields(value) if hasattr(value, it.name)}
    return None


def leaves_of(value: object) -> Iterator[tuple[Path, object]]:
    """Each part that has no parts, at any depth, and the path to it."""
    waiting: list[tuple[Path, object]] = [([], value)]
    seen: set[int] = set()  # A field that is not sent may lead back to its parent.
    while waiting:
        path, part = waiting.pop()
        if (inner := parts_of(list(part) if isinstance(part, set | frozenset | deque) else part)) is None:
            yield path, part
        elif id(part) not in seen:
            seen.add(id(part))
            waiting += (([*path, name], each) for name, each in reversed(inner.items()))


def _is_the_same_moment(written: object, read: object) -> bool:
    """Python finds a time in the hour when clocks go back unequal to every time in another zone."""
    if isinstance(written, datetime) and isinstance(read, datetime) and written.tzinfo and read.tzinfo:
        return written - read == timedelta(0)
    return False


def class_of(value: object) -> type:
    """`Box` and `Box[int]` count as one class."""
    return (isinstance(value, BaseModel) and value.__pydantic_generic_metadata__["origin"]) or type(value)


def _class_matters(written: object, read: object) -> bool:
    """JSON names no class, so of two with the same fields or values, a union always reads the first."""
    if has_fields(written) or has_fields(read):
        return True
    return all(isinstance(each, Enum) or hasattr(each, "_fields") for each in (written, read))
