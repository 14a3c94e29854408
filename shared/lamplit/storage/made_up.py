"""Fields that a stored value lacks and a `default_factory` fills, such as an id that a deploy added.

The factory may give something else at each read, so the first read stores what it gave. The version stays.
"""

from collections.abc import Iterator, Set
from typing import Any

from lamplit.storage.renames import SET_ASIDE, copies_in
from lamplit.storage.schemas import fields_of, nodes_in
from lamplit.storage.stored_text import size_of
from lamplit.storage.table import TRANSACTION_BYTES, TRANSACTION_WRITES, ConditionFailed, Table
from lamplit.storage.unknown_fields import in_order_of
from lamplit.storage.writes import Item, Update


def fields_with_a_factory(schema: object) -> Iterator[str]:
    """Their names, at every depth of a pydantic core schema. An empty list or dict is the same each time."""
    for node in nodes_in(schema):
        for name, field in fields_of(node).items():
            if field["schema"].get("default_factory", list) not in (list, dict, set):
                yield name


def fill_in(stored: Any, read: Any, names: Set[str]) -> bool:
    """Copies those fields from `read` to where `stored` lacks them, and returns whether there were any."""
    filled = False
    if isinstance(stored, list) and isinstance(read, list):
        for stored_item, read_item in zip(in_order_of(read, stored), read, strict=True):
            filled |= fill_in(stored_item, read_item, names)
    elif isinstance(stored, dict) and isinstance(read, dict):
        # Later code may have converted a missing field into one that this code does not know.
        prefix = SET_ASIDE if any(name.removeprefix(SET_ASIDE) not in read for name in stored) else ""
        copies = copies_in(stored)
        for name, part in read.items():
            if name in stored or SET_ASIDE + name in stored:
                filled |= fill_in(stored.get(name, stored.get(SET_ASIDE + name)), part, names)
                for copy in copies.get(name, ()):  # Copies that differ would be taken for two fields.
                    stored[copy] = stored[name]
            elif fill_in({}, part, names) if isinstance(part, dict) else name in names:
                stored[prefix + name], filled = part, True
    return filled


def keeping(item: Item, completed: Item) -> Update:
    """Without `fields`, older code knows to look for fields that it must keep."""
    ending = ", #all_names = :all_names REMOVE #fields" if completed["all_names"] else " REMOVE #fields, #all_names"
    values = completed | {"old": item["value"]}
    return Update(item["pk"], item["sk"], f"SET #value = :value{ending}", "#value = :old", values)


def store(table: Table, writes: list[Update]) -> list[Item]:
    """Returns the items that someone else wrote first, as they now stand."""
    overtaken: list[Item] = []
    largest = max(size_of(write.values) for write in writes)
    size = min(TRANSACTION_WRITES, TRANSACTION_BYTES // largest)
    while batch := writes[:size]:
        writes = writes[size:]
        try:
            table.transact(*batch)
        except ConditionFailed as failure:
            overtaken += filter(None, failure.failed.values())
            writes += [write for position, write in enumerate(batch) if position not in failure.failed]
    return overtaken
