"""Gives existing values their index entries, and knows when all of one owner's values have them.

The owner's usage item says which set of indexes is in force. Code with another set, as in a deploy or a rollback, must
change that before it writes, which starts the filling afresh. So an index is never taken for complete when it is not.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from lamplit import clock
from lamplit.core.refusals import Refusal
from lamplit.storage.allowance import Allowance
from lamplit.storage.completions import completion
from lamplit.storage.indexes import MAX_INDEXES, UNREADABLE, Indexes, has_entries
from lamplit.storage.model_versions import Codec
from lamplit.storage.model_versions.made_up_fields import with_made_up_fields
from lamplit.storage.model_versions.stored_text import size_of
from lamplit.storage.table import TRANSACTION_BYTES, TRANSACTION_WRITES, ConditionFailed, Table
from lamplit.storage.writes import Check, Item, Update, Write

UNFILLED = "indexes#unfilled"
"""The part of the `due` index from which the sweep goes on filling."""

_PAGE_VALUES = 200
_UNREADABLE_TRIED = 20
_WRITES_OF_A_VALUE = 1 + 2 * MAX_INDEXES
_SAME_FILLING = "#filling = :filling"


def partition_of(owner: str, collection: str) -> str:
    return f"collection#{owner}#{collection}"


@dataclass(frozen=True)
class Filler:
    table: Table
    collection: str
    codec: Codec[Any]
    indexes: Indexes
    allowance: Allowance

    def guarding(self, count: Update) -> Update:
        """A write to the usage item that also fails unless this code's indexes are the ones in force."""
        in_force = "#indexes = :indexes" if self.indexes.signature else "attribute_not_exists(#indexes)"
        condition = f"({count.condition}) AND {in_force}" if count.condition else in_force
        return replace(count, condition=condition, values=count.values | {"indexes": self.indexes.signature})

    def is_in_force(self, usage: Item | None) -> bool:
        return (usage or {}).get("indexes") == self.indexes.signature

    def put_in_force(self, owner: str) -> Item | None:
        """Returns the usage item. One page is filled at once, which for a new collection is all of it."""
        pk, sk = self.allowance.key(owner)
        if self.indexes.signature is None:
            return self.table.write(Update(pk, sk, "REMOVE #indexes, #filling, #filled_to, #due_shard, #due_at"))
        start = "SET #indexes = :indexes, #filling = :filling, #due_shard = :shard, #due_at = :now REMOVE #filled_to"
        values = {"indexes": self.indexes.signature, "filling": secrets.token_hex(8), "shard": UNFILLED}
        try:
            usage = self.table.write(
                Update(pk, sk, start, "attribute_not_exists(#indexes) OR #indexes <> :indexes", values)
            )
        except ConditionFailed as someone_was_first:
            return someone_was_first.current
        return self._fill_a_page(owner, usage or {})

    def fill(self, owner: str, seconds: float) -> Item | None:
        """The usage item once the indexes are complete, or None if that takes longer than `seconds`."""
        usage = self.table.get(*self.allowance.key(owner))
        usage = self._fill_for(seconds, owner, usage if self.is_in_force(usage) else self.put_in_force(owner))
        return usage if self.is_complete(usage) else None

    def go_on(self, owner: str, seconds: float) -> bool:
        """Continue a filling of these same indexes, if there is one. Returns whether more is left."""
        return self._is_under_way(self._fill_for(seconds, owner, self.table.get(*self.allowance.key(owner))))

    def is_complete(self, usage: Item | None) -> bool:
        return self.is_in_force(usage) and not self._is_under_way(usage)

    def some_unreadable(self, owner: str) -> list[Item]:
        """A few values that had to be left out of the indexes, if any are. Those that fit by now are put in."""
        partition, left_out = partition_of(owner, self.collection), self.indexes.partition(owner, UNREADABLE)
        after = None
        while entries := list(self.table.query(left_out, after=after, limit=_UNREADABLE_TRIED)):
            if unreadable := self.reindex(owner, self.table.get_many((partition, it["key"]) for it in entries)):
                return unreadable
            after = entries[-1]["sk"]
        return []

    def _is_under_way(self, usage: Item | None) -> bool:
        return self.is_in_force(usage) and "filling" in (usage or {})

    def _fill_for(self, seconds: float, owner: str, usage: Item | None) -> Item | None:
        stop_at = time.monotonic() + seconds
        while usage and self._is_under_way(usage) and time.monotonic() < stop_at:
            usage = self._fill_a_page(owner, usage)
        return usage

    def _fill_a_page(self, owner: str, usage: Item) -> Item | None:
        partition = partition_of(owner, self.collection)
        items = list(self.table.query(partition, after=usage.get("filled_to"), limit=_PAGE_VALUES))
        changes = ["#has_unreadable = :yes"] if self.reindex(owner, items) else []
        if is_last := len(items) < _PAGE_VALUES:
            ending = "REMOVE #filling, #filled_to, #due_shard, #due_at"
        else:
            ending, changes = "", [*changes, "#filled_to = :key", "#due_at = :now"]
        expression = f"SET {', '.join(changes)} {ending}" if changes else ending
        values = {"filling": usage["filling"], "yes": True, "key": None if is_last else items[-1]["sk"]}
        try:
            return self.table.write(Update(*self.allowance.key(owner), expression, _SAME_FILLING, values))
        except ConditionFailed as overtaken:
            return overtaken.current

    def reindex(self, owner: str, items: list[Item]) -> list[Item]:
        """Brings each item's entries up to date, and returns those that do not fit the model."""
        unreadable: list[Item] = []
        pending = list(items)
        in_force = Check(*self.allowance.key(owner), "#indexes = :indexes", {"indexes": self.indexes.signature})
        while pending:
            batch: list[Item] = []
            writes: list[Write] = []
            size = 0
            while pending and len(writes) + _WRITES_OF_A_VALUE < TRANSACTION_WRITES and size <= TRANSACTION_BYTES:
                item, value = pending.pop(), None
                with suppress(Refusal):
                    value = self.codec.read(item["sk"], self.codec.text_in(item))
                if value is None:
                    unreadable.append(item)
                if (entries := self.indexes.entries(item["sk"], value)) != item.get("entries"):
                    batch.append(item)
                    writes += self._reindexing(owner, item, value, entries)
                    size += size_of(item)
            try:
                if writes:
                    self.table.transact(in_force, *writes)
            except ConditionFailed as failure:
                if 0 in failure.failed:  # Code with other indexes has taken over, and this must not undo its work.
                    break
                # One of the values has just been changed.
                pending += self.table.get_many((item["pk"], item["sk"]) for item in batch)
        return unreadable

    def _reindexing(self, owner: str, item: Item, value: BaseModel | None, entries: str | None) -> list[Write]:
        """The version stays. So does the value, but for made-up fields, which it must keep as they were indexed."""
        old = item.get("entries")
        unchanged = f"#version = :version AND {has_entries(old)}"
        values = {"version": item["version"], "entries": old, "new": entries}
        note = Update(item["pk"], item["sk"], "SET #entries = :new", unchanged, values)
        if value and (completed := with_made_up_fields(self.codec, self.codec.text_in(item), value)):
            keep = completion(item, completed)
            both = keep.expression.replace("SET", f"{note.expression},")
            note = Update(note.pk, note.sk, both, f"{unchanged} AND {keep.condition}", values | keep.values)
        return [note, *self.indexes.writes(owner, item["sk"], old, entries)]


def unfilled(table: Table) -> list[tuple[str, str]]:
    """The owner and collection of each filling that is under way, the longest neglected first."""
    found = table.due(UNFILLED, int(clock.now()), limit=1000)
    return [(keys["pk"].removeprefix("usage#"), keys["sk"].removeprefix("collection#")) for keys in found]
