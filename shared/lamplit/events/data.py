"""An event's value as JSON. It is written by the declared model, so that a subclass's further fields stay at home."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, SchemaSerializer, from_json

from lamplit.core.refusals import Refusal, dotted
from lamplit.events.subscriptions import digest
from lamplit.storage.round_trip import leaves_of, parts_of

_EVERY_PART = "__all__"


def as_sent(event: str, model: type[BaseModel], value: BaseModel) -> dict[str, Any]:
    """What would not arrive as the model describes it is refused."""
    serializer = model.__pydantic_serializer__
    data: dict[str, Any] = from_json(serializer.to_json(value, by_alias=True, warnings=False))
    if problem := _without_a_json_form(serializer, value) or _of_another_type(serializer, value):
        raise Refusal(f"This {event} event was not sent: {problem}.", "invalid_value")
    return data


def digest_of(model: type[BaseModel], value: BaseModel) -> str:
    """The same for an equal value in any process."""
    return digest(_with_sets_sorted(_by_name(model.__pydantic_serializer__, value), value))


def _without_a_json_form(serializer: SchemaSerializer, value: BaseModel) -> str | None:
    sent: object = value
    with suppress(TypeError):  # A set of models cannot be dumped as a set of dicts.
        sent = serializer.to_python(value, warnings=False)
    for path, leaf in leaves_of(sent):
        if isinstance(leaf, Iterator):
            return f"{dotted(path):.200} is an iterator, which is empty once it has been read. Use a list"
        if isinstance(leaf, float) and not math.isfinite(leaf):
            return f"{dotted(path):.200} is NaN or infinite, which JSON cannot hold. Use None"
    return None


def _of_another_type(serializer: SchemaSerializer, value: BaseModel) -> str | None:
    """Pydantic sends such a part whole, so a row in the place of a narrower model would show all of its columns."""
    with suppress(PydanticSerializationError):
        serializer.to_json(value, warnings="error")
        return None
    # Scalars and defaults are harmless. Leaving them out is slow and runs the factories, so it is tried second.
    scalars = _scalars_in(_by_name(serializer, value))
    try:
        serializer.to_json(value, exclude=scalars, exclude_defaults=True, warnings="error")
        return None
    except PydanticSerializationError as error:
        field = re.search(r"\[field_name='(\w+)'", str(error))  # The rest of it quotes the value.
    return f"{field[1] if field else 'a field'} holds another type than the model declares. Convert it first"


def _scalars_in(as_json: object) -> Any:
    """As pydantic's `exclude`. A scalar of another type, such as the 0 of an empty sum of decimals, hides nothing."""
    if not (parts := parts_of(as_json)):
        return True
    if not any(map(parts_of, parts.values())):
        return {_EVERY_PART: True}  # This also covers keys that JSON has turned into text.
    return {name: _scalars_in(part) for name, part in parts.items() if name != _EVERY_PART}


def _by_name(serializer: SchemaSerializer, value: BaseModel) -> object:
    return from_json(serializer.to_json(value, by_alias=False, warnings=False))


def _with_sets_sorted(as_json: object, value: object) -> object:
    """A set has another order in each process, and a job's next run may be in another."""
    if isinstance(value, set | frozenset) and isinstance(as_json, list):
        return sorted(as_json, key=digest)
    if (parts := parts_of(value)) and (written := parts_of(as_json)):
        return {name: _with_sets_sorted(part, parts.get(name)) for name, part in written.items()}
    return as_json
