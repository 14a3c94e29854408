"""A view gets its state with the computed fields, and sends them back. They are not extra fields to be forbidden."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from lamplit.storage.model_versions import Model
from lamplit.storage.model_versions.extra_fields import EXTRA_FIELD_ERRORS
from lamplit.storage.schemas import fields_of, nodes_in


def validated(model: type[Model], sent: dict[str, Any]) -> Model:
    text = to_json(sent)
    try:
        return model.model_validate_json(text, by_name=True)
    except ValidationError as error:
        extras = [each["loc"] for each in error.errors() if each["type"] in EXTRA_FIELD_ERRORS]
    nodes, data = list(nodes_in(model.__pydantic_core_schema__)), from_json(text)
    computed = {node.get("alias", node["property_name"]) for node in nodes if node["type"] == "computed-field"}
    stored = {field.get("serialization_alias", name) for node in nodes for name, field in fields_of(node).items()}
    for *path, name in extras:
        target, is_in_a_union = data, False
        for step in path:
            try:
                target = target[step]
            except (LookupError, TypeError):  # The step names a member of a union.
                is_in_a_union = True
        # What one member computes, another may store.
        if name in computed and not (is_in_a_union and name in stored) and isinstance(target, dict):
            target.pop(name, None)
    return model.model_validate_json(to_json(data), by_name=True)
