"""The stored state of each open view, kept under its user and its id."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Generic
from uuid import UUID

from pydantic import BaseModel, ValidationError

from lamplit.core.caller import current_caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal, complaints
from lamplit.storage import Table
from lamplit.storage.allowance import Allowance
from lamplit.storage.model_versions import Codec, Model
from lamplit.storage.round_trip import first_change
from lamplit.storage.schemas import fields_of, nodes_in
from lamplit.storage.value_writer import Address
from lamplit.storage.values import Conflict, Saved
from lamplit.views.history import HistoryWriter, ValuesWithHistory, ViewSaveHistory
from lamplit.views.older_pages import OlderNames, older_names_in, refuse_older_names

DAILY_BYTES = 20_000_000
"""How much one user's state of one kind of view may grow in a day. The client picks the ids, so it needs a limit."""
PUBLIC_DAILY_BYTES = 1_000_000_000
"""The same for everybody together, where there is no sign-in to tell users apart."""

_DEFAULTS_COMPARED = 20


class ViewState(Generic[Model]):
    """The state of one kind of view. A view that has saved nothing has the model's defaults, at version 0."""

    def __init__(self, table: Table, view: str, model: type[Model], keep: timedelta, daily_bytes: int | None) -> None:
        if keep < timedelta(seconds=1):
            raise ConfigurationError(f"View {view!r} must keep its state for at least a second.")
        codec = self._codec = Codec(model, edited_in_place=True)

        def writer(default_limit: int) -> HistoryWriter[Model]:
            allowance = Allowance(f"view#{view}", "new view state", daily_bytes or default_limit, is_daily=True)
            return HistoryWriter(table, codec, allowance, int(keep.total_seconds()))

        self._signed_in, self._public = writer(DAILY_BYTES), writer(PUBLIC_DAILY_BYTES)
        try:
            model()
        except ValidationError as error:
            raise ConfigurationError(
                f"A new view has no state yet, so every field of {model.__name__} needs a default. {complaints(error)}"
            ) from None
        _check_aliases(model)
        self.view = view
        self.model = model

    def get(self, view_uuid: str) -> Saved[Model]:
        if saved := self._values.get(self._address(view_uuid)):
            return saved
        initial = self.initial()
        if not self._has_random_defaults and first_change(initial.value, self.model()) is None:
            return initial
        # A default such as a random id would be another at the next read.
        try:
            return self.put(view_uuid, initial.value, 0)
        except Conflict as someone_was_first:
            return someone_was_first.current or initial

    def put(self, view_uuid: str, state: Model, version: int) -> Saved[Model]:
        """Replace the state read at `version`. Raises `Conflict` if it has changed since."""
        return self._values.put(self._address(view_uuid), state, version)

    def put_from_view(
        self, view_uuid: str, state: Model, version: int, save_id: str | None, history: ViewSaveHistory | None
    ) -> Saved[Model]:
        """`put`, which also adds `save_id` to the `history` that was read at `version`."""
        writer = replace(self._writer, is_for_a_view=True, save_id=save_id, history_as_read=history)
        return ValuesWithHistory(writer).put(self._address(view_uuid), state, version)

    def check_page_is_current(self, sent: dict[str, Any], state: Model) -> None:
        """`state` is what the model made of `sent`."""
        if self._older_names:
            refuse_older_names(sent, state.model_dump(mode="json", by_alias=True), self._older_names)

    def update(self, view_uuid: str, change: Callable[[Model], Model]) -> Saved[Model]:
        """Store `change(current state)`. After a conflict, `change` runs again on the newer state."""
        return self._values.update(
            self._address(view_uuid), lambda state: change(self.model() if state is None else state)
        )

    @property
    def shape(self) -> str:
        """Differs between versions of the model that have different fields."""
        return self._codec.fingerprint

    def initial(self) -> Saved[Model]:
        return Saved(self.view, self.model(), 0)

    @cached_property
    def _older_names(self) -> list[OlderNames]:
        return list(older_names_in(self.model.__pydantic_core_schema__))

    @cached_property
    def _has_random_defaults(self) -> bool:
        """One of a few choices, such as the roll of a die, often comes up twice in a row."""
        if not self._codec.layout.factory_fields:
            return False
        first = self.model()
        return any(first_change(first, self.model()) is not None for _ in range(_DEFAULTS_COMPARED))

    @property
    def _values(self) -> ValuesWithHistory[Model]:
        return ValuesWithHistory(self._writer)

    @property
    def _writer(self) -> HistoryWriter[Model]:
        return self._signed_in if current_caller().user else self._public

    def _address(self, view_uuid: str) -> Address:
        owner = current_caller().owner
        return Address(owner, f"view#{owner}#{checked_view_id(view_uuid)}", self.view)


def _check_aliases(model: type[BaseModel]) -> None:
    for node in nodes_in(model.__pydantic_core_schema__):
        for name, field in fields_of(node).items():
            alias, read_as = field.get("serialization_alias", name), field.get("validation_alias")
            if alias not in (name, read_as) and [alias] not in (read_as if isinstance(read_as, list) else ()):
                raise ConfigurationError(
                    f"A view would get the field {name!r} in {model.__name__} as {alias!r}, and could not save it "
                    "under that name. Use alias= in place of serialization_alias=."
                )


def checked_view_id(text: object) -> str:
    try:
        return str(UUID(str(text)))
    except ValueError:
        raise Refusal("viewUUID must be the UUID from the result that opened the view.", "invalid_arguments") from None
