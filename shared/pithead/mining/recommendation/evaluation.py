"""Cross-validation. Each fold trains on the other ratings, and workers predict its own in blocks."""

import math

import numpy as np

from pithead.engine.arrays import Bools, Floats, Ints, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step, whole_fit
from pithead.engine.workspace import Workspace
from pithead.mining.recommendation.parameters import SMALL, RatingParams
from pithead.mining.recommendation.predictor import Predictor
from pithead.mining.recommendation.ranking import STEP_WORK, Lists, candidates_of, rank, unseen_best
from pithead.mining.recommendation.ratings import Ratings, spans, totals

HISTORIES = (0, 5, 20, 50, 200)
"""Errors are also told apart by how many other ratings their user has: from each of these up to the next."""
LISTED_USERS = 1000

_PAIR_WORK = 1000
_FOLDS, _SAMPLES = range(2)


@record
class Errors:
    """Sums for each length of history."""

    counts: Ints
    squared: Floats
    absolute: Floats

    @staticmethod
    def of(errors: Floats, histories: Ints) -> "Errors":
        groups, size = np.searchsorted(HISTORIES, histories, "right") - 1, len(HISTORIES)
        counts = np.bincount(groups, minlength=size)
        return Errors(counts, totals(groups, errors**2, size), totals(groups, np.abs(errors), size))

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(self.counts + other.counts, self.squared + other.squared, self.absolute + other.absolute)

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squared.sum() / self.counts.sum())

    @property
    def mae(self) -> float:
        return float(self.absolute.sum() / self.counts.sum())


@record
class Fold:
    errors: dict[str, Errors]
    """Of the `method`, the `biases` and the `mean`."""
    fallbacks: int
    listed: int
    """How many users had their lists judged."""
    hits: dict[str, Floats]
    """Precision and recall summed over those users, for lists by the `method`, the `biases` and `popularity`."""

    def __add__(self, other: "Fold") -> "Fold":
        errors = {name: errors + other.errors[name] for name, errors in self.errors.items()}
        hits = {name: hits + other.hits[name] for name, hits in self.hits.items()}
        return Fold(errors, self.fallbacks + other.fallbacks, self.listed + other.listed, hits)


def liked_from(ratings: Ratings, params: RatingParams) -> float:
    if params.liked is not None:
        return params.liked
    low, high = ratings.values.min(), ratings.values.max()
    return float(ratings.values.min(where=ratings.values >= low + 0.75 * (high - low), initial=high))


def cross_validate(runner: Runner, ratings: Ratings, params: RatingParams) -> list[Fold]:
    folds = min(params.folds, len(ratings))
    return runner.fits(judge_fold, range(folds), len(ratings) <= SMALL, runner.space.put(ratings), folds, params)


def held_out(ratings: Ratings, fold: int, folds: int, seed: int) -> Bools:
    places = np.resize(np.arange(folds, dtype=np.int8), len(ratings))
    held: Bools = random_for(seed, _FOLDS).permutation(places) == fold
    return held


@whole_fit
def judge_fold(runner: Runner, fold: int, ratings_key: str, folds: int, params: RatingParams) -> Fold:
    ratings: Ratings = runner.space.get(ratings_key)
    held = held_out(ratings, fold, folds, params.seed)
    test = ratings.where(held)
    with runner.stage(f"Testing on fold {fold + 1} of {folds}", 0, 0.6):
        predictor = params.train(runner, ratings.where(~held))
    key, users = runner.space.put(predictor), test.rows()
    predicted, fallback = predict_in_blocks(runner, predictor, key, users, test.columns)
    guesses = {
        "method": predicted,
        "biases": predictor.biases.estimate(users, test.columns).clip(*predictor.scale),
        "mean": np.full(len(test), predictor.biases.mean),
    }
    errors = {name: Errors.of(guess - test.values, predictor.ratings.counts[users]) for name, guess in guesses.items()}
    if not params.top_n:
        return Fold(errors, int(fallback.sum()), 0, {})

    liked = test.where(test.values >= liked_from(ratings, params))
    candidates = candidates_of(predictor.ratings, params)
    # The plain lists below are scored in one piece, so a long list of candidates takes fewer users.
    most = min(LISTED_USERS, 2**22 // max(1, len(candidates)))
    users = np.sort(random_for(params.seed, _SAMPLES, fold).permutation(np.flatnonzero(liked.counts))[:most])
    lists = {"method": rank(runner, predictor, key, users, candidates, params.top_n)}
    for name, merit in {"biases": predictor.biases.items, "popularity": predictor.ratings.column_counts}.items():
        scores = np.tile(merit[candidates].astype(float), (len(users), 1))
        lists[name] = unseen_best(predictor.ratings, users, candidates, scores, scores < 0, params.top_n)
    hits = {name: _precision_and_recall(made, users, liked) for name, made in lists.items()}
    return Fold(errors, int(fallback.sum()), len(users), hits)


def predict_in_blocks(runner: Runner, predictor: Predictor, key: str, users: Ints, items: Ints) -> tuple[Floats, Bools]:
    """Predicts at least one pair in one round, with each anchor's pairs together."""
    anchors = items if predictor.item_by_item else users
    order = np.argsort(anchors, kind="stable")
    work = (predictor.work[anchors] / np.bincount(anchors)[anchors])[order] + _PAIR_WORK
    blocks = [(users[order[start:end]], items[order[start:end]]) for start, end in spans(work, STEP_WORK)]
    results = runner.map(predict_block, blocks, key)
    predicted, fallback = np.empty(len(users)), np.empty(len(users), bool)
    predicted[order], fallback[order] = (np.concatenate(parts) for parts in zip(*results, strict=True))
    return predicted, fallback


@step
def predict_block(space: Workspace, pairs: tuple[Ints, Ints], key: str) -> tuple[Floats, Bools]:
    predictor: Predictor = space.get(key)
    return predictor.predict(*pairs)


def _precision_and_recall(lists: Lists, users: Ints, liked: Ratings) -> Floats:
    if not len(users):
        return np.zeros(2)
    hits = (liked.has(np.broadcast_to(users[:, None], lists.items.shape), lists.items) & lists.filled).sum(axis=1)
    return np.array([hits.sum() / lists.items.shape[1], (hits / liked.counts[users]).sum()])
