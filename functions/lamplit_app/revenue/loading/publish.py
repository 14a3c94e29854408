"""Changes the stored revenue in one step, whatever its size, can take that step back, and lets replaced data expire.

An edition is one calendar quarter as one load wrote it. The manifest names each quarter's current edition.

1. `stage` notes each new edition, so that it can be found if the process dies, and writes its parts. It keeps the
   manifest that would name them as a draft. No reader knows of any of this.
2. `publish` swaps the manifest for the draft, on condition that nothing else has. This one transaction is the commit.
3. `sweep` retires the editions that neither the manifest, nor `undo`, nor a draft can still need.

Each commit leaves a receipt. A caller that was interrupted can tell from it what took effect, whatever came after.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from hashlib import sha256
from math import ceil
from typing import NamedTuple
from uuid import uuid4

from lamplit import clock
from lamplit.storage import ConditionFailed, Delete, Item, Put, Table, Update
from lamplit_app.revenue.loading.questions import Answers, LoadError, Progress
from lamplit_app.revenue.store import (
    PART_BYTES,
    Edition,
    Kind,
    Manifest,
    StoredLedger,
    pack_summary,
    partition_of,
    with_fiscal_start,
)
from lamplit_app.revenue.summary import Summary

READERS_GRACE = 3600  # Longer than any function runs, so one that read the old manifest can finish.
DRAFT_SECONDS = 86400
_RECEIPT_SECONDS = 30 * 86400  # As long as a job can live.
_MEMORY_BYTES = 100_000
_NOTE, _DRAFT, _UNDO, _MEMORY = "edition#", "draft#", "undo", "answers"
_PUBLISHED, _UNDONE = "published#", "undone#"


class Outdated(LoadError):
    """The revenue has changed since the preview or the load that was meant."""


class Content(NamedTuple):
    """A calendar quarter, ready to store."""

    lines: bytes
    summary: Summary


class Undoable(NamedTuple):
    """The last load."""

    id: str
    description: str
    """As it was given to `publish`."""


class Books:
    """One organisation's revenue, for whoever changes it."""

    def __init__(self, table: Table, organisation: str | None = None) -> None:
        self.table, self.organisation = table, organisation
        self._pk = partition_of(organisation)

    def ledger(self) -> StoredLedger:
        return StoredLedger(self.table, self.organisation)

    def remembered(self) -> dict[str, str]:
        item = self.table.get(self._pk, _MEMORY)
        return json.loads(item["answers"]) if item else {}

    def stage(
        self, base: Manifest, draft: Manifest, contents: Mapping[str, Content], learned: Answers, progress: Progress
    ) -> str | None:
        """Keep `draft` with these quarters replaced, and return its id. None if it would change nothing."""
        editions = dict(draft.editions)
        for done, (quarter, content) in enumerate(contents.items()):
            progress("Writing", done / len(contents))
            digest = sha256(content.lines + str(sorted(content.summary.days)).encode()).hexdigest()[:32]
            if quarter not in editions or editions[quarter].digest != digest:
                editions[quarter] = self._write(base.version + 1, digest, content)
        # A new answer decides how the team's next file is read, so it too waits to be confirmed.
        if (draft := replace(draft, editions=editions)) == base and learned.items() <= self.remembered().items():
            return None
        load = uuid4().hex
        kept = {"answers": _latest(learned), "expires_at": int(clock.now()) + DRAFT_SECONDS}
        self.table.write(self._put(_DRAFT + load, replace(draft, load=load).attributes() | kept))
        return load

    def publish(self, load: str, by: str = "", description: str = "") -> bool:
        """Store exactly what was previewed, or raise `Outdated`. Return False if that was done before."""
        if (item := self.table.get(self._pk, _DRAFT + load)) is None:
            if self.publisher_of(load) is not None:
                return False
            raise Outdated("This preview has expired. Read the file again.")
        draft, base, remembered = Manifest.of(item), Manifest.read(self.table, self.organisation), self.remembered()
        before = Manifest() if base.sample else base  # A preview counts samples as no data, and so does its undo.
        undo = {"undoes": load, "description": description, "answers": _latest(remembered)}
        try:
            self.table.transact(
                self._receipt(_PUBLISHED + load, by=by),
                draft.in_place_of(draft.version, self.organisation),
                self._put(_UNDO, before.attributes() | undo),
                self._remembering(remembered, json.loads(item["answers"])),
            )
        except ConditionFailed as refusal:
            self.sweep()
            if 0 in refusal.failed:
                return False
            raise Outdated("The revenue has changed since this preview. Read the file again.") from None
        self.sweep()
        return True

    def publisher_of(self, load: str) -> str | None:
        """The `by` of the call that published it, or None if none has."""
        receipt = self.table.get(self._pk, _PUBLISHED + load)
        return receipt["by"] if receipt else None

    def last_load(self) -> Undoable | None:
        """The load that `undo` can take back."""
        now, undo = Manifest.read(self.table, self.organisation), self.table.get(self._pk, _UNDO) or {}
        if now.load and not now.sample and undo.get("undoes") == now.load:
            return Undoable(now.load, undo.get("description", ""))
        return None

    def undo(self, load: str) -> bool:
        """Put back the figures and the answers from before the last load. Return False if that was done before."""
        while True:
            now, undo = Manifest.read(self.table, self.organisation), self.table.get(self._pk, _UNDO) or {}
            if not load == now.load == undo.get("undoes"):
                if self.table.get(self._pk, _UNDONE + load):
                    return False
                raise Outdated("Only the last load can be undone, and only once.")
            # The command of a release that had no undo retires all that the manifest does not name.
            notes = [(self._pk, _NOTE + edition.id) for edition in Manifest.of(undo).editions.values()]
            if len(self.table.get_many(notes)) < len(notes):
                raise Outdated("The figures from before the last load are no longer stored. Load their file again.")
            before = with_fiscal_start(self.table, Manifest.of(undo), now.fiscal_start)
            try:
                self.table.transact(
                    before.in_place_of(now.version, self.organisation),
                    Delete(self._pk, _UNDO),
                    self._receipt(_UNDONE + load),
                    self._put(_MEMORY, {"answers": undo["answers"]}),
                )
            except ConditionFailed:
                continue  # Look at what came first.
            self.sweep()
            return True

    def sweep(self) -> None:
        """Retire what loads replaced, and what those that crashed, lost a race or were never confirmed left behind."""
        # The manifest comes first: an edition that it no longer names is by then in the undo item, or not needed.
        manifest, undo = Manifest.read(self.table, self.organisation), self.table.get(self._pk, _UNDO) or {}
        needed = [manifest, *([Manifest.of(undo)] if "undoes" in undo else [])]
        live = {edition.id for each in needed for edition in each.editions.values()}
        if Manifest.read(self.table, self.organisation).version != manifest.version:
            return  # Whoever changed it sweeps next.
        for note in list(self.table.query(self._pk, prefix=_NOTE)):
            edition = Edition(**json.loads(note["edition"]))
            is_old = note["written_at"] + 2 * DRAFT_SECONDS < clock.now()
            # An edition meant for a later version may belong to a draft that can still be published.
            if edition.id in live or (note["version"] > manifest.version and not is_old):
                continue
            retired = [self._retire(key) for kind in edition.parts for key in edition.keys(kind)]
            # A load that lost the race may still be writing the missing parts, so keep the note until it must be over.
            if all(retired) or is_old:
                self.table.write(Delete(self._pk, note["sk"]))

    def _put(self, sk: str, attributes: Item) -> Put:
        return Put({**attributes, "pk": self._pk, "sk": sk})

    def _receipt(self, sk: str, **attributes: str) -> Put:
        item = {**attributes, "pk": self._pk, "sk": sk, "expires_at": int(clock.now()) + _RECEIPT_SECONDS}
        return Put(item, "attribute_not_exists(#pk)")

    def _remembering(self, remembered: Answers, learned: Answers) -> Put:
        older = {key: answer for key, answer in remembered.items() if key not in learned}
        return self._put(_MEMORY, {"answers": _latest({**older, **learned})})

    def _write(self, version: int, digest: str, content: Content) -> Edition:
        data: dict[Kind, bytes] = {"summary": pack_summary(content.summary), "lines": content.lines}
        edition = Edition(uuid4().hex, digest, {kind: ceil(len(packed) / PART_BYTES) for kind, packed in data.items()})
        note = {"edition": json.dumps(asdict(edition)), "version": version, "written_at": int(clock.now())}
        self.table.write(self._put(_NOTE + edition.id, note))
        for kind, packed in data.items():
            for number, (pk, sk) in enumerate(edition.keys(kind)):
                part = packed[number * PART_BYTES : (number + 1) * PART_BYTES]
                self.table.write(Put({"pk": pk, "sk": sk, "data": part}))
        return edition

    def _retire(self, key: tuple[str, str]) -> bool:
        expiry, values = (
            "SET #expires_at = if_not_exists(#expires_at, :soon)",
            {"soon": int(clock.now()) + READERS_GRACE},
        )
        try:
            self.table.write(Update(*key, expiry, "attribute_exists(#pk)", values))
        except ConditionFailed:
            return False
        return True


def _latest(answers: Answers) -> str:
    """As JSON, without the oldest answers if an item could not hold them all."""
    pairs = list(answers.items())
    while len(text := json.dumps(dict(pairs))) > _MEMORY_BYTES:
        pairs = pairs[len(pairs) // 4 + 1 :]
    return text
