"""What acting on probabilities would bring: the cases among the top rows, their cost, and whether 20% means 20%."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Floats
from pithead.mining.charts import GUIDE, axis, figure
from pithead.mining.classification.scores import LEVEL_PROBABILITIES, Scores
from pithead.mining.classification.target import Target
from pithead.mining.results import Chart, Fact, Grid, Section

_RARE = 0.3
_TOPS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5])
_MOST_POINTS = 10
_ROWS_A_POINT = 30


@dataclass(frozen=True)
class Cases:
    """For two classes, and rows of both."""

    target: Target
    scores: Scores

    @property
    def are_sought(self) -> bool:
        """Whether accuracy says little, as when they are rare."""
        return self.target.positive is not None or bool(self.target.costs) or self.target.prior.min() < _RARE

    @property
    def name(self) -> str:
        return self.target.classes[self.target.case]

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats, Floats]:
        """From the likeliest rows down: their probability, and the rows and cases so far."""
        others, own = self.scores.by_level()[self.target.case, :, ::-1]
        used = np.flatnonzero(others + own)
        return LEVEL_PROBABILITIES[::-1][used], (others + own)[used].cumsum(), own[used].cumsum()

    def found_in(self, tops: Floats) -> Floats:
        """The share of the cases that each share of the rows holds. Tied rows count in proportion."""
        _, rows, cases = self._ranked
        found: Floats = np.interp(tops, np.append(0, rows) / rows[-1], np.append(0, cases) / cases[-1])
        return found

    def figures(self) -> dict[str, Any]:
        confusion, case, costs = self.scores.confusion, self.target.case, self.target.costs
        found, cases, flagged = int(confusion[case, case]), int(confusion[case].sum()), int(confusion[:, case].sum())
        figures = {
            "precision": found / flagged if flagged else None,
            "recall": found / cases,
            "top_tenth": float(self.found_in(np.array([0.1]))[0]),
        }
        if costs:
            rows = self.scores.rows
            figures["cost"] = (costs[0] * (cases - found) + costs[1] * (flagged - found)) / rows
            figures["baseline_cost"] = min(costs[0] * cases, costs[1] * (rows - cases)) / rows
        return figures

    def facts(self) -> list[Fact]:
        figures, threshold = self.figures(), self.target.threshold
        precision = "" if figures["precision"] is None else f", at a precision of {figures['precision']:.0%}"
        facts = [Fact("Recall", f"{figures['recall']:.0%}", f'of "{self.name}"{precision}')]
        if threshold is not None:
            detail = f"{figure(figures['baseline_cost'])} with no model; threshold {100 * threshold:.3g}%"
            facts.append(Fact("Cost a row", figure(figures["cost"]), detail))
        return facts

    def sections(self, tab: str) -> list[Section]:
        return [self.gains_chart(tab), self._cutoffs(tab)]

    def gains_chart(self, tab: str) -> Chart:
        tops = np.linspace(0, 1, 101)
        found = self.found_in(tops)
        gains = {
            "type": "scatter",
            "mode": "lines",
            "x": tops.round(2).tolist(),
            "y": found.round(4).tolist(),
            "hovertemplate": "The top %{x:.0%} hold %{y:.0%} of cases<extra></extra>",
        }
        layout = {
            "xaxis": axis("Rows, the likeliest first", tickformat=".0%", range=[-0.01, 1.01]),
            "yaxis": axis("Cases found", tickformat=".0%", range=[-0.01, 1.01]),
            "showlegend": False,
        }
        caption = f'Gains: a case is a row of "{self.name}". Picking rows by chance is dotted.'
        title = f"The top 10% hold {found[10]:.0%} of cases"
        return Chart(title, [gains, GUIDE | {"x": [0, 1], "y": [0, 1]}], layout, caption, tab=tab)

    def _cutoffs(self, tab: str) -> Grid:
        probabilities, rows, cases = self._ranked
        ends = np.unique(np.searchsorted(rows, _TOPS * rows[-1]))
        columns = {
            "top rows": rows[ends] / rows[-1],
            "probability from": probabilities[ends],
            "precision": cases[ends] / rows[ends],
            "recall": cases[ends] / cases[-1],
        }
        caption = "Precision: how many of the top rows are cases. Recall: how many of all cases they hold."
        return Grid("Where to draw the line", pa.table(columns), caption, tuple(columns), tab=tab)


def reliability_chart(target: Target, scores: Scores, tab: str) -> Chart:
    """For the class that is looked for or, of several, for all together."""
    levels = scores.by_level()
    others, own = levels[target.case] if target.width == 2 else levels.sum(axis=0)
    rows = others + own
    # Points share out the expected cases, since nearly all probabilities of a rare class are near 0.
    expected = rows * LEVEL_PROBABILITIES
    progress = (rows.cumsum() - rows) / rows.sum() + (expected.cumsum() - expected) / expected.sum()
    points = (progress / 2 * np.clip(scores.rows // _ROWS_A_POINT, 2, _MOST_POINTS)).astype(int)
    sizes, said, happened = (np.bincount(points, each)[np.bincount(points, rows) > 0] for each in (rows, expected, own))
    dots = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": (said / sizes).round(5).tolist(),
        "y": (happened / sizes).round(5).tolist(),
        "hovertemplate": "Said %{x:.1%}, and it was %{y:.1%}<extra></extra>",
    }
    end = float((np.maximum(said, happened) / sizes).max())
    of = f' of "{target.classes[target.case]}"' if target.width == 2 else ""
    layout = {
        "xaxis": axis(f"Probability{of}", tickformat=".1~%"),
        "yaxis": axis("How often it was so", tickformat=".1~%"),
        "showlegend": False,
    }
    caption = "Probabilities that mean what they say lie on the dotted line."
    return Chart("Reliability", [dots, GUIDE | {"x": [0, end], "y": [0, end]}], layout, caption, tab=tab)
