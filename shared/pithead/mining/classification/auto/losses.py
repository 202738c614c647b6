"""What a model minimizes. Its raw answers are *margins*: log-odds, logarithms or standard scores."""

from typing import Literal

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.codec import record

LossName = Literal["log", "squared", "poisson", "tweedie"]

_POWERS = {"poisson": 1.0, "tweedie": 1.5}
_FARTHEST = 30.0


@record
class Loss:
    name: LossName
    classes: int = 0
    center: float = 0.0
    scale: float = 1.0
    """A number is learned as `(value - center) / scale`, so that no setting depends on its unit."""
    ceiling: float = _FARTHEST
    """No margin that is exponentiated counts for more."""

    @staticmethod
    def for_numbers(name: LossName, mean: float, deviation: float, maximum: float) -> "Loss":
        """Under a logarithm, effects multiply, and an odd row's could run away. Answers end at twice the maximum."""
        if name == "squared":
            return Loss(name, 0, mean, deviation)
        return Loss(name, 0, 0.0, mean, float(np.log(2 * maximum / mean)))

    @property
    def outputs(self) -> int:
        """Margins for each row. Two classes need only the second's."""
        return self.classes if self.classes > 2 else 1

    @property
    def power(self) -> float:
        return _POWERS[self.name]

    def scaled(self, truth: Array) -> Floats:
        """Class numbers or values, as the other methods take them."""
        return (np.asarray(truth, np.float64) - self.center) / self.scale

    def wanted(self, truth: Floats) -> Floats:
        """What `means` would be for a perfect model."""
        return truth[:, None] if self.outputs == 1 else np.equal.outer(truth, np.arange(self.classes)).astype(float)

    def start(self, truth: Floats) -> Floats:
        """The best margins that use no column. A class without rows counts as half a row."""
        if self.name == "squared":
            return np.array([truth.mean()])
        if self.name != "log":
            return np.log([max(truth.mean(), 1e-6)])
        logs = np.log(np.bincount(truth.astype(int), minlength=self.classes).clip(min=0.5))
        margins: Floats = logs - logs.mean() if self.classes > 2 else np.diff(logs)
        return margins

    def means(self, margins: Floats) -> Floats:
        if self.name == "squared":
            return margins
        if self.outputs > 1:
            odds: Floats = np.exp((margins - margins.max(axis=1, keepdims=True)).clip(min=-_FARTHEST))
            odds /= odds.sum(axis=1, keepdims=True)
            return odds
        means: Floats = np.exp(margins.clip(-_FARTHEST, self.ceiling))
        return means / (1 + means) if self.name == "log" else means

    def answers(self, margins: Floats) -> Floats:
        """A column of values in their own unit, or a column of probabilities for each class."""
        means = self.means(margins)
        answers: Floats = np.hstack([1 - means, means]) if self.classes == 2 else means * self.scale + self.center
        return answers

    def rate(self, start: Floats, margins: Floats) -> Floats:
        """By how much a value changes for each unit of margin, on the way from `start` to `margins`."""
        from scipy.special import exprel

        if self.name == "squared":
            return np.full_like(margins, self.scale)
        rates: Floats = self.answers(start[None]) * exprel(margins.clip(max=self.ceiling) - start)
        return rates

    def total(self, margins: Floats, truth: Floats) -> float:
        return self.with_slopes(margins, truth)[0]

    def with_slopes(self, margins: Floats, truth: Floats) -> tuple[float, Floats]:
        """The summed loss, less terms that no margin changes, and its derivative by each margin."""
        means = self.means(margins)
        slopes = means - self.wanted(truth)
        if self.name == "squared":
            return float(np.vdot(slopes, slopes)) / 2, slopes
        if self.outputs > 1:
            return -float(np.log(means[np.arange(len(truth)), truth.astype(int)]).sum()), slopes
        if self.name == "log":
            return -float(np.log1p(-np.abs(slopes)).sum()), slopes
        if self.name == "poisson":
            total = means.sum() - truth @ np.log(means[:, 0])
        else:
            roots = np.sqrt(means)
            total, slopes = 2 * (roots.sum() + (truth / roots[:, 0]).sum()), slopes / roots
        # Beyond the ceiling the loss goes on in a straight line, so that a fit finds its way back.
        return float(total + np.vdot(slopes, (margins - self.ceiling).clip(min=0))), slopes

    def squared_error(self, margins: Floats, truth: Floats) -> float:
        return float(((self.means(margins)[:, 0] - truth) ** 2).sum())

    def error(self, margins: Floats, truth: Floats) -> float:
        """As users are told it: the mean log loss, or the root mean squared error in the target's unit."""
        if self.classes:
            return self.total(margins, truth) / len(truth)
        return float(np.sqrt(self.squared_error(margins, truth) / len(truth))) * self.scale

    def curvature(self, margins: Floats) -> Floats:
        """For each row, about how fast its slopes change."""
        means = self.means(margins)
        if self.name == "log":
            variances: Floats = (means * (1 - means)).mean(axis=1)
            return variances
        return np.ones(len(means)) if self.name == "squared" else means[:, 0] ** (2 - self.power)
