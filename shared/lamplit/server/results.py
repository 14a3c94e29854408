"""Output schemas that describe results as they are sent, and the check that each result fits.

Clients throw on a result that does not, after the tool has run.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from types import NoneType
from typing import Any, cast, get_args

from mcp.server.mcpserver.tools import Tool
from mcp.server.mcpserver.utilities.func_metadata import UntitledJsonSchema
from mcp_types import CallToolResult, ContentBlock, Result, TextContent
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode
from pydantic_core import PydanticSerializationError, core_schema, from_json, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import dotted
from lamplit.server.quick_check import quick_check
from lamplit.server.record_types import loads_lazily
from lamplit.server.return_type import strict_json
from lamplit.server.schemas import DEFINITIONS, Schema, subschemas
from lamplit.server.sdk import output_adapter
from lamplit.storage.round_trip import leaves_of
from lamplit.storage.schemas import nodes_in

# TypeScript clients enforce these more strictly than pydantic: they refuse "PT1.5S", or an é in an address.
_FORMATS_NOT_PROMISED = ("time", "duration", "uri", "email")


class ToolAsSent(Tool):
    """The SDK's output schema describes a result's type as input, without its serializers and computed fields."""

    @cached_property
    def output_schema(self) -> Schema | None:
        """Made on first use, to keep it out of the cold start."""
        as_read = self.fn_metadata.output_schema
        if as_read is None or self.fn_metadata.output_model is None or self._returns_a_plain_value():
            return as_read
        schema = output_adapter(self).json_schema(mode=self._mode(), schema_generator=_Generator)
        if "$ref" in schema:  # A recursive model. Older protocol versions need an object at the root.
            schema |= schema["$defs"][schema.pop("$ref").removeprefix(DEFINITIONS)]
        if self.fn_metadata.wrap_output:
            schema.pop("title", None)
        for each in subschemas(schema):
            _drop_false_promises(each)
        return schema | {"type": "object"} if as_read.get("type") == "object" else schema

    def json_of(self, value: object) -> bytes | None:
        """For a model that the SDK would send as it is, both as text and as structured content. Otherwise None."""
        model, validate = self._ordinary_model
        if type(value) is not model or validate(value) is not value:
            return None
        try:
            json = strict_json(cast(BaseModel, value))
        except PydanticSerializationError:
            json = b""
        # A model can ask for NaN and Infinity, which are not JSON.
        if json.startswith(b"{") and b"NaN" not in json and b"Infinity" not in json:
            return json
        _refuse_iterators(self, value)  # The SDK will read it again.
        return None

    @cached_property
    def _ordinary_model(self) -> tuple[type | None, Callable[[object], object]]:
        model = self.fn_metadata.output_model
        is_ordinary = (
            self.output_schema is not None
            and isinstance(model, type)
            and issubclass(model, BaseModel)
            and model.model_dump is BaseModel.model_dump
            and not issubclass(model, Result | ContentBlock)
            and not any(map(loads_lazily, nodes_in(output_adapter(self).core_schema)))
        )
        return (model, output_adapter(self).validate_python) if is_ordinary else (None, id)

    def _returns_a_plain_value(self) -> bool:
        field = self.fn_metadata.output_model.model_fields["result"] if self.fn_metadata.wrap_output else None
        return (
            field is not None
            and field.annotation in (str, int, float, bool, NoneType)
            and not (field.metadata or field.serialization_alias)
        )

    def _mode(self) -> JsonSchemaMode:
        """In `Annotated[CallToolResult, Model]`, the model only validates what the tool wrote itself."""
        returns = inspect.signature(self.fn, eval_str=True).return_annotation
        options = [returns, *get_args(returns)]
        return "validation" if any(CallToolResult in get_args(each) for each in options) else "serialization"


class _Generator(UntitledJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        """A type that is described only as input may be sent as anything."""
        return {}

    def ser_schema(self, schema: Any) -> Schema | None:
        """So may what a serializer returns, if it has no annotation. Pydantic's own keep to their type's schema."""
        if "function" in schema and "return_schema" not in schema:
            module = getattr(schema["function"], "__module__", None) or ""
            return None if module.startswith("pydantic.") else {}
        return super().ser_schema(schema)

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        """A model that asks for "NaN" and "Infinity" expects them. The SDK still sends null in structured content."""
        number = super().float_schema(schema)
        return {"anyOf": [number, {"type": "null"}]} if self._config.ser_json_inf_nan == "strings" else number

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Schema:
        """`date-time` promises a zone, and any zone that we added would be a guess."""
        described = super().datetime_schema(schema)
        return described if schema.get("tz_constraint") == "aware" else {"type": described["type"]}


def _drop_false_promises(schema: Schema) -> None:
    if schema.get("format") in _FORMATS_NOT_PROMISED:
        del schema["format"]
    if schema.get("format") == "password":  # A secret is sent as ten asterisks.
        for rule in ("minLength", "maxLength", "pattern"):
            schema.pop(rule, None)
    if schema.get("multipleOf", 1) % 1:  # Validators divide floats, and find that 19.99 is no multiple of 0.01.
        del schema["multipleOf"]
    if "oneOf" in schema and "anyOf" not in schema:  # A function may choose among variants that overlap.
        schema["anyOf"] = schema.pop("oneOf")


class ResultChecks:
    def __init__(self) -> None:
        self._quick: dict[str, tuple[Schema, Callable[[bytes], bool]]] = {}

    def require_a_fit(self, tool: Tool, sent: bytes) -> None:
        """`sent` is a result's structured content."""
        if (schema := tool.output_schema) is None:
            return
        if tool.name not in self._quick or self._quick[tool.name][0] is not schema:  # A name can be given anew.
            self._quick[tool.name] = schema, quick_check(schema)
        _, surely_fits = self._quick[tool.name]
        if not surely_fits(sent) and (misfit := _misfit(from_json(sent), schema)):
            raise ConfigurationError(f"{tool.name} ran, but its result does not fit its output schema. {misfit}")


