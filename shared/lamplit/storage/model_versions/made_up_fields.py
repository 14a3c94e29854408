"""Fields that a stored value lacks, and that a `default_factory` or a validator fills in, such as a new id.

It may give something else at each read, so the first read stores what it gave.
"""

from collections.abc import Set
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

from lamplit.core.refusals import Refusal
from lamplit.storage.model_versions.codec import Codec, Model
from lamplit.storage.model_versions.extra_fields import extras_in
from lamplit.storage.model_versions.json_data import SET_ASIDE, compact, containers, dump, in_order_of
from lamplit.storage.model_versions.origins import classes_in, note_origins
from lamplit.storage.model_versions.renames import copies_in
from lamplit.storage.model_versions.stored_text import StoredText
from lamplit.storage.model_versions.unknown_fields import with_unknown_fields
from lamplit.storage.writes import Item

_MAX_BYTES = 370_000
"""The room that an item's other attributes leave. A value at the limit for writes can still be given an id."""


def with_made_up_fields(codec: Codec[Model], stored: str, value: Model) -> Item | None:
    """The attributes that hold `stored` with what was made up for `value`. None if that cannot or need not be."""
    if text := _with_factory_fields(codec, stored, value):
        # Nothing was converted, so the item goes on listing the conversions of its writer.
        fits = len(text.under_all_names.encode()) <= _MAX_BYTES
        return codec.attributes_for(text) | {"conversions": None} if fits else None
    may_make_up = codec.layout.factory_fields or codec.layout.runs_code
    if may_make_up and dump(codec.parse(stored)) != dump(value):
        # No factory tells which fields were made up or where they belong, so it is all stored as a write would.
        with suppress(Refusal):
            written = codec.write(codec.write(value).read_back)  # A copy, so that the caller's keeps its own origins.
            note_origins(written.value, stored, owner="")
            return codec.attributes_for(with_unknown_fields(codec, written, stored, owner="", key="").text)
    return None


def _with_factory_fields(codec: Codec[Model], stored: str, value: Model) -> StoredText | None:
    """`stored` with only those fields added, if it lacks any and then reads as `value`."""
    if not (names := codec.layout.factory_fields):
        return None
    data = codec.renames.under_own_names(stored)
    if _fill_in(data, _without_extras(value), names):
        text = codec.stored_text(compact(data))
        with suppress(Exception):  # A validator may not expect this mix of older and newer fields.
            read = codec.parse(text.under_all_names)
            if classes_in(read) == classes_in(value) and _without_extras(read) == _without_extras(value):
                return text
    return None


def _fill_in(stored: Any, read: Any, names: Set[str]) -> bool:
    """Copies those fields from `read` to where `stored` lacks them, and returns whether there were any."""
    filled = False
    if isinstance(stored, list) and isinstance(read, list):
        for stored_item, read_item in zip(in_order_of(read, stored), read, strict=True):
            filled |= _fill_in(stored_item, read_item, names)
    elif isinstance(stored, dict) and isinstance(read, dict):
        # Later code may have converted a missing field into one that this code does not know.
        prefix = SET_ASIDE if any(name.removeprefix(SET_ASIDE) not in read for name in stored) else ""
        copies = copies_in(stored)
        for name, part in read.items():
            if name in stored or SET_ASIDE + name in stored:
                filled |= _fill_in(stored.get(name, stored.get(SET_ASIDE + name)), part, names)
                for copy in copies.get(name, ()):  # Copies that differ would be taken for two fields.
                    stored[copy] = stored[name]
            elif _fill_in({}, part, names) if isinstance(part, dict) else name in names:
                stored[prefix + name], filled = part, True
    return filled


def _without_extras(value: BaseModel) -> object:
    """An extra field may be the copy of a renamed one, and is then filled in along with it."""
    data, classes = from_json(dump(value)), classes_in(value)
    for path, part in list(containers(data)):
        for name in extras_in(part, classes.get(path)) if isinstance(part, dict) else ():
            del part[name]
    return data
