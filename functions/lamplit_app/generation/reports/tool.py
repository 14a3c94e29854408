"""`generate_report`: a job. Only the worker reads the data, so that a submit stays at two AWS calls."""

import re
from importlib import import_module
from typing import Annotated, Any, Literal

from mcp_types import ToolAnnotations
from pydantic import AfterValidator, Field

from lamplit import App, File, Job, Page, Refusal
from lamplit_app.arguments import or_say
from lamplit_app.generation.reports.report import Rendered, Report
from lamplit_app.revenue.models import QUARTER_FORMS, RegionName, RegionNames
from lamplit_app.revenue.quarters import parse_quarter
from lamplit_app.revenue.same_figures import ClaimAtTheCall, check_same_figures
from lamplit_app.revenue.source import RevenueSource

# Each module has `render(report, scratch)`, whose temporary files go in that folder, so that a killed run leaves none.
# They are named here and imported by the worker alone: their libraries are heavy.
_FORMATS = {
    "csv": ("csv_file", "text/csv; charset=utf-8"),
    "xlsx": ("workbook", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "pdf": ("pdf.document", "application/pdf"),
}


def register(app: App[Any], source: RevenueSource, view: Page) -> None:
    @app.job(
        title="Generate a revenue report",
        view=view,
        estimate=4,
        wait=10,
        deadline=60 * 60,
        annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False),
    )
    def generate_report(
        *,
        quarter: Annotated[
            str,
            Field(min_length=1, max_length=40, description=QUARTER_FORMS),
            or_say("Write a quarter as 2026-Q2."),
            AfterValidator(_as_quarter),
        ],
        format: Annotated[
            Literal["csv", "xlsx", "pdf"],
            Field(description="pdf has charts, for reading. xlsx has tables and every line. csv has the lines alone."),
            or_say("A report's format is 'csv', 'xlsx' or 'pdf'."),
        ],
        region: Annotated[RegionName | None, Field(description="Report on this region alone.")] = None,
        regions: Annotated[RegionNames | None, Field(description="Or on these regions together.")] = None,
        claim: ClaimAtTheCall = None,
        job: Job,
    ) -> File:
        """Make a file of one quarter's revenue by region, product and month, to download or circulate."""
        check_same_figures(claim)
        job.progress(0.1, "Reading the figures")
        report = Report(source(), quarter, [region, *(regions or ())])

        job.progress(0.4, "Writing the report")
        module, content_type = _FORMATS[format]
        rendered: Rendered = import_module(f"{__package__}.{module}").render(report, job.folder)
        details: dict[str, Any] = {"quarter": report.period.quarter, "sample": report.sample}
        if report.chosen:
            details |= {"region": report.chosen[0]} if len(report.chosen) == 1 else {"regions": report.chosen}
        if warnings := [*report.notes, *rendered.warnings]:
            details["warnings"] = warnings
        return File(rendered.content, f"{_file_stem(report)}.{format}", content_type, details)


def _as_quarter(text: str) -> str:
    """Only its form is checked here, under any fiscal year. The worker knows which one applies."""
    if parse_quarter(text, fiscal_start=2) is None:
        raise Refusal(f"{text!r} is not a quarter. Write it as 2026-Q2, or as FY2026-27 Q1.", "invalid_arguments")
    return text


def _file_stem(report: Report) -> str:
    names = " ".join(report.chosen)
    scope = f"{len(report.chosen)} regions" if len(report.chosen) > 1 and len(names) > 60 else names[:60].strip()
    parts = ["sample" if report.sample else "", "revenue", report.period.quarter, re.sub(r"\s+", "-", scope)]
    return "-".join(filter(None, parts))
