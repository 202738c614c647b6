"""Rules with the items they name, and the choice of those that fit a basket."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.mining.contract import Model
from pithead.mining.patterns.baskets.long import offsets_of
from pithead.mining.patterns.baskets.shapes import Shape
from pithead.mining.patterns.rules import kernels
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.patterns.rules.sets import arrays_of, column, lengths_of


@record
class RuleSet(Model):
    rules: pa.Table
    """The most confident first. The sides are dictionary-encoded: their codes are rows of `items`."""
    items: pa.Table
    """`name`, `key` and `count`, the most frequent first."""
    baskets: int
    occurrences: int
    min_count: int
    shape: Shape
    params: RuleParams

    def choose(self, offsets: Array, items: Array, most: int) -> Array:
        """For each basket, the best rule for each item it lacks, best first. The number of rules pads each row."""
        chosen = np.full((len(offsets) - 1, most), len(self.rules), np.int32)
        antecedents = arrays_of(column(self.rules, "antecedent"))
        kernels.best_rules(offsets, items, *antecedents, *self._filing, chosen)
        return chosen

    @cached_property
    def _filing(self) -> tuple[Array, Array, Array]:
        """Each rule's item, and the rules that suggest one item, filed under the last item of their left side."""
        consequents = column(self.rules, "consequent")
        left_offsets, left_items = arrays_of(column(self.rules, "antecedent"))
        right_offsets, right_items = arrays_of(consequents)
        single = np.flatnonzero(lengths_of(consequents) == 1)
        under = left_items[left_offsets[1:] - 1][single]
        starts = offsets_of(np.bincount(under, minlength=len(self.items)))
        return right_items[right_offsets[:-1]], starts, single[np.argsort(under, kind="stable")]


def known_only(offsets: Array, items: Array) -> tuple[Array, Array]:
    """Drops the items whose code is -1."""
    return offsets_of(items >= 0)[offsets], items[items >= 0]
