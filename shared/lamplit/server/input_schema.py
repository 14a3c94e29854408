"""Finds each object in a call's arguments, with the parts of the input schema that may describe it."""

from collections.abc import Iterable, Iterator
from typing import Any

from lamplit.core.blanks import is_blank
from lamplit.server.schemas import DEFINITIONS, Schema

Described = tuple[dict[str, Any], list[Schema]]


class InputSchema:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._definitions = root.get("$defs", {})

    def objects_in(self, arguments: dict[str, Any]) -> Iterator[Described]:
        """The arguments themselves come first."""
        return self._objects_in(arguments, [self._root])

    def options(self, schemas: Iterable[Schema]) -> Iterator[Schema]:
        """With references followed, and each variant of a union by itself."""
        for schema in schemas:
            if "$ref" in schema:
                yield from self.options([self._definitions.get(schema["$ref"].removeprefix(DEFINITIONS), {})])
            elif union := schema.get("anyOf") or schema.get("oneOf"):
                yield from self.options(union)
            else:
                yield schema

    def _objects_in(self, value: Any, schemas: list[Schema]) -> Iterator[Described]:
        if not schemas or not isinstance(value, dict | list):
            return
        options = list(self.options(schemas))
        if isinstance(value, list):
            items = [each["items"] for each in options if isinstance(each.get("items"), dict)]
            may_hold_fields = any(
                "properties" in each or "items" in each or _values_of(each) for each in self.options(items)
            )
            for item in value if may_hold_fields else ():
                yield from self._objects_in(item, items)
            return
        if len(options) > 1:
            options = [each for each in options if not _has_another_tag(each, value)]
        yield value, options
        for name, inner in value.items():
            if isinstance(inner, dict | list):
                others = [schema for each in options for schema in _values_of(each)]
                yield from self._objects_in(inner, fields_named(name, options) or others or _left_out(value, options))


def fields_named(name: str, options: list[Schema]) -> list[Schema]:
    return [each["properties"][name] for each in options if name in each.get("properties", ())]


def _left_out(value: dict[str, Any], options: list[Schema]) -> list[Schema]:
    """A name that the schema does not list may be an alias of one of these fields."""
    closed = (each for each in options if "additionalProperties" not in each)
    return [field for each in closed for name, field in each.get("properties", {}).items() if name not in value]


def _values_of(mapping: Schema) -> list[Schema]:
    schemas = (mapping.get("additionalProperties"), *mapping.get("patternProperties", {}).values())
    return [each for each in schemas if each]


def _has_another_tag(option: Schema, value: dict[str, Any]) -> bool:
    fields = option.get("properties", {})
    return any(
        "enum" in fields.get(name, ()) and not is_blank(value.get(name)) and value[name] not in fields[name]["enum"]
        for name in option.get("required", ())
    )
