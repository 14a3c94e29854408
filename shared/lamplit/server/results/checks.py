"""Refuses a result that a client would throw on, or that reading has emptied."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from mcp.server.mcpserver.tools import Tool
from mcp_types import CallToolResult, TextContent
from pydantic_core import from_json, to_json

from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import dotted
from lamplit.server.quick_check import quick_check
from lamplit.server.schemas import Schema
from lamplit.storage.round_trip import leaves_of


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
        if not surely_fits(sent) and (misfit := _broken_rule(from_json(sent), schema)):
            raise ConfigurationError(f"{tool.name} ran, but its result does not fit its output schema. {misfit}")


def require_whole(tool: Tool, value: object, result: CallToolResult, data: bytes) -> None:
    """The SDK reads `value` twice, so an iterator in it is whole in the text and an empty list in the `data`."""
    if b"[]" not in data:
        return
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    has_no_brackets = isinstance(value, list | tuple) and bool(value)  # In the text, each item is a block.
    # The same lists in both spare most results the search.
    if (data.count(b"[]"), data.count(b"[")) != (text.count("[]"), text.count("[") + has_no_brackets):
        refuse_iterators(tool, value)


def refuse_iterators(tool: Tool, value: object) -> None:
    for path, leaf in leaves_of(value):
        if isinstance(leaf, Iterator):
            raise ConfigurationError(
                f"{tool.name} ran, but its result holds an iterator, at {dotted(path):.200}. Return a list there."
            )


def refuse_a_second_reading(value: object) -> None:
    """The first uses up an iterator."""
    if any(isinstance(leaf, Iterator) for _, leaf in leaves_of(value)):
        raise ConfigurationError("the result holds an iterator, and a part of another type than declared. Use a list.")


def _broken_rule(value: Any, schema: Schema) -> str | None:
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
