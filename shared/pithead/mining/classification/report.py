"""The part of a classifier's result that every method shares."""

import operator
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Floats, Ints
from pithead.engine.workspace import Part, Workspace
from pithead.mining.charts import axis, line
from pithead.mining.classification.merit import Merit
from pithead.mining.classification.predictor import MODEL_TAB, Explanation, Predictor
from pithead.mining.classification.scores import Scores
from pithead.mining.classification.target import Target
from pithead.mining.results import OVERVIEW, Chart, Fact, Facts, Grid, Section, Table, Text, stored_table

Kind = Literal["cross_validation", "leave_one_out", "test_dataset", "held_out"]

_TABS = {"test_dataset": "Test dataset", "held_out": "Held-out rows"}
_PREFIXES = {"test_dataset": "test_", "held_out": "held_out_"}
_CLASSES_SHOWN = 20
_CURVES_SHOWN = 8
_COLUMNS_SHOWN = 12


@dataclass(frozen=True)
class Influence:
    column: str
    accuracy_lost: float | None
    brier_rise: float | None
    accuracy_alone: float
    gives_away: bool


@dataclass(frozen=True)
class Assessment:
    """Predictions for rows that the model had not seen."""

    kind: Kind
    target: Target
    folds: list[Scores]
    predictions: tuple[Part, ...] = ()
    redundancy: float = 1.0
    in_time: bool = False

    @cached_property
    def merit(self) -> Merit | None:
        return Merit.of(self.scores, self.redundancy)

    @property
    def ranks(self) -> bool:
        return bool(self.merit and self.merit.ranks)

    @cached_property
    def scores(self) -> Scores:
        return reduce(operator.add, self.folds)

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
    def how(self) -> str:
        return {
            "cross_validation": f"over {len(self.folds)} {'later periods' if self.in_time else 'folds'}",
            "leave_one_out": "leaving out one at a time",
            "test_dataset": f"on {self.scores.rows:,} test rows",
            "held_out": f"on {self.scores.rows:,} held-out rows",
        }[self.kind]

    def figures(self) -> dict[str, Any]:
        def average(name: str) -> float | None:
            known = self.by_class[name][(self.actual > 0) & ~np.isnan(self.by_class[name])]
            return float(known.mean()) if len(known) else None

        return {
            "accuracy": self.scores.accuracy,
            "accuracy_spread": self.spread,
            "macro_f1": average("f1"),
            "auc": average("auc"),
            "log_loss": self.scores.loss / self.scores.rows,
            "brier": self.scores.mean_brier,
            "skill": self.merit.skill if self.merit else None,
        }

    def largest(self, count: int) -> Ints:
        """The classes with the most rows, in their usual order."""
        involved = np.flatnonzero(self.actual + self.scores.confusion.sum(axis=0))
        return np.sort(involved[np.argsort(-self.actual[involved], kind="stable")[:count]])


