"""Where an item holds its value's JSON.

The first release hands `value` to the model as it is, and a model may refuse the older names of its renamed fields.
The text that has them is then kept in `all_names`, which that release ignores and drops.
"""

import zlib

from lamplit.storage.writes import Item

MAX_BYTES = 370_000
"""The room that the item's other attributes leave."""


def attributes_for(text: str, under_one_name: str | None) -> Item:
    if under_one_name is not None:
        apart = {"value": under_one_name, "all_names": zlib.compress(text.encode(), level=1)}
        if size_of(apart) <= MAX_BYTES:
            return apart
    return {"value": text, "all_names": None}


def text_of(item: Item) -> str:
    return zlib.decompress(item["all_names"]).decode() if item.get("all_names") else str(item["value"])


def size_of(item: Item) -> int:
    return len(item["value"].encode()) + len(item.get("all_names") or b"")
