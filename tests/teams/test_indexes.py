import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from functools import partial
from typing import Annotated, ClassVar, Literal
from uuid import UUID, uuid4
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, StringConstraints, create_model, model_validator

from lamplit import App, ConfigurationError, ToolError, aws
from lamplit.core.work import current_work
from lamplit.storage import Put, filling, search
from lamplit.storage.sort_keys import SEPARATOR, sortable

Status = StrEnum("Status", ["open", "approved", "paid"])
Priority = IntEnum("Priority", {"low": -1, "usual": 2, "high": 10})


class Expense(BaseModel):
    status: Status = Status.open
    day: date = date(2027, 1, 1)
    amount: Decimal = Decimal(0)
    who: str | None = None
    note: str = ""


INDEXES = {"by_status": ("status", "day"), "by_amount": ("amount",), "by_who": ("who", "amount")}


def expenses(indexes=INDEXES, model=Expense):
    return App("x").collection("expenses", model, shared_by="org_id", indexes=indexes)


def keys(values, *query, **options):
    """Every page of a query."""
    found, cursor = values.find(*query, **options)
    while cursor:
        page, cursor = values.find(*query, **options, cursor=cursor)
        assert page
        found += page
    return [saved.key for saved in found]


ZONES = st.sampled_from([UTC, timezone(timedelta(hours=14)), timezone(timedelta(hours=-9, minutes=-30))])


@pytest.mark.parametrize(
    "values",
    [
        st.text() | st.text("\0\1\2\3a"),
        st.integers() | st.decimals(allow_nan=False),
        st.floats(allow_nan=False),
        st.dates(),
        st.datetimes(timezones=ZONES),
        st.timedeltas(),
        st.uuids(),
        st.sampled_from(Priority),
    ],
)
@given(st.data())
@settings(derandomize=True, database=None, deadline=None)
def test_the_text_of_a_field_sorts_as_its_value_does_whatever_follows_it(values, data):
    first, second = data.draw(values), data.draw(values)
    assert (sortable(first) == sortable(second)) == (first == second)
    if first < second:
        assert (sortable(first) + SEPARATOR + "\U0010ffff").encode() < (sortable(second) + SEPARATOR).encode()


@pytest.mark.parametrize("seed", range(3))
def test_find_agrees_with_a_sorted_list_after_any_writes(signed_in, seed):
    draw, values, truth = random.Random(seed), expenses(), {}
    choices = {
        "status": list(Status),
        "day": [date(2026, 12, 31) + timedelta(days) for days in (-400, 0, 1, 9, 10)],
        "amount": [Decimal(text) for text in ("-100", "-9.5", "-9.45", "0", "0.10", "9", "10", "1E+3")],
        "who": [None, "", "Ana", "Ana B", "ana", "Émile", "a#b"],
    }
    for _ in range(60):
        key, value = f"k{draw.randrange(25)}", Expense(**{name: draw.choice(it) for name, it in choices.items()})
        match draw.randrange(5):
            case 0:
                assert values.delete(key) == bool(truth.pop(key, None))
            case 1:
                truth[key] = values.replace(key, value).value
            case 2:
                truth[key] = values.update(
                    key, lambda old, new=value: (old or new).model_copy(update={"note": "x"})
                ).value
            case _:
                truth[key] = values.put(key, value, saved.version if (saved := values.get(key)) else 0).value

        index, fields = draw.choice(list(INDEXES.items()))
        equal = {name: draw.choice(choices[name]) for name in fields[: draw.randint(0, len(fields))]}
        ranged = fields[len(equal)] if len(equal) < len(fields) else None
        start, end = (draw.choice([None, *choices[ranged]]) if ranged else None for _ in range(2))
        rows = [(key, vars(value)) for key, value in truth.items() if equal.items() <= vars(value).items()]
        if start is not None:
            rows = [(key, row) for key, row in rows if row[ranged] is not None and row[ranged] >= start]
        if end is not None:
            rows = [(key, row) for key, row in rows if row[ranged] is not None and row[ranged] <= end]
        descending = draw.random() < 0.5
        rows.sort(
            key=lambda it: ([(it[1][name] is not None, it[1][name]) for name in fields], it[0]), reverse=descending
        )
        options = {"start": start, "end": end, "descending": descending, "limit": draw.choice([3, 7, 100])}
        assert keys(values, index, *equal.values(), **options) == [key for key, _ in rows]


