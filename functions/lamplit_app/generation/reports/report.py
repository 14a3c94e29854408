"""What a report says, whatever its format. Every amount is an exact decimal."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from lamplit_app.revenue.history import COMPARED, History
from lamplit_app.revenue.labels import full_name, short_name
from lamplit_app.revenue.quarters import month_of, months_of, shift
from lamplit_app.revenue.sales import Period, Sales
from lamplit_app.revenue.source import Ledger

SAMPLE_NOTICE = "Sample data: these figures are made up"
NO_PRODUCT = "(no product)"
_MOST_NAMED = 8


class Comparison(NamedTuple):
    """An earlier amount, and the change since as a fraction. Each is None where there is none worth showing."""

    amount: Decimal | None
    change: Decimal | None


class Row(NamedTuple):
    name: str
    revenue: Decimal
    share: Decimal | None
    comparisons: list[Comparison]
    """One for each of `Report.compared`."""


class Rendered(NamedTuple):
    content: bytes
    warnings: tuple[str, ...] = ()
    """What the file could not show."""


class Report:
    def __init__(self, ledger: Ledger, quarter: str, regions: Sequence[str | None] = ()) -> None:
        self._history = history = History(ledger, quarter)
        self._fiscal_start = ledger.fiscal_start
        self.currency, self.sample = ledger.currency, ledger.sample
        self.chosen = history.find_regions(regions)
        """The regions that it is about, or none for all."""
        sales, chosen = ledger.sales(history.quarter), set(self.chosen)
        self.sales = Sales([line for line in sales.lines if line.region in chosen], sales.days) if chosen else sales
        self.period = ledger.period(history.quarter, sales.days)
        self._earlier = [history.period(back) for back in COMPARED]
        self.column = short_name(history.quarter, ledger.fiscal_start)
        self.compared = [short_name(shift(history.quarter, -back), ledger.fiscal_start) for back in COMPARED]
        """Names for the quarter before, and the same quarter a year before."""

    @property
    def title(self) -> str:
        return f"Revenue, {full_name(self.period.quarter, self._fiscal_start)}"

    @property
    def scope(self) -> str:
        """The chosen regions in a line. The table of regions has them all."""
        more = len(self.chosen) - _MOST_NAMED
        return " · ".join(self.chosen[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")

    @property
    def subtitle(self) -> str:
        return _spell_days(self.period) + (f" · Amounts in {self.currency}" if self.currency else "")

    @cached_property
    def total(self) -> Row:
        return self._row("Total", self._revenue, self.chosen)

    @cached_property
    def regions(self) -> list[Row]:
        """Largest first. Regions that sold in a compared quarter only are there too, so every column adds up."""
        revenue = dict.fromkeys(self.chosen or self._history.regions(), Decimal(0)) | self.sales.by("region")
        ranked = sorted(revenue.items(), key=lambda item: (-item[1], item[0]))
        return [self._row(region, amount, [region]) for region, amount in ranked]

    @cached_property
    def products(self) -> list[Row]:
        """Largest first; empty when the data names no product."""
        revenue = self.sales.by("product")
        rows = [Row(name or NO_PRODUCT, amount, self.share(amount), []) for name, amount in revenue.items()]
        return rows if any(revenue) else []

    @cached_property
    def months(self) -> dict[str, Decimal | None]:
        """Up to twelve months that end with the quarter, from the first that has data. None stands for no data."""
        known = dict.fromkeys(map(month_of, self.sales.days), Decimal(0)) | self._history.trend(self.chosen)
        months = [month for back in (3, 2, 1, 0) for month in months_of(shift(self.period.quarter, -back))]
        first = min(months[-3], *(known.keys() & months))
        return {month: known.get(month) for month in months if month >= first}

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before comparing figures."""
        return [
            f"{full_name(period.quarter, self._fiscal_start)} is incomplete: its data covers {_spell_days(period)}. "
            "Percentage changes that involve it are left out."
            for period in (self.period, *self._earlier)
            if period and period.partial
        ]

    @cached_property
    def places(self) -> int:
        """Decimal places to show: none for yen, three for dinars, else two."""
        rows = (self.total, *self.regions, *self.products)
        earlier = [before for row in rows for before, _ in row.comparisons if before]
        amounts = [*(row.revenue for row in rows), *earlier, *filter(None, self.months.values())]
        needed = max(len(f"{amount:f}".partition(".")[2].rstrip("0")) for amount in amounts)
        return needed if needed in (0, 3) else 2

    def share(self, amount: Decimal) -> Decimal | None:
        return amount / self._revenue if self._revenue > 0 else None

    def comparable(self, index: int) -> bool:
        """Whether one of `compared` and this quarter are both complete."""
        earlier = self._earlier[index]
        return earlier is not None and not (self.period.partial or earlier.partial)

    @cached_property
    def _revenue(self) -> Decimal:
        return self.sales.total

    def _row(self, name: str, revenue: Decimal, regions: Sequence[str]) -> Row:
        earlier = (self._history.revenue(back, regions) for back in COMPARED)
        comparisons = [
            Comparison(before, revenue / before - 1 if before and before > 0 and self.comparable(index) else None)
            for index, before in enumerate(earlier)
        ]
        return Row(name, revenue, self.share(revenue), comparisons)


def _spell_days(period: Period) -> str:
    first, last = period.first_day, period.last_day
    return f"{first.day} {first:{'%B' if first.year == last.year else '%B %Y'}} to {last.day} {last:%B %Y}"
