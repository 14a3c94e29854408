"""A validated value as JSON that says what it is, and that is the same in every process.

A snapshot is `[kind, class name, content]`, for an "object", "items", an "enum", a "sent enum" or a "leaf". Only what
the call left out is held in full. A value that was sent, or that a validator made of it, is a digest: a bare string.
A leaf that has a secret in it is stored as "masked".
"""

import dataclasses
import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sized
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from numbers import Number
from pathlib import PosixPath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, MongoDsn, NatsDsn, PostgresDsn, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from lamplit.storage.round_trip import leaves_of, parts_of

Snapshot = Any
Path = tuple[object, ...]

PLAIN = frozenset[type]({str, int, float, bool, type(None)})
"""Large arguments are mostly of these types, and a look-up here is far quicker than `isinstance`."""
LEAVES = PLAIN | {bytes, date, datetime, time, timedelta, Decimal, PosixPath, UUID}
COLLECTIONS = (list, tuple, set, frozenset, deque)

UNKNOWN = "?"
"""Stands for a secret, or for what has no JSON form, if it was sent. If it was not, None does."""

_TEXT = "="
"""Starts the text of a leaf that was sent. For speed, a list or a dict of these gets only one digest."""

_BLANKS: list[object] = [None, "", []]
"""Many clients send these for what they leave out, so a value that has taken the place of one was not sent."""

PASSWORD_IN_A_URL = re.compile(r"://[^\s:/]*(:[^\s/?]+@)")
"""With the marks around it, since a password such as `postgres` is also an ordinary word."""

_SECRETS = (Secret, SecretStr, SecretBytes)
_URLS = (AnyUrl, PostgresDsn, MongoDsn, NatsDsn)
_DEEPEST = 100
_is_a: Callable[[type, Any], bool] = cache(issubclass)  # It is slow for a model or an abstract class.


