"""How well a model did on a scored file that holds the true answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.data.preparation.preparation import Screen
from pithead.data.rows import Rows, whole
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.classification.census import match_target
from pithead.mining.classification.report import assessment_for
from pithead.mining.classification.residuals import Interval, Residuals
from pithead.mining.classification.target import Target
from pithead.mining.classification.testing import Metrics, measure, widened
from pithead.mining.contract import Examiner
from pithead.mining.results import Fact


@record
class TruthExaminer(Examiner):
    trained_on: Target
    target: Target
    """As the file has it. Its classes start with the model's."""
    interval: Interval | None

    @staticmethod
    def of(trained_on: Target, interval: Interval | None, data: Dataset, runner: Runner) -> "TruthExaminer | None":
        if trained_on.name not in data.names or not data.column(trained_on.name).distinct:
            return None
        target = match_target(runner, data, trained_on, Screen())[0]
        # With no label in common, the column only shares the target's name.
        related = target.is_number or any(target.counts[: trained_on.width])
        return TruthExaminer(trained_on, target, interval) if related else None

    def mark(self, rows: Rows, predictions: pa.Table) -> Metrics | None:
        truth = self.target.truth(rows)
        if not (known := ~np.isnan(truth) if self.target.is_number else truth >= 0).any():
            return None
        given = whole(predictions["value"]) if self.target.is_number else whole(predictions["probabilities"]).items
        answers = widened(given.to_numpy().reshape(len(rows), -1)[known], self.target)
        marks = measure(self.target, truth[known], answers, rows.positions[known], self.interval)
        # The verdict draws nothing, and waits for every partition's marks.
        return replace(marks, keys=marks.keys[:1], sample=marks.sample[:1]) if isinstance(marks, Residuals) else marks

    def verdict(self, marks: Sequence[Any]) -> tuple[dict[str, Any], list[Fact]]:
        assessment = assessment_for(self.target)("test_dataset", self.trained_on, self.target, list(marks))
        (headline, *facts), rows = assessment.facts(), assessment.scores.rows
        figures = {
            name: value for name, value in assessment.figures().items() if name not in ("accuracy_spread", "skill")
        }
        headline = replace(headline, detail=f"on the {rows:,} rows with a value of {self.target.name}")
        return figures | {"rows_with_truth": rows}, [headline, *facts]
