"""A renamed field is stored under its older names too, so that code from before the rename can read and edit it.

Such an object starts with a mark for each older name. Code that does not know a rename writes the fields that it knows,
then those that it only keeps, that rename's mark first. So a name before the mark is one that the last writer saw.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lamplit.storage.ingredients import ingredients_of
from lamplit.storage.schemas import Schema, alternatives, fields_of, nodes_in

Names = tuple[str, ...]
"""A field's own name, then its older ones."""

_MARK = "$was:"


class Renames:
    """The methods change a value's JSON data in place, and return it."""

    def __init__(self, schema: Any) -> None:
        nodes = list(nodes_in(schema))
        self._schema = schema
        self._definitions = {node["ref"]: node for node in nodes if "ref" in node}
        self._older: dict[int, list[str]] = {}
        for node in nodes:
            for field, name in _older_names(node):
                self._older.setdefault(id(field), []).append(name)

    def __bool__(self) -> bool:
        return bool(self._older)

    def under_all_names(self, data: Any) -> Any:
        for target, renamed in self._objects([self._schema], data):
            for own, *older in renamed:
                if own in target and (missing := [name for name in older if name not in target]):
                    marked = {_MARK + name: own for name in missing} | target | dict.fromkeys(missing, target[own])
                    target.clear()
                    target.update(marked)
        return data

    def under_one_name(self, data: Any, *, always_its_own: bool = False) -> Any:
        """An older name that stands alone is otherwise left for the model to convert, as its validator may expect."""
        for target, renamed in self._objects([self._schema], data):
            for names in renamed:
                present, values = [name for name in names if name in target], _as_last_written(target, names)
                for name in names[1:]:
                    target.pop(_MARK + name, None)
                # Values that differ are from a model that had both fields. Then it is for this one to choose.
                if len(present) > (0 if always_its_own else 1) and all(value == values[0] for value in values):
                    for name in present:
                        del target[name]
                    target[names[0]] = values[0]
        return data

    def _objects(self, schemas: list[Schema], data: Any) -> Iterator[tuple[dict[str, Any], list[Names]]]:
        """Each object that has renamed fields, with their names."""
        if not (self and schemas and isinstance(data, dict | list)):
            return
        kinds = [kind for schema in schemas for kind in alternatives(schema, self._definitions)]
        if isinstance(data, list):
            for position, item in enumerate(data):
                yield from self._objects([it for kind in kinds for it in _item_schemas(kind, position)], item)
            return
        if len(kinds) > 1:
            kinds = [kind for kind in kinds if self._has_its_tags(kind, data)]
        fields = [(self._names(name, field), field) for kind in kinds for name, field in fields_of(kind).items()]
        groups = {names for names, _ in fields}
        values = [kind.get("values_schema", {"type": "any"}) for kind in kinds if kind["type"] in ("dict", "any")]
        # In a union that has no tags, a name may be another member's field.
        renamed = [it for it in sorted(groups) if len(it) > 1 and all({*it}.isdisjoint(each) for each in groups - {it})]
        if renamed and not values:
            yield data, renamed
        for key, part in data.items():
            yield from self._objects([*values, *(field["schema"] for names, field in fields if key in names)], part)

    def _names(self, name: str, field: Schema) -> Names:
        return tuple(dict.fromkeys([name, *self._older.get(id(field), ())]))

    def _has_its_tags(self, kind: Schema, data: dict[str, Any]) -> bool:
        for name, field in fields_of(kind).items():
            literals = [it.get("expected", []) for it in alternatives(field["schema"], self._definitions)]
            tags = [getattr(tag, "value", tag) for expected in literals for tag in expected]
            if all(literals) and name in data and data[name] not in tags:
                return False
        return True


def _as_last_written(target: dict[str, Any], names: Names) -> list[Any]:
    values: list[Any] = []
    for name, value in target.items():
        if name in names:
            values.append(value)
        elif values and name.removeprefix(_MARK) in names[1:]:
            break
    return values


def _older_names(node: Schema) -> Iterator[tuple[Schema, str]]:
    """Those in an `AliasChoices`, and those whose value a validator hands to a field as it is."""
    for name, field in fields_of(node).items():
        for path in field.get("validation_alias") or ():
            if isinstance(path, list) and len(path) == 1 and path[0] != name:
                yield field, path[0]
    inner = node
    while inner["type"] == "function-before":
        inner = inner["schema"]
    if inner is node or not (fields := fields_of(inner)):
        return
    validator, info = node["function"]["function"], [None] * (node["function"]["type"] == "with-info")
    for older in dict.fromkeys(it for it in ingredients_of(validator) if type(it) is str and it.isidentifier()):
        if older in fields:
            continue
        marker = object()
        data = {older: marker}
        with suppress(Exception):  # It does more with the value than pass it on, or needs other fields as well.
            data = dict(validator(data, *info))
        yield from ((field, older) for name, field in fields.items() if data.get(name) is marker)


def _item_schemas(kind: Schema, position: int) -> list[Schema]:
    items = kind.get("items_schema", [])
    return (items[position : position + 1] or items[-1:]) if isinstance(items, list) else [items]
