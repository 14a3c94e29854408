"""Keeps a result to the fields that its function's return type has.

The SDK writes a value by its own class, so an `Account` in the place of a `Public` would show its password hash.
"""

import inspect
import json
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from mcp.server.mcpserver import Audio, Image
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, ContentBlock, InputRequiredResult, Result, TextContent
from pydantic import BaseModel, ConfigDict, PlainSerializer, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationUnexpectedValue, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import complaints
from lamplit.server.sdk import as_content, output_adapter, readable_by_pydantic
from lamplit.storage.schemas import Schema, nodes_in

_HAVE_NO_FIELDS_TO_HIDE = (str, int, float, type(None), Result, Image, Audio)
_written_as_by_the_sdk = partial(to_json, fallback=str)


class ReturnType:
    """It is read on first use, to keep it out of the cold start."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self._fn = fn

    def may_be_exceeded_by(self, value: object) -> bool:
        """Quick for the declared models and lists of them, which pydantic writes by their fields' declared types."""
        models, listed_models = self._models
        if type(value) in models or (type(value) is list and listed_models.issuperset(map(type, value))):
            return False
        return not isinstance(value, _HAVE_NO_FIELDS_TO_HIDE) and self._adapter is not None

    def data_of(self, value: object, write: Callable[[Any], bytes] = _written_as_by_the_sdk) -> Any:
        """The JSON that `write` makes of `value`, parsed, and with only the declared fields."""
        assert self._adapter
        try:
            [valid] = self._adapter.validate_python([value], from_attributes=True, by_alias=True, by_name=True)
        except ValidationError as error:
            raise ConfigurationError(f"the result does not fit its return type. {complaints(error)}") from None
        return self.declared_part(json.loads(write(valid)), valid)

    def declared_part(self, data: object, value: object) -> Any:
        """Of `data`, which `value` wrote itself. So what a subclass hides or masks stays so."""
        assert self._adapter
        return _common(data, self._adapter.dump_python([value], mode="json", by_alias=True, warnings=False)[0])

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
        """None if the type names no fields."""
        with suppress(PydanticUserError, NameError):
            adapter = _adapter_for_a_list(_as_it_is_sent(self._annotation))
            if any(map(_has_the_apps_fields, nodes_in(adapter.core_schema))):
                return adapter
        return None


def send_only_the_declared_fields(tool: Tool) -> None:
    """In the text as well as in the structured content."""
    metadata, returns = tool.fn_metadata, ReturnType(tool.fn)
    convert = metadata.convert_result

    def convert_result(value: object) -> CallToolResult | InputRequiredResult:
        if not returns.may_be_exceeded_by(value):
            return convert(value)
        if metadata.output_schema is None or metadata.output_model is None:
            return convert(_for_the_text(value, returns.data_of(value)))
        data = _structured(tool, returns, {"result": value} if metadata.wrap_output else value)
        content = as_content(_for_the_text(value, data["result"] if metadata.wrap_output else data))
        return CallToolResult(content=content or [TextContent(text="[]")], structured_content=data)

    object.__setattr__(metadata, "convert_result", convert_result)


def _structured(tool: Tool, returns: ReturnType, value: object) -> Any:
    adapter = output_adapter(tool)
    valid = adapter.validate_python(value, by_alias=True, by_name=True)
    if not isinstance(valid, BaseModel):
        return adapter.dump_python(valid, mode="json", by_alias=True)
    data = valid.model_dump(mode="json", by_alias=True)
    return data if type(valid) is tool.fn_metadata.output_model else returns.declared_part(data, valid)


def _for_the_text(value: object, data: object) -> object:
    """`value`, with the JSON of `data` in the place of each record. The SDK gives each item of a list a block."""
    if isinstance(value, list | tuple) and isinstance(data, list) and len(value) == len(data):
        return list(map(_for_the_text, value, data))
    if isinstance(data, dict | list) and type(value) not in get_args(ContentBlock):
        return to_json(data, inf_nan_mode="null").decode()
    return value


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


def _as_it_is_sent(annotation: Any) -> Any:
    """An iterator is a list, and a bare `BaseModel` is whichever model is there."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Iterable, Iterator, Generator) and parts:
        origin, parts = list, parts[:1]
    if origin is Annotated:
        return Annotated[(_as_it_is_sent(parts[0]), *parts[1:])]
    if origin in (Union, UnionType):
        return Union[tuple(_as_an_option(_as_it_is_sent(each)) for each in parts)]  # noqa: UP007
    if origin in (list, tuple, dict) and parts:
        return origin[tuple(map(_as_it_is_sent, parts))]
    return Any if annotation is BaseModel else readable_by_pydantic(annotation)


def _as_an_option(option: Any) -> Any:
    """Pydantic would write a subclass in `Public | File` whole, since it takes a class like `File` for `Any`."""

    def write_only_its_own(value: object) -> None:
        if not isinstance(value, option):
            raise PydanticSerializationUnexpectedValue("It is of another of the union's types.")

    is_unknown = _adapter_for_a_list(option).core_schema.get("items_schema", {}).get("type") == "is-instance"
    return Annotated[option, PlainSerializer(write_only_its_own)] if is_unknown else option


def _adapter_for_a_list(item: Any) -> TypeAdapter[Any]:
    """One for a model itself takes no `config`."""
    return TypeAdapter(list[item], config=ConfigDict(arbitrary_types_allowed=True))


def _has_the_apps_fields(node: Schema) -> bool:
    is_content = str(node.get("ref")).startswith("mcp_types.")
    return node["type"] in ("model", "dataclass", "typed-dict") and not is_content


def _options(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _models_among(*annotations: Any) -> set[type]:
    """Not one with a `model_dump` of its own, which the SDK uses for the data but not for the text."""
    options = (option for each in annotations for option in _options(each))
    return {each for each in options if getattr(each, "model_dump", None) is BaseModel.model_dump}
