"""What k-means adds to the family's result: its centers, its descent, and how k was chosen."""

from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.preparation import NumberEncoder
from pithead.engine.arrays import Floats
from pithead.mining.clustering.explain.findings import QUALITY, Findings
from pithead.mining.clustering.explain.plots import axis
from pithead.mining.clustering.kmeans.choosing import Choice
from pithead.mining.clustering.kmeans.lloyd import Solution
from pithead.mining.clustering.kmeans.search import Start
from pithead.mining.results import Chart, Section, Table, Text, beside, stored_table

_MOST_POINTS = 2000


def centers_table(found: Findings, centers: Floats) -> Table:
    preparation, order = found.model.preparation, np.argsort(found.model.numbers)
    own = {"cluster": found.model.number(order), "size": found.sizes[order]}
    columns = []
    for feature, values in zip(preparation.features, preparation.to_original(centers[order]).T, strict=True):
        encoder = preparation.encoder(feature.column)
        is_date = isinstance(encoder, NumberEncoder) and encoder.measure.is_date
        columns.append(np.rint(values * 86400).astype("datetime64[s]") if is_date else values)
    names = beside(own, [feature.name for feature in preparation.features])
    table = pa.table([*own.values(), *columns], [*own, *names])
    return stored_table(found.space, "Centers", table, description="In original units. A category's is its share.")


def descent_chart(solution: Solution, start: Start | None) -> Chart:
    """`start` is given if it ran on all rows, so that its SSE can be shown on the same scale."""
    caption = "The sum of squared distances from the rows to their centers, in scaled units."
    if start is None or not start.improvements:
        traces = [_line("Center updates", 0, solution.curve)]
    else:
        refined = [start.first.sse, *start.improvements[:-1], solution.sse]
        traces = [
            _line("Center updates", 0, start.first.curve),
            _line("Split and merge", start.first.iterations, refined),
        ]
        caption += " Each split and merge that lowered it counts as one step."
    layout = {"xaxis": axis("Iteration"), "yaxis": axis("SSE"), "showlegend": len(traces) > 1}
    return Chart("SSE by iteration", traces, layout, caption, tab=QUALITY)


def choice_sections(choice: Choice) -> list[Section]:
    trials, chosen = choice.trials, next(trial for trial in choice.trials if trial.k == choice.k)
    if len(trials) == 1:
        return [Text("All rows are the same, so there is one cluster.", "Choosing k")]
    rivals = [trial for trial in trials[1:] if trial.k != chosen.k]
    text = f"Of {len(trials)} values of k from 1 to {trials[-1].k}, we recommend {chosen.k}, "
    text += f"with a silhouette of {chosen.silhouette:.2f}" + " on a sample" * choice.sampled + "."
    if rivals:
        rival = max(rivals, key=lambda trial: trial.silhouette)
        if rival.silhouette > chosen.silhouette:
            text += f" {rival.k} scores about the same, {rival.silhouette:.2f}, but the SSE speaks less for it."
        else:
            text += f" The next best is {rival.k}, with {rival.silhouette:.2f}."
    scored, ks = trials[1:], [trial.k for trial in trials]
    return [
        Text(f"{text} Set k to use another.", "Choosing k"),
        chart_by_k("Silhouette", ks[1:], [trial.silhouette for trial in scored], chosen.k, "Higher is better."),
        chart_by_k(
            "SSE", ks, [trial.sse for trial in trials], chosen.k, "It always falls; look for where it levels off."
        ),
    ]


def chart_by_k(score: str, ks: list[int], values: list[float], chosen: int, caption: str) -> Chart:
    """A score against the number of clusters, with a ring round the chosen one."""
    hover = {"hovertemplate": "k = %{x}: %{y:.4~g}<extra></extra>"}
    line = {"type": "scatter", "mode": "lines+markers", "name": score, "x": ks, "y": values, **hover}
    ring = {
        "type": "scatter",
        "mode": "markers",
        "name": "Chosen",
        "x": [chosen],
        "y": [value for k, value in zip(ks, values, strict=True) if k == chosen],
        "marker": {"size": 16, "symbol": "circle-open", "line": {"width": 2}},
        **hover,
    }
    across = axis("k", **({"type": "log"} if ks[-1] > 50 else {"dtick": 1 if ks[-1] <= 12 else 5}))
    return Chart(f"{score} by k", [line, ring], {"xaxis": across, "yaxis": axis(score), "showlegend": False}, caption)


def _line(name: str, first: int, values: list[float]) -> dict[str, Any]:
    shown = sorted({*range(0, len(values), 1 + len(values) // _MOST_POINTS), len(values) - 1})
    mode = "lines+markers" if len(values) <= 60 else "lines"
    return {
        "type": "scatter",
        "mode": mode,
        "name": name,
        "x": [first + n for n in shown],
        "y": [values[n] for n in shown],
    }
