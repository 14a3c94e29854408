"""Finds where a validator has moved the items of a list or a dict, by the plain values that they hold.

`list(set(items))` gives each process its own order, so an item's position does not say which one it is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from lamplit.storage.round_trip import parts_of


def in_the_order_sent(sent: Sequence[Any], members: Sequence[Any]) -> Sequence[Any]:
    """The member that each item became. Unless all of them can be found, they are taken not to have moved."""
    if sent == members or all(_values_in(item) <= _values_in(it) for item, it in zip(sent, members, strict=True)):
        return members
    held, holders = list(map(_values_in, members)), defaultdict[object, set[int]](set)
    for position, values in enumerate(held):
        for value in values:
            holders[value].add(position)
    given = list(map(_values_in, sent))
    wanted = [holders.keys() & values for values in given]  # Validation has converted or dropped the others.
    if all(map(set.issubset, wanted, held)) or any(was and not left for was, left in zip(given, wanted, strict=True)):
        return members
    alike = defaultdict[frozenset[object], list[int]](list)
    for index, values in enumerate(wanted):
        alike[frozenset(values)].append(index)
    found, free = list(members), set(range(len(members)))
    for key in sorted(alike, key=len, reverse=True):  # An item that says less may fit several.
        fitting = set.intersection(*sorted([free, *(holders[it] for it in key)], key=len))
        if len(fitting) < len(alike[key]):
            return members
        for index, position in zip(alike[key], sorted(fitting, key=lambda it: (len(held[it]), it)), strict=False):
            found[index] = members[position]
            free.remove(position)
    return found


def _values_in(whole: Any) -> set[object]:
    """In their JSON form."""
    values, seen, left = set[object](), dict[int, object](), [whole]
    while left:
        if isinstance(value := left.pop(), str | int | float | None):
            values.add(value)
        elif id(value) not in seen and not isinstance(value, Iterator):
            seen[id(value)] = value
            if (parts := parts_of(value)) is not None:
                left += parts.values()
            elif isinstance(value, set | frozenset):
                left += value
            elif not isinstance(value, Collection):
                with suppress(ValueError, TypeError):
                    left.append(to_jsonable_python(value))
    return values
