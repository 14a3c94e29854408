"""Exporting from the dashboard, through the real queue and worker."""

import os
import sys
from io import BytesIO
from urllib.parse import parse_qs, urlsplit

import openpyxl
import pytest
from playwright.sync_api import expect

from lamplit.testing import DevServer
from tests.browser import shared_tab

browser_flags, tabs, preview = shared_tab.browser_flags, shared_tab.tabs, shared_tab.preview
board, other = shared_tab.board, shared_tab.other

# Like the one in a function's credentials on Lambda, which goes into every signed link.
SESSION_TOKEN = "IQoJb3JpZ2luX2Vj" + "aB3+/9xY" * 140 + "=="


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dev")
    # `lamplit dev` passes no AWS variable on, so each of its processes, the emulator too, sets the token as it starts.
    (folder / "sitecustomize.py").write_text(f"import os; os.environ['AWS_SESSION_TOKEN'] = {SESSION_TOKEN!r}")
    env = {"GATE": str(folder / "gate"), "PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    with DevServer("tests.browser.gated_app:app", data_dir=folder, env=env) as server:
        yield server


@pytest.fixture
def gate(dev):
    """Reports stop part of the way until this is unlinked."""
    gate = dev.data_dir / "gate"
    gate.touch()
    yield gate
    gate.unlink(missing_ok=True)


def export(board, file_format="CSV"):
    board.button("Export").click()
    board.button(file_format).click()


def test_an_export_of_the_selection_shows_progress_and_ends_in_one_download(board, gate):
    board.open().select("Africa")
    board.add("Oceania")
    export(board)
    expect(board.view.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "10")
    expect(board.button("Export")).to_be_disabled()
    assert board.preview.axe() == []

    with board.preview.page.expect_download() as download:
        gate.unlink()

    lines = download.value.path().read_text("utf-8-sig").splitlines()[1:]
    assert {line.split(",")[1] for line in lines} == {"Africa", "Oceania"}
    expect(board.panel("Export")).to_contain_text("sample-revenue-2026-Q4-Africa-Oceania.csv")
    board.button("Export").click()
    board.button("Export").click()
    board.button("Close").click()
    expect(board.panel("Export")).to_have_count(0)
    assert len(board.preview.log("ui/open-link")) == 1


@pytest.mark.parametrize("host", ["claude", "chatgpt", "vscode"])
def test_under_each_assistant_a_filtered_export_downloads_as_a_valid_file(board, host):
    board.open(host=host).select("Africa")
    expect(board.heading).to_contain_text("Africa")

    with board.preview.page.expect_download() as download:
        export(board, "Excel")
        if host == "claude":
            board.preview.button("Open link").click()

    assert download.value.suggested_filename == "sample-revenue-2026-Q4-Africa.xlsx"
    workbook = openpyxl.load_workbook(BytesIO(download.value.path().read_bytes()))
    cells = {cell for sheet in workbook for row in sheet.values for cell in row}
    assert "Africa" in cells
    assert "Europe" not in cells
    [token] = parse_qs(urlsplit(download.value.url).query)["X-Amz-Security-Token"]
    assert "+/" in token
    expect(board.preview.problems).to_be_empty()
    expect(board.alert).to_have_count(0)


def test_an_export_can_be_cancelled(board, gate):
    export(board.open(), "PDF")
    board.button("Cancel").press("Enter")

    expect(board.panel("Export")).to_contain_text("Cancelled")
    expect(board.panel("Export")).to_be_focused()
    expect(board.button("Export")).to_be_enabled()
    assert board.preview.log("ui/open-link") == []


def test_an_export_whose_cancellation_fails_or_comes_too_late_is_not_downloaded(board, gate):
    export(board.open())
    board.preview.intercept("cancel_generation", lambda route: route.abort())
    board.button("Cancel").click()
    expect(board.alert).to_contain_text("Could not cancel. It is still running.")
    gate.unlink()

    expect(board.panel("Export")).to_contain_text("It finished before it could be cancelled.")
    board.button("Refresh").click()  # Its answer arrives after any download would have begun.
    board.preview.wait_for("tools/call", tool="get-revenue")
    assert board.preview.log("ui/open-link") == []


def test_an_export_that_is_running_at_a_remount_goes_on_and_waits_to_be_downloaded(board, gate):
    export(board.open(), "Excel")
    expect(board.button("Cancel")).to_be_visible()

    board.remount()
    expect(board.button("Cancel")).to_be_visible()
    gate.unlink()

    expect(board.button("Download")).to_be_visible()
    assert board.preview.log("ui/open-link") == []
    with board.preview.page.expect_download() as download:
        board.button("Download").click()
    assert download.value.suggested_filename == "sample-revenue-2026-Q4.xlsx"


def test_an_export_that_is_still_starting_at_a_remount_is_not_lost(board):
    held = board.open().hold("generate_report")
    export(board)
    board.until(lambda: held)

    board.preview.page.get_by_role("button", name="Remount").click()
    board.until(lambda: board.preview.log("ui/resource-teardown", sender="host"))
    held[0].continue_()

    board.preview.wait_for("ui/initialize", count=2)
    expect(board.button("Download")).to_be_visible()


def test_a_copy_of_the_view_keeps_its_own_export(board, other):
    board.open()
    other.open({"viewUUID": board.id, "region": "Africa"})
    for copy in board, other:
        export(copy)
        expect(copy.button("Download")).to_be_visible()
        copy.saved()

    board.select("Oceania")
    board.saved(3)

    expect(board.panel("Export")).to_contain_text("sample-revenue-2026-Q4.csv")


def test_a_refused_download_leaves_a_working_link_to_copy(board):
    export(board.open(refuseLinks=True))

    link = board.view.get_by_label("Text to copy").input_value()
    assert "Africa" in board.preview.page.request.get(link).text()


def test_a_failed_export_gives_its_reason(board):
    export(board.open({"quarter": "2025-Q1"}))

    expect(board.alert).to_contain_text("The books of 2025-Q1 are <b>closed</b>.")
    expect(board.button("Export")).to_be_enabled()


def test_an_export_that_does_not_start_can_be_started_again(board):
    board.open().preview.intercept("generate_report", lambda route: route.abort(), times=1)
    export(board)

    expect(board.alert).to_contain_text("Could not start the export")
    board.button("CSV").click()
    expect(board.button("Download")).to_be_visible()