class Sent:
    """The JSON for one place in a value. A list's items are pooled, since a validator may sort or filter them."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.objects, self.by_key = 0, defaultdict[str, list[Any]](list)
        self._inner: dict[str | None, Sent] = {}
        self.has_gaps = False
        """Whether some items of a list left out this place, or one that holds it."""
        left = list(values)
        self.count, self.nulls, self.blanks = len(left), left.count(None), sum(map(left.count, _BLANKS))
        while left:
            if type(value := left.pop()) in PLAIN:
                continue
            if isinstance(value, list):
                left += value
            elif isinstance(value, dict):
                self.objects += 1
                for key, part in value.items():
                    self.by_key[key].append(part)

    def under(self, name: str | None, aliases: Iterable[list[Any]] = ()) -> "Sent":
        """What was sent for a field. With None, for all of them."""
        if name not in self._inner:
            values = [it for key in (self.by_key if name is None else [name]) for it in self.by_key.get(key, ())]
            for first, *rest in (path for path in aliases if path != [name]):
                found = self.by_key.get(first, [])
                for key in (it for it in rest if isinstance(it, str)):
                    found = Sent(found).by_key[key]
                values += found
            inner = self._inner[name] = Sent(values)
            inner.has_gaps = self.has_gaps or inner.count - inner.blanks < self.objects
        return self._inner[name]


class Snapshots:
    def __init__(self, aliases: Mapping[str, list[list[Any]]], secret_fields: Container[Path] = ()) -> None:
        self._aliases, self._secret_fields = aliases, secret_fields
        self._seen: dict[int, object] = {}
        self.secrets: list[str] = []
        """The text of each that was met and not sent."""
        self.possible_keys: list[str] = []
        """The text in the defaults of fields that are excluded or have a secret's type."""
        self.passwords: list[str] = []
        """Those in the URLs that are held in full."""
        self._times_set: dict[Sent, int] = {}
        self._filled_in: set[Sent] = set()
        self.withheld: dict[Path, Any] = {}
        """The parts of the latest value that were not sent and cannot be stored."""

    def take(self, value: Any, sent: Sent | None = None) -> Snapshot:
        """It takes two passes if the first finds a field that a validator fills in for some items."""
        known = len(self._filled_in)
        self._seen, self._times_set, self.withheld = {}, {}, {}
        snapshot = self._take(value, sent, (), keep=False)
        if len(self._filled_in) > known:
            self._seen, self._times_set = {}, {}
            snapshot = self._take(value, sent, (), keep=False)
        return _digested(snapshot)

    def _take(self, value: Any, sent: Sent | None, path: Path, keep: bool) -> Snapshot:
        """All of it is held if nothing was `sent`. With `keep`, so is a leaf that may have been."""
        cls, keep = type(value), keep or sent is None
        if cls in PLAIN and not keep:
            return _text_of(value)
        if cls not in LEAVES:
            if isinstance(value, Enum):
                return ["enum" if keep else "sent enum", name_of(cls), content_of(value)]
            if id(value) in self._seen or len(path) > _DEEPEST or _is_a(cls, (Iterator, type)):
                return None
            if _is_a(cls, _SECRETS):
                if keep:
                    self.secrets += texts_in(secret := value.get_secret_value()) or [str(secret)]
                return self._withhold(value, sent, path)
            if (fields := fields_of(value)) is not None or isinstance(value, (dict, *COLLECTIONS)):
                self._seen[id(value)] = value
                if fields is None:
                    snapshot = self._of_items(value, sent, path, keep)
                else:
                    snapshot = self._of_fields(value, fields, sent, path)
                if _is_a(cls, (Hashable, list, dict)):  # Others are taken once, as a validator may link them.
                    del self._seen[id(value)]
                return snapshot
        try:
            content = content_of(value)
        except (ValueError, TypeError):
            return self._withhold(value, sent, path)
        if keep and type(content) is str and "@" in content:
            self.passwords += PASSWORD_IN_A_URL.findall(content)
        return ["leaf", name_of(cls), content] if keep else _text_of(content)

    def _of_items(self, value: Any, sent: Sent | None, path: Path, keep: bool) -> Snapshot:
        sent, items = sent.under(None) if sent and isinstance(value, dict) else sent, items_of(value)
        if not keep and PLAIN.issuperset(map(type, items)):
            return digest_of(sorted(map(_text_of, items)))
        items = [self._take(it, sent, (*path, index), keep) for index, it in enumerate(items)]
        if not keep and all(map(is_digest, items)):
            return digest_of(sorted(items))
        return ["items", name_of(type(value)), list(map(_digested, items))]

    def _of_fields(self, value: Any, fields: dict[str, Any], sent: Sent | None, path: Path) -> Snapshot:
        inner, hidden, parts = self._sent_for(value, fields, sent), _hidden_in(type(value), fields), {}
        # A validator that fills in one field may make the others from it.
        is_filled_in = bool(path) and any(self._is_set(value, name) for name, it in inner.items() if it is None)
        for name, it in inner.items():
            part, at = fields[name], (*path, name)
            if name not in hidden or (sent is None and isinstance(part, Number | Enum)):  # A setting is not a key.
                keep = is_filled_in or not (sent and it) or self._may_be_left_out(value, name, part, sent, it)
                if keep and (name_of(type(value)), name) in self._secret_fields:  # Pydantic may have left it as text.
                    self.secrets += texts_in(part)
                parts[name] = self._take(part, it, at, keep)
            elif it or dataclasses.is_dataclass(value) or id(part) in self._seen:  # It may lead to its parent.
                parts[name] = self._take(part, Sent(()), at, keep=False)
            else:
                parts[name] = self._withhold(part, None, at)
                if sent is None and not self._is_set(value, name):  # It is inside another field's default.
                    self.possible_keys += texts_in(part)
        is_data = isinstance(value, dict) and parts and self._aliases.keys().isdisjoint(parts)
        if is_data and all(map(is_digest, parts.values())):
            return digest_of(sorted(parts.items()))
        parts = {name: _digested(it) for name, it in parts.items()}
        return ["object", "dict" if isinstance(value, dict) else name_of(type(value)), parts]

    def _sent_for(self, value: Any, fields: dict[str, Any], sent: Sent | None) -> dict[str, Sent | None]:
        if sent is None or _is_a(type(value), (RootModel, tuple)):
            return dict.fromkeys(fields, sent)
        found: dict[str, Sent | None] = {}
        for name, part in fields.items():
            inner = sent.under(name, self._aliases.get(name, ()))
            # If no object was sent, a validator built this one, and only its defaults count as left out.
            is_built = not sent.objects and (isinstance(value, dict) or self._is_set(value, name))
            is_sent = inner.count > inner.blanks or (inner.blanks and _is_empty(part))
            is_parsed = inner.blanks > inner.nulls and _is_opaque(part)
            found[name] = inner if is_sent or is_built or is_parsed else None
        return found

    def _may_be_left_out(self, value: Any, name: str, part: Any, sent: Sent, inner: Sent) -> bool:
        """Some items of a list sent this field. If more than those have it set, a validator has filled it in."""
        if inner is sent or not (inner.has_gaps and sent.objects):
            return False
        is_set = inner.count >= sent.objects or self._is_set(value, name)
        self._times_set[inner] = self._times_set.get(inner, 0) + (is_set and not (inner.blanks and _is_empty(part)))
        if self._times_set[inner] > inner.count - inner.blanks:
            self._filled_in.add(inner)
        return not is_set or inner in self._filled_in

    def _is_set(self, value: Any, name: str) -> bool:
        """Whether a field has something other than its default."""
        if _is_a(type(value), BaseModel):
            return name in value.__pydantic_fields_set__
        if field := getattr(value, "__dataclass_fields__", {}).get(name):
            return field.default_factory is dataclasses.MISSING and getattr(value, name) is not field.default
        return name not in self._aliases

    def _withhold(self, value: Any, sent: Sent | None, path: Path) -> Snapshot:
        if sent:
            return UNKNOWN
        self.withheld[path] = value
        return None


