"""k-means on a sample of customers, with the fewest segments that explain them and are all of usable size."""

import numpy as np

from pithead.engine.arrays import Floats, random_for
from pithead.errors import InputError
from pithead.mining.clustering.kmeans.lloyd import Solution, Stop, dissolve, lloyd
from pithead.mining.clustering.kmeans.points import WeightedSample
from pithead.mining.clustering.kmeans.starts import choose_start

FEWEST, MOST = 3, 8
SMALLEST, LARGEST = 0.03, 0.55
"""Shares of the customers."""
_EXPLAINED = 0.75
_STARTS = 3
_TRIAL_ROWS = 2000
_ROUGH, _SETTLED = Stop(30, 2e-3), Stop(100, 1e-5)


def find_centers(values: Floats, k: int | None, earlier: Floats | None, seed: int) -> Floats:
    """An earlier version's centers are moved rather than replaced, while their segments stay usable."""
    sample, trial = _sample(values), _sample(values[:: -(-len(values) // _TRIAL_ROWS)])
    distinct = len(sample.distinct(k or MOST))
    if k and distinct < k:
        raise InputError(f"k is {k}, but only {distinct} customers differ. Choose a k of at most {distinct}.", "k")
    if len(trial.distinct(distinct)) < distinct:
        trial = sample
    if earlier is not None and k in (None, len(earlier)) and min(FEWEST, k or FEWEST) <= len(earlier) <= distinct:
        moved = lloyd(sample, earlier, _SETTLED)
        if k or _misfit(moved) < 0.008:
            return moved.centers

    def start(count: int, number: int) -> Solution:
        return lloyd(trial, choose_start(trial, count, "kmeans++", random_for(seed, count, number)), _ROUGH)

    spread = np.square(trial.rows - trial.rows.mean(axis=0)).sum()
    tried = []
    for count in [k] if k else range(min(FEWEST, distinct), distinct + 1):
        first = start(count, 0)
        if count < distinct and first.sse > (1 - _EXPLAINED) * spread:
            tried.append(first)
            continue
        best = min([first, *(start(count, number) for number in range(1, _STARTS))], key=_rank)
        tried.append(lloyd(sample, best.centers, _SETTLED))
        if k or not _misfit(tried[-1]):
            return tried[-1].centers
    settled = [lloyd(sample, solution.centers, _SETTLED) for solution in tried]
    merged = [dissolve(sample, solution, int(np.ceil(SMALLEST * len(values))), _SETTLED) for solution in settled]
    return min([*settled, *(one for one in merged if len(one.centers) >= FEWEST)], key=_rank).centers


def _sample(values: Floats) -> WeightedSample:
    return WeightedSample(np.ascontiguousarray(values), np.ones(len(values), np.int64))


def _misfit(solution: Solution) -> float:
    """By how much the smallest and the largest segment miss their limits."""
    shares = solution.sizes / solution.sizes.sum()
    return float(max(SMALLEST - shares.min(), 0) + max(shares.max() - LARGEST, 0) / 5)


def _rank(solution: Solution) -> tuple[float, float]:
    return _misfit(solution), solution.sse
