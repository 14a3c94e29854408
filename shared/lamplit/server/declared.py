"""Keeps what tools and resources send to their functions' return types."""

import json
from functools import partial, wraps
from typing import Any, get_args

from mcp.server.mcpserver.resources import FunctionResource, Resource, ResourceTemplate
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, ContentBlock, InputRequiredResult, TextContent
from pydantic import BaseModel
from pydantic_core import to_json

from lamplit.server.injection import result_of
from lamplit.server.return_type import HAVE_NO_FIELDS_TO_HIDE, ReturnType, declared_part
from lamplit.server.sdk import as_content, output_adapter


def keep_a_tool_to_its_type(tool: Tool) -> None:
    """In the text as well as in the structured content."""
    metadata, returns = tool.fn_metadata, ReturnType(tool.fn)
    convert = metadata.convert_result

    def convert_result(value: object) -> CallToolResult | InputRequiredResult:
        model = None if metadata.output_schema is None else metadata.output_model
        if texts := returns.texts_if_exact(value):
            data = model and _dump(_as_output(tool, value))
            return CallToolResult(content=[TextContent(text=each) for each in texts], structured_content=data)
        if not (returns.names_the_fields_of(value) or _is_read_into_a_model(tool, value)):
            return convert(value)
        if model is None:
            return convert(_for_the_text(value, json.loads(returns.json_of(value))))
        data = _structured(tool, returns, _as_output(tool, value))
        content = as_content(_for_the_text(value, data["result"] if metadata.wrap_output else data))
        return CallToolResult(content=content or [TextContent(text="[]")], structured_content=data)

    object.__setattr__(metadata, "convert_result", convert_result)


def keep_a_resource_to_its_type(resource: Resource | ResourceTemplate) -> None:
    if not isinstance(resource, FunctionResource | ResourceTemplate):
        return
    fn, returns = resource.fn, ReturnType(resource.fn)

    @wraps(fn)
    async def read(**arguments: Any) -> object:
        value = await result_of(partial(fn, **arguments))
        if texts := returns.texts_if_exact(value):
            return f"[{','.join(texts)}]" if isinstance(value, list) else texts[0]
        return returns.json_of(value).decode() if returns.names_the_fields_of(value) else value

    resource.fn = read


def _as_output(tool: Tool, value: object) -> Any:
    output = {"result": value} if tool.fn_metadata.wrap_output else value
    return output_adapter(tool).validate_python(output, by_alias=True, by_name=True)


def _is_read_into_a_model(tool: Tool, value: object) -> bool:
    """The SDK makes one of a plain class's annotations, but for the text it uses the object itself."""
    model = tool.fn_metadata.output_model
    is_a_model = isinstance(model, type) and issubclass(model, BaseModel) and not tool.fn_metadata.wrap_output
    return is_a_model and not isinstance(value, (model, *HAVE_NO_FIELDS_TO_HIDE))


def _structured(tool: Tool, returns: ReturnType, output: object) -> Any:
    adapter = output_adapter(tool)
    if not isinstance(output, BaseModel):
        return declared_part(adapter, output, partial(adapter.dump_python, mode="json", by_alias=True, warnings=False))
    if type(output) is not tool.fn_metadata.output_model:  # The SDK's adapter would miss a `SerializeAsAny`.
        return returns.data_of(output, _dump)
    return declared_part(adapter, output, _dump) if _dumps_as_usual(output) else _dump(output)


def _dumps_as_usual(model: BaseModel) -> bool:
    return type(model).model_dump is BaseModel.model_dump


def _dump(model: BaseModel) -> dict[str, Any]:
    """Pydantic's warnings quote the values. A `model_dump` of the app's own may not take that option."""
    quietly: dict[str, Any] = {"warnings": False} if _dumps_as_usual(model) else {}
    return model.model_dump(mode="json", by_alias=True, **quietly)


def _for_the_text(value: object, data: object) -> object:
    """`value`, with the JSON of `data` in the place of each record. The SDK gives each item of a list a block."""
    if isinstance(value, list | tuple) and isinstance(data, list) and len(value) == len(data):
        return list(map(_for_the_text, value, data))
    if isinstance(data, dict | list) and type(value) not in get_args(ContentBlock):
        return to_json(data, inf_nan_mode="null").decode()
    return value
