"""The kit tries validators on made-up objects, which must leave no trace."""

import cProfile
import itertools
from functools import cache

from pydantic import BaseModel, create_model, model_validator

from lamplit.storage import Table, Update


def from_the_table():
    return Table().write(Update("numbers", "invoice", "ADD #last :one", values={"one": 1}))["last"]


def saved(run, model, **fields):
    return run(lambda values: values.replace("key", model(**fields)).value)


def test_no_invoice_number_is_used_up_and_a_conversion_beside_it_is_still_seen(version):
    class Invoice(BaseModel):
        number: int
        euros: float

        @model_validator(mode="before")
        @classmethod
        def fill_in(cls, data):
            if "number" not in data:
                data["number"] = from_the_table()
            return data | {"euros": data["cents"] / 100} if "cents" in data else data

    run = version(Invoice)
    assert [saved(run, Invoice, euros=1).number for _ in range(2)] == [1, 2]
    assert "has converted cents" in version(create_model("Old", cents=(int, 0)))(lambda values: values.get("key"))


def test_a_validator_that_names_only_its_fields_is_not_tried(version):
    numbers = itertools.count(1)

    class Ticket(BaseModel):
        number: int
        fill_in = model_validator(mode="before")(lambda data: data if "number" in data else {"number": next(numbers)})

    run = version(Ticket)
    assert [saved(run, Ticket).number for _ in range(2)] == [1, 2]


def test_a_cache_keeps_no_answer_for_a_made_up_value_that_a_real_one_would_get(version):
    @cache
    def price_of(tier, seats):
        return seats * (99 if tier == 2 else 9)

    class Plan(BaseModel):
        tier: int
        seats: int
        price: int
        currency: str

        @model_validator(mode="before")
        @classmethod
        def fill_in(cls, data):
            return {"currency": "EUR", "price": price_of(data["tier"], data["seats"])} | data

    run = version(Plan)
    assert [saved(run, Plan, tier=tier, seats=1).price for tier in (2, 1)] == [99, 9]


def test_a_conversion_that_comes_after_a_request_is_seen_and_can_be_undone(version):
    def rate():
        return (Table().get("rates", "EUR") or {}).get("rate", 2)

    class New(BaseModel):
        euros: float

        @model_validator(mode="before")
        @classmethod
        def convert(cls, data):
            return data if "euros" in data else {"euros": rate() * data.get("pounds", 0)}

    class Old(BaseModel):
        pounds: float = 0

    class ConvertsBack(Old):
        @model_validator(mode="before")
        @classmethod
        def convert(cls, data):
            return {"pounds": 1 / rate() * data["euros"]} if "euros" in data else data

    saved(version(Old), Old, pounds=1)
    version(New)(lambda values: values.update("key", lambda it: New(euros=it.euros + 6)))
    assert "has converted pounds" in version(Old)(lambda values: values.get("key"))
    assert version(ConvertsBack)(lambda values: values.get("key")).value.pounds == 4


def test_a_validator_that_only_looks_a_price_up_does_not_pass_for_a_way_back(version):
    class Old(BaseModel):
        cents: int

        @model_validator(mode="before")
        @classmethod
        def list_price(cls, data):
            return data if "cents" in data else {"cents": (Table().get("shop", "tea") or {}).get("price", 100)}

    class New(BaseModel):
        price: float
        convert = model_validator(mode="before")(lambda it: it if "price" in it else {"price": it["cents"] / 100})

    saved(version(Old), Old, cents=250)
    version(New)(lambda values: values.update("key", lambda it: New(price=it.price + 1)))

    assert "has converted cents" in str(version(Old)(lambda values: values.get("key")))


def test_a_profiler_goes_on_after_a_trial(version):
    class Price(BaseModel):
        euros: float
        convert = model_validator(mode="before")(lambda data: {"euros": data.get("euros") or data["cents"] / 100})

    def profiled(values):
        def afterwards(): ...

        with cProfile.Profile() as profiler:
            values.put("key", Price(euros=1))
            afterwards()
        return afterwards.__code__ in [it.code for it in profiler.getstats()]

    assert version(Price)(profiled) is True
