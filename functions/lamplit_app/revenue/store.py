"""Revenue in the stack's table: for each organisation, one manifest that points at parts which never change.

A load writes new parts and then swaps the manifest (see `loading.publish`), so a reader sees all of a load or none
of it. Each calendar quarter has its lines, and a summary that spares the dashboard from reading them. A fiscal quarter
that straddles two of them is summed from their lines when it is first asked for.
"""

import csv
import gzip
import io
import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import cache
from hashlib import sha256
from typing import Literal

from lamplit import clock
from lamplit.storage import ConditionFailed, Item, Put, Table
from lamplit_app.revenue.names import fold
from lamplit_app.revenue.quarters import month_of, months_of, quarter_of
from lamplit_app.revenue.sales import Line, Period, Sales
from lamplit_app.revenue.source import Ledger
from lamplit_app.revenue.summary import Summary, Totals, summarise

MANIFEST = "manifest"
PART_BYTES = 350_000  # An item holds 400 KB.
_CACHE_SECONDS = 90 * 86400
_MONTH_LISTS = ("months", "whole_months", "cut_months")

Kind = Literal["summary", "lines"]


def organisation_claim() -> str | None:
    """The claim that says which organisation a user is in, or None where everyone shares the same revenue."""
    return os.environ.get("REVENUE_ORGANISATION_CLAIM") or None


def current_organisation() -> str | None:
    """The caller's organisation. Where there are organisations, a caller who is not in exactly one is refused."""
    from lamplit import ToolError, current_user  # They bring the SDK, which the load command does without.

    if (claim := organisation_claim()) is None:
        return None
    value = user.claims.get(claim) if (user := current_user()) else None
    values = value if isinstance(value, list | tuple) else [value]
    if len(values) == 1 and type(values[0]) in (str, int) and values[0] != "":
        return str(values[0])
    raise ToolError(
        f"Each organisation has its own revenue, and your sign-in must name exactly one in its {claim!r} claim. "
        "Ask an administrator to add you to one, then sign in again."
    )


def partition_of(organisation: str | None) -> str:
    """A hash, so that no organisation's name can spell another key."""
    return "revenue" if organisation is None else f"revenue#org-{sha256(organisation.encode()).hexdigest()[:32]}"


def _first_version(organisation: str | None) -> int:
    """Far apart, so that a dashboard notices when its user has moved to another organisation."""
    return 0 if organisation is None else int(partition_of(organisation)[-8:], 16) * 1_000_000


@dataclass(frozen=True)
class Edition:
    """One calendar quarter as one load wrote it."""

    id: str
    digest: str
    parts: Mapping[Kind, int]

    def keys(self, kind: Kind) -> list[tuple[str, str]]:
        # A partition for each part: DynamoDB limits what one partition takes a second, and gives in one batch.
        return [(f"revenue#{self.id}#{kind}#{number}", "part") for number in range(self.parts[kind])]


@dataclass(frozen=True)
class Manifest:
    version: int = 0
    currency: str | None = None
    sample: bool = False
    editions: Mapping[str, Edition] = field(default_factory=dict)
    fiscal_start: int = 1
    months: Sequence[str] = ()
    """Every month with sales. It may be empty while the fiscal year is the calendar's."""
    whole_months: Sequence[str] = ()
    cut_months: Sequence[str] = ()
    """Months in which a file stopped early. Later files cannot show that nothing is missing from them."""
    load: str | None = None
    """The id of the load that stored these figures."""

    @classmethod
    def read(cls, table: Table, organisation: str | None = None) -> "Manifest":
        item = table.get(partition_of(organisation), MANIFEST)
        return cls.of(item) if item else cls()

    @classmethod
    def of(cls, item: Item) -> "Manifest":
        editions = {quarter: Edition(**edition) for quarter, edition in json.loads(item["editions"]).items()}
        months, whole_months, cut_months = (tuple(item.get(name, "").split()) for name in _MONTH_LISTS)
        stored = item["version"], item.get("currency"), item["sample"], editions
        return cls(*stored, item.get("fiscal_start", 1), months, whole_months, cut_months, item.get("load"))

    def attributes(self) -> Item:
        fields = asdict(self)
        lists = {name: " ".join(fields[name]) for name in _MONTH_LISTS}
        return {**fields, **lists, "editions": json.dumps(fields["editions"])}

    def in_place_of(self, version: int, organisation: str | None) -> Put:
        """The write that stores this as the next version, unless `version` is no longer the stored one."""
        item = {**self.attributes(), "pk": partition_of(organisation), "sk": MANIFEST, "version": version + 1}
        return Put(item, "attribute_not_exists(#pk) OR #version = :base", {"base": version})


