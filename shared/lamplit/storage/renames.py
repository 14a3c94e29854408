"""A renamed field is stored under its older names too, so that code from before the rename can read and edit it.

Such an object starts with a mark for each older name. Code that does not know a rename writes the fields that it knows,
then those that it only keeps, that rename's mark first. So a name before the mark is one that the last writer saw.
That decides between copies that differ, as they do after a write by a model that holds the others as extra fields.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from lamplit.storage.ingredients import ingredients_of
from lamplit.storage.schemas import Schema, alternatives, fields_of, nodes_in

Names = tuple[str, ...]
"""A field's own name, then its older ones."""

SET_ASIDE = "$default:"
"""Goes before the name of a field whose default is set aside."""
_MARK = "$was:"


class Renames:
    """The methods that rename change a value's JSON data in place, and return it."""

    def __init__(self, schema: Any) -> None:
        nodes = list(nodes_in(schema))
        self._schema = schema
        self._definitions = {node["ref"]: node for node in nodes if "ref" in node}
        self._older: dict[int, list[str]] = {}
        for node in nodes:
            for field, name in [*aliases_in(node), *_moved_names(node)]:
                self._older.setdefault(id(field), []).append(name)
        self._validators_beside_extras = [
            (self._names(name, field), node["schema"])
            for node in nodes
            if node.get("config", {}).get("extra_fields_behavior") == "allow" and "schema" in node
            for name, field in fields_behind_validator(node["schema"]).items()
        ]

    def __bool__(self) -> bool:
        return bool(self._older)

    def under_all_names(self, data: Any) -> Any:
        for target, renamed in self._renamed_in(data):
            for own, *older in renamed:
                if own in target and (missing := [name for name in older if name not in target]):
                    marks = {_MARK + name: own for name in missing}
                    _replace(target, marks | target | dict.fromkeys(missing, target[own]))
                if SET_ASIDE + own in target:
                    target.update({SET_ASIDE + name: target[SET_ASIDE + own] for name in older})
        return data

    def under_one_name(self, data: Any, *, always_its_own: bool = False) -> Any:
        """An older name that stands alone or has no mark is otherwise left for the model, to convert or to keep."""
        for target, renamed in self._renamed_in(data):
            for names in renamed:
                if defaults := [target.pop(SET_ASIDE + name) for name in names if SET_ASIDE + name in target]:
                    target[SET_ASIDE + names[0]] = defaults[0]
                for name in names if _was_left_out(target, names) else ():
                    target.pop(name, None)
                present, values = [name for name in names if name in target], _as_last_written(target, names)
                marks = [target.pop(_MARK + name) for name in names[1:] if _MARK + name in target]
                is_to_be_joined = present and (
                    always_its_own or (marks if len(present) > 1 else self._is_left_over(target, names, present[0]))
                )
                # Values that differ are from a model that had both fields. Then it is for this one to choose.
                if is_to_be_joined and all(value == values[0] for value in values):
                    # It keeps its place, which tells code with a later rename who wrote last.
                    joined = {names[0] if name in names else name: value for name, value in target.items()}
                    _replace(target, joined | {names[0]: values[0]})
        return data

    def objects_in(self, data: Any) -> Iterator[tuple[dict[str, Any], list[Names]]]:
        """Each object that has fields, with their names."""
        return self._objects([self._schema], data)

    def _is_left_over(self, target: dict[str, Any], names: Names, older: str) -> bool:
        """Whether a validator makes the field without using up `older`, which would go stale as an extra field."""
        own = names[0]
        for validator in (it for its_names, it in self._validators_beside_extras if its_names == names):
            if older != own and {own, older} <= (as_stored := converted(validator, target) or {}).keys():
                joined = converted(validator, {own if name == older else name: it for name, it in target.items()})
                return joined is not None and joined.get(own) == as_stored[own]
        return False

    def _renamed_in(self, data: Any) -> Iterator[tuple[dict[str, Any], list[Names]]]:
        for target, fields in self.objects_in(data) if self else ():
            yield target, [names for names in fields if len(names) > 1]

    def _objects(self, schemas: list[Schema], data: Any) -> Iterator[tuple[dict[str, Any], list[Names]]]:
        if not (schemas and isinstance(data, dict | list)):
            return
        kinds = [kind for schema in schemas for kind in alternatives(schema, self._definitions)]
        if isinstance(data, list):
            for position, item in enumerate(data):
                yield from self._objects([it for kind in kinds for it in _item_schemas(kind, position)], item)
            return
        if len(kinds) > 1:
            kinds = [kind for kind in kinds if self._has_its_tags(kind, data)]
            # Code that lacked one member read it as another, whose defaults must not make it that one for good.
            if any(key.startswith(SET_ASIDE) for key in data):
                kinds = [kind for kind in kinds if self._has_a_field_for_each(kind, data)] or kinds
        fields = [(self._names(name, field), field) for kind in kinds for name, field in fields_of(kind).items()]
        groups = {names for names, _ in fields}
        values = [kind.get("values_schema", {"type": "any"}) for kind in kinds if kind["type"] in ("dict", "any")]
        # In a union that has no tags, a name may be another member's field.
        if groups and not values:
            yield data, [it for it in sorted(groups) if len(it) == 1 or all(map({*it}.isdisjoint, groups - {it}))]
        for key, part in data.items():
            schemas = [field["schema"] for names, field in fields if key.removeprefix(SET_ASIDE) in names]
            yield from self._objects([*values, *schemas], part)

    def _names(self, name: str, field: Schema) -> Names:
        return tuple(dict.fromkeys([name, *self._older.get(id(field), ())]))

    def _has_a_field_for_each(self, kind: Schema, data: dict[str, Any]) -> bool:
        names = {it for name, field in fields_of(kind).items() for it in self._names(name, field)}
        return all(key in names or key.startswith((_MARK, SET_ASIDE)) for key in data)

    def _has_its_tags(self, kind: Schema, data: dict[str, Any]) -> bool:
        for name, field in fields_of(kind).items():
            literals = [it.get("expected", []) for it in alternatives(field["schema"], self._definitions)]
            tags = [getattr(tag, "value", tag) for expected in literals for tag in expected]
            if all(literals) and name in data and data[name] not in tags:
                return False
        return True


