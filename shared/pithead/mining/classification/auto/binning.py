"""What trees split on: numbers, and for each category and text the mean outcome of its terms, all cut into bins."""

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.mining.classification.auto.examples import Examples, Features, Layout
from pithead.mining.classification.auto.kernels import count_cuts_passed
from pithead.mining.classification.auto.losses import Loss
from pithead.mining.classification.auto.terms import Terms

_PRIOR_ROWS = 5.0
"""A term's mean is drawn toward the overall mean as if by this many rows."""
_FEW_LEVELS = 12
_MOST_CLASSES = 8
_PARTS = 5
_SAMPLED = 20_000


@record
class Binning:
    """Its columns are the `plain` values, and then the means of each category and text."""

    terms: Terms
    """Of the categories and texts alone."""
    plain: Ints
    coded: Ints
    """Which values are codes."""
    means: Floats
    owners: Ints
    """The feature of each column."""
    starts: Ints
    cuts: Floats

    def bins(self, features: Features) -> Array:
        sums = _sums(self.terms, _codes_of(features, self.coded), self.means)
        return self.of_columns(_columns(features.values, self.plain, sums))

    def of_columns(self, columns: Floats) -> Array:
        """From 1. A gap's count wraps around to 0."""
        return count_cuts_passed(columns, self.starts[:-1], self.starts[1:], self.cuts) + np.uint8(1)


def fit_binning(examples: Examples, layout: Layout, loss: Loss, bins: int, seed: int) -> tuple[Binning, Array]:
    """Also gives the rows' bins. There, a mean over few rows leaves out the row's own outcome, as a new row's would."""
    values, coded, random = examples.features.values, np.flatnonzero(layout.levels), random_for(seed)
    codes = _codes_of(examples.features, coded)
    terms = Terms.fit(codes.values, Layout(layout.levels[coded], layout.words))
    outcomes = examples.truth[:, None]
    if loss.outputs > 1:
        outcomes = outcomes == np.argsort(-np.bincount(examples.truth.astype(int)), kind="stable")[:_MOST_CLASSES]
    outcomes = np.column_stack([outcomes - outcomes.mean(axis=0), np.ones(len(outcomes))])

    matrix = terms.matrix(codes)
    totals = matrix.T @ outcomes
    means = _means(totals)
    sums = _sums(terms, codes, means)
    sparse = np.repeat(np.append(layout.levels[coded] > _FEW_LEVELS, layout.words > 0), means.shape[1])
    parts = random.integers(_PARTS, size=len(examples))
    for part in range(_PARTS if sparse.any() else 0):
        rows = np.flatnonzero(parts == part)
        others = _means(totals - matrix[rows].T @ outcomes[rows])
        sums[np.ix_(rows, sparse)] = _sums(terms, codes[rows], others)[:, sparse]

    # With many classes, the means of the most frequent ones may not tell a few codes apart.
    plain = np.flatnonzero(layout.levels <= (_FEW_LEVELS if loss.classes > _MOST_CLASSES else 0))
    columns = _columns(values, plain, sums)
    sample = columns[random.choice(len(columns), min(len(columns), _SAMPLED), replace=False)]
    cuts = [_cuts(column, bins, random.random()) for column in sample.T]
    summed = np.append(coded, np.arange(len(layout.levels), layout.width))
    owners = np.append(plain, np.repeat(summed, means.shape[1]))
    binning = Binning(terms, plain, coded, means, owners, np.cumsum([0, *map(len, cuts)]), np.concatenate(cuts))
    return binning, binning.of_columns(columns)


def _columns(values: Floats, plain: Ints, sums: Floats) -> Floats:
    return np.hstack([values.take(plain, axis=1), sums]) if sums.shape[1] else values


def _codes_of(features: Features, coded: Ints) -> Features:
    return Features(features.values.take(coded, axis=1), features.words)


def _means(totals: Floats) -> Floats:
    return totals[:, :-1] / (totals[:, -1:] + _PRIOR_ROWS)


def _sums(terms: Terms, codes: Features, means: Floats) -> Floats:
    sums = np.zeros((len(codes), terms.layout.width, means.shape[1]))
    terms.add(codes, means, terms.owners, 1.0, sums)
    return sums.reshape(len(codes), sums.shape[1] * sums.shape[2])


def _cuts(values: Floats, bins: int, offset: float) -> Floats:
    """Halfway between neighboring values. The offset differs between a blend's models, which smooths their mean."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    halfway: Floats = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= bins:
        return halfway
    # Bins are narrower toward the ends, where values lie farther apart.
    even = (np.arange(bins - 1) + offset) / (bins - 1)
    shares = (even + (1 - np.cos(np.pi * even)) / 2) / 2
    places: Ints = np.searchsorted(np.cumsum(counts), shares * counts.sum()).clip(max=len(halfway) - 1)
    return halfway[np.unique(places)]
