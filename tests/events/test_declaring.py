import subprocess
import sys
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from enum import StrEnum
from math import inf, nan
from typing import Annotated, Any

import pytest
from jsonschema import validate
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, RootModel, SecretStr, computed_field

from lamplit import App, ConfigurationError
from tests.events.app import Expense, make_app
from tests.events.support import SECRET, emit, error_of


def listed(client):
    return {event["name"]: event for event in client.request("events/list")["events"]}


def test_both_forms_of_the_capability_are_advertised_to_old_and_new_clients(ana):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    old = ana.using(protocol="2025-11-25")
    capabilities = ana.request("server/discover")["capabilities"]

    assert capabilities["events"] == capabilities["extensions"]["io.modelcontextprotocol/events"] == {}
    assert old.request("initialize", hello)["capabilities"]["events"] == {}
    assert listed(old) == listed(ana)


def test_an_event_is_listed_with_schemas_that_its_filters_and_payloads_fit(ana, subscribe):
    event, subscriber = listed(ana)["submitted"], subscribe(ana, "submitted")
    emit(ana, "submitted")
    ana.jobs.run()

    assert (event["description"], event["delivery"]) == ("Somebody wants their money back.", ["webhook"])
    assert list(event["inputSchema"]["properties"]) == ["category", "day", "cents"]
    validate({"category": "travel"}, event["inputSchema"])
    validate(subscriber.received[0], event["payloadSchema"])


def test_an_event_for_a_group_is_listed_only_to_its_members(ana, ben, app):
    assert listed(ben).keys() - listed(ana).keys() == {"flagged"}
    assert ("audit" in app.scopes, "approvers" in app.groups, app.claims) == (True, True, ["org_id"])


def test_only_what_the_declared_model_shows_is_sent_under_its_aliases(serve, subscribe):
    class Order(BaseModel):
        order_id: int = Field(alias="orderId")
        card: SecretStr

    class InternalOrder(Order):
        margin: float

    app = App("orders")
    placed = app.event("placed", Order, filters=["order_id"])
    app.tool(name="place")(lambda: placed.emit(InternalOrder(orderId=7, card="4242", margin=nan)))
    client = serve(app, instances=1)
    subscriber = subscribe(client, "placed", orderId=7)
    client.call("place")
    client.jobs.run()

    assert subscriber.received == [{"orderId": 7, "card": "**********"}]
    assert list(listed(client)) == ["placed"]  # It has no jobs that could finish.


class Reading(BaseModel):
    value: float = 0
    limits: set[float] = set()
    samples: Iterable[int] = ()
    details: dict[str, Any] = {}


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"value": nan}, "value is NaN or infinite"),
        ({"limits": {inf}}, "limits.0 is NaN or infinite"),
        ({"details": {"means": [1.5, nan]}}, "details.means.1 is NaN or infinite"),
        ({"samples": [1, 2]}, "samples is an iterator"),
        ({"details": {"ids": map(str, [1, 2])}}, "details.ids is an iterator"),
    ],
)
def test_a_value_that_would_not_arrive_as_it_is_is_refused(serve, fields, advice):
    app = App("meters")
    measured = app.event("measured", Reading)
    app.tool(name="measure")(lambda: measured.emit(Reading(**fields)))
    client = serve(app, instances=1)

    assert advice in client.call("measure").text
    assert client.jobs.pending() == 0


class Person(BaseModel):
    name: str


class Hiring(BaseModel):
    tags: tuple[str, ...] = ["new"]  # Pydantic does not check a default, and this one is no reason to refuse.
    people: list[Person] = []


def test_a_field_that_was_given_another_type_is_refused_since_all_of_it_would_be_sent(serve, subscribe, capsys):
    app = App("staff")
    hired = app.event("hired", Hiring)

    @app.tool()
    def hire(as_a_row: bool) -> None:
        hiring, row = Hiring(), {"name": "Ada", "salary": "private"}
        hiring.people.append(row if as_a_row else Person(**row))
        hired.emit(hiring)

    client = serve(app, instances=1)
    subscriber = subscribe(client, "hired")
    refusal, _ = client.call("hire", as_a_row=True), client.call("hire", as_a_row=False)
    client.jobs.run()

    assert [each["people"] for each in subscriber.received] == [[{"name": "Ada"}]]
    assert "people holds another type" in refusal.text
    assert "private" not in refusal.text + capsys.readouterr().out


class Basket(BaseModel):
    prices: list[Decimal] = []

    @computed_field
    def total(self) -> Decimal:
        return sum(self.prices)


class Order(BaseModel):
    shop: Annotated[HttpUrl, AfterValidator(str)]
    baskets: list[Basket]
    status: StrEnum("Status", ["open", "paid"]) = "open"
    tax_by_rate: dict[int, Decimal] = {}


def test_a_number_or_a_text_of_another_type_is_sent_since_it_hides_nothing(serve, subscribe):
    app = App("shop")
    paid = app.event("paid", Order, filters=["status"])
    order = Order(shop="https://shop.example/", baskets=[Basket()])
    app.tool(name="pay")(lambda: paid.emit(order.model_copy(update={"status": "paid", "tax_by_rate": {7: 0}})))
    client = serve(app, instances=1)
    subscriber = subscribe(client, "paid", status="paid")
    client.call("pay")
    client.jobs.run()

    baskets = [{"prices": [], "total": 0}]
    assert subscriber.received == [{"shop": order.shop, "baskets": baskets, "status": "paid", "tax_by_rate": {"7": 0}}]


@pytest.mark.parametrize(
    ("name", "model", "options", "advice"),
    [
        ("a#b", Expense, {}, "a name such as"),
        ("submitted", Expense, {}, "already an event"),
        ("job.finished", Expense, {}, "already an event"),
        ("new", dict, {}, "pydantic model"),
        ("new", RootModel[list[int]], {}, "pydantic model"),
        ("new", Expense, {"filters": "cents"}, "list of fields"),
        ("new", Expense, {"filters": ["price"]}, "list of fields"),
        ("new", Expense, {"shared_by": "nickname"}, "administrator"),
        ("new", Expense, {"max_ttl": timedelta(days=31)}, "30 days"),
    ],
)
def test_a_mistake_in_the_declaration_is_named(app, name, model, options, advice):
    with pytest.raises(ConfigurationError, match=advice):
        app.event(name, model, **options)


def test_without_sign_in_nobody_can_subscribe_and_emitting_costs_nothing(serve):
    client = serve(make_app(public=True), instances=1)
    delivery = {"url": "https://hooks.example.com", "secret": SECRET}
    refusal = error_of(client.request, "events/subscribe", {"name": "news", "delivery": delivery})
    with client.aws_calls() as calls:
        emit(client, "news")

    assert (listed(client), calls) == ({}, [])
    assert (refusal.code, "no sign-in" in refusal.message) == (-32012, True)


def test_an_app_without_events_does_not_offer_them(serve):
    client = serve(App("plain"), instances=1)
    assert "events" not in client.request("server/discover")["capabilities"]
    assert error_of(client.request, "events/list").code == -32601


def test_events_are_imported_only_by_apps_that_have_them_and_the_sender_only_on_use():
    code = """if True:
        import sys, lamplit
        app = lamplit.App("x", public=True)
        app.http_handler(), app.worker_handler()
        assert "lamplit.events" not in sys.modules
        lamplit.App("y", public=True, events=True).http_handler()
        assert "lamplit.events" in sys.modules
        assert {"standardwebhooks", "lamplit.events.network"}.isdisjoint(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True)
