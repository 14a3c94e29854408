"""Which saves a view's state holds, so that a client whose save got no answer can find out whether it was stored."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import BaseModel, Field

from lamplit.storage.fence import transact_while_held, write_while_held
from lamplit.storage.model_versions import Model, Written
from lamplit.storage.value_writer import Address, ValueWriter
from lamplit.storage.values import Saved, Values
from lamplit.storage.writes import Item, Put, Update

MAX_FRAMES = 8
"""Few enough that a small state still fits in one write unit."""

SaveId = Annotated[str, Field(pattern=r"^[a-z0-9]{1,16}\.[0-9]{1,9}$")]
"""The frame that sent the save, a dot, and the save's number in that frame."""
Version = Annotated[int, Field(ge=0, lt=2**53)]


class ViewSaveHistory(BaseModel):
    """The last save of each frame that has saved after version `since`, with the version that it made."""

    since: Version
    saves: dict[SaveId, Version] = Field(max_length=MAX_FRAMES)

    def with_save(self, save_id: str, version: int) -> "ViewSaveHistory":
        # A frame saves on top of a version only once it knows what became of its earlier saves.
        saves = {other: made for other, made in self.saves.items() if _frame(other) != _frame(save_id)}
        since = self.since
        if len(saves) == MAX_FRAMES:
            since = max(since, saves.pop(min(saves, key=saves.__getitem__)))
        return ViewSaveHistory(since=since, saves={**saves, save_id: version})


@dataclass(frozen=True)
class SavedState(Saved[Model]):
    stored_history: str | None = field(default=None, compare=False, repr=False)


def history_of(saved: Saved[Model]) -> ViewSaveHistory:
    """The first release stores none, so nothing is known of the saves up to the one that it made."""
    text = saved.stored_history if isinstance(saved, SavedState) else None
    return ViewSaveHistory.model_validate_json(text) if text else ViewSaveHistory(since=saved.version, saves={})


class ValuesWithHistory(Values[Model]):
    def _saved(self, item: Item, value: Model) -> Saved[Model]:
        return SavedState(**vars(super()._saved(item, value)), stored_history=item.get("history"))


@dataclass(frozen=True)
class HistoryWriter(ValueWriter[Model]):
    is_for_a_view: bool = False
    save_id: str | None = None
    history_as_read: ViewSaveHistory | None = None
    """The usual save does not read the item. The client has, and the write holds only if the history is the same."""

    def is_as_read(self, item: Item, version: int) -> bool:
        # Versions start again once a state has expired, so only the history tells the new state from the old.
        return super().is_as_read(item, version) and self.history_as_read in (None, self._history_in(item))

    def _history_in(self, item: Item) -> ViewSaveHistory:
        if "history" in item:
            return ViewSaveHistory.model_validate_json(item["history"])
        return self.history_as_read or ViewSaveHistory(since=item["version"], saves={})

    def _item(self, at: Address, written: Written[Model], before: Item) -> Item:
        history = self._history_in(before)
        is_started_by_a_tool = not (before["version"] or self.is_for_a_view)
        if save_id := f"{secrets.token_hex(4)}.0" if is_started_by_a_tool else self.save_id:
            history = history.with_save(save_id, before["version"] + 1)
        return super()._item(at, written, before) | {"history": history.model_dump_json()}

    def _send_unread(self, put: Put) -> None:
        if self.is_for_a_view:
            if self.history_as_read:
                condition = f"{put.condition} AND (attribute_not_exists(#history) OR #history = :as_read)"
                values = put.values | {"as_read": self.history_as_read.model_dump_json()}
                put = replace(put, condition=condition, values=values)
            return write_while_held(self.table, put)
        # A tool has no history to hand back, so it leaves the stored one in place.
        names = [name for name, it in put.item.items() if it is not None and name not in ("pk", "sk", "history")]
        change = "SET " + ", ".join(f"#{name} = :new_{name}" for name in names)
        change += "" if put.item["older_names"] else " REMOVE #older_names"
        values = put.values | {f"new_{name}": put.item[name] for name in names}
        return transact_while_held(self.table, Update(put.item["pk"], put.item["sk"], change, put.condition, values))


def _frame(save_id: str) -> str:
    return save_id.partition(".")[0]
