"""The course of every classifier's job: find the classes, cross-validate, fit to all rows, test, and report.

Each fold is an independent fit that prepares its own columns, so nothing about its test rows reaches its model.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np

from pithead.data.dataset import Dataset, Note
from pithead.data.preparation.preparation import Screen
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, whole_fit
from pithead.errors import InputError
from pithead.mining.classification import report
from pithead.mining.classification.excerpt import Excerpt, take_excerpt
from pithead.mining.classification.importance import accuracy_alone, gives_away, shuffle_columns
from pithead.mining.classification.model import Classifier
from pithead.mining.classification.parameters import MOST_LEFT_OUT, ClassifierParams
from pithead.mining.classification.predictor import Explanation, Learner, Predictor, Training
from pithead.mining.classification.scores import Scored, prediction_parts, score
from pithead.mining.classification.target import check_target, find_classes, match_classes, suggest_target
from pithead.mining.contract import Algorithm, Result, Task
from pithead.mining.splitting.entities import Group, find_group, given_group
from pithead.mining.splitting.folds import Folds, deal_folds, folds_in_time, hold_out, last_tenth
from pithead.mining.splitting.hashing import RowHash, hash_for
from pithead.mining.splitting.parameters import check_split, time_of
from pithead.mining.splitting.periods import Periods
from pithead.mining.tabular import EVERY_TYPE, choose_columns, fit_preparation

P = TypeVar("P", bound=ClassifierParams)

SMALL_CELLS = 2**21
"""Up to this size, each fold's fit runs whole inside one step."""


@dataclass(frozen=True)
class Method(Generic[P]):
    name: str
    title: str
    when: str
    citation: str
    params: type[P]
    learn: Callable[[Runner, Training, P], Predictor]
    """A `@whole_fit`."""
    limits: Callable[[Dataset, P], None] = field(default=lambda data, params: None)
    """Refuses data that is beyond this method."""

    def algorithm(self) -> Algorithm[P]:
        about = (self.when, self.citation, self.params, self.fit)
        return Algorithm(self.name, self.title, "classification", *about, check=self.check, suggest=suggest_target)

    def check(self, data: Dataset, params: P) -> None:
        check_task(data, params)
        self.limits(data, params)

    def fit(self, task: Task[P]) -> Result:
        learner, runner = Learner.of(self.learn, task.params), task.runner
        with runner.stage("Finding the classes", 0, 0.04):
            study = Study(task)
        validated = 0.88 if task.params.folds else 0.04
        with runner.stage("Cross-validating", 0.04, validated):
            validation = study.cross_validate(learner) if task.params.folds else None
        with runner.stage("Fitting the model", validated, 1):
            return study.conclude(self.title, learner, validation)


def check_task(data: Dataset, params: ClassifierParams) -> None:
    check_target(data, params.target)
    check_split(data, params, params.target)
    columns_of(data, params)
    if params.folds == "loo" and params.time is not None:
        raise InputError("Leave-one-out would learn from later rows. With a time, set folds to a number.", "folds")
    if params.folds == "loo" and data.rows > MOST_LEFT_OUT:
        raise InputError(
            f"Leave-one-out fits a model for each row, so it takes at most {MOST_LEFT_OUT:,} rows, not "
            f"{data.rows:,}. Set folds to 10, which is as accurate at this size.",
            "folds",
        )


def columns_of(data: Dataset, params: ClassifierParams) -> list[str]:
    return choose_columns(data, params, types=EVERY_TYPE, exclude=[params.target])


def _contents(data: Dataset) -> list[str]:
    """Files are named by their content."""
    return [key.rpartition("/")[2] for partition in data.partitions for key in partition.files]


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


@whole_fit
def fit_fold(runner: Runner, fold: int, learner: Learner, plan: EvaluationPlan) -> tuple[Scored, Floats] | None:
    outside, inside = plan.folds.views(runner, fold)
    if not (inside.rows and outside.rows):
        return None
    predictor = learner.learn(runner, replace(plan.training, data=outside))
    offsets = np.flatnonzero(plan.excerpt_folds == fold)
    [shuffled] = runner.map(shuffle_columns, [offsets], predictor, plan.excerpt, plan.columns, learner.params.seed)
    return score(runner, predictor, inside, plan.training.target), shuffled


@whole_fit
def fit_all_rows(runner: Runner, learner: Learner, training: Training) -> Predictor:
    return learner.learn(runner, training)


