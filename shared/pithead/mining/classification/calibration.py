"""Corrects probabilities that unseen rows show to be too sure or too timid (Platt 1999)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pithead.data.rows import Rows
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.mining.classification.predictor import Explanation, Predictor
from pithead.mining.classification.scores import LEVEL_LOG_ODDS, Scores

_NEWTON_STEPS = 25
_STIFFNESS = 4.0
"""A prior that draws the slope toward 1 and the offsets toward 0, so that a few rows, all right, prove little."""


@record
class Calibration:
    """Each class's log-odds against the rest are multiplied by one slope, and moved by its own offset."""

    slope: float
    offsets: Floats

    @staticmethod
    def of(scores: Scores, redundancy: float = 1.0) -> "Calibration | None":
        """None unless it gains more likelihood than chance would give so many parameters (Akaike's criterion)."""
        # An error shows in two classes, so each counts half.
        others, own = scores.by_level().transpose(1, 0, 2) / (2 * redundancy)
        label, level = np.nonzero(others + own)
        # The slope turns about each class's usual log-odds, so that a steeper one needs no offset.
        usual = np.log((own.sum(axis=1) + 0.5) / (others.sum(axis=1) + 0.5))
        own, rows, said = own[label, level], (others + own)[label, level], LEVEL_LOG_ODDS[level] - usual[label]

        def corrected(change: Floats) -> Floats:
            log_odds: Floats = (1 + change[-1]) * said + (usual + change[:-1])[label]
            return log_odds

        def loss(change: Floats) -> float:
            log_odds = corrected(change)
            return float(rows @ np.logaddexp(0, log_odds) - own @ log_odds + _STIFFNESS * change @ change / 2)

        change = none = np.zeros(scores.classes + 1)
        for _ in range(_NEWTON_STEPS):
            shares = (1 + np.tanh(corrected(change) / 2)) / 2
            errors, weights = rows * shares - own, rows * shares * (1 - shares)
            slopes = np.append(np.bincount(label, errors, scores.classes), errors @ said) + _STIFFNESS * change
            curvature = np.diag(np.append(np.bincount(label, weights, scores.classes), weights @ said**2) + _STIFFNESS)
            curvature[-1, :-1] = curvature[:-1, -1] = np.bincount(label, weights * said, scores.classes)
            move = np.linalg.solve(curvature, slopes)
            if move @ slopes < 1e-6:
                break
            change = min((change - move / 4**shorter for shorter in range(4)), key=loss)
        worthwhile = change[-1] > -1 and loss(none) - loss(change) > len(change)
        return Calibration(float(1 + change[-1]), change[:-1] - change[-1] * usual) if worthwhile else None

    def applied_to(self, predictor: Predictor) -> "Calibrated":
        return Calibrated(predictor.preparation, predictor.target, predictor, self)


@record
class Calibrated(Predictor):
    inner: Predictor
    calibration: Calibration

    def votes(self, rows: Rows) -> Floats:
        return self._corrected(self.inner.votes(rows))

    def explained(self, rows: Rows) -> tuple[Floats, Callable[[Ints], Floats | None]]:
        votes, contributions = self.inner.explained(rows)

        def scaled(toward: Ints) -> Floats | None:
            effects = contributions(toward)
            return None if effects is None else effects * self.calibration.slope

        return self._corrected(votes), scaled

    def problems(self, rows: Rows) -> pa.Array:
        return self.inner.problems(rows)

    def explain(self, space: Workspace) -> Explanation:
        own = self.inner.explain(space)
        return replace(own, summary=own.summary | {"calibration_slope": self.calibration.slope})

    def _batches(self, rows: Rows) -> list[Rows]:
        return self.inner._batches(rows)

    def _corrected(self, votes: Floats) -> Floats:
        shares = self.answers_from(votes).clip(1e-15, 1 - 1e-15)
        log_odds = self.calibration.slope * np.log(shares / (1 - shares)) + self.calibration.offsets
        corrected: Floats = 1 / (1 + np.exp(-log_odds))
        return corrected
