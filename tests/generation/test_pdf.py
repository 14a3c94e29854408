import io
import re
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import pypdf
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given, settings
from hypothesis import strategies as st

from lamplit_app.generation.reports.pdf import document, numbers
from lamplit_app.generation.reports.report import Report
from tests.generation.support import every_month, ledger_of, report


def pages(content):
    return pypdf.PdfReader(io.BytesIO(content), strict=True).pages


def text_of(content):
    return "\n".join(page.extract_text() for page in pages(content))


def render(rows, region=None, **options):
    with TemporaryDirectory() as scratch:
        return document.render(Report(ledger_of(rows, **options)(), "2026-Q2", [region]), Path(scratch))


def heading_glyphs(name):
    """A region's name as the page's heading draws it, from left to right: (glyph code, the text it stands for)."""
    page = pages(render(every_month("2026-Q2", {name: 1}), name).content)[0]
    glyphs, font, size = [], None, None
    for operands, operator in page.get_contents().operations:
        if operator == b"Tf":
            font, size = page["/Resources"]["/Font"][operands[0]], operands[1]
        elif operator in (b"Tj", b"TJ") and size == 13:
            table = font["/ToUnicode"].get_data().decode().partition("beginbfchar")[2]
            meanings = {
                code: bytes.fromhex(text).decode("utf-16-be") for code, text in re.findall(r"<(\w+)> <(\w+)>", table)
            }
            for string in operands[0] if operator == b"TJ" else operands:
                codes = re.findall("....", getattr(string, "original_bytes", b"").hex().upper())
                glyphs += [(code, meanings[code]) for code in codes if code in meanings]
    return glyphs


def test_the_report_has_its_figures_as_text_and_its_charts_as_vectors(generating):
    rows = [
        *every_month("2026-Q1", {"North": "1000", "South": "500"}, "Tea"),
        *every_month("2026-Q2", {"North": "1250.05", "South": "-100"}, "Tea"),
    ]
    result, content = report(generating(ledger_of(rows)), "pdf")
    text = text_of(content)
    assert (result["content_type"], "warnings" in result) == ("application/pdf", False)
    for words in (
        "Revenue, Q2 2026",
        "1 April to 30 June 2026 · Amounts in USD",
        "North 3,750.15 108.7% 3,000.00 +25.0%",
        "South -300.00 -8.7% 1,500.00 -120.0%",
        "Total 3,450.15 100.0% 4,500.00 -23.3%",
        "No data for Q2 2025",
        "May 2026 1,150.05",
    ):
        assert words in text
    assert "Sample" not in text
    assert not any(page.images for page in pages(content))


def test_a_small_fall_is_printed_as_a_fall():
    text = text_of(
        render([*every_month("2026-Q1", {"North": 100_000}), *every_month("2026-Q2", {"North": 99_999})]).content
    )
    assert "300,000 -<0.1%" in text
    assert "+0.0%" not in text


def test_a_region_that_fell_to_zero_gets_a_report_that_says_so():
    rows = [*every_month("2026-Q1", {"North": 1, "Closed": "2.50"}), *every_month("2026-Q2", {"North": 1})]
    text = text_of(render(rows, "Closed").content)
    assert all(words in text for words in ("Closed", "-100.0%", "From 7.50"))


def test_cents_are_printed_where_only_a_month_or_an_earlier_quarter_has_them():
    months = [("2026-04", "North", "", "100.50"), ("2026-05", "North", "", "200.50")]
    earlier = [*every_month("2026-Q1", {"North": "0.50", "South": "1.50"}), *every_month("2026-Q2", {"North": 1})]

    assert "April 2026 100.50" in text_of(render(months).content)
    assert "1.50 +100.0%" in text_of(render(earlier).content)


def test_bars_are_to_scale_and_a_loss_points_the_other_way():
    page = pages(render([("2026-04", "North", "", 300), ("2026-04", "South", "", -100)]).content)[0]
    boxes = [[float(each) for each in operands] for operands, name in page.get_contents().operations if name == b"re"]
    gain, loss = [(x, width) for x, _, width, height in boxes if -10 < height < -9]
    assert gain[1] == pytest.approx(3 * loss[1], abs=0.05)
    assert loss[0] + loss[1] == pytest.approx(gain[0], abs=0.05)


def test_arabic_letters_take_their_joined_forms():
    initial, medial, final, alone = (code for code, text in reversed(heading_glyphs("ععع ع")) if text != " ")
    assert len({initial, medial, final, alone}) == 4


@pytest.mark.parametrize(
    ("name", "left_to_right"),
    [
        ("عمر", ["ر", "م", "ع"]),
        ("عمر 12", ["12 ", "ر", "م", "ع"]),
        ("Zone 3 عمر", ["Zone 3 ", "ر", "م", "ع"]),
        ("عمر Hub حد", ["د", "ح", " Hub ", "ر", "م", "ع"]),
        ("אבג 5", ["5 ", "ג", "ב", "א"]),
    ],
)
def test_right_to_left_and_mixed_names_are_drawn_in_reading_order(name, left_to_right):
    assert "".join(text for _, text in heading_glyphs(name)) == "".join(left_to_right)


