"""Checks a rule by matched cohorts, after Li, Le, Liu and others (2013).

Baskets with the left side are compared only with baskets that lack it but are otherwise alike: of about the same
size, and with just the same of the other items that go with both sides. The groups' odds ratios are pooled by
Mantel and Haenszel's estimator, with the interval of Robins, Breslow and Greenland.
"""

import math
from dataclasses import dataclass

import numpy as np

from pithead.engine.arrays import Array, Bools, Floats
from pithead.mining.patterns.rules.evidence import RuleEvidence

MOST_CONTROLS = 10

_Z_95 = 1.959964


@dataclass(frozen=True)
class OddsRatio:
    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Cohorts:
    crude: OddsRatio | None
    matched: OddsRatio | None
    """None if no matched baskets differ in their outcome."""
    controls: list[str]
    exposed: int
    exposed_matched: int


def match_cohorts(evidence: RuleEvidence, antecedent: list[str], consequent: list[str]) -> Cohorts:
    exposed, outcome = evidence.holding(antecedent), evidence.holding(consequent)
    own = {*antecedent, *consequent}
    other = np.array([name not in own for name in evidence.names], bool)
    strength = np.minimum(_association(evidence, exposed), _association(evidence, outcome)) * other
    controls = np.argsort(-strength, kind="stable")[:MOST_CONTROLS]
    controls = controls[strength[controls] > _Z_95]

    baskets = len(exposed)
    flags = np.zeros(len(other))
    flags[controls] = 2.0 ** np.arange(len(controls))
    other[controls] = False
    rest = np.bincount(evidence.owners, other[evidence.items], baskets)
    groups = np.bincount(evidence.owners, flags[evidence.items], baskets).astype(np.int64)
    groups += (2 * np.log2(1 + rest)).astype(np.int64) << MOST_CONTROLS
    cells = np.bincount(4 * groups + 2 * ~exposed + ~outcome, minlength=4 * (groups.max(initial=0) + 1)).reshape(-1, 4)
    matched = cells[(cells[:, :2].sum(axis=1) > 0) & (cells[:, 2:].sum(axis=1) > 0)]
    names = [evidence.names[item] for item in controls]
    return Cohorts(
        pooled(cells.sum(axis=0)[None]), pooled(matched), names, int(exposed.sum()), int(matched[:, :2].sum())
    )


def pooled(cells: Array) -> OddsRatio | None:
    """Each row is a group's counts: exposed with the outcome, and without; unexposed with it, and without."""
    a, b, c, d = cells.astype(float).T
    if not (a * d + b * c).any():
        return None
    if not (a * d).any() or not (b * c).any():
        # The ratio would be 0 or infinite. Half a basket in each cell of the largest telling group keeps it finite.
        largest = np.arange(len(a)) == (a * d + b * c).argmax()
        a, b, c, d = (cell + largest / 2 for cell in (a, b, c, d))
    size = a + b + c + d
    agreeing, agree, disagree = (a + d) / size, a * d / size, b * c / size
    above, below = agree.sum(), disagree.sum()
    variance = (
        (agreeing * agree).sum() / above**2
        + (agreeing * disagree + (1 - agreeing) * agree).sum() / (above * below)
        + ((1 - agreeing) * disagree).sum() / below**2
    ) / 2
    ratio, spread = float(above / below), math.exp(_Z_95 * math.sqrt(variance))
    return OddsRatio(ratio, ratio / spread, ratio * spread)


def _association(evidence: RuleEvidence, side: Bools) -> Floats:
    """Each item's z-score against a side. 0 for an item never seen with it, such as another value of its column."""
    counts, both, share = evidence.counts(np.ones(len(side), bool)), evidence.counts(side), side.mean()
    variance = counts * (1 - counts / len(side)) * share * (1 - share)
    return np.where(both > 0, np.abs(both - counts * share) / np.sqrt(variance + 1e-9), 0)
