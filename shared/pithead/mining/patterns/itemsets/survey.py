"""How many itemsets each threshold would give, found by searches that only count and give up early."""

import math
from dataclasses import replace
from typing import Any

from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.itemsets.depth_first import search_depth_first
from pithead.mining.patterns.itemsets.query import Outcome, OverLimitError, Query
from pithead.mining.patterns.itemsets.ranking import rank_baskets


@record
class Probe:
    min_count: int
    itemsets: int
    effort: int


class Survey:
    """Counts itemsets at thresholds from the query's `min_count` up, within its `max_results` and `max_effort`."""

    def __init__(self, runner: Runner, baskets: Baskets, query: Query) -> None:
        self._runner, self.query = runner, replace(query, method="eclat")
        self._ranked = rank_baskets(runner, baskets, query.min_count, query.required)
        self.highest = int(self._ranked.counts[self._ranked.first :].max(initial=0))
        """Above this count there are no itemsets."""
        self.overflowed = False
        """Whether the last search to pass a limit found too much, rather than took too long."""
        self.longest = self._ranked.codes[:0]
        """The item codes of the longest itemset that it met."""

    def count(self, min_count: int, **changes: Any) -> Probe | None:
        """None if the search passes a limit. `changes` are to the query, such as another `kind`."""
        outcome = self._search(replace(self.query, min_count=min_count, **changes))
        return None if outcome is None else Probe(min_count, outcome.itemsets, outcome.effort)

    def lowest_within(self, itemsets: int, enough: float = 0.25) -> Probe:
        """A low threshold that gives at most this many itemsets: past `highest` if there is no other.

        It comes down from the top, each time as far as the growth so far says is safe, since a search that
        fits is short and one that does not runs to the limit. It settles for the share `enough` of the itemsets.
        """
        too_low = floor = self.query.min_count - 1
        fits = Probe(max(self.highest, too_low) + 1, 0, 0)
        guess = self.highest // 2
        while fits.itemsets <= enough * itemsets:
            if fits.min_count - too_low <= 1 + (too_low // 100 if fits.itemsets else 0):
                break
            guess = min(max(guess, too_low + 1), fits.min_count - 1)
            outcome = self._search(replace(self.query, min_count=guess))
            if outcome and outcome.itemsets <= itemsets:
                growth = math.log((outcome.itemsets + 2) / (fits.itemsets + 1)) / math.log(fits.min_count / guess)
                fits = Probe(guess, outcome.itemsets, outcome.effort)
                wanted = math.log(min(30, itemsets / 2 / max(1, fits.itemsets)))
                guess = int(guess * math.exp(-min(1, max(wanted, 0.1) / max(growth, 0.1))))
            elif outcome and self.query.kind != "maximal":
                # The counts of all that was found give the answer outright.
                spectrum = outcome.spectrum
                lowest = int(spectrum.counts[spectrum.itemsets[::-1].cumsum()[::-1] > itemsets].max()) + 1
                return Probe(lowest, spectrum.at_least(lowest), outcome.effort)
            else:
                too_low = guess
            if too_low > floor:
                guess = max(guess, round(math.sqrt(too_low * fits.min_count)))
        return fits

    def _search(self, query: Query) -> Outcome | None:
        try:
            return search_depth_first(self._runner, self._ranked, query, count_only=True)
        except OverLimitError as excess:
            self.overflowed = excess.so_far.itemsets > query.max_results
            self.longest = self._ranked.codes[list(excess.so_far.longest)]
            return None
