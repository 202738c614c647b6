"""Estimates of the number of rules, for the `forecast`. Each comes from the rules of a few random itemsets."""

import numpy as np

from pithead.engine.arrays import random_for
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.itemsets import Batch
from pithead.mining.patterns.limits.forecast import Estimates, Stint
from pithead.mining.patterns.rules.derivation import Derivation, Share, Terms

_SAMPLED = 32
_MOST_DERIVED = 20_000


@record
class Ground:
    batches: tuple[Batch, ...]
    terms: Terms


def effort_a_rule(scanned: int) -> int:
    """In rough nanoseconds, if its left side is counted in this many baskets."""
    return 300 + scanned // 16


@step
def estimate_rules(space: Workspace, stint: Stint, ground: Ground) -> Estimates:
    random, blocks = random_for(0, stint.number), ground.terms.blocks
    baskets, occurrences = sum(block.baskets for block in blocks), sum(block.occurrences for block in blocks)

    def rules_in(number: int) -> tuple[float, int]:
        batch, rules, effort = ground.batches[number], 0, 0
        of = 1 + batch.itemsets // _SAMPLED
        for derived in Derivation(space, Share(batch, int(random.integers(of)), of), ground.terms):
            rules += len(derived)
            effort += 300_000 + 2 * occurrences + len(derived) * effort_a_rule(baskets)
            # One itemset may have countless right sides. To stop early only lowers the estimate.
            if rules > _MOST_DERIVED:
                break
        return rules * of, effort + 4 * batch.items

    return stint.estimates(random, np.array([float(batch.items) for batch in ground.batches]), rules_in)
