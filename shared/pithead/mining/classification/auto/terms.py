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
_LEAP = 20
"""A value so many times further out than all others is a slip or a placeholder, and is read as a gap."""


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

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """For each value, where slips begin. All that `_without_slips` left out lie beyond."""
        count = len(self.layout.levels)
        firsts, lasts = self.starts[:count], self.starts[1 : count + 1] - 2
        low, high = self.knots[firsts], self.knots[np.maximum(firsts, lasts)]
        room = np.where(high > low, (high - low) * _LEAP / 5, np.inf)
        return low - room, high + room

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
        if (slips := (values < self._limits[0]) | (values > self._limits[1])).any():
            values = np.where(slips, np.nan, values)
        levels, firsts = self.layout.levels, self.starts[: len(self.layout.levels)]
        ends = np.where(levels, firsts, self.starts[1 : len(levels) + 1] - 1)
        passed = count_cuts_passed(values, firsts, ends, self.knots)
        return spread_over_terms(values, levels, self.starts, self.knots, passed)


def _without_slips(known: Floats) -> Floats:
    """Sorted values, less the few that lie a leap further out than all others. One 999999 would flatten the line."""
    middle, few = known[len(known) // 2], 2 + len(known) // 50
    furthest = np.sort(np.abs(np.r_[known[:few], known[-few:]] - middle))[-few:]
    before_leap = furthest[:-1][(furthest[1:] / _LEAP > furthest[:-1]) & (furthest[:-1] > 0)]
    return known[np.abs(known - middle) <= before_leap[0]] if len(before_leap) else known


def _knots(values: Floats) -> Floats:
    """With a last place for the gap."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or known[0] == known[-1]:
        return np.append(known[:1], 0.0)
    known = _without_slips(known)
    knots, reach = known[np.rint(_KNOTS * (len(known) - 1)).astype(int)], _REACH * (known[-1] - known[0])
    return np.append(np.unique([known[0] - reach, *knots, known[-1] + reach]), 0.0)
