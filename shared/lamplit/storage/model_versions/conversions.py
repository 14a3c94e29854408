"""A validator that converts a field, as from cents to euros, cannot be run backwards.

Code from before it would read its default for `cents`, or an outdated number, and build on that. So each item lists
the conversions of the model that wrote it, and a model that has only the older field refuses the value.
"""

from pydantic_core import from_json

from lamplit.storage.model_versions.json_data import compact
from lamplit.storage.model_versions.layout import Layout
from lamplit.storage.model_versions.older_names import converted, fields_behind_validator, texts_in_validator
from lamplit.storage.schemas import Schema, fields_of

_SAMPLES = (1, "1", ["1"])
_NO_NAME = "-"


def conversions_of(layout: Layout) -> str | None:
    """As JSON: for each validator, the names that it converts and the fields that it may make of them."""
    conversions = []
    for node in layout.nodes:
        fields, texts = fields_behind_validator(node), texts_in_validator(node)
        names = {it for name, field in fields.items() for it in layout.names_of(name, field)}
        made = [it for it in texts if it in fields]
        if made and (taken := [it for it in texts if it not in names and _is_converted(node, it)]):
            conversions.append((taken, made))
    return compact(conversions) if conversions else None


def first_unknown_conversion(conversions: str, text: str, layout: Layout) -> tuple[str, str] | None:
    """A field of this model, and the one in `text` that has taken its place and that this model does not read."""
    ours = {name for node in layout.nodes for name in fields_of(node)}
    pairs = [(old, new) for taken, made in from_json(conversions) for old in taken if old in ours for new in made]
    for target, fields in layout.objects_in(from_json(text)) if pairs else ():
        names = {name for its_names in fields for name in its_names}
        for old, new in pairs:
            if old in names and new in target and not (new in names or new in layout.names_read_besides_fields):
                return old, new
    return None


def _is_converted(validator: Schema, name: str) -> bool:
    """Whether a value under `name` changes which fields the validator makes, or whether it raises."""

    def outcome(key: str, sample: object) -> set[str] | None:
        made = converted(validator, {key: sample})
        return None if made is None else made.keys() - {key}

    return any(outcome(name, sample) != outcome(_NO_NAME, sample) for sample in _SAMPLES)