def require_whole(tool: Tool, value: object, result: CallToolResult, data: bytes) -> None:
    """The SDK reads `value` twice, so an iterator in it is whole in the text and an empty list in the `data`."""
    if b"[]" not in data:
        return
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    has_no_brackets = isinstance(value, list | tuple) and bool(value)  # In the text, each item is a block.
    # The same lists in both spare most results the search.
    if (data.count(b"[]"), data.count(b"[")) != (text.count("[]"), text.count("[") + has_no_brackets):
        _refuse_iterators(tool, value)


def _refuse_iterators(tool: Tool, value: object) -> None:
    for path, leaf in leaves_of(value):
        if isinstance(leaf, Iterator):
            raise ConfigurationError(
                f"{tool.name} ran, but its result holds an iterator, at {dotted(path):.200}. Return a list there."
            )


def with_warning(result: CallToolResult, warning: str, tool: Tool | None) -> CallToolResult:
    """Some clients show the model only structured content, so it goes there too if the schema leaves room."""
    data, schema = result.structured_content, (tool and tool.output_schema) or {}
    if isinstance(data, dict) and "properties" in schema and "additionalProperties" not in schema:
        data = {"warning": warning, **data}
    return result.model_copy(
        update={"content": [*result.content, TextContent(text=warning)], "structured_content": data}
    )


def _misfit(value: Any, schema: Schema) -> str | None:
    """Names the field and the rule. The values stay out of it, since it is logged."""
    from jsonschema import Draft202012Validator  # Slow to import, and few requests need it.
    from jsonschema.exceptions import best_match
    from referencing import Registry

    try:
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except re.error:  # A pattern that only pydantic's engine can read, which is no fault of the result.
        return None
    if error is None:
        return None
    field = dotted(name for keyword, name in pairwise(error.absolute_schema_path) if keyword == "properties")
    if error.instance is None and error.validator_value == "number":
        return f"{field} is NaN, infinite or None. JSON has only null for these, so declare it as float | None."
    return f"{field} breaks the rule {error.validator}: {to_json(error.validator_value).decode()[:200]}."
