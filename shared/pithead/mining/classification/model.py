"""The model of every classifier."""

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.data.rows import Rows
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.classification.merit import Merit
from pithead.mining.classification.predictor import Predictor
from pithead.mining.contract import Comparison, Input, Model
from pithead.mining.splitting.hashing import RowHash
from pithead.mining.splitting.periods import Periods
from pithead.mining.tabular import inputs_of


@record
class Classifier(Model):
    method: str
    predictor: Predictor
    row_hash: RowHash
    held_out: bool
    """Whether the tenth of the rows that `holding` picks was kept out of training."""
    accuracy: float | None
    """On rows it had not seen, when it was made."""
    merit: Merit | None = None
    """On the same rows."""
    time: str | None = None
    latest: Periods | None = None
    """The held-out tenth, if it was picked by time."""

    @property
    def holding(self) -> RowHash | Periods:
        return self.latest or self.row_hash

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
        # Imported here, since the gate is about classifiers.
        from pithead.mining.classification.gate import compare_versions

        assert isinstance(earlier, Classifier)
        return compare_versions(self, earlier, data, runner)
