"""Whether an argument's JSON still validates to what it did when its job was submitted, whatever its shape.

If a deploy has changed its type, its objects must keep their classes. If it has changed how a field gets its value,
that field must come out the same. Nothing else is compared, as a validator may give another value each time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from typing import Any

from lamplit.jobs.argument_objects import PLAIN
from lamplit.jobs.declarations import Declaration
from lamplit.jobs.fingerprint import COLLECTIONS, Fingerprint, named_parts


class Meaning:
    def __init__(self, declared: Declaration) -> None:
        self._declared = declared
        self._terms = [(term, Fingerprint([term.source, term.default]).whole) for term in declared.terms]

    def note(self, value: Any) -> dict[str, Any]:
        """What is stored with the job. It is empty for plain JSON."""
        note: dict[str, Any] = {}
        if classes := self._classes_in(value):
            declared = {field: sorted(self._declared.classes[field]) for field in classes}
            note |= {"outline": self._outline, "classes": classes, "declared": declared}
        present = {name for names in classes.values() for name in names}
        if terms := [(term.field, digest) for term, digest in self._terms if term.unless_kept not in present]:
            found, kept = Fingerprint(value), {field for field, _ in terms} - self._declared.init_vars
            note |= {"fields": list(self._declared.classes), "terms": terms, "digest": found.whole}
            note["digests"] = {field: digest for field in kept if (digest := found.of(field))}
        return note

    def changed_fields(self, note: dict[str, Any], value: Any) -> Iterator[str]:
        """The argument itself is the field ""."""
        if "classes" in note and note["outline"] != self._outline:
            yield from self._with_other_classes(note, value)
        if "terms" in note:
            yield from self._with_other_values(note, value)

    def _with_other_classes(self, note: dict[str, Any], value: Any) -> Iterator[str]:
        """A class that only gains objects is that of a new field. One that takes another's must be its new name."""
        for field, now in self._classes_in(value).items():
            then = Counter(note["classes"].get(field, {}))
            if (lost := then - now) and (gained := now - then):
                declared, declared_then = self._declared.classes[field], set(note["declared"][field])
                new_names = gained.keys() & (declared - declared_then)
                if lost.keys() - (declared_then - declared) or len(new_names) != len(lost):
                    yield field

    def _with_other_values(self, note: dict[str, Any], value: Any) -> Iterator[str]:
        if gone := Counter(term for _, term in note["terms"]) - Counter(term for _, term in self._terms):
            found = Fingerprint(value, without=self._declared.classes.keys() - note["fields"])
            for field in {field for field, term in note["terms"] if term in gone}:
                # One that the argument does not keep, such as an `InitVar`, may have gone into any other.
                now = found.of(field) if field in note["digests"] else found.whole
                if now != note["digests"].get(field, note["digest"]):
                    yield field

    @cached_property
    def _outline(self) -> str:
        return Fingerprint([(part, self._classes_in(part)) for part in self._declared.outline]).whole

    def _classes_in(self, argument: Any) -> dict[str, Counter[str]]:
        """Counted by the name of the field that holds them. JSON names no class, nor the member behind a number."""
        found, seen, left = defaultdict[str, Counter[str]](Counter), set[tuple[str, int]](), [("", argument)]
        while left:
            field, value = left.pop()
            if isinstance(value, Enum):
                found[field][_name_of(value)] += 1
            elif (field, id(value)) not in seen:
                seen.add((field, id(value)))
                if (parts := named_parts(value)) is not None:
                    if not isinstance(value, dict):
                        found[field][type(value).__name__] += 1
                    names = self._declared.classes  # Any other key is data.
                    left += [(key if key in names else field, it) for key, it in parts.items() if type(it) not in PLAIN]
                    left += [(field, key) for key in parts if type(key) not in PLAIN]
                elif isinstance(value, COLLECTIONS):
                    left += [(field, it) for it in value if type(it) not in PLAIN]
        return dict(found)


def _name_of(member: Enum) -> str:
    if isinstance(value := member.value, str):
        return type(member).__name__
    return f"{member.name}={value if type(value) in PLAIN else Fingerprint(value).whole}"
