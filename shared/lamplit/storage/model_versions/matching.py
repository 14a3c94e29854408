"""Tells which object or list of an old value each one of a new value is. JSON has no identity, so it takes evidence.

In order: it was read from there; it is under the same name; it is the same, or has the same id or name. Position counts
only for what cannot say where it was read: a view's state, a dataclass or a dict.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

from lamplit.storage.model_versions.json_data import Path
from lamplit.storage.model_versions.snapshot import Snapshot

Identity = Callable[[Any], object]
"""Gives what a part is recognised by, or None if it has no such thing."""


def match(
    old: Snapshot, new: Snapshot, origins: Mapping[Path, Path], *, is_whole: bool, edited_in_place: bool
) -> dict[Path, Path]:
    """For each part of `new` that is recognised, its path in `old`. `origins` has that for the models read from `old`.

    `is_whole` says that `new` succeeds all of `old`. Otherwise it has only taken some models from it.
    """
    matching = _Matching(old, new, has_origins=bool(origins), edited_in_place=edited_in_place)
    matching.start_from({(): (), **origins} if is_whole else origins)
    if is_whole:
        matching.find_moved_objects()
    return matching.pairs


class _Matching:
    """`now` is always a path in the new value, and `before` one in the old."""

    def __init__(self, old: Snapshot, new: Snapshot, *, has_origins: bool, edited_in_place: bool) -> None:
        self._old, self._new = old, new
        self._has_origins = has_origins
        self._is_from_a_view = edited_in_place and not has_origins
        self.pairs: dict[Path, Path] = {}
        self._taken: set[Path] = set()

    def start_from(self, known: Mapping[Path, Path]) -> None:
        for now, before in known.items():
            self._pair(now, before)
        for now in list(self.pairs):
            self._descend(now)

    def find_moved_objects(self) -> None:
        """Those that are left may have gone to another list or name."""
        objects, old_objects = (
            [path for path, part in side.parts.items() if isinstance(part, dict)] for side in (self._new, self._old)
        )
        for identity in (json.dumps, _id_and_fields):
            self._pair_by(identity, objects, old_objects)

    def _descend(self, now: Path) -> None:
        if isinstance(self._new.parts[now], dict):
            self._match_fields(now, self.pairs[now])
        else:
            self._match_items(now, self.pairs[now])

    def _match_fields(self, now: Path, before: Path) -> None:
        for name in self._new.parts[now]:
            if (*before, name) not in self._taken and not self._was_replaced((*now, name), (*before, name)):
                self._pair_and_descend((*now, name), (*before, name))

    def _match_items(self, now: Path, before: Path) -> None:
        items, old_items = _items_of(self._new, now), _items_of(self._old, before)
        self._pair_by(json.dumps, items, old_items)
        identity = self._identity_in(self._new.parts[now], self._old.parts[before])
        if identity:
            self._pair_by(identity, items, old_items)
        has_moves = any(self.pairs[path][-1] != path[-1] for path in items if path in self.pairs)
        if identity is _id_of or has_moves or len(items) < len(old_items):
            return
        for old_item in set(old_items) - self._taken:
            if self._was_edited_in_place(item := (*now, old_item[-1]), old_item):
                self._pair_and_descend(item, old_item)

    def _identity_in(self, *lists: list[Any]) -> Identity | None:
        """The best one that tells apart all items of each list."""
        for identity in (_id_of, _name_of, self._first_text_of):
            if all(len({*map(identity, items)} - {None}) == len(items) for items in lists):
                return identity
        return None

    def _was_replaced(self, now: Path, before: Path) -> bool:
        """Whether the object under a name is another than the one that was there."""
        old, new = self._old.parts.get(before), self._new.parts.get(now)
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return False
        names = ["id"] if self._is_from_a_view else ["id", "name"]
        if self._has_origins and self._new.is_a_model(now) and new.keys().isdisjoint(names):
            names = self._first_fields(new)
        return any(old.get(name) != new.get(name) for name in names)

    def _was_edited_in_place(self, now: Path, before: Path) -> bool:
        """Whether an item of a list is the one that had its position."""
        old, new = self._old.parts[before], self._new.parts.get(now)
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return True  # The items of an inner list will need evidence of their own.
        cannot_tell_its_origin = self._is_from_a_view or (self._has_origins and not self._new.is_a_model(now))
        changed = [part for name, part in old.items() if part != new.get(name)]
        was_dragged = all(isinstance(part, int | float) for part in changed)
        return cannot_tell_its_origin and (len(changed) <= 1 or was_dragged)

    def _is_another_kind(self, now: Path, before: Path) -> bool:
        """Another member of a union is another object, unless its id or name says otherwise."""
        old, new = self._old.parts[before], self._new.parts[now]
        old_kind, new_kind = self._old.kinds.get(before), self._new.kinds.get(now)
        # A model in a set is known only by its fields, which cannot be compared with a class.
        can_compare = old_kind and new_kind and isinstance(old_kind, type) == isinstance(new_kind, type)
        if not (can_compare and isinstance(new, dict)) or old_kind == new_kind:
            return False
        return not any(new.get(name) not in (None, "") and new[name] == old.get(name) for name in ("id", "name"))

    def _first_fields(self, item: dict[str, Any]) -> list[str]:
        """Up to the first that is no tag, since all objects of a class share a tag. A view has no better evidence."""
        names = list(item)
        tags = () if self._is_from_a_view else self._new.layout.tags
        return names[: next((at for at, name in enumerate(names) if name not in tags), len(names)) + 1]

    def _first_text_of(self, item: object) -> object:
        fields = [(name, item[name]) for name in self._first_fields(item)] if isinstance(item, dict) else []
        return json.dumps(fields) if fields and isinstance(fields[-1][1], str) else None

    def _pair_by(self, identity: Identity, new_paths: list[Path], old_paths: list[Path]) -> None:
        free: dict[object, deque[Path]] = defaultdict(deque)
        for before in old_paths:
            if before not in self._taken:
                free[identity(self._old.parts[before])].append(before)
        free.pop(None, None)
        for now in new_paths:
            if free and now not in self.pairs and (same := free.get(identity(self._new.parts[now]))):
                self._pair_and_descend(now, same.popleft())

    def _pair_and_descend(self, now: Path, before: Path) -> None:
        if self._pair(now, before):
            self._descend(now)

    def _pair(self, now: Path, before: Path) -> bool:
        if now in self.pairs or now not in self._new.parts:
            return False
        if type(self._old.parts.get(before)) is not type(self._new.parts[now]) or self._is_another_kind(now, before):
            return False
        self.pairs[now] = before
        self._taken.add(before)
        return True


def _items_of(value: Snapshot, path: Path) -> list[Path]:
    """Those of a list that are objects or lists."""
    return [item for index in range(len(value.parts[path])) if (item := (*path, index)) in value.parts]


def _id_and_fields(item: dict[str, Any]) -> object:
    return None if _id_of(item) is None else (_id_of(item), *item)


def _id_of(item: object) -> object:
    return item["id"] if isinstance(item, dict) and isinstance(item.get("id"), str | int) else None


def _name_of(item: object) -> object:
    return item["name"] if isinstance(item, dict) and isinstance(item.get("name"), str) else None
