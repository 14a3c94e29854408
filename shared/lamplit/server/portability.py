"""Makes a tool fit for every client, and names what stands in the way, at start and in `lamplit check`."""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from mcp.server.mcpserver.tools import Tool

from lamplit.server.blank_arguments import keep_the_choice_null
from lamplit.server.results.output_schema import ToolAsSent
from lamplit.server.results.sending import keep_a_tool_to_its_type
from lamplit.server.schemas import Schema, portable, references, subschemas

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_REFERENCES_SHOWN = 3


class Obstacle(NamedTuple):
    cause: str
    fix: str


def make_portable(tool: Tool) -> None:
    tool.parameters = portable(tool.parameters)
    keep_the_choice_null(tool.fn_metadata, tool.parameters)
    keep_a_tool_to_its_type(tool)
    for obstacle in obstacles(tool.name, tool.parameters):
        # Not to standard output, which may be carrying the protocol or generated code.
        logging.getLogger("lamplit").warning("%s %s", *obstacle)
    if type(tool) is Tool:  # An app's own subclass keeps its behaviour.
        object.__setattr__(tool, "__class__", ToolAsSent)  # The SDK offers no way to choose the class.


def obstacles(name: str, input_schema: Schema) -> Iterator[Obstacle]:
    if not _NAME.fullmatch(name):
        yield Obstacle(
            f"The tool name {name!r} is refused by some model providers.",
            "Give it a name= of at most 64 letters, digits, _ and -.",
        )
    if referred := sorted(set(references(input_schema))):
        yield Obstacle(
            f"The arguments of {name!r} have a $ref ({', '.join(referred[:_REFERENCES_SHOWN])}), "
            "which some clients drop or refuse.",
            "Use models that do not contain themselves, and that are small enough to write out at each use.",
        )
    parts = list(subschemas(input_schema))
    choices = [choice for each in parts if isinstance(each.get("enum"), list) for choice in each["enum"]]
    if any(choice == "" or not isinstance(choice, str | None) for choice in choices):
        yield Obstacle(
            f"A choice in the arguments of {name!r} is empty or is not text, so Gemini refuses the request.",
            "Use words as the choices, or a number with bounds.",
        )
    if any("oneOf" in each for each in parts):
        yield Obstacle(f"The arguments of {name!r} have a oneOf, which google-genai drops.", "Write it as anyOf.")
    if any(each.get("type") == "array" and "items" not in each for each in parts):
        yield Obstacle(f"An array in the arguments of {name!r} has no items, so VS Code refuses it.", "Add items.")
    if any(isinstance(each.get("additionalProperties"), bool) for each in parts):
        yield Obstacle(
            f"The arguments of {name!r} have a boolean additionalProperties, on which google-genai crashes.",
            'Write {} for true, and {"not": {}} for false.',
        )
