import json
import random
import re
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import pytest
from mcp import MCPError

from lamplit import App
from lamplit_app import revenue
from lamplit_app.revenue import filters, review
from lamplit_app.revenue.sales import Line, Sales, period_of
from lamplit_app.revenue.source import Ledger
from tests.generation.support import every_month, ledger_of


def quarter_of(region, amount, year, first_month, product="Tea"):
    return [f"{year}-{month}-01,{region},{product},{amount}" for month in range(first_month, first_month + 3)]


@pytest.fixture
def year(load):
    """North grows, South falls, West vanishes and East is new."""
    load(
        *quarter_of("North", 50, 2025, 4),
        *(row for sales in (("North", 100), ("South", 80), ("West", 10)) for row in quarter_of(*sales, 2026, 1)),
        *(row for sales in (("North", 110), ("South", 60), ("East", 0.1)) for row in quarter_of(*sales, 2026, 4)),
        *quarter_of("North", -10, 2026, 4, product="Refunds"),
        *quarter_of("North", 20, 2026, 4, product="Mugs"),
        currency="EUR",
    )


def test_one_result_holds_all_that_the_dashboard_shows(year, client):
    result = client.call("get-revenue").data
    assert (result["quarter"], result["currency"], result["total"], result["sample"]) == (
        "2026-Q2",
        "EUR",
        540.3,
        False,
    )
    assert result["quarters"] == ["2026-Q2", "2026-Q1", "2025-Q2"]
    assert [(row["region"], row["revenue"]) for row in result["rows"]] == [
        ("North", 360),
        ("South", 180),
        ("East", 0.3),
    ]
    assert (result["months"][0], result["months"][-1]) == ("2025-07", "2026-06")
    assert result["rows"][0] == {
        "region": "North",
        "revenue": 360,
        "previous": 300,
        "year_before": 150,
        "trend": [*[None] * 6, 100, 100, 100, 120, 120, 120],
        "products": {"Tea": 330, "Mugs": 60, "Refunds": -30},
        "other_products": None,
    }
    assert (result["all_regions"]["previous"], result["all_regions"]["year_before"]) == (570, 150)
    assert [(row["region"], row["revenue"], row["previous"]) for row in result["other_rows"]] == [("West", 0, 30)]


def test_the_text_alone_says_which_regions_fell_or_vanished(year, client):
    text = client.call("get-revenue").text
    assert "Revenue for 2026-Q2 across 3 regions: 540.30 EUR." in text
    assert "Fell since 2026-Q1: South -60.00 (-25.0%); West -30.00 (-100.0%), no revenue now." in text
    assert "Rose: North +60.00 (+20.0%); East +0.30, new." in text
    assert "partly" not in text


def test_a_small_region_that_vanished_is_named_beside_larger_falls(load, client):
    load("2026-01-01,Tiny,,1", *(f"2026-0{month}-01,R{n},,{900 // month}" for n in range(12) for month in (1, 4)))
    text = client.call("get-revenue").text
    assert all(f"R{n} -675.00" in text for n in range(12))
    assert "Also no revenue now: Tiny." in text


def test_a_region_narrows_the_answer_and_the_view_still_gets_the_rest(year, client):
    result = client.call("get-revenue", quarter="q1 2026", region=" south ")
    assert (result.data["region"], result.data["total"], len(result.data["rows"])) == ("South", 240, 1)
    assert [row["region"] for row in result.data["other_rows"]] == ["North", "West"]
    assert result.data["all_regions"]["previous"] is None
    assert "2026-Q1 in South: 240.00 EUR" in result.text


def test_several_regions_are_added_up_for_the_view_and_the_model(year, client):
    result = client.call("get-revenue", region="north", regions=["WEST", "South", "North", ""])
    data = result.data
    assert (data["region"], data["regions"], data["total"]) == (None, ["North", "West", "South"], 540)
    assert (data["selection"]["previous"], data["selection"]["products"]["Tea"]) == (570, 510)
    assert "2026-Q2 in 3 regions together (North; West; South): 540.00 EUR" in result.text
    assert "East" not in result.text


def test_a_product_that_is_small_in_each_region_and_largest_in_their_sum_is_found(load, client):
    own = (f"2026-04-01,{region},{region}{n},100" for region in "ABC" for n in range(12))
    load(*own, *(f"2026-04-01,{region},Everywhere,60" for region in "ABC"))
    selection = client.call("get-revenue", regions=["A", "B"]).data["selection"]
    assert next(iter(selection["products"].items())) == ("Everywhere", 120)
    assert sum(selection["products"].values()) + selection["other_products"] == 2520


