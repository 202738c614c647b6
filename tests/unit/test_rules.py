import gzip
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pithead.errors import InputError
from pithead.mining.patterns.rules import derivation, evidence, judging, search
from pithead.mining.plain import plain
from pithead.mining.scoring import score_dataset
from tests.contract.cases.itemsets import shop
from tests.contract.cases.rules import every_rule, listed
from tests.support import Bench, baskets, reference_answers, reference_file

LINES = st.lists(st.sets(st.sampled_from("abcdefg"), min_size=1).map(sorted), min_size=1, max_size=16)
BEER = [
    ["bread", "milk"],
    ["bread", "diapers", "beer", "eggs"],
    ["milk", "diapers", "beer", "cola"],
    ["bread", "milk", "diapers", "beer"],
    ["bread", "milk", "diapers", "cola"],
]


def mine(bench, lines, **params):
    return bench.run("rules", bench.dataset(baskets(lines)), **params)


def by_rule(bench, result):
    rules = bench.arrow(result, "rules").to_pylist()
    return {f"{' '.join(sorted(rule['antecedent']))} -> {' '.join(sorted(rule['consequent']))}": rule for rule in rules}


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("rules"))


@settings(max_examples=50)
@given(LINES, st.integers(1, 3), st.sampled_from([0, 0.4, 2 / 3, 1]), st.data())
def test_rules_match_brute_force(shared_bench, lines, min_count, min_confidence, data):
    sides = st.just([]) | st.lists(st.sampled_from(sorted(set().union(*lines))), max_size=5)
    params = {
        "min_confidence": min_confidence,
        "max_consequent": data.draw(st.sampled_from([1, 2, 9])),
        "kind": data.draw(st.sampled_from(["all", "closed", "maximal"])),
        "max_length": data.draw(st.sampled_from([None, None, 3])),
        "antecedent_items": data.draw(sides),
        "consequent_items": data.draw(sides),
    }
    dataset = shared_bench.dataset(baskets(lines), partition_rows=6)
    result = shared_bench.run("rules", dataset, min_count=min_count, **params)
    assert listed(shared_bench, result) == every_rule(lines, min_count, **params)


@pytest.mark.parametrize("kind", ["all", "closed"])
def test_small_shares_of_work_give_the_same_rules(bench, monkeypatch, kind):
    monkeypatch.setattr(derivation, "_ITEMS_AT_ONCE", 200)
    monkeypatch.setattr(search, "_SCANNED_A_STEP", 50_000)
    monkeypatch.setattr(judging, "_RULES_A_STEP", 1)
    params = {"min_count": 3, "min_confidence": 0.3, "max_consequent": 4, "kind": kind}
    result = mine(bench, shop(), **params)
    assert len(result.tables["rules"].parts) > 1
    assert listed(bench, result) == every_rule(shop(), **params)


def test_every_measure_of_beer_and_diapers(bench):
    rules = by_rule(bench, mine(bench, BEER, min_support=0.4, min_confidence=0.6))
    expected = {"support": 0.4, "confidence": 2 / 3, "lift": 10 / 9, "leverage": 0.04, "conviction": 1.2}
    expected |= {"kulczynski": 2 / 3, "jaccard": 0.5}
    assert {name: rules["diapers milk -> beer"][name] for name in expected} == pytest.approx(expected)
    assert rules["beer -> diapers"]["conviction"] is None


def test_confidence_exactly_on_the_threshold(bench):
    lines = ["ab"] * 2 + ["a"] * 3 + ["c"]
    assert set(by_rule(bench, mine(bench, lines, min_count=1, min_confidence=0.4))) == {"a -> b", "b -> a"}
    assert set(by_rule(bench, mine(bench, lines, min_count=1, min_confidence=0.4000000000000001))) == {"b -> a"}


def test_no_rules_is_a_success_that_says_what_to_change(bench):
    result = mine(bench, ["a", "b", "ab"], min_count=3)
    assert len(bench.table(result, "rules")) == 0
    assert "Lower the confidence" in result.sections[1].text
    assert bench.predict(result, [{"items": ["a"]}]) == [{"suggestions": [], "problem": None}]


