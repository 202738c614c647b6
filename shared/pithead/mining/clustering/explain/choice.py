"""Chooses the number of clusters by the silhouette, and shows why."""

from typing import Any

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.mining.clustering.explain.findings import QUALITY
from pithead.mining.clustering.explain.plots import axis
from pithead.mining.clustering.explain.quality import silhouettes
from pithead.mining.distances import Distance
from pithead.mining.results import Chart


def mean_silhouette(distance: Distance, values: Floats, labels: Ints) -> float | None:
    each = silhouettes(distance, values, labels)
    return None if np.isnan(each).all() else float(np.nanmean(each))


def best_k(scores: dict[int, float]) -> int:
    return max(scores, key=lambda k: scores[k], default=1)


def choice_chart(scores: dict[int, float], k: int, rows: int) -> Chart:
    traces: list[dict[str, Any]] = [
        {"type": "scatter", "mode": "lines+markers", "name": "Silhouette", "x": [*scores], "y": [*scores.values()]},
        {"type": "scatter", "mode": "markers", "name": "Chosen", "x": [k], "y": [scores[k]], "marker": {"size": 13}},
    ]
    caption = f"k = {k} has the best silhouette, measured on {rows:,} rows. Another peak may suit your purpose as well."
    return Chart("Choosing k", traces, {"xaxis": axis("Clusters"), "yaxis": axis("Silhouette")}, caption, tab=QUALITY)
