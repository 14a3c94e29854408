"""A value as JSON data, with what its classes say about each part."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

from lamplit.storage.model_versions.json_data import Path, containers, dump
from lamplit.storage.model_versions.layout import Layout
from lamplit.storage.model_versions.origins import classes_in


class Snapshot:
    """Each property is worked out on first use, since most writes need none."""

    def __init__(self, value: BaseModel, text: str, layout: Layout) -> None:
        self.layout = layout
        self._value = value
        self._text = text

    @cached_property
    def data(self) -> Any:
        return from_json(self._text)

    @cached_property
    def parts(self) -> dict[Path, Any]:
        """The dicts and lists of `data`."""
        return dict(containers(self.data))

    @cached_property
    def parts_without_defaults(self) -> dict[Path, Any]:
        return dict(containers(from_json(dump(self._value, exclude_unset=True))))

    @cached_property
    def kinds(self) -> dict[Path, object]:
        """The class of each object. For a typed dict, or a model in a set, its fields stand in."""
        classes = classes_in(self._value)
        others = {id(it): path for path, it in self.parts.items() if isinstance(it, dict) and path not in classes}
        objects = self.layout.objects_in(self.data) if others else ()
        return {**classes, **{others[id(it)]: tuple(fields) for it, fields in objects if id(it) in others}}

    def is_a_model(self, path: Path) -> bool:
        kind = self.kinds.get(path)
        return isinstance(kind, type) and issubclass(kind, BaseModel)
