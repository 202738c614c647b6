"""A blend is the mean margin of its members, and a member is a weighted sum of a linear model and boosted trees."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.mining.classification.auto.additive import Additive
from pithead.mining.classification.auto.examples import Features, Layout
from pithead.mining.classification.auto.forest import Forest
from pithead.mining.classification.auto.losses import Loss

_PULL = 30.0
"""How strongly weights are drawn toward equal shares, which keeps a small table from choosing by luck."""


@record
class Member:
    """Fitted to one set of rows."""

    parts: tuple[Additive | Forest, ...]
    weights: tuple[float, ...]
    intercept: Floats
    """With those of its parts."""


@record
class Blend:
    layout: Layout
    loss: Loss
    members: tuple[Member, ...]

    @cached_property
    def intercept(self) -> Floats:
        intercept: Floats = np.mean([member.intercept for member in self.members], axis=0)
        return intercept

    def effects(self, features: Features) -> Floats:
        """By row, feature and output. A row's effects and the intercept add up to its margins."""
        effects = np.zeros((len(features), self.layout.width, self.loss.outputs))
        for member in self.members:
            for part, weight in zip(member.parts, member.weights, strict=True):
                part.add_effects(features, weight / len(self.members), effects)
        return effects

    def margins(self, features: Features) -> Floats:
        margins: Floats = self.intercept + self.effects(features).sum(axis=1)
        return margins


def choose_weights(margins: Floats, truth: Floats, loss: Loss, start: Floats) -> Floats:
    """For candidates' margins on unseen rows, by row, output and candidate, as distances from `start`.

    None is negative. They need not add up to 1, so they also correct a blend that is too sure or too timid.
    """
    from scipy.optimize import minimize

    equal, distances = np.full(margins.shape[2], 1 / margins.shape[2]), margins - start[:, None]
    flat = distances.reshape(-1, len(equal))
    noise = 1.0 if loss.classes else loss.squared_error(margins.mean(axis=2), truth) / len(truth) + 1e-12

    def objective(weights: Floats) -> tuple[float, Floats]:
        total, slopes = loss.with_slopes(start + (flat @ weights).reshape(len(truth), -1), truth)
        pull = _PULL * (weights - equal)
        return total / noise + float(pull @ (weights - equal)) / 2, slopes.ravel() @ flat / noise + pull

    weights: Floats = minimize(objective, equal, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(equal)).x
    return weights


def member_of(candidates: Sequence[Sequence[Additive | Forest]], weights: Floats, start: Floats) -> Member:
    """Each candidate is the sum of its parts. A part that several share is kept once."""
    parts: dict[int, Additive | Forest] = {}
    totals: dict[int, float] = {}
    for candidate, weight in zip(candidates, weights.tolist(), strict=True):
        for part in candidate:
            parts[id(part)], totals[id(part)] = part, totals.get(id(part), 0.0) + weight
    intercept = start * (1 - weights.sum()) + sum(totals[key] * part.intercept for key, part in parts.items())
    used = [key for key, part in parts.items() if totals[key] and (isinstance(part, Additive) or part.rounds)]
    return Member(tuple(parts[key] for key in used), tuple(totals[key] for key in used), intercept)
