"""Walks a freshly validated value and its snapshot together. A part that differs is put back, or fails the job."""

import copy
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Set
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache
from typing import Any

from pydantic import AnyHttpUrl, AnyUrl, HttpUrl, PydanticSchemaGenerationError, TypeAdapter

from lamplit.core.refusals import Refusal, dotted
from lamplit.jobs.arguments.declarations import Changes, Declarations
from lamplit.jobs.arguments.secrets import Secrets
from lamplit.jobs.arguments.snapshots import (
    COLLECTIONS,
    LEAVES,
    UNKNOWN,
    Path,
    Sent,
    Snapshot,
    Snapshots,
    content_of,
    fields_of,
    is_digest,
    items_of,
    name_of,
)

_PATHS_NAMED = 10
_COMMON_CLASSES = {name_of(it): it for it in list[type]([*COLLECTIONS, dict, *LEAVES, AnyUrl, AnyHttpUrl, HttpUrl])}
_ENUMS = {"enum", "sent enum"}
_adapter = cache(TypeAdapter[Any])


class InvalidArguments(Refusal):
    """This version of the code cannot run the job on what it was given."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.names = ", ".join(sorted(set(map(dotted, paths)))[:_PATHS_NAMED])
        super().__init__(f"These arguments are no longer valid: {self.names}.", "invalid_arguments")


class Restorer:
    def __init__(
        self,
        snapshots: Snapshots,
        secrets: Secrets,
        changes: Changes,
        declared: Declarations,
        recoded: Set[object] = frozenset(),
    ) -> None:
        """Nothing is put back into a `recoded` argument, since its new validators may mean something else by it."""
        self._snapshots, self._changes, self._declared, self._recoded = snapshots, changes, declared, recoded
        self._secrets, self._classes = secrets, _COMMON_CLASSES | declared.classes

    def restore(self, fresh: Any, now: Snapshot, then: Snapshot, path: Path, is_strict: bool = False) -> Any:
        """`fresh` itself if it is as it was. It is never altered, as a default may be shared.

        `now` is its snapshot. If `is_strict`, the new code reads the JSON in another way, so no part may differ.
        """
        if then is None or (now == then and not self._changes.unread_names):
            return fresh
        restored = self._restore(fresh, now, then, path, is_strict)
        if restored is not fresh and not self._fits(path, restored) and _is_whole(then):
            raise InvalidArguments([path])
        return restored

    def _restore(self, fresh: Any, now: Snapshot, then: Snapshot, path: Path, is_strict: bool) -> Any:
        is_recoded = not self._recoded.isdisjoint(path[:1])
        is_strict = is_strict or (is_recoded and _is_whole(then))
        is_redeclared = is_strict or self._changes.is_redeclared
        (kind, name, content), (kind_now, name_now, content_now) = _read(then), _read(now)
        is_alike = name == name_now or (name, name_now) in self._changes.renamed
        if kind == kind_now == "object" and (is_alike or "dict" in (name, name_now)):
            return self._restore_fields(fresh, content_now, then, path, is_strict)
        if kind == kind_now == "items":
            return self._restore_items(fresh, content_now, then, path, is_strict)
        if (kind, name_now) == ("object", "list") and len(fresh) == 1:  # It has become a list's only item.
            return [self.restore(fresh[0], content_now[0], then, path, is_strict)]
        if then == UNKNOWN:
            is_kept = _field_at(path) not in self._changes.unread_names
        elif kind == "masked":  # A secret may be rotated, but the text around it cannot be put back.
            is_kept = now is None or (kind_now == "leaf" and self._secrets.digest_around(now) == content)
        elif is_digest(then):  # Validators may make something else of it in each run.
            may_have_lost_keys = is_redeclared and not is_recoded and any(it[0] == "object" for it in parts_in(now))
            is_kept = not (is_strict or may_have_lost_keys) or now == then or _digest_as_json(fresh) == then
        elif is_alike or {kind, kind_now} <= _ENUMS or kind in ("object", "items"):
            is_kept = is_alike and content == content_now
        else:  # A leaf has got another type.
            is_kept = is_redeclared and _digest_as_json(fresh) == _digest_as_json(
                content[1] if kind in _ENUMS else content
            )
        if is_kept:
            return fresh
        if _is_whole(then):
            return self._put_back(then, path, is_strict, fresh)
        if is_redeclared or then == UNKNOWN:
            raise InvalidArguments([path])
        return fresh

    def _restore_fields(self, fresh: Any, now: dict[str, Snapshot], then: Snapshot, path: Path, is_strict: bool) -> Any:
        fields, changes, restored, invalid = fields_of(fresh) or {}, self._changes, {}, list[Path]()
        new = [name for name in fields if name not in then[2]]
        for old, part in then[2].items():
            at, strictly = (*path, old), is_strict or (not path and old in changes.unread_arguments)
            try:
                if (name := old if old in fields else self._new_name(old, part, new, fresh, now, strictly)) is not None:
                    restored[name] = self.restore(fields[name], now[name], part, at, strictly)
                elif strictly or not isinstance(fresh, dict) or old in changes.gone_names:
                    raise InvalidArguments([at])
                elif part and _is_whole(part):
                    restored[old] = self._put_back(part, at, strictly)
                elif _is_whole(then) or (changes.is_redeclared and self._recoded.isdisjoint(path[:1])):
                    raise InvalidArguments([at])
            except InvalidArguments as error:
                invalid += error.paths
        if invalid:
            raise InvalidArguments(invalid)
        if new and path and isinstance(fresh, dict) and not is_strict and _is_whole(then):
            new = [name for name in new if name in changes.new_names]  # The others are entries that it did not have.
        restored |= {name: fields[name] for name in new if name not in restored}
        if restored.keys() == fields.keys() and all(restored[name] is fields[name] for name in fields):
            return fresh
        return _with_fields(fresh, restored)

    def _new_name(
        self, old: str, then: Snapshot, new: list[str], fresh: Any, now: Snapshot, is_strict: bool
    ) -> str | None:
        """A new field takes an old one's place if it has its key as an alias, or if a validator gave it its value."""
        if aliased := [name for name in new if (old, name) in self._changes.renamed]:
            return aliased[0]
        for name in new:
            if then and is_strict and name in getattr(fresh, "model_fields_set", ()):
                with suppress(InvalidArguments):
                    self.restore(getattr(fresh, name), now[name], then, (old,), is_strict)
                    return name
        return None

    def _restore_items(self, fresh: Any, now: list[Snapshot], then: Snapshot, path: Path, is_strict: bool) -> Any:
        items, pairs = items_of(fresh), self._paired(now, then[2])
        if is_strict and len(items) != len(then[2]):
            raise InvalidArguments([path])
        found = {
            new: self.restore(items[new], now[new], then[2][old], (*path, old), is_strict) for old, new in pairs.items()
        }
        if _is_whole(then) and not is_strict:  # It gets its old order and length too.
            parts = enumerate(then[2])
            restored = [found[pairs[old]] if old in pairs else self._put_back(it, path, False) for old, it in parts]
        else:
            restored = [found.get(index, item) for index, item in enumerate(items)]
        if len(restored) == len(items) and all(one is other for one, other in zip(restored, items, strict=True)):
            return fresh
        return _with_fields(fresh, dict(restored)) if isinstance(fresh, dict) else type(fresh)(restored)

    def _paired(self, now: list[Snapshot], then: list[Snapshot]) -> dict[int, int]:
        """Each old position's new one. Each process has its own order for a set, and for a list made from one."""

        def what_was_sent(item: Snapshot) -> str:
            parts = parts_in(item, without=self._changes.new_names)
            return repr(sorted(it if isinstance(it, str) else repr(it[2]) for it in parts if _was_sent(it)))

        pairs: dict[int, int] = {}
        for key in (repr, what_was_sent, lambda _: "")[: 3 if len(now) == len(then) else 2]:
            free, taken = defaultdict[str, deque[int]](deque), set(pairs.values())
            for new in (it for it in range(len(now)) if it not in taken):
                free[key(now[new])].append(new)
            for old in [it for it in range(len(then)) if it not in pairs]:
                if alike := free[key(then[old])]:
                    pairs[old] = alike.popleft()
        return pairs

    def _put_back(self, then: Snapshot, path: Path, is_strict: bool, fresh: Any = None) -> Any:
        if not is_strict:
            with suppress(Exception):
                built = self._build(then, path, fresh)
                return self.restore(built, self._snapshots.take(built), then, path, is_strict=True)
        raise InvalidArguments([path])

    def _fits(self, path: Path, value: Any) -> bool:
        """A default skips validation, so it is checked only if its field has got another type."""
        return all(self._declared.accepts(place, value) for place in self._changes.retyped_at(path))

    def _build(self, then: Snapshot, path: Path, fresh: Any = None) -> Any:
        kind, name, content = then
        name = next((new for old, new in self._changes.renamed if old == name and name not in self._classes), name)
        cls: Any = type(fresh) if name == name_of(type(fresh)) else self._classes[name]
        if kind == "items":
            return cls(self._build(it, (*path, index)) for index, it in enumerate(content))
        if kind == "enum":
            return next((it for it in cls if content_of(it) == content), None) or cls(content[1])
        if kind == "leaf":
            return _in_the_zone_of(fresh, _leaf(cls, content))
        fields = {key: self._build(it, (*path, key)) for key, it in content.items()}
        is_accepted = all(self._fits((*path, key), it) for key, it in fields.items())
        if not is_accepted or getattr(cls, "__private_attributes__", None):
            raise TypeError("Only validation can make it")
        return getattr(cls, "model_construct", cls)(**fields)


