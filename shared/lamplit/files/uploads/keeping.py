"""Keeps the uploads of a value that is being saved, or of a job's arguments or checkpoint."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from lamplit.core.refusals import Refusal, WorkEnded
from lamplit.core.sharing import SharedBy
from lamplit.files.uploads.config import ID_PATTERN
from lamplit.files.uploads.holds import Holds, referred_to_in
from lamplit.files.uploads.notes import current_notes
from lamplit.files.uploads.store import Store
from lamplit.files.uploads.upload import Upload, check_ids, check_uploads_in, members_of, side_by_side, uploads_in
from lamplit.storage import Table

_AS_JSON = re.compile(rf'"id": ?"({ID_PATTERN})",\s*"name"')


def follow_a_value(table: Table, pk: str, sk: str, old: str, new: str, shared_by: SharedBy) -> None:
    holds, had, has = Holds(table), referred_to_in(old), referred_to_in(new)
    side_by_side(has - had, lambda upload_id: holds.add(upload_id, pk, sk, shared_by))
    side_by_side(had - has, lambda upload_id: holds.let_go(upload_id, pk, shared_by))


def keep_for_a_job(table: Table, pk: str, sk: str, arguments: bytes, values: object) -> None:
    """`values` are the arguments as the job's tool got them."""
    upload_ids = set(re.findall(f'"({ID_PATTERN})"', arguments.decode()))
    check_ids(upload_ids, partial(_keep, Store(table), pk, sk, _checked_in(values)))


def keep_for_a_checkpoint(table: Table, pk: str, sk: str, checkpoint: object) -> None:
    """Each file costs AWS calls only the first time that a run saves it."""
    notes = current_notes()
    if new := set(_files_in(checkpoint)) - notes.in_the_checkpoint:
        with suppress(WorkEnded):  # The last checkpoint of a cancelled job must still reach its cleanup.
            is_kept = side_by_side(new, partial(_keep, Store(table), pk, sk, _checked_in(checkpoint) | notes.dumped))
            notes.in_the_checkpoint.update(upload_id for upload_id in new if is_kept[upload_id])


def refuse_in_a_signal(payload: object) -> None:
    """Its job may read it days later, and as another user. JSON that only quotes a file, as a webhook's can, passes."""
    if any(uploads_in(payload)) or not current_notes().dumped.isdisjoint(_files_in(payload)):
        raise Refusal(
            "A signal does not keep an Upload. Save it in a collection that the job can read, and send its key.",
            "invalid_arguments",
        )


def _keep(store: Store, pk: str, sk: str, checked: set[str], upload_id: str) -> bool:
    # No file is checked twice: the value that it was read from may be gone, or another team's.
    if upload_id not in checked:
        try:
            store.for_the_caller(upload_id)
        except Refusal:  # It only looks like one of their files.
            return False
    store.holds.add(upload_id, pk, sk, is_job=True)
    return True


def _checked_in(value: object) -> set[str]:
    check_uploads_in(value)
    return {upload.id for upload in uploads_in(value)}


def _files_in(value: object) -> Iterator[str]:
    """The id of each `Upload`, also as a dict or as JSON. A bare id is left out: a job may list thousands as done."""
    match value:
        case Upload():
            yield value.id
        case {"id": str(upload_id), "name": _, "size": _, "content_type": _} if re.fullmatch(ID_PATTERN, upload_id):
            yield upload_id
        case str():
            yield from _AS_JSON.findall(value)
        case _:
            for part in members_of(value):
                yield from _files_in(part)
