"""How well classes were predicted, in figures, charts and tables."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Floats, Ints
from pithead.engine.workspace import Workspace
from pithead.mining.charts import GUIDE, axis
from pithead.mining.classification.assessment import NOT_MEASURED, Assessment
from pithead.mining.classification.cases import Cases, reliability_chart
from pithead.mining.classification.scores import Scores
from pithead.mining.classification.target import Target
from pithead.mining.results import Chart, Fact, Grid, Section, Table, Text, stored_table

_CLASSES_SHOWN = 20
_CURVES_SHOWN = 8


class ClassAssessment(Assessment[Scores]):
    headline = "accuracy"
    ranking: ClassVar[dict[str, str]] = {"skill": "skill", "auc": "ROC area", "accuracy": "accuracy", "macro_f1": "F1"}

    @cached_property
    def by_class(self) -> dict[str, Floats]:
        return self.scores.by_class()

    @cached_property
    def actual(self) -> Ints:
        return self.scores.confusion.sum(axis=1)  # type: ignore[no-any-return]

    @property
    def standard_error(self) -> float:
        return float(np.sqrt(self.scores.accuracy * (1 - self.scores.accuracy) * self.redundancy / self.scores.rows))

    @property
    def spread(self) -> float:
        """The standard deviation over folds or, without folds of many rows, the standard error."""
        if self.kind == "cross_validation":
            return float(np.std([fold.accuracy for fold in self.folds]))
        return self.standard_error

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the class that was most frequent in training."""
        return float(self.actual[self.trained_on.majority] / self.actual.sum())

    @cached_property
    def cases(self) -> Cases | None:
        two = self.trained_on.width == 2 and 0 < self.actual[self.trained_on.case] < self.scores.rows
        return Cases(self.trained_on, self.scores) if two else None

    @staticmethod
    def unmeasured(target: Target) -> tuple[dict[str, Any], list[Fact]]:
        baseline = float(target.prior.max())
        facts = [Fact("Accuracy", "Not measured", NOT_MEASURED), _baseline_fact(target, baseline)]
        return {"accuracy": None, "baseline_accuracy": baseline}, facts

    def figures(self) -> dict[str, Any]:
        def average(name: str) -> float | None:
            known = self.by_class[name][(self.actual > 0) & ~np.isnan(self.by_class[name])]
            return float(known.mean()) if len(known) else None

        return {
            "accuracy": self.scores.accuracy,
            "baseline_accuracy": self.baseline,
            "accuracy_spread": self.spread,
            "macro_f1": average("f1"),
            "auc": average("auc"),
            "log_loss": self.scores.loss / self.scores.rows,
            "brier": self.scores.mean_loss,
            "skill": self.merit.skill if self.merit else None,
        } | (self.cases.figures() if self.cases else {})

    def largest(self, count: int) -> Ints:
        """The classes with the most rows, in their usual order."""
        involved = np.flatnonzero(self.actual + self.scores.confusion.sum(axis=0))
        return np.sort(involved[np.argsort(-self.actual[involved], kind="stable")[:count]])

    def facts(self) -> list[Fact]:
        figures = self.figures()
        facts = [
            Fact("Accuracy", f"{self.scores.accuracy:.1%}", f"± {self.spread:.1%} {self.how}"),
            _baseline_fact(self.trained_on, self.baseline),
        ]
        if figures["auc"] is not None:
            facts.append(Fact("ROC area", f"{figures['auc']:.2f}", "0.5 is chance, and 1 is perfect"))
        if self.cases and self.cases.are_sought:
            return [*facts, *self.cases.facts()]
        return [*facts, Fact("F1", f"{figures['macro_f1']:.2f}", "averaged over the classes")]

    def warnings(self) -> list[Text]:
        plain = self.scores.accuracy <= self.baseline + 2 * self.standard_error
        if plain and not self.ranks:
            text = "Its accuracy is within chance of always answering the most frequent class, or below it."
            return [Text(text, "This model is not clearly better than guessing", "warning")]
        if plain and not self.trained_on.costs:
            text = "Its labels are no more often right than the most frequent class, but it does rank rows by risk."
            advice = " For labels to act on, give the costs of a miss and of a false alarm." if self.cases else ""
            return [Text(text + advice, "Use this model's probabilities, not its labels")]
        if len(missed := np.flatnonzero(self.by_class["recall"] == 0)):
            names = ", ".join(f'"{self.target.classes[label]}" ({self.actual[label]:,})' for label in missed[:5])
            text = f"No row of these classes was predicted correctly: {names}. They may need more rows."
            return [Text(text, "Some classes are never found", "warning")]
        return []

    def sections(self, tab: str) -> list[Section]:
        return [
            *(self.cases.sections(tab) if self.cases and self.cases.are_sought else ()),
            _confusion_chart(self, tab),
            _roc_chart(self, tab),
            _class_grid(self, tab),
            reliability_chart(self.trained_on, self.scores, tab),
        ]

    def tables(self, space: Workspace, title_suffix: str) -> dict[str, Table]:
        classes = pa.array(self.target.classes)
        actual, predicted = np.divmod(self.scores.pairs.keys, len(classes))
        counts = self.scores.pairs.weights.astype(np.int64)
        pairs = pa.table({"actual": classes.take(actual), "predicted": classes.take(predicted), "count": counts})
        return {
            "classes": stored_table(
                space, f"Classes{title_suffix}", _class_table(self), percents=("precision", "recall")
            ),
            "confusion": stored_table(space, f"Confusion{title_suffix}", pairs, order=("-count",)),
        }


