"""Keeps the uploads of a value that is being saved, or of a job's arguments or checkpoint."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lamplit.core.refusals import Refusal, WorkEnded
from lamplit.core.sharing import SharedBy
from lamplit.core.work import current_work, outside_work
from lamplit.files.uploads.config import ID_PATTERN
from lamplit.files.uploads.holds import Holds, UnknownUpload, referred_to_in
from lamplit.files.uploads.notes import current_notes
from lamplit.files.uploads.store import Store
from lamplit.files.uploads.upload import Upload, check_ids, check_uploads_in, members_of, side_by_side, uploads_in
from lamplit.storage import Table
from lamplit.storage.attachments import STORED_ID

_AS_JSON = re.compile(rf'"(?:id|{re.escape(STORED_ID)})": ?"({ID_PATTERN})",\s*"name"')


def follow_a_value(table: Table, pk: str, sk: str, old: str, new: str, shared_by: SharedBy) -> None:
    holds, had, has = Holds(table), referred_to_in(old), referred_to_in(new)
    side_by_side(has - had, lambda upload_id: holds.add(upload_id, pk, sk, shared_by))
    side_by_side(had - has, lambda upload_id: holds.let_go(upload_id, pk, shared_by))


def keep_for_a_job(table: Table, pk: str, sk: str, arguments: bytes, values: object) -> None:
    """`values` are the arguments as the job's tool got them."""
    store, checked = Store(table), _checked_in(values)

    def keep(upload_id: str) -> None:
        if _may_keep(store, checked, upload_id):
            store.holds.add(upload_id, pk, sk, is_job=True)

    # A validator or a default can give a file whose id the stored text does not have on its own.
    check_ids(checked.union(re.findall(f'"({ID_PATTERN})"', arguments.decode())), keep)


def keep_for_a_checkpoint(table: Table, pk: str, sk: str, checkpoint: object) -> None:
    """Each file costs AWS calls only the first time that a run saves it."""
    notes, work = current_notes(), current_work.get()
    new = set(_files_in(checkpoint)) - notes.in_the_checkpoint
    if not new or (work and work.whole.has_ended):
        return
    store, checked = Store(table), set(notes.dumped)
    with suppress(WorkEnded):  # The last checkpoint of a cancelled job must still reach its cleanup.
        checked |= _checked_in(checkpoint)

    def keep(upload_id: str) -> None:
        if _may_keep(store, checked, upload_id):
            with outside_work(), suppress(UnknownUpload):  # That cleanup may need the file too, if it still exists.
                store.holds.add(upload_id, pk, sk, is_job=True)
            notes.in_the_checkpoint.add(upload_id)

    side_by_side(new, keep)


def refuse_in_a_signal(payload: object) -> None:
    """Its job may read it days later, and as another user. JSON that only quotes a file, as a webhook's can, passes."""
    if any(uploads_in(payload)) or not current_notes().dumped.isdisjoint(_files_in(payload)):
        raise Refusal(
            "A signal does not keep an Upload. Save it in a collection that the job can read, and send its key.",
            "invalid_arguments",
        )


def _may_keep(store: Store, checked: set[str], upload_id: str) -> bool:
    # No file is checked twice: the value that it was read from may be gone, or another team's.
    if upload_id not in checked:
        try:
            store.for_the_caller(upload_id)
        except Refusal:  # It only looks like one of their files.
            return False
    return True


def _checked_in(value: object) -> set[str]:
    check_uploads_in(value)
    return {upload.id for upload in uploads_in(value)}


def _files_in(value: object) -> Iterator[str]:
    """The id of each `Upload`, also as a dict or as JSON. A bare id is left out: a job may list thousands as done."""
    match value:
        case Upload():
            yield value.id
        case {"name": _, "size": _, "content_type": _, **rest} if re.fullmatch(
            ID_PATTERN, upload_id := str(rest.get(STORED_ID, rest.get("id")))
        ):
            yield upload_id
        case str():
            yield from _AS_JSON.findall(value)
        case _:
            for part in members_of(value):
                yield from _files_in(part)
