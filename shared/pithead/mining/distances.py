"""Every distance between prepared rows, for all the methods that take one.

    distance = fit_distance(params, width, moments)    # reads the rows only if the distance needs them
    placed = distance.place(values)
    distance.pairwise(placed, placed)

Placing turns Mahalanobis, oblique, cosine and Pearson into plain sums over columns, so kernels need know only
`distance.form` and `distance.order`: see `distances_kernels`. Column weights are part of the preparation, which
makes any Minkowski distance a weighted one.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import Schema, record
from pithead.engine.options import option
from pithead.errors import InputError
from pithead.mining import distances_kernels as kernels

DistanceName = Literal[
    "euclidean", "manhattan", "chebyshev", "minkowski", "canberra", "mahalanobis", "oblique", "cosine", "pearson"
]

MAX_MIXED_WIDTH = 2000
"""Mahalanobis and oblique distances keep a matrix with a cell for each pair of columns."""

_MIXED = ("mahalanobis", "oblique")
_LABELS = {
    "euclidean": "Euclidean: the straight line",
    "manhattan": "Manhattan: the sum of the differences",
    "chebyshev": "Chebyshev: the largest difference",
    "minkowski": "Minkowski: any order",
    "canberra": "Canberra (Lance): relative differences, best unscaled",
    "mahalanobis": "Mahalanobis: discounts correlated columns",
    "oblique": "Oblique: along correlated axes",
    "cosine": "Cosine: direction, not size",
    "pearson": "Pearson: the shape of the row",
}
_FORMS = {
    "manhattan": kernels.MANHATTAN,
    "chebyshev": kernels.CHEBYSHEV,
    "minkowski": kernels.MINKOWSKI,
    "canberra": kernels.CANBERRA,
    "cosine": kernels.HALF_SQUARED,
    "pearson": kernels.HALF_SQUARED,
}


def distance_option(**hints: Any) -> Any:
    """The `distance` parameter. A method that suits only some distances declares it again with a narrower type."""
    return option("euclidean", "Distance", "How the difference between two rows is measured.", labels=_LABELS, **hints)


class DistanceParams(Schema):
    distance: DistanceName = distance_option()
    order: float = option(
        3.0,
        "Minkowski order",
        "1 is Manhattan and 2 is Euclidean. Higher orders give more weight to the largest difference.",
        only_if={"distance": ["minkowski"]},
        ge=1,
    )


@record
class JointMoments:
    """The count, mean and scatter matrix of some rows, which merge without losing precision at large offsets."""

    count: int
    mean: Floats
    scatter: Floats

    @staticmethod
    def of(values: Floats) -> "JointMoments":
        # Measured from one of the rows, a constant column has a scatter of exactly zero.
        origin = values[0] if len(values) else np.zeros(values.shape[1])
        centered = values - origin
        mean = centered.sum(axis=0) / max(len(values), 1)
        centered -= mean
        return JointMoments(len(values), origin + mean, centered.T @ centered)

    def merge(self, other: "JointMoments") -> "JointMoments":
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        scatter = self.scatter + other.scatter + np.outer(gap, gap) * (self.count * other.count / count)
        return JointMoments(count, self.mean + gap * (other.count / count), scatter)

    def deviations(self) -> Floats:
        """Sample standard deviations."""
        deviations: Floats = np.sqrt(np.diag(self.scatter) / max(self.count - 1, 1))
        return deviations

    def correlations(self) -> Floats:
        """A constant column is correlated with itself alone."""
        lengths = np.sqrt(np.diag(self.scatter))
        lengths[lengths == 0] = 1
        correlations: Floats = np.clip(self.scatter / lengths / lengths[:, None], -1, 1)
        np.fill_diagonal(correlations, 1)
        return correlations


@record
class Distance:
    name: DistanceName = "euclidean"
    order: float = 2.0
    origin: Floats | None = None
    mixing: Floats | None = None
    """For Mahalanobis and oblique: the linear map after which the distance is Euclidean."""

    @property
    def form(self) -> int:
        return _FORMS.get(self.name, kernels.EUCLIDEAN)

    def place(self, values: Floats) -> Floats:
        """Prepared rows, moved to where the distance has its plain form. The width may change."""
        values = np.require(values, np.float64, ["C", "W"])
        if self.mixing is not None and self.origin is not None:
            placed = np.zeros((len(values), self.mixing.shape[1]))
            kernels.fill_mixed(values, self.origin, self.mixing, placed)
            return placed
        if self.form == kernels.HALF_SQUARED:
            placed = np.empty((len(values), values.shape[1] + 1))
            kernels.fill_directions(values, self.name == "pearson", placed)
            return placed
        return values

    def pairwise(self, placed: Floats, others: Floats) -> Floats:
        """The distance from each placed row to each of the placed others."""
        distances = np.empty((len(placed), len(others)))
        kernels.fill_pairwise(self.form, self.order, placed, others.T.copy(), distances)
        return distances

    def nearest(self, placed: Floats, others: Floats) -> tuple[Ints, Floats]:
        """For each placed row, the first of the nearest placed others (at least one), and its distance."""
        nearest, distances = np.empty(len(placed), np.int32), np.empty(len(placed))
        kernels.fill_nearest(self.form, self.order, placed, others.T.copy(), nearest, distances)
        return nearest, distances


def check_distance(name: DistanceName, width: int) -> None:
    """Refuses a distance that makes no sense for, or cannot cope with, rows of that width."""
    least = {"cosine": 2, "pearson": 3}.get(name, 1)
    if width < least:
        raise InputError(
            f"The {name} distance compares patterns across columns, so it needs at least {least}, not {width}. "
            "Add columns or choose the euclidean distance.",
            "distance",
        )
    if name in _MIXED and width > MAX_MIXED_WIDTH:
        raise InputError(
            f"The {name} distance takes at most {MAX_MIXED_WIDTH:,} columns, and these make {width:,}. "
            "Choose fewer columns, or the euclidean or cosine distance.",
            "distance",
        )


def fit_distance(params: DistanceParams, width: int, moments: Callable[[], JointMoments]) -> Distance:
    """The distance that the parameters name, for rows of that width. Only two distances ask for `moments`."""
    name = params.distance
    check_distance(name, width)
    if name not in _MIXED:
        return Distance(name, float(params.order) if name == "minkowski" else 2.0)
    found = moments()
    strengths, axes = np.linalg.eigh(found.correlations())
    # Where one column follows from others, some directions hold nothing but rounding.
    real = strengths > 1e-10 * strengths[-1]
    strengths, axes = strengths[real], axes[:, real]
    if name == "oblique":
        mixing = axes * np.sqrt(strengths) / width
    else:
        deviations = found.deviations()
        mixing = axes / np.sqrt(strengths) / np.where(deviations > 0, deviations, np.inf)[:, None]
    return Distance(name, 2.0, found.mean, np.ascontiguousarray(mixing))
