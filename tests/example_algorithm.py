"""Counts the values of one column. Each step counts a partition, and the coordinator adds them up."""

from collections import Counter

import pyarrow as pa

from pithead.data.dataset import Partition
from pithead.data.rows import Rows
from pithead.engine.options import REQUIRED, option
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining import registry
from pithead.mining.contract import Algorithm, Params, Result, Task
from pithead.mining.results import Chart, stored_table


class TallyParams(Params):
    column: str = option(REQUIRED, "Column", "The column whose values are counted.", picks="column")


@step
def count(space: Workspace, partition: Partition, column: str) -> dict[str, int]:
    return dict(Counter(Rows.of(space, partition).text(column).drop_null().to_pylist()))


def add(total: dict[str, int], more: dict[str, int]) -> dict[str, int]:
    return dict(Counter(total) + Counter(more))


def fit(task: Task[TallyParams]) -> Result:
    with task.runner.stage("Counting", 0, 1):
        counts = task.runner.fold(count, add, task.data.partitions, task.params.column)
    values = sorted(counts, key=lambda value: (-counts[value], value))
    table = pa.table({"value": values, "count": [counts[value] for value in values]})
    bars = {"type": "bar", "x": values[:20], "y": table["count"][:20].to_pylist()}
    return Result(
        summary={"values": len(values)},
        tables={"counts": stored_table(task.runner.space, "Counts", table)},
        sections=(Chart("The most frequent values", [bars]),),
    )


ALGORITHM = Algorithm("tally", "Tally", "patterns", "To see how often each value occurs.", "", TallyParams, fit)
registry.add(ALGORITHM)
