"""From a file to a preview: puts its months in place of the stored ones, in a draft that `Books.publish` confirms."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from lamplit_app.revenue.completeness import incomplete_months
from lamplit_app.revenue.loading.arrays import Amounts, Column, grouped
from lamplit_app.revenue.loading.currencies import USUAL
from lamplit_app.revenue.loading.packing import Lines, pack
from lamplit_app.revenue.loading.publish import Books, Content
from lamplit_app.revenue.loading.questions import (
    Answers,
    Cited,
    Doubts,
    LoadError,
    Progress,
    Question,
    Questions,
    listed,
)
from lamplit_app.revenue.loading.reader import Export, read
from lamplit_app.revenue.names import best_spellings, fold
from lamplit_app.revenue.quarters import first_day, month_of, months_of, quarter_of, shift
from lamplit_app.revenue.summary import Summary

_LONG_WEEKEND = 3
_USUAL_WITHIN_DAYS = 75


class Change(NamedTuple):
    """A quarter's total before and after the load, with the months that stay."""

    quarter: str
    before: Decimal | None
    after: Decimal
    partial: bool


@dataclass(frozen=True)
class Preview:
    id: str | None
    """For `Books.publish`, or None if the load would change nothing."""
    description: str
    notes: Sequence[str]
    currency: str | None
    currency_before: str | None
    """That of each `before`, if the load changes the currency."""
    quarters: Sequence[Change]
    questions: Sequence[Question]
    """Whether months that look incomplete are. They need no answer."""


def prepare(
    books: Books, file: Path | bytes, answers: Answers, progress: Progress = lambda *_: None, *, ask_again: bool = False
) -> Preview | Questions:
    """`ask_again` does without the answers that earlier loads left."""
    export = read(file, answers, {} if ask_again else books.remembered(), progress)
    return export if isinstance(export, Questions) else _Merge(books, export, answers).preview(progress)


