"""Looks for thin space between rows, in a plane through them.

Counts along a line would not do: seen from the side, an even ring is thin in the middle and dense at both ends.
"""

import numpy as np

from pithead.engine.arrays import Floats, Ints

_MOST_COLUMNS = 64
_LEAST_ROWS = 30


def ridge(along: Floats, across: Floats, side: float, places: Floats) -> Ints:
    """At each of some places `along`, the most rows that a square of that side can hold, wherever it lies `across`."""
    order = np.argsort(across, kind="stable")
    along, across = along[order], across[order]
    strips = (across[np.abs(along - place) < side / 2] for place in places)
    return np.array([(strip.searchsorted(strip + side) - np.arange(len(strip))).max(initial=0) for strip in strips])


def widest(rows: Floats, count: int) -> Floats:
    """The rows' first principal components, one a row. Those that there are too few columns for are zero."""
    centered = rows - rows.mean(axis=0)
    centered = centered[:, np.argsort(-centered.var(axis=0), kind="stable")[:_MOST_COLUMNS]]
    components = (centered @ np.linalg.eigh(centered.T @ centered)[1][:, : -count - 1 : -1]).T
    return np.pad(components, ((0, count - len(components)), (0, 0)))


def has_valley(rows: Floats) -> bool:
    """Whether one cluster's rows are dense in two places, and thinner between them than chance would make them."""
    if len(rows) < _LEAST_ROWS:
        return False
    first, second = widest(rows, 2)
    side = 0.6 * float(first.std())
    for along, across in ((first, second), (second, first)) if side else ():
        low, high = np.quantile(along, [0.01, 0.99]).tolist()
        counts = ridge(along, across, side, np.arange(low, high, side / 4))
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        # A count's square root varies by about a half, whatever its size.
        if ((counts < 0.6 * peaks) & (np.sqrt(peaks) - np.sqrt(counts) > 2.2)).any():
            return True
    return False


def shaken(values: Floats, random: np.random.Generator) -> Floats:
    """Moves each value within its column's usual step, or every value of a count or a rating would be a group."""
    return values + random.uniform(-0.5, 0.5, values.shape) * [_spacing(column) for column in values.T]


def _spacing(column: Floats) -> float:
    gaps = np.diff(np.unique(column))
    return float(np.median(gaps)) if len(gaps) >= 4 else 0.0
