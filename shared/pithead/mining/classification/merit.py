"""How good a model's answers are, and how sure that is. Methods are ranked, and versions gated, by this."""

import math

import numpy as np

from pithead.engine.codec import record
from pithead.mining.classification.residuals import Residuals
from pithead.mining.classification.scores import Scores

SURE = 2.5
"""Standard errors."""
_LEAST_AUC = 0.55


@record
class Merit:
    accuracy: float | None
    """None for a number."""
    skill: float
    """The share of the squared error of guessing that the model removes: Brier's skill score, or R²."""
    skill_error: float
    auc: float
    """For a number, the share of pairs of rows that are put in the right order."""
    auc_error: float

    @staticmethod
    def of(scores: Scores | Residuals, redundancy: float = 1.0) -> "Merit | None":
        """None if all rows have one answer. `redundancy` is how many rows tell as much as an independent one."""
        if isinstance(scores, Residuals):
            if scores.r2 is None:
                return None
            skill_error = scores.squares.deviation * math.sqrt(redundancy / scores.rows) / scores.truth.deviation**2
            # Half of the standard error of Kendall's tau under chance.
            auc_error = math.sqrt(redundancy / len(scores.sample)) / 3
            return Merit(None, scores.r2, skill_error, scores.concordance, auc_error)
        counts, rows = scores.confusion.sum(axis=1), scores.rows
        present = counts > 0
        if present.sum() < 2:
            return None
        shares = counts / rows
        guessing = 1 - 2 * shares + shares @ shares
        ratio = scores.brier.sum() / (counts @ guessing)
        squares = scores.brier_squares - 2 * ratio * (scores.brier @ guessing) + ratio**2 * (counts @ guessing**2)
        skill_error = math.sqrt(max(squares, 0) * redundancy) / (counts @ guessing)

        # Hanley and McNeil's variance. Classes count by their rows, so that one of three rows does not decide.
        areas, own, weights = scores.by_class()["auc"][present], counts[present], shares[present]
        best = np.maximum(areas, 1 - areas).clip(max=0.99)
        fewer, more = np.minimum(own, rows - own), np.maximum(own, rows - own)
        spread = best * (1 - best) + (fewer - 1) * (best / (2 - best) - best**2)
        spread += (more - 1) * (2 * best**2 / (1 + best) - best**2)
        auc_error = math.sqrt(weights**2 @ (spread / fewer / more) / (weights @ weights) * redundancy / (len(own) - 1))
        return Merit(scores.accuracy, float(1 - ratio), float(skill_error), float(weights @ areas), auc_error)

    @property
    def ranks(self) -> bool:
        """Whether it clearly tells likelier rows from others, as no constant answer does."""
        return self.auc > max(_LEAST_AUC, 0.5 + SURE * self.auc_error)
