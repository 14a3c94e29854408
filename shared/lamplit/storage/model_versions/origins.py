"""Remembers where in a stored value each nested model was read from, as it is moved, edited and copied.

The note is an attribute of the model's `model_fields_set`, because pydantic copies that set with the model.
"""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from lamplit.storage.model_versions.json_data import Path
from lamplit.storage.round_trip import class_of, parts_of

_PLAIN = str | int | float | None


class Source(NamedTuple):
    """A stored value that may hold unknown fields."""

    text: str
    model: type[BaseModel]
    owner: str


class _FieldsWithOrigin(set[str]):
    source: Source
    path: Path


def note_origins(value: BaseModel, stored: str, owner: str) -> None:
    source = Source(stored, type(value), owner)
    for path, model in nested_models(value):
        fields = _FieldsWithOrigin(model.model_fields_set)
        fields.source, fields.path = source, path
        object.__setattr__(model, "__pydantic_fields_set__", fields)


def has_origins(value: BaseModel) -> bool:
    return any(isinstance(model.model_fields_set, _FieldsWithOrigin) for _, model in nested_models(value))


def origins_in(value: BaseModel, owner: str) -> dict[Source, dict[Path, Path]]:
    """For each model that was read from a source: where it is now, and where it was.

    Another owner's values are left out: code cannot tell whether a field that it does not know may be shared.
    """
    origins: dict[Source, dict[Path, Path]] = {}
    for path, model in nested_models(value):
        if isinstance(note := model.model_fields_set, _FieldsWithOrigin) and note.source.owner == owner:
            origins.setdefault(note.source, {})[path] = note.path
    return origins


def classes_in(value: BaseModel) -> dict[Path, type]:
    """Of its models and dataclasses, by their place in its JSON."""
    return {path: class_of(part) for path, part in _objects(value, ())}


def nested_models(value: BaseModel) -> Iterator[tuple[Path, BaseModel]]:
    return ((path, part) for path, part in _objects(value, ()) if isinstance(part, BaseModel))


def _objects(value: object, path: Path) -> Iterator[tuple[Path, object]]:
    if (parts := parts_of(value)) is None:
        return
    if not isinstance(value, dict | list | tuple):
        if isinstance(value, RootModel):
            yield from _objects(value.root, path)
            return
        yield path, value
    for name, part in parts.items():
        if not isinstance(part, _PLAIN):
            is_in_json = isinstance(name, str) or not isinstance(value, dict)
            yield from _objects(part, (*path, name if is_in_json else _as_json_key(name)))


def _as_json_key(key: object) -> str:
    try:
        return str(next(iter(to_jsonable_python({key: 0}))))
    except ValueError:  # Only its model can write it. What is under it then counts as built anew.
        return repr(key)
