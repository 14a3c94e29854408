"""An uploaded file as a user's code gets it."""

import io
import json
import math
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    PrivateAttr,
    SerializationInfo,
    model_serializer,
    model_validator,
)

from lamplit.aws import bucket
from lamplit.core.caller import current_caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, WorkEnded
from lamplit.core.scratch import scratch_folder
from lamplit.files.uploads.config import ID_PATTERN, ID_SCHEMA, MAX_PER_CALL, REQUEST_TOOL
from lamplit.files.uploads.holds import referred_to_in
from lamplit.files.uploads.notes import current_notes
from lamplit.files.uploads.record import Record
from lamplit.files.uploads.store import Store, linkable
from lamplit.storage import Table
from lamplit.storage.attachments import STORED_ID, value_being_read
from lamplit.storage.model_versions.json_data import files_in
from lamplit.storage.round_trip import parts_of

T = TypeVar("T")

_HOW_TO_GET_ONE = f"Get one from {REQUEST_TOOL}. A file's name, address or content will not do."
_AS_ARGUMENT = {**ID_SCHEMA, "description": f"The id of an uploaded file. {_HOW_TO_GET_ONE}"}
_AS_RESULT = {
    "title": "Upload",
    "type": "object",
    "properties": {
        "id": {"type": "string"},
        "name": {"type": "string"},
        "size": {"type": "integer"},
        "content_type": {"type": "string"},
    },
    "required": ["id", "name", "size", "content_type"],
}
_EXTENSION = re.compile(r"(\.\w{1,16}){0,2}$", re.ASCII)
_AT_ONCE = 8


class _About(NamedTuple):
    name: str
    size: int
    content_type: str