def test_a_region_that_is_respelled_is_still_compared_with_itself(serve):
    rows = [*every_month("2026-Q1", {"Iberia": 1}), *every_month("2026-Q2", {"IBERIA": 2})]
    app = App("warehouse")
    revenue.register(app, ledger_of(rows))
    result = serve(app).call("get-revenue", region="Iberia").data
    assert [(row["region"], row["revenue"], row["previous"]) for row in result["rows"]] == [("IBERIA", 6, 3)]
    assert result["other_rows"] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"quarter": "2024-Q1"}, "no revenue for 2024-Q1. Quarters with data: 2026-Q2, 2026-Q1"),
        ({"quarter": "spring"}, "'spring' is not a quarter"),
        ({"region": "Nrth"}, "closest names are: North"),
    ],
)
def test_an_unknown_quarter_or_region_is_answered_with_the_known_ones(year, client, arguments, words):
    result = client.call("get-revenue", arguments)
    assert result.is_error
    assert words in result.text


def test_a_stack_with_no_data_says_how_to_load_some_and_shows_no_samples(client):
    result = client.call("get-revenue")
    assert (result.data["quarter"], result.data["rows"], result.data["sample"]) == (None, [], False)
    assert "lamplit-revenue load" in result.text


def test_samples_are_labelled(app, client):
    app.dev_setup[0]()
    result = client.call("get-revenue")
    assert result.data["sample"]
    assert result.text.startswith("Sample data")
    assert json.loads(client.read("revenue://quarters/2026-Q2").text)["sample"]


def test_a_partly_covered_quarter_is_flagged(year, load, client):
    load("2026-07-09,North,Tea,5")
    result = client.call("get-revenue")
    assert (result.data["period"]["partial"], result.data["previous_period"]["partial"]) == (True, False)
    assert "2026-Q3 is only partly covered (2026-07-09 to 2026-07-09)" in result.text


DAYS = [date(2026, 4, 1) + timedelta(days) for days in range(91)]


@pytest.mark.parametrize(
    ("days", "partial"),
    [
        (DAYS[2:-3], False),
        (DAYS[::7], False),
        ([day for day in DAYS if day.day == 1], False),
        ([day for day in DAYS if (day + timedelta(1)).day == 1], False),
        (DAYS[:-10], True),
        (DAYS[10:], True),
        ([day for day in DAYS if day.month != 5], True),
    ],
)
def test_a_quarter_is_partial_when_it_lacks_a_month_or_stops_short_of_its_own_rhythm(days, partial):
    assert period_of("2026-Q2", days).partial == partial


def test_500_regions_and_many_products_take_two_calls_and_fit_in_a_hosts_result(load, client):
    chance = random.Random(3)
    months = [f"{year}-{month}" for year in (2025, 2026) for month in range(1, 13)][-15:]
    load(
        *(
            f"{month}-01,Region {region},Product {chance.randrange(3000)},{chance.randrange(10**7) / 100}"
            for month in months
            for region in range(500)
            for _ in range(5)
        )
    )
    with client.aws_calls() as calls:
        result = client.call("get-revenue")
    assert calls == ["dynamodb:GetItem", "dynamodb:BatchGetItem"]
    assert len(result.data["rows"]) == 500
    assert len(json.dumps(result.data, separators=(",", ":"))) < 140_000
    assert len(result.text) < 1200
    for row in [*result.data["rows"], result.data["all_regions"]]:
        assert sum(row["products"].values()) + row["other_products"] == pytest.approx(row["revenue"])


def test_a_filter_sets_its_view_and_a_named_one_is_kept_for_that_user_alone(year, client):
    view = client.call("get-revenue").data["viewUUID"]
    client.call("save-view-state", viewUUID=view, state={"quarter": "2026-Q1"}, version=0)
    assert client.call("save-dashboard-filter", viewId=view, region="South").data["version"] > 1
    state = client.call("get-view-state", viewUUID=view).data["state"]
    assert (state["region"], state["quarter"]) == ("South", "2026-Q1")

    client.call("save-dashboard-filter", viewId=view, region="South", name="mine")
    client.call("save-dashboard-filter", viewId=view, region=None, name=" Mine ")
    assert client.call("list-saved-filters").data["filters"] == [{"name": "Mine", "region": None}]
    assert client.as_user("bob").call("delete-saved-filter", name="Mine").data == {"deleted": False}
    assert len(client.call("list-saved-filters").data["filters"]) == 1
    with client.aws_calls() as calls:
        assert client.call("delete-saved-filter", name="MINE").data == {"deleted": True}
    assert len(calls) == 1
    assert client.call("list-saved-filters").data == {"filters": [], "next_cursor": None}