class StoredLedger(Ledger):
    """Opening it takes one call to DynamoDB, and the summaries of any few quarters take one more."""

    def __init__(self, table: Table, organisation: str | None = None, manifest: Manifest | None = None) -> None:
        self._table = table
        self._summaries: dict[str, Summary] = {}
        self.manifest = manifest = manifest or Manifest.read(table, organisation)
        self.currency, self.sample = manifest.currency, manifest.sample
        self.version = _first_version(organisation) + manifest.version
        self.fiscal_start, self.whole_months = manifest.fiscal_start, manifest.whole_months
        fiscal = {quarter_of(month, self.fiscal_start) for month in manifest.months}
        self.quarters = sorted(fiscal or manifest.editions)

    def has(self, quarter: str) -> bool:
        return quarter in self.manifest.editions or not set(months_of(quarter)).isdisjoint(self.manifest.months)

    def period(self, quarter: str, days: Collection[date]) -> Period:
        period = super().period(quarter, days)
        return replace(period, partial=True) if set(months_of(quarter)) & set(self.manifest.cut_months) else period

    def summaries(self, quarters: Sequence[str]) -> dict[str, Summary]:
        keys = {quarter: self._summary_keys(quarter) for quarter in quarters if quarter not in self._summaries}
        for quarter, data in self._fetch(keys).items():
            self._summaries[quarter] = _unpack_summary(data) if data else self._sum_and_cache(quarter)
        return {quarter: self._summaries[quarter] for quarter in quarters}

    def sales(self, quarter: str) -> Sales:
        months, stored = months_of(quarter), self._stored_quarters(quarter)
        days = [day for each in self.summaries(stored).values() for day in each.days if month_of(day) in months]
        lines = [
            # Names repeat on every line, and sharing them halves the memory that a large quarter takes.
            Line(sys.intern(month), sys.intern(region), sys.intern(product), Decimal(amount))
            for month, region, product, amount in self.rows(stored, months)
        ]
        return Sales(_with_one_spelling(lines) if len(stored) > 1 else lines, days)

    def rows(self, stored: Iterable[str], months: Collection[str]) -> Iterator[list[str]]:
        """The lines of some months, as text, from the `stored` calendar quarters that hold them."""
        for data in self._fetch({each: self.manifest.editions[each].keys("lines") for each in stored}).values():
            if data is None:
                raise LookupError("A part of the stored revenue is missing.")
            with gzip.open(io.BytesIO(data), "rt", encoding="utf-8", newline="") as text:
                yield from (row for row in csv.reader(text) if row[0] in months)

    def _stored_quarters(self, quarter: str) -> list[str]:
        return sorted(set(map(quarter_of, months_of(quarter))) & self.manifest.editions.keys())

    def _summary_keys(self, quarter: str) -> list[tuple[str, str]]:
        first, _, last = months_of(quarter)
        editions = [self.manifest.editions[each] for each in self._stored_quarters(quarter)]
        if quarter_of(first) == quarter_of(last):
            return editions[0].keys("summary")
        # Editions never change, so a sum that is kept under their ids cannot go stale.
        return [(f"revenue#{'+'.join(edition.id for edition in editions)}#{first}", "fiscal")]

    def _sum_and_cache(self, quarter: str) -> Summary:
        (pk, sk), *_ = self._summary_keys(quarter)
        if sk != "fiscal":
            raise LookupError("A part of the stored revenue is missing.")
        summary = summarise(self.sales(quarter))
        if len(data := pack_summary(summary)) <= PART_BYTES:
            self._table.write(Put({"pk": pk, "sk": sk, "data": data, "expires_at": int(clock.now()) + _CACHE_SECONDS}))
        return summary

    def _fetch(self, keys: Mapping[str, list[tuple[str, str]]]) -> dict[str, bytes | None]:
        items = self._table.get_many(key for parts in keys.values() for key in parts)
        data = {item["pk"]: item["data"] for item in items}
        return {
            quarter: b"".join(data[pk] for pk, _ in parts) if all(pk in data for pk, _ in parts) else None
            for quarter, parts in keys.items()
        }


def set_fiscal_start(table: Table, organisation: str | None, month: int) -> None:
    """Start the fiscal year in the month with this number. The stored figures stay as they are."""
    if month not in range(1, 13):
        raise ValueError(f"A fiscal year starts in a month from 1 to 12, not {month}.")
    while (manifest := Manifest.read(table, organisation)).fiscal_start != month:
        with suppress(ConditionFailed):  # A load came first.
            table.transact(with_fiscal_start(table, manifest, month).in_place_of(manifest.version, organisation))
            return


def with_fiscal_start(table: Table, manifest: Manifest, month: int) -> Manifest:
    summaries = StoredLedger(table, manifest=manifest).summaries(list(manifest.editions)).values()
    months = sorted(name for summary in summaries for name in summary.all_regions.months)
    return replace(manifest, fiscal_start=month, months=tuple(months))


def _with_one_spelling(lines: list[Line]) -> list[Line]:
    """Two calendar quarters may spell a name differently."""
    spellings: dict[tuple[str, str], str] = {}
    spelled = cache(lambda field, name: spellings.setdefault((field, fold(name)), name))
    return [
        Line(month, spelled("region", region), spelled("product", product), amount)
        for month, region, product, amount in lines
    ]


def pack_summary(summary: Summary) -> bytes:
    text = json.dumps(summary._replace(days=sorted(summary.days))._asdict(), default=str, separators=(",", ":"))
    return gzip.compress(text.encode(), compresslevel=3)


def _unpack_summary(data: bytes) -> Summary:
    stored = json.loads(gzip.decompress(data))
    return Summary(
        days=[date.fromisoformat(day) for day in stored["days"]],
        line_count=stored["line_count"],
        all_regions=_totals(*stored["all_regions"]),
        regions={region: _totals(*totals) for region, totals in stored["regions"].items()},
    )


def _totals(months: dict[str, str], products: dict[str, str], more_products: bool) -> Totals:
    return Totals(_exact(months), _exact(products), more_products)


def _exact(amounts: dict[str, str]) -> dict[str, Decimal]:
    return {name: Decimal(amount) for name, amount in amounts.items()}
