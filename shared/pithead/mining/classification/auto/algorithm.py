"""`auto`: a linear model, small trees that continue it, and deep trees on their own, blended.

Trees are poor at sums and trends, and a linear model at interactions, so each covers for the other.
"""

from functools import partial

from pithead.engine.runner import Runner, whole_fit
from pithead.mining.classification.auto.fitting import Candidate
from pithead.mining.classification.auto.forest import Growth
from pithead.mining.classification.auto.learning import BlendParams, learn_blend, losses_for
from pithead.mining.classification.auto.losses import LossName
from pithead.mining.classification.auto.stripes import Stripe
from pithead.mining.classification.evaluation import Method
from pithead.mining.classification.predictor import FoldedFit, Training
from pithead.mining.classification.target import NumberTarget
from pithead.mining.splitting.folds import Folds


class AutoParams(BlendParams):
    pass


def candidates(stripes: list[Stripe], outputs: int) -> list[Candidate]:
    """More rows bear deeper trees and longer steps. More classes or stripes get fewer rounds, to score quickly."""
    rows = max(stripe.rows for stripe in stripes)
    pace = min(3.5, max(1.25, (rows / 800) ** (1 / 3), (outputs / 2) ** 0.5))
    rounds = max(30, round(400 / pace / max(1, len(stripes) / 5, outputs / 25) ** 0.5))
    deeper, bins, patience = (rows > 10_000) + (rows > 50_000), min(254, max(32, rows // 80)), 20 if pace < 2 else 15
    row_share = 0.65 if rows <= 50_000 else 1.0
    growth = partial(Growth, rounds, row_share=row_share, bins=bins, patience=patience, leaf_rows=pace**2 + 1)
    return [
        Candidate("Linear model", True),
        Candidate(
            "Small trees after the linear model", True, growth(0.07 * pace, 4 + deeper, shrinkage=20, column_share=0.6)
        ),
        Candidate("Deep trees", False, growth(0.08 * pace, 6 + deeper, shrinkage=2 * pace**2, column_share=0.4)),
    ]


@whole_fit
def learn(runner: Runner, training: Training, folds: Folds, params: AutoParams) -> FoldedFit:
    target = training.target
    # Prices and counts are often products of their columns' effects. Near a constant, a product is just a sum.
    may_multiply = isinstance(target, NumberTarget) and target.minimum >= 0 and target.deviation > target.mean / 10
    names: list[LossName] = ["squared", "poisson"] if may_multiply else ["squared"]
    losses = losses_for(target, names)
    return learn_blend(runner, training, folds, params, losses, partial(candidates, outputs=losses[0].outputs))


METHOD = Method(
    "auto",
    "Automatic blend",
    "For the best prediction of classes or a number, with no tuning and with reasons for each row.",
    "Friedman (2001), Greedy function approximation; Breiman (1996), Stacked regressions",
    AutoParams,
    learn,
    tasks=("number", "classes"),
    folded=True,
)
ALGORITHM = METHOD.algorithm()
