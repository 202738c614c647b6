"""Explains a search that found too much: which baskets cause it, and which changes would fit.

Every number offered here has been counted, by a search that gives up within a second.
"""

import math
from dataclasses import replace

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.baskets import BasketPartition, Baskets
from pithead.mining.patterns.itemsets.params import it_fits
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.survey import Survey
from pithead.mining.patterns.limits.thresholds import EFFORT_TO_ADVISE

_NAMED = 10
_MOST_COUNTED = 2_000_000


class TooManyItemsetsError(InputError):
    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem} {advice}".strip(), "min_support")
        self.problem = problem
        self.advice = advice
        """The baskets that cause it, and what would fit at the same threshold."""


@record
class Holders:
    """The baskets that hold an itemset."""

    count: int
    labels: tuple[str, ...]
    shared: Array
    """Every item that they all hold."""


def too_many(runner: Runner, baskets: Baskets, query: Query, longest: Array) -> TooManyItemsetsError:
    """`longest` has the item codes of the longest itemset that the search met."""
    kind = "" if query.kind == "all" else f"{query.kind} "
    other_ways = _other_ways(_quick_survey(runner, baskets, query, EFFORT_TO_ADVISE // 2))
    advice = f"{_cause(runner, baskets, query, longest)} {other_ways}"
    return TooManyItemsetsError(f"This threshold gives more than {query.max_results:,} {kind}itemsets.", advice.strip())


def support_that_fits(runner: Runner, baskets: Baskets, query: Query) -> str:
    survey = _quick_survey(runner, baskets, replace(query, min_count=query.min_count + 1), EFFORT_TO_ADVISE)
    fitting = survey.lowest_within(survey.query.max_results, 0.25 if query.max_results >= _MOST_COUNTED else 0.9)
    if fitting.min_count > baskets.count:
        return "No support is high enough to avoid them."
    return f"{it_fits(fitting.min_count, baskets.count, fitting.found)}."


def _quick_survey(runner: Runner, baskets: Baskets, query: Query, effort: int) -> Survey:
    effort += 100 * baskets.occurrences
    return Survey(runner, baskets, replace(query, max_results=min(query.max_results, _MOST_COUNTED), max_effort=effort))


def _cause(runner: Runner, baskets: Baskets, query: Query, longest: Array) -> str:
    """Names the baskets whose shared items alone make a good part of the excess, if any do."""
    if query.kind != "all" or len(longest) < 2:
        return ""
    holders = runner.fold(find_holders, _merge_holders, baskets.partitions, longest)
    size = len(holders.shared)
    subsets = sum(math.comb(size, length + 1) for length in range(min(size, query.max_length or size)))
    if 100 * subsets < query.max_results:
        return ""
    more = holders.count - len(holders.labels)
    named = ", ".join(holders.labels) + (f" and {more:,} more" if more else "")
    if holders.count == 1:
        who = f"{baskets.label.capitalize()} {named} holds"
    else:
        who = f"{baskets.label.capitalize()}s {named} share"
    many = f"{subsets:,}" if subsets < 10**15 else f"over 10^{math.floor(math.log10(subsets))}"
    return f"{who} {size:,} items, which alone make {many} itemsets."


def _other_ways(survey: Survey) -> str:
    """What fits at the same threshold."""
    query, ways = survey.query, []
    for kind in {"all": ("closed", "maximal"), "closed": ("maximal",), "maximal": ()}[query.kind]:
        if probe := survey.count(query.min_count, kind=kind):
            ways.append(f'kind "{kind}" gives {probe.found:,}')
            break
    # A limit on length only leaves closed and maximal sets out, and is no shorter way to tell the same.
    for length in range(min(4, (query.max_length or 5) - 1), 1, -1) if query.kind == "all" else ():
        if probe := survey.count(query.min_count, max_length=length):
            ways.append(f"a max_length of {length} gives {probe.found:,}")
            break
    return f"At this threshold, {', and '.join(ways)}." if ways else ""


@step
def find_holders(space: Workspace, partition: BasketPartition, itemset: Array) -> Holders:
    offsets, items = partition.arrays(space)
    so_far = np.concatenate([[0], np.isin(items, itemset).cumsum()])
    holds = np.diff(so_far[offsets]) == len(itemset)
    holders = np.flatnonzero(holds)
    held, counts = np.unique(items[np.repeat(holds, np.diff(offsets))], return_counts=True)
    labels = partition.labels(space).take(holders[:_NAMED]).to_pylist()
    return Holders(len(holders), tuple(labels), held[counts == len(holders)])


@merge_step
def _merge_holders(first: Holders, second: Holders) -> Holders:
    if not (first.count and second.count):
        return first if first.count else second
    labels = (first.labels + second.labels)[:_NAMED]
    return Holders(first.count + second.count, labels, np.intersect1d(first.shared, second.shared))
