"""Customer segments: k-means on each customer's recency, frequency and spend.

Workers measure each bucket's customers and send a sample. The centers are found on that, and then workers place every
customer, write the table, and total each segment's measures and items. A log of one bucket does all that in one step.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Floats
from pithead.engine.merging import merge_step
from pithead.engine.options import option
from pithead.engine.runner import Runner, step, whole_fit
from pithead.engine.workspace import Workspace
from pithead.mining.clustering.matching import Moves, continue_numbers
from pithead.mining.contract import Algorithm, Result, Task
from pithead.mining.customers.buckets import firsts, read_bucket
from pithead.mining.customers.history import History
from pithead.mining.customers.params import LogParams
from pithead.mining.customers.reduction import Log, reduce_log
from pithead.mining.customers.roles import check_log, suggest_log
from pithead.mining.customers.segments.grouping import find_centers
from pithead.mining.customers.segments.measures import Scale, matrix_of, measure
from pithead.mining.customers.segments.model import Segments, SegmentsModel
from pithead.mining.customers.segments.naming import suggest_names
from pithead.mining.customers.segments.report import Tally, report

_SAMPLED = 30_000


class SegmentParams(LogParams):
    k: int | None = option(None, "Segments (k)", "Left empty, three to eight are chosen.", ge=2, le=20)


def fit(task: Task[SegmentParams]) -> Result:
    runner, params = task.runner, task.params
    with runner.stage("Reading the log", 0, 0.6):
        log = reduce_log(runner, task.data, params, items=True)
    earlier = task.previous.found if isinstance(task.previous, SegmentsModel) else None
    with runner.stage("Finding segments", 0.6, 1):
        [result] = runner.fits(segment, [log], log.buckets == 1, params, earlier, task.unused_segment)
    return result


@whole_fit
def segment(runner: Runner, log: Log, params: SegmentParams, earlier: Segments | None, unused: int) -> Result:
    runner.expect(0.3)
    sample = runner.fold(sample_customers, stacked, range(log.buckets), log)
    [found] = runner.map(find_segments, [sample], params, earlier, unused, log.roles.has_amount)
    runner.expect(1)
    tally = runner.fold(place_customers, Tally.merge, range(log.buckets), log, found)
    model = SegmentsModel(log.roles, found, tally.history, tally.parts)
    return replace(report(runner.space, log, found, tally, sample), model=model, receipt=log.receipt)


@step
def sample_customers(space: Workspace, number: int, log: Log) -> Floats:
    values = matrix_of(measure(read_bucket(space, number, log)))
    return values[:: 1 + len(values) * log.buckets // _SAMPLED].copy()


@merge_step
def stacked(first: Floats, second: Floats) -> Floats:
    return np.concatenate([first, second])


@step
def find_segments(
    space: Workspace, sample: Floats, params: SegmentParams, earlier: Segments | None, unused: int, has_amount: bool
) -> Segments:
    scale = Scale.of(sample)
    start = scale.tamed(earlier.scale.original(earlier.centers)) if earlier else None
    centers = find_centers(scale.tamed(sample), params.k, start, params.seed)
    k, labels = len(centers), Segments(scale, centers, (), ()).label(sample)
    spend = np.bincount(labels, sample[:, 2], k) / np.maximum(np.bincount(labels, minlength=k), 1)
    found = Segments(scale, centers[np.argsort(-spend, kind="stable")], (), ())
    labels, numbers, names = found.label(sample), list(range(unused, unused + k)), {}
    if earlier:
        moves = Moves.of(earlier.number(earlier.label(sample)), labels)
        numbers = continue_numbers(moves, k, max(unused, max(earlier.numbers) + 1)).tolist()
        names = dict(zip(earlier.numbers, earlier.names, strict=True))
    suggested = suggest_names(sample, labels, [names.get(number) for number in numbers], has_amount)
    return replace(found, numbers=tuple(numbers), names=tuple(suggested))


@step
def place_customers(space: Workspace, number: int, log: Log, found: Segments) -> Tally:
    bucket, k = read_bucket(space, number, log), len(found.centers)
    customers = measure(bucket)
    values = matrix_of(customers)
    labels = found.label(values).astype(np.int64)
    customers = customers.add_column(1, "cluster", pa.array(found.number(labels)))
    customers = customers.add_column(2, "segment", pa.array(found.names).take(labels))
    buyers = np.zeros((k, 0), np.int64)
    if log.catalog:
        bought, items = bucket.item_days(), len(log.items(space).keys)
        once = firsts(bought.customer) | firsts(bought.item)
        cells = (labels * items).take(bought.customer[once]) + bought.item[once]
        buyers = np.bincount(cells, minlength=k * items).reshape(k, items)
    sums = np.column_stack([np.bincount(labels, column, k) for column in values.T]).astype(np.float64)
    history = History.of(bucket.days, log.as_of)
    return Tally((space.write_part(customers),), np.bincount(labels, minlength=k), sums, buyers, history)


ALGORITHM = Algorithm(
    name="customer_segments",
    title="Customer segments",
    family="customers",
    when="Named groups by how recently, how often and how much each customer buys, straight from a log.",
    citation="Hughes (1994); Lloyd (1982); Arthur and Vassilvitskii (2007)",
    params=SegmentParams,
    fit=fit,
    check=check_log,
    suggest=suggest_log,
)
