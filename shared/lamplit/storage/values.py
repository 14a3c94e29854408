"""Typed values with a version, so that a stale write is a conflict. Collections and view state build on this."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple

from lamplit import clock
from lamplit.core.refusals import Refusal
from lamplit.core.sharing import Team
from lamplit.core.work import current_work
from lamplit.storage import made_up
from lamplit.storage.allowance import SMALLEST_SHARE, Allowance, share_of
from lamplit.storage.attachments import Attachments, may_refer_to_a_file
from lamplit.storage.codec import Codec, Model, Written
from lamplit.storage.fence import transact_while_held, write_while_held
from lamplit.storage.filling import Filler
from lamplit.storage.indexes import has_entries
from lamplit.storage.origins import has_origins, note_origins
from lamplit.storage.stored_text import text_of
from lamplit.storage.table import ConditionFailed, Table, back_off
from lamplit.storage.teams import listing
from lamplit.storage.writes import ABSENT, LIVE, Delete, Item, Put, Write
from lamplit.telemetry.tracebacks import JsonText

_TRIES = 20
_UNCHANGED = f"{LIVE} AND #version = :version"
_SAME_FIELDS_AND_SHARE = "#fields = :fields AND #share = :share"


@dataclass(frozen=True)
class Saved(Generic[Model]):
    key: str
    value: Model
    version: int
    """Pass it back with the next write."""
    changed_by: str | None = field(default=None, compare=False)
    """In a shared collection, the `subject` of the user who wrote it."""
    changed_at: datetime | None = field(default=None, compare=False)


class Conflict(Refusal):
    """The value changed after it was read. `current` is what is stored now, or None when nothing is."""

    def __init__(self, current: Saved[Any] | None, *, was_new: bool = False) -> None:
        changed = "the stored value has changed since it was read. Read it again, then retry."
        super().__init__(f"Not saved: {'there is one already.' if was_new else changed}", "conflict")
        self.current = current


class Address(NamedTuple):
    owner: str
    pk: str
    sk: str
    writer: str | None = None
    team: Team | None = None


class _Overtaken(Exception):
    """A write's item is not the one that was expected. `current` is the one that is there."""

    def __init__(self, current: Item | None) -> None:
        self.current = current


