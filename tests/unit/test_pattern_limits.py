"""Searches that are refused on a forecast, long before they could have counted to their limit."""

import re

import numpy as np
import pytest

from pithead.errors import InputError
from pithead.mining.patterns.itemsets import depth_first, explosion
from pithead.mining.patterns.limits import forecast, groups
from pithead.mining.patterns.limits.forecast import Estimates, Sampler, surely_more_than
from pithead.mining.patterns.rules import search as rule_search
from pithead.mining.patterns.sequences import search as sequence_search
from tests.contract.cases.itemsets import shop
from tests.support import baskets


def dense(rows, items, chance):
    return [np.flatnonzero(row) for row in np.random.default_rng(0).random((rows, items)) < chance]


def clicks(rows, length, pages):
    return np.random.default_rng(0).integers(pages, size=(rows, length))


SEARCHES = {
    "closed": ("itemsets", dense(60, 14, 0.6) + shop()[:40], {"kind": "closed"}),
    "closed and short": ("itemsets", dense(60, 14, 0.6) * 3, {"kind": "closed", "max_length": 4}),
    "maximal": ("itemsets", dense(60, 14, 0.6) + shop()[:40], {"kind": "maximal"}),
    "maximal and short": ("itemsets", dense(60, 14, 0.6), {"kind": "maximal", "max_length": 5}),
    "required": ("rules", dense(60, 14, 0.6), {"kind": "closed", "consequent_items": ["3", "7"]}),
    "sequences": ("sequences", clicks(40, 9, 6), {}),
    "sequences with a gap": ("sequences", clicks(40, 12, 4), {"max_gap": 2, "max_length": 6}),
}


@pytest.fixture
def early_forecast(monkeypatch):
    """Small searches then have many groups, and ask for a forecast after the first few."""
    for module, name, value in [
        (groups, "_EFFORT_BEFORE_FORECAST", 3000),
        (groups, "_EFFORT_A_CELL", 0),
        (depth_first, "_GROUP_CELLS", (1, 1)),
        (sequence_search, "_LEAST_GROUP", 1),
    ]:
        monkeypatch.setattr(module, name, value)


def overheard(monkeypatch, module):
    """Collects the mean estimate of each forecast that the module asks for, and lets its search go on."""
    means = []

    def listen(runner, limit, effort, estimate, population):
        means.append(estimate(runner.space, Sampler(0, 10**8), population).sizes.mean())
        return False

    monkeypatch.setattr(module, "surely_more_than", listen)
    return means


@pytest.mark.parametrize("name", SEARCHES)
def test_estimates_average_to_the_true_number(bench, monkeypatch, early_forecast, name):
    algorithm, lines, params = SEARCHES[name]
    means = overheard(monkeypatch, groups)
    summary = bench.run(algorithm, bench.dataset(baskets(lines), partition_rows=40), min_count=4, **params).summary
    assert means == [pytest.approx(summary.get("itemsets") or summary["patterns"], rel=0.08)]


def test_estimates_of_rules_average_to_the_true_number(bench, monkeypatch):
    monkeypatch.setattr(rule_search, "EFFORT_TO_ADVISE", 0)
    means = overheard(monkeypatch, rule_search)
    summary = bench.run("rules", bench.dataset(baskets(dense(60, 12, 0.6))), min_count=4, max_consequent=2).summary
    assert means == [pytest.approx(summary["rules"], rel=0.08)]


@pytest.mark.parametrize("name", ["closed", "maximal", "sequences"])
def test_a_result_that_just_fits_is_whole_after_a_forecast(bench, request, name):
    algorithm, lines, params = SEARCHES[name]
    data, table = bench.dataset(baskets(lines)), "patterns" if algorithm == "sequences" else "itemsets"
    expected = bench.arrow(bench.run(algorithm, data, min_count=4, **params), table).to_pylist()
    request.getfixturevalue("early_forecast")
    result = bench.run(algorithm, data, min_count=4, max_results=len(expected), **params)
    assert sorted(bench.arrow(result, table).to_pylist(), key=str) == sorted(expected, key=str)
    with pytest.raises(InputError, match="more than"):
        bench.run(algorithm, data, min_count=4, max_results=len(expected) - 1, **params)


class Lottery:
    """A runner whose estimates are nearly all 0, and now and then a hundred times their mean."""

    def __init__(self, mean):
        self.mean, self.random = mean, np.random.default_rng(0)

    def map(self, _, samplers, population):
        return [Estimates(100 * self.mean * (self.random.random(500) < 0.01), sampler.effort) for sampler in samplers]


def test_lucky_estimates_do_not_refuse_a_search_that_fits():
    at_the_limit, past_it = Lottery(10**7), Lottery(3 * 10**7)
    assert not any(surely_more_than(at_the_limit, 10**7, 10**10, None, None) for _ in range(50))
    assert all(surely_more_than(past_it, 10**7, 10**10, None, None) for _ in range(10))


@pytest.mark.parametrize(
    ("algorithm", "lines", "params"),
    [
        ("itemsets", dense(300, 90, 0.8), {"kind": "closed", "method": "apriori"}),
        ("itemsets", dense(300, 90, 0.8), {"kind": "maximal", "method": "fp_growth"}),
        ("rules", dense(300, 90, 0.8), {"kind": "maximal"}),
        ("sequences", [*clicks(100, 150, 8), *[[0, 1]] * 50], {}),
    ],
    ids=["closed", "maximal", "rules", "sequences"],
)
def test_a_search_that_would_take_hours_to_reach_its_limit_is_refused(bench, monkeypatch, algorithm, lines, params):
    for module in (explosion, rule_search, sequence_search):
        monkeypatch.setattr(module, "EFFORT_TO_ADVISE", 10**7)
    monkeypatch.setattr(forecast, "_FIRST_STEP", 10**6)
    data = bench.dataset(baskets(lines))
    with pytest.raises(InputError, match="more than 1,000,000,000") as refusal:
        bench.run(algorithm, data, min_count=5, max_results=10**9, **params)
    support, promised = re.search(r"min_support of ([\d.]+) .*? gives ([\d,]*\d)", str(refusal.value)).groups()
    summary = bench.run(algorithm, data, min_support=float(support), **params).summary
    assert f"{summary['patterns' if algorithm == 'sequences' else algorithm]:,}" == promised != "0"
