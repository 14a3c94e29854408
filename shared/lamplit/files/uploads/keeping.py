"""Keeps the uploads of a value that is being saved, or of a job's arguments or checkpoint."""

import re

from lamplit.core.refusals import Refusal
from lamplit.core.sharing import SharedBy
from lamplit.files.uploads.config import ID_PATTERN
from lamplit.files.uploads.holds import Holds, referred_to_in
from lamplit.files.uploads.record import PARTITION, locator_of
from lamplit.files.uploads.store import Store
from lamplit.files.uploads.upload import check_ids, check_uploads_in, side_by_side, uploads_in
from lamplit.storage import Table


def follow_a_value(table: Table, pk: str, sk: str, old: str, new: str, shared_by: SharedBy) -> None:
    holds, had, has = Holds(table), referred_to_in(old), referred_to_in(new)
    side_by_side(has - had, lambda upload_id: holds.add(upload_id, pk, sk, shared_by))
    side_by_side(had - has, lambda upload_id: holds.release(PARTITION + locator_of(upload_id)))


def keep_for_a_job(table: Table, pk: str, sk: str, arguments: bytes, values: object) -> None:
    """`values` are the arguments as the job's tool got them."""
    check_uploads_in(values)
    store, checked = Store(table), {upload.id for upload in uploads_in(values)}

    def keep(upload_id: str) -> None:
        # An `Upload` is not checked again: the value that it was read from may be gone, or another team's.
        if upload_id not in checked:
            try:
                store.for_the_caller(upload_id)
            except Refusal:  # It is other text, which only looks like an id.
                return
        store.holds.add(upload_id, pk, sk, is_job=True)

    check_ids(set(re.findall(f'"({ID_PATTERN})"', arguments.decode())), keep)


def keep_for_a_checkpoint(table: Table, pk: str, sk: str, checkpoint: object) -> None:
    """Each file costs a write only the first time that a run saves it."""
    new = [upload for upload in uploads_in(checkpoint) if upload._in_the_checkpoint_of != sk]
    check_uploads_in(new)
    side_by_side({upload.id for upload in new}, lambda upload_id: Holds(table).add(upload_id, pk, sk, is_job=True))
    for upload in new:
        upload._in_the_checkpoint_of = sk
