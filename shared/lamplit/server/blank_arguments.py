"""Some clients cannot leave an argument out, and send a blank in its place."""

import copy
import re
from collections import defaultdict
from typing import Any

from mcp.server.mcpserver.tools import Tool
from mcp.server.mcpserver.utilities.func_metadata import FuncMetadata

from lamplit.core.blanks import is_blank
from lamplit.server.input_schema import InputSchema, fields_named
from lamplit.server.schemas import Schema

_FORMATS_OF_ANY_TEXT = (None, "password", "path", "binary")
_JSON_TEXT_WITH_A_BLANK = re.compile(r'\s*[\[{].*?(null|"")', re.DOTALL)

_Place = tuple[dict[str, Any], str, str | None]
"""An object, the name of one of its fields, and the blank there."""


def keep_the_choice_null(metadata: FuncMetadata, schema: Schema) -> None:
    """The SDK reads "null" as JSON, even for an argument that has this word among its choices."""
    options, fields = InputSchema(schema).options, schema.get("properties", {})
    if names := [name for name in fields if any("null" in each.get("enum", ()) for each in options([fields[name]]))]:
        parse = metadata.pre_parse_json

        def pre_parse_json(data: dict[str, Any]) -> dict[str, Any]:
            return parse(data) | {name: "null" for name in names if data.get(name) == "null"}

        object.__setattr__(metadata, "pre_parse_json", pre_parse_json)


def without_blanks(tool: Tool, sent: dict[str, Any]) -> dict[str, Any]:
    """The arguments without the optional blanks that cannot be real values. A valid call is never changed."""
    texts = {name: it for name, it in sent.items() if isinstance(it, str) and _JSON_TEXT_WITH_A_BLANK.match(it)}
    parsed = sent | tool.fn_metadata.pre_parse_json(texts) if texts else sent
    if not any(isinstance(value, dict | list) or is_blank(value) for value in parsed.values()):
        return sent
    schema = InputSchema(tool.parameters)
    if not _suspects(schema, parsed) or _is_valid(tool, sent):
        return sent
    kept = copy.deepcopy(parsed)
    suspects = _suspects(schema, kept)
    for places in suspects:
        _remove(places)
    if len(suspects) > 1 and _is_valid(tool, kept):
        # A validator may give a meaning to a blank that the schema does not show, so each is tried alone.
        # Errors cannot say which to remove: they stop at a list's first bad item, and a crash has no path.
        for places in suspects:
            for holder, name, blank in places:
                holder[name] = blank
            if not _is_valid(tool, kept):
                _remove(places)
    return kept


def _remove(places: list[_Place]) -> None:
    for holder, name, _ in places:
        holder.pop(name, None)


def _is_valid(tool: Tool, arguments: dict[str, Any]) -> bool:
    try:
        tool.fn_metadata.validate_arguments(copy.deepcopy(arguments))  # A validator may change its input.
    except Exception:  # Also from a validator that did not expect a blank.
        return False
    return True


def _suspects(schema: InputSchema, arguments: dict[str, Any]) -> list[list[_Place]]:
    """Grouped by field and blank, so that a longer list needs no more tries."""
    found: dict[object, list[_Place]] = defaultdict(list)
    for value, options in schema.objects_in(arguments):
        for name, inner in value.items():
            if is_blank(inner) and _is_optional(name, options):
                fields = fields_named(name, options)
                if not _any_admits(list(schema.options(fields)), inner):
                    found[inner, *map(id, fields)].append((value, name, inner))
    return list(found.values())


def _is_optional(name: str, options: list[Schema]) -> bool:
    return any(name not in each.get("required", ()) for each in options if name in each.get("properties", ()))


def _any_admits(options: list[Schema], blank: str | None) -> bool:
    if blank is not None and any(each.get("type") == "number" for each in options):
        return False  # A Decimal is described as a number or any text.
    return any(_admits(each, blank) for each in options)


def _admits(schema: Schema, blank: str | None) -> bool:
    kind = "null" if blank is None else "string"
    if kind not in schema.get("type", kind) or blank not in schema.get("enum", [blank]):
        return False
    if blank is None:
        return True
    try:
        fits_the_pattern = re.search(schema.get("pattern", ""), blank) is not None
    except re.error:  # Pydantic's engine knows more than Python's.
        fits_the_pattern = True
    has_the_length = schema.get("minLength", 0) <= len(blank) <= schema.get("maxLength", len(blank))
    return fits_the_pattern and has_the_length and schema.get("format") in _FORMATS_OF_ANY_TEXT
