"""What `auto` and `boosting` share: from a job's rows and folds to predictors."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from pithead.engine.runner import Runner
from pithead.errors import InputError
from pithead.mining.classification.auto.blend import Blend, Member
from pithead.mining.classification.auto.fitting import Candidate, fit_blend
from pithead.mining.classification.auto.losses import Loss, LossName
from pithead.mining.classification.auto.model import BlendPredictor
from pithead.mining.classification.auto.stripes import Stripe, cut_stripes
from pithead.mining.classification.parameters import FoldedParams
from pithead.mining.classification.predictor import FoldedFit, Predictor, Training
from pithead.mining.classification.target import NumberTarget, Target
from pithead.mining.splitting.folds import Folds

_MOST_CODES = 20_000
_MOST_TESTED_MEMBERS = 2
"""A fold is tested with no more of its members, so that the work grows only as the rows do."""


class BlendParams(FoldedParams):
    reads_codes: ClassVar[bool] = True

    def set_aside(self) -> list[str]:
        """The time is read too, for its trend and its calendar."""
        return [] if self.group is None else [self.group]


def losses_for(target: Target, names: Sequence[LossName]) -> list[Loss]:
    """`names` are for a number."""
    if isinstance(target, NumberTarget):
        return [Loss.for_numbers(name, target.mean, target.deviation, target.maximum) for name in names]
    return [Loss("log", target.width)]


def learn_blend(
    runner: Runner,
    training: Training,
    folds: Folds,
    params: BlendParams,
    losses: list[Loss],
    candidates: Callable[[list[Stripe]], list[Candidate]],
) -> FoldedFit:
    with runner.stage("Preparing the columns", 0, 0.1):
        roomy = params.model_copy(update={"max_categories": params.max_categories or _MOST_CODES})
        preparation = training.prepare(runner, roomy, "codes", sparse=True)
        data = cut_stripes(runner, training, folds, preparation, losses[0].outputs, params.seed)
    if not data.stripes:
        raise InputError(
            "No fold has rows both to learn from and to test: the rows are all alike, or of one group or time."
        )
    with runner.stage("Fitting the models", 0.1, 1):
        fitted = fit_blend(runner, data, losses, candidates(data.stripes), params.seed)

    def predictor(members: Sequence[Member]) -> Predictor:
        blend = Blend(data.columns.layout, fitted.loss, tuple(members))
        return BlendPredictor(preparation, training.target, data.columns, blend, tuple(fitted.standings))

    members = fitted.members
    by_fold = [predictor(members[f][:_MOST_TESTED_MEMBERS]) if f in members else None for f in range(folds.count)]
    return FoldedFit(predictor([member for own in members.values() for member in own]), by_fold)
