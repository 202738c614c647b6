"""The sparse matrix of ratings, and the biases that every method is measured against."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pithead.data.preparation.statistics import Moments
from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.recommendation import kernels


@record
class Ratings:
    """A row for each user and a column for each item or, transposed, the reverse. A user's columns rise.

    It also holds other sparse matrices, such as the weights and links of `links`, whose columns are in any order.
    """

    starts: Ints
    columns: Ints
    values: Floats
    width: int

    @staticmethod
    def of_sorted(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> "Ratings":
        return Ratings(starts_of(np.bincount(rows, minlength=shape[0])), columns.astype(np.int32), values, shape[1])

    @staticmethod
    def empty(height: int, width: int) -> "Ratings":
        return Ratings(np.zeros(height + 1, np.int64), np.zeros(0, np.int32), np.zeros(0), width)

    def below(self, other: "Ratings") -> "Ratings":
        """With more rows."""
        starts = np.concatenate([self.starts, len(self) + other.starts[1:]])
        return Ratings(starts, np.append(self.columns, other.columns), np.append(self.values, other.values), self.width)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats]:
        return self.starts, self.columns, self.values

    @cached_property
    def counts(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def column_counts(self) -> Ints:
        return np.bincount(self.columns, minlength=self.width)

    @cached_property
    def column_totals(self) -> Floats:
        return totals(self.columns, self.values, self.width)

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.values)

    @cached_property
    def transposed(self) -> "Ratings":
        starts, rows, values = starts_of(self.column_counts), np.empty_like(self.columns), np.empty_like(self.values)
        kernels.transpose(*self.arrays, starts.copy(), rows, values)
        return Ratings(starts, rows, values, self.height)

    def rows(self) -> Ints:
        """Each rating's row."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.counts)

    def cells(self) -> Ints:
        """Each rating's place in the dense matrix."""
        return self.rows().astype(np.int64) * self.width + self.columns

    def row(self, row: int) -> tuple[Ints, Floats]:
        span = slice(self.starts[row], self.starts[row + 1])
        return self.columns[span], self.values[span]

    def means(self) -> Floats:
        """Each row's mean, and 0 for an empty one."""
        means: Floats = totals(self.rows(), self.values, self.height) / self.counts.clip(1)
        return means

    def where(self, kept: Bools) -> "Ratings":
        return Ratings.of_sorted(self.rows()[kept], self.columns[kept], self.values[kept], (self.height, self.width))

    def take(self, rows: Ints) -> "Ratings":
        counts = self.counts[rows]
        starts = starts_of(counts)
        places = np.repeat(self.starts[rows] - starts[:-1], counts)
        places += np.arange(len(places))
        return Ratings(starts, self.columns[places], self.values[places], self.width)

    def places_among(self, columns: Ints) -> tuple[Ints, Ints]:
        """The row of each rating in one of these columns, and that column's place among them."""
        places = np.full(self.width, -1, np.int32)
        places[columns] = np.arange(len(columns))
        found = places[self.columns]
        return self.rows()[found >= 0], found[found >= 0]

    def less(self, row_levels: Floats, column_levels: Floats | None = None) -> "Ratings":
        """The ratings less a level for each row, and perhaps one for each column."""
        values = self.values - np.repeat(row_levels, self.counts)
        if column_levels is not None:
            values -= column_levels[self.columns]
        # Someone who gives everything 3.7 must come out as zeros, or rounding errors would count as taste.
        values[np.abs(values) < 1e-12 * np.abs(row_levels).max(initial=0)] = 0
        return replace(self, values=values)

    def has(self, rows: Ints, columns: Ints) -> Bools:
        """Whether each pair is rated. A row or column of -1 is not."""
        keys, wanted = self.cells(), rows.astype(np.int64) * self.width
        wanted += columns
        found: Bools = keys[np.searchsorted(keys, wanted).clip(max=len(keys) - 1)] == wanted
        return found & (rows >= 0) & (columns >= 0)


@record
class Biases:
    """The baseline: the mean rating, plus how generous the user is, plus how well liked the item is."""

    mean: float
    users: Floats
    items: Floats

    def estimate(self, users: Ints, items: Ints) -> Floats:
        """An unknown user or item is -1, and has no bias."""
        return self.mean + np.where(users >= 0, self.users[users], 0) + np.where(items >= 0, self.items[items], 0)


def spans(work: Floats | Ints, each: float) -> list[tuple[int, int]]:
    """Cuts a list into runs of about `each` work, given every entry's."""
    done = np.cumsum(work)
    cuts = np.searchsorted(done, np.arange(each, done.max(initial=0), each)) + 1
    return list(pairwise(np.unique([0, *cuts, len(done)]).tolist()))


def totals(groups: Ints, values: Floats | Ints, size: int) -> Floats:
    return np.asarray(np.bincount(groups, values, size), np.float64)


def starts_of(counts: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(counts)])
