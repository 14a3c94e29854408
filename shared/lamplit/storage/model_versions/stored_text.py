"""Where an item holds its value's JSON.

That is `value`, with each renamed field under all of its names. But the first release hands `value` to the model as it
is, and a model may refuse its older names. `value` then goes without them, and `older_names` says how to add them: it
has the renamed fields of each dict and list in turn, as compressed JSON. That release ignores it, and drops it.
"""

import zlib
from typing import NamedTuple

from pydantic_core import from_json, to_json

from lamplit.storage.model_versions.json_data import compact, containers
from lamplit.storage.model_versions.layout import Layout
from lamplit.storage.model_versions.renames import add_older_names
from lamplit.storage.writes import Item


class StoredText(NamedTuple):
    under_own_names: str
    under_all_names: str


def with_older_names_inside(text: StoredText) -> Item:
    return {"value": text.under_all_names, "older_names": None}


def with_older_names_apart(text: StoredText, layout: Layout) -> Item:
    data = from_json(text.under_own_names)
    renamed = {id(target): fields for target, fields in layout.renamed_in(data)}
    older_names = [renamed.get(id(part), []) for _, part in containers(data)]
    return {"value": text.under_own_names, "older_names": zlib.compress(to_json(older_names))}


def text_of(item: Item) -> str:
    """Under all names, wherever they are kept."""
    if not item.get("older_names"):
        return str(item["value"])
    data, older_names = from_json(item["value"]), from_json(zlib.decompress(item["older_names"]))
    for (_, part), renamed in zip(list(containers(data)), older_names, strict=True):
        add_older_names(part, renamed)
    return compact(data)


def size_of(item: Item) -> int:
    return len(item["value"].encode()) + len(item.get("older_names") or b"")
