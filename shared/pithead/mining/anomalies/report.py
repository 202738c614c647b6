"""The result page: the headline, the most unusual rows, the scores' distribution and the columns behind them."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.mining.anomalies.distribution import Distribution
from pithead.mining.charts import axis
from pithead.mining.results import Chart, Fact, Facts, Grid, Section, Text

_BINS = 50
_MOST_COLUMNS = 12
_FLAGGED = "#d6455d"


def sections(top: pa.Table, distribution: Distribution, causes: Counter[str], columns: int) -> tuple[Section, ...]:
    """`causes` counts the flagged rows by the column of their first reason."""
    rows, flagged = int(distribution.rows[-1]), causes.total()
    leading = sorted(causes.items(), key=lambda cause: (-cause[1], cause[0]))[:_MOST_COLUMNS]
    facts = [
        Fact("Unusual rows", f"{flagged:,}", f"{flagged / rows:.2%} of {rows:,}, scoring over {distribution.cut:.2f}"),
        Fact("Highest score", f"{distribution.scores[-1]:.1f}", "The average row scores 1"),
        Fact("Columns used", f"{columns:,}"),
    ]
    listed = Grid("The most unusual rows", top, 'The table "Your rows" has them all, with their other columns.')
    if not flagged:
        calm = "No row stands far out from the rest. Those below are only the least ordinary."
        return Facts(tuple(facts)), Text(calm, "Nothing stands out", "good"), listed, _histogram(distribution)
    facts.insert(2, Fact("Most frequent reason", leading[0][0], f"First in {leading[0][1]:,} of the unusual rows"))
    return Facts(tuple(facts)), listed, _histogram(distribution), _causes(leading)


def _histogram(distribution: Distribution) -> Chart:
    cut, counts = distribution.cut, np.diff(distribution.rows, prepend=0)
    # The cut falls on an edge, so that no bar holds rows of both kinds.
    width = max(distribution.scores[-1], cut, 1) / _BINS
    width = cut / np.ceil(cut / width) if cut >= width / 2 else width
    bins, which = np.unique(np.ceil((distribution.scores - cut) / width), return_inverse=True)
    middles, heights = cut + (bins - 0.5) * width, np.bincount(which, counts)

    def bars(name: str, shown: Any, **style: Any) -> dict[str, Any]:
        x, y = middles[shown].round(3).tolist(), heights[shown].tolist()
        return {"type": "bar", "name": name, "x": x, "y": y, "width": 0.9 * float(width), **style}

    return Chart(
        "How the rows scored",
        [bars("Ordinary", bins <= 0), bars("Unusual", bins > 0, marker={"color": _FLAGGED})],
        {"xaxis": axis("Score"), "yaxis": axis("Rows", type="log", dtick=1), "barmode": "overlay"},
        "Each step up is ten times as many rows.",
    )


def _causes(leading: list[tuple[str, int]]) -> Chart:
    names, counts = zip(*leading, strict=True)
    bars = {"type": "bar", "orientation": "h", "x": list(counts), "y": list(names), "marker": {"color": _FLAGGED}}
    layout = {"xaxis": axis("Unusual rows"), "yaxis": {"type": "category", "autorange": "reversed"}}
    return Chart("What makes them unusual", [bars], layout, "The column of each unusual row's first reason.")
