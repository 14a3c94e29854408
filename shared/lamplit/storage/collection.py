"""`app.collection`: values that belong to a user, a team or everyone, and never expire."""

import builtins
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic

from lamplit import clock
from lamplit.core.acting import acts_for_another_user
from lamplit.core.caller import current_user, require_user
from lamplit.core.refusals import Refusal
from lamplit.core.sharing import SharedBy, check_shared_by, owner_for, team_for
from lamplit.core.work import current_work
from lamplit.storage.allowance import Allowance
from lamplit.storage.attachments import Attachments
from lamplit.storage.cursors import cursor_after, is_given, key_in
from lamplit.storage.filling import Filler, partition_of
from lamplit.storage.indexes import Indexes, cursor_at, sort_key_in
from lamplit.storage.model_versions import Codec, Model
from lamplit.storage.search import Search
from lamplit.storage.table import Table
from lamplit.storage.value_writer import Address, ValueWriter
from lamplit.storage.values import Saved, Values
from lamplit.storage.writes import Item
from lamplit.telemetry import report

MAX_KEY_BYTES = 1024
MAX_BYTES = 1_000_000_000
"""The default limit on one user's or team's values in one collection."""


class Collection(Generic[Model]):
    """Every method acts on the values of the current caller, or of their team."""

    def __init__(
        self,
        table: Table,
        name: str,
        model: type[Model],
        shared_by: SharedBy = None,
        indexes: Mapping[str, Sequence[str]] | None = None,
        max_bytes: int = MAX_BYTES,
        files: Attachments | None = None,
    ) -> None:
        check_shared_by(shared_by)
        self.name = name
        self.shared_by = shared_by
        self._table = table
        codec, allowance = Codec(model), Allowance(f"collection#{name}", f"the values in {name!r}", max_bytes)
        self.filler = Filler(table, name, codec, Indexes(name, model, indexes or {}), allowance)
        self._values = Values(ValueWriter(table, codec, allowance, None, _first_version, self.filler, files))

    def get(self, key: str) -> Saved[Model] | None:
        return self._values.get(self._address(key))

    def put(self, key: str, value: Model, version: int = 0) -> Saved[Model]:
        """Store a new value, or change the one read at `version`. Raises `Conflict` otherwise."""
        return self._values.put(self._address(key), value, version)

    def update(self, key: str, change: Callable[[Model | None], Model]) -> Saved[Model]:
        """Store `change(current value or None)`. After a conflict, `change` runs again on the newer value."""
        return self._values.update(self._address(key), change)

    def replace(self, key: str, value: Model) -> Saved[Model]:
        """Store `value` whatever is there. Only this drops stored fields that the model does not know."""
        return self._values.replace(self._address(key), value)

    def delete(self, key: str, version: int | None = None) -> bool:
        """Returns whether there was a value. With `version`, raises `Conflict` if it has changed."""
        return self._values.delete(self._address(key), version)

    def list(self) -> builtins.list[Saved[Model]]:
        """All values, in key order. If some no longer fit the model, the caller is told that they are left out."""
        return self._readable(self._table.query(self._partition()))

    def page(self, cursor: str | None = None, limit: int = 100) -> tuple[builtins.list[Saved[Model]], str | None]:
        """Up to `limit` values in key order, and the cursor of the next page if there is one."""
        after = _checked(key_in(cursor)) if is_given(cursor) else None
        items = list(self._table.query(self._partition(), after=after, limit=_page_size(limit) + 1))
        return self._readable(items[:limit]), cursor_after(items[limit - 1]["sk"]) if len(items) > limit else None

    def find(
        self,
        index: str,
        *equal: object,
        start: object = None,
        end: object = None,
        descending: bool = False,
        limit: int = 100,
        cursor: str | None = None,
    ) -> tuple[builtins.list[Saved[Model]], str | None]:
        """A page of values in the order of `index`, and the cursor of the next page if there is one.

        The index's first fields equal `equal`. The next lies from `start` to `end`, both included.
        """
        chosen = self.filler.indexes[index]
        wanted = chosen.range(equal, start, end)
        # The ends are left out, so that one of them can be the time now.
        query = [chosen.id, wanted.prefix, descending]
        search = Search(self.filler, self._owner(), chosen, wanted, descending, self._readable)
        values, last = search.page(sort_key_in(cursor, query) if is_given(cursor) else None, _page_size(limit))
        return values, last and cursor_at(last, query)

    def unreadable(self) -> dict[str, str]:
        """The key of each value that no longer fits the model, and what is wrong with it."""
        return self._values.load_all(self._table.query(self._partition()))[1]

    def _readable(self, items: Iterable[Item]) -> builtins.list[Saved[Model]]:
        values, unreadable = self._values.load_all(items)
        if (work := current_work.get()) and work.step:
            work.note_listing(saved.key for saved in values)
        if unreadable:
            report("unreadable values", collection=self.name, count=len(unreadable), user=_subject())
            warning = f"Values in {self.name!r} had to be left out"
            # The tool may never show this caller the keys of other people's values.
            if self.shared_by or acts_for_another_user():
                warning += ", because they no longer fit its model."
            else:
                warning += f", such as this one. {next(iter(unreadable.values()))}"
            if work is None or work.warnings is None:  # Nobody would learn that the result is incomplete.
                raise Refusal(warning, "unreadable_value")
            work.warnings.append(warning)
        return values

    def _address(self, key: str) -> Address:
        owner = self._owner()
        changed_by = _subject() if self.shared_by else None
        team = team_for(self.shared_by) if isinstance(self.shared_by, str) else None
        return Address(owner, partition_of(owner, self.name), _checked(key), changed_by, team)

    def _partition(self) -> str:
        return partition_of(self._owner(), self.name)

    def _owner(self) -> str:
        return owner_for(self.shared_by) if self.shared_by else require_user().key


def _first_version() -> int:
    """Versions start from the time, so one read before a delete cannot match a value made after it."""
    return int(clock.now() * 1_000_000)


def _subject() -> str | None:
    user = current_user()
    return user.subject if user else None


def _checked(key: str) -> str:
    if not 0 < (size := len(key.encode())) <= MAX_KEY_BYTES:
        raise Refusal(f"A key takes 1 to {MAX_KEY_BYTES:,} bytes, and this one has {size:,}.", "invalid_arguments")
    return key


def _page_size(limit: int) -> int:
    if limit < 1:
        raise Refusal(f"A page holds at least 1 value, not {limit}.", "invalid_arguments")
    return limit
