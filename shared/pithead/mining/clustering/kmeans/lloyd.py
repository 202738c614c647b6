"""Lloyd's algorithm: assign each row to its nearest center, move each center to the mean of its rows, repeat."""

import math
from collections.abc import Callable

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.errors import InputError
from pithead.mining.clustering.kmeans.assignment import Totals
from pithead.mining.clustering.kmeans.points import Points, distinct_rows, require_distinct


@record
class Stop:
    max_iterations: int
    tolerance: float
    """Stops after an update that lowers the SSE by no more than this share."""


@record
class Solution:
    centers: Floats
    sizes: Ints
    curve: list[float]
    """The SSE before each center update, and after the last."""
    converged: bool

    @property
    def sse(self) -> float:
        return self.curve[-1]

    @property
    def iterations(self) -> int:
        return len(self.curve) - 1


def lloyd(
    points: Points, centers: Floats, stop: Stop, watch: Callable[[list[float]], None] = lambda curve: None
) -> Solution:
    """Leaves no cluster empty. `watch` sees the curve so far after each assignment."""
    totals = points.totals(centers)
    if not math.isfinite(totals.sse):
        raise InputError("The values are too large for their distances to be measured. Scale the columns.", "scale")
    curve, converged = [totals.sse], False
    watch(curve)
    while not converged and len(curve) <= stop.max_iterations:
        means = totals.sums / np.maximum(totals.sizes, 1)[:, None]
        if totals.sizes.all():
            gain = totals.sizes @ np.square(means - centers).sum(axis=1)
            converged = bool(gain <= stop.tolerance * totals.sse)
        else:
            means[totals.sizes == 0] = _refilled(points, centers, totals)[totals.sizes == 0]
        if not np.array_equal(means, centers):
            centers, totals = means, points.totals(means)
        curve.append(totals.sse)
        watch(curve)

    while not totals.sizes.all():
        centers = _refilled(points, centers, totals)
        totals = points.totals(centers)
        curve[-1] = totals.sse
    return Solution(centers, totals.sizes, curve, converged)


def dissolve(points: Points, solution: Solution, min_size: int, stop: Stop) -> Solution:
    """Gives up clusters of fewer than `min_size` rows, the smallest first, since two tiny ones may make a sound one."""
    while len(solution.centers) > 1 and (tiny := int((solution.sizes < min_size).sum())):
        smallest = np.argsort(solution.sizes, kind="stable")[: max(1, tiny // 2)]
        solution = lloyd(points, np.delete(solution.centers, smallest, axis=0), stop)
    return solution


def _refilled(points: Points, centers: Floats, totals: Totals) -> Floats:
    """Moves the centers of empty clusters to the rows farthest from any center."""
    empty = np.flatnonzero(totals.sizes == 0)
    rows = distinct_rows(points.farthest(centers, len(empty)), len(empty))
    require_distinct(points, len(centers))
    if not len(rows):
        raise InputError("The rows differ too little for their distances to be measured. Scale the columns.", "scale")
    refilled = centers.copy()
    refilled[empty[: len(rows)]] = rows
    return refilled
