"""Digests of a validated value, which are the same in every process."""

import dataclasses
import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator, Set
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from lamplit.jobs.argument_objects import PLAIN, is_named_tuple
from lamplit.storage.round_trip import parts_of

COLLECTIONS = (list, tuple, set, frozenset, deque)


class Fingerprint:
    """Secrets are masked, so that a default one can be rotated. The fields named in `without` are left out."""

    def __init__(self, value: Any, without: Set[str] = frozenset()) -> None:
        self._without = without
        self._by_field = defaultdict[str, list[str]](list)
        self.whole = _digest(self._as_text(value, ()))

    def of(self, field: str) -> str | None:
        """Of every field with this name, at any depth. None if there is none."""
        return _digest(",".join(sorted(self._by_field[field]))) if field in self._by_field else None

    def _as_text(self, value: Any, around: tuple[int, ...]) -> str:
        if type(value) in PLAIN:
            return repr(value)
        if id(value) in around or isinstance(value, Iterator):
            return "..."
        if isinstance(value, type):
            return value.__name__
        around = (*around, id(value))
        if (parts := named_parts(value)) is not None:
            return f"{{{','.join(sorted(self._each_part(parts, is_named_tuple(value), around)))}}}"
        if isinstance(value, COLLECTIONS):
            texts = [self._as_text(it, around) for it in value]
            return f"[{','.join(sorted(texts) if isinstance(value, Set) else texts)}]"
        try:
            return repr(to_jsonable_python(value))
        except (ValueError, TypeError):
            return "..."

    def _each_part(self, parts: dict[Any, Any], is_ordered: bool, around: tuple[int, ...]) -> Iterator[str]:
        for position, (key, it) in enumerate(parts.items()):
            if key not in self._without:
                text = f"{position if is_ordered else ''}{self._as_text(key, around)}:{self._as_text(it, around)}"
                self._by_field[key].append(text)
                yield text


def named_parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if isinstance(value, COLLECTIONS):
        return value._asdict() if is_named_tuple(value) else None  # type: ignore[union-attr]
    if isinstance(value, BaseModel):
        return parts_of(value)
    if dataclasses.is_dataclass(type(value)):  # With what it has made of its `InitVar`s.
        return (parts_of(value) or {}) | getattr(value, "__dict__", {})
    return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
