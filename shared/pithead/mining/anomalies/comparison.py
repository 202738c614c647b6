"""Sets two versions against each other on the same rows, with no labels to say which is right."""

import numpy as np

from pithead.data.dataset import Dataset
from pithead.data.preparation.encoders import UNSEEN
from pithead.engine.arrays import Bools, Floats
from pithead.engine.runner import Runner
from pithead.mining.anomalies.columns import UsualCategories
from pithead.mining.anomalies.detector import Detector, Measured
from pithead.mining.anomalies.distribution import Distribution
from pithead.mining.anomalies.sampling import sample_values
from pithead.mining.charts import axis
from pithead.mining.contract import Comparison
from pithead.mining.results import Chart, Fact, Facts

_FLAG_RISE = 0.05
"""By this share of the rows, beyond chance, the earlier version may flag more than it did on its own data."""
_TOP, _NEAR_TOP, _LEAST_AGREEMENT = 0.01, 0.1, 1 / 3
_FEWEST = 10
_MOST_DRAWN = 2000


def compare(
    detectors: tuple[Detector, Detector],
    distributions: tuple[Distribution, Distribution],
    data: Dataset,
    runner: Runner,
) -> Comparison:
    """The earlier version comes first in each pair."""
    (earlier, later), (was, now) = detectors, distributions
    values = sample_values(runner, data, [earlier.preparation, later.preparation], seed=0)
    before, after = earlier.measure(values[0]), later.measure(values[1])
    rows, flagged = len(after.scores), before.scores > was.cut
    then = float(was.stranger_share(np.array([was.cut]))[0])
    top = np.argsort(-after.scores, kind="stable")[: max(_FEWEST, round(_TOP * rows))]
    agrees = before.scores[top] >= np.sort(before.scores)[-max(len(top), round(_NEAR_TOP * rows))]
    facts = (
        Fact("Flagged by the earlier version", f"{flagged.mean():.1%}", f"{then:.1%} on its own data"),
        Fact("Flagged by the later version", f"{np.mean(after.scores > now.cut):.1%}", f"Of {rows:,} rows compared"),
        Fact("Agreement", f"{agrees.mean():.0%}", f"Of the later's top {len(top):,}, in the earlier's top tenth"),
    )

    objections = later.preparation.drift(earlier.preparation)
    # New products and customers come with any month. If they are most of the rows, that is drift.
    familiar = np.ones(rows, bool)
    for name, column in earlier.columns.items():
        if isinstance(column, UsualCategories):
            familiar &= values[0][name] != UNSEEN
    # A column that the user has since left out, or that is gone, is missing from every row.
    if set(earlier.columns) <= set(later.columns):
        objections += _flood(earlier, before, flagged & familiar, then)
    judged = agrees[after.scores[top] > now.cut]
    if set(earlier.columns) == set(later.columns) and len(judged) >= _FEWEST and judged.mean() < _LEAST_AGREEMENT:
        objections.append(
            f"The versions disagree: only {judged.mean():.0%} of the rows that this one finds most unusual are in the "
            "earlier one's top tenth."
        )
    return Comparison((Facts(facts), _scatter(before.scores, after.scores)), objections=tuple(objections))


def _flood(earlier: Detector, measured: Measured, flagged: Bools, then: float) -> list[str]:
    limit = then + _FLAG_RISE
    if flagged.mean() <= limit + 2 * np.sqrt(limit / len(flagged)):
        return []
    column = list(earlier.columns)[measured.effects[:, flagged].sum(axis=1).argmax()]
    return [
        f"The earlier version finds {flagged.mean():.0%} of these rows unusual, against {then:.1%} of its own, "
        f'mostly for "{column}". Has the data changed?'
    ]


def _scatter(before: Floats, after: Floats) -> Chart:
    order = np.argsort(-np.maximum(before, after), kind="stable")
    highest, rest = np.split(order, [_MOST_DRAWN // 2])
    drawn = np.concatenate([highest, rest[:: 1 + len(rest) // (_MOST_DRAWN // 2)]])
    x, y = (scores[drawn].astype(float).round(3).tolist() for scores in (before, after))
    return Chart(
        "The same rows under both versions",
        [{"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": {"size": 5, "opacity": 0.6}}],
        {"xaxis": axis("Earlier score"), "yaxis": axis("Later score")},
        "The highest scores, and some of the rest. Where the versions agree, rows lie along a line.",
        wide=True,
    )
