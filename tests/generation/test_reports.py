import csv
import io
import subprocess
import sys
import tempfile
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest

from lamplit_app.generation.reports import workbook
from tests.generation.support import every_month, finish, ledger_of, refusal, report

ROWS = [
    *every_month("2025-Q2", {"North": "50", "South": "0"}, "Tea"),
    *every_month("2026-Q1", {"North": "80", "South": "-5", "Closed": "25"}, "Tea"),
    *every_month("2026-Q2", {"North": "100.10", "South": "-0.20", "الرياض": "7"}, "Tea"),
    ("2026-06", "North", "", "0.01"),
]
AWKWARD = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    "＝1",
    "{=A1}",
    "https://example.com",
    "<r><t>x</t></r>",
    'a,"b"\nc',
    "007",
]


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def sheet_rows(content, sheet):
    """The rows of a sheet's table, from its headings down."""
    sheet = openpyxl.load_workbook(io.BytesIO(content))[sheet]
    return [row for row in sheet.iter_rows(min_row=sheet[sheet.freeze_panes].row - 1) if row[0].value]


def values(rows):
    return [[cell.value for cell in row] for row in rows]


def test_the_shipped_application_reports_the_total_that_its_dashboard_shows(mcp_client):
    from lamplit_app.app import app

    for set_up in app.dev_setup:
        set_up()
    shown = mcp_client.call("get-revenue").data
    result, content = report(mcp_client, "csv", quarter=shown["quarter"])
    assert float(sum(Decimal(row["Revenue"]) for row in csv_rows(content))) == shown["total"]
    assert result["name"] == f"sample-revenue-{shown['quarter']}.csv"


def test_csv_has_exact_amounts_and_the_mark_that_makes_excel_read_utf_8(generating):
    rows = [("2026-04", "الرياض", "شاي", "12345678901234567.89"), ("2026-04", "North", "", "-1E-7")]
    result, content = report(generating(ledger_of(rows)), "csv")
    assert content.decode() == (
        "\ufeffMonth,Region,Product,Revenue,Currency\r\n"
        "2026-04,North,,-0.0000001,USD\r\n"
        "2026-04,الرياض,شاي,12345678901234567.89,USD\r\n"
    )
    assert (result["name"], result["content_type"]) == ("revenue-2026-Q2.csv", "text/csv; charset=utf-8")


def test_csv_names_that_look_like_formulas_stay_text(generating):
    _, content = report(generating(ledger_of([("2026-04", name, name, "-1") for name in AWKWARD])), "csv")
    expected = {"'" + name for name in AWKWARD[:5]} | set(AWKWARD[5:])
    assert {(row["Region"], row["Product"], row["Revenue"]) for row in csv_rows(content)} == {
        (name, name, "-1") for name in expected
    }


def test_xlsx_compares_regions_in_real_numbers_and_every_column_adds_up(generating):
    _, content = report(generating(ledger_of(ROWS)), "xlsx")
    rows = sheet_rows(content, "Regions")
    assert values(rows) == [
        ["Region", "Revenue", "Share", "Q1 2026", "Change on Q1 2026", "Q2 2025", "Change on Q2 2025"],
        pytest.approx(["North", 300.31, 300.31 / 320.71, 240, 300.31 / 240 - 1, 150, 300.31 / 150 - 1]),
        pytest.approx(["الرياض", 21, 21 / 320.71, 0, None, 0, None]),
        ["Closed", 0, 0, 75, -1, 0, None],
        pytest.approx(["South", -0.6, -0.6 / 320.71, -15, None, 0, None]),
        pytest.approx(["Total", 320.71, 1, 300, 320.71 / 300 - 1, 150, 320.71 / 150 - 1]),
    ]
    assert [cell.number_format for cell in rows[1][1:3]] == ["#,##0.00;[Red]-#,##0.00", "0.0%"]


