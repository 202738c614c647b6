import pandas as pd
import pytest

from pithead.mining.patterns.rules import judging
from pithead.mining.plain import plain
from pithead.mining.scoring import score_dataset
from tests.contract.cases.itemsets import shop
from tests.unit.rule_support import mine


def test_suggestions_are_the_best_of_all_the_rules(bench):
    result = mine(bench, shop(), min_count=4, min_confidence=0.2, max_consequent=2)
    rules, probes = bench.arrow(result, "rules").to_pylist(), shop()[:60]
    for basket, prediction in zip(probes, bench.predict(result, [{"items": line} for line in probes]), strict=True):
        best = {}
        for rule in rules:
            for item in set(rule["consequent"]) - set(basket) if set(rule["antecedent"]) <= set(basket) else ():
                best[item] = max(best.get(item, 0), rule["confidence"])
        suggested = [(one["item"], one["confidence"]) for one in prediction["suggestions"]]
        assert dict(suggested) == best
        assert [confidence for _, confidence in suggested] == sorted(best.values(), reverse=True)


def test_items_are_known_by_code_or_name_and_unknown_ones_are_ignored(bench):
    frame = pd.DataFrame({"order": list("1122"), "sku": ["7", "8"] * 2, "title": ["Gin", "Tonic"] * 2})
    result = bench.run("rules", bench.dataset(frame), basket="order", item="sku", item_name="title")
    by_code, by_name, unknown, empty = bench.predict(
        result, [{"items": [7, "figs"]}, {"items": ["Gin", "Gin"]}, {"items": ["figs"]}, {"items": []}]
    )
    suggestion = {"item": "Tonic", "confidence": 1, "lift": 1, "because": ["Gin"]}
    assert by_code == by_name == {"suggestions": [suggestion], "problem": None}
    assert "known" in unknown["problem"] and "no items" in empty["problem"]
    assert "Of the 2 baskets with Gin, 2 (100%) also had Tonic" in result.model.exports()["rules.txt"]


TEA_AND_JAM = {
    "one-hot": "order_id,tea,jam\nA,1,1\nB,1,1\nC,1,0\n",
    "long": "order_id,sku\nA,tea\nB,tea\nA,jam\nC,tea\nB,jam\n",
    "lines": "tea,jam\ntea,jam\ntea,rye\n",
}


@pytest.mark.parametrize("trained_on", TEA_AND_JAM)
@pytest.mark.parametrize("scored", TEA_AND_JAM)
def test_a_file_in_any_form_can_be_scored(bench, trained_on, scored):
    training, data = (
        bench.dataset(TEA_AND_JAM[form], layout="table", header=form != "lines") for form in (trained_on, scored)
    )
    bench.storage.save("model", bench.run("rules", training, min_count=2).model)
    predictions = bench.table(score_dataset(bench.runner, data, "model"), "predictions")
    assert [[one["item"] for one in row] for row in predictions["suggestions"]] == [[], [], ["jam"]]
    assert scored == "lines" or list(predictions["order_id"]) == ["A", "B", "C"]


def test_a_row_of_attributes_is_given_the_value_it_lacks(bench):
    frame = pd.DataFrame({"age": range(20, 60), "plan": ["free"] * 20 + ["gold"] * 20, "town": ["x", "y"] * 20})
    [row] = bench.predict(bench.run("rules", bench.dataset(frame), min_confidence=1), [{"age": 57, "town": "x"}])
    assert [one["item"] for one in row["suggestions"]] == ["plan=gold"]


def test_a_model_that_keeps_only_some_rules_says_so(bench, monkeypatch):
    monkeypatch.setattr(judging, "MOST_KEPT", 5)
    result = mine(bench, shop(), min_count=4)
    assert len(result.model.rules) == 5
    assert "only the 5 best-supported" in str(plain(result.sections))
