"""A named tuple travels as a list, so its values mean the same only while its fields keep their names and order."""

from collections.abc import Iterator
from typing import Any

from lamplit.jobs.argument_objects import Path, is_named_tuple, nested_in

Layouts = dict[str, list[list[str]]]
"""The fields of the named tuples in each argument."""


def layouts_in(arguments: dict[str, Any]) -> Layouts:
    found = {
        name: sorted({it._fields for it in nested_in(value) if is_named_tuple(it)}) for name, value in arguments.items()
    }
    return {name: list(map(list, layouts)) for name, layouts in found.items() if layouts}


def moved_fields(recorded: Layouts, arguments: dict[str, Any]) -> Iterator[Path]:
    """Fields may have been added at the end, and a plain tuple may have taken a named one's place."""
    for name, layouts in layouts_in({name: arguments.get(name) for name in recorded}).items():
        for fields in recorded[name]:
            if not any(layout[: len(fields)] == fields for layout in layouts):
                kept = {old for layout in layouts for old, new in zip(fields, layout, strict=False) if old == new}
                yield from ((name, field) for field in [it for it in fields if it not in kept] or fields)
