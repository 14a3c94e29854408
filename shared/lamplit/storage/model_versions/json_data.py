"""Helpers for a value as JSON text, and as the dicts and lists that the text holds."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from lamplit.storage.attachments import STORED_ID

Path = tuple[str | int, ...]

MARK = "$was:"
"""Goes before an older name of a field."""
SET_ASIDE = "$default:"
"""Goes before the name of a field whose default is set aside."""


def dump(value: BaseModel, *, exclude_unset: bool = False) -> str:
    return value.model_dump_json(round_trip=True, by_alias=False, warnings=False, exclude_unset=exclude_unset)


def compact(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def containers(data: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Its dicts and lists at every depth. A default that is set aside has its field's path."""
    if isinstance(data, dict | list):
        yield path, data
        for name, part in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(part, dict | list):
                yield from containers(part, (*path, name.removeprefix(SET_ASIDE) if isinstance(name, str) else name))


def files_in(data: object) -> dict[str, dict[str, Any]]:
    """The objects that stand for uploads, by id."""
    return {str(part[STORED_ID]): part for _, part in containers(data) if isinstance(part, dict) and STORED_ID in part}


def refill(target: dict[str, Any], fields: dict[str, Any]) -> None:
    target.clear()
    target.update(fields)


def in_order_of(read: list[Any], stored: list[Any]) -> list[Any]:
    """The item of `stored` that each one of `read` came from, or None. A set has no order, and a validator may sort."""
    objects = [item for item in (*stored, *read) if isinstance(item, dict)]
    plain_fields = [{name for name, part in item.items() if not isinstance(part, dict | list)} for item in objects]
    shared = sorted(set.intersection(*plain_fields)) if plain_fields else []

    def key(item: object) -> str:
        return json.dumps([item[name] for name in shared] if isinstance(item, dict) else None)

    by_key: dict[str, deque[Any]] = defaultdict(deque)
    for item in stored:
        by_key[key(item)].append(item)
    found = [same.popleft() if (same := by_key[key(item)]) else None for item in read]
    # The others read differently from how they are stored, and are taken in their order.
    unmatched = {id(item) for items in by_key.values() for item in items}
    others = (item for item in stored if id(item) in unmatched)
    return [next(others, None) if item is None else item for item in found]
