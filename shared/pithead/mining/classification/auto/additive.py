"""The linear model of a blend: a smooth curve for each number, and a coefficient for each code and word.

A curve is a line plus a few cosines of the number's rank, drawn straight between knots. The fit is L-BFGS, in
coordinates where the loss is about equally curved every way, so that a few steps are enough.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pithead.engine.arrays import Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.mining.classification.auto.examples import Examples, Features, Layout
from pithead.mining.classification.auto.losses import Loss
from pithead.mining.classification.auto.terms import Terms

Penalty = tuple[float, float, float]
"""On lines, on curves, and on codes and words."""

PENALTIES: tuple[Penalty, ...] = ((100, 3000, 100), (20, 200, 15), (3, 300, 10), (3, 15, 3), (0.1, 1, 0.3))

_LINE, _CURVE, _CODE = range(3)
_WAVES = np.arange(1, 7)
_WORD_SCALE = 2.0
_MOST_CELLS = 2**21
_MOST_DECORRELATED = 500
_MOST_STEPS = 40


@record
class Additive:
    terms: Terms
    table: Floats
    """For each term and output. Each feature's sum averages 0 over the rows learned from."""
    intercept: Floats

    def margins(self, features: Features) -> Floats:
        sums = np.zeros((len(features), 1, len(self.intercept)))
        self.terms.add(features, self.table, np.zeros(len(self.table), np.int64), 1.0, sums)
        return sums[:, 0] + self.intercept

    def add_effects(self, features: Features, weight: float, effects: Floats) -> None:
        self.terms.add(features, self.table, self.terms.owners, weight, effects)


