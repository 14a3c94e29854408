"""Turns one version of a model into stored text and back."""

import hashlib
import json
import traceback
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, ValidationError

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, WorkEnded, complaints, dotted
from lamplit.storage.attachments import reading_stored
from lamplit.storage.ingredients import is_in_app
from lamplit.storage.model_versions.conversions import Conversions, NotConvertedBack
from lamplit.storage.model_versions.extra_fields import read_forbidding_nothing
from lamplit.storage.model_versions.json_data import dump
from lamplit.storage.model_versions.layout import Layout
from lamplit.storage.model_versions.renames import Renames
from lamplit.storage.model_versions.set_aside_defaults import with_defaults_put_back
from lamplit.storage.model_versions.stored_text import (
    StoredText,
    text_of,
    with_older_names_apart,
    with_older_names_inside,
)
from lamplit.storage.round_trip import first_change
from lamplit.storage.schemas import shape_of
from lamplit.storage.writes import Item

MAX_VALUE_BYTES = 350_000
"""DynamoDB's limit is 400 KB for the whole item."""

_VALIDATOR_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ToolError)
"""What a validator raises for a value that it did not expect, besides the app's own and those that pydantic catches."""

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Written(Generic[Model]):
    """A value that is ready to be stored."""

    value: Model
    text: StoredText
    read_back: Model
    """What `text` reads as, which is a copy of `value`."""
    has_unknown_fields: bool = False


class Codec(Generic[Model]):
    def __init__(self, model: type[Model], *, edited_in_place: bool = False) -> None:
        """`edited_in_place` says that a new value is the stored one with edits, even if it was not made from it."""
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise ConfigurationError(f"Stored values need a subclass of pydantic's BaseModel, not {model!r}.")
        self.model = model
        self.edited_in_place = edited_in_place

    @cached_property
    def fingerprint(self) -> str:
        """The same for two versions of a model only if their fields, aliases and validators are, at every depth."""
        return hashlib.sha256(json.dumps(list(shape_of(self._schema))).encode()).hexdigest()[:12]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self._schema)

    @cached_property
    def renames(self) -> Renames:
        return Renames(self.layout)

    def text_in(self, item: Item) -> str:
        """The JSON that this version is to read. Refuses it if another version has converted one of its fields."""
        text, listed = text_of(item), item.get("conversions")
        try:
            return self._conversions.without_outdated_fields(text, listed) if listed else text
        except NotConvertedBack as error:
            cause = "another version has converted {} to {}. Deploy that one, or convert it back in a validator."
            raise self._misfit(item["sk"], cause.format(*error.args)) from None

    def read(self, key: str, text: str) -> Model:
        """`parse`, with a refusal for a value that no longer fits."""
        try:
            return self.parse(text)
        except ValidationError as error:
            cause = complaints(error)
        except WorkEnded:
            raise
        except Exception as error:
            if not (isinstance(error, _VALIDATOR_ERRORS) or is_in_app(type(error).__module__, self.model.__module__)):
                raise
            # Its message may quote the value.
            cause = f"{traceback.extract_tb(error.__traceback__)[-1].name} raised {type(error).__name__}"
        raise self._misfit(key, cause)

    def parse(self, text: str) -> Model:
        text = with_defaults_put_back(self.renames.for_reading(text), self.layout)
        with reading_stored(text):
            return read_forbidding_nothing(self.model, text, self.layout.names_read_besides_fields)

    def write(self, value: Model) -> Written[Model]:
        if not isinstance(value, self.model):
            raise TypeError(f"Expected a {self.model.__name__}, not {type(value).__name__}")
        return self.write_as(dump(value), value)

    def write_as(self, text: str, value: Model) -> Written[Model]:
        """`text` is the JSON of `value`, perhaps with more fields. Refuses it unless it fits and reads back."""
        _require_room(text)
        stored = self.stored_text(text)
        _require_room(stored.under_all_names, ", with each renamed field under all of its names")
        try:
            read = self.parse(stored.under_all_names)
        except ValidationError as error:
            raise Refusal(f"Not saved: {complaints(error)}", "invalid_value") from None
        if (path := first_change(value, read)) is not None:
            raise Refusal(f"Not saved: {dotted(path)} would not come back from JSON as it is.", "invalid_value")
        return Written(value, stored, read)

    def stored_text(self, text: str) -> StoredText:
        return StoredText(text, self.renames.under_all_names(text))

    def attributes_for(self, text: StoredText) -> Item:
        """Those of an item that holds `text`."""
        may_refuse_older_names = self.layout.has_renames and (self.layout.runs_code or self.layout.heeds_extra_fields)
        refuses_older_names = (
            may_refuse_older_names
            and not self._opens_on_the_first_release(text.under_all_names)
            and self._opens_on_the_first_release(text.under_own_names)
        )
        attributes = with_older_names_apart(text, self.layout) if refuses_older_names else with_older_names_inside(text)
        return attributes | {"conversions": self._conversions.listed}

    @cached_property
    def _conversions(self) -> Conversions:
        return Conversions(self.layout, self.model.__module__)

    def _misfit(self, key: str, cause: str) -> Refusal:
        return Refusal(f"The value for {key!r} does not fit {self.model.__name__}: {cause}", "unreadable_value")

    def _opens_on_the_first_release(self, text: str) -> bool:
        try:
            with reading_stored(text):
                self.model.model_validate_json(text, by_name=True)
        except Exception:  # A validator may not expect a field under two names.
            return False
        return True

    @property
    def _schema(self) -> object:
        self.model.model_rebuild()
        return self.model.__pydantic_core_schema__


def _require_room(text: str, how: str = "") -> None:
    if (size := len(text.encode())) > MAX_VALUE_BYTES:
        message = f"Not saved: the value is {size:,} bytes as JSON{how}, and the limit is {MAX_VALUE_BYTES:,}."
        raise Refusal(message, "too_large")