class Study:
    """A job's rows, sorted into those to learn from and those to test on, for one method or several."""

    def __init__(self, task: Task[Any]) -> None:
        self.task, self.runner, self.params = task, task.runner, task.params
        self.small = task.data.cells <= SMALL_CELLS
        self.columns = columns_of(task.data, self.params)
        self.screen = self._complete_rows()
        self.target, data, self.notes = find_classes(self.runner, task.data, self.params.target, self.screen)
        self.time = time_of(data, self.params)
        self.group = self._find_group(data)
        unread: tuple[str, ...] = ()
        self.redundancy = self.group.redundancy if self.group else 1.0
        if self.group and data.column(self.group.name).type == "category" and not self.params.columns:
            unread = (self.group.name,)
            self.columns = choose_columns(data, self.params, types=EVERY_TYPE, exclude=[self.target.name, *unread])
        self.tests: dict[report.Kind, tuple[Dataset, Any]] = {}
        if "test" in task.others:
            self._add_test_dataset(task.others["test"])

        self.excerpt = self._excerpt(data)
        self.row_hash = self._hash_for(data)
        self.latest: Periods | None = None
        if task.retraining:
            data = self._hold_out_a_tenth(data)
        self.training = Training(data, self.target, self._hash_for(data), self.time, unread)
        self.plan = self._plan() if self.params.folds else None

    def cross_validate(self, learner: Learner) -> Validation:
        assert self.plan
        found = self.runner.fits(fit_fold, range(self.plan.folds.count), self.small, learner, self.plan)
        folds = [fold for fold in found if fold]
        if not folds and (self.time or self.group):
            parameter = "time" if self.time else "group"
            raise InputError(f"No fold has rows both to learn from and to test. Choose another {parameter}.", parameter)
        if not folds:
            raise InputError("The rows are all alike in the columns used, so there is nothing to learn.", "columns")
        return Validation([scored for scored, _ in folds], reduce(operator.add, (lost for _, lost in folds)))

    def assessment_of(self, validation: Validation) -> report.Assessment:
        kind: report.Kind = "leave_one_out" if self.params.folds == "loo" else "cross_validation"
        folds = [fold.scores for fold in validation.folds]
        return report.Assessment(kind, self.target, folds, redundancy=self.redundancy, in_time=self.time is not None)

    def conclude(
        self, title: str, learner: Learner, validation: Validation | None, opening: Explanation | None = None
    ) -> Result:
        """Fits the model that is kept, tests it, and describes it all."""
        runner = self.runner
        [predictor] = runner.fits(fit_all_rows, [learner], self.small, self.training)
        assessments = []
        if validation:
            parts = prediction_parts(runner, validation.folds, self.target)
            assessments.append(replace(self.assessment_of(validation), predictions=parts))
            shuffled = validation.shuffled
        else:
            every = np.arange(len(self.excerpt.labels))
            [shuffled] = runner.map(shuffle_columns, [every], predictor, self.excerpt, self.columns, self.params.seed)
        for kind, (data, target) in self.tests.items():
            scored = score(runner, predictor, data, target)
            parts = prediction_parts(runner, [scored], target)
            assessments.append(report.Assessment(kind, target, [scored.scores], parts, self.redundancy))

        findings = report.ClassifierFindings(
            predictor, assessments, self._columns_that_matter(shuffled), validation is not None
        )
        shared, own, opening = (
            findings.describe(runner.space),
            predictor.explain(runner.space),
            opening or Explanation(),
        )
        accuracy, merit = (assessments[0].scores.accuracy, assessments[0].merit) if assessments else (None, None)
        held_out, split = "held_out" in self.tests, {"group": self.row_hash.group, "time": self.params.time}
        return Result(
            shared.summary | split | opening.summary | own.summary,
            opening.tables | own.tables | shared.tables,
            (*shared.sections[:1], *opening.sections, *shared.sections[1:], *own.sections),
            Classifier(title, predictor, self.row_hash, held_out, accuracy, merit, self.params.time, self.latest),
            (*self.notes, *predictor.preparation.receipt),
        )

    def _complete_rows(self) -> Screen:
        """Rows dropped for gaps are gone from every fold. Outliers go only from training, fold by fold."""
        if self.params.missing != "drop":
            return Screen()
        data, params = self.task.data, self.params
        fitted = fit_preparation(self.runner, data, params, types=EVERY_TYPE, exclude=[params.target], encoding="codes")
        return Screen(fitted.screen.complete)

    def _add_test_dataset(self, data: Dataset) -> None:
        name = self.target.name
        if missing := [column for column in [name, *self.columns] if column not in data.names]:
            raise InputError(f'The test dataset has no column "{missing[0]}". It needs the same columns.', "test")
        if _contents(data) == _contents(self.task.data):
            raise InputError(
                "The test dataset is the one being learned from. Choose rows the model has not seen.", "test"
            )
        target, view, notes = match_classes(self.runner, data, self.target, self.screen)
        known = len(self.target.classes)
        if not view.rows:
            raise InputError(f'No row of the test dataset has a value of "{name}" to be scored against.', "test")
        if 2 * sum(target.counts[:known]) < view.rows:
            raise InputError(
                f'Most labels in the test dataset, such as "{target.classes[known]}", are not among the classes of '
                f'"{name}": {", ".join(self.target.classes[:8])}. Spell them the same way in both.',
                "test",
            )
        if unknown := sum(target.counts[known:]):
            reason = "Rows of classes that the model never saw count as errors"
            notes.append(Note(reason, unknown, "rows", target.classes[known : known + 3]))
        self.notes += [replace(note, reason=f"{note.reason} in the test dataset") for note in notes]
        self.tests["test_dataset"] = (view, target)

    def _excerpt(self, data: Dataset) -> Excerpt:
        worded = {*self.params.as_categories, *self.params.as_text}
        measured = {n: data.column(n).type in ("number", "date") and n not in worded for n in self.columns}
        return take_excerpt(self.runner, data, self.target, measured, self.params.seed)

    def _find_group(self, data: Dataset) -> Group | None:
        params, previous, group = self.params, self.task.previous, None
        if params.group is not None:
            group = given_group(self.runner, data, params.group, self.target)
        elif params.find_group and params.time is None:
            # A schedule keeps its group, so that its versions are measured alike.
            name = previous.row_hash.group if isinstance(previous, Classifier) else None
            if name is not None and name in data.names and name != params.target:
                group = given_group(self.runner, data, name, self.target)
            else:
                group = find_group(self.runner, data, params.target, self.target, self.columns)
        if group:
            reason = f'Rows with the same "{group.name}" were kept in one fold'
            found = "" if params.group else ", since it seems to name an entity (see group and find_group)"
            self.notes.append(Note(reason + found, 1, "columns", (group.name,)))
        return group

    def _hash_for(self, data: Dataset) -> RowHash:
        columns = list(self.excerpt.columns.values())
        return hash_for(self.excerpt.rows, columns, data, self.group.name if self.group else None)

    def _hold_out_a_tenth(self, data: Dataset) -> Dataset:
        previous = self.task.previous
        # The same hash as before, so that neither version has seen the rows they are compared on.
        if isinstance(previous, Classifier) and set(previous.row_hash.names) <= set(data.names):
            self.row_hash = replace(previous.row_hash, group=self.row_hash.group)
        if self.time and not self.group:
            self.latest = last_tenth(self.runner, data, self.time)
        rest, held = hold_out(self.runner, data, [self.latest or self.row_hash])
        if not (held.rows and rest.rows):
            return data
        self.notes.append(Note("Rows were held out, to compare this version with others", held.rows))
        self.tests["held_out"] = (held, self.target)
        self.excerpt = self._excerpt(rest)
        return rest

    def _plan(self) -> EvaluationPlan:
        data, row_hash, seed = self.training.data, self.training.row_hash, self.params.seed
        count = data.rows if self.params.folds == "loo" else self.params.folds
        if self.time:
            folds = folds_in_time(self.runner, data, self.time, row_hash, count, seed)
            name = self.time.name
            if not folds.count:
                raise InputError(f'"{name}" has no two different dates or numbers, so no row is later.', "time")
            self.notes.append(
                Note(f'Each fold tested later rows than it learned from, by "{name}"', folds.count, "folds")
            )
            if gaps := data.column(name).gaps:
                self.notes.append(Note(f'Rows without a value of "{name}" were in no fold', gaps))
        else:
            folds = deal_folds(self.runner, data, row_hash, count, seed, self.target)
        if folds.copies and not self.group:
            self.notes.append(Note("Rows that repeat another were kept in its fold", folds.copies))
        return EvaluationPlan(
            self.training, folds, self.columns, self.excerpt, folds.at(self.runner, self.excerpt.positions)
        )

    def _columns_that_matter(self, shuffled: Floats) -> list[report.Influence]:
        alone = {name: accuracy_alone(self.excerpt, column) for name, column in self.excerpt.columns.items()}
        assessments = shuffled[0, 0]
        lost = (shuffled[:, 1:] / assessments).T.tolist() if assessments else [[None, None]] * len(self.columns)
        found = [
            report.Influence(name, accuracy, brier, alone[name], gives_away(self.excerpt, alone[name]))
            for name, (accuracy, brier) in zip(self.columns, lost, strict=True)
        ]
        return sorted(found, key=lambda column: (-(column.brier_rise or 0), -column.accuracy_alone))
