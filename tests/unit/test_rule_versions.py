import numpy as np
import pandas as pd
import pytest

from tests.support import baskets
from tests.unit.rule_support import mine


def paired(seed, pairs, prefix=""):
    """Each pair's second item follows its first with the given chance."""
    random = np.random.default_rng(seed)
    lines = [[f"{prefix}{item}" for item in random.choice(40, 3, replace=False)] for _ in range(2000)]
    for (first, second), chance in pairs.items():
        for line in lines:
            line += [first, second][: 1 + (random.random() < chance)] if random.random() < 0.1 else []
            line += [second] * (random.random() < 0.2)
    return lines


def compare(bench, earlier, later, **params):
    params = {"min_support": 0.03, "max_length": 2} | params
    data = bench.dataset(baskets(later))
    model = bench.run("rules", data, **params).model
    return model.compare(mine(bench, earlier, min_support=0.03, max_length=2).model, data, bench.runner)


def test_rules_are_new_lost_or_changed(bench):
    comparison = compare(
        bench,
        paired(0, {"ab": 0.9, "cd": 0.9, "ef": 0.95}),
        paired(1, {"ab": 0.9, "cd": 0.1, "ef": 0.55, "gh": 0.9}),
    )
    changes = bench.table(comparison, "changes")
    assert {row.change: (*row.antecedent, *row.consequent) for row in changes.itertuples()} == {
        "new": ("g", "h"),
        "lost": ("c", "d"),
        "changed": ("e", "f"),
    }
    assert (len(changes), comparison.objections) == (3, ())


@pytest.mark.parametrize(
    ("later", "params", "words"),
    [
        (lambda: paired(1, {"ab": 0.9}, "new-"), {}, "item codes changed"),
        (lambda: [line[:1] for line in paired(1, {"ab": 0.9})], {}, "items on average"),
        (lambda: paired(1, {"ab": 0.9}), {"min_confidence": 1}, "No rule meets"),
        (lambda: paired(1, dict.fromkeys(["ab", "cd", "ef"], 0.9)), {"consequent_items": ["b"]}, "hidden item"),
    ],
)
def test_a_broken_version_is_objected_to(bench, later, params, words):
    earlier = paired(0, dict.fromkeys(["ab", "cd", "ef"], 0.9))
    assert words in " ".join(compare(bench, earlier, later(), **params).objections)


def test_retraining_keeps_the_ranges_of_numbers(bench):
    first, second = (
        bench.dataset(pd.DataFrame({"age": ages, "plan": np.where(ages > 40, "gold", "free"), "town": ["x", "y"] * 50}))
        for ages in np.random.default_rng(0).uniform(20, 60, (2, 100))
    )
    earlier = bench.run("rules", first).model
    assert bench.run("rules", second, previous=earlier).model.shape == earlier.shape
    assert bench.run("rules", second, previous=earlier, bins=2).model.shape != earlier.shape
