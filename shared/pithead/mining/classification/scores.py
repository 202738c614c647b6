"""How well predictions agree with known classes, from counts that merge across partitions and folds."""

import operator
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset, Partition
from pithead.data.rows import Rows
from pithead.data.selection import batches
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.classification.counts import Counts
from pithead.mining.classification.predictor import Predictor
from pithead.mining.classification.target import Target

_LEVELS = 4096
"""For ROC curves, probabilities are counted in this many levels, which are finest near 0 and 1."""
_LEAST_PROBABILITY = 1e-15


@record
class Scores:
    classes: int
    pairs: Counts
    """By actual class and predicted class."""
    levels: Counts
    """By class, whether the row is of that class, and the level of probability given to it."""
    loss: float
    brier: Floats
    """The rows' Brier scores, summed by actual class."""
    brier_squares: float

    @staticmethod
    def of(labels: Ints, probabilities: Floats) -> "Scores":
        classes = np.arange(probabilities.shape[1])
        own = labels[:, None] == classes
        bounded = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        stretched = np.arcsinh(np.log(bounded / (1 - bounded))) / 4.25
        levels = ((stretched + 1) * (_LEVELS / 2)).astype(np.int64)
        briers = brier_scores(labels, probabilities)
        return Scores(
            len(classes),
            Counts.of(labels.astype(np.int64) * len(classes) + probabilities.argmax(axis=1)),
            Counts.of((classes * 2 + own) * _LEVELS + levels),
            float(-np.log(bounded[own]).sum()),
            briers @ own,
            float(briers @ briers),
        )

    def __add__(self, other: "Scores") -> "Scores":
        sums = self.loss + other.loss, self.brier + other.brier, self.brier_squares + other.brier_squares
        return Scores(self.classes, self.pairs + other.pairs, self.levels + other.levels, *sums)

    @property
    def rows(self) -> int:
        return int(self.pairs.weights.sum())

    @property
    def confusion(self) -> Ints:
        """A row for each actual class, and a column for each predicted one."""
        return self.pairs.dense(self.classes, self.classes).astype(np.int64)

    @property
    def accuracy(self) -> float:
        return float(self.pairs.weights[self.pairs.keys % (self.classes + 1) == 0].sum() / self.rows)

    @property
    def mean_brier(self) -> float:
        return float(self.brier.sum() / self.rows)

    def by_class(self) -> dict[str, Floats]:
        """Precision, recall, F1 and the area under the ROC curve. NaN where there is nothing to divide by."""
        confusion = self.confusion
        right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        with np.errstate(invalid="ignore"):
            return {
                "precision": right / predicted,
                "recall": right / actual,
                "f1": 2 * right / (actual + predicted),
                "auc": np.array([np.trapezoid(found, alarms) for alarms, found in self.curves()]),
            }

    def curves(self) -> Floats:
        """For each class, the shares of other rows and of its own rows above each level, from the top down."""
        counts = self.levels.dense(self.classes, 2, _LEVELS)[..., ::-1]
        above = np.pad(counts.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
        with np.errstate(invalid="ignore"):
            shares: Floats = above / above[..., -1:]
        return shares


@record
class Scored:
    scores: Scores
    keys: dict[int, str]
    """By the place of each partition that had rows: the key of its predictions."""


def brier_scores(labels: Ints, probabilities: Floats) -> Floats:
    """Each row's squared errors of probability, from 0 to 2. Unlike log loss, it is bounded for a sure wrong answer."""
    scores: Floats = (probabilities**2).sum(axis=1) - 2 * probabilities[np.arange(len(labels)), labels] + 1
    return scores


def scored_batches(rows: Rows, predictor: Predictor, target: Target) -> Iterator[tuple[Rows, Ints, Floats]]:
    """Rows with their classes, and a probability for each of the target's classes, which start with the predictor's."""
    for batch in batches(rows, 2**21 // len(target.classes)):
        shares = predictor.probabilities(batch)
        yield batch, target.labels(batch), np.pad(shares, [(0, 0), (0, len(target.classes) - shares.shape[1])])


def score(runner: Runner, predictor: Predictor, data: Dataset, target: Target) -> Scored:
    """Scores at least one row. The target's classes start with the predictor's."""
    places = [place for place, partition in enumerate(data.partitions) if partition.rows]
    found = runner.map(score_partition, [data.partitions[place] for place in places], predictor, target)
    scores, keys = zip(*found, strict=True)
    return Scored(reduce(operator.add, scores), dict(zip(places, keys, strict=True)))


def prediction_parts(runner: Runner, folds: list[Scored], target: Target) -> tuple[Part, ...]:
    """Every scored row's prediction, in row order."""
    places = sorted({place for fold in folds for place in fold.keys})
    items = [{n: fold.keys[place] for n, fold in enumerate(folds) if place in fold.keys} for place in places]
    return tuple(runner.map(write_predictions, items, target, len(folds) > 1))


@step
def score_partition(space: Workspace, partition: Partition, predictor: Predictor, target: Target) -> tuple[Scores, str]:
    scores, tables = [], []
    for rows, labels, probabilities in scored_batches(Rows.of(space, partition), predictor, target):
        scores.append(Scores.of(labels, probabilities))
        predicted = {
            "predicted": probabilities.argmax(axis=1).astype(np.int16),
            "probability": probabilities.max(axis=1),
        }
        tables.append(pa.table({"row": rows.positions.astype(np.int64), "actual": labels, **predicted}))
    return reduce(operator.add, scores), space.outcomes.put(pa.concat_tables(tables))


@step
def write_predictions(space: Workspace, keys: dict[int, str], target: Target, with_fold: bool) -> Part:
    tables = {fold: space.get(key) for fold, key in keys.items()}
    folds = np.repeat(list(tables), [len(table) for table in tables.values()])
    table = pa.concat_tables(tables.values()).append_column("fold", pa.array(folds)).sort_by("row")
    classes = pa.array(target.classes, pa.string())
    columns = {
        "row": table["row"],
        "actual": classes.take(table["actual"]),
        "predicted": classes.take(table["predicted"]),
        "probability": table["probability"],
        "correct": table["actual"].to_numpy() == table["predicted"].to_numpy(),
    }
    return space.write_part(pa.table(columns | ({"fold": table["fold"]} if with_fold else {})))
