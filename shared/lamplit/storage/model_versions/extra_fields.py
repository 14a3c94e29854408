"""`extra="forbid"` and `extra="allow"` are meant for input. In storage, an extra field may be another version's."""

import json
from collections.abc import Set
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from lamplit.storage.model_versions.origins import nested_models

EXTRA_FIELD_ERRORS = ("extra_forbidden", "unexpected_keyword_argument")

Model = TypeVar("Model", bound=BaseModel)


def read_forbidding_nothing(model: type[Model], text: str, older_names: Set[str]) -> Model:
    """Leaves out just the forbidden fields if it can, since `forbid` may be what tells a union's members apart.

    It cannot if one is inside a union, or is among the `older_names`, which a validator may need to see.
    """
    try:
        return model.model_validate_json(text, by_name=True)
    except ValidationError as error:
        extras = [each["loc"] for each in error.errors() if each["type"] in EXTRA_FIELD_ERRORS]
        if not extras:
            raise
    if older_names.isdisjoint(name for *_, name in extras):
        data = from_json(text)
        with suppress(LookupError, TypeError, ValidationError):  # In a union, an error's path names no real place.
            for *path, name in extras:
                del reduce(getitem, path, data)[name]
            return model.model_validate_json(json.dumps(data), by_name=True)
    value = model.model_validate_json(text, by_name=True, extra="ignore")
    # That setting holds at every depth, so the models that allow extra fields get theirs from a second reading.
    if allowing := {path: it for path, it in nested_models(value) if it.model_config.get("extra") == "allow"}:
        for place, twin in nested_models(model.model_validate_json(text, by_name=True, extra="allow")):
            if type(allowing.get(place)) is type(twin):
                object.__setattr__(allowing[place], "__pydantic_extra__", twin.model_extra)
    return value


def extras_in(data: dict[str, Any], kind: object) -> Set[str]:
    """The names that a model holds without knowing them, if `data` is the JSON of one of class `kind`."""
    return data.keys() - kind.model_fields if isinstance(kind, type) and issubclass(kind, BaseModel) else set()