def _leaf(cls: Any, content: Any) -> Any:
    if cls is bytes:
        return content.encode("latin-1")
    try:
        return _adapter(cls).validate_python(content)
    except PydanticSchemaGenerationError:  # A library's subclass, such as of `UUID` or `datetime`.
        return cls.fromisoformat(content) if issubclass(cls, date | time) else cls(content)


def _in_the_zone_of(fresh: Any, value: Any) -> Any:
    """JSON has only an offset. Without its zone, a later date would be an hour off once the clocks have changed."""
    if isinstance(value, datetime) and isinstance(fresh, datetime) and value.tzinfo and fresh.tzinfo:
        local = value.astimezone(fresh.tzinfo)
        return local if local.utcoffset() == value.utcoffset() else value
    return value


def _digest_as_json(value: Any) -> Snapshot:
    """A deploy may give it a closer type, such as a model for a dict."""
    with suppress(ValueError, TypeError):
        value = _adapter(Any).dump_python(value, mode="json", exclude_unset=True, by_alias=True, warnings=False)
    return Snapshots({}).take(value, Sent(()))


def parts_in(snapshot: Snapshot, without: Container[object] = ()) -> Iterator[Snapshot]:
    if snapshot:
        yield snapshot
    if isinstance(snapshot, list) and snapshot[0] in ("object", "items"):
        for name, part in snapshot[2].items() if snapshot[0] == "object" else enumerate(snapshot[2]):
            if name not in without:
                yield from parts_in(part, without)


