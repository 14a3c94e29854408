"""Finds the fields of a stored value that the running code does not know, and where they belong in its new value.

Three JSON values are compared: `stored`; `known`, which is what the model makes of it; and `new`, about to be written.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from lamplit.storage.extra_fields import extras_in
from lamplit.storage.origins import Path
from lamplit.storage.renames import SET_ASIDE, copies_in

_LEFT_OUT = object()
"""The value of a `Place` for a field that is not to be stored."""
_FIELDS_TRIED_SINGLY = 200


class Place(NamedTuple):
    target: dict[str, Any]
    """An object inside `new`."""
    name: str
    value: Any


class Clues(NamedTuple):
    origins: Mapping[Path, Path]
    """For each model that was read from `stored`: where it is in `new`, and where it was."""
    known_kinds: Mapping[Path, object]
    new_kinds: Mapping[Path, object]
    """For the objects in `known` and in `new`: a class, or the fields of a typed dict."""
    is_whole: bool
    """Whether `new` stands for all of `stored`, or only has parts of it."""
    by_position: bool
    """Whether `new` is an edit of `stored` even without origins, as the state that a view sends is."""
    given: Callable[[], Any]
    """Gives `known` without the fields that took their defaults."""
    tags: Set[str]
    """The names of the fields that are the same in every object of a class."""


def unknown_fields(stored: Any, known: Any, new: Any, clues: Clues) -> list[list[Place]]:
    """For each unknown field, all the places that have it, such as every item of a list.

    Beside an unknown field, a default that was neither stored nor changed is set aside. Later code may have converted
    that field into the unknown one, and would convert the default over it. Left out, it would change with the default.

    An unknown field that is only another name for a known one gets that one's new value.
    """
    stored_at, known_at, new_at = (dict(containers(each, ())) for each in (_lined_up(stored, known), known, new))
    given_at, found = cache(lambda: dict(containers(clues.given(), ()))), defaultdict(list)
    defaults: dict[object, list[Place]] = defaultdict(list)
    for now, before in _Matching(known_at, new_at, clues).sources.items():
        if not (isinstance(target := new_at[now], dict) and isinstance(original := stored_at.get(before), dict)):
            continue
        # One class may convert a field that another only keeps. A dict's first name stands in for its class.
        read, kind = known_at[before], clues.new_kinds.get(now) or next(iter(target), None)
        unknown = [name for name in original if name.removeprefix(SET_ASIDE) not in read and name not in target]
        copies = copies_in(original) if unknown else {}
        for name in unknown:
            edited = (target[it] for it in copies.get(name, ()) if it in read and it in target)
            found[name, kind].append(Place(target, name, next(edited, original[name])))
        if read.keys() <= original.keys() or not (unknown or extras_in(read, clues.known_kinds.get(before))):
            continue
        given = [name for name in given_at().get(before, read) if SET_ASIDE + name not in original]
        for name in read.keys() - {*original, *given}:
            if target.get(name, _LEFT_OUT) == read[name]:
                defaults[name, kind] += [Place(target, name, _LEFT_OUT), Place(target, SET_ASIDE + name, target[name])]
    return [*found.values(), *defaults.values()]


def put_in(fields: list[list[Place]], is_harmless: Callable[[], bool]) -> None:
    """All of them at once if that is harmless, or else each one that is."""

    def try_out(places: list[Place]) -> bool:
        before = [(target, dict(target)) for target in {id(it.target): it.target for it in places}.values()]
        for target, name, value in places:
            if value is _LEFT_OUT:
                target.pop(name, None)
            else:
                target[name] = value
        if is_harmless():
            return True
        for target, its_fields in before:
            target.clear()
            target.update(its_fields)
        return False

    if not try_out([place for field in fields for place in field]):
        for field in fields[:_FIELDS_TRIED_SINGLY]:
            try_out(field)


class _Matching:
    """Which object or list of the old value each one of the new value is. JSON has no identity, so this takes evidence.

    In order: it was read from there; it is under the same name; it is the same, or has the same id or name. Position
    counts only for what cannot say where it was read: a view's state, a dataclass or a dict.
    """

    def __init__(self, old: Mapping[Path, Any], new: Mapping[Path, Any], clues: Clues) -> None:
        self._old, self._new, self._clues = old, new, clues
        self._goes_by_position = clues.by_position and not clues.origins
        self.sources: dict[Path, Path] = {}
        self._taken: set[Path] = set()
        for now, before in ({(): ()} | dict(clues.origins) if clues.is_whole else clues.origins).items():
            self._pair(now, before)
        for now in list(self.sources):
            self._descend(now)
        if not clues.is_whole:
            return
        # What is left may have moved to another list or name.
        objects, old_objects = ([path for path, it in side.items() if isinstance(it, dict)] for side in (new, old))
        for mark in (json.dumps, _id_and_fields):
            self._pair_by(objects, old_objects, mark)

    def _pair(self, now: Path, before: Path) -> bool:
        if now in self.sources or now not in self._new or type(self._old.get(before)) is not type(self._new[now]):
            return False
        if self._is_another_kind(now, before):
            return False
        self.sources[now] = before
        self._taken.add(before)
        return True

    def _is_another_kind(self, now: Path, before: Path) -> bool:
        """Another member of a union is another object, unless its id or name says otherwise."""
        old, new = self._old[before], self._new[now]
        old_kind, new_kind = self._clues.known_kinds.get(before), self._clues.new_kinds.get(now)
        # A model in a set is known only by its fields, which cannot be compared with a class.
        can_compare = old_kind and new_kind and isinstance(old_kind, type) == isinstance(new_kind, type)
        if not (can_compare and isinstance(new, dict)) or old_kind == new_kind:
            return False
        return not any(new.get(name) not in (None, "") and new[name] == old.get(name) for name in ("id", "name"))

    def _is_a_model(self, now: Path) -> bool:
        """Dataclasses and dicts cannot say where they were read."""
        kind = self._clues.new_kinds.get(now)
        return isinstance(kind, type) and issubclass(kind, BaseModel)

    def _descend(self, now: Path) -> None:
        before, node = self.sources[now], self._new[now]
        if isinstance(node, dict):
            for name in node:
                if (*before, name) not in self._taken and self._may_be_one((*now, name), (*before, name)):
                    self._pair_and_descend((*now, name), (*before, name))
            return
        items = [path for index in range(len(node)) if (path := (*now, index)) in self._new]
        old_items = [path for index in range(len(self._old[before])) if (path := (*before, index)) in self._old]
        self._pair_by(items, old_items, json.dumps)
        marks = (_id_of, _name_of, self._first_text_of)
        if mark := next((it for it in marks if _tells_apart(it, self._old[before]) and _tells_apart(it, node)), None):
            self._pair_by(items, old_items, mark)
        has_moves = any(self.sources[path][-1] != path[-1] for path in items if path in self.sources)
        if mark is not _id_of and len(items) >= len(old_items) and not has_moves:
            for old_item in set(old_items) - self._taken:
                item = (*now, old_item[-1])
                may_be_an_edit = self._goes_by_position or (self._clues.origins and not self._is_a_model(item))
                is_a_list = isinstance(self._old[old_item], list)  # Its own items will need evidence.
                if (may_be_an_edit or is_a_list) and _is_one_edit_apart(self._old[old_item], self._new.get(item)):
                    self._pair_and_descend(item, old_item)

    def _may_be_one(self, now: Path, before: Path) -> bool:
        old, new = self._old.get(before), self._new.get(now)
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return True
        names = ["id"] if self._goes_by_position else ["id", "name"]
        was_replaced = self._clues.origins and self._is_a_model(now)
        if was_replaced and new.keys().isdisjoint(names):
            names = self._first_fields(new)
        return all(old.get(name) == new.get(name) for name in names)

    def _first_fields(self, item: dict[str, Any]) -> list[str]:
        """Up to the first that is no tag, since all objects of a class share a tag. A view has no better evidence."""
        names = list(item)
        tags = () if self._goes_by_position else self._clues.tags
        return names[: next((at for at, name in enumerate(names) if name not in tags), len(names)) + 1]

    def _first_text_of(self, item: object) -> object:
        fields = [(name, item[name]) for name in self._first_fields(item)] if isinstance(item, dict) else []
        return json.dumps(fields) if fields and isinstance(fields[-1][1], str) else None

    def _pair_by(self, new_paths: list[Path], old_paths: list[Path], mark: Callable[[Any], object]) -> None:
        free: dict[object, deque[Path]] = defaultdict(deque)
        for before in old_paths:
            if before not in self._taken:
                free[mark(self._old[before])].append(before)
        free.pop(None, None)
        for now in new_paths:
            if free and now not in self.sources and (same := free.get(mark(self._new[now]))):
                self._pair_and_descend(now, same.popleft())

    def _pair_and_descend(self, now: Path, before: Path) -> None:
        if self._pair(now, before):
            self._descend(now)


def _lined_up(stored: Any, known: Any) -> Any:
    """`stored` with its lists in the order of `known`'s. A set has no order, and a validator may sort a list."""
    if stored == known:
        return stored
    if isinstance(stored, dict) and isinstance(known, dict):
        return {name: _lined_up(part, known.get(name.removeprefix(SET_ASIDE))) for name, part in stored.items()}
    if not (isinstance(stored, list) and isinstance(known, list) and all(isinstance(it, dict | list) for it in known)):
        return stored
    return [_lined_up(item, its_known) for item, its_known in zip(in_order_of(known, stored), known, strict=True)]


