"""The conditional writes behind `Values`: the item, and its share of the allowance, its index entries and its files."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple

from lamplit import clock
from lamplit.core.refusals import Refusal
from lamplit.core.sharing import Team
from lamplit.storage.allowance import Allowance, share_of
from lamplit.storage.attachments import FILE_MARK, Attachments, may_refer_to_a_file
from lamplit.storage.fence import transact_while_held, write_while_held
from lamplit.storage.filling import Filler
from lamplit.storage.indexes import has_entries
from lamplit.storage.model_versions import Codec, Model, Written
from lamplit.storage.table import ConditionFailed, Table
from lamplit.storage.teams import listing
from lamplit.storage.writes import ABSENT, LIVE, Delete, Item, Put, Write

_UNCHANGED = f"{LIVE} AND #version = :version"
_SAME_FIELDS_AND_SHARE = "#fields = :fields AND #share = :share"
_HAS_NO_FILE = "NOT contains(#value, :file_mark)"


class Address(NamedTuple):
    owner: str
    pk: str
    sk: str
    changed_by: str | None = None
    team: Team | None = None


class Overtaken(Exception):
    """A write's item is not the one that was expected. `current` is the one that is there."""

    def __init__(self, current: Item | None) -> None:
        self.current = current


@dataclass(frozen=True)
class ValueWriter(Generic[Model]):
    """Each write is tried once, and raises `Overtaken` if it should be tried again or given up."""

    table: Table
    codec: Codec[Model]
    allowance: Allowance
    keep_seconds: int | None = None
    first_version: Callable[[], int] = lambda: 1
    filler: Filler | None = None
    """For values that can have indexes, also while this code declares none."""
    files: Attachments | None = None

    @property
    def may_have_files(self) -> bool:
        return bool(self.files and self.files.are_possible())

    def encode(self, value: Model) -> Written[Model]:
        """Refuses a value that cannot be stored, or that has a file which is not the caller's."""
        if self.files and self.may_have_files:
            self.files.check(value)
        written = self.codec.write(value)
        if self.files and may_refer_to_a_file(text := written.text.under_own_names):
            self.files.check_references(value, text)
        return written

    def is_as_read(self, item: Item, version: int) -> bool:
        """Whether `item` is the one that the caller read at `version`."""
        return bool(item["version"] == version)

    def write_unread(self, at: Address, written: Written[Model], version: int) -> Item:
        """The usual save, in one write: the item has no unknown field or file, and keeps its share and entries."""
        item = self._item(at, written, {"version": version})
        condition = f"{_UNCHANGED} AND {_SAME_FIELDS_AND_SHARE} AND {has_entries(item['entries'])} AND {_HAS_NO_FILE}"
        try:
            self._send_unread(Put(item, condition, item | {"version": version, "file_mark": FILE_MARK}))
        except ConditionFailed as failure:
            _raise_unless_own(failure.current, item)
        return item

    def write_over(self, at: Address, written: Written[Model], old: Item | None) -> Item:
        """Replace `old`. DynamoDB recognises a repeated transaction, so a lost reply changes nothing twice."""
        before = old or {"version": 0}
        item = self._item(at, written, before)
        self._follow_files(at, before.get("value", ""), written.text.under_own_names)
        put = Put(item, _is_still(old) if old else ABSENT, before)
        others = [*self._counting(at, old, item), *self._reindexing(at, before, item)]
        try:
            transact_while_held(self.table, put, *others, *([listing(at.team)] if at.team and not old else []))
        except ConditionFailed as failure:
            if 0 in failure.failed:
                _raise_unless_own(failure.current, item)
            elif self.filler and self._changes_indexes(old) and not self.filler.is_in_force(failure.current):
                self.filler.put_in_force(at.owner)
                raise Overtaken(old) from None
            else:
                raise self.allowance.refusal() from None
        return item

    def delete(self, at: Address, expected: Item, version: int | None) -> None:
        """Delete the item if it has the share and the entries of `expected`, and `version` if that is given."""
        self._follow_files(at, text := expected.get("value", ""), "")
        share, entries = expected.get("share", 0), expected.get("entries")
        has_share = "#share = :share" if share else "attribute_not_exists(#share)"
        condition = f"{LIVE if version is None else _UNCHANGED} AND {has_share} AND {has_entries(entries)}"
        if not may_refer_to_a_file(text):
            condition += f" AND {_HAS_NO_FILE}"
        values = {"version": version, "share": share, "entries": entries, "file_mark": FILE_MARK}
        delete = Delete(at.pk, at.sk, condition, values)
        others = [self.allowance.count(at.owner, -share), *self._reindexing(at, expected, {})]
        try:
            transact_while_held(self.table, delete, *others)
        except ConditionFailed as failure:
            raise Overtaken(failure.current) from None

    def _follow_files(self, at: Address, old: str, new: str) -> None:
        """This goes by the text and not by the model, because a file may be in a field of another version."""
        if self.files and (may_refer_to_a_file(old) or may_refer_to_a_file(new)):
            self.files.before_write(at.pk, at.sk, old, new)

    def _item(self, at: Address, written: Written[Model], before: Item) -> Item:
        """`before` has only the version if the old item was not read."""
        now = clock.now()
        return {
            "pk": at.pk,
            "sk": at.sk,
            **self.codec.attributes_for(written.text),
            "version": before["version"] + 1 if before["version"] else self.first_version(),
            "write_id": secrets.token_hex(8),
            "fields": None if written.has_unknown_fields else self.codec.fingerprint,
            "share": share_of(len(written.text.under_all_names.encode())),
            "entries": self.filler and self.filler.indexes.entries(at.sk, written.value),
            "changed_by": at.changed_by,
            "changed_ms": int(now * 1000),
            "expires_at": int(now) + self.keep_seconds if self.keep_seconds else None,
        }

    def _send_unread(self, put: Put) -> None:
        try:
            write_while_held(self.table, put)
        except ConditionFailed as failure:
            # Told of a conflict, the caller would make its change again, perhaps on top of itself.
            if failure.was_resent and (not failure.current or failure.current["version"] > put.item["version"]):
                message = "This may have been saved, and the value has changed since. Check it before you retry."
                raise Refusal(message, "conflict") from None
            raise

    def _counting(self, at: Address, old: Item | None, item: Item) -> list[Write]:
        growth = item["share"] - (old or {}).get("share", 0)
        if self.filler and self._changes_indexes(old):
            return [self.filler.guarding(self.allowance.claim(at.owner, growth))]
        return [self.allowance.claim(at.owner, growth)] if growth else []

    def _changes_indexes(self, old: Item | None) -> bool:
        """Whether this write would leave a value out of indexes that other code has filled."""
        return old is None or not (self.filler and self.filler.indexes.are_ours(old))

    def _reindexing(self, at: Address, before: Item, after: Item) -> list[Write]:
        if self.filler is None:
            return []
        return self.filler.indexes.writes(at.owner, at.sk, before.get("entries"), after.get("entries"))


def _is_still(old: Item) -> str:
    """A read can add made-up fields or index entries without changing the version."""
    has_its_value = "#fields = :fields" if "fields" in old else "#value = :value"
    return f"{_UNCHANGED} AND {has_its_value} AND {has_entries(old.get('entries'))}"


def _raise_unless_own(current: Item | None, written: Item) -> None:
    """When a reply is lost botocore writes again, and meets its own first try."""
    if not current or current["write_id"] != written["write_id"]:
        raise Overtaken(current) from None
