"""Clusters columns instead of rows (R-type clustering).

Workers merge the correlation matrix. Columns then merge by 1 - |r|, so that opposites count as alike.
"""

from typing import Literal

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.engine.arrays import Floats, Ints
from pithead.engine.options import option
from pithead.errors import InputError
from pithead.mining.clustering.common import measure_moments
from pithead.mining.clustering.hierarchical.dendrogram import Dendrogram
from pithead.mining.contract import Algorithm, Result, Task
from pithead.mining.results import Chart, Fact, Facts, Grid, Text, beside, stored_table
from pithead.mining.tabular import TableParams, prepare
from pithead.mining.widths import expected_width

MAX_WIDTH = 1000

_MOST_DRAWN = 60


class VariableParams(TableParams):
    k: int | None = option(None, "Groups", "How many. By default, as many as the least correlation leaves.", ge=1)
    min_correlation: float = option(
        0.6, "Least correlation", "Unless k is given, groups merge while they correlate this strongly.", ge=0, le=1
    )
    linkage: Literal["average", "complete", "single"] = option(
        "average",
        "Linkage",
        "Which correlation between two groups' columns counts.",
        labels={"average": "Their average", "complete": "The weakest", "single": "The strongest"},
        advanced=True,
    )


def check(data: Dataset, params: VariableParams) -> None:
    width = expected_width(data, params)
    if width > MAX_WIDTH:
        raise InputError(f"At most {MAX_WIDTH:,} columns can be grouped, not {width:,}. Choose fewer.", "columns")
    _check_enough(width, params)


def _check_enough(width: int, params: VariableParams) -> None:
    if width < 2:
        raise InputError("Grouping columns takes at least two. Choose more, or cluster rows with k-means.", "columns")
    if params.k and params.k > width:
        raise InputError(f"k is {params.k:,}, but there are only {width:,} columns to group. Choose a smaller k.", "k")


def fit(task: Task[VariableParams]) -> Result:
    runner, params, space = task.runner, task.params, task.runner.space
    with runner.stage("Correlating columns", 0, 0.9):
        preparation, partitions = prepare(runner, task.data, params)
        _check_enough(preparation.width, params)
        correlations = measure_moments(runner, partitions).correlations()
    names, width = [feature.name for feature in preparation.features], preparation.width
    gaps = (1 - np.abs(correlations))[np.triu_indices(width, 1)]
    dendrogram = Dendrogram.grow(gaps, np.ones(width, np.int64), params.linkage)
    k = params.k or 1 + int(np.sum(dendrogram.heights > 1 - params.min_correlation + 1e-12))
    labels = dendrogram.cut(k)

    # A group's representative is the column from which the others are best predicted.
    shared = (correlations**2 * (labels == labels[:, None])).sum(axis=1)
    members = [np.flatnonzero(labels == label) for label in range(k)]
    leaders = np.array([group[shared[group].round(12).argmax()] for group in members])
    kept = float(shared[leaders].sum() / width)
    groups = pa.table(
        {
            "cluster": np.arange(k),
            "size": [len(group) for group in members],
            "representative": [names[leader] for leader in leaders],
            "explained": shared[leaders] / np.bincount(labels),
            "columns": [[names[member] for member in group] for group in members],
        }
    )
    variables = pa.table(
        {
            "column": names,
            "cluster": labels,
            "representative": leaders[labels] == np.arange(width),
            "correlation": correlations[np.arange(width), leaders[labels]],
        }
    )
    matrix = pa.table([names, *correlations], ["column", *beside(["column"], names)])

    def branch_name(node: int) -> str:
        return names[node] if node < width else f"{dendrogram.sizes[node]} columns"

    if k == width:
        finding = Text("No columns are alike enough to stand in for each other.", "Nothing to drop", "warning")
    else:
        text = f"Keeping one column from each group leaves {k:,} of {width:,}, and {kept:.0%} of their variation."
        finding = Text(text, "Some columns say the same thing", "good" if kept >= 0.7 else "plain")
    explained = "Explained is the share of a group's variation that its representative predicts."
    sections = (
        Facts((Fact("Groups", f"{k:,}"), Fact("Columns", f"{width:,}"), Fact("Rows", f"{preparation.rows:,}"))),
        finding,
        Grid("Groups", groups.slice(0, 40), explained, percents=("explained",)),
        _heat_map(names, correlations, np.array(dendrogram.branches(width)), labels),
        dendrogram.chart(labels, branch_name, _MOST_DRAWN, "1 − |correlation|", "Columns that join low are alike."),
    )
    summary = {"k": k, "rows": preparation.rows, "explained": kept, "representatives": [names[n] for n in leaders]}
    tables = {
        "variables": stored_table(space, "Columns", variables, description="Correlations are with the representative."),
        "groups": stored_table(space, "Groups", groups, description=explained, percents=("explained",)),
        "correlations": stored_table(space, "Correlations", matrix),
        "merges": stored_table(space, "Merges", dendrogram.table(), order=("-height",)),
    }
    return Result(summary | {"columns": preparation.columns}, tables, sections, receipt=preparation.receipt)


def _heat_map(names: list[str], correlations: Floats, order: Ints, labels: Ints) -> Chart:
    shown = order[np.sort(np.argsort(labels[order], kind="stable")[:_MOST_DRAWN])]
    heat = {
        "type": "heatmap",
        "x": [names[n] for n in shown],
        "y": [names[n] for n in shown],
        "z": correlations[np.ix_(shown, shown)].round(2).tolist(),
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, "#3b7dbd"], [0.5, "#f7f7f7"], [1, "#e0702a"]],
        "hovertemplate": "%{x}<br>%{y}<br>r = %{z}<extra></extra>",
        **({"texttemplate": "%{z}"} if len(shown) <= 14 else {}),
    }
    side = {"type": "category", "automargin": True, "showgrid": False, "dtick": 1}
    layout = {"xaxis": side, "yaxis": side | {"autorange": "reversed"}, "height": max(420, 200 + 15 * len(shown))}
    cut = f" These are {len(shown)} columns of the largest groups." if len(shown) < len(names) else ""
    return Chart("Correlations", [heat], layout, f"Groups appear as blocks along the diagonal.{cut}", wide=True)


ALGORITHM = Algorithm(
    name="variable_clusters",
    title="Clusters of columns",
    family="clustering",
    when="To find columns that say the same thing, and keep one of each before another job.",
    citation="Anderberg, Cluster Analysis for Applications (1973)",
    params=VariableParams,
    fit=fit,
    check=check,
)