def test_groceries_match_the_reference(bench):
    data = bench.dataset(reference_file("baskets/groceries.csv"))
    for case in reference_answers()["association_rules"]["results"]:
        params = {name: case[name] for name in ("min_support", "min_confidence")}
        assert bench.run("rules", data, max_consequent=10, **params).summary["rules"] == case["rules_any_consequent"]
        result = bench.run("rules", data, **params)
        assert result.summary["rules"] == case["rules_single_item_consequent"]
        rules = by_rule(bench, result)
        for rule in case.get("all_rules_by_lift", []):
            found = rules[f"{' '.join(rule.pop('antecedent'))} -> {' '.join(rule.pop('consequent'))}"]
            assert {name: found[name] for name in rule} == pytest.approx(rule)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_too_many_rules_names_a_support_that_fits(bench, kind):
    params = {"min_confidence": 0.1, "kind": kind, "max_results": 30}
    with pytest.raises(InputError, match="more than 30 rules") as refusal:
        mine(bench, shop(), min_count=4, **params)
    support, rules = re.search(r"min_support of (\S+) .* gives (\d+) rules", str(refusal.value)).groups()
    assert 0 < mine(bench, shop(), min_support=float(support), **params).summary["rules"] == int(rules)


WIDE = [range(60)] * 5 + ["xy"] * 95


def test_rules_from_closed_sets_work_where_all_could_never_be_listed(bench):
    assert mine(bench, WIDE, min_count=5, kind="closed").summary["rules"] == 62


def test_too_many_itemsets_names_the_baskets_and_a_support_that_fits_the_rules(bench):
    with pytest.raises(InputError, match=r"itemsets\..* fits, and gives 2 rules\. Rows 0, 1, 2, 3, 4"):
        mine(bench, WIDE, min_count=5)


def test_endless_right_sides_stop_at_the_limit(bench):
    with pytest.raises(InputError, match=r"min_count \d+\) fits, and gives 2 rules"):
        mine(bench, WIDE, min_count=5, kind="closed", max_consequent=60, max_results=10_000)


def test_a_constraint_spares_the_search(bench):
    assert set(by_rule(bench, mine(bench, WIDE, min_count=5, consequent_items=["y"]))) == {"x -> y"}


def test_a_columns_name_stands_for_its_values(bench):
    frame = pd.DataFrame({"sky": ["sun", "rain"] * 5, "wind": ["low", "high"] * 5, "play": ["yes", "no"] * 5})
    result = bench.run("rules", bench.dataset(frame), min_count=2, consequent_items=["play", "plya"])
    assert {tuple(side) for side in bench.table(result, "rules")["consequent"]} == {("play=yes",), ("play=no",)}
    assert result.receipt[-1].examples == ("plya",)


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"consequent_items": ["caviar"]}, "consequent_items"),
        ({"max_length": 1}, "max_length"),
        ({"hold_out": True}, "date"),
        ({"min_confidence": 50}, "min_confidence"),
    ],
)
def test_bad_parameters_are_named(bench, params, field):
    with pytest.raises(InputError) as refusal:
        mine(bench, BEER, **params)
    assert refusal.value.field == field


def test_a_chosen_threshold_is_the_lowest_that_stays_readable(bench):
    lines = [np.flatnonzero(row) for row in np.random.default_rng(0).random((400, 16)) < 0.55]
    chosen = mine(bench, lines).summary
    assert search.READABLE / 4 < chosen["rules"] <= search.READABLE


@pytest.mark.parametrize("kind", ["all", "maximal"])
def test_the_preview_counts_the_rules_at_each_support(bench, kind):
    supports = mine(bench, shop(), kind=kind, preview=True).summary["supports"]
    assert len(supports) > 5
    assert [row["rules"] for row in supports] == [
        len(every_rule(shop(), row["min_count"], kind=kind)) for row in supports
    ]


def test_the_online_retail_export_needs_no_parameters(bench):
    result = bench.run("rules", bench.dataset(reference_file("baskets/online_retail_2010-12_2011-03.csv.gz")))
    assert 200 <= result.summary["useful"] <= result.summary["rules"] <= search.READABLE
    assert "GREEN REGENCY TEACUP AND SAUCER -> ROSES REGENCY TEACUP AND SAUCER" in by_rule(bench, result)


# Significance


def uneven_shop(baskets=4000, items=60):
    """Items are independent but for basket size, which varies a lot."""
    random = np.random.default_rng(0)
    popularity = 1 / np.arange(2, items + 2)
    sizes = np.where(random.random(baskets) < 0.1, 25, random.integers(1, 6, baskets))
    return [list(random.choice(items, size, replace=False, p=popularity / popularity.sum())) for size in sizes]