def fit_additive(
    examples: Examples, layout: Layout, loss: Loss, penalties: Sequence[Penalty] = PENALTIES
) -> list[Additive]:
    """A model for each penalty, each starting from the one before. Of very many rows it takes a sample."""
    terms = Terms.fit(examples.features.values, layout)
    if len(examples) > (most := max(2000, _MOST_CELLS // (layout.width + loss.outputs))):
        examples = examples[np.sort(random_for(0).choice(len(examples), most, replace=False))]
    problem = _Problem(terms, examples, loss)
    weights, models = np.zeros((len(problem.kinds), loss.outputs)), []
    for penalty in penalties:
        weights = problem.solve(weights, np.array([*penalty, 1e-3])[problem.kinds])
        models.append(problem.model(weights))
    return models


class _Problem:
    """Margins are `start + matrix @ basis @ weights`, and the penalty is on the squares of the weights."""

    def __init__(self, terms: Terms, examples: Examples, loss: Loss) -> None:
        self.terms, self.truth, self.loss = terms, examples.truth, loss
        self.matrix, self.start = terms.matrix(examples.features), loss.start(examples.truth)
        self.counts = self.matrix.sum(axis=0)
        self.basis, kinds = _basis(terms, self.counts, len(examples))
        self.kinds = np.append(kinds, -1)
        """The last weight is the intercept."""
        self.matrix_t, self.basis_t = self.matrix.T, self.basis.T
        self.squares = np.append(self.basis_t.power(2) @ self.matrix.power(2).sum(axis=0), len(examples))
        self.main = np.sort(np.argsort(-self.squares[:-1], kind="stable")[:_MOST_DECORRELATED])
        self.sample = np.arange(0, len(examples), 1 + len(examples) * len(self.main) // _MOST_CELLS)
        sampled = self.matrix[self.sample] @ self.basis[:, self.main].toarray()
        self.sampled = np.column_stack([sampled, np.ones(len(sampled))])
        self.main = np.append(self.main, len(kinds))
        self.gram: Floats | None = None

    def margins(self, weights: Floats) -> Floats:
        margins: Floats = self.matrix @ (self.basis @ weights[:-1]) + (self.start + weights[-1])
        return margins

    def solve(self, start: Floats, penalty: Floats) -> Floats:
        from scipy.linalg import lapack
        from scipy.optimize import minimize

        curvature = self.loss.curvature(self.margins(start))
        diagonal = self.squares * curvature.mean() + penalty
        if self.gram is None or self.loss.name != "squared":
            weighted = self.sampled * np.sqrt(curvature[self.sample] * len(curvature) / len(self.sample))[:, None]
            self.gram = weighted.T @ weighted
        # A sample misses rare codes, whose curvature is then only known from their counts.
        unsampled = (diagonal[self.main] / 2 - self.gram.diagonal()) * (len(self.sample) < len(curvature))
        hessian = self.gram + np.diag(np.maximum(penalty[self.main], unsampled) + 1e-9 * self.gram.diagonal())
        inverse_root = lapack.dtrtri(np.linalg.cholesky(hessian), lower=True)[0]
        scales = diagonal[:, None] ** -0.5

        def whiten(values: Floats, root: Floats) -> Floats:
            scaled: Floats = values * scales
            scaled[self.main] = root @ values[self.main]
            return scaled

        def weights_at(point: Floats) -> Floats:
            return start + whiten(point.reshape(start.shape), inverse_root.T)

        def objective(point: Floats) -> tuple[float, Floats]:
            weights = weights_at(point)
            total, slopes = self.loss.with_slopes(self.margins(weights), self.truth)
            pull = penalty[:, None] * weights
            gradient = np.vstack([self.basis_t @ (self.matrix_t @ slopes), slopes.sum(axis=0)]) + pull
            return total + float(np.vdot(pull, weights)) / 2, whiten(gradient, inverse_root).ravel()

        # In these coordinates a slope of 1 is one standard error.
        options = {"maxiter": _MOST_STEPS, "gtol": 0.003 if self.loss.name == "squared" else 0.03, "ftol": 1e-9}
        return weights_at(minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x)

    def model(self, weights: Floats) -> Additive:
        table, owners = self.basis @ weights[:-1], self.terms.owners
        means = np.add.reduceat(table * self.counts[:, None], self.terms.starts[:-1]) / len(self.truth)
        # A text's shares do not add up to 1, so its mean cannot be taken out of its terms.
        means[len(self.terms.layout.levels) :] = 0
        return Additive(self.terms, table - means[owners], self.start + weights[-1] + means.sum(axis=0))


def _basis(terms: Terms, counts: Floats, rows: int) -> tuple[Any, Ints]:
    """A sparse matrix with a row for each term and a column for each weight, and the kind of each weight."""
    from scipy.sparse import csr_array

    levels, width = terms.layout.levels, 0
    entries, kinds = [], []
    for feature, (start, end) in enumerate(zip(terms.starts, terms.starts[1:], strict=False)):
        is_text = feature >= len(levels)
        if not is_text and not levels[feature]:
            curves = _curves(terms.knots[start : end - 1], counts[start : end - 1])
            term, weight = np.indices(curves.shape).reshape(2, -1)
            entries.append((curves.ravel(), start + term, width + weight))
            kinds += [_LINE, *[_CURVE] * len(_WAVES)][: curves.shape[1]]
            start, width = end - 1, len(kinds)
        seen = start + np.flatnonzero(counts[start:end])
        scales = _WORD_SCALE * np.log1p(rows / counts[seen]) ** 0.5 if is_text else np.ones(len(seen))
        entries.append((scales, seen, width + np.arange(len(seen))))
        kinds += [_CODE] * len(seen)
        width = len(kinds)
    values, term, weight = map(np.concatenate, zip(*entries, strict=True))
    return csr_array((values, (term, weight)), (len(counts), width)), np.array(kinds, np.int64)


def _curves(knots: Floats, counts: Floats) -> Floats:
    """The line and the cosines, at each knot."""
    if (seen := np.count_nonzero(counts)) < 2:
        return np.zeros((len(knots), 0))
    shares = counts / counts.sum()
    line = (knots - knots @ shares) / (knots[-1] - knots[0])
    ranks = np.cumsum(shares) - shares / 2
    waves = _WAVES[: seen - 2]
    return np.column_stack([line / np.sqrt(line**2 @ shares), 2 * np.cos(np.pi * np.outer(ranks, waves)) / waves])
