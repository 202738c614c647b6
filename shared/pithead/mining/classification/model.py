"""The model of every supervised method."""

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.data.rows import Rows
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.classification.examiner import TruthExaminer
from pithead.mining.classification.gate import compare_versions
from pithead.mining.classification.trained import Trained
from pithead.mining.contract import Comparison, Examiner, Input, Model
from pithead.mining.tabular import inputs_of


@record
class SupervisedModel(Trained):
    def inputs(self) -> list[Input]:
        return inputs_of(self.predictor.preparation)

    def predict(self, rows: Rows) -> pa.Table:
        predictor, target = self.predictor, self.predictor.target
        if self.with_reasons:
            answers, reasons = predictor.answers_with_reasons(rows)
        else:
            answers, reasons = predictor.answers(rows), None
        if self.interval:
            low, high = self.interval.around(answers[:, 0])
            columns = {"value": answers[:, 0], "low": low, "high": high}
        else:
            classes = pa.array(target.classes, pa.string())
            starts = np.arange(len(rows) + 1, dtype=np.int32) * len(classes)
            keys = classes.take(np.tile(np.arange(len(classes)), len(rows)))
            columns = {
                "label": classes.take(target.decide(answers)),
                "probabilities": pa.MapArray.from_arrays(starts, keys, answers.ravel()),
            }
        explained = {} if reasons is None else {"reasons": reasons}
        return pa.table(columns | explained | {"problem": predictor.problems(rows)})

    def examiner(self, data: Dataset, runner: Runner) -> Examiner | None:
        return TruthExaminer.of(self.predictor.target, self.interval, data, runner)

    def exports(self) -> dict[str, str]:
        return self.predictor.exports()

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        assert isinstance(earlier, SupervisedModel)
        return compare_versions(self, earlier, data, runner)