class Upload(BaseModel):
    """A file that a user sent. It expires, unless it is saved as part of a value in a collection.

    An argument of this type is sent as an id. In a result it is its id, name, size and content type.
    """

    model_config = ConfigDict(frozen=True)
    __is_upload__ = True  # An app can look for this without importing the class.

    id: str
    _about: _About | None = PrivateAttr(None)
    """Known only once the caller is shown to have access: by a check, or by having read a value that has it."""
    _record: Record | None = PrivateAttr(None)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if added := sorted(cls.model_fields.keys() - {"id"}):
            raise ConfigurationError(
                f"{cls.__name__} would lose {added[0]!r}, because an Upload is sent and stored as the file alone. "
                "Use a model that has this field and one of type Upload."
            )

    @property
    def name(self) -> str:
        """What the user called it, with all that is unsafe in a file name replaced."""
        return self._checked().name

    @property
    def size(self) -> int:
        """In bytes."""
        return self._checked().size

    @property
    def content_type(self) -> str:
        """What the user's browser said, or else what the name suggests. Nothing has checked it against the content."""
        return self._checked().content_type

    def read(self) -> bytes:
        return bucket.read(self._stored().file.key)

    def open(self) -> BinaryIO:
        """A stream that holds little in memory, and cannot seek."""
        return io.BufferedReader(bucket.stream(self._stored().file.key))

    @contextmanager
    def as_path(self) -> Iterator[Path]:
        """A local copy with the same extension, which is deleted when the block ends."""
        extension = _EXTENSION.search(self.name)
        with scratch_folder() as folder:
            path = Path(folder, f"upload{extension[0] if extension else ''}")
            with self.open() as stream, path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            yield path

    def link(self) -> str:
        """A link that downloads the file for whoever has it, for an hour."""
        return linkable(self._stored()).link(current_caller().server_url, math.inf)

    def _checked(self) -> _About:
        if self._about is None:
            self._adopt(Store(Table()).for_the_caller(self.id))
        assert self._about
        return self._about

    def _stored(self) -> Record:
        self._checked()
        self._record = self._record or Store(Table()).get(self.id)
        return self._record

    def _adopt(self, record: Record) -> None:
        self._record, self._about = record, _About(record.name, record.size, record.content_type)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Upload) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @model_validator(mode="wrap")
    @classmethod
    def _from_an_id(cls, given: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        """A result's object is taken too, so that a view can send a value back as it got it."""
        if isinstance(given, cls):
            return given
        upload_id = given.get(STORED_ID, given.get("id")) if isinstance(given, dict) else given
        if not isinstance(upload_id, str) or not re.fullmatch(ID_PATTERN, upload_id):
            raise ValueError(f"this is not the id of an uploaded file. {_HOW_TO_GET_ONE}")
        upload = build({"id": upload_id})
        if stored := value_being_read.get():
            saved = given if isinstance(given, dict) and STORED_ID in given else _as_saved(upload_id, stored)
            upload._about = _About(saved["name"], saved["size"], saved["content_type"])
        return upload

    @model_serializer
    def _with_what_it_is(self, info: SerializationInfo) -> dict[str, Any]:
        try:
            about = self._checked()
        except WorkEnded:  # A cancelled job can check nothing, but its cleanup needs its last checkpoint.
            return {"id": self.id}
        current_notes().dumped.add(self.id)
        return {STORED_ID if info.round_trip else "id": self.id, **about._asdict()}

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return dict(_AS_ARGUMENT if handler.mode == "validation" else _AS_RESULT)


def _as_saved(upload_id: str, stored: str) -> dict[str, Any]:
    """A validator may pass on a stored file by its id."""
    if saved := _files_saved_in(stored).get(upload_id):
        return saved
    raise ValueError("this was not saved as an Upload, so nothing keeps its file. Read it as it was saved.")


@lru_cache(maxsize=1)  # Each of a value's files asks, and there may be thousands.
def _files_saved_in(stored: str) -> dict[str, dict[str, Any]]:
    return files_in(json.loads(stored))


def check_uploads_in(value: object) -> None:
    """Refuses unless each has arrived and is the caller's to use."""
    unchecked = [upload for upload in uploads_in(value) if upload._about is None]
    records = check_ids({upload.id for upload in unchecked}, Store(Table()).for_the_caller)
    for upload in unchecked:
        upload._adopt(records[upload.id])


def check_each_is_kept(value: BaseModel) -> None:
    """The app's own serializer can write an `Upload` so that it reads back, but without the key that keeps its file."""
    upload_ids = {upload.id for upload in uploads_in(value)}
    if upload_ids and upload_ids - referred_to_in(value.model_dump_json(round_trip=True, warnings=False)):
        raise Refusal(
            f"Not saved: {type(value).__name__} leaves out or rewrites an Upload in its JSON, so the file would not be "
            "kept. Give the serializer mode='wrap', and only add to what its handler returns.",
            "invalid_value",
        )


def check_other_references(value: object, text: str) -> None:
    """A dict in `value` can spell a reference in its JSON, which would keep and share the file as an `Upload` does."""
    check_ids(referred_to_in(text) - {upload.id for upload in uploads_in(value)}, Store(Table()).for_the_caller)


def check_ids(upload_ids: set[str], check: Callable[[str], T]) -> dict[str, T]:
    if len(upload_ids) > MAX_PER_CALL:
        raise Refusal(f"That is {len(upload_ids):,} files, and one call takes {MAX_PER_CALL}.", "too_large")
    return side_by_side(upload_ids, check)


def side_by_side(upload_ids: Iterable[str], action: Callable[[str], T]) -> dict[str, T]:
    """Each file takes a few round trips to AWS, and a call may have a hundred."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        started = {each: threads.submit(copy_context().run, action, each) for each in upload_ids}
    return {each: future.result() for each, future in started.items()}


def uploads_in(value: object) -> Iterator[Upload]:
    if isinstance(value, Upload):
        yield value
        return
    for part in members_of(value):
        yield from uploads_in(part)


def members_of(value: object) -> Iterable[object]:
    return value if isinstance(value, set | frozenset | deque) else (parts_of(value) or {}).values()