class _Merge:
    def __init__(self, books: Books, export: Export, answers: Answers) -> None:
        self._books, self._export, self._doubts = books, export, Doubts(answers, {})
        self._ledger = ledger = books.ledger()
        self._stored = {} if ledger.sample else ledger.summaries(list(ledger.manifest.editions))
        self._month = export.day.renamed(lambda day: day[:7])
        self._months = set(self._month.distinct())
        self._days = set(map(date.fromisoformat, export.day.distinct()))
        self._days |= {day for each in self._stored.values() for day in each.days if month_of(day) not in self._months}

    def preview(self, progress: Progress) -> Preview | Questions:
        doubts, export, base = self._doubts, self._export, self._ledger.manifest
        doubts.notes += ["Removed the sample data."] * base.sample
        currency = self._currency()
        if lost := self._losses():
            losses = "\n".join(f"  {month}, {what}: {listed(names)}" for month, what, names in lost)
            text = "A load replaces whole months, and this file lacks stored data:\n{losses}\nDrop that data?"
            doubts.settle("replace", text, Cited(), {"yes": "Drop it"}, self._leave_for(lost), losses=losses)
        if doubts.questions:
            return Questions(list(doubts.questions.values()))

        region = _respelled(export.region, self._stored_regions(kept=True), self._stored_regions(kept=False))
        contents = {quarter: self._content(quarter, region) for quarter in sorted(set(map(quarter_of, self._months)))}
        before = _by_month(self._stored.values())
        after = before | _by_month(content.summary for content in contents.values())
        whole, changes = set(base.whole_months) - {m for m in self._months if before.get(m) != after[m]}, []
        cut = self._cut_months(is_new=before.get(max(self._months)) != after[max(self._months)])
        for quarter in sorted({quarter_of(month, base.fiscal_start) for month in self._months}):
            old, new = ([totals[m] for m in months_of(quarter) if m in totals] for totals in (before, after))
            is_partial = self._settle_completeness(quarter, whole, cut)
            changes.append(Change(quarter, sum(old, Decimal(0)) if old else None, sum(new, Decimal(0)), is_partial))
        draft = replace(base, currency=currency, sample=False, editions={} if base.sample else base.editions)
        draft = replace(draft, months=tuple(sorted(after)), whole_months=tuple(sorted(whole)))
        draft = replace(draft, cut_months=tuple(sorted(cut - whole)))
        load = self._books.stage(base, draft, contents, export.learned, progress)
        notes = export.notes + doubts.notes + ([f"Dropped:\n{losses}"] if lost else [])
        was_in = base.currency if self._stored and base.currency != currency else None
        return Preview(load, export.description, notes, currency, was_in, changes, list(doubts.questions.values()))

    def _leave_for(self, loss: object) -> str:
        """A subject for its question, so that a yes covers neither another loss nor what a colleague loads later."""
        return sha256(repr((self._ledger.version, loss)).encode()).hexdigest()[:12]

    def _cut_months(self, *, is_new: bool) -> set[str]:
        """The months in which this file or an earlier one ended, after a silence that nothing explains."""
        last, earlier = max(self._months), set(self._ledger.manifest.cut_months)
        ends = (earlier - self._months) | ({last} if is_new or last in earlier else set())
        cut = {month for month in ends if self._stops_early(month, ends)}
        for month in sorted(cut - self._months)[-1:]:
            self._doubts.notes.append(f"{month} still ends early. Load it again in full, or say that it is complete.")
        return cut

    def _stops_early(self, month: str, ends: Collection[str]) -> bool:
        days = self._days_in(quarter := quarter_of(month))
        last = max(day for day in days if month_of(day) == month)
        near = sorted(day for day in self._days if abs((day - last).days) <= _USUAL_WITHIN_DAYS)
        silences = [(later - day).days - 1 for day, later in pairwise(near) if day != last]
        if last.day == 1 or monthrange(last.year, last.month)[1] - last.day <= max([_LONG_WEEKEND, *silences]):
            return False
        # Last year's closure explains a quiet end of December. January's sales do not, since they came apart.
        return last.month < 12 or month in incomplete_months(
            quarter, days, [day for day in self._days if day < last and month_of(day) not in ends]
        )

    def _settle_completeness(self, quarter: str, whole: set[str], cut: set[str]) -> bool:
        """Add the months that are said to be complete to `whole`, and return whether others are not."""
        days = self._days_in(quarter)
        doubtful = {*incomplete_months(quarter, days, self._days), *cut.intersection(months_of(quarter))}
        for month in sorted(doubtful):
            sold = sorted(day for day in days if month_of(day) == month)
            is_gap = min(self._months) < month < max(self._months)
            answer = self._doubts.given("complete", month)
            if not (is_gap or month in self._months) or (answer is None and month in whole):
                continue
            if answer is None and (not sold or sold[-1].day > 1):  # A month's figures are dated on its first day.
                found = "sales from {first} to {last} only" if sold else "no sales"
                facts = {"first": str(sold[0]), "last": str(sold[-1])} if sold else {}
                text = f"{{month}} has {found}. Is it complete?"
                self._doubts.settle("complete", text, Cited(), {}, month, month=month, **facts)
            (whole.add if answer == "yes" else whole.discard)(month)
        return bool(doubtful - whole)

    def _currency(self) -> str | None:
        stored, candidates = self._ledger.currency if self._stored else None, self._export.currencies
        if candidates is None or stored in candidates:
            return stored
        currency: str | None = min(candidates & USUAL or candidates)
        if len(candidates) > 1 and candidates & USUAL:
            self._doubts.notes.append(f"Took the currency sign for {currency}.")
        elif len(candidates) > 1:
            text, choices = "The file's currency sign has several meanings. Which is it?", sorted(candidates)
            currency = self._doubts.settle("currency", text, Cited(), {code: code for code in choices})
        kept = _by_month(self._stored.values()).keys() - self._months
        if stored and currency:
            text = "The stored revenue is in {stored} and this file is in {currency}, and amounts are not converted. "
            if kept:
                advice = "To change currency, load a file that covers every stored month."
                raise LoadError(text.format(stored=stored, currency=currency) + advice)
            text, leave = text + "Replace it all?", self._leave_for(currency)
            self._doubts.settle(
                "replace", text, Cited(), {"yes": "Replace it"}, leave, stored=stored, currency=currency
            )
        elif kept:
            self._doubts.notes.append(f"The stored months named no currency, and now count as {currency} too.")
        return currency

    def _stored_regions(self, *, kept: bool) -> list[str]:
        regions = (each for summary in self._stored.values() for each in summary.regions.items())
        return [region for region, totals in regions if kept != self._months.issuperset(totals.months)]

    def _losses(self) -> list[tuple[str, str, list[str]]]:
        """For each replaced month, the stored regions and days that the file has no row for."""
        if not self._stored:
            return []
        regions = self._export.region.renamed(fold)
        _, first = grouped(self._month.codes, regions.codes)
        present = set(zip(*(column.only(first).each(str, object) for column in (self._month, regions)), strict=True))
        lost: dict[tuple[str, str], list[str]] = defaultdict(list)
        for summary in self._stored.values():
            for region, totals in summary.regions.items():
                for month in self._months.intersection(totals.months):
                    if (month, fold(region)) not in present:
                        lost[month, "regions"].append(region)
            for day in set(summary.days) - self._days:
                lost[month_of(day), "days"].append(day.isoformat())
        return [(month, what, sorted(names)) for (month, what), names in sorted(lost.items())]

    def _content(self, quarter: str, region: Column) -> Content:
        months, (units, decimals) = months_of(quarter), self._export.amounts
        rows = self._month.each(months.__contains__).nonzero()[0]
        sales = Lines(
            self._month.only(rows), region.only(rows), self._export.product.only(rows), Amounts(units[rows], decimals)
        )
        if quarter in self._stored and (staying := self._stored[quarter].all_regions.months.keys() - self._months):
            kept = Lines.of(self._ledger.rows([quarter], staying))
            sales = sales._replace(product=_respelled(sales.product, kept.product.distinct())).plus(kept)
        return pack(sales, self._days_in(quarter))

    def _days_in(self, quarter: str) -> list[date]:
        first, following = first_day(quarter), first_day(shift(quarter, 1))
        return [day for day in self._days if first <= day < following]


def _by_month(summaries: Iterable[Summary]) -> dict[str, Decimal]:
    return {month: total for summary in summaries for month, total in summary.all_regions.months.items()}


def _respelled(names: Column, kept: Collection[str], replaced: Collection[str] = ()) -> Column:
    """Names as the months that stay spell them, so that TUNIS is not a new region beside Tunis.

    A file that replaces all of a name's months can correct its spelling, but not to capitals or small letters only.
    """
    spellings = best_spellings([*names.texts, *replaced]) | best_spellings(kept)
    return names.renamed(lambda name: spellings[fold(name)])
