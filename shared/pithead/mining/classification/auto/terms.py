"""Spreads features over *terms*: a number's knots, a category's codes, a text's words, and each column's gap."""

from functools import cached_property
from typing import Any

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.classification.auto.examples import Features, Layout
from pithead.mining.classification.auto.kernels import count_cuts_passed, spread_over_terms

_KNOTS = np.array([0, 0.01, 0.04, *np.linspace(0.1, 0.9, 13), 0.96, 0.99, 1])
_REACH = 0.5
"""A trend goes on for this share of a column's range beyond either end, and is then flat."""

Spread = tuple[Floats, Array, Array]
"""The arrays of a CSR matrix with a column for each term."""


@record
class Terms:
    layout: Layout
    starts: Ints
    """Each feature's first term, and then the number of terms."""
    knots: Floats
    """For each term, its knot if it has one."""

    @staticmethod
    def fit(values: Floats, layout: Layout) -> "Terms":
        knots = [np.zeros(count + 1) if count else _knots(values[:, at]) for at, count in enumerate(layout.levels)]
        starts = np.cumsum([0, *map(len, knots), *layout.words], dtype=np.int64)
        return Terms(layout, starts, np.concatenate([np.zeros(0), *knots]))

    @cached_property
    def owners(self) -> Ints:
        """The feature of each term."""
        return np.repeat(np.arange(self.layout.width), np.diff(self.starts))

    def spread(self, features: Features) -> Spread:
        levels, firsts = self.layout.levels, self.starts[: len(self.layout.levels)]
        ends = np.where(levels, firsts, self.starts[1 : len(levels) + 1] - 1)
        passed = count_cuts_passed(features.values, firsts, ends, self.knots)
        spread = spread_over_terms(features.values, levels, self.starts, self.knots, passed)
        if features.words is None:
            return spread
        from scipy.sparse import csr_array, hstack

        both = hstack([csr_array(spread, (len(features), len(self.knots))), features.words], format="csr")
        return both.data, both.indices.astype(np.int32, copy=False), both.indptr.astype(np.int32, copy=False)

    def matrix(self, features: Features) -> Any:
        from scipy.sparse import csr_array

        return csr_array(self.spread(features), (len(features), self.starts[-1]))


def _knots(values: Floats) -> Floats:
    """With a last place for the gap."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or known[0] == known[-1]:
        return np.append(known[:1], 0.0)
    knots, reach = known[np.rint(_KNOTS * (len(known) - 1)).astype(int)], _REACH * (known[-1] - known[0])
    return np.append(np.unique([known[0] - reach, *knots, known[-1] + reach]), 0.0)
