"""The model of every classifier."""

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.data.rows import Rows
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.classification.examiner import LabelExaminer
from pithead.mining.classification.gate import compare_versions
from pithead.mining.classification.trained import Trained
from pithead.mining.contract import Comparison, Examiner, Input, Model
from pithead.mining.tabular import inputs_of


@record
class Classifier(Trained):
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

    def examiner(self, data: Dataset, runner: Runner) -> Examiner | None:
        return LabelExaminer.of(self.predictor.target, data, runner)

    def exports(self) -> dict[str, str]:
        return self.predictor.exports()

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        assert isinstance(earlier, Classifier)
        return compare_versions(self, earlier, data, runner)
