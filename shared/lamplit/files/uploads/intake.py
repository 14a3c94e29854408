"""Hands out the signed forms with which a browser sends one file of one size to the bucket."""

from dataclasses import replace

from pydantic import BaseModel

from lamplit.aws import bucket
from lamplit.core.refusals import Refusal
from lamplit.files.file import MEDIA_TYPE, File
from lamplit.files.uploads.config import MEGABYTE, SMALLEST_CHARGE, UploadConfig
from lamplit.files.uploads.record import FILE, FORM_SECONDS, Record
from lamplit.files.uploads.store import IS_THE_OPEN_ATTEMPT
from lamplit.storage import ConditionFailed, Put, Table, Update, Write
from lamplit.storage.allowance import Allowance

_NEW_ATTEMPT = "SET #attempt = :next, #charged = :charged, #name = :name, #content_type = :content_type, #size = :size"


class Form(BaseModel):
    """POST `fields`, and then the file as "file", to `url` as multipart/form-data."""

    url: str
    fields: dict[str, str]


def allowance(config: UploadConfig) -> Allowance:
    return Allowance("uploads", "your uploaded files", config.user_bytes)


class Intake:
    def __init__(self, table: Table, config: UploadConfig) -> None:
        self._table = table
        self._config = config
        self._allowance = allowance(config)

    def begin(self, owner: str, name: str, size: int, content_type: str) -> Record:
        blank = Record.new(owner)
        upload = self._describing(blank, name, size, content_type)
        self._charge(blank, upload, Put(upload.item()))
        return upload

    def begin_with_a_page(self, owner: str) -> Record:
        blank = Record.new(owner, has_page=True)
        upload = replace(blank, charged=SMALLEST_CHARGE)
        self._charge(blank, upload, Put(upload.item()))
        return upload

    def attempt(self, before: Record, name: str, size: int, content_type: str) -> Record:
        """Says which file a page will send. Raises `ConditionFailed` if another tab was quicker."""
        upload = self._describing(before, name, size, content_type)
        values = upload.item() | {"attempt": before.attempt, "next": upload.attempt}
        self._charge(before, upload, Update(upload.pk, FILE, _NEW_ATTEMPT, IS_THE_OPEN_ATTEMPT, values))
        return upload

    def withdraw(self, upload: Record, attempt: int) -> None:
        """Moves on to an attempt that has no form. Raises `ConditionFailed` if this one is no longer open."""
        values = {"attempt": attempt, "next": attempt + 1}
        self._table.write(Update(upload.pk, FILE, "SET #attempt = :next", IS_THE_OPEN_ATTEMPT, values))

    def _describing(self, upload: Record, name: str, size: int, content_type: str) -> Record:
        """An earlier attempt's form still works, so its bytes stay charged until the sweep has tidied up."""
        if size > (limit := self._config.max_bytes):
            raise Refusal(f"That file has {size:,} bytes, and the limit is {in_words(limit)}.", "too_large")
        claimed_type = content_type.partition(";")[0].strip().lower()
        file = File(b"", name, claimed_type if MEDIA_TYPE.fullmatch(claimed_type) else None)
        charged = max(size, SMALLEST_CHARGE) + (upload.charged if upload.attempt else 0)
        return replace(
            upload,
            attempt=upload.attempt + 1,
            charged=charged,
            name=file.name,
            content_type=file.content_type,
            size=size,
        )

    def _charge(self, before: Record, after: Record, write: Write) -> None:
        assert after.owner
        try:
            self._table.transact(write, self._allowance.claim(after.owner, after.charged - before.charged))
        except ConditionFailed as failure:
            if 0 in failure.failed:
                raise
            raise Refusal(
                f"Not uploaded: your files can take {in_words(self._config.user_bytes)} in all. Delete something that "
                "has one, or wait a day for unused uploads to expire.",
                "storage_full",
            ) from None


def form_for(upload: Record) -> Form:
    return Form(**bucket.signed_form(upload.incoming_key, upload.size, FORM_SECONDS))


def in_words(limit: int) -> str:
    return f"{limit:,} bytes" if limit % MEGABYTE else f"{limit // MEGABYTE:,} MB"
