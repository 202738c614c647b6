"""How each main column moves the answer: partial dependence (Friedman 2001), on a few rows of the excerpt."""

from typing import Any

import numpy as np

from pithead.data.preparation.measures import Measure
from pithead.data.selection import pick
from pithead.engine.arrays import Floats, Ints, random_for
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.charts import axis
from pithead.mining.classification.excerpt import Excerpt
from pithead.mining.classification.importance import Influence
from pithead.mining.classification.predictor import Predictor
from pithead.mining.classification.target import Target
from pithead.mining.results import Chart, Section, Text

_TAB = "Effects"
_MOST_COLUMNS = 6
_MOST_VALUES = 10
_MOST_CLASSES = 5
_ROWS = 40


@step
def dependence_charts(
    space: Workspace, columns: list[str], predictor: Predictor, excerpt: Excerpt, seed: int
) -> list[Section]:
    donors = {name: found for name in columns if len(found := _donors(excerpt, name)) > 1}
    if not donors:
        return []
    # One batch: the same rows again for each value of each column, which a donor row lends them.
    some = random_for(seed).permutation(len(excerpt.truth))[:_ROWS]
    lent = np.repeat(np.concatenate(list(donors.values())), len(some))
    turn = np.repeat(np.arange(len(donors)), [len(found) * len(some) for found in donors.values()])
    own = np.resize(some, len(lent))
    rows = pick(excerpt.rows, own, {name: np.where(turn == n, lent, own) for n, name in enumerate(donors)})
    means = predictor.answers(rows).reshape(-1, len(some), predictor.target.width).mean(axis=1)
    curves = np.split(means, np.cumsum([len(found) for found in donors.values()])[:-1])
    text = (
        f"The mean answer for {len(some)} rows, as one column is changed and the others are left as they are. "
        "It shows what the model does, which need not be what causes the outcome."
    )
    charts = [
        _chart(excerpt, name, donors[name], curve, predictor.target) for name, curve in zip(donors, curves, strict=True)
    ]
    return [Text(text, "How each main column moves the answer", tab=_TAB), *charts]


def main_columns(columns: list[Influence]) -> list[str]:
    return [column.column for column in columns if column.loss_rise is None or column.loss_rise > 0][:_MOST_COLUMNS]


def _donors(excerpt: Excerpt, name: str) -> Ints:
    """A row for each value to try: evenly spaced among the numbers, or the most frequent of those that repeat."""
    column = excerpt.columns[name]
    if isinstance(column, Measure):
        values = column.original(excerpt.rows)
        known = np.flatnonzero(~np.isnan(values))
        _, firsts, counts = np.unique(values[known], return_index=True, return_counts=True)
        if len(firsts) > _MOST_VALUES:
            # By the root of their counts, or a column that is mostly zero would be tried at little else.
            places = np.sqrt(counts).cumsum()
            firsts = firsts[np.unique(np.searchsorted(places, np.linspace(0.02, 0.98, _MOST_VALUES) * places[-1]))]
        return known[firsts]
    codes = excerpt.texts[name].dictionary_encode().indices.fill_null(-1).to_numpy()
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    return firsts[frequent[counts[frequent] > 1]]


def _chart(excerpt: Excerpt, name: str, donors: Ints, means: Floats, target: Target) -> Chart:
    if target.is_number:
        shown, heights = {target.name: 0}, axis(target.name)
    else:
        largest = np.argsort(-target.prior, kind="stable")[:_MOST_CLASSES]
        shown = {target.classes[label]: label for label in ([target.case] if target.width == 2 else sorted(largest))}
        title = f'Probability of "{next(iter(shown))}"' if len(shown) == 1 else "Probability"
        heights = axis(title, tickformat=".1~%", rangemode="tozero")
    column, rows = excerpt.columns[name], pick(excerpt.rows, donors)
    places: list[Any]
    if isinstance(column, Measure):
        numbers = column.original(rows).tolist()
        places = [column.show(day) for day in numbers] if column.is_date else numbers
        style, kind = {"type": "scatter", "mode": "lines+markers"}, "date" if column.is_date else "linear"
    else:
        order = np.argsort(-means[:, next(iter(shown.values()))], kind="stable")
        places, means = (
            [text[:40] for text in rows.text(name).fill_null("(empty)").take(order).to_pylist()],
            means[order],
        )
        style, kind = {"type": "bar"}, "category"
    traces = [style | {"name": label, "x": places, "y": means[:, place].tolist()} for label, place in shown.items()]
    return Chart(
        name, traces, {"xaxis": axis(name, type=kind), "yaxis": heights, "showlegend": len(shown) > 1}, tab=_TAB
    )
