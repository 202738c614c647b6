"""How well a classifier did on a scored file that holds the true labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.data.preparation.preparation import Screen
from pithead.data.rows import Rows, whole
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.classification.report import Assessment
from pithead.mining.classification.scores import Scores
from pithead.mining.classification.target import Target, match_classes
from pithead.mining.contract import Examiner
from pithead.mining.results import Fact


@record
class LabelExaminer(Examiner):
    target: Target
    """The file's classes, which start with the model's."""
    usual: int
    """The most frequent class in training."""

    @staticmethod
    def of(trained_on: Target, data: Dataset, runner: Runner) -> "LabelExaminer | None":
        if trained_on.name not in data.names or not data.column(trained_on.name).distinct:
            return None
        target = match_classes(runner, data, trained_on, Screen())[0]
        # With no label in common, the column only shares the target's name.
        return LabelExaminer(target, trained_on.majority) if any(target.counts[: len(trained_on.classes)]) else None

    def mark(self, rows: Rows, predictions: pa.Table) -> Scores | None:
        labels = self.target.labels(rows)
        if not (known := labels >= 0).any():
            return None
        shares = whole(predictions["probabilities"]).items.to_numpy().reshape(len(rows), -1)[known]
        return Scores.of(labels[known], np.pad(shares, [(0, 0), (0, len(self.target.classes) - shares.shape[1])]))

    def verdict(self, marks: Sequence[Scores]) -> tuple[dict[str, Any], list[Fact]]:
        assessment = Assessment("test_dataset", self.target, list(marks))
        figures, rows = assessment.figures(), assessment.scores.rows
        baseline = float(assessment.actual[self.usual] / rows)
        facts = [
            Fact("Accuracy", f"{figures['accuracy']:.1%}", f"on the {rows:,} rows with a value of {self.target.name}"),
            Fact("Baseline", f"{baseline:.1%}", f'always answering "{self.target.classes[self.usual]}"'),
        ]
        if figures["auc"] is not None:
            facts.append(Fact("ROC area", f"{figures['auc']:.2f}", "0.5 is chance, and 1 is perfect"))
        kept = {name: figures[name] for name in ("accuracy", "macro_f1", "auc", "log_loss", "brier")}
        return {**kept, "baseline_accuracy": baseline, "rows_with_truth": rows}, facts
