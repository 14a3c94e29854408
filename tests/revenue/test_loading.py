"""What a load does to the stored data."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from lamplit import aws, clock
from lamplit.storage import Delete, Put, Table
from lamplit_app.revenue.loading.loader import prepare
from lamplit_app.revenue.loading.publish import Books, Outdated
from lamplit_app.revenue.loading.questions import LoadError
from lamplit_app.revenue.store import Manifest, StoredLedger, set_fiscal_start
from lamplit_app.revenue.summary import summarise

HEADER = "date,region,product,amount\n"
SPRING = ["2026-04-03,North,Tea,0.1", "2026-04-04,North,Tea,0.2", "2026-05-01,South,Tea,5", "2026-07-01,North,,7"]


def stored(ledger=None):
    ledger = ledger or StoredLedger(Table())
    return {line[:3]: line.amount for quarter in ledger.quarters for line in ledger.sales(quarter).lines}


def left_over():
    """Items that will stay in the table although the manifest does not lead to them."""
    needed, undo = {("revenue", name) for name in ("manifest", "undo", "answers")}, Table().get("revenue", "undo")
    manifests = [Manifest.read(Table()), *([Manifest.of(undo)] if undo else [])]
    for edition in (edition for manifest in manifests for edition in manifest.editions.values()):
        needed |= {("revenue", f"edition#{edition.id}"), *edition.keys("summary"), *edition.keys("lines")}
    pages = aws.client("dynamodb").get_paginator("scan").paginate(TableName=Table().name)
    items = [item for page in pages for item in page["Items"] if "expires_at" not in item]
    return {(item["pk"]["S"], item["sk"]["S"]) for item in items} - needed


class Interrupted(Table):
    """Runs `interruption` just before its nth write."""

    def __init__(self, nth, interruption):
        super().__init__()
        self.writes, self._nth, self._interruption = 0, nth, interruption

    def write(self, write):
        self._count()
        return super().write(write)

    def transact(self, *writes):
        self._count()
        super().transact(*writes)

    def _count(self):
        self.writes += 1
        if self.writes == self._nth:
            self._interruption()


def crash():
    raise KeyboardInterrupt


def test_sums_are_exact(load):
    load(*SPRING, "2026-07-02,North,,900719925474099.13")
    assert stored()["2026-04", "North", "Tea"] == Decimal("0.3")
    assert stored()["2026-07", "North", ""] == Decimal("900719925474106.13")


def test_a_load_replaces_its_months_and_leaves_the_others(load):
    load(*SPRING)
    outcome = load("2026-05-01,South,Mugs,6.125", "2026-06-01,East,,1.00")
    assert stored() == {
        ("2026-04", "North", "Tea"): Decimal("0.3"),
        ("2026-05", "South", "Mugs"): Decimal("6.125"),
        ("2026-06", "East", ""): 1,
        ("2026-07", "North", ""): 7,
    }
    assert outcome.quarters == [("2026-Q2", Decimal("5.3"), Decimal("7.425"), False)]


def test_loading_the_same_sales_again_writes_nothing(load):
    load(*SPRING)
    for rows in (SPRING[::-1], SPRING[2:]):
        assert load(*rows, table=Interrupted(1, crash)).id is None


@pytest.mark.parametrize(
    ("rows", "lost"),
    [(["2026-05-01,East,Tea,5"], "2026-05, regions: South"), (["2026-04-04,North,Tea,1"], "2026-04, days: 2026-04-03")],
)
def test_dropping_stored_regions_or_days_needs_replace(load, rows, lost):
    load(*SPRING)
    before = stored()
    with pytest.raises(LoadError, match=f"(?s){lost}.*--replace"):
        load(*rows)
    assert stored() == before
    assert lost in "".join(load(*rows, replace=True).notes)
    assert stored() != before


def test_a_later_file_takes_the_stored_spelling_of_a_name(load):
    load(*SPRING)
    load("2026-06-01,NORTH,TEA,1")
    assert stored()["2026-06", "North", "Tea"] == 1


def test_currencies_are_never_mixed(load):
    load(*SPRING, currency="CAD")
    assert load("2026-08-01,North,,$1").currency == "CAD"
    assert load("2026-09-01,North,,1").currency == "CAD"
    with pytest.raises(LoadError, match="in CAD and this file is in EUR"):
        load("2026-09-01,North,,€1", replace=True)
    assert load(*SPRING, "2026-08-01,North,,€1", "2026-09-01,North,,1", replace=True).currency == "EUR"


def test_a_sign_with_no_usual_meaning_needs_the_currency_named(load):
    with pytest.raises(LoadError, match=r"(?s)--currency CNY.*--currency JPY"):
        load("2026-04-01,North,,¥100")


def test_the_first_real_load_removes_the_samples_for_good(load, app):
    [seed] = app.dev_setup
    seed()
    assert StoredLedger(Table()).sample
    Books(Table()).undo(load("2026-04-01,North,,4").id)
    assert stored() == {}
    load("2026-04-01,North,,5")
    seed()
    ledger = StoredLedger(Table())
    assert (ledger.sample, ledger.currency, stored()) == (False, None, {("2026-04", "North", ""): 5})
    assert left_over() == set()


def test_a_load_may_exceed_what_an_item_or_a_transaction_holds(load):
    chance = random.Random(1)
    rows = [f"2026-04-01,R{n % 500},P{n // 500},{chance.randrange(10**14)}" for n in range(60_000)]
    load(*rows, *(f"{year}-{month}-01,R0,P0,1" for year in range(1990, 2020) for month in (1, 4, 7, 10)))
    ledger = StoredLedger(Table())
    assert ledger.manifest.editions["2026-Q2"].parts["lines"] > 1
    assert len(ledger.quarters) == 121
    assert ledger.sales("2026-Q2").total == sum(int(row.rpartition(",")[2]) for row in rows)
    assert ledger.summaries(["2026-Q2"])["2026-Q2"] == summarise(ledger.sales("2026-Q2"))


def test_a_crash_at_any_write_leaves_the_old_data_or_the_new_and_the_next_load_tidies_up(load, monkeypatch):
    changed = [row + "1" for row in SPRING]
    load(*changed)
    load(*SPRING)
    old, counting = stored(), Interrupted(0, crash)
    load(*changed, table=counting)
    new, seen = stored(), []
    for nth in range(1, counting.writes - 2):
        load(*SPRING)
        with pytest.raises(KeyboardInterrupt):
            load(*changed, table=Interrupted(nth, crash))
        seen.append([old, new].index(stored()))
        load(*changed)
        assert stored() == new
        monkeypatch.setattr(clock, "offset", clock.offset + 3 * 86400)
        Books(Table()).sweep()
        assert left_over() == set()
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}


@pytest.mark.parametrize("nth", range(1, 6))
def test_a_load_that_is_overtaken_at_any_write_is_refused_and_changes_nothing(load, nth):
    with pytest.raises(Outdated):
        load("2026-04-01,North,,1", table=Interrupted(nth, lambda: load("2026-05-01,South,,2")))
    assert stored() == {("2026-05", "South", ""): 2}
    assert left_over() == set()


@pytest.fixture
def books(local_stack):
    return Books(Table())


def test_a_preview_changes_nothing_until_it_is_published_and_a_double_click_loads_once(books, load):
    load(*SPRING)
    before, preview = stored(), prepare(books, (HEADER + "2026-07-01,North,,9").encode(), {})
    books.sweep()
    assert (preview.quarters, stored()) == ([("2026-Q3", 7, 9, True)], before)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(books.publish, [preview.id] * 2)) == [False, True]
    assert (stored()["2026-07", "North", ""], books.ledger().version) == (9, 2)
    assert "expires_at" not in Table().get(*books.ledger().manifest.editions["2026-Q3"].keys("lines")[0])

    load("2026-07-01,North,,11")
    assert not books.publish(preview.id)
    assert stored()["2026-07", "North", ""] == 11


def test_a_preview_that_is_never_confirmed_expires_and_leaves_nothing(books, load, monkeypatch):
    load(*SPRING)
    preview = prepare(books, (HEADER + "2026-07-01,North,,9").encode(), {})
    monkeypatch.setattr(clock, "offset", clock.offset + 3 * 86400)
    with pytest.raises(Outdated, match="expired"):
        books.publish(preview.id)
    books.sweep()
    assert left_over() == set()


def test_the_last_load_can_be_undone_once_however_much_later(books, load, monkeypatch):
    first = load(*SPRING)
    before, second = stored(), load("2026-04-01,East,,€1", "2027-01-01,East,,2", replace=True)
    set_fiscal_start(Table(), None, 2)
    monkeypatch.setattr(clock, "offset", clock.offset + 30 * 86400)
    with pytest.raises(Outdated):
        books.undo(first.id)
    assert books.last_load().id == second.id
    assert [books.undo(second.id), books.undo(second.id), books.last_load()] == [True, False, None]
    assert (stored(), books.ledger().currency, books.ledger().fiscal_start) == (before, None, 2)
    assert left_over() == set()


def test_an_undo_never_puts_back_figures_that_an_earlier_releases_command_has_retired(books, load):
    load(*SPRING)
    last = load("2026-07-01,North,,9")
    undo = Table().write(Delete("revenue", "undo"))  # That release sweeps as if there were no such item.
    books.sweep()
    Table().write(Put({name: value for name, value in undo.items() if name != "format"}))

    with pytest.raises(Outdated, match="no longer stored"):
        books.undo(last.id)
    assert stored()["2026-07", "North", ""] == 9


def test_next_months_file_needs_no_question_again_but_another_layout_or_organisation_does(books):
    def file(month, heading="Filiale"):
        rows = f"03/{month}/2026;Béja;1.200;Paid\n04/{month}/2026;;2.500;Paid\n05/{month}/2026;Sfax;7;Failed"
        return f"Datum;{heading};Umsatz;Status\n{rows}".encode("cp1252")

    choices = {"encoding": "cp1252", "column": "Filiale", "date-order": "dmy", "decimal-mark": ","}
    choices |= {"blank-region": "Online", "status": "skip"}
    answers = {}
    while not hasattr(result := prepare(books, file(4), answers), "id"):
        answers |= {question.key: choices[question.kind] for question in result.questions}
    books.publish(result.id)

    following = prepare(books, file(5), {})
    assert following.quarters[0][:3] == ("2026-Q2", 3700, 7400)
    assert sum(note.startswith("As answered before") for note in following.notes) == 5
    assert prepare(books, file(5, "Standort"), {"encoding": "cp1252"}).questions[0].kind == "column"
    assert prepare(Books(Table(), "acme"), file(5), {}).questions[0].kind == "encoding"
    books.undo(result.id)
    assert prepare(books, file(5), {}).questions[0].kind == "encoding"


def test_what_one_file_shows_settles_the_next_and_never_overrules_it(load):
    load("18/04/2026,North,,1")
    load("01/05/2026,North,,2")
    load("06/18/2026,North,,3")
    assert [month for month, *_ in stored()] == ["2026-04", "2026-05", "2026-06"]


def test_an_answer_about_lines_is_not_carried_over(load):
    load("2026-04-01,North,,1", "2026-04-01,North,,oops", skip_lines="3")
    with pytest.raises(LoadError, match="line 3"):
        load("2026-05-01,North,,1", "2026-05-01,North,,oops")


def test_a_name_that_was_a_total_is_left_out_only_while_it_adds_up(load):
    def month(number, total):
        rows = ("Alps", total), ("Tyrol", 40), ("Valais", 20), ("Malta", 17)
        return [f"2026-{number}-01,{name},,{amount}" for name, amount in rows]

    load(*month(4, 60), **{"total:alps": "total"})
    assert load(*month(5, 60)).quarters[0].after == 2 * 77
    with pytest.raises(LoadError, match="'Alps' was a total before"):
        load(*month(6, 35))


def test_each_organisation_has_its_own_revenue(load):
    for amount, organisation in enumerate([None, "acme", "Acme"], start=1):
        load(f"2026-04-01,North,,{amount}", organisation=organisation)
    acme = Books(Table(), "acme")
    acme.undo(acme.last_load().id)
    totals = [list(stored(StoredLedger(Table(), name)).values()) for name in (None, "acme", "Acme", "other")]
    assert totals == [[1], [], [3], []]


def test_a_load_in_capitals_keeps_the_stored_spelling_and_a_better_one_replaces_it(load):
    for name, shown in (("iberia", "iberia"), ("Iberia", "Iberia"), ("IBERIA", "Iberia")):
        load(f"2026-04-01,{name},,5")
        assert stored() == {("2026-04", shown, ""): 5}


def test_a_reader_that_began_before_a_load_finishes_on_the_old_data(load):
    load(*SPRING)
    before, reader = stored(), StoredLedger(Table())
    load(*(row + "1" for row in SPRING))
    assert stored(reader) == before != stored()


def test_random_loads_leave_what_replacing_months_in_a_dictionary_would(load):
    chance, expected = random.Random(7), {}
    for _ in range(25):
        sums, rows = Counter(), []
        for _ in range(chance.randint(1, 12)):
            key = f"2026-0{chance.randint(1, 7)}", chance.choice("ABC"), chance.choice(["", 'x "y"', "z"])
            amount = Decimal(chance.randint(-9999, 9999)).scaleb(-chance.randint(0, 4))
            sums[key] += amount
            rows.append(f"{key[0]}-1{chance.randrange(10)},{key[1]},{key[2]},{amount}")
        load(*rows, replace=True, decimal_mark=".")
        months = {key[0] for key in sums}
        expected = {key: amount for key, amount in expected.items() if key[0] not in months} | sums
        assert stored() == expected
    assert left_over() == set()
