"""The report as an Excel workbook: a sheet each for regions, products and months, and one with every line."""

import io
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from xlsxwriter import Workbook

from lamplit import ToolError
from lamplit_app.generation.reports.report import SAMPLE_NOTICE, Rendered, Report
from lamplit_app.revenue.labels import month_start

Kind = Literal["name", "month", "amount", "share", "change"]
Cell = str | date | Decimal | None

# The sheet passes through temporary files, twice, and Lambda's /tmp holds 512 MB.
MOST_LINES = 500_000
_WIDTHS: dict[Kind, int] = {"name": 36, "month": 14, "amount": 20, "share": 11, "change": 21}


def render(report: Report, scratch: Path) -> Rendered:
    lines = report.sales.lines
    if len(lines) > MOST_LINES:
        raise ToolError(
            f"{len(lines):,} lines are more than the {MOST_LINES:,} for xlsx. Ask for csv or fewer regions."
        )
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True, "tmpdir": scratch}) as workbook:
        workbook.set_properties({"title": report.title})
        sheets = _Sheets(workbook, report)

        columns: dict[str, Kind] = {"Region": "name", "Revenue": "amount", "Share": "share"}
        for quarter in report.compared:
            columns |= {quarter: "amount", f"Change on {quarter}": "change"}
        *regions, total = (
            (row.name, row.revenue, row.share, *(cell for comparison in row.comparisons for cell in comparison))
            for row in (*report.regions, report.total)
        )
        sheets.add("Regions", columns, regions, total)

        if report.products:
            columns = {"Product": "name", "Revenue": "amount", "Share": "share"}
            sheets.add("Products", columns, (row[:3] for row in report.products), total[:3])

        days = {month: month_start(month) for month in report.months}
        columns = {"Month": "month", "Revenue": "amount"}
        sheets.add("Months", columns, ((days[month], amount) for month, amount in report.months.items()))

        columns = {"Month": "month", "Region": "name", "Product": "name", "Revenue": "amount"}
        sheets.add("Lines", columns, ((days[line.month], *line[1:]) for line in sorted(lines)))
    return Rendered(content.getvalue())


class _Sheets:
    """Writes sheets that look alike: the report's heading above one table."""

    def __init__(self, workbook: Workbook, report: Report) -> None:
        self._workbook = workbook
        self._report = report
        amount = f"#,##{0:.{report.places}f}"
        self._styles: dict[Kind, dict[str, Any]] = {
            # The quote prefix keeps a name as text even after someone edits its cell.
            "name": {"quote_prefix": True, "align": "left"},
            "month": {"num_format": "mmm yyyy", "align": "left"},
            "amount": {"num_format": f"{amount};[Red]-{amount}", "align": "right"},
            "share": {"num_format": "0.0%", "align": "right"},
            "change": {"num_format": "+0.0%;[Red]-0.0%;0.0%", "align": "right"},
        }

    def add(
        self, name: str, columns: dict[str, Kind], rows: Iterable[Sequence[Cell]], total: Sequence[Cell] = ()
    ) -> None:
        sheet = self._workbook.add_worksheet(name)
        for column, kind in enumerate(columns.values()):
            sheet.set_column(column, column, _WIDTHS[kind])
        top = last = self._write_heading(sheet) + 1
        sheet.set_row(top, 32)  # Room for the filter buttons, which would cover the headings.
        headings = self._formats(columns, bold=True, font_color="white", bg_color="#1F3A5F", valign="top")
        _write_row(sheet, top, list(columns), headings)
        formats = self._formats(columns)
        for last, cells in enumerate(rows, top + 1):
            _write_row(sheet, last, cells, formats)
        # An empty row keeps the total out of the way when someone sorts the table.
        _write_row(sheet, last + 2, total, self._formats(columns, bold=True, top=1))
        sheet.autofilter(top, 0, last, len(columns) - 1)
        sheet.freeze_panes(top + 1, 0)
        sheet.repeat_rows(top)
        sheet.fit_to_pages(1, 0)

    def _write_heading(self, sheet: Any) -> int:
        report = self._report
        lines: list[tuple[str | None, dict[str, Any]]] = [
            (report.title, {"bold": True, "font_size": 15}),
            (report.scope, {"bold": True, **self._styles["name"]}),
            (report.subtitle, {"font_color": "#5B6675"}),
            (SAMPLE_NOTICE if report.sample else None, {"bold": True, "font_color": "#8A4B00"}),
            *((note, {"font_color": "#8A4B00"}) for note in report.notes),
        ]
        shown = [(text, style) for text, style in lines if text]
        for row, (text, style) in enumerate(shown):
            sheet.write_string(row, 0, text, self._workbook.add_format(style))
        return len(shown)

    def _formats(self, columns: dict[str, Kind], **style: object) -> list[Any]:
        return [self._workbook.add_format(self._styles[kind] | style) for kind in columns.values()]


def _write_row(sheet: Any, row: int, cells: Sequence[Cell], formats: Sequence[Any]) -> None:
    # Never `sheet.write`: it guesses, and turns names into formulas and links.
    for column, cell in enumerate(cells):
        if isinstance(cell, Decimal):
            sheet.write_number(row, column, cell, formats[column])
        elif isinstance(cell, date):
            sheet.write_datetime(row, column, cell, formats[column])
        elif cell:
            sheet.write_string(row, column, cell, formats[column])