def test_a_page_reads_only_its_own_entries_and_values(signed_in, serve):
    values = expenses()
    for number in range(30):
        values.put(f"{number:02}", Expense(amount=number))
    read = []
    client = serve(App("x"))
    aws.client("dynamodb").meta.events.register(
        "after-call.dynamodb.Query", lambda parsed, **_: read.append(parsed["Count"])
    )
    with client.aws_calls() as calls:
        found, _ = values.find("by_amount", start=10, limit=3)
    assert [saved.key for saved in found] == ["10", "11", "12"]
    assert (calls, read) == (["dynamodb:GetItem", "dynamodb:Query", "dynamodb:BatchGetItem"], [5])

    with client.aws_calls() as calls:
        values.put("new", Expense())
        values.put("10", Expense(amount=10, note="edited"), found[0].version)
    assert calls == ["dynamodb:TransactWriteItems", "dynamodb:PutItem"]


def test_what_a_model_would_send_is_taken_for_the_fields_type(signed_in):
    class Event(BaseModel):
        kind: Literal["start", "stop"]
        at: datetime
        count: int

    events = expenses({"by_kind": ("kind", "at"), "by_count": "count"}, Event)
    for key, at, count in (("a", "2027-01-01T23:30:00Z", 2), ("b", "2027-01-02T00:30:00+02:00", 3)):
        events.put(key, Event(kind="start", at=at, count=count))
    assert keys(events, "by_kind", "start", start="2027-01-01", end="2027-01-01") == ["b", "a"]
    assert keys(events, "by_count", start=2.5) == keys(events, "by_count", "3") == ["b"]
    for query, options in ((["begin"], {}), (["start"], {"end": "soon"}), (["start"], {"cursor": "abc"})):
        with pytest.raises(ToolError, match=r"Cannot search|not a cursor"):
            events.find("by_kind", *query, **options)


def test_a_cursor_of_another_search_is_refused(signed_in):
    values = expenses()
    for key in "ab":
        values.put(key, Expense())
    _, cursor = values.find("by_status", "open", limit=1)
    for query, descending in ((["by_status", "paid"], False), (["by_amount"], False), (["by_status", "open"], True)):
        with pytest.raises(ToolError, match="not a cursor"):
            values.find(*query, descending=descending, cursor=cursor)


def test_both_times_of_the_hour_when_clocks_go_back_are_stored_and_in_order(signed_in):
    model = create_model("Timed", at=datetime)
    values = expenses({"by_time": ("at",)}, model)
    for key, minute, fold in (("later", 10, 1), ("earlier", 50, 0)):
        values.put(key, model(at=datetime(2027, 10, 31, 2, minute, fold=fold, tzinfo=ZoneInfo("Europe/Paris"))))
    assert keys(values, "by_time") == ["earlier", "later"]


def test_long_texts_and_keys_are_still_found(signed_in):
    values, long = expenses({"by_note": ("note",)}), "é" * 2000
    for key, note in (("k" * 1024, "short"), ("a", long + "a"), ("b", long + "b")):
        values.put(key, Expense(note=note))
    assert keys(values, "by_note", "short") == ["k" * 1024]
    assert keys(values, "by_note", long + "b") == keys(values, "by_note", start=long + "b") == ["b"]


def test_a_value_that_moves_between_the_two_reads_is_still_on_its_page(signed_in):
    values, moves = expenses(), [Expense(amount=9)]
    for key, amount in (("a", 1), ("b", 2)):
        values.put(key, Expense(amount=amount))

    def move(**_):
        if moves:
            values.replace("a", moves.pop())

    aws.client("dynamodb").meta.events.register("after-call.dynamodb.Query", move)
    assert keys(values, "by_amount") == ["b", "a"]


SYNONYMS = {}


def usual_word(text):
    return SYNONYMS.get(text, text)


@dataclass
class Terms:
    days: int


def invoice(how, days):
    """A model whose `due` is so many days after its `day`."""
    span, terms = timedelta(days), Terms(days)

    class Payment(BaseModel):
        @property
        def delay(self):
            return timedelta(days)

    wait = {
        "timedelta": lambda it: span,
        "settings": lambda it: timedelta(terms.days),
        "class constant": lambda it: timedelta(it.DAYS),
        "class method": lambda it: it.grace(),
        "nested property": lambda it: it.payment.delay,
    }[how]

    class Invoice(BaseModel):
        DAYS: ClassVar[int] = days
        day: date
        due: date | None = None
        payment: Payment = Payment()

        @classmethod
        def grace(cls):
            return timedelta(cls.DAYS)

        @model_validator(mode="after")
        def set_due(self):
            self.due = self.day + wait(self)
            return self

    return Invoice