@dataclass(frozen=True)
class Values(Generic[Model]):
    table: Table
    codec: Codec[Model]
    allowance: Allowance
    keep_seconds: int | None = None
    first_version: Callable[[], int] = lambda: 1
    filler: Filler | None = None
    """For values that can have indexes, also while this code declares none."""
    files: Attachments | None = None

    def get(self, at: Address) -> Saved[Model] | None:
        _note_read(at.pk, at.sk)
        if (item := self.table.get(at.pk, at.sk)) is None:
            return None
        saved, completed = self._load(item)
        if completed and (overtaken := made_up.store(self.table, [made_up.keeping(item, completed)])):
            return self.load(overtaken[0])
        return saved

    def put(self, at: Address, value: Model, version: int) -> Saved[Model]:
        """Version 0 says that nothing is stored yet."""
        written = self._encode(value)
        # A value that brings unknown fields along, or may bring or drop a file, cannot be written plainly.
        old = self.table.get(at.pk, at.sk) if version and (self._files or has_origins(value)) else None
        for _ in range(_TRIES):
            if old and old["version"] != version:
                break
            try:
                is_first_try_of_an_edit = version and old is None
                item = (
                    self._write_plainly(at, written, version)
                    if is_first_try_of_an_edit
                    else self._write_over(at, written, old)
                )
            except _Overtaken as overtaken:
                if (old := overtaken.current) is None and version:
                    break
            else:
                return self._saved(item, written.read_back)
        raise Conflict(self.load(old) if old else None, was_new=not version)

    def update(self, at: Address, change: Callable[[Model | None], Model]) -> Saved[Model]:
        _note_read(at.pk, at.sk)
        return self._read_and_write(at, change, keep_unknown=True)

    def replace(self, at: Address, value: Model) -> Saved[Model]:
        """The old value is not parsed, so this also replaces one that no longer fits the model."""
        return self._read_and_write(at, lambda _: value, keep_unknown=False)

    def delete(self, at: Address, version: int | None) -> bool:
        item: Item = {"share": SMALLEST_SHARE}  # A guess that is right for most values, and saves reading them.
        if self._files:
            item = self.table.get(at.pk, at.sk) or item
        while True:
            if self._files:
                self._files.before_write(at.pk, at.sk, item.get("value", ""), "")
            share, entries = item.get("share", 0), item.get("entries")
            has_share = "#share = :share" if share else "attribute_not_exists(#share)"
            condition = f"{LIVE if version is None else _UNCHANGED} AND {has_share} AND {has_entries(entries)}"
            delete = Delete(at.pk, at.sk, condition, {"version": version, "share": share, "entries": entries})
            try:
                transact_while_held(
                    self.table, delete, self.allowance.count(at.owner, -share), *self._reindexing(at, item, {})
                )
            except ConditionFailed as failure:
                if failure.current is None:
                    return False
                item = failure.current
                if version not in (None, item["version"]):
                    raise self._conflict(item) from None
            else:
                return True

    def load(self, item: Item) -> Saved[Model]:
        return self._load(item)[0]

    def _load(self, item: Item) -> tuple[Saved[Model], Item | None]:
        """If this read has made up fields, also gives the attributes that hold the value with them."""
        if work := current_work.get():
            work.recently_read.append((item["sk"], JsonText(item["value"])))
            work.note_read(item["pk"], item["sk"])
        value = self.codec.read(item["sk"], stored := text_of(item))
        is_ours = item.get("fields") == self.codec.fingerprint
        text = None if is_ours else self.codec.with_made_up_fields(stored, value)
        completed = self.codec.attributes_for(text) if text else None
        return self._saved(item | completed if completed else item, value), completed

    def load_all(self, items: Iterable[Item]) -> tuple[list[Saved[Model]], dict[str, str]]:
        """The values that fit the model, and for the key of each other what is wrong with it."""
        values, unreadable, writes, texts = {}, {}, [], []
        for item in items:
            texts.append(JsonText(item["value"]))
            try:
                values[item["sk"]], completed = self._load(item)
            except Refusal as refusal:
                unreadable[item["sk"]] = str(refusal)
            else:
                if completed:
                    writes.append(made_up.keeping(item, completed))
        if work := current_work.get():
            work.last_listed[id(self)] = [*values, *texts]
        for item in made_up.store(self.table, writes) if writes else ():
            with suppress(Refusal):
                values[item["sk"]] = self.load(item)
        return list(values.values()), unreadable

    @property
    def _files(self) -> Attachments | None:
        return self.files if self.files and self.files.are_possible() else None

    def _encode(self, value: Model) -> Written[Model]:
        if self._files:
            self._files.check(value)
        written = self.codec.write(value)
        if self.files and may_refer_to_a_file(written.text):
            self.files.check_references(value, written.text)
        return written

    def _saved(self, item: Item, value: Model) -> Saved[Model]:
        if item.get("fields") != self.codec.fingerprint:  # It may hold fields that a write will have to carry over.
            note_origins(value, text_of(item), owner=item["pk"].split("#")[1])
        changed_at = datetime.fromtimestamp(item["changed_ms"] / 1000, UTC) if "changed_ms" in item else None
        return Saved(item["sk"], value, item["version"], item.get("changed_by"), changed_at)

    def _read_and_write(
        self, at: Address, change: Callable[[Model | None], Model], *, keep_unknown: bool
    ) -> Saved[Model]:
        """Read and write, again after each conflict."""
        attempt = 1
        while True:
            old = self.table.get(at.pk, at.sk)
            saved, completed = self._load(old) if old and keep_unknown else (None, None)
            written = self._encode(change(saved.value if saved else None))
            try:
                item = self._write_over(at, written, old, keep_unknown=keep_unknown, completed=completed)
                return self._saved(item, written.read_back)
            except _Overtaken as overtaken:
                if attempt == _TRIES:
                    raise self._conflict(overtaken.current) from None
            back_off(attempt)
            attempt += 1

    def _write_plainly(self, at: Address, written: Written[Model], version: int) -> Item:
        """The usual save, in one plain write: the item holds no unknown field, and keeps its share and its entries."""
        item = self._item(at, written, written.text, version)
        item |= self._beside_the_value({"version": version})
        condition = f"{_UNCHANGED} AND {_SAME_FIELDS_AND_SHARE} AND {has_entries(item['entries'])}"
        try:
            self._overwrite(Put(item, condition, item | {"version": version}))
        except ConditionFailed as failure:
            _raise_unless_own(failure.current, item)
        return item

    def _overwrite(self, put: Put) -> None:
        """Replace an item that was not read."""
        try:
            write_while_held(self.table, put)
        except ConditionFailed as failure:
            # Told of a conflict, the caller would make its change again, perhaps on top of itself.
            if failure.was_resent and (not failure.current or failure.current["version"] > put.item["version"]):
                message = "This may have been saved, and the value has changed since. Check it before you retry."
                raise Refusal(message, "conflict") from None
            raise

    def _write_over(
        self,
        at: Address,
        written: Written[Model],
        old: Item | None,
        *,
        keep_unknown: bool = True,
        completed: Item | None = None,
    ) -> Item:
        """Replace `old`. DynamoDB recognises a repeated transaction, so a lost reply changes nothing twice."""
        with_unknown, before = written.text, old or {"version": 0}
        if keep_unknown:
            stored = text_of(completed or old) if old and old.get("fields") != self.codec.fingerprint else None
            with_unknown = self.codec.keeping_unknown_fields(at.owner, at.sk, stored, written)
        item = self._item(at, written, with_unknown, before["version"])
        item |= self._beside_the_value(before)
        # A read can add made-up fields without changing the version.
        as_read = "#fields = :fields" if "fields" in before else "#value = :value"
        put = Put(item, f"{_UNCHANGED} AND {as_read} AND {has_entries(old.get('entries'))}" if old else ABSENT, before)
        if self.files and (self._files or may_refer_to_a_file(with_unknown)):  # It may be in an unknown field.
            self.files.before_write(at.pk, at.sk, old["value"] if old else "", with_unknown)
        others = [*self._counting(at, old, item), *self._reindexing(at, before, item)]
        try:
            transact_while_held(self.table, put, *others, *([listing(at.team)] if at.team and not old else []))
        except ConditionFailed as failure:
            if 0 in failure.failed:
                _raise_unless_own(failure.current, item)
            elif self.filler and self._changes_indexes(old) and not self.filler.is_in_force(failure.current):
                self.filler.put_in_force(at.owner)
                raise _Overtaken(old) from None
            else:
                raise self.allowance.refusal() from None
        return item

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

    def _item(self, at: Address, written: Written[Model], with_unknown: str, version: int) -> Item:
        now, text = clock.now(), self.codec.as_stored(with_unknown, written)
        return {
            "pk": at.pk,
            "sk": at.sk,
            **self.codec.attributes_for(text),
            "version": version + 1 if version else self.first_version(),
            "write_id": secrets.token_hex(8),
            "fields": self.codec.fingerprint if with_unknown == written.text else None,
            "share": share_of(len(text.encode())),
            "entries": self.filler and self.filler.indexes.entries(at.sk, written.value),
            "changed_by": at.writer,
            "changed_ms": int(now * 1000),
            "expires_at": int(now) + self.keep_seconds if self.keep_seconds else None,
        }

    def _beside_the_value(self, before: Item) -> Item:
        """More attributes, for a subclass to store. `before` has only the version if the old item was not read."""
        return {}

    def _conflict(self, current: Item | None) -> Conflict:
        return Conflict(self.load(current) if current else None)


def _note_read(pk: str, sk: str) -> None:
    if work := current_work.get():
        work.note_read(pk, sk)


def _raise_unless_own(current: Item | None, written: Item) -> None:
    """When a reply is lost botocore writes again, and meets its own first try."""
    if not current or current["write_id"] != written["write_id"]:
        raise _Overtaken(current) from None