def test_xlsx_has_products_months_and_every_line(generating):
    _, content = report(generating(ledger_of(ROWS)), "xlsx")
    assert [row[:2] for row in values(sheet_rows(content, "Products"))[1:]] == [
        ["Tea", 320.7],
        ["(no product)", 0.01],
        ["Total", 320.71],
    ]
    assert [amount for _, amount in values(sheet_rows(content, "Months"))[1:]] == [100, 100, 100, 106.9, 106.9, 106.91]
    lines = values(sheet_rows(content, "Lines"))[1:]
    assert (len(lines), lines[0]) == (10, [datetime(2026, 4, 1), "North", "Tea", 100.1])


def test_xlsx_names_stay_as_they_are_and_are_never_formulas_or_links(generating):
    _, content = report(generating(ledger_of([("2026-04", name, name, "1") for name in AWKWARD])), "xlsx")
    for sheet, column in [("Regions", 0), ("Products", 0), ("Lines", 1), ("Lines", 2)]:
        cells = [row[column] for row in sheet_rows(content, sheet)[1 : len(AWKWARD) + 1]]
        assert {(cell.value, cell.data_type, cell.hyperlink) for cell in cells} == {(x, "s", None) for x in AWKWARD}


@pytest.mark.parametrize(("amount", "pattern"), [("1200", "#,##0;"), ("1.5", "#,##0.00;"), ("1.005", "#,##0.000;")])
def test_amounts_show_the_decimal_places_that_the_currency_uses(generating, amount, pattern):
    _, content = report(generating(ledger_of([("2026-04", "North", "", amount)])), "xlsx")
    assert sheet_rows(content, "Regions")[1][1].number_format.startswith(pattern)


def test_more_lines_than_xlsx_takes_are_refused_and_not_dropped(generating, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_LINES", 9)
    job = finish(generating(ledger_of(ROWS)), "generate_report", quarter="2026-Q2", format="xlsx")
    assert job["error"] == "10 lines are more than the 9 for xlsx. Ask for csv or fewer regions."


def test_a_workbooks_temporary_files_are_where_a_killed_run_is_cleared_up(generating, monkeypatch):
    client, paths, make = generating(ledger_of(ROWS)), [], tempfile.mkstemp
    monkeypatch.setattr(tempfile, "mkstemp", lambda **where: paths.append(where["dir"]) or make(**where))
    report(client, "xlsx")
    assert {"lamplit-scratch-" in str(path) for path in paths} == {True}


def test_an_incomplete_quarter_is_flagged_and_gets_no_percentage_change(generating):
    rows = [*every_month("2026-Q1", {"North": 10}), ("2026-04", "North", "", 10)]
    result, content = report(generating(ledger_of(rows)), "xlsx")
    assert result["warnings"][0].startswith("Q2 2026 is incomplete: its data covers 1 April to 30 April 2026.")
    assert values(sheet_rows(content, "Regions"))[1] == ["North", 10, 1, 30, None, None, None]
    assert [amount for _, amount in values(sheet_rows(content, "Months"))[1:]] == [10, 10, 10, 10, None, None]


def test_a_report_on_one_region_holds_and_compares_that_region_alone(generating):
    result, content = report(generating(ledger_of(ROWS)), "xlsx", quarter="q2 2026", region=" north ")
    assert (result["name"], result["quarter"], result["region"]) == ("revenue-2026-Q2-North.xlsx", "2026-Q2", "North")
    assert [(row[0], row[1], row[3]) for row in values(sheet_rows(content, "Regions"))[1:]] == [
        ("North", 300.31, 240),
        ("Total", 300.31, 240),
    ]
    assert [amount for _, amount in values(sheet_rows(content, "Months"))[1:4]] == [80, 80, 80]


def test_a_report_on_several_regions_adds_them_up_even_if_one_fell_to_zero(generating):
    result, content = report(generating(ledger_of(ROWS)), "xlsx", regions=["closed", "North"])
    assert (result["name"], result["regions"]) == ("revenue-2026-Q2-Closed-North.xlsx", ["Closed", "North"])
    assert [(row[0], row[1], row[3]) for row in values(sheet_rows(content, "Regions"))[1:]] == [
        ("North", 300.31, 240),
        ("Closed", 0, 75),
        ("Total", 300.31, 315),
    ]


def test_a_report_on_a_fiscal_quarter_names_its_months_everywhere(generating):
    rows = [(month, "North", "", 1) for month in ("2026-08", "2026-09", "2026-10", "2026-11", "2026-12", "2027-01")]
    result, content = report(generating(ledger_of(rows, fiscal_start=2)), "xlsx", quarter="Q4 FY27")
    sheet = openpyxl.load_workbook(io.BytesIO(content))["Regions"]
    assert result["name"] == "revenue-FY2026-27-Q4-Nov-Jan.xlsx"
    assert sheet["A1"].value == "Revenue, Q4 FY2026/27 (Nov 2026–Jan 2027)"
    assert sheet["A2"].value.startswith("1 November 2026 to 31 January 2027")
    assert values(sheet_rows(content, "Regions"))[0][3::2] == ["Aug–Oct 2026", "Nov 2025–Jan 2026"]


def test_sample_data_is_labelled_inside_the_file_and_in_its_name(generating):
    client = generating(ledger_of(ROWS, sample=True))
    result, content = report(client, "csv")
    assert (result["name"], result["sample"]) == ("sample-revenue-2026-Q2.csv", True)
    assert all(row["Note"].startswith("Sample data") for row in csv_rows(content))
    for sheet in openpyxl.load_workbook(io.BytesIO(report(client, "xlsx")[1])):
        assert sheet["A3"].value.startswith("Sample data")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"quarter": "2026-Q5"}, "'2026-Q5' is not a quarter. Write it as 2026-Q2"),
        ({"quarter": ""}, "Write a quarter as 2026-Q2."),
        ({"format": "docx"}, "'csv', 'xlsx' or 'pdf'"),
    ],
)
def test_a_bad_request_is_refused_before_it_is_queued(generating, arguments, words):
    arguments = {"quarter": "2026-Q2", "format": "csv"} | arguments
    assert words in refusal(generating(ledger_of(ROWS)), "generate_report", **arguments)


