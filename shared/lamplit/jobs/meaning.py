"""Whether an argument's JSON still validates to what it did when its job was submitted, whatever its shape.

If a deploy has changed its type, its objects must keep their classes. If it has changed how a field gets its value, the
whole argument must come out the same. Otherwise nothing is compared, as a validator may give another value each time.
"""

import dataclasses
import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Set
from enum import Enum
from functools import cached_property
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from lamplit.jobs.argument_objects import PLAIN, is_named_tuple
from lamplit.jobs.declarations import Declaration
from lamplit.storage.round_trip import parts_of

_COLLECTIONS = (list, tuple, set, frozenset, deque)


class Meaning:
    def __init__(self, declared: Declaration) -> None:
        self._declared = declared
        self._terms = [(term.field, _digest([term.source, term.default])) for term in declared.terms]

    def note(self, value: Any) -> dict[str, Any]:
        """What is stored with the job. It is empty for plain JSON."""
        note: dict[str, Any] = {}
        if classes := self._classes_in(value):
            declared = {field: sorted(self._declared.classes[field]) for field in classes}
            note |= {"outline": self._outline, "classes": classes, "declared": declared}
        if self._terms:
            note |= {"fields": list(self._declared.classes), "terms": self._terms, "digest": _digest(value)}
        return note

    def changed_fields(self, note: dict[str, Any], value: Any) -> Iterator[str]:
        """The argument itself is the field ""."""
        if "classes" in note and note["outline"] != self._outline:
            for field, now in self._classes_in(value).items():
                then = note["classes"].get(field, now)
                renamed = self._declared.classes[field].symmetric_difference(note["declared"].get(field, ()))
                if len(then) != len(now) or not renamed >= {*then} ^ {*now}:
                    yield field
        terms = note.get("terms", ())
        if gone := Counter(term for _, term in terms) - Counter(term for _, term in self._terms):
            added = self._declared.classes.keys() - note["fields"]
            if _digest(value, added) != note["digest"]:
                yield from (field for field, term in terms if term in gone)

    @cached_property
    def _outline(self) -> str:
        return _digest([(part, self._classes_in(part)) for part in self._declared.outline])

    def _classes_in(self, argument: Any) -> dict[str, list[str]]:
        """By the name of the field that holds them. JSON names no class, nor the enum member behind a number."""
        found, seen, left = defaultdict[str, set[str]](set), set[tuple[str, int]](), [("", argument)]
        while left:
            field, value = left.pop()
            if (field, id(value)) in seen:
                continue
            seen.add((field, id(value)))
            if (parts := _named_parts(value)) is not None:
                if not isinstance(value, dict):
                    found[field].add(type(value).__name__)
                names = self._declared.classes  # Any other key is data.
                left += [(key if key in names else field, it) for key, it in parts.items() if type(it) not in PLAIN]
                left += [(field, key) for key in parts if type(key) not in PLAIN]
            elif isinstance(value, _COLLECTIONS):
                left += [(field, it) for it in value if type(it) not in PLAIN]
            elif isinstance(value, Enum):
                is_text = isinstance(value.value, str)
                found[field].add(type(value).__name__ if is_text else f"{value.name}={_digest(value.value)}")
        return {field: sorted(names) for field, names in found.items()}


def _named_parts(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if isinstance(value, _COLLECTIONS):
        return value._asdict() if is_named_tuple(value) else None  # type: ignore[union-attr]
    if isinstance(value, BaseModel):
        return parts_of(value)
    if dataclasses.is_dataclass(type(value)):  # With what it has made of its `InitVar`s.
        return (parts_of(value) or {}) | getattr(value, "__dict__", {})
    return None


def _digest(value: Any, without: Set[str] = frozenset()) -> str:
    return hashlib.sha256(_as_text(value, without, ()).encode()).hexdigest()[:12]


def _as_text(value: Any, without: Set[str], around: tuple[int, ...]) -> str:
    """The same in every process. Secrets are masked, so that a default one can be rotated."""
    if type(value) in PLAIN:
        return repr(value)
    if id(value) in around or isinstance(value, Iterator):
        return "..."
    if isinstance(value, type):
        return value.__name__
    around = (*around, id(value))
    if (parts := _named_parts(value)) is not None:
        is_ordered = is_named_tuple(value)
        texts = [
            f"{position if is_ordered else ''}{_as_text(key, without, around)}:{_as_text(it, without, around)}"
            for position, (key, it) in enumerate(parts.items())
            if key not in without
        ]
        return f"{{{','.join(sorted(texts))}}}"
    if isinstance(value, _COLLECTIONS):
        texts = [_as_text(it, without, around) for it in value]
        return f"[{','.join(sorted(texts) if isinstance(value, Set) else texts)}]"
    try:
        return repr(to_jsonable_python(value))
    except (ValueError, TypeError):
        return "..."
