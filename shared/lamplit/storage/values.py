"""Typed values with a version, so that a stale write is a conflict. Collections and view state build on this."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic

from lamplit.core.refusals import Refusal
from lamplit.core.work import current_work
from lamplit.storage.allowance import SMALLEST_SHARE
from lamplit.storage.attachments import may_refer_to_a_file
from lamplit.storage.completions import completion, store_completions
from lamplit.storage.model_versions import Model, Written
from lamplit.storage.model_versions.made_up_fields import with_made_up_fields
from lamplit.storage.model_versions.origins import has_origins, note_origins
from lamplit.storage.model_versions.unknown_fields import with_unknown_fields
from lamplit.storage.table import back_off
from lamplit.storage.value_writer import Address, Overtaken, ValueWriter
from lamplit.storage.writes import Item
from lamplit.telemetry.tracebacks import JsonText

_TRIES = 20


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


class Values(Generic[Model]):
    def __init__(self, writer: ValueWriter[Model]) -> None:
        self._writer = writer
        self._table = writer.table
        self._codec = writer.codec

    def get(self, at: Address) -> Saved[Model] | None:
        _note_read(at.pk, at.sk)
        item = self._table.get(at.pk, at.sk)
        return self._load(item) if item else None

    def load_all(self, items: Iterable[Item]) -> tuple[list[Saved[Model]], dict[str, str]]:
        """The values that fit the model, and for the key of each other what is wrong with it."""
        values, unreadable, completions, texts = {}, {}, [], []
        for item in items:
            texts.append(JsonText(item["value"]))
            try:
                values[item["sk"]], completed = self._load_and_complete(item)
            except Refusal as refusal:
                unreadable[item["sk"]] = str(refusal)
            else:
                if completed:
                    completions.append(completion(item, completed))
        if work := current_work.get():
            work.last_listed[id(self)] = [*values, *texts]
        for item in store_completions(self._table, completions):
            with suppress(Refusal):
                values[item["sk"]] = self._load(item)
        return list(values.values()), unreadable

    def put(self, at: Address, value: Model, version: int) -> Saved[Model]:
        """Version 0 says that nothing is stored yet."""
        written = self._writer.encode(value)
        # A value that brings unknown fields along, or may bring or drop a file, needs the item that it replaces.
        has_files = self._writer.may_have_files or may_refer_to_a_file(written.text.under_own_names)
        old = self._table.get(at.pk, at.sk) if version and (has_files or has_origins(value)) else None
        for _ in range(_TRIES):
            if old and not self._writer.is_as_read(old, version):
                break
            try:
                if version and old is None:
                    item = self._writer.write_unread(at, written, version)
                else:
                    item = self._writer.write_over(at, self._with_unknown_fields(at, written, old), old)
            except Overtaken as overtaken:
                if (old := overtaken.current) is None and version:
                    break
            else:
                return self._saved(item, written.read_back)
        raise self._conflict(old, was_new=not version)

    def update(self, at: Address, change: Callable[[Model | None], Model]) -> Saved[Model]:
        def changed(old: Item | None) -> Written[Model]:
            saved, completed = self._load_and_complete(old) if old else (None, None)
            written = self._writer.encode(change(saved.value if saved else None))
            return self._with_unknown_fields(at, written, completed or old)

        _note_read(at.pk, at.sk)
        return self._read_and_write(at, changed)

    def replace(self, at: Address, value: Model) -> Saved[Model]:
        """The old value is not parsed, so this also replaces one that no longer fits the model."""
        return self._read_and_write(at, lambda _: self._writer.encode(value))

    def delete(self, at: Address, version: int | None) -> bool:
        expected: Item = {"share": SMALLEST_SHARE}  # A guess that is right for most values, and saves reading them.
        if self._writer.may_have_files:
            expected = self._table.get(at.pk, at.sk) or expected
        while True:
            try:
                self._writer.delete(at, expected, version)
            except Overtaken as overtaken:
                if overtaken.current is None:
                    return False
                expected = overtaken.current
                if version not in (None, expected["version"]):
                    raise self._conflict(expected) from None
            else:
                return True

    def _read_and_write(self, at: Address, successor: Callable[[Item | None], Written[Model]]) -> Saved[Model]:
        """Starts again after each conflict."""
        attempt = 1
        while True:
            written = successor(old := self._table.get(at.pk, at.sk))
            try:
                return self._saved(self._writer.write_over(at, written, old), written.read_back)
            except Overtaken as overtaken:
                if attempt == _TRIES:
                    raise self._conflict(overtaken.current) from None
            back_off(attempt)
            attempt += 1

    def _load(self, item: Item) -> Saved[Model]:
        """Stores what it makes up. Whoever writes first may be older code, which leaves those fields missing."""
        saved, completed = self._load_and_complete(item)
        while completed and (overtaken := store_completions(self._table, [completion(item, completed)])):
            saved, completed = self._load_and_complete(item := overtaken[0])
        return saved

    def _load_and_complete(self, item: Item) -> tuple[Saved[Model], Item | None]:
        """If this read has made up fields, also gives the attributes that hold the value with them."""
        if work := current_work.get():
            work.recently_read.append((item["sk"], JsonText(item["value"])))
            work.note_read(item["pk"], item["sk"])
        if self._has_just_our_fields(item):
            return self._saved(item, self._codec.read(item["sk"], item["value"])), None
        value = self._codec.read(item["sk"], stored := self._codec.text_in(item))
        completed = with_made_up_fields(self._codec, stored, value)
        return self._saved(item | (completed or {}), value), completed

    def _with_unknown_fields(self, at: Address, written: Written[Model], old: Item | None) -> Written[Model]:
        replaced = self._codec.text_in(old) if old and not self._has_just_our_fields(old) else None
        return with_unknown_fields(self._codec, written, replaced, owner=at.owner, key=at.sk)

    def _has_just_our_fields(self, item: Item) -> bool:
        """Whether this version of the model wrote it, and had no unknown field to keep."""
        return item.get("fields") == self._codec.fingerprint

    def _saved(self, item: Item, value: Model) -> Saved[Model]:
        if not self._has_just_our_fields(item):
            note_origins(value, self._codec.text_in(item), owner=item["pk"].split("#")[1])
        changed_at = datetime.fromtimestamp(item["changed_ms"] / 1000, UTC) if "changed_ms" in item else None
        return Saved(item["sk"], value, item["version"], item.get("changed_by"), changed_at)

    def _conflict(self, current: Item | None, *, was_new: bool = False) -> Conflict:
        return Conflict(self._load(current) if current else None, was_new=was_new)


def _note_read(pk: str, sk: str) -> None:
    if work := current_work.get():
        work.note_read(pk, sk)
