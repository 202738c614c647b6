"""Steps that several clustering methods take."""

from collections.abc import Sequence

import numpy as np

from pithead.data.dataset import Dataset
from pithead.data.preparation import Preparation, PreparedPartition
from pithead.engine.arrays import Floats, Ints
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.clustering.segmentation import Segmentation
from pithead.mining.contract import Model
from pithead.mining.distances import Distance, DistanceParams, JointMoments, check_distance, fit_distance
from pithead.mining.distances_kernels import to_each
from pithead.mining.tabular import DescribedParams, prepare
from pithead.mining.widths import expected_width


class MeasuredParams(DistanceParams, DescribedParams):
    """For methods that take any of the shared distances."""


def identifiers_of(data: Dataset) -> list[str]:
    return [column.name for column in data.columns if column.type == "identifier"]


def earlier_k(previous: Model | None) -> int | None:
    """How many segments a schedule has now, if it has several."""
    return previous.k if isinstance(previous, Segmentation) and previous.k > 1 else None


def check_measured(data: Dataset, params: MeasuredParams, k: int | None = None) -> None:
    check_distance(params.distance, expected_width(data, params))
    require_rows(data, k or 1)


def require_rows(data: Dataset, k: int) -> None:
    if k > data.rows:
        raise too_few_rows(k, data.rows, "row")


def too_few_rows(k: int, count: int, kind: str = "distinct row") -> InputError:
    rows = f"{count:,} {kind}{'s' * (count != 1)}"
    return InputError(f"k is {k:,}, but the data has only {rows}. Choose a k of at most {count:,}.", "k")


def prepare_measured(
    runner: Runner, data: Dataset, params: MeasuredParams
) -> tuple[Preparation, list[PreparedPartition], Distance]:
    preparation, partitions = prepare(runner, data, params)
    return preparation, partitions, fit_distance(params, preparation.width, lambda: measure_moments(runner, partitions))


def measure_moments(runner: Runner, partitions: Sequence[PreparedPartition]) -> JointMoments:
    return runner.fold(partition_moments, JointMoments.merge, partitions)


@step
def partition_moments(space: Workspace, partition: PreparedPartition) -> JointMoments:
    return JointMoments.of(partition.matrix(space))


def spread_out(distance: Distance, rows: Floats, count: int, random: np.random.Generator, power: float) -> Ints:
    """The places of `count` distinct placed rows, or of all there are if that is fewer.

    Each is drawn with odds of its distance from those before, to that power: 0 is any row, infinity the farthest.
    """
    chosen, columns = [int(random.integers(len(rows)))], rows.T.copy()
    gaps, latest = np.full(len(rows), np.inf), np.empty(len(rows))
    while len(chosen) < count:
        to_each(distance.form, distance.order, rows, chosen[-1], columns, latest)
        if not np.minimum(gaps, latest, out=gaps).any():
            break
        odds = np.cumsum((gaps / gaps.max()) ** power * (gaps > 0))
        chosen.append(int(odds.searchsorted(random.random() * odds[-1], side="right")))
    return np.array(chosen)


def by_size(groups: Ints, weights: Ints | Floats | None = None) -> Ints:
    """Renames groups 0, 1, ... from the largest down. Of two equals, the one that occurs first comes first."""
    _, first, which = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((first, -np.bincount(which, weights)))
    labels: Ints = np.argsort(order)[which]
    return labels


def components(count: int, sources: Ints, targets: Ints) -> Ints:
    """The connected component of each of `count` nodes, given their links."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(sources), bool), (sources, targets)), shape=(count, count))
    found: Ints = connected_components(links, directed=False)[1]
    return found
