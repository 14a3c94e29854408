"""examples/expenses in a new project, under `lamplit dev` and with its mock bank."""

import re

import pytest
from playwright.sync_api import expect

from lamplit.testing import DevServer
from tests.deployed.tools import free_port, new_project
from tests.expenses.project import TEN_MEGABYTES, add_the_example, mock_bank, set_secrets

TITLE = "<b>Taxi</b> from Tunis–Carthage to صفاقس, with a wait at the hotel"


@pytest.fixture(scope="module")
def bank_port():
    return free_port()


@pytest.fixture(scope="module")
def project(tmp_path_factory, bank_port):
    return add_the_example(new_project(tmp_path_factory.mktemp("expenses")), bank_port)


@pytest.fixture(scope="module")
def dev(project):
    set_secrets(project)
    with DevServer(cwd=project, data_dir=project / ".lamplit") as server:
        yield server


@pytest.fixture(scope="module")
def payments(project, bank_port, dev):
    with mock_bank(project, bank_port, dev.url) as payments:
        yield payments


def fill_in(tab, title, euros, content=b"%PDF"):
    tab.view.get_by_label("What for").fill(title)
    tab.view.get_by_label("Amount").fill(euros)
    tab.view.get_by_label("Receipt").set_input_files({"name": "taxi.pdf", "mimeType": "text/plain", "buffer": content})


def submit(tab, *expense):
    fill_in(tab, *expense)
    tab.view.get_by_role("button", name="Submit").dblclick()
    expect(tab.view.get_by_label("What for")).to_have_value("")


def row(tab, title):
    return tab.view.get_by_role("listitem").filter(has_text=title)


def code_from_the_bank(tab, open_it, account):
    with tab.page.context.expect_page() as opened:
        open_it()
    with opened.value as page:
        page.get_by_role("button", name="Continue").click()
        page.get_by_label("Account").fill(account)
        page.get_by_role("button", name="Allow").click()
        return page.locator("code").inner_text()


def test_a_colleague_submits_and_an_approver_connects_the_bank_and_pays_once(preview_of, dev, payments):
    ben = preview_of(dev).open("show_expenses", user="ben", groups=["approvers"])
    ana = preview_of(dev).open("show_expenses", user="ana", width=320)

    submit(ana, TITLE, "19.99", TEN_MEGABYTES)

    expect(row(ben, TITLE)).to_contain_text("€19.99")
    assert len(ana.calls("begin-upload")) == len(ana.calls("submit")) == 1
    expect(row(ana, TITLE)).to_contain_text("Open")
    expect(row(ana, TITLE).get_by_role("button")).to_have_count(0)
    row(ben, TITLE).get_by_role("button", name="Receipt").click()
    assert ben.page.request.get(ben.wait_for("ui/open-link")["params"]["url"]).body() == TEN_MEGABYTES

    row(ben, TITLE).get_by_role("button", name="Approve and pay").dblclick()
    expect(ben.button("Open link")).to_be_visible()
    code = code_from_the_bank(ben, ben.button("Open link").dblclick, "ben's account")
    ben.questions.get_by_label("Code").fill(code)
    ben.button("Answer").click()

    for tab in (ben, ana):
        expect(row(tab, TITLE)).to_contain_text("Paid")
        assert tab.axe() == []
        expect(tab.problems).to_be_hidden()
    assert ana.frame.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert len(ben.calls("approve")) == 1
    ben.until(lambda: any("ben's" in line for line in payments()))
    assert [line for line in payments() if "ben's" in line] == ["Paid 1999 cents from ben's account to ana"]


def test_under_a_host_that_cannot_ask_the_view_connects_the_bank_and_shows_the_cap(preview_of, dev, payments):
    team = {"claims": {"org_id": "globex"}, "host": "chatgpt", "opaqueOrigin": True}
    dan = preview_of(dev).open("show_expenses", user="dan", **team)
    for title in ("Flights", "Hotel"):
        submit(dan, title, "3000")
    eve = preview_of(dev).open("show_expenses", user="eve", groups=["approvers"], width=320, theme="dark", **team)

    row(eve, "Flights").get_by_role("button", name="Approve and pay").click()
    code = code_from_the_bank(eve, eve.view.get_by_role("button", name="Open the bank").click, "eve's account")
    eve.view.get_by_label("Code").fill(code)
    eve.view.get_by_label("Code").press("Enter")
    expect(eve.view.get_by_label("Code")).to_be_hidden()
    row(eve, "Flights").get_by_role("button", name="Approve and pay").click()
    expect(row(eve, "Flights")).to_contain_text("Paid")

    row(eve, "Hotel").get_by_role("button", name="Approve and pay").click()
    expect(row(eve, "Hotel").get_by_role("alert")).to_have_text(re.compile("Only 200,000 left"))
    assert eve.axe() == []


def test_what_is_typed_while_a_receipt_uploads_does_not_change_the_expense(preview_of, dev):
    tab = preview_of(dev).open("show_expenses", user="fay", claims={"org_id": "initech"})
    fill_in(tab, "Lunch", "12")

    tab.view.get_by_role("button", name="Submit").evaluate(
        "button => { button.click(); button.form.euros.select(); document.execCommand('insertText', false, '900'); }"
    )

    expect(row(tab, "Lunch")).to_contain_text("€12.00")
