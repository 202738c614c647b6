"""How many itemsets each threshold would give, found by searches that only count and give up early."""

from dataclasses import replace
from typing import Any

from pithead.engine.runner import Runner
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.itemsets.depth_first import search_depth_first
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.ranking import rank_baskets
from pithead.mining.patterns.limits.outcome import Outcome, OverLimitError
from pithead.mining.patterns.limits.thresholds import Probe, lowest_within


class Survey:
    """Counts itemsets at thresholds from the query's `min_count` up, within its `max_results` and `max_effort`."""

    def __init__(self, runner: Runner, baskets: Baskets, query: Query) -> None:
        self._runner, self.query = runner, replace(query, method="eclat")
        self._ranked = rank_baskets(runner, baskets, query.min_count, query.required)
        self.highest = int(self._ranked.counts[self._ranked.first :].max(initial=0))
        """Above this count there are no itemsets."""
        self.overflowed = False
        """Whether the last count to pass a limit found too much, rather than took too long."""
        self.longest = self._ranked.codes[:0]
        """The item codes of the longest itemset that it met."""

    def count(self, min_count: int, **changes: Any) -> Probe | None:
        """None if the search passes a limit. `changes` are to the query, such as another `kind`."""
        try:
            outcome = self.search(min_count, **changes)
        except OverLimitError as excess:
            self.overflowed = excess.so_far.found > self.query.max_results
            self.longest = self._ranked.codes[list(excess.so_far.longest)]
            return None
        return Probe(min_count, outcome.found, outcome.effort)

    def lowest_within(self, most: int, enough: float = 0.25) -> Probe:
        return lowest_within(self.search, self.query.min_count, self.highest, most, enough, 2 * self.query.max_effort)

    def search(self, min_count: int, **changes: Any) -> Outcome:
        """Or `OverLimitError`."""
        query = replace(self.query, min_count=min_count, **changes)
        return search_depth_first(self._runner, self._ranked, query, count_only=True)
