"""A tool that opens a view: its function's result, plus the view's id."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, ContentBlock, InputRequiredResult, TextContent
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from lamplit.core.blanks import is_blank
from lamplit.core.errors import ConfigurationError
from lamplit.server.results.checks import require_whole
from lamplit.server.results.return_type import ReturnType
from lamplit.views.state import checked_view_id

VIEW_ID = "viewUUID"
SUMMARY = "viewSummary"
"""Repeats the summary in `structuredContent`, which is all that some clients show the model."""
WITH_JSON = "viewNeedsJSON"
"""An unlisted argument. A view whose host drops `structuredContent` calls again with it, to get its data as text."""

_ID_ARGUMENT = {
    "type": "string",
    "description": "Leave out to open a new view. An earlier result's id opens that view again, with its saved state.",
}


@dataclass(frozen=True)
class ViewTool:
    tool: Tool
    summary: Callable[[Any], str] | None

    def __post_init__(self) -> None:
        inputs, outputs = self.tool.parameters, self.tool.output_schema
        inputs.setdefault("properties", {})[VIEW_ID] = _ID_ARGUMENT
        if VIEW_ID in inputs.get("required", ()):
            inputs["required"].remove(VIEW_ID)
        if outputs is None:
            return
        if outputs.get("type") != "object":
            raise ConfigurationError(f"View {self.tool.name!r} must return an object, to have room for its id.")
        outputs.setdefault("properties", {})[VIEW_ID] = {"type": "string"}
        if self.summary:
            outputs["properties"][SUMMARY] = {"type": "string"}
        outputs["required"] = list(dict.fromkeys([*outputs.get("required", ()), VIEW_ID]))

    @cached_property
    def _returns(self) -> ReturnType:
        return ReturnType(self.tool.fn)

    @property
    def _can_be_called_again(self) -> bool:
        return bool(self.tool.annotations and self.tool.annotations.read_only_hint)

    async def open(self, arguments: dict[str, Any], context: Context[Any, Any]) -> CallToolResult | InputRequiredResult:
        view_id = str(uuid4()) if is_blank(arguments.get(VIEW_ID)) else checked_view_id(arguments[VIEW_ID])
        value = await self.tool.run({**arguments, VIEW_ID: view_id}, context)
        if self.tool.output_schema is not None and isinstance(value, Iterator):
            value = list(value)
        result: CallToolResult | InputRequiredResult = self.tool.fn_metadata.convert_result(value)
        if isinstance(result, InputRequiredResult) or result.is_error:
            return result
        summary = self.summary(value) if self.summary else None
        content: list[ContentBlock] = [] if summary is None else [TextContent(text=summary)]
        data = result.structured_content or _as_object(value, self._returns)
        require_whole(self.tool, value, result, json := to_json(data))
        needs_json = arguments.get(WITH_JSON) or not self._can_be_called_again
        if needs_json or not content:
            is_wrapped = self.tool.fn_metadata.wrap_output or (isinstance(value, list | tuple) and bool(data))
            # A list's text has each model by itself. A view that gets only text would take the last for the whole.
            blocks = [block for block in result.content if not (is_wrapped and _is_a_json_object(block))]
            # A view that finds no data in the text calls the tool again.
            if len(blocks) < len(result.content) or (needs_json and not any(map(_is_a_json_object, blocks))):
                blocks.append(TextContent(text=json.decode()))
            content += blocks
        if summary is not None and not arguments.get(WITH_JSON):
            data = {SUMMARY: summary, **data}  # First, since a client may cut a long result short.
        # The id goes in all three places, because some hosts hand a view only one of them.
        return CallToolResult(
            content=[*content, TextContent(text=f"{VIEW_ID}: {view_id}")],
            structured_content={**data, VIEW_ID: view_id},
            _meta={**(result.meta or {}), VIEW_ID: view_id},
        )


def _is_a_json_object(block: ContentBlock) -> bool:
    return isinstance(block, TextContent) and block.text.startswith("{") and block.text.endswith("}")


def _is_a_record(value: object) -> bool:
    has_fields = isinstance(value, dict | BaseModel) or is_dataclass(value)
    return has_fields and not isinstance(value, CallToolResult | ContentBlock)


def _as_object(value: object, declared: ReturnType) -> dict[str, Any]:
    """With no return type, or a bare `dict`, the SDK sends only text. A view needs the data."""
    if not (all(map(_is_a_record, value)) if isinstance(value, list | tuple) else _is_a_record(value)):
        return {}
    data = from_json(declared.json_of(value))
    return data if isinstance(data, dict) else {"result": data}
