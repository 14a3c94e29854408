"""The monthly routine on the dashboard. The stack has sign-in and no samples, and each test its own organisation."""

import io
import random
from decimal import Decimal
from uuid import uuid4

import pytest
from openpyxl import Workbook
from playwright.sync_api import expect
from pypdf import PdfReader

from lamplit.testing import DevServer
from tests.browser import shared_tab

browser_flags, tabs, preview = shared_tab.browser_flags, shared_tab.tabs, shared_tab.preview
board, other = shared_tab.board, shared_tab.other

REGIONS, PRODUCTS = ["North", "South", "Coast", "صفاقس"], ["Olive oil", "Dates", "Harissa"]
JUNE = "date,region,amount (EUR)\n01/06/2026,North,100.25\n02/06/2026,,50\n03/06/2026,South,7\n"
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    for (const type of ["dragover", "drop"]) {
        const event = new DragEvent(type, {dataTransfer, bubbles: true, cancelable: true});
        document.querySelector("h1").dispatchEvent(event);
    }
}"""


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    options = {"auth": True, "env": {"REVENUE_ORGANISATION_CLAIM": "org_id"}}
    with DevServer("tests.browser.empty_app:app", data_dir=tmp_path_factory.mktemp("dev"), **options) as server:
        yield server


@pytest.fixture
def enter():
    """Opens the dashboard as a member of this test's organisation."""

    ours = uuid4().hex[:8]

    def enter(board, user, groups=("admin",), organisation=ours, **settings):
        board.preview.open("get-revenue", user=user, groups=groups, claims={"org_id": organisation}, **settings)
        board.preview.wait_for("tools/call", tool="get-view-state")

    return enter


def drop(board, name, text):
    board.preview.frame.evaluate(DROP, [name, text])


def pick(board, name, content, button="Choose a file"):
    with board.preview.page.expect_file_chooser() as chooser:
        board.button(button).press("Enter")
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def answer(board, question, choice):
    board.view.get_by_role("group", name=question).get_by_role("radio", name=choice).press("Space")


def expect_step(board, title):
    expect(board.view.get_by_role("heading", name=title)).to_be_visible()


def figures(board, panel="Load a sales file"):
    return board.panel(panel).locator("tbody td")


def sales_in(months):
    """(month, day, region, product, amount). No day is past the 12th, so no date says which part is the month."""
    chance = random.Random(months[0])
    return [
        (month, day, region, product, Decimal(chance.randint(5_000, 250_000)) / 100)
        for month in months
        for region in REGIONS
        for day, product in zip((1, 6, 12), PRODUCTS, strict=True)
    ]


def messy_workbook(sales):
    """With a title, empty rows, regions written once, amounts as text, subtotals, void sales and a budget."""
    book, headings = Workbook(), ["Invoice date", "Region", "Product", "Status", "Amount (EUR)"]
    sheet = book.active
    sheet.title = "Sales"
    for row in (["Sales ledger"], [], headings):
        sheet.append(row)
    for number, (month, day, region, product, amount) in enumerate(sales):
        date, name = f"{day:02}/{month:02}/2026", f"{region.upper()} " if month == 2 else region
        sheet.append([date, name if day == 1 else None, product, "Paid", amount if number % 4 else f"€{amount:,.2f}"])
        if (day, region) == (12, "South"):
            sheet.append([date, region, product, "Void", 999.99])
        if (day, region) == (12, REGIONS[-1]):
            sheet.append(["Subtotal", None, None, None, total(sales, [month]) + Decimal("999.99")])
            sheet.append([])
    budget = book.create_sheet("Budget")
    for row in (headings, ["01/04/2026", "North", "Dates", "Paid", 50_000]):
        budget.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def total(sales, months, regions=REGIONS, products=PRODUCTS):
    return sum(sale[4] for sale in sales if sale[0] in months and sale[2] in regions and sale[3] in products)


def test_from_an_empty_stack_through_a_messy_workbook_to_a_shared_filter_and_a_pdf(board, other, enter):
    first, second, pair = (1, 2, 3), (4, 5, 6), ["North", "South"]
    sales = sales_in(first + second)

    def written(*scope):
        return f"{total(sales, *scope):,.2f}"

    enter(other, "bob", groups=[])
    expect(other.view.get_by_text("Ask an admin")).to_be_visible()
    enter(board, "ana")
    expect_step(board, "No revenue data yet")
    pick(board, "ledger.xlsx", messy_workbook(sales))

    expect_step(board, "Questions about")
    expect(board.view.get_by_role("group")).to_have_count(4)
    expect(board.view.get_by_role("group", name="marked 'Void'").get_by_role("cell", name="999.99")).to_have_count(5)
    answer(board, "Budget", "Leave it out")
    answer(board, "has no region", "That of the row above")
    answer(board, "Which date", "6 January 2026")
    board.button("Continue").press("Enter")
    expect(board.alert).to_contain_text("Answer each question")
    expect(board.view.get_by_role("radio", name="Leave them out")).to_be_focused()
    board.preview.page.keyboard.press("Space")
    assert board.preview.axe() == []
    board.button("Continue").press("Enter")

    expect_step(board, "would change")
    expect(figures(board)).to_have_text(["no data", written(first), "no data", written(second)])
    board.button("Load these figures").press("Enter")

    expect_step(board, "Loaded")
    expect(board.summary).to_contain_text(f"€{written(second)}")
    expect(board.summary.get_by_role("term").first).to_contain_text(f"€{written(first)}")
    expect(board.summary).to_contain_text(f"€{abs(total(sales, second) - total(sales, first)):,.2f}")
    for region in REGIONS:
        expect(board.row(region).get_by_role("cell").first).to_have_text(written(second, [region]))
    for product in PRODUCTS:
        bar = board.panel("By product").get_by_role("img", name=product)
        assert written(second, REGIONS, [product]) in bar.aria_snapshot()
    trend = board.panel("By month").aria_snapshot()
    assert [month for month in first + second if written([month]) not in trend] == []

    board.select("North")
    board.add("South")
    board.save_filter("Mainland", shared=True)
    board.preview.wait_for("tools/call", tool="save-dashboard-filter")

    other.look_for_news()
    expect(other.summary).to_contain_text(f"€{written(second)}")
    other.button("Refresh").click()
    other.filters.get_by_role("button", name="Mainland").first.click()
    expect(other.summary).to_contain_text(f"€{written(second, pair)}")
    expect(other.button("Load a sales file")).to_have_count(0)
    other.button("Export").click()
    with other.preview.page.expect_download() as download:
        other.button("PDF").click()
    report = "\n".join(page.extract_text() for page in PdfReader(download.value.path()).pages)
    scopes = [(second, pair), (first, pair), *((second, [region]) for region in pair)]
    scopes += [(second, pair, [product]) for product in PRODUCTS] + [([month], pair) for month in second]
    assert [scope for scope in scopes if written(*scope) not in report] == []
    assert written(second) not in report

    july = sales_in([7])
    pick(board, "july.xlsx", messy_workbook(july))
    expect(figures(board)).to_have_text(["no data", f"{total(july, [7]):,.2f}"])
    board.button("Load these figures").click()
    expect(board.summary).to_contain_text(f"€{total(july, [7], pair):,.2f}")

    board.button("Undo the last load").click()
    expect(figures(board)).to_have_text([f"{total(july, [7]):,.2f}", "no data"])
    board.button("Yes, undo it").click()
    expect_step(board, "The load was undone")
    expect(board.summary).to_contain_text(f"€{written(second, pair)}")

    enter(other, "eve", organisation="another")
    expect_step(other, "No revenue data yet")


