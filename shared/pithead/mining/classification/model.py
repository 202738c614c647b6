"""The model of every classifier, and the gate that a retrained one must pass."""

import math
import operator

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation.preparation import Screen
from pithead.data.rows import Rows
from pithead.engine.arrays import Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.folds import RowHash, hold_out
from pithead.mining.classification.predictor import Predictor
from pithead.mining.classification.target import Target, match_classes
from pithead.mining.contract import Comparison, Input, Model
from pithead.mining.results import Fact, Facts, Grid, Section, Text
from pithead.mining.tabular import inputs_of

_NOTICEABLE_FALL = 0.01
_GROSS_FALL = 0.1
_NOTICEABLE_CLASS = 0.05


@record
class Classifier(Model):
    method: str
    predictor: Predictor
    row_hash: RowHash
    held_out: bool
    """Whether the tenth of the rows that `row_hash` picks was kept out of training."""
    accuracy: float | None
    """On rows it had not seen, when it was made."""

    def inputs(self) -> list[Input]:
        return inputs_of(self.predictor.preparation)

    def predict(self, rows: Rows) -> pa.Table:
        shares, classes = self.predictor.probabilities(rows), pa.array(self.predictor.target.classes, pa.string())
        starts = np.arange(len(rows) + 1, dtype=np.int32) * len(classes)
        keys = classes.take(np.tile(np.arange(len(classes)), len(rows)))
        return pa.table(
            {
                "label": classes.take(shares.argmax(axis=1)),
                "probabilities": pa.MapArray.from_arrays(starts, keys, shares.ravel()),
                "problem": self.predictor.problems(rows),
            }
        )

    def exports(self) -> dict[str, str]:
        return self.predictor.exports()

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        assert isinstance(earlier, Classifier)
        now, before = self.predictor.target, earlier.predictor.target
        if now.name != before.name or now.name not in data.names:
            reason = f'The earlier version predicts "{before.name}", and this one "{now.name}".'
            return Comparison((Text(reason, tone="warning"),), objections=(reason,))
        objections = [*self.predictor.preparation.drift(earlier.predictor.preparation), *_lost_classes(before, now)]

        _, labelled, _ = match_classes(runner, data, now, Screen(self.predictor.preparation.screen.complete))
        hashes = [model.row_hash for model in (self, earlier) if model.held_out] or [self.row_hash]
        _, held = hold_out(runner, labelled, hashes)
        if not held.rows:
            return Comparison((Text("There are too few rows to hold any out for a comparison."),), {}, (*objections,))
        readings = [match_classes(runner, held, target, Screen())[0] for target in (now, before)]
        predictors = [self.predictor, earlier.predictor]
        outcomes = runner.fold(judge_both, operator.add, held.partitions, predictors, readings)
        objections += self._fell(earlier, outcomes.sum(axis=0))
        return Comparison(_sections(self, earlier, readings[0], outcomes), {}, tuple(objections))

    def _fell(self, earlier: "Classifier", outcomes: Ints) -> list[str]:
        """`outcomes` counts rows by whether this model was right, then by whether the earlier one was."""
        rows, lost, gained = int(outcomes.sum()), int(outcomes[0, 1]), int(outcomes[1, 0])
        accuracy, before = outcomes[1].sum() / rows, outcomes[:, 1].sum() / rows
        # McNemar's test. It would be unfair against a model that was fitted to these very rows.
        if earlier.held_out and lost - gained > max(2 * math.sqrt(lost + gained), _NOTICEABLE_FALL * rows):
            return [f"Accuracy on the {rows:,} held-out rows fell from {before:.1%} to {accuracy:.1%}."]
        # Spoiled labels defeat both models alike, so only the earlier one's own record shows the fall.
        allowed = _GROSS_FALL if earlier.held_out else _NOTICEABLE_FALL
        if earlier.accuracy is not None and self.accuracy is not None:
            chance = 2 * math.sqrt(max(self.accuracy * (1 - self.accuracy), 1 / rows) / rows)
            if earlier.accuracy - self.accuracy > allowed + chance:
                return [f"Accuracy on unseen rows fell from {earlier.accuracy:.1%} to {self.accuracy:.1%}."]
        return []


@step
def judge_both(space: Workspace, partition: Partition, predictors: list[Predictor], readings: list[Target]) -> Ints:
    """Counts rows by class, by whether the first model is right, and by whether the second is."""
    rows = Rows.of(space, partition)
    labels = [target.labels(rows) for target in readings]
    right = [p.probabilities(rows).argmax(axis=1) == actual for p, actual in zip(predictors, labels, strict=True)]
    cells = labels[0] * 4 + right[0] * 2 + right[1]
    return np.bincount(cells, minlength=4 * len(readings[0].classes)).reshape(-1, 2, 2)


def _lost_classes(before: Target, now: Target) -> list[str]:
    return [
        f'The class "{name}", which had {share:.0%} of the rows, is gone.'
        for name, count in zip(before.classes, before.counts, strict=True)
        if name not in now.classes and (share := count / sum(before.counts)) >= _NOTICEABLE_CLASS
    ]


def _sections(model: Classifier, earlier: Classifier, target: Target, outcomes: Ints) -> tuple[Section, ...]:
    rows, right, right_before = outcomes.sum(axis=(1, 2)), outcomes[:, 1].sum(axis=1), outcomes[:, :, 1].sum(axis=1)
    total = outcomes.sum(axis=0)
    facts = (
        Fact("Accuracy", f"{right.sum() / rows.sum():.1%}", f"{model.method}, on {rows.sum():,} held-out rows"),
        Fact("Earlier version", f"{right_before.sum() / rows.sum():.1%}", f"{earlier.method}, on the same rows"),
        Fact("Now right", f"{total[1, 0]:,}", "rows that the earlier version got wrong"),
        Fact("Now wrong", f"{total[0, 1]:,}", "rows that the earlier version got right"),
    )
    shown = np.argsort(-rows, kind="stable")[: min(30, np.count_nonzero(rows))]
    recalls = {"recall before": right_before[shown] / rows[shown], "recall now": right[shown] / rows[shown]}
    table = pa.table({"class": [target.classes[label] for label in shown], "rows": rows[shown], **recalls})
    sections: list[Section] = [Facts(facts), Grid("Each class", table, percents=tuple(recalls))]
    for version, name in ((earlier, "The earlier version"), (model, "This version")):
        if not version.held_out:
            text = f"{name} held no rows out, so it may have been fitted to these ones, which flatters its figures."
            sections.append(Text(text, tone="warning"))
    return tuple(sections)
