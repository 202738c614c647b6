"""Finds the itemsets that a query asks for, or says what would fit."""

from dataclasses import replace

from pithead.engine.runner import Runner
from pithead.errors import InputError
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.itemsets.depth_first import search_depth_first
from pithead.mining.patterns.itemsets.found import Itemsets, in_batches
from pithead.mining.patterns.itemsets.params import support_for
from pithead.mining.patterns.itemsets.query import OverLimitError, Query
from pithead.mining.patterns.itemsets.ranking import rank_baskets
from pithead.mining.patterns.itemsets.survey import Probe, Survey


class TooManyItemsetsError(InputError):
    def __init__(self, message: str, fitting: Probe) -> None:
        super().__init__(message, "min_support")
        self.fitting = fitting
        """A threshold that fits. It gives no itemsets if nothing else does."""


def find_itemsets(runner: Runner, baskets: Baskets, query: Query) -> Itemsets:
    """Every itemset that meets the query, stored; or `TooManyItemsetsError`. Nothing is ever cut short."""
    query = replace(query, method="eclat" if query.method == "auto" else query.method)
    with runner.stage("Sorting baskets", 0, 0.2):
        ranked = rank_baskets(runner, baskets, query.min_count, query.kind != "all", query.required)
    try:
        with runner.stage("Searching for itemsets", 0.2, 1):
            outcome = search_depth_first(runner, ranked, query)
    except OverLimitError:
        with runner.stage("Too many itemsets: finding a support that fits", 0.5, 1):
            limit = min(query.max_results, 2_000_000)
            higher = replace(query, min_count=query.min_count + 1, max_results=limit)
            fitting = Survey(runner, baskets, higher).lowest_within(limit)
        raise TooManyItemsetsError(
            f"This threshold gives more than {query.max_results:,} itemsets. A min_support of "
            f"{support_for(fitting.min_count, baskets.count)} (min_count {fitting.min_count}) fits, "
            f"and gives {fitting.itemsets:,}.",
            fitting,
        ) from None
    batches = in_batches(outcome.pieces, runner.space.put_array(ranked.codes))
    return Itemsets(outcome.itemsets, query.min_count, query.method, batches)
