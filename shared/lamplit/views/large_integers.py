"""JavaScript rounds integers from 2**53 on, so a view sends back other numbers than it was given."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from lamplit.core.refusals import Refusal, dotted

_EXACT_BELOW = 2**53


def may_be_rounded(sent: object) -> bool:
    return any(map(_is_from_javascript, _large_numbers(sent)))


def with_exact_integers(sent: Any, stored: Any) -> Any:
    """`sent`, with each number that is a stored one rounded put back as it is stored."""
    numbers = _finder(_large_numbers(stored))

    def restore(part: Any, before: list[Any], path: list[object]) -> Any:
        """`before` has the stored parts that `part` may stand for."""
        if not may_be_rounded(part):
            return part
        if len(before) == 1 and _as_seen(before[0]) == _as_seen(part):
            return before[0]
        old = before[0] if len(before) == 1 and type(before[0]) is type(part) else {}
        if isinstance(part, dict):
            return {key: restore(it, [old[key]] if key in old else [], [*path, key]) for key, it in part.items()}
        if isinstance(part, list):
            items = _finder(old)
            return [restore(item, items(item), [*path, position]) for position, item in enumerate(part)]
        if len(exact := numbers(part)) > 1:
            raise Refusal(
                f"Not saved: {dotted(path)} is too large for JavaScript to tell from another number in this state. "
                "Keep such numbers as text.",
                "invalid_value",
            )
        return exact[0] if exact else part

    return restore(sent, [stored], [])


def _finder(stored: Iterable[Any]) -> Callable[[Any], list[Any]]:
    """Gives those of `stored` that a view could not tell from its argument, without repeats."""
    alike: dict[str, dict[str, Any]] = defaultdict(dict)
    for each in stored:
        alike[_as_seen(each)][json.dumps(each)] = each
    distinct = {seen: list(group.values()) for seen, group in alike.items()}
    return lambda sent: distinct.get(_as_seen(sent), [])


def _as_seen(value: object) -> str:
    return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)


def _is_from_javascript(number: int | float) -> bool:
    """It writes the shortest digits that give the same double. Any other integer comes from an exact client."""
    return isinstance(number, float) or Decimal(_as_seen(number)) == number


def _large_numbers(value: object) -> Iterator[int | float]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _large_numbers(part)
    elif isinstance(value, int | float) and abs(value) >= _EXACT_BELOW:
        yield value
