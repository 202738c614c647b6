from functools import partial

import numpy as np
import pandas as pd
import pytest

from pithead.errors import InputError
from pithead.mining.patterns.rules import evidence
from tests.contract.cases.itemsets import shop
from tests.support import baskets
from tests.unit.rule_support import BEER


def asker(bench, lines, **params):
    data = bench.dataset(baskets(lines), partition_rows=len(lines) // 2 + 1)
    return partial(bench.look_up, "rules", data=data, result=bench.run("rules", data, **params), params=params)


def test_search_by_item(bench):
    ask = asker(bench, BEER, min_count=3, min_confidence=0.8)
    assert ask("item", item="DIAP").summary == {"items": 1, "as_consequent": 1, "as_antecedent": 0}
    with pytest.raises(InputError, match='Did you mean "diapers"'):
        ask("item", item="daipers")


def test_the_baskets_behind_a_rule_and_its_exceptions(bench):
    answer = asker(bench, BEER, min_count=2)("baskets", antecedent=["milk", "diapers"], consequent=["beer"])
    assert [grid.table["row"].to_pylist() for grid in answer.sections[1:]] == [[2, 3], [4]]


def test_baskets_too_many_to_keep_are_sampled_and_said_to_be(bench, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_ITEMS", 400)
    answer = asker(bench, shop(), min_count=20)("baskets", antecedent=["gin"], consequent=["tonic"])
    assert "of the 300 baskets" in answer.sections[1].text


def test_matched_cohorts_tell_a_cause_from_a_confounder(bench):
    random = np.random.default_rng(0)

    def drawn(log_odds):
        return random.random(8000) < 1 / (1 + np.exp(-log_odds))

    sun = drawn(-0.5)
    ice, coal = drawn(-2 + 3 * sun), drawn(-2 + 2 * sun)
    planted = {"sun": sun, "ice": ice, "coal": coal, "lotion": drawn(-2 + 3 * sun)}
    planted["sausage"] = drawn(-2 + 2 * sun + np.log(3) * coal)
    frame = pd.DataFrame(planted | {f"other{at}": drawn(-1) for at in range(8)})
    ask = asker(bench, [frame.columns[row] for row in frame.to_numpy()], min_count=200, max_length=2)

    cause = ask("cause", antecedent=["coal"], consequent=["sausage"])
    assert (cause.summary["verdict"], cause.summary["odds_ratio"]) == ("holds", pytest.approx(3, rel=0.2))
    assert cause.summary["odds_ratio_interval"][1] < cause.summary["crude_odds_ratio"]
    assert "evidence, not proof" in cause.sections[2].text

    confounded = ask("cause", antecedent=["ice"], consequent=["lotion"]).summary
    assert confounded["crude_odds_ratio_interval"][0] > 4
    assert (confounded["verdict"], confounded["controls"][0]) == ("explained", "sun")


def test_items_that_always_come_together_cannot_be_told_apart(bench):
    ask = asker(bench, ["abc"] * 30 + ["d"] * 30, min_count=5)
    assert ask("cause", antecedent=["a"], consequent=["b"]).summary["verdict"] == "unknown"
