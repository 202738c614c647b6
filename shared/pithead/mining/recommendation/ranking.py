"""Each user's best unseen items. Workers score tiles of users by items, and send back only each tile's best."""

import math

import numpy as np

from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.recommendation import kernels
from pithead.mining.recommendation.parameters import RatingParams
from pithead.mining.recommendation.predictor import Predictor
from pithead.mining.recommendation.ratings import Ratings, spans

_TILE_CELLS = 2**22
STEP_WORK = 2e8
"""About how many ratings a step reads: half a second's worth."""


@record
class Lists:
    """A row for each user, best first. Past the end of a short list, scores are minus infinity."""

    scores: Floats
    items: Ints
    fallback: Bools

    @property
    def filled(self) -> Bools:
        return np.isfinite(self.scores)

    def below(self, other: "Lists") -> "Lists":
        """The lists of more users."""
        return Lists(*(np.vstack(pair) for pair in zip(self._arrays, other._arrays, strict=True)))

    def beside(self, other: "Lists") -> "Lists":
        """The same users' best, with more items to choose from."""
        both = (np.hstack(pair) for pair in zip(self._arrays, other._arrays, strict=True))
        return Lists(*both).best(self.scores.shape[1])

    def best(self, length: int) -> "Lists":
        scores = np.full((len(self.scores), length), -np.inf)
        places = np.zeros(scores.shape, np.int64)
        kernels.keep_best(np.ascontiguousarray(self.scores), scores, places)
        return Lists(scores, np.take_along_axis(self.items, places, 1), np.take_along_axis(self.fallback, places, 1))

    @property
    def _arrays(self) -> tuple[Floats, Ints, Bools]:
        return self.scores, self.items, self.fallback


def candidates_of(ratings: Ratings, params: RatingParams) -> Ints:
    """The items that may be recommended, most rated first. One ecstatic rating is no reason to tell everyone."""
    counts = ratings.column_counts
    ranked = np.argsort(-counts, kind="stable")[: params.candidates]
    least = params.min_ratings or max(1, min(50, math.ceil(ratings.height / 20), counts[ranked[:100]].min()))
    return ranked[counts[ranked] >= least]


def users_a_round(length: int) -> int:
    return 2**20 // max(16, length)


def rank(runner: Runner, predictor: Predictor, key: str, users: Ints, candidates: Ints, length: int) -> Lists:
    """In one round, for at most `users_a_round` users. `key` is where the predictor was put."""
    if not (len(users) and len(candidates)):
        return no_lists(len(users), length)
    anchors, targets = (candidates, users) if predictor.item_by_item else (users, candidates)
    work = predictor.work[anchors]
    # Beyond finding its neighbors, an anchor reads their ratings, and fills its share of the tile.
    work += np.minimum(30 * work, len(predictor.ratings)) + len(targets) * STEP_WORK / _TILE_CELLS
    cuts = [anchors[start:end] for start, end in spans(work, STEP_WORK)]
    merge = Lists.beside if predictor.item_by_item else Lists.below
    return runner.fold(rank_tile, merge, cuts, key, targets, length)


@step
def rank_tile(space: Workspace, anchors: Ints, key: str, targets: Ints, length: int) -> Lists:
    predictor: Predictor = space.get(key)
    users, items = (targets, anchors) if predictor.item_by_item else (anchors, targets)
    return best_items(predictor, users, items, length)


def best_items(predictor: Predictor, users: Ints, items: Ints, length: int) -> Lists:
    scores = predictor.estimate_all(users, items)
    fallback = np.isnan(scores) | (predictor.ratings.counts[users, None] == 0)
    np.copyto(scores, predictor.biases.estimate(users[:, None], items), where=fallback)
    return unseen_best(predictor.ratings, users, items, scores, fallback, length)


def unseen_best(ratings: Ratings, users: Ints, items: Ints, scores: Floats, fallback: Bools, length: int) -> Lists:
    """Overwrites the scores of what each user has rated."""
    if not len(items):
        return no_lists(len(users), length)
    places = np.full(ratings.width, -1, np.int32)
    places[items] = np.arange(len(items))
    seen = ratings.take(users)
    columns = places[seen.columns]
    scores[seen.rows()[columns >= 0], columns[columns >= 0]] = -np.inf
    return Lists(scores, np.broadcast_to(items, scores.shape), fallback).best(length)


def no_lists(users: int, length: int) -> Lists:
    shape = (users, length)
    return Lists(np.full(shape, -np.inf), np.zeros(shape, np.int64), np.zeros(shape, bool))
