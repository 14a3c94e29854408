"""Output schemas that describe results as they are sent."""

import inspect
from collections.abc import Callable
from functools import cached_property
from types import NoneType
from typing import Any, cast, get_args

from mcp.server.mcpserver.tools import Tool
from mcp.server.mcpserver.utilities.func_metadata import UntitledJsonSchema
from mcp_types import CallToolResult, ContentBlock, Result
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode
from pydantic_core import PydanticSerializationError, core_schema

from lamplit.server.results.checks import refuse_iterators
from lamplit.server.results.return_type import strict_json
from lamplit.server.results.shapes import loads_lazily
from lamplit.server.schemas import DEFINITIONS, Schema, subschemas
from lamplit.server.sdk import output_adapter
from lamplit.storage.schemas import nodes_in

# TypeScript clients enforce these more strictly than pydantic: they refuse "PT1.5S", or an é in an address.
_FORMATS_NOT_PROMISED = ("time", "duration", "uri", "email")


class ToolAsSent(Tool):
    """The SDK's output schema describes a result's type as input, without its serializers and computed fields."""

    @cached_property
    def output_schema(self) -> Schema | None:
        """Made on first use, to keep it out of the cold start."""
        as_read, is_wrapped = self.fn_metadata.output_schema, self.fn_metadata.wrap_output
        if as_read is None or self.fn_metadata.output_model is None or (is_wrapped and self._wraps_a_plain_value()):
            return as_read
        schema = output_adapter(self).json_schema(mode=self._mode(), schema_generator=_Generator)
        if "$ref" in schema:  # A recursive model. Older protocol versions need an object at the root.
            schema |= schema["$defs"][schema.pop("$ref").removeprefix(DEFINITIONS)]
        if is_wrapped:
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
        refuse_iterators(self, value)  # The SDK will read it again.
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

    def _wraps_a_plain_value(self) -> bool:
        it = self.fn_metadata.output_model.model_fields["result"]
        return it.annotation in (str, int, float, bool, NoneType) and not (it.metadata or it.serialization_alias)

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