def test_a_load_survives_a_cancel_remounts_a_double_click_and_a_colleagues_load(board, other, enter):
    enter(board, "ana")
    held = board.hold("read-sales-file")
    drop(board, "wrong.csv", JUNE)
    board.until(lambda: held)
    board.button("Cancel").click()
    held[0].fallback()
    board.preview.wait_for("tools/call", tool="cancel_generation")
    drop(board, "letter.txt", "Dear all,")
    expect(board.alert).to_contain_text("letter.txt: ")

    drop(board, "june.csv", JUNE)
    answer(board, "Which date", "1 June 2026")
    board.view.get_by_label("Or type it").fill("Online")
    board.preview.remount()
    expect(board.view.get_by_label("Or type it")).to_have_value("Online")
    board.button("Continue").dblclick()
    expect(figures(board)).to_have_text(["no data", "157.25"])
    answer(board, "Is it complete?", "Yes")
    expect(board.button("Load these figures")).to_have_count(0)
    board.button("Continue").click()
    expect_step(board, "would change")
    expect(board.view.get_by_role("radio")).to_have_count(0)

    enter(other, "ben")
    drop(other, "may.csv", "date,region,amount (EUR)\n2026-05-31,North,1000\n")
    other.button("Load these figures").click()
    expect(other.summary).to_contain_text("€1,000.00")

    board.button("Load these figures").click()
    expect(board.alert).to_contain_text("has changed since this preview")
    board.button("Read it again").click()
    expect(figures(board)).to_have_text(["1,000.00", "1,157.25+157.25"])
    board.button("Load these figures").dblclick()
    board.preview.wait_for("tools/call", tool="publish-revenue", count=2)
    board.preview.remount()
    expect_step(board, "Loaded")
    expect(board.row("Online").get_by_role("cell").first).to_have_text("50.00")
    assert len(board.preview.calls("publish-revenue")) == 2

    other.look_for_news()
    expect(other.summary).to_contain_text("€1,157.25")
    expect(other.panel("Load a sales file")).to_contain_text("june.csv")

    board.button("Close").first.click()
    expect(board.panel("Load a sales file")).to_have_count(0)


def test_a_copy_of_the_view_shows_how_its_own_load_ended(board, other, enter):
    enter(board, "ana")
    enter(other, "ana", arguments={"viewUUID": board.id})
    drop(board, "may.csv", "date,region,amount (EUR)\n2026-05-31,North,1000\n")
    board.button("Load these figures").click()
    expect(board.summary).to_contain_text("€1,000.00")
    board.saved(3)
    drop(other, "letter.txt", "Dear all,")
    other.saved(2)

    board.select("North")
    board.saved(5)

    expect_step(board, "Loaded")


def test_the_routine_in_arabic_on_a_phone_ends_with_an_undo_to_the_empty_dashboard(board, enter):
    def fits():
        return board.view.locator("#root").evaluate("root => root.scrollWidth <= root.clientWidth")

    enter(board, "ana", locale="ar-TN", width=320, theme="dark")
    pick(board, "جوان.csv", JUNE.encode(), "اختيار ملف")
    answer(board, "أي تاريخ", "1 جوان 2026")
    answer(board, "بلا منطقة", "كما في الصف الذي فوقها")
    assert (fits(), board.preview.axe()) == (True, [])
    board.button("متابعة").press("Enter")
    expect(figures(board, "تحميل ملف مبيعات").last).to_have_text("157,25")
    expect(board.view.get_by_role("group", name="هل الشهر مكتمل؟")).to_contain_text("3 جوان 2026")
    assert (fits(), board.preview.axe()) == (True, [])
    board.button("تحميل هذه الأرقام").press("Enter")

    board.button("التراجع عن آخر تحميل").press("Enter")
    assert fits()
    board.button("نعم، تراجع").press("Enter")
    expect_step(board, "لا توجد بيانات إيرادات بعد")
