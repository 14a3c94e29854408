"""A value comes back as it was written, or its write is refused."""

import dataclasses
from enum import StrEnum

import pytest
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    create_model,
)

from lamplit.storage.model_versions.renames import Renames
from tests.safety.stored_models import (
    Deposit,
    with_a_rename,
)


class Withdrawal(BaseModel):
    amount: int


class Fee(Withdrawal):
    pass


@dataclasses.dataclass
class Debit:
    amount: int


Colour, Fruit = StrEnum("Colour", ["orange"]), StrEnum("Fruit", ["orange"])


class Ledger(BaseModel):
    entries: list[Deposit | Withdrawal | Debit] = []
    outgoing: list[Withdrawal] = []
    label: Colour | Fruit | None = None
    loose: dict[str, object] = {}


@pytest.mark.parametrize(
    ("ledger", "place"),
    [
        (Ledger(entries=[Deposit(amount=5), Withdrawal(amount=5)]), "entries.1"),
        (Ledger(entries=[Debit(5)]), "entries.0"),
        (Ledger(outgoing=[Fee(amount=5)]), "outgoing.0"),
        (Ledger(label=Fruit.orange), "label"),
        (Ledger(loose={"last": Deposit(amount=5)}), "loose.last"),
    ],
)
def test_a_value_that_would_come_back_as_another_class_is_refused_by_name(version, ledger, place):
    assert f"Not saved: {place} would not come back" in str(version(Ledger)(lambda values: values.put("key", ledger)))


def test_a_value_that_would_come_back_with_more_in_it_is_refused(version):
    model = create_model("Folders", names=(list[str], Field(["inbox"], exclude_if=lambda names: not names)))
    assert "Not saved: names would not" in str(version(model)(lambda values: values.put("key", model(names=[]))))


def test_what_the_kit_adds_to_a_value_is_read_back_too(version, monkeypatch):
    model = with_a_rename("alias", "title", heading=(str, ""))
    monkeypatch.setattr(Renames, "under_all_names", lambda _, text: text.replace("first", "spoilt"))
    assert "Not saved: heading" in str(version(model)(lambda values: values.put("key", model(heading="first"))))


def test_an_extra_field_may_have_a_fields_older_name(version):
    model = create_model(
        "Open", __base__=with_a_rename("alias", "title", heading=(str, "")), __config__={"extra": "allow"}
    )
    value, run = model(heading="same", title="same"), version(model)
    assert run(lambda values: (values.put("key", value), values.get("key"))[1].value) == value


def test_a_dict_may_have_keys_that_only_its_model_can_write(version):
    config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    model = create_model("Seen", by_digest=dict[bytes, int], __config__=config)
    value = model(by_digest={b"\xff": 1})
    assert version(model)(lambda values: values.put("key", value, values.put("key", value).version).value) == value
