"""Refuses a call with an argument that would have no effect.

Assistants keep a tool's schema long after a deploy, and models misspell. The SDK would drop `dry_run=True` and go on.
"""

import copy
import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from mcp.server.mcpserver.exceptions import ResourceNotFoundError
from mcp.server.mcpserver.resources import ResourceTemplate
from mcp.server.mcpserver.tools import Tool
from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator

from lamplit.core.blanks import is_blank
from lamplit.core.refusals import Refusal
from lamplit.server.blank_arguments import without_blanks
from lamplit.server.input_schema import InputSchema
from lamplit.storage.model_versions.extra_fields import EXTRA_FIELD_ERRORS

# Gemini CLI, n8n, Cursor and the view client add these themselves, so no model could leave them out.
_ADDED_BY_CLIENTS = frozenset({"wait_for_previous", "toolCallId", "random_string", "viewUUID", "viewNeedsJSON"})
_NAMES_SHOWN = 5
_MAX_NAME_LENGTH = 64


class _Unlisted(NamedTuple):
    name: str
    holder: dict[str, Any]
    listed: list[str]
    """The names that the schema has in that place."""
    is_harmless: bool


def refusal_of_unknown(tool: Tool, sent: dict[str, Any]) -> Refusal | None:
    if sent.keys() <= tool.parameters.get("properties", {}).keys() and not any(map(_may_hold_objects, sent.values())):
        return None
    parse = tool.fn_metadata.pre_parse_json
    if all(each.is_harmless for each in _unlisted(tool, parse(sent))):
        return None
    if not (unknown := _unknown(tool, copy.deepcopy(parse(without_blanks(tool, sent))))):
        return None
    names = list(dict.fromkeys(repr(each.name[:_MAX_NAME_LENGTH]) for each in unknown))
    return Refusal(
        f"Invalid arguments: {tool.name} does not take {', '.join(names[:_NAMES_SHOWN])}, so it did not run. "
        f"In that place it takes: {', '.join(unknown[0].listed) or 'nothing'}. "
        "If the tool has changed, the assistant needs to refresh its list of tools.",
        "invalid_arguments",
    )


def refuse_unknown_query(uri: str, templates: Iterable[ResourceTemplate]) -> None:
    """The same for a resource, which the first template that matches would serve on its defaults."""
    matching = (each.parsed_template for each in templates if each.parsed_template.match(uri) is not None)
    if (template := next(matching, None)) and (taken := template.query_variable_names):
        for name, value in parse_qsl(uri.partition("#")[0].partition("?")[2]):
            if name not in taken and not name.startswith("_") and not is_blank(value):
                raise ResourceNotFoundError(f"Unknown resource: its query cannot have {name[:_MAX_NAME_LENGTH]!r}.")


def _may_hold_objects(value: object) -> bool:
    return isinstance(value, dict | list) or (isinstance(value, str) and value.lstrip().startswith(("{", "[")))


def _unlisted(tool: Tool, arguments: dict[str, Any]) -> Iterator[_Unlisted]:
    for holder, options in InputSchema(tool.parameters).objects_in(arguments):
        models = [each for each in options if each.get("type", "object") == "object"]
        if not models or any("properties" not in each for each in models):
            continue
        listed = list(dict.fromkeys(name for each in models for name in each["properties"]))
        if not (names := sorted(holder.keys() - listed)):
            continue
        # Inside the arguments, a whole record may be sent to a model that wants only part of it.
        is_wider = holder is not arguments and all(name in holder for name in listed)
        is_open = is_wider or any("additionalProperties" in each for each in models)
        expected = _expected(tool, names) if holder is arguments else ()
        for name in names:
            yield _Unlisted(name, holder, listed, is_open or name in expected or is_blank(holder[name]))


def _expected(tool: Tool, names: list[str]) -> set[str]:
    """Those that are not the caller's to choose. The server fills in a parameter that the schema lacks."""
    # The schema also lacks the name of one that has an alias.
    filled_in = inspect.signature(inspect.unwrap(tool.fn)).parameters.keys() - tool.fn_metadata.arg_model.model_fields
    return {name for name in names if name.startswith("_") or name in _ADDED_BY_CLIENTS or name in filled_in}


def _unknown(tool: Tool, arguments: dict[str, Any]) -> list[_Unlisted]:
    """An alias or a validator can read a name that the schema does not list, so pydantic has the last word."""
    unlisted = list(_unlisted(tool, arguments))
    for each in unlisted:
        if each.is_harmless:  # Validation stops at a list's first bad item.
            del each.holder[each.name]
    validator = _validator_of(tool.fn_metadata.arg_model)
    try:
        validator.validate_python(arguments, extra="forbid")
    except ValidationError as error:
        dropped = {each["loc"][-1] for each in error.errors() if each["type"] in EXTRA_FIELD_ERRORS}
        return [each for each in unlisted if each.name in dropped]
    except Exception:  # A validator's crash. The call itself meets it next, and reports it.
        return []
    return []


@cache
def _validator_of(model: type[BaseModel]) -> SchemaValidator:
    """It skips any `__init__` of a model's own, which would validate anew without `extra="forbid"`."""
    return SchemaValidator(_without_custom_init(model.__pydantic_core_schema__), _use_prebuilt=False)


def _without_custom_init(node: Any) -> Any:
    if type(node) is dict:
        copied = {key: _without_custom_init(value) for key, value in node.items()}
        return copied | {"custom_init": False} if node.get("type") == "model" else copied
    return type(node)(map(_without_custom_init, node)) if type(node) in (list, tuple) else node
