"""One validation of a job's arguments. It gets an earlier one's defaults, so validators make the same of them."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypedDict

from lamplit.jobs.arguments.declarations import Changes, Declarations, Place, choose_default
from lamplit.jobs.arguments.restoring import InvalidArguments, Restorer
from lamplit.jobs.arguments.secrets import Secrets
from lamplit.jobs.arguments.snapshots import PASSWORD_IN_A_URL, PLAIN, Sent, Snapshot, Snapshots
from lamplit.storage.round_trip import parts_of


class Note(TypedDict):
    places: list[tuple[Place, dict[str, Any], list[Snapshot]]]
    """Each with what it declared, and its defaults in the order in which validation asked for them."""
    values: Snapshot


class _Earlier:
    def __init__(
        self, note: Note, declared: Declarations, snapshots: Snapshots, secrets: Secrets, is_the_submission: bool
    ) -> None:
        self.changes = Changes({tuple(place): facts for place, facts, _ in note["places"]}, declared.facts)
        self.defaults = {tuple(place): defaults for place, _, defaults in note["places"]}
        self.values = note["values"]
        self.excused = () if is_the_submission else (InvalidArguments,)
        """The job was not given what a deploy added, so a rollback may take that away again."""
        self.for_defaults = Restorer(snapshots, secrets, self.changes, declared)
        self.for_values = Restorer(snapshots, secrets, self.changes, declared, self.changes.recoded_arguments)


class Validation:
    def __init__(self, declared: Declarations, sent: dict[str, Any], notes: Sequence[Note | None] = ()) -> None:
        """The first note is the submission's, or None. A second has the fields that were added since."""
        self._declared, self._sent = declared, sent
        self._snapshots = Snapshots(declared.aliases, declared.secret_fields)
        self._secrets = Secrets(set(declared.published.values()))
        self._earlier = [_Earlier(it, declared, self._snapshots, self._secrets, it is notes[0]) for it in notes if it]
        self._defaults = defaultdict[Place, list[tuple[Any, Snapshot]]](list)
        token = choose_default.set(self._choose)
        try:
            self.values = vars(declared.validator.validate_python(_copy_of(sent)))  # A validator may change it.
        finally:
            choose_default.reset(token)

    @property
    def has_new_fields(self) -> bool:
        return all(it.changes.new_names for it in self._earlier) and bool(self._earlier or self._defaults)

    def note(self) -> Note:
        values, cleaned = self._snapshot(), self._secrets.remove_from
        defaults = {
            place: [
                it if place in self._declared.published else cleaned(it, place[::2], is_a_default=True)
                for _, it in made
            ]
            for place, made in self._defaults.items()
        }
        places = [(place, facts, defaults.get(place, [])) for place, facts in self._declared.facts.items()]
        return {"places": places, "values": cleaned(values, ())}

    def restore(self) -> None:
        for each in self._earlier:
            with suppress(*each.excused):
                self.values = each.for_values.restore(self.values, self._snapshot(), each.values, ())

    def adopt(self, values: dict[str, Any]) -> None:
        """Take the values and the defaults that another validation of the same JSON gave."""
        twins, seen, left = dict[int, Any](), set[int](), list[tuple[Any, Any]]([(self.values, values)])
        while left:
            mine, other = left.pop()
            if id(mine) not in seen:
                seen.add(id(mine))
                twins[id(mine)], parts, others = other, parts_of(mine) or {}, parts_of(other) or {}
                left += [(parts[name], others[name]) for name in parts.keys() & others.keys()]
        for made in self._defaults.values():
            for turn, (default, snapshot) in enumerate(made):
                # One that a validator has altered would be altered twice.
                if id(default) in twins and self._snapshots.take(default) == snapshot:
                    made[turn] = (twins[id(default)], self._snapshots.take(twins[id(default)]))
        self.values = values

    def repeatable_note(self) -> Note:
        """What the note cannot hold must be the same when it is made again."""
        note = self.note()
        if first := self._secrets.removed | self._snapshots.withheld:
            again = Validation(self._declared, self._sent, [note])
            again.restore()
            again.note()
            second = again._secrets.removed | again._snapshots.withheld
            if changed := [path for path, it in first.items() if (it == second.get(path, it)) is False]:
                raise InvalidArguments(changed)
        return note

    def _snapshot(self) -> Snapshot:
        snapshot = self._snapshots.take(self.values, Sent([self._sent]))
        if passwords := set(self._snapshots.passwords):  # One that the caller sent is stored already.
            passwords -= set(PASSWORD_IN_A_URL.findall(str(self._sent)))
        self._secrets.know(self._snapshots.secrets + sorted(passwords), self._snapshots.possible_keys)
        return snapshot

    def _choose(self, place: Place, default: Any, possible_keys: list[str]) -> Any:
        self._snapshots.possible_keys += possible_keys
        made, snapshot = self._defaults[place], self._snapshots.take(default)
        if earlier := next((it for it in self._earlier if place in it.changes.old_places), None):
            if len(made) < len(recorded := earlier.defaults[old := earlier.changes.old_places[place]]):
                with suppress(*earlier.excused):
                    restored = earlier.for_defaults.restore(default, snapshot, recorded[len(made)], old[::2])
                    if restored is not default:
                        default, snapshot = restored, self._snapshots.take(restored)
            else:  # What was sent for it may no longer be read.
                earlier.changes.unread_arguments.add(old[0])
                earlier.changes.unread_names.update(old)
        made.append((default, snapshot))
        return default


def _copy_of(value: Any) -> Any:
    """For JSON this is several times quicker than `deepcopy`."""
    if type(value) is dict:
        return {key: it if type(it) in PLAIN else _copy_of(it) for key, it in value.items()}
    if type(value) is list:
        return [it if type(it) in PLAIN else _copy_of(it) for it in value]
    return copy.deepcopy(value)
