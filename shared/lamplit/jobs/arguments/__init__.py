"""How a job's arguments travel to its worker, which may run another version of the code.

They are stored as they were sent. Beside them goes a note of what their types declared, of the defaults that validation
asked for, and a snapshot of the values that it gave. Each run validates them again with those defaults, and walks the
result and the snapshot together. What the call left out is put back. What was sent must still be read as it was.
"""

import base64
import copy
import inspect
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from mcp.server.mcpserver.utilities.func_metadata import func_metadata
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.jobs.arguments.declarations import Declarations
from lamplit.jobs.arguments.restoring import InvalidArguments, parts_in
from lamplit.jobs.arguments.snapshots import Path
from lamplit.jobs.arguments.validation import Note, Validation
from lamplit.storage.round_trip import first_change

__all__ = ["Arguments", "InvalidArguments", "Parser", "left_out_of", "without_notes"]

_AT_SUBMISSION = "_at_submission"  # No parameter's name can start with an underscore.
_KEYS_TRIED = 20

Parser = Callable[[dict[str, Any]], dict[str, Any]]


class Arguments:
    def __init__(self, job: str, body: Callable[..., Any], parse: Parser) -> None:
        self._job = job
        self._parse = parse
        self._names = list(inspect.signature(body).parameters)
        self._model = func_metadata(body, structured_output=False).arg_model
        self._keys = {name: field.alias or name for name, field in self._model.model_fields.items()}

    @cached_property
    def _declared(self) -> Declarations:
        return Declarations(self._model)

    def pack(self, sent: Mapping[str, Any], resolved: Mapping[str, Any], seen: Mapping[str, Any]) -> bytes:
        """A value from a resolver or from Python code must not change on its way: a SecretStr would be asterisks.

        `seen` has the arguments as the resolvers got them, with the defaults that were made for them.
        """
        keys = {*self._keys, *(path[0] for name in self._keys for path in self._declared.facts[name,]["keys"])}
        given = {key: it for key, it in self._parse({**sent, **resolved}).items() if key in keys}
        if lazy := self._declared.with_lazy_objects.intersection(given):
            raise ConfigurationError(f"a job cannot check the objects in an iterator. Declare {min(lazy)} as a list.")
        not_json = list(resolved or given)
        try:
            stored = from_json(to_json(given, by_alias=True))
            not_json = [name for name in given if name in resolved or stored[name] != given[name]]
            first = Validation(self._declared, self._parse(stored))
            if not_json:
                arrived = self._by_key(first.values)
                expected = self._by_key(Validation(self._declared, given, [first.note()]).values) | dict(resolved)
                if any(first_change(expected.get(name), arrived.get(name)) is not None for name in not_json):
                    raise ValueError("A value changed")
        except (ValueError, Refusal):
            raise ConfigurationError(
                f"the arguments of {self._job} reach its worker as JSON, and one of these would not arrive as it is: "
                f"{', '.join(not_json)}. Work that value out inside the job."
            ) from None
        if resolved:
            first.adopt({name: seen.get(key, first.values[name]) for name, key in self._keys.items()})
        try:
            note = first.repeatable_note()
        except InvalidArguments as error:
            raise ConfigurationError(
                f"each run of {self._job} would get another default for {error.names}. One that is secret, excluded "
                "or not JSON cannot be stored. Make that value inside the job."
            ) from None
        return _with_notes(stored, [note])

    def unpack(self, stored: dict[str, Any], store_again: Callable[[bytes], None]) -> dict[str, Any]:
        """The body's keyword arguments. Refuses unless they are all that was given, with the meaning that it had.

        If a deploy has added a field, `store_again` gets a second note, so that later runs get the same for it.
        """
        sent, notes = {key: it for key, it in stored.items() if key != _AT_SUBMISSION}, _notes_in(stored)
        try:
            run = Validation(self._declared, self._parse(sent), notes)
        except ValidationError as error:
            raise InvalidArguments([each["loc"][:1] for each in error.errors()]) from None
        run.restore()
        if notes[0] is None:
            self._require_each_key_to_count(self._parse(sent), run)
        if run.has_new_fields:
            store_again(_with_notes(sent, [notes[0], run.note()]))
        return dict(zip(self._names, (run.values[name] for name in self._keys), strict=True))

    def _by_key(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key: values[name] for name, key in self._keys.items()}

    def _require_each_key_to_count(self, sent: dict[str, Any], run: Validation) -> None:
        """The first stored format has no note. A key that names no field may still be read by a validator."""
        try:
            self._model.model_validate(copy.deepcopy(sent), extra="forbid")
        except ValidationError as error:
            unknown, note, lost = defaultdict[object, list[Path]](list), run.note(), list[Path]()
            for each in error.errors():
                if each["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
                    unknown[each["loc"][-1]].append(each["loc"])
            for paths in list(unknown.values())[:_KEYS_TRIED]:
                with suppress(Exception):
                    without = Validation(self._declared, _without(paths, sent), [note])
                    without.restore()
                    lost += paths if without.values == run.values else []
            if lost:
                raise InvalidArguments(lost) from None


def left_out_of(stored: dict[str, Any]) -> list[object]:
    """The values that are stored for what the call did not send."""
    parts = (part for note in _notes_in(stored) if note for part in parts_in(note["values"]))
    return [part[2] for part in parts if part[0] == "leaf"]


def without_notes(stored: bytes) -> bytes:
    """They hold the app's defaults, which are not the caller's to see. Other JSON is left as it is."""
    return re.sub(rb',?"%b":"[\w+/=]+"}$' % _AT_SUBMISSION.encode(), b"}", stored)


def _with_notes(sent: dict[str, Any], notes: list[Note | None]) -> bytes:
    return to_json(sent | {_AT_SUBMISSION: base64.b64encode(zlib.compress(json.dumps(notes).encode())).decode()})


def _notes_in(stored: dict[str, Any]) -> list[Note | None]:
    text = stored.get(_AT_SUBMISSION)
    return json.loads(zlib.decompress(base64.b64decode(text))) if text else [None]


def _without(paths: list[Path], sent: dict[str, Any]) -> dict[str, Any]:
    sent = copy.deepcopy(sent)
    for *steps, key in paths:
        holder: Any = sent
        for step in steps:
            with suppress(LookupError, TypeError):  # The name of a union's member is a step too.
                holder = holder[step]
        holder.pop(key, None)
    return sent
