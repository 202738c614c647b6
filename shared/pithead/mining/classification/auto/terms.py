"""Spreads features over *terms*: a number's knots, a category's codes, a text's words, and each column's gap."""

from functools import cached_property
from typing import Any

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.classification.auto.examples import Features, Layout
from pithead.mining.classification.auto.kernels import add_terms, count_cuts_passed, spread_over_terms

_KNOTS = np.array([0, 0.01, 0.04, *np.linspace(0.1, 0.9, 13), 0.96, 0.99, 1])
_REACH = 0.5
"""A trend goes on for this share of a column's range beyond either end, and is then flat."""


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

    def matrix(self, features: Features) -> Any:
        """Sparse, with a column for each term."""
        from scipy.sparse import csr_array, hstack

        matrix = csr_array(self._spread(features.values), (len(features), len(self.knots)))
        return matrix if features.words is None else hstack([matrix, features.words], format="csr")

    def add(self, features: Features, table: Floats, owners: Ints, weight: float, sums: Floats) -> None:
        """Adds the table's row for each of a row's terms to `sums[row, owner]`."""
        add_terms(*self._spread(features.values), table, owners, weight, sums)
        if (words := features.words) is not None:
            first, places = len(self.knots), (words.indices.astype(np.int32), words.indptr.astype(np.int32))
            add_terms(words.data, *places, table[first:], owners[first:], weight, sums)

    def _spread(self, values: Floats) -> tuple[Floats, Array, Array]:
        levels, firsts = self.layout.levels, self.starts[: len(self.layout.levels)]
        ends = np.where(levels, firsts, self.starts[1 : len(levels) + 1] - 1)
        passed = count_cuts_passed(values, firsts, ends, self.knots)
        return spread_over_terms(values, levels, self.starts, self.knots, passed)


def _knots(values: Floats) -> Floats:
    """With a last place for the gap."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or known[0] == known[-1]:
        return np.append(known[:1], 0.0)
    knots, reach = known[np.rint(_KNOTS * (len(known) - 1)).astype(int)], _REACH * (known[-1] - known[0])
    return np.append(np.unique([known[0] - reach, *knots, known[-1] + reach]), 0.0)
