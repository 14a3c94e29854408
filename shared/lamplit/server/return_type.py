"""Writes a result with only the fields that its function's return type has.

The SDK writes a value by its own class, so an `Account` in the place of a `Public` would show its password hash.
"""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from types import UnionType
from typing import Any, Union, get_args, get_origin

from mcp.server.mcpserver import Audio, Image
from mcp.server.mcpserver.resources import Resource
from mcp_types import ContentBlock, Result
from pydantic import BaseModel, TypeAdapter
from pydantic_core import PydanticSerializationError, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.server.record_types import adapter_for_a_list_of, is_any_dict, validated, with_its_fields_validated

HAVE_NO_FIELDS_TO_HIDE = (str, bytes, int, float, type(None), Result, Resource, Image, Audio)
_written_as_by_the_sdk = partial(to_json, fallback=str)


class ReturnType:
    """It is read on first use, to keep it out of the cold start."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self._fn = fn

    def names_the_fields_of(self, value: object) -> bool:
        if type(value) is dict and any(map(is_any_dict, _options(self._annotation))):
            return False
        return not isinstance(value, HAVE_NO_FIELDS_TO_HIDE) and self._adapter is not None

    def texts_if_exact(self, value: Any) -> list[str] | None:
        """The quick way, for a declared model or a list of them: the JSON of each."""
        if self._is_exactly(value):
            with suppress(PydanticSerializationError):
                return [strict_json(each).decode() for each in (value if type(value) is list else [value])]
        return None

    def json_of(self, value: object, write: Callable[[Any], bytes] = _written_as_by_the_sdk) -> bytes:
        """What `write` makes of `value`, with only the declared fields."""
        if self._is_exactly(value):
            whole = write(value)  # First, since any reading uses up an iterator.
            if self.texts_if_exact(value):
                return whole
        if not self.names_the_fields_of(value):
            return write(value)
        return to_json(self.data_of(value, lambda valid: json.loads(write(valid))))

    def data_of(self, value: object, dump: Callable[[Any], Any]) -> Any:
        assert self._adapter
        return declared_part(self._adapter, validated(self._adapter, [value]), lambda listed: [dump(listed[0])])[0]

    def _is_exactly(self, value: object) -> bool:
        models, listed_models = self._models
        return type(value) in models or (type(value) is list and listed_models.issuperset(map(type, value)))

    @cached_property
    def _annotation(self) -> Any:
        with suppress(NameError):  # A name that only type checkers import.
            if (returns := inspect.signature(self._fn, eval_str=True).return_annotation) is not inspect.Signature.empty:
                return returns
        return Any

    @cached_property
    def _models(self) -> tuple[set[type], set[type]]:
        lists = [each for each in _options(self._annotation) if get_origin(each) is list]
        return _models_among(self._annotation), _models_among(*(item for each in lists for item in get_args(each)))

    @cached_property
    def _adapter(self) -> TypeAdapter[Any] | None:
        return adapter_for_a_list_of(self._annotation)


def strict_json(model: BaseModel) -> bytes:
    """Raises `PydanticSerializationError` for a field that holds another type than it declares."""
    return model.__pydantic_serializer__.to_json(model, by_alias=True, warnings="error", fallback=str)


def declared_part(adapter: TypeAdapter[Any], valid: object, dump: Callable[[Any], Any]) -> Any:
    """The adapter only chooses among the fields that `dump` gives. So what a subclass hides or masks stays so."""
    as_declared = partial(adapter.dump_python, mode="json", by_alias=True, fallback=str)
    with suppress(PydanticSerializationError):
        return _common(dump(valid), as_declared(valid, warnings="error"))
    valid = with_its_fields_validated(valid)
    return _common(dump(valid), as_declared(valid, warnings=False))


def _common(own: Any, declared: Any) -> Any:
    if own == declared:
        return own
    if isinstance(own, dict) and isinstance(declared, dict):
        if (lacking := declared.keys() - own.keys()) and own.keys() - declared.keys():  # It may have been renamed.
            raise ConfigurationError(
                f"the result has other fields than its return type, and lacks {min(lacking)!r:.200}. Convert it first."
            )
        return {name: _common(part, declared[name]) for name, part in own.items() if name in declared}
    if isinstance(own, list) and isinstance(declared, list) and len(own) == len(declared):
        return list(map(_common, own, declared))
    return own


def _options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _models_among(*annotations: Any) -> set[type]:
    """Not one with a `model_dump` of its own, which the SDK uses for the data but not for the text."""
    options = (option for each in annotations for option in _options(each))
    models = (each for each in options if getattr(each, "model_dump", None) is BaseModel.model_dump)
    return {
        each for each in models if isinstance(each, type) and not issubclass(each, Result | Resource | ContentBlock)
    }
