"""A function's return type, and the JSON of a result that keeps to it."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, SchemaSerializer, to_json

from lamplit.server.results import hints
from lamplit.server.results.checks import refuse_a_second_reading
from lamplit.server.results.cutting import HAVE_NO_FIELDS_TO_HIDE, cut_to
from lamplit.server.results.shapes import Shape

_written_as_by_the_sdk = partial(to_json, fallback=str)
_EACH_BY_ITS_CLASS = SchemaSerializer({"type": "any"})


class ReturnType:
    def __init__(self, fn: Callable[..., Any]) -> None:
        self._fn = fn

    def cut(self, value: object) -> Any:
        """`value` itself if it has nothing to leave out. Otherwise a copy, with data for each record that had."""
        return cut_to(self.shape, value)

    def names_the_fields_of(self, value: object) -> bool:
        is_free = isinstance(value, Mapping) and self.shape.values and self.shape.values.is_any
        return self.shape.may_hold_records and not (is_free or isinstance(value, HAVE_NO_FIELDS_TO_HIDE))

    def texts_if_exact(self, value: Any) -> list[str] | None:
        """The quick way, for a declared model or a list of them: the JSON of each."""
        if type(value) is not dict and self._is_exactly(value):
            with suppress(PydanticSerializationError):
                return [strict_json(each).decode() for each in (value if type(value) is list else [value])]
            refuse_a_second_reading(value)
        return None

    def json_if_exact(self, value: object) -> bytes | None:
        """The same in one piece, and for a dict of them too."""
        if self._is_exactly(value):
            with suppress(PydanticSerializationError):
                return _EACH_BY_ITS_CLASS.to_json(value, by_alias=True, warnings="error", fallback=str)
            refuse_a_second_reading(value)
        return None

    def json_of(self, value: object, write: Callable[[Any], bytes] = _written_as_by_the_sdk) -> bytes:
        """What `write` makes of `value`, with only the declared fields."""
        if self._is_exactly(value):
            whole = write(value)  # First, since any reading uses up an iterator.
            if self.json_if_exact(value):
                return whole
        return write(self.cut(value))

    def _is_exactly(self, value: Any) -> bool:
        if type(value) is dict:
            shape, items = self.shape.values, list(value.values())
        else:
            shape, items = (self.shape.items, value) if type(value) is list else (self.shape, [value])
        return bool(shape and items and shape.usual_models.issuperset(map(type, items)))

    @cached_property
    def shape(self) -> Shape:
        """It is read on first use, to keep it out of the cold start."""
        with suppress(NameError):  # A name that only type checkers import.
            returns = inspect.signature(self._fn, eval_str=True).return_annotation
            # A name in quotes can be further inside too, as in `list["Row"]`.
            names = getattr(inspect.unwrap(self._fn), "__globals__", {})
            return Shape(*hints.of_fields(type("Result", (), {"__annotations__": {"it": returns}}), names).values())
        return Shape()


def strict_json(model: BaseModel) -> bytes:
    """Raises `PydanticSerializationError` for a field that holds another type than it declares."""
    return model.__pydantic_serializer__.to_json(model, by_alias=True, warnings="error", fallback=str)
