"""Fits a blend in three rounds: the linear models, the boosted trees, and every candidate's answers on unseen rows.

A fold's penalty, number of trees and weights are chosen by the other folds' rows, so its own test it honestly.
Its members are then kept as they are: together, the folds' members are the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pithead.engine.arrays import Bools, Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.auto.additive import Additive, fit_additive
from pithead.mining.classification.auto.blend import Member, choose_weights, member_of
from pithead.mining.classification.auto.forest import CHECKED_EVERY, Forest, Growth, grow_forest
from pithead.mining.classification.auto.losses import Loss
from pithead.mining.classification.auto.stripes import Stripe, Stripes

_WORTH_A_LOGARITHM = 0.98
"""The share of the squared error that a further loss must get below, to be taken instead of the first."""


@record
class Candidate:
    """The linear model, trees, or trees that continue the linear model."""

    title: str
    linear: bool
    growth: Growth | None = None


@record
class Standing:
    """How a candidate did."""

    title: str
    weight: float
    error: float
    """Alone, on unseen rows: the mean log loss, or the root mean squared error."""
    rounds: int
    curve: list[float]
    """The same error, as its trees grew."""


@dataclass(frozen=True)
class Fitted:
    loss: Loss
    members: dict[int, list[Member]]
    """By fold."""
    standings: list[Standing]


@record
class Line:
    """One of the linear models that a step stored."""

    key: str
    loss: int
    penalty: int

    def load(self, space: Workspace) -> Additive:
        model: Additive = space.get(self.key)[self.loss][self.penalty]
        return model


def fit_blend(
    runner: Runner, data: Stripes, losses: Sequence[Loss], candidates: Sequence[Candidate], seed: int
) -> Fitted:
    """Of several losses, the linear model chooses one."""
    stripes, shared = data.stripes, runner.space.put(data)
    folds = np.array([stripe.fold for stripe in stripes])

    def best_for_each(totals: Floats) -> list[int]:
        return [int(totals[_judges(folds, stripe.fold)].sum(axis=0).argmin()) for stripe in stripes]

    loss, lines = losses[0], list[Line | None]([None] * len(stripes))
    if any(candidate.linear for candidate in candidates):
        with runner.stage("Fitting the linear models", 0, 0.15):
            runner.expect(1)
            keys, totals = zip(*runner.map(fit_lines, stripes, shared, list(losses)), strict=True)
        errors = np.sum(totals, axis=0).min(axis=1)
        chosen = int(np.argmin([errors[0] * _WORTH_A_LOGARITHM, *errors[1:]]))
        penalties = best_for_each(np.array(totals)[:, chosen])
        loss, lines = losses[chosen], [Line(key, chosen, penalty) for key, penalty in zip(keys, penalties, strict=True)]

    forests: list[list[Forest | None]] = [[None] * len(candidates) for _ in stripes]
    curves: dict[int, Floats] = {}
    # The deepest trees take longest, so they start first.
    growing = [(at, candidate) for at, candidate in enumerate(candidates) if candidate.growth][::-1]
    items = [
        (stripe, candidate.growth, line if candidate.linear else None, at)
        for at, candidate in growing
        if candidate.growth
        for stripe, line in zip(stripes, lines, strict=True)
    ]
    with runner.stage("Growing the trees", 0.15, 0.95):
        runner.expect(1)
        grown = iter(runner.map(grow_trees, items, shared, loss, seed))
    for at, _ in growing:
        own, found = zip(*(next(grown) for _ in stripes), strict=True)
        longest = max(map(len, found))
        curves[at] = np.array([np.pad(curve, [(0, longest - len(curve)), (0, 0)], "edge") for curve in found])
        for row, forest, best in zip(forests, own, best_for_each(curves[at][:, :, 0]), strict=True):
            row[at] = forest.first(best * CHECKED_EVERY)

    models = [_parts(runner.space, candidates, line, row) for line, row in zip(lines, forests, strict=True)]
    first = [at for at, stripe in enumerate(stripes) if not stripe.number]
    with runner.stage("Weighing the models", 0.95, 1):
        answered = runner.map(answer, [(stripes[at], models[at]) for at in first], shared, loss)
    margins, truth = (np.concatenate(arrays) for arrays in zip(*answered, strict=True))
    tested_by, start = np.repeat(folds[first], [len(own) for _, own in answered]), loss.start(truth)
    weights = {fold: np.ones(1) for fold in folds[first].tolist()}
    for fold in weights if len(candidates) > 1 else ():
        judges = _judges(tested_by, fold)
        weights[fold] = choose_weights(margins[judges], truth[judges], loss, start)

    members: dict[int, list[Member]] = {fold: [] for fold in weights}
    for stripe, parts in zip(stripes, models, strict=True):
        members[stripe.fold].append(member_of(parts, weights[stripe.fold], start))
    standings = [
        Standing(
            candidate.title,
            float(np.mean([own[at] for own in weights.values()])),
            loss.error(margins[:, :, at], truth),
            round(np.mean([forest.rounds if (forest := row[at]) else 0 for row in forests])),
            curves[at][:, :, 1].mean(axis=0).tolist() if at in curves else [],
        )
        for at, candidate in enumerate(candidates)
    ]
    return Fitted(loss, members, standings)


def _judges(folds: Ints, fold: int) -> Bools:
    """Marks the other folds. A single fold has to judge itself."""
    others: Bools = folds != fold
    return others if others.any() else ~others


def _parts(
    space: Workspace, candidates: Sequence[Candidate], line: Line | None, forests: Sequence[Forest | None]
) -> list[list[Additive | Forest]]:
    additive = line.load(space) if line else None
    return [
        [part for part in (additive if candidate.linear else None, forest) if part]
        for candidate, forest in zip(candidates, forests, strict=True)
    ]


@step
def fit_lines(space: Workspace, stripe: Stripe, shared: str, losses: list[Loss]) -> tuple[str, Floats]:
    """Stores a model for each loss and penalty, and gives their errors on the fold's tested rows."""
    data: Stripes = space.get(shared)
    models, totals = [], []
    for loss in losses:
        models.append(fit_additive(data.learned(space, stripe, loss), data.columns.layout, loss))
        aside = data.aside(space, stripe, loss)
        errors = [loss.error(model.margins(aside.features), aside.truth) for model in models[-1]]
        totals.append(len(aside) * np.power(errors, 1 if loss.classes else 2))
    return space.put(models), np.array(totals)


@step
def grow_trees(
    space: Workspace, item: tuple[Stripe, Growth, Line | None, int], shared: str, loss: Loss, seed: int
) -> tuple[Forest, Floats]:
    (stripe, growth, line, candidate), data = item, space.get(shared)
    learned, aside = data.learned(space, stripe, loss), data.aside(space, stripe, loss)
    seed = int(random_for(seed, stripe.fold, stripe.number, candidate).integers(2**31))
    return grow_forest(learned, aside, data.columns.layout, loss, growth, seed, line.load(space) if line else None)


@step
def answer(
    space: Workspace, item: tuple[Stripe, list[list[Additive | Forest]]], shared: str, loss: Loss
) -> tuple[Floats, Floats]:
    """Margins by row, output and candidate, and the truth."""
    aside = space.get(shared).aside(space, item[0], loss)
    margins = [np.sum([part.margins(aside.features) for part in parts], axis=0) for parts in item[1]]
    return np.stack(margins, axis=2), aside.truth
