"""The kit tries validators on made-up objects, which must leave no trace."""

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