class TestAnIndexOnExistingValues:
    @pytest.fixture(autouse=True)
    def existing(self, signed_in, monkeypatch):
        monkeypatch.setattr(filling, "_PAGE_VALUES", 4)
        for number in range(10):
            expenses({}).put(f"k{number}", Expense(amount=-number))

    ALL = tuple(f"k{number}" for number in reversed(range(10)))

    def test_fills_itself_and_leaves_versions_alone(self):
        before = expenses({}).list()
        assert tuple(keys(expenses(), "by_amount")) == self.ALL
        assert expenses().list() == before

    def test_says_so_until_the_worker_has_filled_it(self, serve, monkeypatch):
        monkeypatch.setattr(search, "FILLING_SECONDS", 0)
        app = App("x")
        values = app.collection("expenses", Expense, shared_by="org_id", indexes=INDEXES)
        client = serve(app)
        with pytest.raises(ToolError, match="still being filled"):
            values.find("by_amount")
        values.replace("k0", Expense(amount=-100))
        values.delete("k9")
        client.jobs.sweep()
        assert keys(values, "by_amount") == ["k0", *self.ALL[1:-1]]

    @pytest.mark.parametrize("other_indexes", [{}, {"by_day": ("day",)}])
    def test_is_filled_again_after_code_that_does_not_know_it_has_written(self, other_indexes):
        new, old = expenses(), expenses(other_indexes)
        for write, expected in (
            (lambda: old.put("added", Expense(amount=5)), ["added"]),
            (lambda: old.put("k1", Expense(amount=6), old.get("k1").version), ["added", "k1"]),
            (lambda: old.update("k2", lambda _: Expense(amount=4)), ["k2", "added", "k1"]),
            (lambda: old.delete("added"), ["k2", "k1"]),
        ):
            new.find("by_amount")
            write()
            assert keys(new, "by_amount", start=1) == expected
        items = aws.client("dynamodb").scan(TableName=App().table.name)["Items"]
        assert sum(item["pk"]["S"].startswith("index#") for item in items) == 10 * len(INDEXES)

    def test_takes_in_values_of_the_first_stored_format(self):
        table = App().table
        [pk] = {it["pk"]["S"] for it in table.client.scan(TableName=table.name)["Items"] if "value" in it}
        table.write(Put({"pk": pk, "sk": "first", "value": '{"amount": "3"}', "version": 1, "write_id": "a"}))
        assert keys(expenses(), "by_amount", 3) == ["first"]

    def test_follows_a_default_that_has_changed(self):
        for default in ("north", "south"):
            model = create_model("Placed", __base__=Expense, region=(str, default))
            assert len(keys(expenses({"by_region": ("region",)}, model), "by_region", default)) == 10

    def test_keeps_what_a_factory_gave_a_field_that_the_values_lack(self):
        model = create_model("Numbered", __base__=Expense, number=(UUID, Field(default_factory=uuid4)))
        values = expenses({"by_number": ("number",)}, model)
        found = values.find("by_number")[0]
        assert found == sorted(values.list(), key=lambda saved: saved.value.number)
        assert len(found) == 10
        expenses().update(found[0].key, lambda rolled_back: rolled_back)
        assert values.get(found[0].key).value == found[0].value

    @pytest.mark.parametrize("rule", [AfterValidator(lambda text: text.lower()), StringConstraints(to_lower=True)])
    def test_follows_a_new_rule_for_reading_its_field(self, rule):
        by_note = {"by_note": ("note",)}
        expenses(by_note).put("loud", Expense(note="TAXI"))
        assert keys(expenses(by_note), "by_note", "TAXI") == ["loud"]
        lowered = expenses(by_note, create_model("Lowered", __base__=Expense, note=(Annotated[str, rule], "")))
        assert keys(lowered, "by_note", "taxi") == keys(lowered, "by_note", "Taxi") == ["loud"]

    @pytest.mark.parametrize(
        ("before", "after"),
        [
            (str, Annotated[str, AfterValidator(str.lower)]),
            (str | None, Annotated[str, AfterValidator(lambda text: text.lower())] | None),
            (str | None, Annotated[str, StringConstraints(to_lower=True)] | None),
            (
                Annotated[str, AfterValidator(lambda text: "taxi" if text in {"cab", "car"} else text)],
                Annotated[str, AfterValidator(lambda text: "taxi" if text in {"cab", "car", "TAXI"} else text)],
            ),
        ],
        ids=["built-in", "optional validator", "optional constraint", "constant"],
    )
    def test_follows_such_a_rule_however_it_is_written(self, before, after):
        old, new = (
            expenses({"by_note": ("note",)}, create_model("Noted", __base__=Expense, note=(it, "")))
            for it in (before, after)
        )
        old.put("loud", old.filler.codec.model(note="TAXI"))
        assert keys(old, "by_note", "TAXI") == ["loud"]
        assert keys(new, "by_note", "taxi") == ["loud"]

    @pytest.mark.parametrize(
        "rule",
        [
            lambda words: lambda text: words.get(text, text),
            lambda words: partial(lambda text, words: words.get(text, text), words=words),
            lambda words: SYNONYMS.update(words) or (lambda text: usual_word(text)),
        ],
        ids=["closure", "partial", "helper and table"],
    )
    def test_follows_what_a_validator_uses(self, rule):
        expenses({}).put("cab", Expense(note="cab"))
        for word in ("car", "taxi"):
            model = create_model("Noted", note=(Annotated[str, AfterValidator(rule({"cab": word}))], ""))
            assert keys(expenses({"by_note": ("note",)}, model), "by_note", word) == ["cab"]

    @pytest.mark.parametrize("how", ["timedelta", "settings", "class constant", "class method", "nested property"])
    def test_follows_what_a_validator_reaches_through_an_object(self, how):
        for days in (30, 14):
            values = expenses({"by_due": ("due",)}, invoice(how, days))
            assert len(keys(values, "by_due", Expense().day + timedelta(days))) == 10

    def test_follows_an_alias_that_finds_its_field_under_an_older_name(self):
        expenses({}).put("old", Expense(note="taxi"))
        for alias, found in ((None, []), (AliasChoices("memo", "note"), ["old"])):
            model = create_model("Renamed", memo=(str, Field("", validation_alias=alias)))
            assert keys(expenses({"by_memo": ("memo",)}, model), "by_memo", "taxi") == found

    @pytest.mark.parametrize("query_number", [1, 2, 4])
    def test_is_whole_or_refused_when_a_deploy_comes_in_mid_query(self, query_number):
        old, new, queries = expenses({"by_amount": ("amount",)}), expenses({"amounts": ("amount",)}), []

        def deploy(**_):
            queries.append(True)
            if len(queries) == query_number:
                new.find("amounts")

        aws.client("dynamodb").meta.events.register("before-call.dynamodb.Query", deploy)
        with pytest.raises(ToolError, match="still being filled"):
            old.find("by_amount")
        assert tuple(keys(new, "amounts")) == self.ALL

    def test_tells_of_a_value_that_does_not_fit_until_it_does(self):
        expenses({}).put("odd", Expense(note="odd"))
        strict, lenient = expenses(model=create_model("Strict", __base__=Expense, note=(Literal[""], ""))), expenses()
        current_work.get().warnings = []
        assert len(keys(strict, "by_amount")) == 10
        assert "had to be left out" in current_work.get().warnings.pop()
        assert len(keys(lenient, "by_amount")) == 11
        assert current_work.get().warnings == []


