"""Frequent itemsets level by level, as a prefix tree in arrays: candidate generation, and the finished tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pithead.engine.arrays import Array
from pithead.mining.patterns.itemsets.query import Kind
from pithead.mining.patterns.itemsets.room import spans_of

UNSEARCHED = -1
_JOINS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Level:
    """The itemsets of one length, each its parent in the level above and one earlier-ranked item, in that order."""

    parents: Array
    items: Array
    counts: Array


@dataclass(frozen=True)
class Candidates:
    items: Array
    subsets: Array
    """For each candidate, the itemset left by dropping each of its items; `UNSEARCHED` if that has no required item."""

    @property
    def parents(self) -> Array:
        return self.subsets[:, -1]

    @property
    def siblings(self) -> Array:
        return self.subsets[:, -2]


def generate_candidates(level: Level, subsets: Array, first: int) -> Iterator[Candidates]:
    """Joins itemsets that differ only in their last item, and drops any join with an infrequent subset.

    Candidates come in lots that fit in memory. The itemsets before `first` are not extended.
    """
    eldest = np.searchsorted(level.parents, level.parents)
    joins = np.arange(len(eldest)) - eldest
    joins[:first] = 0
    keys = _keys(level.parents, level.items)
    for span in spans_of(joins, _JOINS_AT_ONCE):
        parents = np.repeat(np.arange(span.start, span.stop), joins[span])
        siblings = eldest[parents] + np.arange(len(parents)) - np.searchsorted(parents, parents)
        items = level.items[siblings]
        own = np.empty((len(parents), subsets.shape[1] + 1), np.int32)
        own[:, -2], own[:, -1] = siblings, parents
        frequent = np.ones(len(parents), bool)
        for dropped in range(subsets.shape[1] - 1):
            above = subsets[parents, dropped]
            wanted = _keys(above, items)
            found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            frequent &= (keys[found] == wanted) | (above == UNSEARCHED)
            own[:, dropped] = np.where(above == UNSEARCHED, UNSEARCHED, found)
        if frequent.any():
            yield Candidates(items[frequent], own[frequent])


def _keys(parents: Array, items: Array) -> Array:
    keys: Array = (parents.astype(np.int64) << 32) + items
    return keys


def candidate_tree(levels: Sequence[Level], candidates: Candidates) -> tuple[Array, Array]:
    """The branches that lead to the candidates, breadth first: each node's item, and each inner node's first child."""
    items, sizes = [candidates.items], []
    parents = candidates.parents
    for level in reversed(levels):
        kept, children = np.unique(parents, return_counts=True)
        items.append(level.items[kept])
        sizes.append(children)
        parents = level.parents[kept]
    firsts = np.cumsum(np.concatenate([[1, len(parents)], *reversed(sizes)]))
    return np.concatenate([[0], *reversed(items)]).astype(np.int32), firsts.astype(np.int32)


def covered_by(level: Level, subsets: Array, counts: Array, kind: Kind) -> Array:
    """Marks the itemsets that those of the next level show to be not closed, or not maximal."""
    covered = np.zeros(len(level.items), bool)
    for subset in subsets.T if kind != "all" else ():
        searched = subset != UNSEARCHED
        covered[subset[searched & (level.counts[subset] == counts) if kind == "closed" else searched]] = True
    return covered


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
        places = places[level.parents] + 1 + before - before[np.searchsorted(level.parents, level.parents)]
        columns = np.full(len(size), depth + 1), level.items, level.counts * wanted[depth]
        nodes[places[size > 0]] = np.column_stack(columns)[size > 0]
    return nodes