def test_filters_come_in_pages_by_name(client, monkeypatch):
    monkeypatch.setattr(filters, "FILTERS_PER_PAGE", 2)
    view = client.call("get-revenue").data["viewUUID"]
    for name in "cAb":
        client.call("save-dashboard-filter", viewId=view, region="North", name=name)
    first = client.call("list-saved-filters").data
    second = client.call("list-saved-filters", cursor=first["next_cursor"]).data
    assert [each["name"] for each in first["filters"] + second["filters"]] == ["A", "b", "c"]
    assert second["next_cursor"] is None


def test_a_filter_that_is_refused_changes_nothing(client):
    view = client.call("get-revenue").data["viewUUID"]
    client.call("save-dashboard-filter", viewId=view, region="North", name="First")
    for name in (" ", "\u200b", "x" * 81):
        refused = client.call("save-dashboard-filter", viewId=view, region="South", name=name)
        assert refused.text.startswith("Give the filter a name of 1 to 80 characters.")
    assert client.call("save-dashboard-filter", viewId="nonsense", region="South", name="First").is_error
    assert client.call("get-view-state", viewUUID=view).data["state"]["region"] == "North"
    assert client.call("list-saved-filters").data["filters"] == [{"name": "First", "region": "North"}]


def test_tools_say_who_sees_them_and_what_they_change(client):
    described = {
        name: ((tool.meta or {}).get("ui", {}).get("visibility"), tool.annotations.read_only_hint)
        for name, tool in client.as_user("root", groups=["admin"]).tools().items()
        if "view-state" not in name and not re.search("job|upload", name)
    }
    assert described == {
        "get-revenue": (None, True),
        "get-revenue-version": (["app"], True),
        "set-fiscal-year": (["app"], False),
        "read-sales-file": (None, False),
        "publish-revenue": (None, False),
        "get-last-revenue-load": (None, True),
        "undo-revenue-load": (None, False),
        "list-saved-filters": (None, True),
        "save-dashboard-filter": (["app"], False),
        "delete-saved-filter": (["app"], False),
    }


def test_the_resource_has_every_line_or_says_where_to_get_them(year, client, monkeypatch):
    figures = json.loads(client.read("revenue://quarters/2026-Q2").text)
    assert (figures["total"], figures["regions"]["South"]["revenue"], len(figures["lines"])) == (540.3, 180, 15)
    assert {"month": "2026-05", "region": "North", "product": "Mugs", "amount": 20} in figures["lines"]
    monkeypatch.setattr(review, "MAX_LINES", 14)
    assert "generate_report" in json.loads(client.read("revenue://quarters/2026-Q2").text)["note"]
    with pytest.raises(MCPError, match="Quarters with data"):
        client.read("revenue://quarters/1999-Q1")


def test_the_review_prompt_carries_the_figures(year, client):
    text = client.prompt("quarterly-review", quarter="2026-Q1", region="west").messages[0].content.text
    assert "2026-Q1 in West: 30.00 EUR" in text
    assert "revenue://quarters/2026-Q1" in text
    with pytest.raises(MCPError, match="Quarters with data"):
        client.prompt("quarterly-review", quarter="1999-Q1")


def test_quarters_and_regions_are_completed(year, client):
    def complete(ref, name, value, **known):
        params = {"ref": ref, "argument": {"name": name, "value": value}, "context": {"arguments": known}}
        return client.request("completion/complete", params)["completion"]["values"]

    prompt = {"type": "ref/prompt", "name": "quarterly-review"}
    assert complete(prompt, "quarter", "q2") == ["2026-Q2", "2025-Q2"]
    assert complete(prompt, "region", "st") == ["East"]
    assert complete(prompt, "region", "st", quarter="2026-Q1") == ["West"]
    assert complete({"type": "ref/resource", "uri": "revenue://quarters/{quarter}"}, "quarter", "2025") == ["2025-Q2"]


def test_another_source_needs_only_quarters_and_sales(serve):
    class Warehouse(Ledger):
        quarters = ("2026-Q2",)

        def sales(self, quarter):
            return Sales([Line("2026-04", "North", "", Decimal("0.1"))] * 3, [date(2026, 4, 1)])

    app = App("warehouse")
    revenue.register(app, Warehouse)
    assert serve(app).call("get-revenue").data["total"] == 0.3
    assert app.dev_setup == []


def test_the_server_starts_without_the_loader():
    listing = "import sys, lamplit_app.app; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", listing], check=True, capture_output=True, text=True).stdout.split()
    assert "lamplit_app.revenue.store" in modules
    assert not {"numpy", "python_calamine", "lamplit_app.revenue.loading.reader"} & set(modules)
