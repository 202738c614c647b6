"""Which columns matter: what a model loses when one is shuffled, and what each achieves alone."""

import numpy as np

from pithead.data.preparation.measures import Measure
from pithead.data.selection import pick
from pithead.engine.arrays import Array, Floats, Ints, random_for
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.excerpt import Excerpt
from pithead.mining.classification.predictor import Predictor
from pithead.mining.classification.scores import brier_scores
from pithead.mining.splitting.hashing import identities

MOST_SHUFFLED_COLUMNS = 300

_DRAWS = 2000
_MOST_CELLS = 2**24


@step
def shuffle_columns(
    space: Workspace, offsets: Ints, predictor: Predictor, excerpt: Excerpt, columns: list[str], seed: int
) -> Floats:
    """Among the excerpt's rows at `offsets`: the draws, then what shuffling each column loses.

    One row counts right answers, and one adds up Brier scores.
    """
    if not len(offsets) or len(columns) > MOST_SHUFFLED_COLUMNS:
        return np.zeros((2, len(columns) + 1))
    random, size = random_for(seed, int(offsets[0])), len(excerpt.labels)
    draws = max(1, min(_DRAWS, 20 * size, _MOST_CELLS // len(columns) ** 2) * len(offsets) // size)
    # One batch: the rows as they are, then again for each column, with its values taken from any other rows.
    own = np.tile(np.resize(random.permutation(offsets), draws), len(columns) + 1)
    donors, turn = random.integers(size, size=len(own)), np.arange(len(own)) // draws
    rows = pick(excerpt.rows, own, {name: np.where(turn == n, donors, own) for n, name in enumerate(columns, 1)})
    shares, labels = predictor.probabilities(rows), excerpt.labels[own]
    errors = np.stack([shares.argmax(axis=1) != labels, brier_scores(labels, shares)]).reshape(2, -1, draws).sum(axis=2)
    return np.column_stack([[draws, draws], errors[:, 1:] - errors[:, :1]])


def accuracy_alone(excerpt: Excerpt, column: Measure | str) -> float:
    """Each row gets the most frequent class of the other rows with its value, or else with the nearest numbers."""
    labels = excerpt.labels
    if isinstance(column, Measure):
        numbers = column.original(excerpt.rows)
        values: Array = np.where(np.isnan(numbers), np.inf, numbers)
    else:
        values = identities(excerpt.rows, column)
    distinct, groups = np.unique(values, return_inverse=True)
    table = np.zeros((len(distinct) + 2, labels.max() + 1))
    np.add.at(table, (groups + 1, labels), 1)
    votes = table[groups + 1]
    votes[np.arange(len(labels)), labels] -= 1
    if isinstance(column, Measure):
        votes += (table[groups] + table[groups + 2]) / (len(labels) + 1)
    votes += table.sum(axis=0) / (len(labels) + 1) ** 2
    return float((votes.argmax(axis=1) == labels).mean())


def gives_away(excerpt: Excerpt, alone: float) -> bool:
    """Whether a column alone removes all but a fiftieth of the errors of guessing, or all but one."""
    rows = len(excerpt.labels)
    wrong_by_guessing = rows - int(np.bincount(excerpt.labels).max())
    return wrong_by_guessing >= 10 and round((1 - alone) * rows) <= max(1, wrong_by_guessing / 50)
