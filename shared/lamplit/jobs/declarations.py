"""What an argument's type declares. It is read from pydantic's own schema, so no shape of type is left out."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from lamplit.storage.schemas import Schema

# A reference differs between processes, and the others are read on their own or do not bear on validation.
_NOT_IN_AN_OUTLINE = {"ref", "schema_ref", "fields", "function", "metadata", "serialization", "computed_fields"}


class Term(NamedTuple):
    """One way in which a field gets its value."""

    field: str
    source: object
    """A key, a path of keys, or a position and its name."""
    default: object
    unless_kept: str | None = None
    """The name of a model that a validator gets. The term matters only if that makes something else of it."""


class _Place(NamedTuple):
    holder: str = ""
    is_hidden: bool = False
    converted: str | None = None
    """Inside a validator: the name of the first model there, or "" on the way to it."""


class Declaration:
    def __init__(self, argument: Schema, definitions: Mapping[str, Schema]) -> None:
        self.classes: dict[str, set[str]] = {"": set()}
        """The names of those that each field declares. The argument itself is the field ""."""
        self.terms: list[Term] = []
        """A model says which of its fields were sent, so its own are here only if it or its JSON may be hidden."""
        self.init_vars: set[str] = set()
        self.outline: list[object] = []
        """All that it declares, but for the code of validators."""
        self._definitions = definitions
        self._followed: set[tuple[str, _Place]] = set()
        self._read(argument, _Place())

    def _read(self, schema: Schema, place: _Place) -> None:
        if (ref := schema.get("schema_ref")) and (ref, place) not in self._followed:
            self._followed.add((ref, place))
            self._read(self._definitions[ref], place)
        if "cls" in schema:
            self.classes[place.holder].add(getattr(schema["cls"], "__name__", ""))
        if schema["type"] in {"function-after", "function-wrap"}:
            place = place._replace(converted="")
        elif schema["type"] == "model" and place.converted == "":
            place = place._replace(converted=schema["cls"].__name__)
        self.outline.append(_default_of(schema))
        for key, part in schema.items():
            if key.endswith("schema") or key in {"choices", "steps"}:
                for inner in _schemas_in(part):
                    self._read(inner, place)
            elif key not in _NOT_IN_AN_OUTLINE:
                self.outline.append((key, part))
        for position, (name, field) in enumerate(_fields_of(schema).items()):
            self.classes.setdefault(name, set())
            self.outline.append(name)
            is_a_models, keys = schema["type"] == "model-fields", _keys_of(name, field)
            is_traced = is_a_models and not place.is_hidden
            if place.converted or not is_traced:
                sources = [(position, name)] if schema["type"] == "named-tuple" else keys
                default, unless_kept = _default_of(field["schema"]), place.converted if is_traced else None
                self.terms += [Term(name, source, default, unless_kept) for source in sources]
            is_found = all(isinstance(key, str) for key in keys) if is_a_models else keys == [name]
            if is_init_var := field.get("init_only", False):
                self.init_vars.add(name)
            self._read(field, _Place(name, place.is_hidden or not is_found or is_init_var, place.converted))


def declarations_of(arguments: type[BaseModel]) -> dict[str, Declaration]:
    schema: Schema = arguments.__pydantic_core_schema__
    definitions = {each["ref"]: each for each in schema.get("definitions", ())}
    while schema["type"] != "model-fields":
        schema = schema["schema"]
    return {name: Declaration(field, definitions) for name, field in schema["fields"].items()}


def _fields_of(schema: Schema) -> Mapping[str, Schema]:
    fields = schema.get("fields", {})
    # A dataclass also has a list of bare names, around the schema that has its fields.
    return fields if isinstance(fields, dict) else {it["name"]: it for it in fields if isinstance(it, dict)}


def _keys_of(name: str, field: Schema) -> list[Any]:
    alias = field.get("validation_alias", name)
    paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    return [path[0] if len(path) == 1 else path for path in paths]


def _default_of(schema: Schema) -> object:
    """A factory may give another value each time, so the names and constants in its code stand for it."""
    if code := getattr(factory := schema.get("default_factory"), "__code__", None):
        return [code.co_names, code.co_consts]
    return [schema["default"]] if "default" in schema else getattr(factory, "__name__", None)


def _schemas_in(part: object) -> Iterator[Schema]:
    if isinstance(part, dict) and isinstance(part.get("type"), str):
        yield part
    elif isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _schemas_in(each)
