"""Cuts each fold's rows into *stripes* that fit in one slot. A stripe takes a random share of every partition.

So every row is in some stripe, and each stripe stands for the whole, however the file was sorted.
"""

import math

import numpy as np

from pithead.data.dataset import Dataset, Partition
from pithead.data.preparation import Preparation, PreparedPartition
from pithead.data.rows import Rows
from pithead.engine.arrays import Ints, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification import predictor
from pithead.mining.classification.auto.columns import Columns
from pithead.mining.classification.auto.examples import Examples
from pithead.mining.classification.auto.losses import Loss
from pithead.mining.splitting.folds import Folds

MOST_CELLS = 2**23
_MOST_ASIDE = 30_000


@record
class Source:
    """A prepared partition, with its rows in a random order, fold by fold."""

    partition: PreparedPartition
    truth_key: str
    order_key: str
    ends: Ints
    """Where each run of the order ends: a fold's rows to learn from, its rows to test on, the next fold's, ..."""


@record
class Stripe:
    fold: int
    number: int
    count: int
    """Of its fold."""
    rows: int
    """About how many it learns from."""
    tested_share: float
    """Of the fold's tested rows, the share that it is measured on."""


@record
class Stripes:
    stripes: list[Stripe]
    sources: list[Source]
    columns: Columns

    def learned(self, space: Workspace, stripe: Stripe, loss: Loss) -> Examples:
        start, end = stripe.number / stripe.count, (stripe.number + 1) / stripe.count
        return self._read(space, 2 * stripe.fold, start, end, loss)

    def aside(self, space: Workspace, stripe: Stripe, loss: Loss) -> Examples:
        return self._read(space, 2 * stripe.fold + 1, 0, stripe.tested_share, loss)

    def _read(self, space: Workspace, run: int, start: float, end: float, loss: Loss) -> Examples:
        matrices, words, truths = [], [], []
        for source in self.sources:
            order = space.array(source.order_key)[source.ends[run] : source.ends[run + 1]]
            rows = np.sort(order[math.ceil(start * len(order)) : math.ceil(end * len(order))])
            matrices.append(source.partition.matrix(space)[rows])
            truths.append(space.array(source.truth_key)[rows])
            if (found := source.partition.words(space)) is not None:
                words.append(found[rows])
        matrix = np.concatenate(matrices)
        del matrices
        from scipy.sparse import vstack

        features = self.columns.features(matrix, vstack(words, format="csr") if words else None)
        return Examples(features, loss.scaled(np.concatenate(truths)))


def cut_stripes(
    runner: Runner, training: predictor.Training, folds: Folds, preparation: Preparation, outputs: int, seed: int
) -> Stripes:
    """A fold that has no rows to learn from, or none to test, has no stripe."""
    views = [view for fold in range(folds.count) for view in folds.views(runner, fold)]
    items = [(examples, _parts_of(views, examples)) for examples in training.examples(runner, preparation)]
    sources, columns = runner.map(order_rows, items, seed), Columns.of(preparation)
    sizes = np.diff(sum(source.ends for source in sources)).reshape(-1, 2).tolist() if sources else []

    # A category becomes a column of means for each class, and a text has some dozens of words.
    layout = columns.layout
    row_cells = 4 + layout.width + np.count_nonzero(layout.levels) * min(outputs, 8) + 60 * len(layout.words)
    most_rows = max(1000, MOST_CELLS // int(row_cells + 4 * outputs))
    stripes = []
    for fold, (learned, tested) in enumerate(sizes):
        count = math.ceil(learned / most_rows) if tested else 0
        share = min(_MOST_ASIDE, most_rows // 3, tested) / max(tested, 1)
        stripes += [Stripe(fold, number, count, learned // count, share) for number in range(count)]
    return Stripes(stripes, sources, columns)


def _parts_of(views: list[Dataset], examples: predictor.Examples) -> list[Partition]:
    index = examples.partition.source.index
    return [next(part for part in view.partitions if part.index == index) for view in views]


@step
def order_rows(space: Workspace, item: tuple[predictor.Examples, list[Partition]], seed: int) -> Source:
    examples, parts = item
    positions = examples.partition.positions(space)
    order = random_for(seed, *positions[:1].tolist()).permutation(len(positions)).astype(np.int32)
    runs = [order[np.isin(positions, Rows.of(space, part).positions)[order]] for part in parts]
    key = space.put_array(np.concatenate([order[:0], *runs]))
    return Source(examples.partition, examples.labels_key, key, np.cumsum([0, *map(len, runs)]))
