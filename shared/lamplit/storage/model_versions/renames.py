"""A renamed field is stored under its older names too, so that code from before the rename can read and edit it.

Such an object starts with a mark for each older name. Code that does not know a rename writes the fields that it knows,
then those that it only keeps, that rename's mark first. So a name before the mark is one that the last writer saw.
That decides between copies that differ, as they do after a write by a model that holds the others as extra fields.
"""

from typing import Any

from pydantic_core import from_json

from lamplit.storage.model_versions.json_data import MARK, SET_ASIDE, compact, refill
from lamplit.storage.model_versions.layout import Layout, Names
from lamplit.storage.model_versions.older_names import converted, fields_behind_validator


class Renames:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._validators_beside_extras = [
            (layout.names_of(name, field), node["schema"])
            for node in layout.nodes
            if node.get("config", {}).get("extra_fields_behavior") == "allow" and "schema" in node
            for name, field in fields_behind_validator(node["schema"]).items()
        ]

    def under_all_names(self, text: str) -> str:
        if not self._layout.has_renames:
            return text
        for target, renamed in list(self._layout.renamed_in(data := from_json(text))):
            add_older_names(target, renamed)
        return compact(data)

    def under_own_names(self, text: str) -> Any:
        """The data, with each renamed field once. This is the form in which a model writes it."""
        return self._joined(from_json(text), is_for_reading=False)

    def for_reading(self, text: str) -> str:
        """The same as text, except that the model gets to convert or keep an older name that is no marked copy."""
        return compact(self._joined(from_json(text), is_for_reading=True)) if self._layout.has_renames else text

    def _joined(self, data: Any, *, is_for_reading: bool) -> Any:
        for target, renamed in self._layout.renamed_in(data) if self._layout.has_renames else ():
            for names in renamed:
                self._join(target, names, is_for_reading)
        return data

    def _join(self, target: dict[str, Any], names: Names, is_for_reading: bool) -> None:
        own, *older = names
        if defaults := [target.pop(SET_ASIDE + name) for name in names if SET_ASIDE + name in target]:
            target[SET_ASIDE + own] = defaults[0]
        for name in names if _was_left_out(target, names) else ():
            target.pop(name, None)
        latest = _as_last_written(target, names)
        marks = [target.pop(MARK + name) for name in older if MARK + name in target]
        # Values that differ are from a model that had both fields. Then it is for this one to choose.
        if not latest or any(value != latest[0] for value in latest):
            return
        present = [name for name in names if name in target]
        if is_for_reading and not (marks if len(present) > 1 else self._would_go_stale(target, names, present[0])):
            return
        # It keeps its place, which tells code with a later rename who wrote last.
        refill(target, {own if name in names else name: value for name, value in target.items()} | {own: latest[0]})

    def _would_go_stale(self, target: dict[str, Any], names: Names, older: str) -> bool:
        """Whether a validator copies `older` to its field and leaves it behind, where it would be an extra field."""
        own = names[0]
        for validator in (it for its_names, it in self._validators_beside_extras if its_names == names):
            if older != own and {own, older} <= (as_stored := converted(validator, target) or {}).keys():
                joined = converted(validator, {own if name == older else name: it for name, it in target.items()})
                return joined is not None and joined.get(own) == as_stored[own]
        return False


def add_older_names(target: dict[str, Any], renamed: list[Names]) -> None:
    for own, *older in renamed:
        if own in target and (missing := [name for name in older if name not in target]):
            marks = {MARK + name: own for name in missing}
            refill(target, marks | target | dict.fromkeys(missing, target[own]))
        if SET_ASIDE + own in target:
            target.update({SET_ASIDE + name: target[SET_ASIDE + own] for name in older})


def copies_in(target: dict[str, Any]) -> dict[str, list[str]]:
    """For each name of a renamed field, those that hold the same value. The marks tell this to any version's code."""
    groups: dict[str, set[str]] = {}
    for link in ({key.removeprefix(MARK), str(own)} for key, own in target.items() if key.startswith(MARK)):
        group = link.union(*(groups.get(name, ()) for name in link))  # One rename may lead to another.
        groups |= dict.fromkeys(group, group)
    present = [name for name in groups if name in target]
    return {name: [it for it in sorted(groups[name] & {*present}) if target[it] == target[name]] for name in present}


def _as_last_written(target: dict[str, Any], names: Names) -> list[Any]:
    """The field's values under the names that the last writer saw."""
    values: list[Any] = []
    for name, value in target.items():
        if name in names:
            values.append(value)
        elif values and name.removeprefix(MARK) in names[1:]:
            break
    return values


def _was_left_out(target: dict[str, Any], names: Names) -> bool:
    """Whether code from before the rename has removed the field, as `exclude_if` does with one that is cleared."""
    first = next((name for name in target if name in names or name.removeprefix(MARK) in names[1:]), "")
    return first.startswith(MARK) and first.removeprefix(MARK) not in target
