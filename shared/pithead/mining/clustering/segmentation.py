"""What every method that clusters rows keeps, and how it scores new rows."""

from abc import abstractmethod
from dataclasses import field

import numpy as np
import pyarrow as pa

from pithead.data.preparation import Preparation
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.mining.clustering.matching import Moves
from pithead.mining.contract import Input, Model
from pithead.mining.distances import Distance
from pithead.mining.tabular import inputs_of

NOISE = -1
FAMILIAR = 10
"""How many times a row counts in matching if it is within the earlier range. A new group beyond it takes no name."""


@record
class Baseline:
    """How the clusters looked on the rows they were fitted to, for later versions to be set against."""

    means: Floats
    """By label, in original units."""
    silhouette: float | None
    noise_share: float
    true_means: bool = False
    """Release 0.1.0 stored a logged column's mean logarithm, converted back."""


@record
class Segmentation(Model):
    """Rows divided into numbered clusters. `conclude` fills in `numbers` and `baseline`.

    A *label* is the method's own name for a cluster, from 0 to k - 1. A *number* is what users see. The two
    differ only after retraining, when clusters keep the numbers of the segments they continue.
    """

    preparation: Preparation
    k: int
    distance: Distance = field(default=Distance(), kw_only=True)
    """The distance that silhouettes are measured in."""
    any_shape: bool = field(default=False, kw_only=True)
    """Whether clusters may be rings or bands, which scores made for round clusters misjudge."""
    numbers: tuple[int, ...] = field(default=(), kw_only=True)
    """Each label's number."""
    unused: int = field(default=0, kw_only=True)
    """No number from this one on has been given out, by this version or by those it descends from."""
    baseline: Baseline | None = field(default=None, kw_only=True)

    @abstractmethod
    def label(self, values: Floats) -> Ints:
        """A label, or `NOISE`, for each of some prepared rows. There may be no rows."""

    def details(self, values: Floats, labels: Ints) -> dict[str, pa.Array]:
        """More columns for predictions and assignments, such as probabilities. `numbers` is known by then."""
        return {}

    def columns_of(self, label: int) -> tuple[int, ...]:
        """The features in which a cluster is dense."""
        return tuple(range(self.preparation.width))

    def number(self, labels: Ints) -> Ints:
        numbered: Ints = np.array([*self.numbers, NOISE], np.int32)[labels]
        return numbered

    def inputs(self) -> list[Input]:
        return inputs_of(self.preparation)

    def segments(self) -> list[int]:
        return sorted(self.numbers)

    def predict(self, rows: Rows) -> pa.Table:
        prepared = self.preparation.transform(rows)
        values = prepared.matrix[prepared.usable]
        labels = self.label(values)
        answers = {"cluster": self.number(labels), **self.details(values, labels)}
        if len(values) == len(rows):
            return pa.table(answers | {"problem": prepared.problems})
        places = pa.array(np.cumsum(prepared.usable) - 1, mask=~prepared.usable)
        return pa.table(answers).take(places).append_column("problem", prepared.problems)

    def label_rows(self, rows: Rows) -> tuple[Floats, Ints]:
        """Prepares rows and labels them. One that cannot be scored is noise."""
        prepared = self.preparation.transform(rows)
        return prepared.matrix, np.where(prepared.usable, self.label(prepared.matrix), NOISE)

    def moves_from(self, earlier: "Segmentation", rows: Rows, labels: Ints) -> Moves:
        """From the earlier model's numbers to this one's `labels`: the evidence that clusters are matched by."""
        values, before = earlier.label_rows(rows)
        return Moves.of(earlier.number(before), labels, np.where(earlier.preparation.in_range(values), FAMILIAR, 1))
