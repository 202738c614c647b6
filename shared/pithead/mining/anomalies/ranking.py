"""Exact ranks of any number of scores, by sorting with regular sampling (Shi and Schaeffer, 1992).

A key holds a score and a row number, so keys differ, and equal scores rank in the order of their rows.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace

_STRIDE = 2**12
_STRIDES_A_BUCKET = 2**10


@record
class SortedKeys:
    key: str
    """Where they are stored."""
    marks: Array
    """One in every stride."""

    @staticmethod
    def of(space: Workspace, keys: Array) -> "SortedKeys":
        keys = np.sort(keys)
        return SortedKeys(space.put_array(keys), keys[_STRIDE - 1 :: _STRIDE].copy())


@record
class Bucket:
    """All of the keys from `low` up to `high`, in order."""

    low: int
    high: int
    key: str
    before: int


def keys_of(scores: Floats, rows: Ints) -> Array:
    """The strangest row has the least. Scores are float32 and not negative, so they sort as their bits do."""
    bits = ~scores.astype(np.float32).view(np.uint32)
    keys: Array = bits.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64)
    return keys


def sort_into_buckets(runner: Runner, runs: Sequence[SortedKeys]) -> list[Bucket]:
    cuts = np.sort(np.concatenate([run.marks for run in runs]))[_STRIDES_A_BUCKET::_STRIDES_A_BUCKET].tolist()
    return runner.map(fill_bucket, list(pairwise([0, *cuts, 2**64 - 1])), [run.key for run in runs])


@step
def fill_bucket(space: Workspace, span: tuple[int, int], runs: list[str]) -> Bucket:
    inside, before = [], 0
    for run in runs:
        keys = space.array(run)
        start, end = keys.searchsorted(np.array(span, np.uint64))
        inside.append(keys[start:end].copy())
        before += int(start)
    return Bucket(*span, space.put_array(np.sort(np.concatenate(inside))), before)


def ranks_of(space: Workspace, keys: Array, buckets: Sequence[Bucket]) -> Ints:
    """From 1."""
    order, ranks = np.argsort(keys), np.empty(len(keys), np.int64)
    ordered = keys[order]
    for bucket in buckets:
        own = slice(*ordered.searchsorted(np.array([bucket.low, bucket.high], np.uint64)))
        ranks[order[own]] = bucket.before + 1 + space.array(bucket.key).searchsorted(ordered[own])
    return ranks
