"""Makes the content that a tool or a resource sends out of its function's result."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache, partial, wraps
from typing import Any, get_args

from mcp.server.mcpserver.resources import FunctionResource, Resource, ResourceTemplate
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, ContentBlock, InputRequiredResult, TextContent
from pydantic import BaseModel, create_model
from pydantic_core import PydanticSerializationError, to_json

from lamplit.server.injection import result_of
from lamplit.server.results.checks import refuse_a_second_reading
from lamplit.server.results.cutting import HAVE_NO_FIELDS_TO_HIDE, AsJson, Misfit, only_the_keys_of
from lamplit.server.results.return_type import ReturnType
from lamplit.server.results.shapes import Record, dumps_as_usual, loads_lazily, may_mask
from lamplit.server.sdk import as_content, output_adapter
from lamplit.storage.schemas import nodes_in


def keep_a_tool_to_its_type(tool: Tool) -> None:
    """In the text as well as in the structured content."""
    metadata, returns = tool.fn_metadata, ReturnType(tool.fn)
    convert = metadata.convert_result
    if _has_a_copy_of_a_class(tool) and returns.shape.records:
        metadata.output_model = _with_its_masks(metadata.output_model, returns.shape.records[0])

    @cache
    def has_a_part_that(test: Callable[[Any], bool]) -> bool:
        return any(map(test, nodes_in(output_adapter(tool).core_schema)))

    def convert_result(value: object) -> CallToolResult | InputRequiredResult:
        model = None if metadata.output_schema is None else metadata.output_model
        if texts := returns.texts_if_exact(value):
            data = model and _dump(_as_output(tool, value))
            return CallToolResult(content=[TextContent(text=each) for each in texts], structured_content=data)
        if model is None:
            return convert(returns.cut(value))
        # The SDK reads an object into its copy of a class for the data, but uses the object itself for the text.
        is_read_into_a_copy = not isinstance(value, HAVE_NO_FIELDS_TO_HIDE) and _has_a_copy_of_a_class(tool)
        if not (is_read_into_a_copy or returns.names_the_fields_of(value)):
            return convert(value)
        content = None
        with suppress(Misfit):  # Validation may yet make it fit.
            if not has_a_part_that(may_mask) and (has_a_part_that(_may_lose_a_field) or is_dataclass(value)):
                content = as_content(returns.cut(value))
            elif has_a_part_that(loads_lazily):
                returns.cut(value)  # It loads the rows' fields.
        data = _structured(tool, returns, _as_output(tool, value))
        content = content or as_content(_for_the_text(value, data["result"] if metadata.wrap_output else data))
        return CallToolResult(content=content or [TextContent(text="[]")], structured_content=data)

    object.__setattr__(metadata, "convert_result", convert_result)


def keep_a_resource_to_its_type(resource: Resource | ResourceTemplate) -> None:
    if not isinstance(resource, FunctionResource | ResourceTemplate):
        return
    fn, returns = resource.fn, ReturnType(resource.fn)

    @wraps(fn)
    async def read(**arguments: Any) -> object:
        value = await result_of(partial(fn, **arguments))
        return json.decode() if (json := returns.json_if_exact(value)) else returns.cut(value)

    resource.fn = read


def with_warning(result: CallToolResult, warning: str, tool: Tool | None) -> CallToolResult:
    """Some clients show the model only structured content, so it goes there too if the schema leaves room."""
    data, schema = result.structured_content, (tool and tool.output_schema) or {}
    if isinstance(data, dict) and "properties" in schema and "additionalProperties" not in schema:
        data = {"warning": warning, **data}
    content = [*result.content, TextContent(text=warning)]
    return result.model_copy(update={"content": content, "structured_content": data})


def _may_lose_a_field(node: Any) -> bool:
    """In the data, pydantic picks a variant loosely, skips `init=False`, and loads no field of a row."""
    return node["type"] in ("union", "dataclass") or loads_lazily(node)


def _as_output(tool: Tool, value: object) -> Any:
    output = {"result": value} if tool.fn_metadata.wrap_output else value
    return output_adapter(tool).validate_python(output, by_alias=True, by_name=True)


def _has_a_copy_of_a_class(tool: Tool) -> bool:
    """The SDK makes a model of a dataclass's or a plain class's annotations."""
    metadata = tool.fn_metadata
    return not metadata.wrap_output and getattr(metadata.output_model, "__module__", None) == type(metadata).__module__


def _with_its_masks(copy: Any, record: Record) -> Any:
    """The SDK's copy of a dataclass has only its fields' bare types."""
    if record.excludes_a_dataclass_field or record.may_mask:
        return record.cls
    fields: Any = {name: (record.masked[name], it) for name, it in copy.model_fields.items() if name in record.masked}
    bases = (copy, record.methods) if record.serializer_methods else copy
    return create_model(copy.__name__, __base__=bases, __module__=copy.__module__, **fields) if fields else copy


def _structured(tool: Tool, returns: ReturnType, output: Any) -> Any:
    """What the SDK would send, without the further fields."""
    is_wrapped, is_a_model = tool.fn_metadata.wrap_output, isinstance(output, BaseModel)
    as_declared = partial(output_adapter(tool).dump_python, output, mode="json", by_alias=True)
    if not is_a_model or (type(output) is tool.fn_metadata.output_model and dumps_as_usual(type(output))):
        with suppress(PydanticSerializationError):  # Unless a field holds another type, pydantic leaves them out.
            return as_declared(warnings="error")
        refuse_a_second_reading(output)
    elif dumps_as_usual(type(output)) and isinstance(cut := returns.cut(output), AsJson):
        return cut.root
    data = _dump(output) if is_a_model else as_declared(warnings=False)
    valid = output.result if is_wrapped else output
    if (cut := returns.cut(valid)) is valid:
        return data
    return only_the_keys_of({"result": cut} if is_wrapped else cut, data)


def _dump(model: BaseModel) -> dict[str, Any]:
    """Pydantic's warnings quote the values. A `model_dump` of the app's own may not take that option."""
    quietly: dict[str, Any] = {"warnings": False} if dumps_as_usual(type(model)) else {}
    return model.model_dump(mode="json", by_alias=True, **quietly)


def _for_the_text(value: object, data: object) -> object:
    """`value`, with the JSON of `data` in the place of each record. The SDK gives each item of a list a block."""
    if isinstance(value, list | tuple) and isinstance(data, list) and len(value) == len(data):
        return list(map(_for_the_text, value, data))
    if isinstance(data, dict | list) and type(value) not in get_args(ContentBlock):
        return to_json(data, inf_nan_mode="null").decode()
    return value
