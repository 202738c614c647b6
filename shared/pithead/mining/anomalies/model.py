"""What a fit keeps, and how it scores new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Dataset
from pithead.data.preparation.preparation import NO_USABLE_VALUE
from pithead.data.rows import Rows
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.anomalies.comparison import compare
from pithead.mining.anomalies.detector import Detector
from pithead.mining.anomalies.distribution import Distribution
from pithead.mining.contract import Comparison, Examiner, Input, Model
from pithead.mining.results import Fact
from pithead.mining.tabular import inputs_of


@record
class UnusualCount(Examiner):
    """There are no true answers to examine, but a scored file's headline should say how many rows stood out."""

    def mark(self, rows: Rows, predictions: pa.Table) -> int:
        return int(pc.sum(predictions["unusual"], min_count=0).as_py())

    def verdict(self, marks: Sequence[int]) -> tuple[dict[str, Any], list[Fact]]:
        return {"unusual": sum(marks)}, [Fact("Unusual rows", f"{sum(marks):,}", "Sort by score to see them")]


@record
class AnomalyModel(Model):
    detector: Detector
    distribution: Distribution

    def inputs(self) -> list[Input]:
        return inputs_of(self.detector.preparation)

    def predict(self, rows: Rows) -> pa.Table:
        explained, problems = self.detector.explain(rows), self.detector.preparation.problems(rows)
        scores = explained["score"].to_numpy()
        answers = {
            "score": scores,
            "unusual": scores > self.distribution.cut,
            "stranger_share": self.distribution.stranger_share(scores),
            "reasons": explained["reasons"],
        }
        if problems.null_count == len(rows):
            return pa.table(answers | {"problem": problems})
        unusable = pc.equal(problems, NO_USABLE_VALUE).fill_null(False).to_numpy(zero_copy_only=False)
        return pa.table(answers).take(pa.array(np.arange(len(rows)), mask=unusable)).append_column("problem", problems)

    def examiner(self, data: Dataset, runner: Runner) -> Examiner:
        return UnusualCount()

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        assert isinstance(earlier, AnomalyModel)
        return compare((earlier.detector, self.detector), (earlier.distribution, self.distribution), data, runner)