@dataclass(frozen=True)
class ClassifierFindings:
    predictor: Predictor
    assessments: list[Assessment]
    """The first gives the headline."""
    columns: list[Influence]
    shuffled_unseen: bool
    """Whether columns were shuffled in rows that the model had not seen."""

    def describe(self, space: Workspace) -> Explanation:
        """The sections start with the headline facts."""
        target, preparation = self.predictor.target, self.predictor.preparation
        summary: dict[str, Any] = {"accuracy": None, "baseline_accuracy": self._baseline(self.assessments[:1])}
        summary |= self.assessments[0].figures() | {"evaluation": self.assessments[0].kind} if self.assessments else {}
        sections: list[Section] = [self._facts(), *self._warnings()]
        tables: dict[str, Table] = {}
        for assessment in self.assessments:
            first, prefix = assessment is self.assessments[0], _PREFIXES.get(assessment.kind, "")
            if prefix:
                summary[f"{prefix}accuracy"] = assessment.scores.accuracy
                summary[f"{prefix}baseline_accuracy"] = self._baseline([assessment])
            tab = OVERVIEW if first else _TABS[assessment.kind]
            sections += [_confusion_chart(assessment, tab), _roc_chart(assessment, tab), _class_grid(assessment, tab)]
            tables |= _tables(space, assessment, "" if first else prefix)
        sections.append(self._importance_chart())
        influence = pa.Table.from_pylist([asdict(column) for column in self.columns], _INFLUENCE)
        description = "What the model loses when a column is shuffled, and what the column achieves by itself."
        tables["importance"] = stored_table(
            space, "Columns", influence, description=description, percents=("accuracy_lost", "accuracy_alone")
        )
        summary |= {
            "rows": preparation.rows,
            "target": target.name,
            "classes": list(target.classes),
            "columns": preparation.columns,
            "gives_away": [column.column for column in self.columns if column.gives_away],
        }
        return Explanation(tuple(sections), tables, summary)

    def _baseline(self, assessments: list[Assessment]) -> float:
        """The accuracy of always answering the most frequent class, on the rows of an assessment if there is one."""
        counts = assessments[0].actual if assessments else np.array(self.predictor.target.counts)
        return float(counts[self.predictor.target.majority] / counts.sum())

    def _facts(self) -> Facts:
        target = self.predictor.target
        guess = f'always answering "{target.classes[target.majority]}"'
        baseline = Fact("Baseline", f"{self._baseline(self.assessments[:1]):.1%}", guess)
        size = Fact(
            "Rows", f"{self.predictor.preparation.rows:,}", f"in {len(target.classes)} classes of {target.name}"
        )
        if not self.assessments:
            return Facts((Fact("Accuracy", "Not measured", "set folds, or give a test dataset"), baseline, size))
        first, *others = self.assessments
        facts = [Fact("Accuracy", f"{first.scores.accuracy:.1%}", f"± {first.spread:.1%} {first.how}"), baseline]
        facts += [
            Fact(_TABS[assessment.kind], f"{assessment.scores.accuracy:.1%}", f"right {assessment.how}")
            for assessment in others
        ]
        if (auc := first.figures()["auc"]) is not None:
            facts.append(Fact("ROC area", f"{auc:.2f}", "0.5 is chance, and 1 is perfect"))
        return Facts((*facts, Fact("F1", f"{first.figures()['macro_f1']:.2f}", "averaged over the classes"), size))

    def _warnings(self) -> list[Text]:
        target = self.predictor.target
        warnings = [
            Text(
                f'"{column.column}" alone predicts "{target.name}" for {column.accuracy_alone:.1%} of the rows. If it '
                "is only known once the outcome is, leave it out: the model will do far worse on new rows.",
                "A column may give the target away",
                "warning",
            )
            for column in [column for column in self.columns if column.gives_away][:3]
        ]
        for assessment in self.assessments[:1]:
            plain = assessment.scores.accuracy <= self._baseline([assessment]) + 2 * assessment.standard_error
            if plain and assessment.ranks:
                text = "Its labels are no more often right than the most frequent class, but it does rank rows by risk."
                warnings.append(Text(text, "Use this model's probabilities, not its labels"))
            elif plain:
                text = "Its accuracy is within chance of always answering the most frequent class, or below it."
                warnings.append(Text(text, "This model is not clearly better than guessing", "warning"))
            elif len(missed := np.flatnonzero(assessment.by_class["recall"] == 0)):
                names = ", ".join(
                    f'"{assessment.target.classes[label]}" ({assessment.actual[label]:,})' for label in missed[:5]
                )
                text = f"No row of these classes was predicted correctly: {names}. They may need more rows."
                warnings.append(Text(text, "Some classes are never found", "warning"))
        return warnings

    def _importance_chart(self) -> Chart:
        shown = self.columns[:_COLUMNS_SHOWN][::-1]
        form = ".1~%" if shown[0].brier_rise is None else ".3~f"
        if shown[0].brier_rise is None:
            values, title = [column.accuracy_alone for column in shown], "Accuracy of the column alone"
            caption = "There are too many columns to shuffle each in turn, so each is judged by itself."
        else:
            values, title = [column.brier_rise or 0.0 for column in shown], "Error added when shuffled (Brier score)"
            rows = "rows the model had not seen" if self.shuffled_unseen else "the rows it was fitted to"
            caption = f"Measured on a sample of {rows}. Columns that say the same thing cover for each other."
        bars = {"type": "bar", "orientation": "h", "x": values, "y": [column.column for column in shown]}
        layout = {
            "xaxis": axis(title, tickformat=form),
            "yaxis": {"type": "category", "ticksuffix": " "},
        }
        return Chart(
            "Which columns matter", [bars | {"hovertemplate": f"%{{y}}: %{{x:{form}}}<extra></extra>"}], layout, caption
        )


