"""What goes on the pages, from the top down. Each part takes the height it starts at and returns where it ends."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from lamplit_app.generation.reports.pdf import charts, numbers
from lamplit_app.generation.reports.pdf.canvas import (
    ACCENT,
    BOTTOM,
    CAUTION,
    GAIN,
    INK,
    LEFT,
    LOSS,
    MUTED,
    TINT,
    TOP,
    WIDTH,
    Box,
    Canvas,
    Style,
)
from lamplit_app.generation.reports.pdf.tables import Table
from lamplit_app.generation.reports.report import Rendered, Report, Row
from lamplit_app.revenue.labels import month_start

MOST_BARS = 8
MOST_PRODUCTS = 100
_GAP = 8.0


class Panel(NamedTuple):
    title: str
    items: list[tuple[str, Decimal]]
    changes: bool = False


def render(report: Report, scratch: Path) -> Rendered:
    # A chart's products are among those listed, since both are chosen by size.
    canvas = Canvas(report, scratch, [row.name for row in (*report.regions, *_listed_products(report))])
    canvas.set_title(report.title + (" (sample data)" if report.sample else ""))
    canvas.set_lang("en")
    canvas.add_page()
    warnings = _font_warnings(canvas.faces.incomplete)
    y = _heading(canvas, report, TOP)
    y = _headline_figures(canvas, report, y + 5) + 2
    for note in (*report.notes, *warnings):
        y = canvas.paragraph(note, LEFT, y + 0.5, WIDTH, Style(8, CAUTION))
    y = _trend(canvas, report, y + 5)
    y = _rankings(canvas, list(_panels(report)), y)
    for table in _tables(canvas, report):
        y = table.draw(y + _GAP)
    return Rendered(bytes(canvas.output()), warnings)


def _font_warnings(names: list[str]) -> tuple[str, ...]:
    if not names:
        return ()
    count = "One name has" if len(names) == 1 else f"{len(names):,} names have"
    return (
        f"{count} characters that the PDF's fonts lack, printed as Unicode code points in square brackets. "
        "The XLSX and CSV reports hold every name as it is.",
    )


def _heading(canvas: Canvas, report: Report, y: float) -> float:
    size = 22 * min(1, WIDTH / canvas.measure(report.title, Style(22, bold=True)))
    canvas.label(report.title, LEFT, y + 5, Style(size, bold=True))
    y += 11
    if report.chosen:
        y = canvas.paragraph(report.scope, LEFT, y, WIDTH, Style(13, ACCENT))
    return canvas.paragraph(report.subtitle, LEFT, y, WIDTH, Style(9.5, MUTED))


def _headline_figures(canvas: Canvas, report: Report, y: float) -> float:
    total = report.total
    regions, products = (len(report.sales.by(field).keys() - {""}) for field in ("region", "product"))
    counts = [_count(regions, "region"), _count(products, "product")]
    cards = [("Total revenue", numbers.amount(total.revenue, report.places), INK, ", ".join(filter(None, counts)))]
    for quarter, (before, change) in zip(report.compared, total.comparisons, strict=True):
        colour = MUTED if not change else GAIN if change > 0 else LOSS
        detail = f"No data for {quarter}" if before is None else f"From {numbers.amount(before, report.places)}"
        cards.append((f"Change on {quarter}", numbers.percent(change, signed=True), colour, detail))

    width, height = (WIDTH - 8) / 3, 24
    for index, (title, figure, colour, detail) in enumerate(cards):
        x = LEFT + index * (width + 4)
        canvas.fill(Box(x, y, width, height), TINT)
        canvas.label(title, x + 4, y + 5, Style(8, MUTED))
        size = 17 * min(1, (width - 8) / canvas.measure(figure, Style(17, bold=True)))
        canvas.label(figure, x + 4, y + 12, Style(size, colour, bold=True))
        canvas.label(detail, x + 4, y + 19.3, Style(8, MUTED))
    return y + height


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' if number > 1 else ''}" if number else ""


def _trend(canvas: Canvas, report: Report, y: float) -> float:
    canvas.label("Revenue by month", LEFT, y + 3, Style(11, bold=True))
    box = Box(LEFT, y + 7, WIDTH, 52)
    charts.columns(canvas, box, report.months)
    return box.y + box.height - 3


def _panels(report: Report) -> Iterator[Panel]:
    """The rankings that have at least two bars to compare."""
    for title, rows in (("By region", report.regions), ("By product", report.products)):
        if len(rows) > 1:
            yield Panel(title, [(row.name, row.revenue) for row in rows])
    if len(report.regions) > 1 and report.comparable(0):
        moves = [(row.name, row.revenue - (row.comparisons[0].amount or 0)) for row in report.regions]
        yield Panel(f"Change by region on {report.compared[0]}", moves, changes=True)


def _rankings(canvas: Canvas, panels: list[Panel], y: float) -> float:
    """Draw the panels two to a row. One that is left over takes the full width."""
    for row in (panels[start : start + 2] for start in range(0, len(panels), 2)):
        height = 8 + charts.BAR_PITCH * min(MOST_BARS, max(len(panel.items) for panel in row))
        y += 7
        if y + height > BOTTOM:
            canvas.add_page()
            y = TOP
        width = (WIDTH + _GAP) / len(row) - _GAP
        for index, (title, items, changes) in enumerate(row):
            x = LEFT + index * (width + _GAP)
            canvas.label(title, x, y + 3, Style(11, bold=True))
            if len(items) > MOST_BARS:
                canvas.label(f"Largest {MOST_BARS} of {len(items):,}", x + width, y + 3.3, Style(7.5, MUTED), "right")
            # Chosen by size, so that a large loss is shown as surely as a large gain.
            largest = sorted(items, key=lambda item: -abs(item[1]))[:MOST_BARS]
            largest.sort(key=lambda item: -item[1])
            charts.bars(canvas, Box(x, y + 8, width, height - 8), largest, changes=changes)
        y += height
    return y


def _tables(canvas: Canvas, report: Report) -> Iterable[Table]:
    shown = [index for index, (before, _) in enumerate(report.total.comparisons) if before is not None]

    def cells(row: Row, comparisons: Iterable[int] = ()) -> list[str]:
        texts = [row.name, numbers.amount(row.revenue, report.places), numbers.percent(row.share)]
        for before, change in (row.comparisons[index] for index in comparisons):
            texts += [numbers.amount(before, report.places), numbers.percent(change, signed=True)]
        return texts

    current = report.column
    if len(report.chosen) != 1:
        headings = ["Region", current, "Share"]
        for index in shown:
            headings += [report.compared[index], "Change"]
        yield Table(canvas, "Regions", headings, [cells(row, shown) for row in (*report.regions, report.total)])
    if report.products:
        rows = [cells(row) for row in (*_listed_products(report), report.total)]
        yield Table(canvas, "Products", ["Product", current, "Share"], rows)
    months = [
        Row(f"{month_start(month):%B %Y}", amount, report.share(amount), [])
        for month, amount in report.sales.by("month").items()
    ]
    yield Table(canvas, "Months", ["Month", current, "Share"], [cells(row) for row in (*months, report.total)])


def _listed_products(report: Report) -> list[Row]:
    """The largest products, and the rest as one row. The other formats list them all."""
    if len(report.products) <= MOST_PRODUCTS + 1:
        return report.products
    by_size = sorted(report.products, key=lambda row: -abs(row.revenue))
    listed, rest = by_size[:MOST_PRODUCTS], by_size[MOST_PRODUCTS:]
    revenue = sum((row.revenue for row in rest), Decimal(0))
    others = Row(f"{len(rest):,} other products", revenue, report.share(revenue), [])
    return [*sorted(listed, key=lambda row: -row.revenue), others]
