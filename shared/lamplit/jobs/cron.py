"""The times that a cron expression names in a time zone."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from lamplit.core.errors import ConfigurationError
from lamplit.jobs.config import DAY

_FIELDS = "minute, hour, day of the month, month and day of the week"


class Cron:
    def __init__(self, expression: str, timezone: str) -> None:
        try:
            self.zone = ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ConfigurationError(f'{timezone!r} is not a time zone. Give one such as "Europe/Paris".') from None
        # The library would take a sixth field for seconds, and EventBridge for the year.
        if len(expression.split()) != 5:
            raise ConfigurationError(f"{expression!r} is not a cron expression, which has five fields: {_FIELDS}.")
        self._expression = " ".join(expression.upper().split())
        try:
            next(CronSim(self._expression, datetime.now(self.zone)))
        except CronSimError as error:
            raise ConfigurationError(f"{expression!r} is not a cron expression: {error}.") from None
        except StopIteration:
            raise ConfigurationError(f"{expression!r} names no time that ever comes.") from None

    def __str__(self) -> str:
        return f"{self._expression} {self.zone}"

    def times(self, after: int, until: int) -> list[int]:
        """In epoch seconds, `until` included."""
        if not any(field.startswith("*") for field in self._expression.split()[:2]):
            return list(self._times_in(self.zone, after, until))
        # These follow real time. The library steps by hours, and would pass some where the clocks move by half of one.
        offsets = {self._offset_at(time) for time in (*range(after, until, DAY), until)}
        found = ((time, offset) for offset in offsets for time in self._times_in(offset, after, until))
        return sorted(time for time, offset in found if self._offset_at(time) == offset)

    def _offset_at(self, time: int) -> tzinfo:
        return fixed_zone(datetime.fromtimestamp(time, self.zone).utcoffset() or timedelta())

    def _times_in(self, zone: tzinfo, after: int, until: int) -> Iterator[int]:
        for time in CronSim(self._expression, datetime.fromtimestamp(after, zone)):
            if (seconds := int(time.timestamp())) > until:
                return
            # In an hour that the clocks repeat, a fixed time means the first of the two, which may have passed.
            if seconds > after:
                yield seconds
