from fractions import Fraction
from functools import partial
from itertools import combinations

import pandas as pd

from tests.contract.case import Case
from tests.contract.cases.itemsets import brute_force, shop
from tests.support import baskets


def subsets(items, most):
    return [frozenset(some) for size in range(1, min(most, len(items) - 1) + 1) for some in combinations(items, size)]


def every_rule(
    lines,
    min_count,
    min_confidence=0.5,
    max_consequent=1,
    kind="all",
    max_length=None,
    antecedent_items=(),
    consequent_items=(),
):
    """Each rule's three counts and whether it is redundant, straight from the definitions."""
    everything = {item for line in lines for item in line}
    left, right = set(antecedent_items or everything), set(consequent_items or everything)
    lines = [set(line) & (left | right) for line in lines]
    counts = brute_force(lines, min_count)
    confidences = {
        (items - side, side): Fraction(count, counts[items - side])
        for items, count in brute_force(lines, min_count, kind, max_length).items()
        for side in subsets(items, max_consequent)
        if side <= right and items - side <= left
    }
    return {
        (antecedent, side): (
            counts[antecedent | side],
            counts[antecedent],
            counts[side],
            any(confidences.get((fewer, side), -1) >= confidence for fewer in subsets(antecedent, len(antecedent))),
        )
        for (antecedent, side), confidence in confidences.items()
        if confidence >= Fraction(str(min_confidence))
    }


def listed(bench, result):
    rules = bench.arrow(result, "rules").to_pylist()
    found = {
        (frozenset(rule["antecedent"]), frozenset(rule["consequent"])): tuple(
            rule[name] for name in ("count", "antecedent_count", "consequent_count", "redundant")
        )
        for rule in rules
    }
    assert len(found) == len(rules) == result.summary["rules"]
    return found


def orders():
    rows = [(f"o{order}", item, order) for order, line in enumerate(shop()) for item in line]
    frame = pd.DataFrame(rows, columns=["order", "sku", "day"]).sample(frac=1, random_state=0)
    return frame.assign(day=pd.to_datetime(frame["day"], unit="D"))


def verify(params, bench, result):
    assert result.summary["baskets"] == 300
    assert listed(bench, result) == every_rule(shop(), result.summary["min_count"], **params)
    significant = bench.table(result, "rules").query("significant")
    assert {tuple(side) for side in significant["consequent"]} >= {("gin",), ("tonic",)}
    assert all({"gin", "tonic"} <= {*rule.antecedent, *rule.consequent} for rule in significant.itertuples())


PROBES = [{"items": ["gin"]}, {"items": ["tea", "jam", "caviar"]}]
CLOSED = {"kind": "closed", "max_consequent": 3}

CASES = [
    Case("rules", lambda: baskets(shop()), {}, partial(verify, {}), PROBES),
    Case(
        "rules",
        orders,
        {"basket": "order", "item": "sku", "date": "day", "min_support": 0.02, **CLOSED},
        partial(verify, CLOSED),
        PROBES,
        "long-closed",
    ),
]
