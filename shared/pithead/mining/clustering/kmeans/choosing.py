"""Chooses k by the silhouette, over a range that widens for as long as the scores hold up."""

import math
from collections.abc import Sequence

import numpy as np

from pithead.data.preparation import PreparedPartition, sample_rows
from pithead.engine.codec import record
from pithead.engine.runner import Runner, whole_fit
from pithead.mining.clustering.explain.choice import CLOSE, FEW, WORTH_A_CHANGE, best_k
from pithead.mining.clustering.explain.quality import VALLEY, highest_pass, silhouettes
from pithead.mining.clustering.explain.tally import LabelledSample, Tally
from pithead.mining.clustering.kmeans.assignment import nearest_centers
from pithead.mining.clustering.kmeans.lloyd import Stop
from pithead.mining.clustering.kmeans.search import KMeansSearch, start_on
from pithead.mining.clustering.kmeans.starts import StoredSample
from pithead.mining.distances import Distance

MOST = 250

_PROBING = 3
_ROWS_A_CLUSTER = 20
"""With fewer, an elbow can be the luck of a fit."""
_HOLDS_UP = 0.7
"""The range widens while the silhouette at its end is at least this share of the best."""


@record
class KMeansTrial:
    k: int
    sse: float
    silhouette: float
    highest_pass: float

    @property
    def apart(self) -> bool:
        """Whether a valley lies between every cluster and its nearest."""
        return self.highest_pass < VALLEY


@record
class Choice:
    k: int
    trials: list[KMeansTrial]
    """By rising k."""
    sampled: bool
    kept: bool
    """Whether k is that of a schedule's current version, though a fresh choice would differ."""


def choose_k(
    runner: Runner, partitions: Sequence[PreparedPartition], sample: StoredSample, seed: int, earlier: int | None
) -> Choice:
    """Each k is fitted to `sample` in a step of its own, and all are scored on the same rows."""
    held = sample.load(runner.space)
    probes = sample_rows(runner, partitions, min(3000, math.isqrt(10**8 // held.rows.shape[1])), seed, _PROBING)[0]
    distinct = len(held.distinct(5 * MOST))
    # With a cluster for almost every distinct row, the silhouette nears 1 and means nothing.
    most = min(distinct, max(FEW, min(distinct, len(probes)) // 5), MOST)
    search = KMeansSearch(sample, "kmeans++", True, Stop(100, 1e-4), seed, effort=3e9)
    probes_key = runner.space.put_array(probes)
    trials: dict[int, KMeansTrial] = {}

    def attempt(ks: list[int]) -> None:
        runner.expect(1 - 12 / (len(trials) + len(ks) + 12))
        trials.update((trial.k, trial) for trial in runner.fits(try_k, ks, True, search, probes_key))

    attempt(list(range(1, min(FEW, most) + 1)))
    while (end := max(trials)) < most and trials[end].silhouette >= _HOLDS_UP * _best(trials).silhouette:
        attempt(sorted({min(most, round(end * 1.2**step)) for step in range(1, 5)}))
    # Then the gaps on both sides of the best are halved until none is left.
    while (peak := _with_small_groups(trials, _best(trials).k)) >= FEW:
        below, above = max(k for k in trials if k < peak), min((k for k in trials if k > peak), default=peak)
        if not (between := {(below + peak + 1) // 2, (peak + above) // 2} - {peak}):
            break
        attempt(sorted(between))

    k = fresh = _with_small_groups(trials, _recommend(trials, len(probes)))
    if earlier and earlier <= most:
        if earlier not in trials:
            attempt([earlier])
        k = fresh if _is_worth_a_change(trials[earlier], trials[fresh]) else earlier
    sampled = len(probes) < sum(partition.rows for partition in partitions)
    return Choice(k, [trials[tried] for tried in sorted(trials)], sampled, kept=k != fresh)


def _recommend(trials: dict[int, KMeansTrial], rows: int) -> int:
    """The best silhouette wins, unless one that ties with it has a clearly sharper elbow in the SSE."""
    best = _best(trials).k
    if _elbow(trials, best) < 3 or best * _ROWS_A_CLUSTER > rows:
        best = best_k({k: trials[k].silhouette for k in sorted(trials)}, rows)
    tied = [k for k in sorted(trials) if trials[k].silhouette >= trials[best].silhouette - CLOSE]
    if best <= FEW:
        # Among many clusters, the luck of a fit makes small elbows, which are no reason to leave few.
        tied = [k for k in tied if k <= FEW or (k - 1 in trials and trials[k].sse < 0.9 * trials[k - 1].sse)]
    sharpest = max(tied, key=lambda k: _elbow(trials, k))
    return sharpest if _elbow(trials, sharpest) > max(3, 1.5 * _elbow(trials, best)) else best


def _with_small_groups(trials: dict[int, KMeansTrial], k: int) -> int:
    """A mean over rows hardly notices small groups being joined, so a tie goes to more clusters if all are apart."""
    tied = (trial for trial in trials.values() if trial.silhouette >= trials[k].silhouette - CLOSE)
    return max([k, *(trial.k for trial in tied if trial.apart)])


def _is_worth_a_change(earlier: KMeansTrial, fresh: KMeansTrial) -> bool:
    """Segments are acted on, so their number changes only for a clear gain, or as a distinct group comes or goes."""
    came, went = fresh.k > earlier.k, earlier.highest_pass > 2 * VALLEY
    return fresh.silhouette > earlier.silhouette + WORTH_A_CHANGE or (fresh.apart and (came or went))


def _best(trials: dict[int, KMeansTrial]) -> KMeansTrial:
    return max((trials[k] for k in sorted(trials)), key=lambda trial: trial.silhouette)


def _elbow(trials: dict[int, KMeansTrial], k: int) -> float:
    """How many times more the k-th cluster lowers the SSE than the next does, as shares. 0 if unknown."""
    if not all(near in trials and trials[near].sse > 0 for near in (k - 1, k, k + 1)):
        return 0
    before, here, after = (math.log(trials[near].sse) for near in (k - 1, k, k + 1))
    # The floor keeps a luckless fit at k + 1 from making an elbow of any small fall.
    return (before - here) / max(here - after, 0.2 / k)


@whole_fit
def try_k(runner: Runner, k: int, search: KMeansSearch, probes_key: str) -> KMeansTrial:
    probes = runner.space.array(probes_key)
    solution = start_on(search.sample.load(runner.space), 0, k, search).best
    labels = nearest_centers(probes, solution.centers)
    score = silhouettes(Distance(), probes, labels).mean() if labels.min() < labels.max() else 0
    passes = highest_pass(Tally.exactly(probes, labels, k), LabelledSample(probes, labels, np.arange(len(labels))))
    return KMeansTrial(k, solution.sse, float(score), passes)