@pytest.mark.parametrize(
    ("rows", "arguments", "words"),
    [
        (ROWS, {"quarter": "2019-Q1"}, "There is no revenue for 2019-Q1. Quarters with data: 2026-Q2, 2026-Q1"),
        (ROWS, {"region": "Nrth"}, "compared with. The closest names are: North"),
        ([], {}, "lamplit-revenue load"),
    ],
)
def test_a_report_with_no_revenue_fails_and_says_what_there_is(generating, rows, arguments, words):
    arguments = {"quarter": "2026-Q2", "format": "csv"} | arguments
    assert words in finish(generating(ledger_of(rows)), "generate_report", **arguments)["error"]


def test_submitting_a_report_takes_two_aws_calls(mcp_client):
    with mcp_client.aws_calls() as calls:
        assert mcp_client.call("generate_report", quarter="2026-Q2", format="csv").data["status"] == "queued"
    assert calls == ["dynamodb:TransactWriteItems", "sqs:SendMessage"]


def test_the_api_function_starts_without_report_libraries_or_provider_clients():
    script = "import sys, lamplit_app.api; print(*sys.modules)"
    providers = {"BEDROCK_REGION": "us-west-2", "BEDROCK_VIDEO_BUCKET": "videos", "REPLICATE_SECRET_ARN": "token"}
    environment = providers | {"LAMPLIT_ISSUER": "https://issuer.invalid"}
    loaded = set(subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split())
    assert "lamplit_app.generation.media.replicate" in loaded
    assert not loaded & {"botocore.session", "lamplit_app.generation.media.replicate_http"}
    assert not loaded & {"fpdf", "fontTools", "PIL", "uharfbuzz", "xlsxwriter", "pymupdf_fonts"}