def _is_whole(snapshot: Snapshot) -> bool:
    """Whether the call left out all of it, so that it can be put back."""
    return not any(map(_was_sent, parts_in(snapshot)))


def _was_sent(part: Snapshot) -> bool:
    return isinstance(part, str) or part[0] == "sent enum"


def _read(snapshot: Snapshot) -> list[Any]:
    """Its kind, its class's name and its content."""
    return snapshot if isinstance(snapshot, list) else ["", "", snapshot]


def _field_at(path: Path) -> object:
    return next((step for step in reversed(path) if isinstance(step, str)), None)


def _with_fields(value: Any, fields: dict[Any, Any]) -> Any:
    if isinstance(value, tuple):
        return value._replace(**fields)  # type: ignore[attr-defined]
    changed = copy.copy(value)
    if isinstance(value, dict):
        changed.clear()
        changed.update(fields)
        return changed
    # What it keeps in private may come from its fields, so it is made again if that leaves them as they are.
    with suppress(Exception):
        if getattr(value, "__pydantic_private__", None):
            if fields_of(again := value.model_validate(copy.deepcopy(fields), by_name=True)) == fields:
                changed.__pydantic_private__ = again.__pydantic_private__
        elif hasattr(value, "__post_init__") and fields_of(again := type(value)(**copy.deepcopy(fields))) == fields:
            changed = again
    extra = getattr(changed, "__pydantic_extra__", None) or {}
    for name, part in fields.items():
        if name in extra:
            extra[name] = part
        else:
            object.__setattr__(changed, name, part)
    return changed
