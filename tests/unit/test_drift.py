import numpy as np
import pandas as pd
import pytest

from pithead.mining.tabular import EVERY_TYPE, TableParams, fit_preparation


def month(number, rows=1500):
    random = np.random.default_rng(number)
    return pd.DataFrame(
        {
            "weight": random.normal(70, 10, rows),
            "spend": random.pareto(0.8, rows),
            "refund": random.lognormal(3, 2, rows) * (random.random(rows) < 0.02),
            "mixed": random.choice([0.1, 1000], rows) * random.uniform(1, 2, rows),
            "change": random.normal(0, 1, rows),
            "year": 2020 + number + random.integers(2, size=rows),
            "at": pd.Timestamp(2020 + number, 1, 1) + pd.to_timedelta(random.integers(30, size=rows), "D"),
            "plan": random.choice(["free", "gold", "trial"], rows),
            "street": [f"street {n}" for n in random.integers(20 * rows, size=rows)],
        }
    )


def fitted(bench, frame, **params):
    params = TableParams(**{"as_categories": ["street"]} | params)
    return fit_preparation(bench.runner, bench.dataset(frame, partition_rows=600), params, types=EVERY_TYPE)


@pytest.mark.parametrize("rows", [12, 60, 1500])
def test_resampling_is_no_drift(bench, rows):
    fits = [fitted(bench, month(number, rows)) for number in range(8)]
    assert [objection for old in fits for new in fits for objection in new.drift(old)] == []


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("spend", lambda x: x * 100, "another unit"),
        ("change", lambda x: x / 12, "another unit"),
        ("weight", lambda x: x * 2.2, "another unit"),
        ("weight", lambda x: x.where(x.index < 1200, x * 1000), "another unit"),
        ("weight", lambda x: x.where(x.index < 300), "missing in 80%"),
        ("weight", lambda x: x * 0, "no longer be used"),
        ("weight", lambda x: np.where(x > 70, "heavy", "light"), "used to hold numbers"),
        ("plan", lambda x: x.str.upper(), "not seen before"),
    ],
)
def test_a_broken_export_is_named(bench, column, change, words):
    broken = month(1).assign(**{column: change(month(1)[column])})
    [objection] = fitted(bench, broken).drift(fitted(bench, month(0)))
    assert f'"{column}"' in objection
    assert words in objection


def test_gaps_count_even_when_their_rows_are_dropped(bench):
    broken = month(1).assign(weight=lambda frame: frame["weight"].where(frame.index < 300))
    [objection] = fitted(bench, broken, missing="drop").drift(fitted(bench, month(0), missing="drop"))
    assert "80% of rows were dropped" in objection


def test_choosing_fewer_columns_is_no_drift(bench):
    assert fitted(bench, month(0), columns=["street"]).drift(fitted(bench, month(0))) == []


def test_text_in_another_language_is_drift(bench):
    english, french = (
        fitted(bench, month(0).assign(plan=month(0)["plan"] + ending), as_text=["plan"])
        for ending in (" is the plan", "s est le forfait")
    )
    assert english.drift(english) == []
    assert french.drift(english) == ['Most of the common words in "plan" were not seen before.']
