"""A job's JSON values, which go to the bucket when they are too large for its record.

Every object gets a new key, so a worker that has lost its lease cannot overwrite what its successor stored.
"""

import json
import math
import secrets
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import AliasChoices, RootModel, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_json

from lamplit.aws import bucket
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import dotted
from lamplit.jobs.record import Payload, showable_id
from lamplit.storage.round_trip import first_withheld, has_fields, parts_of
from lamplit.telemetry import report

# Every write of a record pays for its whole size, so this is far below DynamoDB's 400 KB.
MAX_INLINE_BYTES = 32_000


class NotANumber(ValueError):
    def __init__(self, path: tuple[object, ...]) -> None:
        super().__init__(f"{dotted(path):.200} is NaN or infinite, which JSON cannot hold")


class Withheld(ValueError):
    def __init__(self, path: list[object], reason: str) -> None:
        super().__init__(f"would not hold its {dotted(path)}: {reason}")


def to_exact_json(value: Any) -> bytes:
    """Raises `NotANumber` for a NaN, also where pydantic would write null. A model that asks for text gets "NaN"."""
    value, text = _written(value)
    if _may_lack_a_number(text):
        _require_numbers(_plain(value), json.loads(text), (), allows_bare=False)
    return text


def to_whole_json(value: Any, *, for_python: bool = False) -> tuple[bytes, Any]:
    """The same, and what it parses to, for a value that a job reads back. So it also raises `Withheld`.

    A bare NaN is allowed if only Python will read the text.
    """
    value, text = _written(value)
    as_json = json.loads(text)
    if _may_lack_a_number(text):
        _require_numbers(_plain(value), as_json, (), allows_bare=for_python)
    if (path := first_withheld(value, as_json)) is not None:
        raise Withheld(path, "that is secret or excluded")
    _require_readable_names(value, as_json, [])
    return text, as_json


def is_large(text: bytes) -> bool:
    return len(text) > MAX_INLINE_BYTES


def store(job_id: str, text: bytes) -> Payload:
    if not is_large(text):
        return Payload(text=text.decode())
    bucket.put(key := new_key(job_id), text, ContentType="application/json")
    return Payload(key=key, size=len(text))


def load(payload: Payload | None) -> Any:
    return None if payload is None else json.loads(bucket.read(payload.key) if payload.key else payload.text)


def discard(payload: Payload | None) -> None:
    """For a value that no record leads to any more. If this fails, the object goes when its job expires."""
    if payload and payload.key:
        try:
            bucket.delete(payload.key)
        except Exception as error:
            report("unused object not deleted", error=error)


def new_key(job_id: str) -> str:
    return f"jobs/{job_id}/{secrets.token_hex(8)}"


def delete_all(owner: str, job_id: str) -> None:
    """The job's file too, whose key may hold only the start of the id."""
    bucket.delete_all(f"jobs/{showable_id(owner, job_id)}")


def _written(value: Any) -> tuple[Any, bytes]:
    with suppress(RecursionError):  # Pydantic refuses such a value in clearer words.
        value = _unrolled(value)
    text = to_json(value, by_alias=True, inf_nan_mode="constants")
    with suppress(RecursionError):
        json.loads(text, object_pairs_hook=_require_distinct_keys, parse_int=len)  # `int` refuses very long numbers.
    return value, text


def _require_distinct_keys(pairs: list[tuple[str, object]]) -> None:
    """A checkpoint's keys come back as text, so a later run can add the same one again as a number or a date."""
    if len(dict(pairs)) < len(pairs):
        raise ConfigurationError(
            "a dict has two keys that are the same in JSON, such as 1 and '1', so one would be lost. Use text keys."
        )


def _require_readable_names(value: Any, written: Any, path: list[object]) -> None:
    """A model that is read back would take its default for a field that it wrote under a name that it does not read.

    If such a field is required, reading the model back fails loudly. So the job can only be using the plain JSON.
    """
    value = value.root if isinstance(value, RootModel) else value
    fields, written = getattr(type(value), "__pydantic_fields__", {}), parts_of(written) or {}
    aliases = {name: it.serialization_alias for name, it in fields.items() if it.serialization_alias in written}
    unread = [name for name, alias in aliases.items() if alias not in (name, *_aliases_read(fields[name]))]
    if unread and not any(fields[name].is_required() for name in unread):
        reason = f"that is written as {aliases[unread[0]]!r} only. Use alias= in place of serialization_alias="
        raise Withheld([*path, unread[0]], reason)
    for name, part in (parts_of(value) or {}).items():
        if isinstance(inner := written.get(aliases.get(name, name), written.get(str(name))), dict | list):
            _require_readable_names(part, inner, [*path, name])


def _aliases_read(field: FieldInfo) -> Sequence[object]:
    alias = field.validation_alias
    return alias.choices if isinstance(alias, AliasChoices) else [alias]


def _unrolled(value: Any) -> Any:
    """Writing a generator uses it up, and would leave nothing to compare the JSON with."""
    if type(value) is dict:
        return {key: _unrolled(part) for key, part in value.items()}
    return list(value) if isinstance(value, Iterator) else value


def _may_lack_a_number(text: bytes) -> bool:
    return any(mark in text for mark in (b"null", b"NaN", b"Infinity"))


def _plain(value: Any) -> Any:
    with suppress(TypeError):  # A set of models cannot be dumped as a set of dicts.
        return _any_value().dump_python(value, by_alias=True, warnings=False)
    return value


def _require_numbers(value: Any, written: Any, path: tuple[object, ...], allows_bare: bool) -> None:
    """`value` has the floats as they were. Where it has another shape, `written` stands in."""
    if isinstance(value, Iterator) and _has_a_null(written):  # Writing it has used it up.
        raise ConfigurationError(f"{dotted(path):.200} has a null in an iterator, which may have been NaN. Use a list.")
    if isinstance(written, dict | list):
        parts = list(written.items() if isinstance(written, dict) else enumerate(written))
        value = parts_of(value) if has_fields(value) else value
        originals = value.values() if isinstance(value, Mapping) else value
        if not (isinstance(value, Mapping | list | tuple | set | frozenset | deque) and len(value) == len(parts)):
            originals = [part for _, part in parts]
        elif isinstance(value, set | frozenset) and None in written and any(map(_is_not_finite, value)):
            raise NotANumber((*path, list(written).index(None)))  # This copy of the set may have another order.
        for original, (name, part) in zip(originals, parts, strict=True):
            if not isinstance(part, str | int):
                _require_numbers(original, part, (*path, name), allows_bare)
    elif (written is None and _is_not_finite(value)) or (_is_not_finite(written) and not allows_bare):
        raise NotANumber(path)


def _has_a_null(written: Any) -> bool:
    return written is None or any(map(_has_a_null, (parts_of(written) or {}).values()))


def _is_not_finite(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


@cache
def _any_value() -> TypeAdapter[Any]:
    return TypeAdapter(Any)