def copies_in(target: dict[str, Any]) -> dict[str, list[str]]:
    """For each name of a renamed field, those that hold the same value. The marks tell this to any version's code."""
    groups: dict[str, set[str]] = {}
    for link in ({key.removeprefix(_MARK), str(own)} for key, own in target.items() if key.startswith(_MARK)):
        group = link.union(*(groups.get(name, ()) for name in link))  # One rename may lead to another.
        groups |= dict.fromkeys(group, group)
    present = [name for name in groups if name in target]
    return {name: [it for it in sorted(groups[name] & {*present}) if target[it] == target[name]] for name in present}


def _replace(target: dict[str, Any], fields: dict[str, Any]) -> None:
    target.clear()
    target.update(fields)


def _as_last_written(target: dict[str, Any], names: Names) -> list[Any]:
    values: list[Any] = []
    for name, value in target.items():
        if name in names:
            values.append(value)
        elif values and name.removeprefix(_MARK) in names[1:]:
            break
    return values


def _was_left_out(target: dict[str, Any], names: Names) -> bool:
    """Whether code from before the rename has removed the field, as `exclude_if` does with one that is cleared."""
    first = next((name for name in target if name in names or name.removeprefix(_MARK) in names[1:]), "")
    return first.startswith(_MARK) and first.removeprefix(_MARK) not in target


def names_read_besides_fields(schema: object) -> frozenset[str]:
    """Those that an `AliasChoices` or a validator may take a field's value from, at every depth."""
    nodes = list(nodes_in(schema))
    aliases = [name for node in nodes for _, name in aliases_in(node)]
    return frozenset([*aliases, *(name for node in nodes for name in names_in_validator(node))])


def aliases_in(node: Schema) -> Iterator[tuple[Schema, str]]:
    for name, field in fields_of(node).items():
        for path in field.get("validation_alias") or ():
            if isinstance(path, list) and len(path) == 1 and path[0] != name:
                yield field, path[0]


def fields_behind_validator(node: Schema) -> Mapping[str, Schema]:
    inner = node
    while inner["type"] == "function-before":
        inner = inner["schema"]
    return {} if inner is node else fields_of(inner)


def names_in_validator(node: Schema) -> list[str]:
    """The texts in a model's "before" validator that could be the names of fields that it had."""
    if not (fields := fields_behind_validator(node)):
        return []
    texts = (it for it in ingredients_of(node["function"]["function"]) if type(it) is str)
    return list(dict.fromkeys(text for text in texts if text.isidentifier() and text not in fields))


def converted(node: Schema, target: dict[str, Any]) -> dict[str, Any] | None:
    data = deepcopy(target)
    try:
        while node["type"] == "function-before":
            data, node = _run_validator(node, data), node["schema"]
    except Exception:  # It needs another field, or does not expect this mix of older and newer ones.
        return None
    return data


def _run_validator(node: Schema, data: dict[str, Any]) -> dict[str, Any]:
    info = [None] * (node["function"]["type"] == "with-info")
    return dict(node["function"]["function"](data, *info))


def _moved_names(node: Schema) -> Iterator[tuple[Schema, str]]:
    """Those whose value a validator hands to a field as it is."""
    fields, candidates = fields_behind_validator(node), names_in_validator(node)
    moves = [move for name in candidates for move in _moves(node, [name])]
    # It may move several once it has found one of them.
    found = [older for _, older in moves]
    moves += [move for name in candidates if found for move in _moves(node, [*found, name])]
    return ((fields[name], older) for name, older in dict.fromkeys(moves) if name in fields and older in candidates)


def _moves(node: Schema, names: list[str]) -> list[tuple[str, str]]:
    """Tries the validator on an object with these names. Returns where each value ends up, and where it was."""
    markers = {name: lambda: None for name in names}  # Unlike other objects, a function is its own deep copy.
    data: dict[str, Any] = dict(markers)
    with suppress(Exception):  # It does more with a value than pass it on.
        try:
            data = _run_validator(node, data)
        except KeyError as error:
            if type(needed := error.args[0]) is str and needed not in names:
                return _moves(node, [*names, needed])
    return [(name, older) for name, value in data.items() for older in markers if value is markers[older]]


def _item_schemas(kind: Schema, position: int) -> list[Schema]:
    items = kind.get("items_schema", [])
    return (items[position : position + 1] or items[-1:]) if isinstance(items, list) else [items]
