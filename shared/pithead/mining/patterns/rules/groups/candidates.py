"""The rules to compare, and how many tests each one's p-value must answer for.

Rules of all baskets are picked without a look at the groups, so only their own number counts. A group's own rules are
picked because of its baskets, so they answer for every rule of their shape that could have been (Webb, 2008).
"""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pithead.engine.runner import Runner, whole_fit
from pithead.engine.shuffle import gather_table
from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.limits.thresholds import EFFORT_TO_ADVISE
from pithead.mining.patterns.rules.derivation import RULES
from pithead.mining.patterns.rules.groups.arranging import Groups, baskets_of_group
from pithead.mining.patterns.rules.judging import mark_redundant, measures
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.patterns.rules.search import READABLE, RuleSearch
from pithead.mining.patterns.rules.sets import column, lengths_of

LEAST_COUNT = 5
"""In a tiny group, any share of the baskets is one or two, and every subset of those would be frequent."""

_MOST_COMMON, _MOST_CELLS = 5_000, 500_000
_OWN_IN_ALL, _OWN_A_GROUP = 10_000, 500
_LONGEST = 3
_SMALL = 2**22
_SIDES = ["antecedent", "consequent"]


def choose_candidates(
    runner: Runner, baskets: Baskets, groups: Groups, kept: pa.Table, min_count: int, params: RuleParams
) -> pa.Table:
    """The sides; whether a rule is `common` to all baskets; and `tries`, the factor for its p-value in one group."""
    if len(groups.names) < 2:
        return _listed(kept[:0].select(_SIDES), [], 0)
    order = np.argsort(-measures(kept, baskets.count)["leverage"], kind="stable")
    common = kept.take(order[: min(_MOST_COMMON, _MOST_CELLS // len(groups.names))]).select(_SIDES)

    short = {"max_length": min(params.max_length or _LONGEST, _LONGEST), "max_consequent": 1, "max_results": 10**7}
    own_params = params.model_copy(update=short | {"kind": "all", "method": "auto"})
    shared = runner.space.put(replace(baskets, partitions=())), groups, min_count, own_params
    found = []
    for small in (True, False):
        chosen = np.flatnonzero((groups.customers >= LEAST_COUNT) & ((groups.occurrences <= _SMALL) == small))
        with runner.stage("Searching each group", 0 if small else 0.5, 0.5 if small else 1):
            found += runner.fits(own_rules, chosen.tolist(), small, *shared) if len(chosen) else []
    return _listed(common, found, int((baskets.counts >= LEAST_COUNT).sum()))


def _listed(common: pa.Table, found: list[pa.Table], items: int) -> pa.Table:
    rules = pa.concat_tables([common, *found])
    firsts: dict[tuple[tuple[int, ...], ...], int] = {}
    for place, sides in enumerate(zip(*(rules[side].to_pylist() for side in _SIDES), strict=True)):
        firsts.setdefault(tuple(map(tuple, sides)), place)
    rules = rules.take(np.fromiter(firsts.values(), np.int64))

    is_common = np.arange(len(rules)) < len(common)
    # The two lengths of a group's own rules share a level, as the two kinds of rule do.
    possible = np.array([float(2 * items * math.comb(items, left)) for left in range(_LONGEST)])
    lengths = lengths_of(column(rules, "antecedent")).clip(max=_LONGEST - 1)
    tries = 2 * np.where(is_common, len(common), possible[lengths])
    return rules.append_column("common", pa.array(is_common)).append_column("tries", pa.array(tries))


@whole_fit
def own_rules(runner: Runner, group: int, whole: str, groups: Groups, min_count: int, params: RuleParams) -> pa.Table:
    """A group's leading rules, at the job's support as a share of its own baskets, or higher if that gives too many."""
    everything: Baskets = runner.space.get(whole)
    baskets = baskets_of_group(runner, groups, group, everything)
    search = RuleSearch(runner, baskets, params)
    least = max(LEAST_COUNT, -(-min_count * baskets.count // everything.count))
    fitting, count = search.lowest_within(READABLE, least, EFFORT_TO_ADVISE + 100 * baskets.occurrences)
    if not count:
        return RULES.empty_table().select(_SIDES)
    found = search.find(fitting)[1]
    rules = pa.table(gather_table(runner.space, found.files, 0, len(found.sizes)))
    measured = measures(rules, baskets.count)
    redundant = mark_redundant(column(rules, "antecedent"), column(rules, "consequent"), measured["confidence"])
    # First come those furthest above what their items' popularity in all baskets would give, for their length.
    expected = np.full(len(rules), float(baskets.count))
    for side in _SIDES:
        sets = column(rules, side)
        shares = everything.counts[sets.values.to_numpy()] / everything.count
        expected *= np.multiply.reduceat(shares, sets.offsets.to_numpy()[:-1])
    counts = rules["count"].to_numpy()
    order = np.argsort(-counts * np.log(counts / expected) / lengths_of(column(rules, "antecedent")), kind="stable")
    return rules.take(order[~redundant[order]][: min(_OWN_A_GROUP, _OWN_IN_ALL // len(groups.names))]).select(_SIDES)
