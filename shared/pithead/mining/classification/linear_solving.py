"""Solves the normal equations of least squares, from sums that workers take about the means.

Up to `MOST_DIRECT` features, one round gives the whole scatter matrix. Past that it would be too large to send, so
conjugate gradients ask the workers for its product with one vector a round.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation import CategoryEncoder, NumberEncoder, Preparation
from pithead.engine.arrays import Bools, Floats
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.linear_design import Design, spans_of
from pithead.mining.classification.predictor import training_rows
from pithead.mining.classification.target import Target
from pithead.mining.distances import JointMoments

MOST_DIRECT = 2000
MOST_ITERATIONS = 1000

_WELL_CONDITIONED = 1e-7
"""With no eigenvalue of the correlations below this, the normal equations keep nine digits."""
_REFINEMENTS = 3


@dataclass(frozen=True)
class Solution:
    weights: Floats
    means: Floats
    """Of the target, then of each feature."""
    squares: Floats
    """About those means."""
    errors: Floats | None = None
    """The standard error of each weight, then of the intercept. NaN where the rows do not settle it."""
    converged: bool = True


@step
def design_moments(space: Workspace, partition: Partition, preparation: Preparation, target: Target) -> JointMoments:
    return _design(space, partition, preparation, target).moments()


@step
def store_design(
    space: Workspace, partition: Partition, preparation: Preparation, target: Target
) -> tuple[str, Floats]:
    design = _design(space, partition, preparation, target)
    return space.put(design), design.sums()


@step
def design_squares(space: Workspace, key: str, means: Floats) -> Floats:
    design: Design = space.get(key)
    return design.squares(means)


@step
def design_product(space: Workspace, key: str, means: Floats, vector: Floats) -> Floats:
    design: Design = space.get(key)
    return design.scatter_times(means, vector)


def _design(space: Workspace, partition: Partition, preparation: Preparation, target: Target) -> Design:
    rows = training_rows(space, partition, preparation)
    return Design.of(rows, preparation, target.truth(rows))


@dataclass(frozen=True)
class Problem:
    runner: Runner
    data: Callable[[], Dataset]
    target: Target
    preparation: Preparation
    penalty: Floats
    """For each feature."""
    origin: Floats
    """The point at which the intercept is taken."""

    def solve(self) -> Solution:
        if len(self.origin) > MOST_DIRECT:
            return self._iteratively()
        partitions, merge = self.data().partitions, JointMoments.merge
        return self.solve_from(self.runner.fold(design_moments, merge, partitions, self.preparation, self.target))

    def solve_from(self, moments: JointMoments) -> Solution:
        squares, right = moments.scatter.diagonal(), moments.scatter[0, 1:]
        # With a unit diagonal, no column's unit decides whether it counts as collinear.
        scales = np.where(self._free(squares), squares[1:] + self.penalty, np.inf) ** -0.5
        system = scales[:, None] * (moments.scatter[1:, 1:] + np.diag(self.penalty)) * scales
        if (self.penalty > _WELL_CONDITIONED * squares[1:]).all():
            from scipy.linalg import cho_factor, cho_solve

            np.fill_diagonal(system, 1)
            return Solution(scales * cho_solve(cho_factor(system), scales * right), moments.mean, squares)

        strengths, axes = np.linalg.eigh(system)
        kept = strengths > max(100, len(scales)) * np.finfo(float).eps * strengths[-1]
        root = scales[:, None] * axes[:, kept] / np.sqrt(strengths[kept])
        weights = root @ (right @ root)
        residual = squares[0] - weights @ right
        if kept.any() and strengths[kept][0] < _WELL_CONDITIONED:
            # Squaring the rows lost digits that their own residuals still hold.
            times = self._product(self._stored()[0], moments.mean)
            for _ in range(_REFINEMENTS):
                product = times(np.append(1, -weights))
                residual = product[0] - weights @ product[1:]
                weights = weights + root @ ((product[1:] - self.penalty * weights) @ root)
        if self.penalty.any() or (freedom := moments.count - 1 - kept.sum()) < 1:
            return Solution(weights, moments.mean, squares)

        away, loose = self.origin - moments.mean[1:], axes[:, ~kept]
        variances = np.append(np.square(root).sum(axis=1), 1 / moments.count + np.square(away @ root).sum())
        unsettled = np.append(
            np.square(loose).sum(axis=1) > _WELL_CONDITIONED,
            np.square(away * scales @ loose).sum() > _WELL_CONDITIONED * np.square(away * scales).sum(),
        )
        errors = np.where(unsettled, np.nan, np.sqrt(variances * max(residual, 0) / freedom))
        return Solution(weights, moments.mean, squares, errors)

    def _iteratively(self) -> Solution:
        from scipy.sparse.linalg import LinearOperator, cg

        keys, means = self._stored()
        squares, times = self.runner.fold(design_squares, np.add, keys, means), self._product(keys, means)
        scales, rounds = np.where(self._free(squares), squares[1:] + self.penalty, np.inf) ** -0.5, 0

        def scaled_product(point: Floats) -> Floats:
            nonlocal rounds
            self.runner.advance(1 - 0.99 ** (rounds := rounds + 1))
            product: Floats = scales * (times(np.append(0, scales * point))[1:] + self.penalty * scales * point)
            return product

        system = LinearOperator((len(scales), len(scales)), scaled_product, dtype=np.float64)
        right = scales * times(np.append(1, np.zeros(len(scales))))[1:]
        point, unfinished = cg(system, right, rtol=1e-7 if self.penalty.any() else 1e-12, maxiter=MOST_ITERATIONS)
        return Solution(scales * point, means, squares, converged=not unfinished)

    def _free(self, squares: Floats) -> Bools:
        """The features that get a weight. Without a penalty, a column's levels are measured from its most frequent."""
        free: Bools = squares[1:] > 0
        for encoder, span in spans_of(self.preparation):
            if isinstance(encoder, NumberEncoder):
                free[span] &= encoder.moments.minimum < encoder.moments.maximum
            elif isinstance(encoder, CategoryEncoder) and not self.penalty.any():
                free[span.start + encoder.mode] = False
        return free

    def _stored(self) -> tuple[list[str], Floats]:
        stored = self.runner.map(store_design, self.data().partitions, self.preparation, self.target)
        return [key for key, _ in stored], np.sum([sums for _, sums in stored], axis=0) / self.preparation.rows

    def _product(self, keys: list[str], means: Floats) -> Callable[[Floats], Floats]:
        return lambda vector: self.runner.fold(design_product, np.add, keys, means, vector)
