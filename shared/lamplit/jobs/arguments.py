"""How a job's arguments travel to its worker, which may run another version of the code.

They are stored as they were sent, so they validate to the same values again. Beside them go the defaults that applied
at the time, the keys that had no effect, and a note of each argument's `Meaning`. With those, a worker can tell whether
they still mean the same.
"""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from mcp.server.mcpserver.utilities.func_metadata import func_metadata
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.jobs.argument_defaults import (
    InvalidArguments,
    Key,
    apply_defaults,
    defaults_in,
    has_changed,
    json_of,
    with_old_defaults_sent,
)
from lamplit.jobs.argument_objects import ArgumentObject, Path, objects_in, what_was_set
from lamplit.jobs.declarations import declarations_of
from lamplit.jobs.meaning import Meaning
from lamplit.storage.round_trip import first_change, has_fields

_AT_SUBMISSION = "_at_submission"  # No parameter's name can start with an underscore.
_KEYS_TRIED_SINGLY = 20

Parser = Callable[[dict[str, Any]], dict[str, Any]]


class Arguments:
    def __init__(self, job: str, body: Callable[..., Any], parse: Parser) -> None:
        self._job = job
        self._parse = parse
        self._names = list(inspect.signature(body).parameters)
        self._model = func_metadata(body, structured_output=False).arg_model
        self._meanings = {name: Meaning(declared) for name, declared in declarations_of(self._model).items()}

    def pack(self, sent: Mapping[str, Any], resolved: Mapping[str, Any], seen: Mapping[str, Any]) -> bytes:
        """A value from a resolver or from Python code must not change on its way: a SecretStr would be asterisks.

        `seen` has the arguments as the resolvers got them, with the defaults that were made for them.
        """
        given = self._parse({**sent, **resolved})
        not_json = list(resolved or given)
        try:
            stored = from_json(to_json(given, by_alias=True))
            not_json = [name for name in given if name in resolved or stored[name] != given[name]]
            validated = self._validate(given)
            objects = list(objects_in(stored, validated))
            for key in objects[0].stray_keys:
                del stored[key]
            ignored = [[each.place, key] for each, key in self._ignored(objects)]
            if resolved:
                for field, name in zip(self._model.model_fields, validated.model_dump_one_level(), strict=True):
                    object.__setattr__(validated, field, seen.get(name, getattr(validated, field)))
                objects = list(objects_in(stored, validated))
            defaults, left_to_each_run = defaults_in(objects)
            stored[_AT_SUBMISSION] = {"defaults": defaults, "ignored": ignored}
            notes = {name: meaning.note(getattr(validated, name)) for name, meaning in self._meanings.items()}
            if notes := {name: note for name, note in notes.items() if note}:
                stored[_AT_SUBMISSION]["meanings"] = notes
            if left_to_each_run:
                self._require_the_same_again(left_to_each_run, stored)
            if not_json:
                expected = validated.model_dump_one_level() | dict(resolved)
                arrived = self._restore(stored).model_dump_one_level()
                if any(first_change(expected.get(name), arrived.get(name)) is not None for name in not_json):
                    raise ValueError("A value changed")
        except (ValueError, Refusal):
            raise ConfigurationError(
                f"the arguments of {self._job} reach its worker as JSON, and one of these would not arrive as it is: "
                f"{', '.join(not_json)}. Work that value out inside the job."
            ) from None
        return to_json(stored)

    def unpack(self, stored: dict[str, Any], store_again: Callable[[bytes], None]) -> dict[str, Any]:
        """The body's keyword arguments. Refuses unless they are all that was given, with the meaning that it had.

        If a deploy has added a default, `store_again` gets the arguments with it, so that later runs get the same.
        """
        values = self._restore(stored, store_again).model_dump_one_level().values()
        return dict(zip(self._names, values, strict=True))

    def _require_the_same_again(self, defaults: Mapping[Path, Any], stored: dict[str, Any]) -> None:
        try:
            objects = objects_in(stored, self._restore(stored))
            again = {(*it.path, name): it.field(name) for it in objects for name in it.defaulted_fields}
            if changed := [path for path in defaults if has_changed(defaults[path], again.get(path))]:
                raise InvalidArguments(changed)
        except InvalidArguments as error:
            raise ConfigurationError(
                f"each run of {self._job} would get another default for {error.names}. One that is secret, that JSON "
                "would change, or that is inside a set or an object that a validator built, cannot be stored. "
                "Make that value inside the job, or use a list of models."
            ) from None

    def _restore(self, stored: dict[str, Any], store_again: Callable[[bytes], None] = lambda _: None) -> Any:
        sent = self._parse(as_sent(stored))
        noted = stored.get(_AT_SUBMISSION, {"defaults": {}, "ignored": []})  # The first stored format has none.
        objects = with_old_defaults_sent(self._objects_in(sent), noted["defaults"], self._objects_in)
        validated = objects[0].value
        ignored, ignored_before = self._ignored(objects), {*map(tuple, noted["ignored"])}
        if lost := [(*each.path, key) for each, key in ignored if (each.place, key) not in ignored_before]:
            raise InvalidArguments(lost)
        replaced, added = list[Key](), dict(noted.get("added", {}))
        for each in objects:
            recorded, since = noted["defaults"].get(each.place, {}), added.get(each.place, {})
            replaced += apply_defaults(each, recorded)
            for key, default in since.items():
                with suppress(InvalidArguments):  # The job was not given it, so a rollback may take it away again.
                    replaced += apply_defaults(each, {key: default})
            if new := set(each.defaulted_fields).difference(map(each.field_named, [*recorded, *since])):
                added[each.place] = since | {name: json_of(each.field(name)) for name in new}
        if inside_objects := [(each, name) for each, name in replaced if each.path]:
            validated = self._validated_on(inside_objects, objects) or validated
        self._require_the_same_meaning(noted.get("meanings", {}), objects[0]._replace(value=validated))
        if added != noted.get("added", {}):
            store_again(to_json(stored | {_AT_SUBMISSION: noted | {"added": added}}))
        return validated

    def _objects_in(self, sent: dict[str, Any]) -> list[ArgumentObject]:
        """The first holds all of the arguments."""
        try:
            return list(objects_in(sent, self._validate(sent)))
        except ValidationError as error:
            raise InvalidArguments([each["loc"][:1] for each in error.errors()]) from None

    def _require_the_same_meaning(self, notes: dict[str, Any], arguments: ArgumentObject) -> None:
        changed: list[Path] = [
            (name, field) if field else (name,)
            for key, note in notes.items()
            if (name := arguments.field_named(key)) in self._meanings
            for field in self._meanings[name].changed_fields(note, arguments.field(name))
        ]
        if changed:
            raise InvalidArguments(changed)

    def _validated_on(self, replaced: list[Key], objects: list[ArgumentObject]) -> Any:
        """Validators saw other defaults, and may have made values from them. So they run again, as if these were sent.

        None if that does not give the same objects with the same defaults.
        """
        sent: Any = copy.deepcopy(objects[0].json)
        for each, name in replaced:
            reduce(getitem, each.path, sent)[each.key_for(name)] = json_of(getattr(each.value, name))
        try:
            again = {it.path: it.value for it in objects_in(sent, self._validate(sent))}
        except Exception:  # A default never had to pass its field's validators.
            return None
        if any(type(again.get(it.path)) is not type(it.value) for it in objects) or any(
            first_change(getattr(it.value, name), getattr(again[it.path], name)) is not None for it, name in replaced
        ):
            return None
        for each in objects:
            for name in each.defaulted_fields if has_fields(each.value) else ():
                object.__setattr__(again[each.path], name, getattr(each.value, name))
            if isinstance(each.value, BaseModel):
                again[each.path].model_fields_set.intersection_update(each.value.model_fields_set)
        return again[()]

    def _validate(self, sent: dict[str, Any]) -> Any:
        return self._model.model_validate(copy.deepcopy(sent))  # A validator may change its input.

    def _ignored(self, objects: list[ArgumentObject]) -> list[Key]:
        """The keys that have no effect. One that names no field may still be read by a validator, so each is tried."""
        sent, validated = objects[0].json, objects[0].value
        strays = [(each, key) for each in objects for key in each.stray_keys]
        if not strays or self._have_no_effect(strays, sent, validated):
            return strays
        names = sorted({key for _, key in strays})[:_KEYS_TRIED_SINGLY]
        by_name = ([stray for stray in strays if stray[1] == name] for name in names)
        return [stray for keys in by_name if self._have_no_effect(keys, sent, validated) for stray in keys]

    def _have_no_effect(self, keys: list[Key], sent: dict[str, Any], validated: Any) -> bool:
        holders = {id(each.json): each.json for each, _ in keys}.values()
        originals = [(holder, holder.copy()) for holder in holders]
        for each, key in keys:
            del each.json[key]
        try:
            without = self._validate(sent)
            # A dataclass does not know which of its fields are unset, and a factory would give them other values.
            for first, second in zip(objects_in(sent, validated), objects_in(sent, without), strict=True):
                for name in first.defaulted_fields if dataclasses.is_dataclass(first.value) else ():
                    object.__setattr__(second.value, name, getattr(first.value, name))
            return what_was_set(without) == what_was_set(validated)
        except Exception:
            return False
        finally:
            for holder, original in originals:  # In their first order, which can matter.
                holder.clear()
                holder.update(original)


def as_sent(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name != _AT_SUBMISSION}