def _baseline_fact(target: Target, baseline: float) -> Fact:
    return Fact("Baseline", f"{baseline:.1%}", f'always answering "{target.classes[target.majority]}"')


def _confusion_chart(assessment: ClassAssessment, tab: str) -> Chart:
    shown = assessment.largest(_CLASSES_SHOWN)
    counts, names = (
        assessment.scores.confusion[np.ix_(shown, shown)],
        [assessment.target.classes[label] for label in shown],
    )
    cells = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": (counts / assessment.actual[shown, None].clip(1)).round(4).tolist(),
        "text": [[f"{count:,}" for count in row] for row in counts],
        "texttemplate": "%{text}",
        "hovertemplate": "%{text} rows of %{y} (%{z:.1%}) were taken for %{x}<extra></extra>",
        "colorscale": [[0, "#f1f5f9"], [1, "#1d4ed8"]],
        "showscale": False,
        "zmin": 0,
        "zmax": 1,
        "textfont": {"size": 14 if len(shown) <= 6 else 10},
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "xaxis": axis("Predicted", type="category", showgrid=False),
        "yaxis": axis("Actual", type="category", showgrid=False, autorange="reversed"),
    }
    caption = "Right answers lie on the diagonal. Color shows the share of each actual class."
    if len(assessment.target.classes) > _CLASSES_SHOWN:
        caption += f" Only the {_CLASSES_SHOWN} largest classes are drawn."
    return Chart("Confusion matrix", [cells], layout, caption, tab=tab)


def _roc_chart(assessment: ClassAssessment, tab: str) -> Chart:
    areas, curves = assessment.by_class["auc"], assessment.scores.curves()
    shown = [label for label in assessment.largest(_CURVES_SHOWN) if not np.isnan(areas[label])]
    if len(assessment.target.classes) == 2:
        # The two curves mirror each other, and the rarer class is the one people look for.
        shown = sorted(shown, key=lambda label: (assessment.actual[label], -label))[:1]
    traces = []
    for label in shown:
        alarms, found = curves[label]
        progress = np.floor((alarms + found) * 100)
        moves = np.flatnonzero(np.diff(progress))
        kept = np.unique([0, *moves, *(moves + 1), len(alarms) - 1])
        traces.append(
            {
                "name": f"{assessment.target.classes[label]} (area {areas[label]:.3f})",
                "x": alarms[kept].round(4).tolist(),
                "y": found[kept].round(4).tolist(),
                "hovertemplate": "Finds %{y:.1%}, with %{x:.1%} false alarms<extra></extra>",
            }
        )
    traces = [{"type": "scatter", "mode": "lines", **trace} for trace in traces] + [GUIDE | {"x": [0, 1], "y": [0, 1]}]
    layout = {
        "xaxis": axis("False alarms among other rows", tickformat=".0%", range=[-0.01, 1.01]),
        "yaxis": axis("Rows of the class found", tickformat=".0%", range=[-0.01, 1.01]),
        "showlegend": True,
        "legend": {"x": 1, "xanchor": "right", "y": 0.02, "yanchor": "bottom", "orientation": "v"},
    }
    return Chart("ROC curve", traces, layout, "The nearer the top left corner, the better. Chance is dotted.", tab=tab)


def _class_table(assessment: ClassAssessment) -> pa.Table:
    measures = {name: pa.array(values, from_pandas=True) for name, values in assessment.by_class.items()}
    return pa.table({"class": pa.array(assessment.target.classes), "rows": assessment.actual, **measures})


def _class_grid(assessment: ClassAssessment, tab: str) -> Grid:
    caption = "Precision: how many of the rows given a class belong to it. Recall: how many of its rows were found."
    table = (
        _class_table(assessment)
        .take(assessment.largest(_CLASSES_SHOWN))
        .rename_columns({"f1": "F1", "auc": "ROC area"})
    )
    return Grid("Each class", table, caption, ("precision", "recall"), tab=tab)
