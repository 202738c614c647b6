import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

from pithead.errors import InputError
from pithead.mining.patterns.rules.groups.kernels import upper_tails
from tests.support import Bench, ForgetfulRunner

ITEMS = np.array([f"i{number}" for number in range(12)])


def shop(seed=0, baskets=900, stores=("north", "south", "west")):
    """Marks of what each basket holds, where i0 brings i1 everywhere; and each basket's store, dealt at random."""
    random = np.random.default_rng(seed)
    held = random.random((baskets, len(ITEMS))) < 0.2
    held[:, 1] |= held[:, 0] & (random.random(baskets) < 0.7)
    held[:, 11] |= ~held.any(axis=1)
    return held, random.choice(stores, baskets).astype(object)


def lines(held, **columns):
    basket, item = np.nonzero(held)
    of_baskets = {name: np.asarray(values)[basket] for name, values in columns.items()}
    return pd.DataFrame({"order": [f"o{at}" for at in basket], "sku": ITEMS[item], **of_baskets})


def compare(bench, frame, partition_rows=None, **params):
    result = bench.run("rules", bench.dataset(frame, partition_rows), **{"by": "store", "min_support": 0.03} | params)
    return result, bench.arrow(result, "by_group").to_pylist()


def findings(rows):
    return {
        (row["group"], *row["antecedent"], *row["consequent"]): row["differs_in"] for row in rows if row["significant"]
    }


def planted():
    held, store = shop()
    held[:, 3] |= held[:, 2] & (store == "west")
    return held, store


def test_counts_match_brute_force_and_the_planted_rule_is_found(bench):
    held, store = planted()
    result, rows = compare(bench, lines(held, store=store).sample(frac=1, random_state=0), 400)
    assert findings(rows)["west", "i2", "i3"] == "confidence"
    assert all("i3" in key for key in findings(rows))
    for row in rows:
        left, right = (held[:, np.isin(ITEMS, row[side])].all(axis=1) for side in ("antecedent", "consequent"))
        for prefix, among in (("", store == row["group"]), ("rest_", store != row["group"])):
            both, trials = (left & right)[among].sum(), left[among].sum()
            assert (row[f"{prefix}count"], row[f"{prefix}antecedent_count"]) == (both, trials)
            assert row[f"{prefix}support"] == pytest.approx(both / among.sum())
            assert row[f"{prefix}lift"] == pytest.approx(both / trials / right[among].mean())
    assert any(getattr(section, "text", "").startswith("In west, 100% of the") for section in result.sections)


def test_the_rules_table_is_the_same_and_any_runner_gives_the_same_bits(bench, tmp_path):
    held, store = planted()
    frame = lines(held, store=store, customer=[f"c{at % 400}" for at in range(len(held))])
    result, rows = compare(bench, frame, 800)
    plain = bench.run("rules", bench.dataset(frame, 800), min_support=0.03)
    assert bench.arrow(result, "rules").equals(bench.arrow(plain, "rules"))
    assert compare(Bench(tmp_path / "other", runner=ForgetfulRunner), frame, 800)[1] == rows


def test_groups_dealt_at_random_give_no_findings(bench):
    for seed in range(8):
        held, store = shop(seed, 400, list("abcde"))
        result, _ = compare(bench, lines(held, store=store), min_confidence=0.2)
        assert result.summary["compared"] > 50 and not result.summary["differing"]


@pytest.mark.parametrize(("sold_elsewhere", "measure"), [(True, "confidence"), (False, "support")])
def test_a_rule_of_one_small_group_is_found_beside_a_tiny_one(bench, sold_elsewhere, measure):
    held, store = shop(baskets=2_000)
    held[:, 4:6] &= sold_elsewhere
    store[:30], held[:30, 4:6] = "kiosk", True
    store[30:32], held[30:32] = "van", True
    _, rows = compare(bench, lines(held, store=store), min_support=0.1)
    assert findings(rows)["kiosk", "i4", "i5"] == measure
    assert "van" not in {key[0] for key in findings(rows)}


def test_one_customers_habit_is_no_finding(bench):
    held, store = shop()
    customer = np.array([f"c{at % 500}" for at in range(len(held))], object)
    store[:150], customer[:150], held[:150, 2:4] = "west", "wholesaler", True
    frame = lines(held, store=store, customer=customer)
    assert not findings(compare(bench, frame, 500)[1])
    assert ("west", "i2", "i3") in findings(compare(bench, frame, customer="order")[1])


@pytest.mark.parametrize("form", ["one_hot", "attributes", "cell"])
def test_a_basket_a_row_and_the_group_is_no_item(bench, form):
    held, store = planted()
    frame = {
        "one_hot": pd.DataFrame(held.astype(int), columns=ITEMS),
        "attributes": pd.DataFrame(np.where(held[:, :5], "some", "little"), columns=ITEMS[:5]),
        "cell": pd.DataFrame({"bought": [";".join(ITEMS[marks]) for marks in held]}),
    }[form]
    result, rows = compare(bench, frame.assign(store=store))
    assert ("west", *(f"{item}=some" if form == "attributes" else item for item in ("i2", "i3"))) in findings(rows)
    assert not any("store" in name or "west" in name for name in result.model.items["name"].to_pylist())


@pytest.mark.parametrize(
    ("period", "name"), [("month", "2025-04"), ("weekday", "Sunday"), ("quarter", "2025 Q2"), ("year", "2025")]
)
def test_dates_are_grouped_by_period(bench, period, name):
    held, store = planted()
    days = np.where(store == "west", "2025-04-06", "2024-01-01").astype("M8[us]")
    assert (name, "i2", "i3") in findings(compare(bench, lines(held, day=days), by="day", period=period)[1])


def test_baskets_without_one_group_are_counted_and_left_out(bench):
    held, store = planted()
    held[:3], store[3:10] = True, None
    frame = lines(held, store=store)
    frame.loc[[0, 12], "store"] = "east"
    frame.loc[24, "store"] = None
    result, rows = compare(bench, frame, 10**3)
    notes = {note.reason: note.count for note in result.receipt}
    assert (notes["Its rows name different groups, so not compared"], notes["No group, so not compared"]) == (2, 7)
    assert {row["group"] for row in rows} == {"north", "south", "west"}


def test_one_month_leaves_nothing_to_compare(bench):
    held, store = shop(baskets=100)
    days = np.where(store == "west", "2025-04-06", "2025-04-07").astype("M8[us]")
    result, rows = compare(bench, lines(held, day=days), by="day")
    assert not rows and "nothing was compared" in result.sections[1].text


@pytest.mark.parametrize(
    ("by", "message"),
    [("one", "fewer than two"), ("many", "at most 500"), ("sku", "names the items"), ("aisle", "several values")],
)
def test_columns_that_make_no_groups_are_refused(bench, by, message):
    held, _ = shop()
    frame = lines(held, one=["x"] * len(held), many=[f"s{at % 600}" for at in range(len(held))])
    with pytest.raises(InputError, match=message):
        compare(bench, frame.assign(aisle=frame["sku"] + "a"), by=by)


def test_the_exact_test_matches_scipy():
    cells = np.random.default_rng(0).integers(0, [30, 300, 300, 30_000], (200, 4))
    tails = np.empty(len(cells))
    upper_tails(cells, tails)
    a, b, c, d = cells.T
    assert tails == pytest.approx(
        np.where(a * d > b * c, hypergeom.sf(a - 1, a + b + c + d, a + b, a + c), 1), rel=1e-6, abs=0
    )
