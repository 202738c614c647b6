"""`auto` and `boosting`: their parts against independent answers, and whole fits on awkward tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from pithead.errors import InputError
from pithead.mining.classification.auto import stripes
from pithead.mining.classification.auto.additive import fit_additive
from pithead.mining.classification.auto.examples import Examples, Features, Layout
from pithead.mining.classification.auto.forest import Growth, grow_forest
from pithead.mining.classification.auto.kernels import count_cuts_passed
from pithead.mining.classification.auto.losses import Loss

LOSSES = [
    Loss("log", 2),
    Loss("log", 3),
    *(Loss.for_numbers(name, 1, 1, 20) for name in ("squared", "poisson", "tweedie")),
]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def answers(bench, result, frame):
    return pd.DataFrame(bench.predict(result, frame.astype(object).where(frame.notna(), None).to_dict("records")))


def test_cuts_are_counted_as_numpy_counts_them(random):
    cuts = [np.sort(random.integers(300, size=size)).astype(float) for size in (0, 1, 2, 7, 8, 253)]
    values, starts = random.integers(-5, 305, (70, 6)).astype(float), np.cumsum([0, *map(len, cuts)])
    counts = count_cuts_passed(values, starts[:-1], starts[1:], np.concatenate(cuts))
    assert counts.T.tolist() == [np.searchsorted(c, v, "right").tolist() for c, v in zip(cuts, values.T, strict=True)]


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_slopes_are_the_derivatives_of_the_loss(loss, random):
    margins, truth = random.normal(0, 3, (12, loss.outputs)), random.integers(loss.classes or 5, size=12).astype(float)
    expected = approx_fprime(margins.ravel(), lambda flat: loss.total(flat.reshape(12, -1), truth), 1e-6)
    assert loss.with_slopes(margins, truth)[1].ravel() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_stored_trees_answer_as_xgboost_does(loss, random):
    values = np.column_stack([random.normal(size=(900, 2)), random.integers(20, size=900), np.ones(900)])
    values[random.random(values.shape) < 0.15] = np.nan
    truth = ((values[:, 0] > 0) + 1.0 * np.isnan(values[:, 1]) + (values[:, 2] > 9)) % (loss.classes or 9)
    rows, layout = Examples(Features(values), truth), Layout(np.array([0, 0, 20, 0]), np.zeros(0, int))
    learned, aside = rows[np.arange(700)], rows[np.arange(700, 900)]
    [line] = fit_additive(learned, layout, loss, [(1, 1, 1)])
    forest, curve = grow_forest(learned, aside, layout, loss, Growth(10, 0.3, 4, bins=32), 0, line)

    def total(rounds):
        return loss.total(line.margins(aside.features) + forest.first(rounds).margins(aside.features), aside.truth)

    assert [total(0), total(5), total(10)] == pytest.approx(curve[:, 0], rel=1e-4)
    effects = np.zeros((200, 4, loss.outputs))
    forest.add_effects(aside.features, 1.0, effects)
    assert effects.sum(axis=1) + forest.intercept == pytest.approx(forest.margins(aside.features))


def test_lines_alone_are_scikit_learns_logistic_regression(random):
    from sklearn.linear_model import LogisticRegression

    values = random.normal(size=(500, 3))
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    truth = (values @ [1, -2, 0] + random.logistic(size=500) > 1).astype(float)
    [line] = fit_additive(Examples(Features(values), truth), Layout.of_numbers(3), LOSSES[0], [(4, 1e12, 1)])
    expected = LogisticRegression(C=1 / 4, tol=1e-8).fit(values, truth).decision_function(values)
    assert line.margins(Features(values))[:, 0] == pytest.approx(expected, abs=0.02)


def test_dates_codes_words_and_gaps_are_all_used_on_later_rows(bench, random):
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.sort(random.integers(200 * 24, size=2000)), "h")
    shops, level, urgent = random.integers(150, size=2000), random.normal(size=150), random.random(2000) < 0.3
    notes = [
        f"please send order {n % 97} to us {'today' if now else 'when you can'} thanks" for n, now in enumerate(urgent)
    ]
    size = np.where(random.random(2000) < 0.2, np.nan, random.normal(size=2000))
    frame = pd.DataFrame({"at": days.astype(str), "shop_id": 7000 + shops, "note": notes, "size": size})
    sales = level[shops] + 2 * (days.day_of_week == 5) + np.cos(days.hour / 8) + urgent + 2 * np.isnan(size)
    data = bench.dataset(frame.assign(sales=sales + random.normal(0, 0.1, 2000))[:1700].to_csv(index=False))
    assert [column.type for column in data.columns[:3]] == ["date", "identifier", "text"]
    result = bench.run("auto", data, target="sales", time="at", folds=2)
    assert np.std(answers(bench, result, frame[1700:])["value"] - sales[1700:]) < 0.25
    [new] = bench.predict(result, [{"at": "2090-01-01", "shop_id": "new", "note": "zzz", "size": 1e300}])
    assert sales.min() < new["value"] < sales.max()


@pytest.mark.parametrize(
    ("name", "noise", "is_group"), [("merchant_id", 0.3, False), ("customer_id", 0.3, True), ("ticket_id", 0, True)]
)
def test_a_repeating_identifier_is_an_input_unless_it_is_an_entity(bench, random, name, noise, is_group):
    codes = random.integers(120, size=900)
    y = random.normal(size=120)[codes] + noise * random.normal(size=900)
    data = bench.dataset(pd.DataFrame({name: codes, "x": random.normal(size=900), "y": y}).to_csv(index=False))
    summary = bench.run("boosting", data, target="y", folds=2, rounds=10, learning_rate=0.5).summary
    assert summary["group"] == (name if is_group else None)
    assert summary["r2"] < 0.1 if is_group else summary["r2"] > 0.6


def test_noise_gets_no_flattering_estimate(bench, random):
    frame = pd.DataFrame(random.normal(size=(200, 10))).add_prefix("x").assign(code=random.integers(60, size=200))
    data = bench.dataset(frame.assign(y=random.normal(size=200)))
    assert -0.15 < bench.run("auto", data, target="y", as_categories=["code"]).summary["r2"] < 0.02


def test_effects_that_multiply_are_told_in_the_targets_unit(bench, random):
    frame = pd.DataFrame(random.uniform(-1, 1, (300, 2)), columns=["a", "b"])
    price = 1e12 * np.exp(2 * frame["a"] + frame["b"])
    result = bench.run("auto", bench.dataset(frame.assign(price=price)), target="price", folds=2)
    assert result.summary["loss"] == "poisson"
    found = answers(bench, result, frame[:20])
    assert found["value"].to_numpy() == pytest.approx(price[:20], rel=0.1)
    typical = found["value"] - [sum(reason["effect"] for reason in row) for row in found["reasons"]]
    assert typical.to_numpy() == pytest.approx(price.median(), rel=0.3)
    assert np.ptp(typical) < 1e-6 * price.mean()


def test_stripes_take_every_row_and_each_has_every_class(bench, random, monkeypatch):
    monkeypatch.setattr(stripes, "MOST_CELLS", 0)
    seen, read = {}, stripes.Stripes.learned

    def learned(self, space, stripe, loss):
        seen[stripe] = read(self, space, stripe, loss)
        return seen[stripe]

    monkeypatch.setattr(stripes.Stripes, "learned", learned)
    x = np.sort(random.normal(size=4400))
    data = bench.dataset(pd.DataFrame({"x": x, "y": np.where(x > 1.5, "rare", "usual")}), partition_rows=500)
    result = bench.run("boosting", data, target="y", folds=2, rounds=10, learning_rate=0.5)
    assert result.summary["members"] == len(seen) == 6
    assert np.sort(np.concatenate([rows.features.values[:, 0] for rows in seen.values()])).tolist() == x.tolist()
    assert all(len(rows) <= 1000 and len(set(rows.truth)) == 2 for rows in seen.values())
    assert result.summary["accuracy"] > 0.99


def test_a_tiny_table_with_a_class_of_one_row(bench):
    frame = pd.DataFrame({"x": [0.5 + n for n in range(13)], "y": ["a"] * 6 + ["b"] * 6 + ["c"]})
    result = bench.run("auto", bench.dataset(frame), target="y", folds=3)
    low, high = bench.predict(result, [{"x": 1}, {"x": 9}])
    assert (low["label"], high["label"]) == ("a", "b")
    assert min(low["probabilities"].values()) > 0 < low["reasons"][0]["effect"]


@pytest.mark.parametrize(("target", "message"), [("x", "no negative numbers"), ("y", "has classes")])
def test_a_loss_that_does_not_suit_the_target_is_refused(bench, random, target, message):
    data = bench.dataset(pd.DataFrame({"x": random.normal(size=40), "y": ["a", "b"] * 20}))
    with pytest.raises(InputError, match=message):
        bench.run("boosting", data, target=target, loss="tweedie")


def test_one_wild_value_does_not_flatten_its_column(bench):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"x": [999_999, *x[1:]], "y": x})
    result = bench.run("auto", bench.dataset(frame), target="y", folds=2)
    answers = [answer["value"] for answer in bench.predict(result, [{"x": -1.5}, {"x": 1.5}])]
    assert answers == pytest.approx([-1.5, 1.5], abs=0.1)
