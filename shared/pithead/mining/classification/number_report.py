"""How well a number was predicted, in figures and charts."""

from typing import Any, ClassVar

import numpy as np

from pithead.mining.charts import GUIDE, axis, figure
from pithead.mining.classification.assessment import NOT_MEASURED, TITLES, Assessment
from pithead.mining.classification.residuals import COVERAGE, Residuals
from pithead.mining.classification.target import Target
from pithead.mining.results import Chart, Fact, Section, Text

_POINTS_SHOWN = 1000


class NumberAssessment(Assessment[Residuals]):
    headline = "rmse"
    ranking: ClassVar[dict[str, str]] = {"skill": "R²", "rmse": "RMSE", "mae": "mean error"}

    @property
    def baseline(self) -> float:
        """The error of always answering the mean of the rows learned from."""
        return self.scores.rmse_of(float(self.trained_on.prior[0]))

    @property
    def coverage(self) -> float | None:
        """The folds' errors made the interval, so only other rows can test it."""
        return self.scores.covered / self.scores.rows if self.kind in TITLES else None

    @staticmethod
    def unmeasured(target: Target) -> tuple[dict[str, Any], list[Fact]]:
        return dict.fromkeys(("rmse", "baseline_rmse", "mae", "r2")), [Fact("Error", "Not measured", NOT_MEASURED)]

    def figures(self) -> dict[str, Any]:
        scores = self.scores
        figures = {"rmse": scores.rmse, "baseline_rmse": self.baseline, "mae": scores.mae, "r2": scores.r2}
        return figures | {"skill": scores.r2} | ({} if self.coverage is None else {"coverage": self.coverage})

    def facts(self) -> list[Fact]:
        scores = self.scores
        facts = [
            Fact("Error (RMSE)", figure(scores.rmse), self.how),
            Fact("Baseline", figure(self.baseline), f"always answering {figure(self.trained_on.prior[0])}"),
            Fact("Mean error", figure(scores.mae), "how far off a row is, on average"),
        ]
        if scores.r2 is not None:
            facts.append(Fact("R²", f"{scores.r2:.2f}", "0 is guessing the mean, and 1 is perfect"))
        if self.coverage is not None:
            facts.append(Fact("In their interval", f"{self.coverage:.1%}", f"it is meant to hold {COVERAGE:.0%}"))
        elif self.interval:
            low, high = self.interval.around(scores.sample[:, 1])
            facts.append(
                Fact(f"{COVERAGE:.0%} interval", figure(float(np.median(high - low))), "wide, for a typical row")
            )
        return facts

    def warnings(self) -> list[Text]:
        if self.ranks and self.scores.rmse < self.baseline:
            return []
        text = "Its error is within chance of always answering the mean, or above it."
        return [Text(text, "This model is not clearly better than guessing", "warning")]

    def sections(self, tab: str) -> list[Section]:
        truth, values = self.scores.sample[:_POINTS_SHOWN].T
        dots = {
            "type": "scatter",
            "mode": "markers",
            "x": values.tolist(),
            "y": truth.tolist(),
            "marker": {"size": 5, "opacity": 0.55},
            "hovertemplate": "Predicted %{x:,.4~r}, and it was %{y:,.4~r}<extra></extra>",
        }
        along = np.linspace(values.min(), values.max(), 50)
        traces = [dots, GUIDE | {"x": along[[0, -1]].tolist(), "y": along[[0, -1]].tolist()}]
        caption = "Right answers lie on the dotted line."
        if self.interval:
            low, high = self.interval.around(along)
            outline = {"x": [*along.tolist(), *along[::-1].tolist()], "y": [*low.tolist(), *high[::-1].tolist()]}
            traces.append(GUIDE | outline | {"mode": "none", "fill": "toself", "fillcolor": "rgba(148,163,184,0.2)"})
            caption += f" The band is the {COVERAGE:.0%} interval."
        if len(truth) < self.scores.rows:
            caption += f" {len(truth):,} rows are drawn."
        layout = {"xaxis": axis("Predicted"), "yaxis": axis(f"Actual {self.target.name}"), "showlegend": False}
        return [Chart("Predicted against actual", traces, layout, caption, tab=tab)]