class Odd(BaseModel):
    tags: list[str]
    either: int | str
    mixed: Enum("Mixed", {"a": 1, "b": "b"})
    fine: UUID | None


@pytest.mark.parametrize(
    ("indexes", "fix"),
    [
        ({"by": ("tag",)}, "has only: tags, either"),
        ({"by": ("fine", "tags")}, "cannot sort Odd.tags"),
        ({"by": ("either",)}, "cannot sort Odd.either"),
        ({"by": ("mixed",)}, "cannot sort Odd.mixed"),
        ({"by": ()}, "one or more different fields"),
        (["fine"], "names with their fields"),
        ({f"by{number}": ("fine",) for number in range(9)}, "up to 8"),
    ],
)
def test_a_bad_index_fails_at_once_with_its_fix(indexes, fix):
    with pytest.raises(ConfigurationError, match=fix):
        expenses(indexes, Odd)


def test_so_does_a_second_declaration_with_other_indexes(app):
    app.collection("expenses", Expense, indexes=INDEXES)
    with pytest.raises(ConfigurationError, match="Give both the same"):
        app.collection("expenses", Expense)


def test_a_query_that_does_not_suit_its_index_names_what_would(signed_in):
    with pytest.raises(ConfigurationError, match="It has: by_status"):
        expenses().find("by_stauts")
    with pytest.raises(ConfigurationError, match="is on amount"):
        expenses().find("by_amount", 1, start=2)
