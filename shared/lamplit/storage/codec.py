"""Values of one model as JSON text, written so that no version of the model loses what another stored."""

import hashlib
import json
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, TypeVar

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, WorkEnded, complaints, dotted
from lamplit.storage import stored_text
from lamplit.storage.attachments import reading_stored
from lamplit.storage.extra_fields import extras_in, read_forbidding_nothing
from lamplit.storage.ingredients import is_in_app
from lamplit.storage.made_up import fields_with_a_factory, fill_in
from lamplit.storage.origins import Path, Source, classes_in, note_origins, origins_in
from lamplit.storage.renames import SET_ASIDE, Renames, names_read_besides_fields
from lamplit.storage.round_trip import first_change
from lamplit.storage.schemas import nodes_in, shape_of, tags_in
from lamplit.storage.set_aside import with_defaults_put_back
from lamplit.storage.unknown_fields import Clues, containers, put_in, unknown_fields
from lamplit.storage.writes import Item

MAX_VALUE_BYTES = 350_000
"""DynamoDB's limit is 400 KB for the whole item."""

_VALIDATOR_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ToolError)
"""What a validator raises for a value that it did not expect, besides the app's own and those that pydantic catches."""

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Written(Generic[Model]):
    value: Model
    text: str
    """Its JSON, with only the model's own fields."""
    read_back: Model