@pytest.mark.parametrize("name", ["Αθήνα", "Москва", "თბილისი", "Hồ Chí Minh", "กรุงเทพ", "{nb} **x** [a](b) (\\"])
def test_other_scripts_and_the_pdf_librarys_own_markup_are_printed_as_they_are(name):
    content, warnings = render(every_month("2026-Q2", {name: 1}))
    assert (f"{name} 3" in text_of(content), warnings) == (True, ())


@pytest.mark.parametrize("name", ["मध्य प्रदेश", "North ★"])
def test_conjuncts_and_symbols_are_drawn_with_glyphs_that_stand_for_the_name(name):
    """Text extractors misread these, so this looks at the glyphs."""
    assert "".join(text for _, text in heading_glyphs(name)) == name


def test_a_name_that_the_fonts_lack_is_spelled_out_and_flagged_in_the_file_and_the_result(generating):
    result, content = report(generating(ledger_of(every_month("2026-Q2", {"東京 East": 2, "\u200d": 1}))), "pdf")
    assert result["warnings"][0].startswith("One name has characters that the PDF's fonts lack")
    for words in ("[U+6771][U+4EAC] East 6", "(blank name) 3", "One name has characters"):
        assert words in text_of(content)


def test_fonts_in_the_configured_folder_fill_the_gap(generating, tmp_path):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    font, glyph = FontBuilder(1000), pen.glyph()
    font.setupGlyphOrder([".notdef", "east"])
    font.setupCharacterMap({ord("東"): "east"})
    font.setupGlyf({".notdef": glyph, "east": glyph})
    font.setupHorizontalMetrics({".notdef": (1000, 100), "east": (1000, 100)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "East", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(tmp_path / "East.ttf")
    client = generating(ledger_of(every_month("2026-Q2", {"東 1": 2})), REPORT_FONTS=str(tmp_path))
    result, content = report(client, "pdf")
    assert ("warnings" in result, "東 1" in text_of(content)) == (False, True)


def test_five_hundred_regions_are_all_listed_and_every_page_is_numbered_and_labelled():
    rows = every_month("2026-Q2", {f"Store {number}": number - 50 for number in range(500)})
    texts = [page.extract_text() for page in pages(render(rows, sample=True).content)]
    listed = re.findall(r"^Store (\d+) (-?[\d,]+) -?[\d.]+%$", "\n".join(texts), re.MULTILINE)
    assert listed == [(str(number), f"{3 * (number - 50):,}") for number in reversed(range(500))]
    for number, text in enumerate(texts, 1):
        assert f"Page {number} of {len(texts)}" in text
        assert "Sample data" in text


def test_products_past_the_hundredth_are_summed_and_a_large_loss_is_not_among_them():
    rows = [("2026-04", "North", f"Item {number}", 1) for number in range(150)] + [("2026-04", "North", "Refunds", -9)]
    text = text_of(render(rows).content)
    assert all(words in text for words in ("Refunds -9 ", "51 other products 51 ", "Total 141 "))


def test_a_long_name_is_cut_in_a_chart_and_whole_in_the_table():
    name = " ".join(f"district{number}" for number in range(19))
    text = " ".join(text_of(render(every_month("2026-Q2", {name: 2, "North": 1})).content).split())
    assert name in text
    assert re.search(r"district0 district1[\w ]*…", text)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["2025-05", "2026-01", "2026-02", "2026-03", "2026-04", "2026-05", "2026-06"]),
            st.text(max_size=200) | st.text("ab ع(1)\u200c\u064e\u00ad", max_size=200),
            st.text(max_size=20),
            st.just(0) | st.decimals(-(10**15), 10**15, places=4),
        ),
        max_size=12,
    )
)
def test_any_names_and_amounts_make_a_readable_file(rows):
    assert "Total" in text_of(render([*rows, ("2026-04", "North", "", 0)]).content)


@pytest.mark.parametrize(
    ("value", "compact", "full"),
    [
        ("0", "0", "0.00"),
        ("-0.001", "-0.00100", "0.00"),
        ("0.125", "0.125", "0.13"),
        ("999.5", "1.00K", "999.50"),
        ("-1245000", "-1.25M", "-1,245,000.00"),
        ("999999999", "1.00B", "999,999,999.00"),
        ("2E+15", "2,000T", "2,000,000,000,000,000.00"),
    ],
)
def test_numbers_round_as_a_spreadsheet_does(value, compact, full):
    assert (numbers.compact(Decimal(value)), numbers.amount(Decimal(value), 2)) == (compact, full)
