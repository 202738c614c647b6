"""Frequent itemsets level by level, as a prefix tree in arrays."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.mining.patterns.itemsets.kernels.candidates import find_subsets, strike_subsets
from pithead.mining.patterns.itemsets.query import Kind


@record
class Level:
    """The itemsets of one length, each its parent in the level above and one earlier-ranked item, in that order."""

    parents: Array
    items: Array
    counts: Array

    @staticmethod
    def of(parts: Sequence["Level"]) -> "Level":
        columns = zip(*((part.parents, part.items, part.counts) for part in parts), strict=True)
        return Level(*(np.concatenate(column, dtype=np.int32) for column in columns))

    def eldest(self) -> Array:
        """Each itemset's first sibling."""
        return run_starts(self.parents)


def run_starts(values: Array) -> Array:
    """For each value, where its run of equal ones starts."""
    starts = np.arange(len(values), dtype=np.int32)
    starts[1:] *= values[1:] != values[:-1]
    return np.maximum.accumulate(starts)


def sift(levels: Sequence[Level], kind: Kind, first: int) -> list[Array]:
    """Marks each level's results: those with an item from `first` on, that the next level shows to be of that kind."""
    wanted = [np.arange(len(levels[0].items)) >= first, *(np.ones(len(level.items), bool) for level in levels[1:])]
    subsets, prefixes = np.zeros((len(levels[0].items), 1), np.int32), 1
    for depth, (above, level) in enumerate(pairwise(levels) if kind != "all" else ()):
        children = np.concatenate([[0], np.bincount(above.parents, minlength=prefixes).cumsum()])
        found = np.empty((len(level.items), depth + 2), np.int32)
        find_subsets(subsets, children, above.items, level.parents, level.items, found)
        if not depth:
            found[found < first] = -1
        strike_subsets(found, level.counts, above.counts, kind == "closed", wanted[depth])
        subsets, prefixes = found, len(above.items)
    return wanted


def as_nodes(levels: Sequence[Level], wanted: Sequence[Array]) -> Array:
    """The wanted itemsets and the paths to them, in preorder (see `kernels.nodes`)."""
    sizes = [np.zeros(len(level.items), np.int32) for level in levels]
    for depth in reversed(range(len(levels))):
        sizes[depth] += wanted[depth] | (sizes[depth] > 0)
        if depth:
            np.add.at(sizes[depth - 1], levels[depth].parents, sizes[depth])
    nodes = np.empty((sizes[0].sum(), 3), np.int32)
    places = np.array([-1])
    for depth, (level, size) in enumerate(zip(levels, sizes, strict=True)):
        before = size.cumsum() - size
        places = places[level.parents] + 1 + before - before[level.eldest()]
        kept = np.flatnonzero(size)
        own = places[kept]
        nodes[own, 0], nodes[own, 1], nodes[own, 2] = depth + 1, level.items[kept], (level.counts * wanted[depth])[kept]
    return nodes