class Codec(Generic[Model]):
    def __init__(self, model: type[Model], *, edited_in_place: bool = False) -> None:
        """`edited_in_place` says that a new value is the stored one with edits, even if it was not made from it."""
        self._edited_in_place = edited_in_place
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise ConfigurationError(f"Stored values need a subclass of pydantic's BaseModel, not {model!r}.")
        self.model = model

    @cached_property
    def fingerprint(self) -> str:
        """The same for two versions of a model only if their fields, aliases and validators are, at every depth."""
        names = list(shape_of(self._schema))
        return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:12]

    @cached_property
    def _older_names(self) -> frozenset[str]:
        return names_read_besides_fields(self._schema)

    def read(self, key: str, text: str) -> Model:
        try:
            return self._parse(text)
        except ValidationError as error:
            cause = complaints(error)
        except WorkEnded:
            raise
        except Exception as error:
            if not (isinstance(error, _VALIDATOR_ERRORS) or is_in_app(type(error).__module__, self.model.__module__)):
                raise
            # Its message may quote the value.
            cause = f"{traceback.extract_tb(error.__traceback__)[-1].name} raised {type(error).__name__}"
        raise Refusal(f"The value for {key!r} does not fit {self.model.__name__}: {cause}", "unreadable_value")

    def write(self, value: Model) -> Written[Model]:
        if not isinstance(value, self.model):
            raise TypeError(f"Expected a {self.model.__name__}, not {type(value).__name__}")
        text = _within_limit(_dump(value))
        return Written(value, text, self._read_back(text, value))

    def keeping_unknown_fields(self, owner: str, key: str, stored: str | None, written: Written[Model]) -> str:
        """`written`'s text with the fields that this version of the model does not know.

        They come from `stored`, which it replaces, and from wherever among `owner`'s values a part of it was read.
        """
        origins = origins_in(written.value, owner)
        whole = origins.whole or (Source(stored, self.model, owner) if stored else None)
        new, kinds, unknown = None, None, []
        for source, moves in ({whole: {}, **origins.moves} if whole else origins.moves).items():
            codec = self if source.model is self.model else Codec(source.model)
            read = codec.read(key, source.text)
            old = codec._renames.under_one_name(from_json(source.text), always_its_own=True)
            if old == (known := from_json(_dump(read))):
                continue
            if kinds is None:
                kinds = self._kinds_in(written.value, new := from_json(written.text))
            given, known_kinds = partial(_as_given, read), codec._kinds_in(read, known)
            clues = Clues(moves, known_kinds, kinds, source == whole, self._edited_in_place, given, self._tags)
            unknown += unknown_fields(old, known, new, clues)
        if not unknown:
            return written.text
        # A field that a validator converts is known after all. Kept, it would undo this write at the next read.
        put_in(unknown, is_harmless=lambda: self._reads_as(_compact(new), written.value))
        return _within_limit(_compact(new))

    def as_stored(self, text: str, written: Written[Model]) -> str:
        """The last step of every write. `text` is `written`'s, with or without unknown fields.

        It adds the names that renamed fields had. Whatever was added on the way, the result must read back as written.
        """
        if self._renames:
            text = _compact(self._renames.under_all_names(from_json(text)))
            _within_limit(text, ", with each renamed field under all of its names")
        if text != written.text:
            self._read_back(text, written.value)
        return text

    def attributes_for(self, text: str) -> Item:
        """Those of an item that holds `text`."""
        is_refused = self._renames and not self._opens_as_it_is(text)
        plain = _compact(self._renames.under_one_name(from_json(text), always_its_own=True)) if is_refused else None
        return stored_text.attributes_for(text, plain if plain and self._opens_as_it_is(plain) else None)

    def with_made_up_fields(self, stored: str, value: Model) -> str | None:
        """`stored` with what was made up for `value`, which was read from it. None if that cannot or need not be."""
        if self._factory_fields:
            data = self._renames.under_one_name(from_json(stored), always_its_own=True)
            if fill_in(data, _without_extras(value), self._factory_fields):
                text = _compact(self._renames.under_all_names(data))
                with suppress(Exception):  # A validator may not expect this mix of older and newer fields.
                    # An extra field may be the copy of a renamed one, and is then filled in with it.
                    read = self._parse(text)
                    if classes_in(read) == classes_in(value) and _without_extras(read) == _without_extras(value):
                        return text if len(text.encode()) <= stored_text.MAX_BYTES else None
        differs = (self._factory_fields or self._runs_code) and _dump(self._parse(stored)) != _dump(value)
        return self._converted(stored, value) if differs else None

    def _kinds_in(self, value: BaseModel, data: object) -> dict[Path, object]:
        """The class of each object in `data`, which is `value`'s. A typed dict has none, so its fields stand in."""
        classes = classes_in(value)
        others = {id(it): path for path, it in containers(data, ()) if isinstance(it, dict) and path not in classes}
        objects = self._renames.objects_in(data) if others else ()
        return {**classes, **{others[id(it)]: tuple(names) for it, names in objects if id(it) in others}}

    def _converted(self, stored: str, value: Model) -> str | None:
        """`value` as a write stores it, for when no factory tells which fields were made up or where they belong."""
        with suppress(Refusal):
            written = self.write(self.write(value).read_back)  # A copy, so that the caller's keeps its own origins.
            note_origins(written.value, stored, owner="")
            return self.as_stored(self.keeping_unknown_fields("", "", stored, written), written)
        return None

    @cached_property
    def _factory_fields(self) -> frozenset[str]:
        return frozenset(fields_with_a_factory(self._schema))

    @cached_property
    def _tags(self) -> frozenset[str]:
        return frozenset(tags_in(self._schema))

    @cached_property
    def _runs_code(self) -> bool:
        hooks = {"function", "post_init", "custom_init"}
        return any(node.get(hook) for hook in hooks for node in nodes_in(self._schema))

    @cached_property
    def _renames(self) -> Renames:
        return Renames(self._schema)

    @property
    def _schema(self) -> object:
        self.model.model_rebuild()
        return self.model.__pydantic_core_schema__

    def _read_back(self, text: str, value: Model) -> Model:
        """Refuses a text that would not give `value`."""
        try:
            read = self._parse(text)
        except ValidationError as error:
            raise Refusal(f"Not saved: {complaints(error)}", "invalid_value") from None
        if (path := first_change(value, read)) is not None:
            raise Refusal(f"Not saved: {dotted(path)} would not come back from JSON as it is.", "invalid_value")
        return read

    def _reads_as(self, text: str, value: Model) -> bool:
        try:
            self._read_back(text, value)
        except Exception:  # A validator may not expect this mix of older and newer fields.
            return False
        return True

    @reading_stored()
    def _opens_as_it_is(self, text: str) -> bool:
        try:
            self.model.model_validate_json(text, by_name=True)
        except Exception:  # A validator may not expect a field under two names.
            return False
        return True

    @reading_stored()
    def _parse(self, text: str) -> Model:
        if self._renames:
            text = _compact(self._renames.under_one_name(from_json(text)))
        if f'"{SET_ASIDE}' in text:
            text = _compact(with_defaults_put_back(from_json(text), self._schema, self._renames))
        return read_forbidding_nothing(self.model, text, self._older_names)


def _dump(value: BaseModel, *, exclude_unset: bool = False) -> str:
    return value.model_dump_json(round_trip=True, by_alias=False, warnings=False, exclude_unset=exclude_unset)


def _as_given(value: BaseModel) -> object:
    return from_json(_dump(value, exclude_unset=True))


def _without_extras(value: BaseModel) -> object:
    data, classes = from_json(_dump(value)), classes_in(value)
    for path, part in list(containers(data, ())):
        for name in extras_in(part, classes.get(path)) if isinstance(part, dict) else ():
            del part[name]
    return data


def _compact(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _within_limit(text: str, how: str = "") -> str:
    if (size := len(text.encode())) > MAX_VALUE_BYTES:
        message = f"Not saved: the value is {size:,} bytes as JSON{how}, and the limit is {MAX_VALUE_BYTES:,}."
        raise Refusal(message, "too_large")
    return text
