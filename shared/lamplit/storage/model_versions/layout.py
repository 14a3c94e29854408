"""What a model's schema says about its JSON, such as which fields each object has. Nothing is validated."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from lamplit.storage.model_versions.json_data import MARK, SET_ASIDE
from lamplit.storage.model_versions.older_names import aliases_in, names_in_validator, renames_in
from lamplit.storage.schemas import Schema, alternatives, fields_of, nodes_in, tags_in

Names = tuple[str, ...]
"""A field's own name, then its older ones."""
ObjectWithFields = tuple[dict[str, Any], list[Names]]


class Layout:
    def __init__(self, schema: Any) -> None:
        self.nodes = list(nodes_in(schema))
        self._schema = schema
        self._definitions = {node["ref"]: node for node in self.nodes if "ref" in node}

    @cached_property
    def has_renames(self) -> bool:
        return bool(self._older_names)

    @cached_property
    def names_read_besides_fields(self) -> frozenset[str]:
        """Those that an `AliasChoices` or a validator may take a field's value from."""
        aliases = [name for node in self.nodes for _, name in aliases_in(node)]
        return frozenset([*aliases, *(name for node in self.nodes for name in names_in_validator(node))])

    @cached_property
    def factory_fields(self) -> frozenset[str]:
        """The names of those with a `default_factory`. An empty list or dict is the same each time."""
        fields = (field for node in self.nodes for field in fields_of(node).items())
        return frozenset(
            name for name, it in fields if it["schema"].get("default_factory", list) not in (list, dict, set)
        )

    @cached_property
    def tags(self) -> frozenset[str]:
        return frozenset(tags_in(self._schema))

    @cached_property
    def runs_code(self) -> bool:
        return any(node.get(hook) for node in self.nodes for hook in ("function", "post_init", "custom_init"))

    @cached_property
    def heeds_extra_fields(self) -> bool:
        settings = (it.get("extra_behavior") or it.get("config", {}).get("extra_fields_behavior") for it in self.nodes)
        return any(setting in ("allow", "forbid") for setting in settings)

    def names_of(self, name: str, field: Schema) -> Names:
        return tuple(dict.fromkeys([name, *self._older_names.get(id(field), ())]))

    def stored_names_in(self, node: Schema) -> dict[str, Names]:
        """Of each field. An older name that two fields share is stored for neither."""
        fields = fields_of(node)
        names = _unambiguous({self.names_of(name, field) for name, field in fields.items()})
        return {name: (name,) for name in fields} | {it[0]: it for it in names}

    def alternatives(self, node: Schema) -> Iterator[Schema]:
        return alternatives(node, self._definitions)

    def objects_in(self, data: Any) -> Iterator[ObjectWithFields]:
        """Each object that has fields, outermost first. The caller may change its keys before the walk goes on."""
        return self._objects([self._schema], data)

    def renamed_in(self, data: Any) -> Iterator[ObjectWithFields]:
        """The same, with only the fields that have older names."""
        for target, fields in self.objects_in(data):
            yield target, [names for names in fields if len(names) > 1]

    @cached_property
    def _older_names(self) -> dict[int, list[str]]:
        """By the `id` of each field's schema."""
        older_names: dict[int, list[str]] = {}
        for node in self.nodes:
            for field, name in renames_in(node):
                older_names.setdefault(id(field), []).append(name)
        return older_names

    def _objects(self, schemas: list[Schema], data: Any) -> Iterator[ObjectWithFields]:
        if not (schemas and isinstance(data, dict | list)):
            return
        kinds = [kind for schema in schemas for kind in self.alternatives(schema)]
        if isinstance(data, list):
            for position, item in enumerate(data):
                yield from self._objects([it for kind in kinds for it in _item_schemas(kind, position)], item)
            return
        if len(kinds) > 1:
            kinds = self._members_that_fit(kinds, data)
        fields = [(self.names_of(name, field), field) for kind in kinds for name, field in fields_of(kind).items()]
        dict_values = [kind.get("values_schema", {"type": "any"}) for kind in kinds if kind["type"] in ("dict", "any")]
        if fields and not dict_values:
            yield data, _unambiguous({names for names, _ in fields})
        for key, part in data.items():
            schemas = [field["schema"] for names, field in fields if key.removeprefix(SET_ASIDE) in names]
            yield from self._objects([*dict_values, *schemas], part)

    def _members_that_fit(self, members: list[Schema], data: dict[str, Any]) -> list[Schema]:
        members = [it for it in members if self._has_the_tags_of(it, data)]
        # Code that lacked one member read it as another, whose defaults must not make it that one for good.
        if any(key.startswith(SET_ASIDE) for key in data):
            return [it for it in members if self._knows_every_key(it, data)] or members
        return members

    def _has_the_tags_of(self, member: Schema, data: dict[str, Any]) -> bool:
        for name, field in fields_of(member).items():
            literals = [it.get("expected", []) for it in self.alternatives(field["schema"])]
            tags = [getattr(tag, "value", tag) for expected in literals for tag in expected]
            if all(literals) and name in data and data[name] not in tags:
                return False
        return True

    def _knows_every_key(self, member: Schema, data: dict[str, Any]) -> bool:
        names = {it for name, field in fields_of(member).items() for it in self.names_of(name, field)}
        return all(key in names or key.startswith((MARK, SET_ASIDE)) for key in data)


def _unambiguous(fields: set[Names]) -> list[Names]:
    """Leaves out a rename that shares a name with another field, as it may in a union that has no tags."""
    return [it for it in sorted(fields) if len(it) == 1 or all(map({*it}.isdisjoint, fields - {it}))]


def _item_schemas(kind: Schema, position: int) -> list[Schema]:
    items = kind.get("items_schema", [])
    return (items[position : position + 1] or items[-1:]) if isinstance(items, list) else [items]
