"""A page can outlive a deploy that renames or converts one of its fields.

It then takes that field for empty, and what it adds to it would replace all that the new field holds.
"""

from collections.abc import Iterator
from typing import NamedTuple

from lamplit.core.refusals import Refusal, dotted
from lamplit.storage.model_versions.older_names import aliases_in, fields_behind_validator, names_in_validator
from lamplit.storage.schemas import fields_of, nodes_in


class OlderNames(NamedTuple):
    """Those of one class. In another class's object, such a name is only a part of a wider record."""

    fields: frozenset[str]
    """The names that a view gets in every object of the class."""
    aliases: frozenset[str]
    in_validator: frozenset[str]
    """These count in nested objects too, which the validator may convert."""


def older_names_in(schema: object) -> Iterator[OlderNames]:
    for node in nodes_in(schema):
        aliases, in_validator = frozenset(name for _, name in aliases_in(node)), frozenset(names_in_validator(node))
        if aliases or in_validator:
            fields = frozenset(
                field.get("serialization_alias", name)
                for name, field in (fields_of(node) or fields_behind_validator(node)).items()
                if not (field.get("serialization_exclude") or field.get("serialization_exclude_if"))
                and field.get("required", True)
            )
            yield OlderNames(fields, aliases, in_validator)


def refuse_older_names(
    sent: object,
    read: object,
    classes: list[OlderNames],
    converted: frozenset[str] = frozenset(),
    path: tuple[object, ...] = (),
) -> None:
    """`read` is what the model made of `sent`. An object that lacks the new field has nothing to lose."""
    if isinstance(sent, list) and isinstance(read, list):
        for position, (item, its_read) in enumerate(zip(sent, read, strict=False)):
            refuse_older_names(item, its_read, classes, converted, (*path, position))
    elif isinstance(sent, dict) and isinstance(read, dict):
        fitting = [it for it in classes if it.fields <= read.keys()]
        converted = converted.union(*(it.in_validator for it in fitting))
        older_names = converted.union(*(it.aliases for it in fitting))
        for name, part in sent.items():
            if name in read:
                refuse_older_names(part, read[name], classes, converted, (*path, name))
            elif name in older_names and read.keys() <= sent.keys():
                message = f"Not saved: {dotted([*path, name])} is from an older version of this view. Open it again."
                raise Refusal(message, "invalid_value")
