"""The report as CSV: one line for each month, region and product, and no totals, so the column adds up."""

import csv
import io
from pathlib import Path

from lamplit_app.generation.reports.report import SAMPLE_NOTICE, Rendered, Report

# Some spreadsheets take the full-width forms for operators too.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def render(report: Report, scratch: Path) -> Rendered:
    constants = {"Currency": report.currency, "Note": SAMPLE_NOTICE if report.sample else None}
    extra = {heading: _as_text(value) for heading, value in constants.items() if value}
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["Month", "Region", "Product", "Revenue", *extra])
    writer.writerows(
        [month, _as_text(region), _as_text(product), f"{amount:f}", *extra.values()]
        for month, region, product, amount in sorted(report.sales.lines)
    )
    # Without the byte order mark, Excel reads UTF-8 in the machine's legacy code page.
    return Rendered(text.getvalue().encode("utf-8-sig"))


def _as_text(name: str) -> str:
    """Quoting does not stop a spreadsheet from running a formula. A leading apostrophe does."""
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
