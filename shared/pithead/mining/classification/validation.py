"""Cross-validation, and what its unseen rows give the model: an interval, or calibration.

Each fold is an independent fit that prepares its own columns, so nothing about its test rows reaches its model.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from pithead.data.dataset import Dataset
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, whole_fit
from pithead.errors import InputError
from pithead.mining.classification.calibration import Calibration
from pithead.mining.classification.excerpt import Excerpt
from pithead.mining.classification.importance import draws_for, shuffle_columns
from pithead.mining.classification.predictor import FoldedFit, Learner, Predictor, Training
from pithead.mining.classification.residuals import Interval
from pithead.mining.classification.target import NumberTarget
from pithead.mining.classification.testing import Scored, score
from pithead.mining.splitting.folds import Folds

Tested = tuple[Scored, Floats]


@record
class EvaluationPlan:
    """What every fold's fit is given."""

    training: Training
    folds: Folds
    columns: list[str]
    excerpt: Excerpt
    excerpt_folds: Ints


@dataclass(frozen=True)
class Validation:
    folds: list[Scored]
    shuffled: Floats
    """As `shuffle_columns` gives it, summed over the folds."""
    interval: Interval | None
    model: Predictor | None = None
    """If the folds' models are the model."""
    member: Predictor | None = None
    """One of those, which answers much as they all do, and sooner."""


def validate(runner: Runner, learner: Learner, plan: EvaluationPlan, small: bool, folds: Sequence[int]) -> Validation:
    return _validation(runner.fits(fit_fold, folds, small, learner, plan), plan.training)


def validate_own_folds(
    runner: Runner, learner: Learner, plan: EvaluationPlan, small: bool, redundancy: float
) -> Validation:
    training = plan.training
    if plan.folds.count < (1 if training.time else 2):
        raise _no_folds(training)
    with runner.stage("Cross-validating", 0, 0.9):
        fit = runner.scoped(fit_own_folds, learner, plan)
    items = [(fold, predictor) for fold, predictor in enumerate(fit.by_fold) if predictor]
    with runner.stage("Testing the folds", 0.9, 0.97):
        validation = _validation(runner.fits(assess_fold, items, small, plan, learner), training)
    validation = replace(validation, member=items[-1][1])
    if training.time:
        # No fold has learned from the latest rows, which a model of the future needs most.
        return validation
    if training.target.is_number or not (calibration := Calibration.of(_total(validation.folds), redundancy)):
        return replace(validation, model=fit.model)
    calibrated = [(fold, calibration.applied_to(predictor)) for fold, predictor in items]
    with runner.stage("Calibrating", 0.97, 1):
        folds = [scored for scored in runner.fits(score_fold, calibrated, small, plan.folds) if scored]
    return replace(validation, folds=folds, model=calibration.applied_to(fit.model), member=calibrated[-1][1])


@whole_fit
def fit_fold(runner: Runner, fold: int, learner: Learner, plan: EvaluationPlan) -> Tested | None:
    outside, inside = plan.folds.views(runner, fold)
    if not (inside.rows and outside.rows):
        return None
    predictor = learner.learn(runner, replace(plan.training, data=outside))
    return _test(runner, fold, predictor, inside, plan, learner)


@whole_fit
def fit_own_folds(runner: Runner, learner: Learner, plan: EvaluationPlan) -> FoldedFit:
    return learner.learn_in_folds(runner, plan.training, plan.folds)


@whole_fit
def assess_fold(runner: Runner, item: tuple[int, Predictor], plan: EvaluationPlan, learner: Learner) -> Tested | None:
    inside = plan.folds.views(runner, item[0])[1]
    return _test(runner, *item, inside, plan, learner) if inside.rows else None


@whole_fit
def score_fold(runner: Runner, item: tuple[int, Predictor], folds: Folds) -> Scored | None:
    inside = folds.views(runner, item[0])[1]
    return score(runner, item[1], inside, item[1].target) if inside.rows else None


def _test(
    runner: Runner, fold: int, predictor: Predictor, inside: Dataset, plan: EvaluationPlan, learner: Learner
) -> Tested:
    offsets = np.flatnonzero(plan.excerpt_folds == fold)
    draws, seed = draws_for(plan.training.data.rows, len(plan.columns), learner.folded), learner.params.seed
    [shuffled] = runner.map(shuffle_columns, [offsets], predictor, plan.excerpt, plan.columns, draws, seed)
    return score(runner, predictor, inside, plan.training.target), shuffled


def _validation(found: Sequence[Tested | None], training: Training) -> Validation:
    if not (tested := [fold for fold in found if fold]):
        raise _no_folds(training)
    folds, interval = [scored for scored, _ in tested], None
    if isinstance(training.target, NumberTarget):
        # The first periods were predicted from few rows, and say least about the errors to come.
        interval = Interval.of(_total(folds[len(folds) // 2 :] if training.time else folds), training.target)
    return Validation(folds, reduce(operator.add, (lost for _, lost in tested)), interval)


def _total(folds: list[Scored]) -> Any:
    return reduce(operator.add, (fold.scores for fold in folds))


def _no_folds(training: Training) -> InputError:
    if training.time or training.row_hash.group:
        parameter = "time" if training.time else "group"
        return InputError(f"No fold has rows both to learn from and to test. Choose another {parameter}.", parameter)
    return InputError("The rows are all alike in the columns used, so there is nothing to learn.", "columns")
