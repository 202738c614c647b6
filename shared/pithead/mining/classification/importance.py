"""Which columns matter: what a model loses when one is shuffled, and what each achieves alone."""

import numpy as np

from pithead.data.preparation.measures import Measure
from pithead.engine.arrays import Array, Floats, Ints, random_for
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.excerpt import Excerpt, pick
from pithead.mining.classification.folds import identities
from pithead.mining.classification.predictor import Predictor

MOST_SHUFFLED_COLUMNS = 300

_TRIALS = 2000
_MOST_CELLS = 2**24


@step
def shuffle_columns(
    space: Workspace, offsets: Ints, predictor: Predictor, excerpt: Excerpt, columns: list[str], seed: int
) -> Floats:
    """Among the excerpt's rows at `offsets`: the trials, then the right answers lost by shuffling each column."""
    if not len(offsets) or len(columns) > MOST_SHUFFLED_COLUMNS:
        return np.zeros(len(columns) + 1)
    random, size = random_for(seed, int(offsets[0])), len(excerpt.labels)
    trials = max(1, min(_TRIALS, 20 * size, _MOST_CELLS // len(columns) ** 2) * len(offsets) // size)
    # One batch: the rows as they are, then again for each column, with its values taken from any other rows.
    own = np.tile(np.resize(random.permutation(offsets), trials), len(columns) + 1)
    donors, turn = random.integers(size, size=len(own)), np.arange(len(own)) // trials
    rows = pick(excerpt.rows, own, {name: np.where(turn == n, donors, own) for n, name in enumerate(columns, 1)})
    right = (predictor.probabilities(rows).argmax(axis=1) == excerpt.labels[own]).reshape(-1, trials).sum(axis=1)
    return np.array([trials, *(right[0] - right[1:])], np.float64)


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
