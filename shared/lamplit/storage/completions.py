"""Stores values again with the fields that a read has made up for them. Their versions stay."""

from lamplit.storage.model_versions.stored_text import size_of
from lamplit.storage.table import TRANSACTION_BYTES, TRANSACTION_WRITES, ConditionFailed, Table
from lamplit.storage.writes import Item, Update


def completion(item: Item, attributes: Item) -> Update:
    """It removes `fields`, so that older code knows to look for fields that it must keep."""
    change = "SET " + ", ".join(f"#{name} = :{name}" for name, it in attributes.items() if it is not None)
    change += " REMOVE #fields" if attributes["older_names"] else " REMOVE #fields, #older_names"
    return Update(item["pk"], item["sk"], change, "#value = :old", attributes | {"old": item["value"]})


def store_completions(table: Table, writes: list[Update]) -> list[Item]:
    """Returns the items that someone else wrote first, as they now stand."""
    overtaken: list[Item] = []
    largest = max((size_of(write.values) for write in writes), default=1)
    size = min(TRANSACTION_WRITES, TRANSACTION_BYTES // largest)
    while batch := writes[:size]:
        writes = writes[size:]
        try:
            table.transact(*batch)
        except ConditionFailed as failure:
            overtaken += filter(None, failure.failed.values())
            writes += [write for position, write in enumerate(batch) if position not in failure.failed]
    return overtaken
