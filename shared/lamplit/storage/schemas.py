"""Ways through a pydantic core schema."""

from collections.abc import Iterator, Mapping
from inspect import unwrap
from typing import Any

Schema = Mapping[str, Any]

_NOT_ABOUT_INPUT = ("metadata", "default", "serialization")


def nodes_in(schema: object) -> Iterator[Schema]:
    """Its parts at every depth."""
    if isinstance(schema, dict):
        if is_a_node := isinstance(schema.get("type"), str):
            yield schema
        for name, part in schema.items():
            if not (is_a_node and name in _NOT_ABOUT_INPUT):
                yield from nodes_in(part)
    elif isinstance(schema, list | tuple):
        for part in schema:
            yield from nodes_in(part)


def fields_of(node: Schema) -> Mapping[str, Schema]:
    """By name, if `node` holds those of a model, a dataclass or a typed dict."""
    match node["type"]:
        case "model-fields" | "typed-dict":
            return dict(node["fields"])
        case "dataclass-args":
            return {field["name"]: field for field in node["fields"]}
    return {}


def stored_fields_of(node: Schema) -> Mapping[str, Schema]:
    """Without those that have `exclude=True`."""
    return {name: field for name, field in fields_of(node).items() if not field.get("serialization_exclude")}


def alternatives(node: Schema, definitions: Mapping[str, Schema]) -> Iterator[Schema]:
    """What `node` stands for once references, unions, defaults and validators are taken away."""
    if node["type"] == "definition-ref":
        inner = [definitions[node["schema_ref"]]]
    elif choices := node.get("choices"):
        members = choices.values() if isinstance(choices, dict) else choices
        inner = [it[0] if isinstance(it, tuple) else it for it in members]
    else:
        inner = [node[name] for name in ("schema", "json_schema", "lax_schema") if name in node]
    if not inner:
        yield node
    for each in inner:
        yield from alternatives(each, definitions)


def tags_in(schema: object) -> Iterator[str]:
    """The names of the fields that can hold only one value, such as those that tell a union's members apart."""
    for node in nodes_in(schema):
        for name, field in fields_of(node).items():
            if len(field["schema"].get("schema", field["schema"]).get("expected", ())) == 1:
                yield name


def shape_of(schema: object) -> Iterator[object]:
    """What it says about the shape of its JSON, and about the code that reads it."""
    match schema:
        case dict() if isinstance(schema.get("type"), str):
            yield schema["type"], schema.get("name"), schema.get("config", {}).get("extra_fields_behavior")
            yield schema.get("serialization_alias")  # A view gets and saves its state under these.
            yield schema.get("validation_alias"), "default_factory" in schema, _code_of(schema)
            yield from shape_of([part for name, part in schema.items() if name not in ("metadata", "default")])
        case dict():
            yield [str(name) for name, part in schema.items() if isinstance(part, dict)]
            yield from shape_of(list(schema.values()))
        case list() | tuple():
            for part in schema:
                yield from shape_of(part)


def _code_of(node: Schema) -> object:
    """Of a validator or a post-init method, which may make up a field. What it uses may differ by process."""
    method = "model_post_init" if node["type"] == "model" else "__post_init__"
    function: Any = getattr(node["cls"], method, None) if node.get("post_init") else node.get("function")
    code = getattr(unwrap(function), "__code__", None)
    return code and (code.co_code.hex(), code.co_names)
