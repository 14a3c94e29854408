"""What the files that a stored value refers to need to hear from storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from pydantic import BaseModel

STORED_ID = "$upload"
"""The key of an upload's id in a stored value. No model's own field has this name, but a dict's key can."""

FILE_MARK = f'"{STORED_ID}"'
"""JSON without this refers to no file."""

value_being_read: ContextVar[str] = ContextVar("lamplit.value_being_read", default="")
"""What a stored value says of a file was checked when it was saved. What any other JSON says is only a claim."""


class Attachments(Protocol):
    """The files of one collection's values."""

    def are_possible(self) -> bool:
        """Whether the model has a place for one."""

    def check(self, value: BaseModel) -> None:
        """Refuse a value with a file that is not the caller's to use."""

    def check_references(self, value: BaseModel, text: str) -> None:
        """The same for a file that `text`, the value's JSON, refers to in any other way."""

    def before_write(self, pk: str, sk: str, old: str, new: str) -> None:
        """The item's JSON is about to change, or that is about to be tried. A missing value is empty text."""


def may_refer_to_a_file(text: str) -> bool:
    return FILE_MARK in text


@contextmanager
def reading_stored(text: str) -> Iterator[None]:
    token = value_being_read.set(text)
    try:
        yield
    finally:
        value_being_read.reset(token)
