"""What colleagues have in common: filters, the fiscal year and their organisation's figures."""

import pytest

from lamplit import App
from lamplit_app import revenue
from lamplit_app.revenue import filters

MONTHS = [f"2026-{month:02}-01,North,Tea,{month}" for month in range(1, 13)]


def listed(client):
    return client.call("list-saved-filters").data["filters"]


def code_of(result):
    return result.meta["lamplit/errorCode"]


def test_a_shared_filter_is_everyones_to_use_and_its_authors_or_an_admins_to_change(client):
    bob, admin = client.as_user("bob"), client.as_user("root", groups=["admin"])
    client.call("save-dashboard-filter", name="Coast", regions=["North", "West", "NORTH"], shared=True)
    bob.call("save-dashboard-filter", name="Coast", region="South")

    shared = {"name": "Coast", "region": None, "regions": ["NORTH", "West"], "shared": True}
    assert listed(client) == listed(admin) == [shared]
    assert listed(bob) == [{"name": "Coast", "region": "South"}, shared | {"locked": True}]
    assert code_of(bob.call("save-dashboard-filter", name="coast", shared=True)) == "forbidden"
    assert code_of(bob.call("delete-saved-filter", name="coast", shared=True)) == "forbidden"
    deleted = admin.call("delete-saved-filter", name="coast", shared=True).data["filter"]
    assert deleted | {"shared": True} == shared
    assert listed(client) == []


def test_a_taken_name_can_be_refused_but_a_repeat_of_the_same_save_is_not(client):
    for _ in range(2):
        assert not client.call("save-dashboard-filter", name="Mine", region="North", replace=False).is_error

    assert code_of(client.call("save-dashboard-filter", name="MINE", region="South", replace=False)) == "name_taken"
    assert listed(client) == [{"name": "Mine", "region": "North"}]


def test_the_teams_filters_follow_the_users_own_across_pages(client, monkeypatch):
    monkeypatch.setattr(filters, "FILTERS_PER_PAGE", 1)
    for name in "abAB":
        client.call("save-dashboard-filter", name=name, shared=name.isupper())
    page = {"next_cursor": ""}
    names = []
    while page["next_cursor"] is not None:
        page = client.call("list-saved-filters", cursor=page["next_cursor"]).data
        names += [each["name"] for each in page["filters"]]
    assert names == ["a", "b", "A", "B"]


def test_an_admin_sets_the_fiscal_year_and_each_quarter_keeps_its_months(load, client):
    load(*MONTHS)
    admin = client.as_user("root", groups=["admin"])
    before = client.call("get-revenue-version").data
    assert [each.call("get-revenue").data["can_administer"] for each in (client, admin)] == [False, True]
    assert code_of(client.call("set-fiscal-year", first_month=2)) == "forbidden"
    assert admin.call("set-fiscal-year", first_month=13).text.startswith(
        "A fiscal year starts in a month from 1 to 12."
    )

    assert admin.call("set-fiscal-year", first_month=2).data == client.call("get-revenue-version").data != before
    fiscal, calendar = (client.call("get-revenue", quarter=asked) for asked in ("FY2026-27 Q2", "2026-Q2"))
    assert "Revenue for Q2 FY2026/27 (May–Jul 2026) across 1 region: 18.00." in fiscal.text
    assert "The fiscal year starts in February." in fiscal.text
    assert "Revenue for Calendar Q2 (Apr–Jun 2026) across 1 region: 15.00." in calendar.text

    admin.call("set-fiscal-year", first_month=4)
    assert client.call("get-revenue", quarter=fiscal.data["quarter"]).data["total"] == 18
    assert client.call("get-revenue", quarter="2026-Q2").data["quarter"] == "FY2026-27-Q1-Apr-Jun"


def test_looking_for_a_new_load_is_one_read(load, client):
    before = client.call("get-revenue-version").data
    load(*MONTHS)
    with client.aws_calls() as calls:
        assert client.call("get-revenue-version").data != before
    assert calls == ["dynamodb:GetItem"]


@pytest.fixture
def organisations(serve, monkeypatch):
    monkeypatch.setenv("REVENUE_ORGANISATION_CLAIM", "org")
    app = App("revenue")
    revenue.register(app, revenue.default_source(app))
    return serve(app, env={"REVENUE_ORGANISATION_CLAIM": "org"})


def test_each_organisation_has_its_own_figures_fiscal_year_and_filters(load, organisations):
    load(*MONTHS)  # Into the place that all share where there are no organisations.
    acme, globex = (organisations.as_user("ana", groups=["admin"], claims={"org": name}) for name in ("acme", "globex"))
    acme.call("set-fiscal-year", first_month=4)
    for shared in (False, True):
        acme.call("save-dashboard-filter", name="Mine", region="North", shared=shared)

    seen = [each.call("get-revenue").data for each in (acme, globex)]
    assert [(each["fiscal_start"], each["quarters"]) for each in seen] == [(4, []), (1, [])]
    assert (len(listed(acme)), listed(globex)) == (2, [])
    assert len(listed(organisations.as_user("bob", claims={"org": "acme"}))) == 1
    for tool in ("get-revenue", "get-revenue-version", "list-saved-filters"):
        assert "must name exactly one" in organisations.call(tool).text