def fields_of(value: Any) -> dict[str, Any] | None:
    if isinstance(value, dict):
        return value if all(type(key) is str for key in value) else None
    if isinstance(value, COLLECTIONS):
        return value._asdict() if hasattr(value, "_fields") else None  # type: ignore[union-attr]
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value) and len(value.__dataclass_fields__) > len(dataclasses.fields(value)):
        return (parts_of(value) or {}) | getattr(value, "__dict__", {})  # With what it has made of its `InitVar`s.
    return parts_of(value)


def items_of(value: Any) -> list[Any]:
    return list(value.items() if isinstance(value, dict) else value)


def content_of(leaf: Any) -> Any:
    if isinstance(leaf, Enum):  # A number says nothing of its meaning, so its name goes with it.
        value = to_jsonable_python(leaf.value, fallback=lambda _: None)
        return [None if isinstance(leaf.value, str) else leaf.name, value]
    if isinstance(leaf, float):
        return repr(float(leaf))  # NaN is equal only as text.
    if isinstance(leaf, bytes):
        return leaf.decode("latin-1")
    return leaf if type(leaf) in PLAIN else to_jsonable_python(leaf)


def texts_in(value: Any) -> list[str]:
    leaves = (it for _, it in leaves_of(value) if type(it) in (str, bytes) or isinstance(it, _URLS))
    return [it.decode("latin-1") if isinstance(it, bytes) else str(it) for it in leaves]


def is_digest(snapshot: Snapshot) -> bool:
    return type(snapshot) is str and snapshot != UNKNOWN


def digest_of(plain: object) -> str:
    """A number has the same one as an int, a float or a `Decimal`."""
    return hashlib.sha256(ascii(str(plain).removesuffix(".0")).encode()).hexdigest()[:10]


def name_of(cls: type) -> str:
    """`Box` and `Box[int]` count as one class."""
    return cls.__name__.partition("[")[0]


def _is_empty(value: Any) -> bool:
    return value is None or (_is_a(type(value), Sized) and not len(value))


def _is_opaque(value: Any) -> bool:
    """Such as a template or a query that was parsed from empty text. It can be neither stored nor compared."""
    return value.__class__.__eq__ is object.__eq__ and not isinstance(value, Enum) and fields_of(value) is None


def _text_of(content: object) -> str:
    return _TEXT + str(content).removesuffix(".0")


def _digested(part: Snapshot) -> Snapshot:
    return digest_of(part[1:]) if type(part) is str and part[0] == _TEXT else part


def _hidden_in(cls: type, names: Iterable[str]) -> frozenset[str]:
    """The excluded fields, and the attributes that are no fields. What a validator puts there is never stored."""
    excluded, fields = _excluded_and_dataclass_fields(cls)
    return excluded if fields is None else excluded | (frozenset(names) - fields)


@cache
def _excluded_and_dataclass_fields(cls: type) -> tuple[frozenset[str], set[str] | None]:
    declared = getattr(cls, "__pydantic_fields__", {})
    excluded = frozenset(name for name, it in declared.items() if it.exclude or it.init_var)
    return excluded, {it.name for it in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else None