def in_order_of(known: list[Any], stored: list[Any]) -> list[Any]:
    """The item of `stored` that each one of `known` was read from, or None."""
    objects = [item for item in (*stored, *known) if isinstance(item, dict)]
    plain = [{name for name, part in item.items() if not isinstance(part, dict | list)} for item in objects]
    shared = sorted(set.intersection(*plain)) if plain else []

    def mark(item: object) -> str:
        return json.dumps([item[name] for name in shared] if isinstance(item, dict) else None)

    by_mark: dict[str, deque[Any]] = defaultdict(deque)
    for item in stored:
        by_mark[mark(item)].append(item)
    found = [by_mark[mark(item)].popleft() if by_mark[mark(item)] else None for item in known]
    # The others read differently from how they are stored, and are taken in their order.
    unmatched = {id(item) for items in by_mark.values() for item in items}
    others = (item for item in stored if id(item) in unmatched)
    return [next(others, None) if item is None else item for item in found]


def containers(value: object, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        yield path, value
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(part, dict | list):
                yield from containers(part, (*path, name.removeprefix(SET_ASIDE) if isinstance(name, str) else name))


def _id_and_fields(item: dict[str, Any]) -> object:
    return None if _id_of(item) is None else (_id_of(item), *item)


def _id_of(item: object) -> object:
    return item["id"] if isinstance(item, dict) and isinstance(item.get("id"), str | int) else None


def _name_of(item: object) -> object:
    return item["name"] if isinstance(item, dict) and isinstance(item.get("name"), str) else None


def _tells_apart(mark: Callable[[object], object], items: list[Any]) -> bool:
    return len({*map(mark, items)} - {None}) == len(items)


def _is_one_edit_apart(old: object, new: object) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        changed = [part for name, part in old.items() if part != new.get(name)]
        return len(changed) <= 1 or all(isinstance(part, int | float) for part in changed)  # As when it is dragged.
    return True
