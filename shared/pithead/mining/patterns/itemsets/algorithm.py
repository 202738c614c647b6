"""Frequent itemsets: the sets of items that many baskets hold.

Workers count the items of each partition, search by groups of items, and write the table in parts. The
coordinator holds only the items and their counts.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.contract import Algorithm, Result, Task
from pithead.mining.patterns.baskets import check_baskets, read_baskets, suggest_baskets
from pithead.mining.patterns.itemsets.found import Batch
from pithead.mining.patterns.itemsets.params import ItemsetParams
from pithead.mining.patterns.itemsets.search import find_itemsets
from pithead.mining.patterns.itemsets.survey import Survey
from pithead.mining.results import Fact, Facts, Table

READABLE = 2_000


def fit(task: Task[ItemsetParams]) -> Result:
    runner, params = task.runner, task.params
    with runner.stage("Counting items", 0, 0.15):
        baskets = read_baskets(task)
    min_count = params.threshold(baskets.count)
    if min_count is None:
        with runner.stage("Choosing a support", 0.15, 0.3):
            survey = Survey(runner, baskets, replace(params.query(2), max_results=50 * READABLE))
            min_count = survey.lowest_within(min(READABLE, params.max_results)).min_count
    with runner.stage("Searching for itemsets", 0.3, 0.75):
        itemsets = find_itemsets(runner, baskets, params.query(min_count))
    with runner.stage("Writing the table", 0.75, 1):
        names = runner.space.put(baskets.names[: np.count_nonzero(baskets.counts >= min_count)])
        written = runner.map(write_batch, itemsets.batches, names, baskets.count)
    table = Table("Itemsets", tuple(one.part for one in written), order=("-count",), percents=("support",))
    summary = {"itemsets": itemsets.total, "baskets": baskets.count, "min_count": min_count}
    sections = (Facts((Fact("Itemsets", f"{itemsets.total:,}"),)),)
    return Result(summary, {"itemsets": table}, sections, receipt=baskets.receipt)


@record
class Written:
    part: Part
    by_length: Array


@step
def write_batch(space: Workspace, batch: Batch, names: str, baskets: int) -> Written:
    offsets, items, counts = batch.arrays(space)
    # Parquet takes the codes as they are. Without Arrow's own schema in the file, readers get plain text.
    text = pa.DictionaryArray.from_arrays(items, space.get(names), safe=False)
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), text)
    table = pa.table({"items": lists, "count": counts, "support": counts / baskets})
    return Written(space.write_part(table, store_schema=False), np.bincount(np.diff(offsets)))


ALGORITHM = Algorithm(
    name="itemsets",
    title="Frequent itemsets",
    family="patterns",
    when="Lists the sets of items that often turn up in the same basket.",
    citation="Agrawal and Srikant (1994); Zaki (2000); Han, Pei and Yin (2000); Uno, Kiyomi and Arimura (2004)",
    params=ItemsetParams,
    fit=fit,
    layouts=("baskets", "table"),
    check=check_baskets,
    suggest=suggest_baskets,
)
