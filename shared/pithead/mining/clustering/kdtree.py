"""A k-d tree of placed rows, and the model that labels a row like the nearest row it knows."""

from collections.abc import Iterable

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.mining.clustering import kdtree_kernels as kernels
from pithead.mining.clustering.model import ClusterModel
from pithead.mining.clustering.segmentation import NOISE
from pithead.mining.distances import Distance

_LEAF = 24
_UNLABELLED = np.iinfo(np.int64).max


@record
class KdTree:
    points: Floats
    lows: Floats
    highs: Floats
    spans: Ints

    @staticmethod
    def of(points: Floats) -> tuple["KdTree", Ints]:
        """The tree, and for each of its points the place it had among those given. There may be none."""
        nodes = 2 << (max(len(points) - 1, 0) // _LEAF).bit_length()
        box = (nodes, points.shape[1])
        tree = KdTree(points.copy(), np.zeros(box), np.zeros(box), np.zeros((nodes, 2), np.int64))
        order = np.arange(len(points))
        kernels.build(tree.points, order, tree.lows, tree.highs, tree.spans)
        return tree, order

    def count(self, distance: Distance, rows: Floats, radius: float, enough: int, counts: Ints) -> None:
        """Adds the points within the radius of each row to its count, but stops soon after it has enough."""
        kernels.count_within(*self._for(distance), rows, radius, enough, counts)

    def join(self, distance: Distance, sets: Ints, rows: Floats, row_sets: Ints, radius: float, parents: Ints) -> None:
        """Unites, in the forest `parents`, the sets of rows and points within the radius of each other."""
        kernels.join_within(*self._for(distance), sets, rows, row_sets, radius, parents)

    def reach(self, distance: Distance, rows: Floats, count: int) -> Floats:
        """Each row's distance to its `count`-th nearest point: infinite if there are fewer."""
        distances, labels = np.full((len(rows), count), np.inf), np.zeros(len(self.points), np.int64)
        kernels.keep_nearest(*self._for(distance), labels, rows, distances, np.zeros(distances.shape, np.int64))
        return distances[:, -1]

    def _for(self, distance: Distance) -> tuple[int, float, Floats, Floats, Floats, Ints]:
        return distance.form, distance.order, self.points, self.lows, self.highs, self.spans


def nearest_labels(distance: Distance, labelled: Iterable[tuple[KdTree, Ints]], rows: Floats, radius: float) -> Ints:
    """For each row, the label of the nearest point within the radius in any of some (tree, labels), or noise."""
    distances, found = np.full((len(rows), 1), radius), np.full((len(rows), 1), _UNLABELLED)
    for tree, labels in labelled:
        kernels.keep_nearest(*tree._for(distance), labels, rows, distances, found)
    return np.where(found[:, 0] == _UNLABELLED, NOISE, found[:, 0])


@record
class NearestRowModel(ClusterModel):
    tree: KdTree
    labels: Ints
    """For each of the tree's points."""
    radius: float | None = None
    """A row further than this from every point is noise."""

    def label(self, values: Floats) -> Ints:
        radius = np.inf if self.radius is None else self.radius
        return nearest_labels(self.distance, [(self.tree, self.labels)], self.distance.place(values), radius)
