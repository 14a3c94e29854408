"""What happens after a click on Confirm, Undo or Cancel is what the user was shown."""

import re

import pytest
from playwright.sync_api import expect

from lamplit import aws
from lamplit.local import LocalStack
from lamplit.testing import DevServer
from tests.browser import shared_tab
from tests.browser.test_dashboard_loading import answer, drop, expect_step, figures

browser_flags, tabs, preview = shared_tab.browser_flags, shared_tab.tabs, shared_tab.preview
board, other = shared_tab.board, shared_tab.other


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("dev")


@pytest.fixture(scope="module")
def dev(data_dir):
    with DevServer(data_dir=data_dir) as server:
        yield server


def test_the_undo_of_a_delete_brings_back_a_shared_filter_as_it_was_last_saved(board, other):
    board.open().save_filter("Ours", shared=True)
    delete = board.filters.get_by_role("button", name="Delete")
    expect(delete).to_be_visible()
    region = other.open().names.first.inner_text()
    other.select(region)
    other.save_filter("Ours", shared=True)
    other.button("Replace").click()
    expect(other.button("Ours (shared)")).to_have_attribute("title", region)

    delete.click()
    board.button("Undo").click()

    expect(board.button("Ours (shared)")).to_have_attribute("title", region)


def test_a_new_currency_is_shown_as_such_and_an_undo_that_is_asked_again_still_ends(board, data_dir):
    drop(board.open(), "euros.csv", "date,region,amount (EUR)\n2026-05-31,North,100\n")
    board.button("Load these figures").click()
    expect_step(board, "Loaded")
    drop(board, "dollars.csv", "date,region,amount (USD)\n2026-05-31,North,110\n")
    answer(board, "not converted", "Replace it")
    board.button("Continue").click()
    headings = board.panel("Load a sales file").get_by_role("columnheader")
    expect(headings).to_contain_text(["Quarter", "EUR", "USD"])
    expect(figures(board)).to_have_text(["100.00", "110.00"])
    board.button("Load these figures").click()
    expect(board.summary).to_contain_text("$110.00")

    held = board.hold("answer_generation")
    board.button("Undo the last load").click()
    expect(headings).to_contain_text(["Quarter", "USD", "EUR"])
    board.button("Yes, undo it").click()
    board.until(lambda: held)
    # Without the load's description, the job words its question differently, as after a deploy.
    with LocalStack(data_dir) as stack, stack.activated():
        undo = {"pk": {"S": "revenue"}, "sk": {"S": "undo"}}
        aws.client("dynamodb").update_item(TableName=stack.name, Key=undo, UpdateExpression="REMOVE description")
    held[0].fallback()

    expect_step(board, "The load was undone")
    assert board.preview.calls("answer_generation")[-1]["key"] == "confirm#2"


def test_a_file_that_is_cancelled_on_the_upload_page_after_its_last_byte_is_not_used(preview, tabs):
    requested = preview.open("request_upload").result["structuredContent"]
    page, arrived = tabs.new_page(), []
    page.goto(requested["url"])
    page.route(re.compile(r"/lamplit/?$"), lambda route: arrived.append(route.fetch().status))
    page.locator("input").set_input_files({"name": "salaries.csv", "mimeType": "text/csv", "buffer": b"private"})
    page.get_by_role("button", name="Upload").click()
    preview.until(lambda: arrived)
    assert arrived == [204]

    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Cancelled")

    refused = preview.open("read-sales-file", {"file": requested["id"]}).result
    assert refused["_meta"]["lamplit/errorCode"] == "upload_pending"
