"""The look ahead on the form: the itemsets at each support, and the rules too where they are quick to count."""

from dataclasses import replace

import pyarrow as pa

from pithead.mining.contract import Result, Task
from pithead.mining.patterns.baskets import read_baskets
from pithead.mining.patterns.itemsets.preview import count_supports, would_stop
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.patterns.rules.periods import split_periods
from pithead.mining.patterns.rules.search import SURVEYED_ITEMSETS, RuleSearch
from pithead.mining.results import Grid


def preview_rules(task: Task[RuleParams]) -> Result:
    runner, params = task.runner, task.params
    with runner.stage("Counting items", 0, 0.2):
        baskets = read_baskets(task, params.date if params.hold_out else None)
        search = RuleSearch(runner, split_periods(runner, baskets, params)[0] if params.hold_out else baskets, params)
    with runner.stage("Counting itemsets", 0.2, 0.7):
        result = count_supports(runner, search.baskets, params, search.query)
    supports = result.summary["supports"]
    quick = [row["min_count"] for row in supports if row["itemsets"] <= SURVEYED_ITEMSETS]
    if result.summary["sampled"] or not quick:
        return result

    with runner.stage("Counting rules", 0.7, 1):
        rules: dict[int, int] = {}
        # One search tells all the higher thresholds' numbers, except for maximal itemsets.
        for lowest in quick if params.kind == "maximal" else [min(quick)]:
            floor, spectrum = search.spectrum(lowest, 10 * SURVEYED_ITEMSETS)
            rules |= {count: spectrum.at_least(count) for count in quick if count >= floor and count not in rules}
    column = [rules.get(row["min_count"]) for row in supports]
    grid, *rest = result.sections
    assert isinstance(grid, Grid)
    table = grid.table.add_column(3, "Rules", pa.array(column, pa.int64()))
    caption = f"{grid.caption} Each million rules adds a second or two."
    counted = [row | {"rules": number} for row, number in zip(supports, column, strict=True)]
    if excess := [row["support"] for row in counted if (row["rules"] or 0) > params.max_results]:
        rest = [would_stop(excess[0], f"{params.max_results:,} rules")]
    sections = (replace(grid, table=table, caption=caption), *rest)
    return replace(result, summary=result.summary | {"supports": counted}, sections=sections)
