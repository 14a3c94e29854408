"""A person's uploads. One that a team or someone else keeps is theirs to keep, and only loses its uploader's name."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from lamplit.files.uploads.holds import Holds
from lamplit.files.uploads.record import FILE, Record
from lamplit.files.uploads.sweep import Sweep
from lamplit.people.archive import Archive
from lamplit.people.holdings import Holdings
from lamplit.storage import Delete, Item, Update


class TheirUploads:
    """Each method takes an item that names the person: an upload of theirs, or their hold on anyone's."""

    def __init__(self, holdings: Holdings) -> None:
        self._resources = holdings.resources
        self._table = holdings.resources.table
        self._holds = Holds(self._table)
        self._key = holdings.user.key
        self._exported: set[str] = set()

    def export(self, item: Item, archive: Archive) -> None:
        upload = self._upload_of(item)
        if upload is None or not upload.attempt or upload.id in self._exported:
            return
        holds = list(self._holds_on(upload))
        keepers = {hold["owner"] for hold in holds}
        # A job of theirs may only be working on a colleague's file, which does not make it theirs.
        savers = {hold["owner"] for hold in holds if not hold["is_job"]}
        if upload.owner != self._key and self._key not in savers:
            return
        self._exported.add(upload.id)
        about: dict[str, Any] = {name: getattr(upload, name) for name in ("id", "name", "size", "content_type")}
        if keepers and self._key not in keepers:
            about["kept_by_others"] = True
        else:
            s3 = self._resources.s3
            with suppress(s3.exceptions.NoSuchKey):  # It never arrived.
                stored = s3.get_object(Bucket=self._resources.bucket, Key=upload.key or upload.incoming_key)
                with closing(stored["Body"]) as body:
                    archive.add_stream(("uploads", upload.id, upload.name), body)
        archive.append(("uploads.json",), about)

    def erase(self, item: Item) -> None:
        """Raises `ConditionFailed` if someone used the upload meanwhile."""
        if item["sk"] != FILE:
            self._holds.release(item["pk"])
            self._table.write(Delete(item["pk"], item["sk"]))
        elif upload := self._upload_of(item):
            if any(hold["owner"] != self._key for hold in self._holds_on(upload)):
                self._holds.release(upload.pk)
                self._table.write(Update(upload.pk, FILE, "REMOVE #owner", "attribute_exists(#pk)"))
            else:
                Sweep(self._table, self._delete_all).remove(upload, refund=False)

    def _upload_of(self, item: Item) -> Record | None:
        current = self._table.get(item["pk"], FILE)
        return Record.in_item(current) if current else None

    def _holds_on(self, upload: Record) -> Iterator[Item]:
        return self._holds.in_force(upload, self._holds.of(upload))

    def _delete_all(self, prefix: str, _: str | None) -> None:
        for key in self._resources.keys_under(prefix):
            self._resources.s3.delete_object(Bucket=self._resources.bucket, Key=key)