def test_big_baskets_alone_make_nothing_significant(bench):
    result = mine(bench, uneven_shop(), min_count=60, min_confidence=0.2, max_consequent=2, max_length=4)
    assert (bench.table(result, "rules")["lift"] > 3).sum() > 10_000
    assert result.summary["significant"] == 0
    assert result.tables["rules"].prefer == {"redundant": False}


def test_planted_rules_are_significant_among_big_baskets(bench):
    lines = uneven_shop()
    for at, line in enumerate(lines):
        line += ["gin", "tonic"] * (at % 20 == 0)
    result = mine(bench, lines, min_count=20, min_confidence=0.1, max_length=2)
    significant = {name for name, rule in by_rule(bench, result).items() if rule["significant"]}
    assert significant == {"gin -> tonic", "tonic -> gin"}


def test_a_rule_that_holds_only_for_a_pair_is_significant(bench):
    a, b = np.random.default_rng(0).random((2, 2000)) < 0.5
    frame = pd.DataFrame({"a": a, "b": b, "c": a ^ b}).map({True: "on", False: "off"}.get)
    rules = bench.table(bench.run("rules", bench.dataset(frame), min_count=20, min_confidence=0.3), "rules")
    assert list(rules["significant"]) == [len(side) == 2 for side in rules["antecedent"]]


def test_a_pair_on_the_right_does_not_lend_its_significance(bench):
    lines = [line + ["gin", "tonic"] * (at % 3 == 0) for at, line in enumerate(uneven_shop())]
    result = mine(bench, lines, min_count=50, min_confidence=0.1, max_length=3, max_consequent=2)
    to_pair = [rule for name, rule in by_rule(bench, result).items() if name.endswith("-> gin tonic")]
    assert len(to_pair) > 20 and not any(rule["significant"] for rule in to_pair)


def test_shuffled_retail_baskets_have_no_significant_rules(bench):
    with gzip.open(reference_file("baskets/retail.dat.gz"), "rt") as file:
        lines = [line.split() for line in file]
    items = np.random.default_rng(0).permutation(np.concatenate(lines))
    shuffled = np.split(items, np.cumsum([len(line) for line in lines])[:-1])
    params = {"min_count": 30, "min_confidence": 0, "max_consequent": 2}
    assert mine(bench, shuffled, **params).summary["significant"] == 0
    assert mine(bench, lines, **params).summary["useful"] > 1_000


# Periods


def dated(bench):
    lines = ["ab"] * 6 + ["a"] * 2 + ["ab"] + ["a"] * 3 + ["ab"]
    days = ["2024-01-05"] * 8 + ["2024-02-05"] * 4 + [None]
    rows = [(f"o{at}", item, day) for at, (line, day) in enumerate(zip(lines, days, strict=True)) for item in line]
    frame = pd.DataFrame(rows, columns=["order", "sku", "day"]).astype({"day": "datetime64[us]"})
    return bench.dataset(frame, partition_rows=4)


def test_confidence_in_each_period(bench):
    result = bench.run("rules", dated(bench), date="day", min_count=2)
    rule = by_rule(bench, result)["a -> b"]
    assert (rule["confidence"], rule["earlier_confidence"], rule["later_confidence"]) == (8 / 13, 7 / 9, 1 / 4)
    assert (result.summary["later_from"], result.summary["later_baskets"]) == ("2024-02-05", 4)


def test_a_held_out_period_has_no_part_in_the_rules(bench):
    result = bench.run("rules", dated(bench), date="day", later_from="2024-02-01", hold_out=True, min_count=2)
    rule = by_rule(bench, result)["a -> b"]
    assert (rule["support"], rule["confidence"], rule["later_confidence"]) == (7 / 9, 7 / 9, 1 / 4)
    assert len(bench.table(result, "baskets")) == result.summary["baskets"] == 9


def test_an_empty_period_is_refused(bench):
    with pytest.raises(InputError, match="2024-01-05 to 2024-02-05"):
        bench.run("rules", dated(bench), date="day", later_from="2025-01-01")


# Suggestions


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
    predictions = bench.table(score_dataset(bench.runner, data, "model", {}), "predictions")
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


# Versions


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
        (lambda: paired(1, {"ab": 0.9})[:50], {}, "only 50 baskets"),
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


# Lookups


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
