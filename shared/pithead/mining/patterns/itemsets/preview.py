"""The look ahead on the form: how many itemsets each support would give, and roughly how long it would take."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.contract import Result, Task
from pithead.mining.patterns.baskets import BasketPartition, Baskets, read_baskets
from pithead.mining.patterns.itemsets.explosion import too_many
from pithead.mining.patterns.itemsets.params import ItemsetParams, ThresholdParams, exact_decimal, least_count
from pithead.mining.patterns.itemsets.query import Query
from pithead.mining.patterns.itemsets.survey import Survey
from pithead.mining.patterns.limits.thresholds import Probe
from pithead.mining.patterns.wording import threshold_percent
from pithead.mining.results import Grid, Section, Text

_SUPPORTS = [Fraction(tenths, 10) for tenths in range(9, 2, -1)] + [
    Fraction(digit, 10**power) for power in range(1, 6) for digit in (5, 2, 1) if (power, digit) != (1, 5)
]
_SAMPLE_ITEMS = 4_000_000
# In rough nanoseconds of one core, like a probe's effort.
_BUDGET = 6 * 10**8
_TO_READ_AN_ITEM = 30
_TO_WRITE_AN_ITEMSET = 80


def preview_supports(task: Task[ItemsetParams]) -> Result:
    with task.runner.stage("Counting items", 0, 0.3):
        baskets = read_baskets(task)
    with task.runner.stage("Counting itemsets", 0.3, 1):
        return count_supports(task.runner, baskets, task.params, task.params.query)


def count_supports(
    runner: Runner, everything: Baskets, params: ThresholdParams, query: Callable[[int], Query]
) -> Result:
    """`query` is what the job would search for at a count. Its own threshold, if it has one, is among those tried."""
    baskets = _sample(runner, everything)
    scale = everything.count / baskets.count
    supports = {least_count(support, baskets.count): support for support in reversed(_SUPPORTS)}
    supports = {count: support for count, support in supports.items() if support * baskets.count >= 2}
    if params.min_support or params.min_count:
        own = (
            exact_decimal(params.min_support)
            if params.min_support
            else Fraction(params.min_count or 1, everything.count)
        )
        supports[least_count(own, baskets.count)] = own

    survey = Survey(runner, baskets, query(min(supports, default=1)))
    tried = _count_down(survey, sorted(supports, reverse=True), _BUDGET + 500 * baskets.occurrences)
    warnings: list[Section] = []
    if tried and tried[-1][1] is None:
        count = tried[-1][0]
        warnings.append(_warning(runner, baskets, survey, count, supports[count], named=scale == 1))

    rows = [
        {
            "support": float(supports[count]),
            "min_count": least_count(supports[count], everything.count),
            "itemsets": probe.found,
            "seconds": round(_seconds(probe, everything.occurrences, scale), 1),
        }
        for count, probe in tried
        if probe and probe.found
    ]
    summary = {"baskets": everything.count, "supports": rows, "sampled": scale > 1}
    return Result(summary, {}, (_grid(rows, baskets.count if scale > 1 else 0), *warnings))


def _count_down(survey: Survey, counts: list[int], budget: int) -> list[tuple[int, Probe | None]]:
    """Goes on until a search passes a limit, or the time for a preview is spent."""
    tried = []
    for count in counts:
        probe = survey.count(count, max_effort=budget)
        tried.append((count, probe))
        if probe is None:
            break
        budget -= probe.effort
    return tried


def _seconds(probe: Probe, occurrences: int, scale: float) -> float:
    return (occurrences * _TO_READ_AN_ITEM + probe.effort * scale + probe.found * _TO_WRITE_AN_ITEMSET) / 1e9


def _warning(runner: Runner, baskets: Baskets, survey: Survey, count: int, support: Fraction, named: bool) -> Text:
    if not survey.overflowed:
        return Text(f"Supports of {threshold_percent(support)} or less would take too long to count here.")
    query = replace(survey.query, min_count=count)
    advice = too_many(runner, baskets, query, survey.longest).advice if named else ""
    return would_stop(support, f"{query.max_results:,} itemsets", advice)


def would_stop(support: float | Fraction, limit: str, advice: str = "") -> Text:
    text = f"At {threshold_percent(support)} there are more than {limit}, so a job would stop. {advice}"
    return Text(text.strip(), tone="warning")


def _grid(rows: list[dict[str, Any]], sample: int) -> Grid:
    table = pa.table(
        {
            "Support": pa.array([threshold_percent(row["support"]) for row in rows], pa.string()),
            "Baskets": pa.array([row["min_count"] for row in rows], pa.int64()),
            "Itemsets": pa.array([row["itemsets"] for row in rows], pa.int64()),
            "Rough time": pa.array([_in_words(row["seconds"]) for row in rows], pa.string()),
        }
    )
    caption = "Times are for one worker and the quickest method."
    if sample:
        caption += f" The numbers of itemsets are estimates, from {sample:,} of the baskets."
    return Grid("What each support would give", table, caption)


def _in_words(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    return f"about {seconds:.0f} s" if seconds < 90 else f"about {seconds / 60:.0f} min"


def _sample(runner: Runner, baskets: Baskets) -> Baskets:
    """Partitions from all through the data, if it is large."""
    partitions = baskets.partitions[:: max(1, baskets.occurrences // _SAMPLE_ITEMS)]
    count = sum(partition.baskets for partition in partitions)
    if count in (0, baskets.count):
        return baskets
    counts = runner.fold(count_items, np.add, partitions, len(baskets.counts))
    # An item with no count has been ruled out of the search.
    return replace(baskets, count=count, counts=counts * (baskets.counts > 0), partitions=partitions)


@step
def count_items(space: Workspace, partition: BasketPartition, items: int) -> Array:
    return np.bincount(partition.arrays(space)[1], minlength=items)
