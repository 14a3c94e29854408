"""Limits on how much a user or a team may do in a period. Each spend is one conditional write, so they are exact."""

import hashlib
import json
import math
import re
from datetime import UTC, datetime, timedelta
from typing import Literal, Self, get_args

from lamplit import clock
from lamplit.core.errors import ConfigurationError
from lamplit.core.refusals import Refusal
from lamplit.core.sharing import SharedBy, check_shared_by, owner_for
from lamplit.core.work import Work, current_work
from lamplit.storage import ConditionFailed, Item, Put, Table, Update
from lamplit.storage.fence import transact_while_held
from lamplit.storage.writes import ABSENT, key_of

Period = Literal["second", "minute", "hour", "day", "week", "month"]

_RATE = re.compile(r"\s*(\d+)\s*/\s*(\w+)\s*")
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)
_RECEIPTS_KEPT = timedelta(days=32)  # Longer than any job or period.
_HAS_ENOUGH_LEFT = "attribute_not_exists(#spent) OR #spent <= :room"


class QuotaExceeded(Refusal):
    def __init__(self, message: str, code: str, resets_at: datetime) -> None:
        self.resets_at = resets_at
        self.retry_after = max(math.ceil(resets_at.timestamp() - clock.now()), 1)
        """In seconds."""
        super().__init__(
            f"{message} Try again in {_in_words(self.retry_after)}, at {resets_at:%Y-%m-%dT%H:%M:%SZ}.", code
        )


class Quota:
    """Periods follow the calendar in UTC: a day starts at midnight, and a week on Monday."""

    _KIND, _CODE = "quota", "quota_exceeded"

    def __init__(self, table: Table, name: str, limit: int, per: Period, shared_by: SharedBy = None) -> None:
        check_shared_by(shared_by)
        if type(limit) is not int or limit < 0:
            raise ConfigurationError(f"The limit of {name!r} is a whole number, not {limit!r}. Count money in cents.")
        if per not in get_args(Period):
            raise ConfigurationError(f"The period of {name!r} is one of {', '.join(get_args(Period))}. Not {per!r}.")
        self._table = table
        self.name = name
        self.limit = limit
        self.per = per
        self.shared_by = shared_by

    def spend(self, amount: int = 1, *, key: str | None = None) -> None:
        """Take `amount`, or raise `ToolError` and take nothing.

        A second spend with the same `key` takes nothing. In a job, neither does one that an earlier run has made.
        """
        if type(amount) is not int or amount < 0:
            raise Refusal(f"An amount of {self.name} is a whole number, 0 or more.", "invalid_arguments")
        earlier, work = self._take_once(amount, self._receipt(amount, key)), current_work.get()
        if earlier is not None and key is None and work and _may_have_moved_on(work, earlier):
            raise ConfigurationError(
                f"this job keeps its progress outside its checkpoint, so {self.name} cannot tell a new spend "
                "from one that an earlier run made. Pass key= to spend, such as the id of what it pays for."
            )

    def remaining(self) -> int:
        return self.left_in(self._table.get(*self.key()))

    def taking(self, amount: int) -> Update:
        """The write that spends, for a transaction that does more."""
        if amount > self.limit:
            raise Refusal(f"That is more than the whole limit on {self._rule}.", self._CODE)
        kept_until = int((self._period()[1] + timedelta(days=1)).timestamp())
        values = {"amount": amount, "room": self.limit - amount, "kept_until": kept_until}
        return Update(*self.key(), "ADD #spent :amount SET #expires_at = :kept_until", _HAS_ENOUGH_LEFT, values)

    def refusal(self, count: Item | None) -> QuotaExceeded:
        """For a `taking` whose condition failed on this item."""
        left = self.left_in(count)
        message = (
            f"Only {left:,} left of the limit on {self._rule}." if left else f"The limit on {self._rule} is reached."
        )
        return QuotaExceeded(message, self._CODE, self._period()[1])

    @property
    def _rule(self) -> str:
        return f"{self.name} ({self.limit:,} {'an' if self.per == 'hour' else 'a'} {self.per})"

    def left_in(self, count: Item | None) -> int:
        return max(self.limit - (count["spent"] if count else 0), 0)

    def key(self) -> tuple[str, str]:
        return (
            f"usage#{owner_for(self.shared_by)}",
            f"{self._KIND}#{self.name}#{self.per}#{self._period()[0]:%Y%m%d%H%M%S}",
        )

    def _period(self) -> tuple[datetime, datetime]:
        now = datetime.fromtimestamp(clock.now(), UTC)
        if self.per == "month":
            start = datetime(now.year, now.month, 1, tzinfo=UTC)
            return start, (start + timedelta(days=31)).replace(day=1)
        length = timedelta(**{f"{self.per}s": 1})
        start = now - (now - _A_MONDAY) % length
        return start, start + length

    def _take_once(self, amount: int, receipt: list[Put]) -> Item | None:
        """Takes nothing if the receipt is there already, and returns that."""
        if amount > self.limit and receipt and (earlier := self._table.get(*key_of(receipt[0]))):
            return earlier  # A deploy has lowered the limit since.
        try:
            # DynamoDB recognises a repeated transaction, so a lost reply takes nothing twice.
            transact_while_held(self._table, self.taking(amount), *receipt)
        except ConditionFailed as failure:
            if 1 not in failure.failed:
                raise self.refusal(failure.current) from None
            return failure.failed[1] or {}
        return None

    def _receipt(self, amount: int, key: str | None) -> list[Put]:
        work = current_work.get()
        if key is None and work:
            key = work.repeatable_id(f"{self._KIND}#{self.name}#{amount}")
        if key is None:
            return []
        digest = hashlib.sha256(json.dumps([self._KIND, self.name, self.per, key, amount]).encode()).hexdigest()[:32]
        expires_at = int(clock.now() + _RECEIPTS_KEPT.total_seconds())
        receipt = {"pk": self.key()[0], "sk": f"receipt#{digest}", "expires_at": expires_at}
        how_far = {"laps": work.laps or None, "passed": " ".join(work.waits_passed) or None} if work else {}
        return [Put(receipt | how_far, ABSENT)]


class RateLimit(Quota):
    """A tool's `limit=`."""

    _KIND, _CODE = "rate", "rate_limited"

    @classmethod
    def parse(cls, table: Table, tool: str, rate: str) -> Self:
        if not (match := isinstance(rate, str) and _RATE.fullmatch(rate)):
            raise ConfigurationError(f'The limit of {tool!r} is calls and a period, such as "30/minute". Not {rate!r}.')
        return cls(table, tool, int(match[1]), match[2].lower().removesuffix("s"))  # type: ignore[arg-type]

    def spend(self, amount: int = 1, *, key: str | None = None) -> None:
        """It leaves no receipt and is no change of the work's, since a call that is repeated counts again."""
        try:
            self._table.transact(self.taking(amount))
        except ConditionFailed as failure:
            raise self.refusal(failure.current) from None


def _may_have_moved_on(work: Work, receipt: Item) -> bool:
    """A run that only repeats another can skip its questions, but does not get to the same place past other ones."""
    then, now = set(receipt.get("passed", "").split()), work.waits_passed
    return receipt.get("laps", 0) < work.lap_here() or bool(then - now and now - then)


def _in_words(seconds: int) -> str:
    """Rounded up, so that whoever waits this long is served."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{math.ceil(seconds / length)} {unit}"
    return f"{seconds} s"
