"""What the tests of association rules share."""

from tests.support import baskets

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
