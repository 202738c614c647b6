"""Frequent itemsets: the miners, for any algorithm to build on, and the `itemsets` algorithm.

    itemsets = find_itemsets(runner, baskets, params.query(min_count))
    runner.map(some_step, itemsets.partitions)  # In the step: offsets, items, counts = partition.arrays(space)

`Survey` counts itemsets without storing them, to choose a threshold or to preview several.
"""

from pithead.mining.patterns.itemsets.explosion import TooManyItemsetsError
from pithead.mining.patterns.itemsets.found import ItemsetPartition, Itemsets
from pithead.mining.patterns.itemsets.params import ItemsetParams, ThresholdParams, exact_decimal, it_fits, support_for
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.search import find_itemsets
from pithead.mining.patterns.itemsets.survey import Survey

__all__ = [
    "ItemsetParams",
    "ItemsetPartition",
    "Itemsets",
    "Query",
    "Survey",
    "ThresholdParams",
    "TooManyItemsetsError",
    "exact_decimal",
    "find_itemsets",
    "it_fits",
    "support_for",
]
