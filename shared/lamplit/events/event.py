"""A kind of event, and each time that it happens."""

import inspect
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Generic, TypedDict

from pydantic import BaseModel, RootModel

from lamplit import clock
from lamplit.core.caller import current_caller
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.core.sharing import SharedBy, check_shared_by, owner_for
from lamplit.core.work import current_work
from lamplit.events.data import as_sent, digest_of
from lamplit.events.filters import Filters
from lamplit.events.subscriptions import digest
from lamplit.server.access import Access
from lamplit.server.schemas import portable
from lamplit.storage.model_versions import Model

MAX_BYTES = 100_000
"""An event is kept in its delivery job's record, where JSON can take twice its size."""

MIN_TTL = timedelta(minutes=1)
MAX_TTL = timedelta(days=30)

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")


class Occurrence(BaseModel, defer_build=True):
    """The arguments of a delivery job."""

    id: str
    name: str
    at: float
    audience: str
    scopes: list[str]
    groups: list[str]
    """With `scopes`, the guards of the code that emitted it. The worker may be older, and have looser ones."""
    data: dict[str, Any]
    filterable: dict[str, Any]


class EventOptions(TypedDict, total=False):
    """The options of `app.event`. `Event` describes them and has the defaults."""

    shared_by: SharedBy
    scopes: Sequence[str]
    groups: Sequence[str]
    filters: Sequence[str]
    description: str
    max_ttl: timedelta


@dataclass(frozen=True, eq=False)
class Event(Generic[Model]):
    _publish: Callable[[Occurrence], None]
    name: str
    model: type[Model]
    shared_by: SharedBy = None
    """Whose subscribers hear of it: the caller's own, their team's or everyone's."""
    scopes: Sequence[str] = ()
    groups: Sequence[str] = ()
    """With `scopes`, who may subscribe. Whoever reaches `emit` may emit."""
    filters: Sequence[str] = ()
    """The fields for which a subscriber can ask for one value only."""
    description: str = ""
    max_ttl: timedelta = timedelta(hours=1)
    """How long a subscription, and so its user's rights, can last without a token."""

    def __post_init__(self) -> None:
        check_shared_by(self.shared_by)
        if not (isinstance(self.name, str) and _NAME.fullmatch(self.name)):
            raise ConfigurationError(f'An event has a name such as "expense.submitted". Not {self.name!r}.')
        if not (inspect.isclass(self.model) and issubclass(self.model, BaseModel)) or issubclass(self.model, RootModel):
            raise ConfigurationError(f"The event {self.name!r} needs a pydantic model with fields, not {self.model!r}.")
        if isinstance(self.filters, str) or not set(self.filters) <= self.model.model_fields.keys():
            raise ConfigurationError(
                f"The filters of {self.name!r} are a list of fields of {self.model.__name__}. Not {self.filters!r}."
            )
        if not (isinstance(self.max_ttl, timedelta) and MIN_TTL <= self.max_ttl <= MAX_TTL):
            raise ConfigurationError(
                f"The max_ttl of {self.name!r} is a timedelta from a minute to {MAX_TTL.days} days."
            )

    def emit(self, value: Model, *, key: str | None = None) -> None:
        """Have `value` sent to the subscribers who may see it. It returns once the event is stored.

        A second emit with the same `key` sends nothing. In a job, neither does one that an earlier run has made.
        """
        occurrence, caller = self._occurrence(value, owner_for(self.shared_by), key), current_caller()
        if caller.user or caller.is_the_app:  # Without sign-in nobody can have subscribed.
            self._publish(occurrence)

    def caller_may_see(self, occurrence: Occurrence) -> bool | None:
        """None if only this worker's code says no. A deploy may have tightened it, or may not have reached it yet."""
        if Access(occurrence.scopes, occurrence.groups).refusal():
            return False
        with suppress(Refusal):
            if self.audience_of_caller() == occurrence.audience:
                return True
        return None

    def audience_of_caller(self) -> str:
        """Raises `Refusal` if they may not subscribe."""
        self.access.check()
        return owner_for(self.shared_by)

    def _occurrence(self, value: Model, audience: str, key: str | None) -> Occurrence:
        if not isinstance(value, self.model):
            raise TypeError(f"Expected a {self.model.__name__}, not {type(value).__name__}")
        data = as_sent(self.name, self.model, value)
        if key is None and (work := current_work.get()) and work.step:
            # The value counts, because a later run may have other things to tell at the same place.
            # So does the lap: where an event may be new, it is better sent twice than lost.
            key = work.repeatable_id(f"event#{self.name}#{digest_of(self.model, value)}{work.lap_here() or ''}")
        occurrence = Occurrence(
            id=secrets.token_hex(16) if key is None else digest(self.name, audience, key),
            name=self.name,
            at=clock.now(),
            audience=audience,
            scopes=list(self.scopes),
            groups=list(self.groups),
            data=data,
            filterable=self.filtering.values_in(value),
        )
        if (size := len(occurrence.model_dump_json(include={"data", "filterable"}).encode())) > MAX_BYTES:
            raise Refusal(
                f"This {self.name} event has {size:,} bytes, and the most is {MAX_BYTES:,}. "
                "Send an id, and let a tool give the rest.",
                "too_large",
            )
        return occurrence

    @property
    def access(self) -> Access:
        return Access(self.scopes, self.groups)

    @cached_property
    def listing(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description or inspect.cleandoc(self.model.__doc__ or self.name),
            "delivery": ["webhook"],
            "inputSchema": portable(self.filtering.schema()),
            "payloadSchema": portable(self.model.model_json_schema(mode="serialization")),
        }

    @cached_property
    def filtering(self) -> Filters:
        return Filters(self.model, self.filters)
