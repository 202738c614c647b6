"""Estimates of the number of rules, for the `forecast`. Each comes from the rules of a few random itemsets."""

import numpy as np

from pithead.engine.arrays import random_for
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets import ItemsetPartition
from pithead.mining.patterns.limits.forecast import Estimates, Sampler
from pithead.mining.patterns.rules.derivation import Derivation, Stride, Terms

_SAMPLED = 32
_MOST_DERIVED = 20_000


@record
class RulePopulation:
    itemsets: tuple[ItemsetPartition, ...]
    terms: Terms


def effort_a_rule(scanned: int) -> int:
    """In rough nanoseconds, if its left side is counted in this many baskets."""
    return 300 + scanned // 16


@step
def estimate_rules(space: Workspace, sampler: Sampler, population: RulePopulation) -> Estimates:
    random, partitions = random_for(0, sampler.number), population.terms.partitions
    baskets, occurrences = (
        sum(partition.baskets for partition in partitions),
        sum(partition.occurrences for partition in partitions),
    )

    def rules_in(number: int) -> tuple[float, int]:
        drawn, rules, effort = population.itemsets[number], 0, 0
        of = 1 + drawn.itemsets // _SAMPLED
        for derived in Derivation(space, Stride(drawn, int(random.integers(of)), of), population.terms):
            rules += len(derived)
            effort += 300_000 + 2 * occurrences + len(derived) * effort_a_rule(baskets)
            # One itemset may have countless right sides. To stop early only lowers the estimate.
            if rules > _MOST_DERIVED:
                break
        return rules * of, effort + 4 * drawn.items

    return sampler.estimates(random, np.array([float(partition.items) for partition in population.itemsets]), rules_in)
