"""Chooses the number of clusters by the silhouette, and shows why."""

from dataclasses import replace

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.mining.charts import axis
from pithead.mining.clustering.explain.findings import QUALITY
from pithead.mining.clustering.explain.quality import silhouettes
from pithead.mining.distances import Distance
from pithead.mining.results import Chart

FEW = 10
CLOSE = 0.03
"""Silhouettes nearer than this are a tie."""
WORTH_A_CHANGE = 0.05
"""The gain in silhouette for which a schedule changes its number of segments."""
KEPT = "The current version's number of segments is kept, since no other is clearly better."


def mean_silhouette(distance: Distance, values: Floats, labels: Ints) -> float | None:
    each = silhouettes(distance, values, labels)
    return None if np.isnan(each).all() else float(np.nanmean(each))


def best_k(scores: dict[int, float], rows: int) -> int:
    """The k with the best silhouette on that many rows. Many clusters must be clearly better than few.

    Even on rows without groups, the silhouette creeps up as the clusters shrink to a handful of rows each.
    """
    best = max(scores, key=lambda k: scores[k], default=1)
    of_few = max((k for k in scores if k <= FEW), key=lambda k: scores[k], default=best)
    return best if best == of_few or scores[best] - scores[of_few] > max(CLOSE, best / rows) else of_few


def steady_k(scores: dict[int, float], rows: int, earlier: int | None) -> int:
    """The best k, or that of a schedule's current version if it is nearly as good."""
    best = best_k(scores, rows)
    return earlier if earlier in scores and scores[earlier] > scores[best] - WORTH_A_CHANGE else best


def choice_chart(scores: dict[int, float], k: int, rows: int) -> Chart:
    caption = f"Higher is better, and many clusters must be clearly better than few. Measured on {rows:,} rows."
    caption += f" {KEPT}" * (k != best_k(scores, rows))
    return replace(chart_by_k("Silhouette", [*scores], [*scores.values()], k, caption), tab=QUALITY)


def chart_by_k(score: str, ks: list[int], values: list[float], chosen: int, caption: str) -> Chart:
    """A score against the number of clusters, with a ring round the chosen one."""
    hover = {"hovertemplate": "k = %{x}: %{y:.4~g}<extra></extra>"}
    curve = {"type": "scatter", "mode": "lines+markers", "name": score, "x": ks, "y": values, **hover}
    ring = {
        "type": "scatter",
        "mode": "markers",
        "name": "Chosen",
        "x": [chosen],
        "y": [value for k, value in zip(ks, values, strict=True) if k == chosen],
        "marker": {"size": 16, "symbol": "circle-open", "line": {"width": 2}},
        **hover,
    }
    ticks = {"type": "log", "tickvals": [1, 2, 5, 10, 20, 50, 100, 200]}
    across = axis("k", **(ticks if ks[-1] > 40 else {"dtick": 1 if ks[-1] <= 12 else 5}))
    # On a plain scale, the first steep falls would flatten all the rest.
    up = axis(score, **({"type": "log", "dtick": 1} if max(values) > 100 * min(values) > 0 else {}))
    return Chart(f"{score} by k", [curve, ring], {"xaxis": across, "yaxis": up, "showlegend": False}, caption)
