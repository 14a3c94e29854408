"""JSON has no NaN, and null in its place would pass for a missing value."""

from dataclasses import dataclass
from math import inf, nan
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict

from lamplit import File


class Rate(BaseModel):
    rate: float | None = None
    extra: Any = None


class Spelled(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")
    rate: float
    note: str | None = None


class Point(BaseModel, frozen=True):
    height: float | None = None


class Survey(BaseModel):
    points: frozenset[Point]


@dataclass
class Row:
    cells: tuple[float, ...]


@pytest.mark.parametrize(
    ("result", "place"),
    [
        (nan, "value"),
        ({"rows": [Row((1.0, -inf))]}, "rows.0.cells.1"),
        ([Rate(), Rate(rate=nan)], "1.rate"),
        (Rate(extra={"deep": [inf]}), "extra.deep.0"),
        (Survey(points={Point(height=nan)}), "points.0.height"),
        ((number for number in (1.0, nan)), "1"),
        ((Rate(rate=number) for number in (1.0, nan)), "1.rate"),
        ({"rates": (Rate(rate=number) for number in (1.0, nan))}, "rates.1.rate"),
        (File(b"1", "one.txt", details={"mean": nan}), "mean"),
    ],
)
def test_a_result_with_nan_fails_the_job_and_names_the_place(app, outcome, result, place):
    app.job(name="work")(lambda: result)

    assert f"result, {place} is NaN or infinite" in outcome("work")["error"]


def test_wherever_it_stands_in_a_set(app, outcome):
    class Readings(BaseModel):
        values: set[float]

    readings = Readings(values=set())
    readings.values.update([*map(float, range(600)), inf])
    readings.values.difference_update(set(map(float, range(600))) - {64.0, 200.0})
    app.job(name="work")(lambda: readings)

    assert "is NaN or infinite" in outcome("work").get("error", "")


def test_none_the_word_and_a_model_that_spells_it_out_are_fine(app, outcome):
    app.job(name="work")(lambda: ["NaN", Rate(), Spelled(rate=nan)])

    assert outcome("work")["result"] == ["NaN", {"rate": None, "extra": None}, {"rate": "NaN", "note": None}]


def test_so_is_a_set_of_models(app, outcome):
    app.job(name="work")(lambda: Survey(points={Point()}))

    assert outcome("work").get("result") == {"points": [{"height": None}]}
