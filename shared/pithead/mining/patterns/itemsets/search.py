"""Finds the itemsets that a query asks for, by the method it names."""

from dataclasses import replace

from pithead.engine.runner import Runner
from pithead.errors import InputError
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.itemsets import apriori
from pithead.mining.patterns.itemsets.depth_first import search_depth_first
from pithead.mining.patterns.itemsets.explosion import too_many
from pithead.mining.patterns.itemsets.found import Itemsets, in_partitions
from pithead.mining.patterns.itemsets.query import Method, Query
from pithead.mining.patterns.itemsets.ranking import Ranked, rank_baskets
from pithead.mining.patterns.limits.outcome import Outcome, OverLimitError


def find_itemsets(runner: Runner, baskets: Baskets, query: Query) -> Itemsets:
    """Every itemset that meets the query, stored; or `TooManyItemsetsError`. Nothing is ever cut short."""
    with runner.stage("Sorting baskets", 0, 0.2):
        ranked = rank_baskets(runner, baskets, query.min_count, query.required)
    try:
        with runner.stage("Searching for itemsets", 0.2, 1):
            outcome, method = _search(runner, ranked, query)
    except OverLimitError as excess:
        with runner.stage("Too many itemsets: finding the cause", 0.5, 1):
            raise too_many(runner, baskets, query, ranked.codes[list(excess.so_far.longest)]) from None
    partitions = in_partitions(outcome.stored, runner.space.put_array(ranked.codes))
    return Itemsets(outcome.found, query.min_count, method, partitions)


def _search(runner: Runner, ranked: Ranked, query: Query) -> tuple[Outcome, Method]:
    if query.method == "fp_growth":
        return search_depth_first(runner, ranked, query), "fp_growth"
    # Eclat picks lists or bitmaps for each branch, and has been the quickest on every shape of data measured.
    eclat = replace(query, method="eclat")
    if query.method in ("auto", "eclat"):
        return search_depth_first(runner, ranked, eclat), "eclat"

    # A level-wise search can take hours to reach a limit, so Eclat first counts what is ahead of it.
    results = search_depth_first(runner, ranked, eclat, count_only=True)
    every = replace(eclat, kind="all", max_length=apriori.levels_needed(query), max_results=apriori.MAX_ITEMSETS)
    try:
        frequent = results if query.kind == "all" else search_depth_first(runner, ranked, every, count_only=True)
    except OverLimitError:
        # Level by level, closed and maximal sets are sifted from all the frequent ones, and those are too many.
        return search_depth_first(runner, ranked, eclat), "eclat"
    if frequent.found > apriori.MAX_ITEMSETS:
        raise InputError(
            f"Apriori and AprioriTid hold at most {apriori.MAX_ITEMSETS:,} itemsets, and this threshold gives "
            f"{frequent.found:,}. Choose Eclat or FP-growth, which give the same table.",
            "method",
        )
    return apriori.search_by_level(runner, ranked, query, frequent.found), query.method
