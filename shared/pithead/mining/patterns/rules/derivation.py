"""Splits itemsets into confident rules (Agrawal and Srikant, 1994), on workers, a stride of the itemsets a step.

Moving an item from a rule's left side to its right never raises its confidence. So right sides grow one item at
a time, each from two confident rules that differ only in their last.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array, Bools
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.baskets import BasketPartition
from pithead.mining.patterns.itemsets import ItemsetPartition
from pithead.mining.patterns.itemsets.room import spans_of
from pithead.mining.patterns.rules import kernels
from pithead.mining.patterns.rules.sets import CountIndex, SetCounter, Sets, arrays_of, lengths_of, sets_of

RULES = pa.schema(
    {
        "antecedent": pa.list_(pa.int32()),
        "consequent": pa.list_(pa.int32()),
        "count": pa.int64(),
        "antecedent_count": pa.int64(),
        "consequent_count": pa.int64(),
    }
)

_ITEMS_AT_ONCE = 2**21


@record
class Stride:
    """Every `of`-th itemset of a partition."""

    partition: ItemsetPartition
    start: int
    of: int


@record
class Terms:
    min_confidence: Fraction
    max_consequent: int
    left: str
    """The key of an array that marks the items allowed on that side."""
    right: str
    item_counts: str
    index: CountIndex
    partitions: tuple[BasketPartition, ...]


class Derivation:
    """One stride's rules. Raising `min_count` while they come drops the rest of those below it."""

    def __init__(self, space: Workspace, stride: Stride, terms: Terms) -> None:
        self.space, self.terms, self.min_count = space, terms, 1
        offsets, items, counts = stride.partition.arrays(space)
        own = np.flatnonzero(np.diff(offsets) > 1)[stride.start :: stride.of]
        self.itemsets, self.counts = sets_of(offsets, items).take(own), counts[own]
        self.lengths = lengths_of(self.itemsets).astype(np.int64)
        self.item_counts = space.array(terms.item_counts)

    def __iter__(self) -> Iterator[pa.Table]:
        left, right = self.space.array(self.terms.left), self.space.array(self.terms.right)
        offsets, items = arrays_of(self.itemsets)
        owners = np.repeat(np.arange(len(self.counts)), self.lengths)
        # What may not stand on the left must all fit on the right.
        self.barred = np.bincount(owners[~left[items]], minlength=len(self.counts))
        for span in spans_of(self.lengths**2, _ITEMS_AT_ONCE):
            places = np.arange(offsets[span.start], offsets[span.stop])
            places = places[right[items[places]]]
            yield from self._grow(owners[places], items[places, None], owners[places])

    def _grow(self, owners: Array, consequents: Array, families: Array) -> Iterator[pa.Table]:
        """Tries each owner itemset with its row of `consequents`. A family's rows differ only in their last item."""
        size = consequents.shape[1]
        still_barred = self.barred[owners] - (~self.space.array(self.terms.left)[consequents]).sum(axis=1)
        tried = (self.counts[owners] >= self.min_count) & (still_barred <= self.terms.max_consequent - size)
        owners, consequents, families = owners[tried], consequents[tried], families[tried]
        antecedents = self._without(owners, consequents)
        counts, antecedent_counts = self.counts[owners], self._count(antecedents)
        confident = meets(counts, antecedent_counts, self.terms.min_confidence)

        kept = np.flatnonzero(confident & (still_barred[tried] == 0))
        sides = sets_of(np.arange(len(kept) + 1) * size, consequents[kept].reshape(-1))
        columns = [antecedents.take(kept), sides, counts[kept], antecedent_counts[kept], self._count(sides)]
        yield pa.table(columns, schema=RULES)

        if size < self.terms.max_consequent:
            growing = confident & (self.lengths[owners] > size + 1)
            owners, consequents, families = owners[growing], consequents[growing], families[growing]
            later = np.searchsorted(families, families, side="right") - np.arange(len(families)) - 1
            for span in spans_of(later * self.lengths[owners], _ITEMS_AT_ONCE):
                elder = np.repeat(np.arange(span.start, span.stop), later[span])
                younger = elder + 1 + np.arange(len(elder)) - np.searchsorted(elder, elder)
                if len(elder):
                    longer = np.column_stack([consequents[elder], consequents[younger, -1]])
                    yield from self._grow(owners[elder], longer, elder)

    def _without(self, owners: Array, consequents: Array) -> Sets:
        offsets = np.concatenate([[0], np.cumsum(self.lengths[owners] - consequents.shape[1])])
        rest = np.empty(offsets[-1], np.int32)
        kernels.subtract_sets(*arrays_of(self.itemsets), owners, np.ascontiguousarray(consequents), rest)
        return sets_of(offsets, rest)

    def _count(self, sets: Sets) -> Array:
        """A closed, maximal or constrained search does not find every subset. Those are counted in the baskets."""
        offsets, items = arrays_of(sets)
        if len(items) == len(sets):
            return self.item_counts[items]
        counts = self.terms.index.counts(self.space, sets)
        single = np.diff(offsets) == 1
        counts[single] = self.item_counts[items[offsets[:-1][single]]]
        if len(missing := np.flatnonzero(counts == 0)):
            counter = SetCounter(sets.take(missing), len(self.item_counts))
            counts[missing] = counter.in_partitions(self.space, self.terms.partitions)
        return counts


def meets(counts: Array, totals: Array, share: Fraction) -> Bools:
    """Whether each count is at least that share of its total, compared as whole numbers."""
    whole = np.int64 if share.denominator < 2**30 else object
    return np.asarray(counts.astype(whole) * share.denominator >= totals.astype(whole) * share.numerator, bool)