_INFLUENCE = pa.schema(
    {
        "column": pa.string(),
        "accuracy_lost": pa.float64(),
        "brier_rise": pa.float64(),
        "accuracy_alone": pa.float64(),
        "gives_away": pa.bool_(),
    }
)


def curve_chart(title: str, curves: dict[str, list[float]], x: str, y: str, caption: str = "", first: int = 1) -> Chart:
    """A method's progress, such as its loss by iteration."""
    traces = [line(name, first, values) for name, values in curves.items()]
    layout = {"xaxis": axis(x), "yaxis": axis(y), "showlegend": len(curves) > 1}
    return Chart(title, traces, layout, caption, tab=MODEL_TAB)


def _confusion_chart(assessment: Assessment, tab: str) -> Chart:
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


def _roc_chart(assessment: Assessment, tab: str) -> Chart:
    areas, curves = assessment.by_class["auc"], assessment.scores.curves()
    shown = [label for label in assessment.largest(_CURVES_SHOWN) if not np.isnan(areas[label])]
    if len(assessment.target.classes) == 2:
        # The two curves mirror each other, and the rarer class is the one people look for.
        shown = sorted(shown, key=lambda label: (assessment.actual[label], -label))[:1]
    chance = {"x": [0, 1], "y": [0, 1], "line": {"dash": "dot", "color": "#94a3b8", "width": 1}, "hoverinfo": "skip"}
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
    traces = [{"type": "scatter", "mode": "lines", **trace} for trace in [*traces, chance | {"showlegend": False}]]
    layout = {
        "xaxis": axis("False alarms among other rows", tickformat=".0%", range=[-0.01, 1.01]),
        "yaxis": axis("Rows of the class found", tickformat=".0%", range=[-0.01, 1.01]),
        "showlegend": True,
        "legend": {"x": 1, "xanchor": "right", "y": 0.02, "yanchor": "bottom", "orientation": "v"},
    }
    return Chart("ROC curve", traces, layout, "The nearer the top left corner, the better. Chance is dotted.", tab=tab)


def _class_table(assessment: Assessment) -> pa.Table:
    measures = {name: pa.array(values, from_pandas=True) for name, values in assessment.by_class.items()}
    return pa.table({"class": pa.array(assessment.target.classes), "rows": assessment.actual, **measures})


def _class_grid(assessment: Assessment, tab: str) -> Grid:
    caption = "Precision: how many of the rows given a class belong to it. Recall: how many of its rows were found."
    table = (
        _class_table(assessment)
        .take(assessment.largest(_CLASSES_SHOWN))
        .rename_columns({"f1": "F1", "auc": "ROC area"})
    )
    return Grid("Each class", table, caption, ("precision", "recall"), tab=tab)


def _tables(space: Workspace, assessment: Assessment, prefix: str) -> dict[str, Table]:
    classes, of = pa.array(assessment.target.classes), f" ({_TABS[assessment.kind].lower()})" if prefix else ""
    actual, predicted = np.divmod(assessment.scores.pairs.keys, len(classes))
    counts = assessment.scores.pairs.weights.astype(np.int64)
    pairs = pa.table({"actual": classes.take(actual), "predicted": classes.take(predicted), "count": counts})
    tables = {
        "classes": stored_table(space, f"Classes{of}", _class_table(assessment), percents=("precision", "recall")),
        "confusion": stored_table(space, f"Confusion{of}", pairs, order=("-count",)),
        "predictions": Table(
            f"Predictions{of}",
            assessment.predictions,
            "What a model that had not seen each row predicted for it.",
            percents=("probability",),
            labels_rows=() if assessment.kind == "test_dataset" else ("predicted", "probability"),
        ),
    }
    if assessment.kind == "cross_validation":
        folds = [{"fold": n, "rows": fold.rows, "accuracy": fold.accuracy} for n, fold in enumerate(assessment.folds)]
        tables["folds"] = stored_table(space, "Folds", pa.Table.from_pylist(folds), percents=("accuracy",))
    return {prefix + name: table for name, table in tables.items()}
