"""The part of a supervised result that every method shares."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from pithead.engine.workspace import Workspace
from pithead.mining.charts import axis, figure, line
from pithead.mining.classification.assessment import TITLES, Assessment
from pithead.mining.classification.class_report import ClassAssessment
from pithead.mining.classification.importance import Influence
from pithead.mining.classification.number_report import NumberAssessment
from pithead.mining.classification.predictor import MODEL_TAB, Explanation, Predictor
from pithead.mining.classification.target import NumberTarget, Target
from pithead.mining.results import OVERVIEW, Chart, Fact, Facts, Section, Table, Text, stored_table

_PREFIXES = {"test_dataset": "test_", "held_out": "held_out_"}
_COLUMNS_SHOWN = 12


def assessment_for(target: Target) -> type[ClassAssessment | NumberAssessment]:
    return NumberAssessment if target.is_number else ClassAssessment


def assessed(space: Workspace, predictor: Predictor, assessments: list[Assessment[Any]]) -> Explanation:
    """The figures and tables of the assessments, of which the first gives the headline."""
    target, preparation = predictor.target, predictor.preparation
    summary, tables = assessment_for(target).unmeasured(target)[0], dict[str, Table]()
    for assessment in assessments:
        first, figures = assessment is assessments[0], assessment.figures()
        if first:
            summary = figures | {"evaluation": assessment.kind}
        if prefix := _PREFIXES.get(assessment.kind, ""):
            names = assessment.headline, f"baseline_{assessment.headline}", "mae", "r2", "coverage"
            summary |= {prefix + name: figures[name] for name in names if name in figures}
        tables |= _tables(space, assessment, "" if first else prefix)
    summary |= {"rows": preparation.rows, "target": target.name, **_about(target), "columns": preparation.columns}
    return Explanation((), tables, summary)


@dataclass(frozen=True)
class Findings:
    predictor: Predictor
    assessments: list[Assessment[Any]]
    """The first gives the headline."""
    columns: list[Influence]
    shuffled_unseen: bool
    """Whether columns were shuffled in rows that the model had not seen."""

    def describe(self, space: Workspace) -> Explanation:
        """The sections start with the headline facts."""
        target, preparation = self.predictor.target, self.predictor.preparation
        facts = assessment_for(target).unmeasured(target)[1]
        warnings, sections = self._giveaways(), list[Section]()
        for assessment in self.assessments:
            if first := assessment is self.assessments[0]:
                facts = assessment.facts()
                warnings += assessment.warnings()
            else:
                facts.insert(2, replace(assessment.facts()[0], label=TITLES[assessment.kind], detail=assessment.how))
            sections += assessment.sections(OVERVIEW if first else TITLES[assessment.kind])
        facts.append(Fact("Rows", f"{preparation.rows:,}", _extent(target)))
        summary = {"gives_away": [column.column for column in self.columns if column.gives_away]}
        tables = {"importance": self._importance_table(space)}
        return Explanation((Facts(tuple(facts)), *warnings, *sections, self._importance_chart()), tables, summary)

    def _giveaways(self) -> list[Text]:
        target = self.predictor.target
        return [
            Text(
                f'"{column.column}" alone predicts "{target.name}" '
                f"{'almost exactly' if target.is_number else f'for {column.alone:.1%} of the rows'}. If it "
                "is only known once the outcome is, leave it out: the model will do far worse on new rows.",
                "A column may give the target away",
                "warning",
            )
            for column in [column for column in self.columns if column.gives_away][:3]
        ]

    def _rise(self, column: Influence) -> float | None:
        """For a number, as a share of its variance."""
        target = self.predictor.target
        unit = target.deviation**2 if isinstance(target, NumberTarget) else 1
        return None if column.loss_rise is None else column.loss_rise / unit

    def _importance_table(self, space: Workspace) -> Table:
        rises, alone = [self._rise(column) for column in self.columns], [column.alone for column in self.columns]
        measures: dict[str, Any] = {"r2_lost": rises, "r2_alone": alone}
        if not self.predictor.target.is_number:
            lost = [column.accuracy_lost for column in self.columns]
            measures = {"accuracy_lost": lost, "brier_rise": rises, "accuracy_alone": alone}
        table = pa.table(
            {
                "column": [column.column for column in self.columns],
                **{name: pa.array(values, pa.float64()) for name, values in measures.items()},
                "gives_away": [column.gives_away for column in self.columns],
            }
        )
        description = "What the model loses when a column is shuffled, and what the column achieves by itself."
        percents = tuple(name for name in measures if name.startswith("accuracy"))
        return stored_table(space, "Columns", table, description=description, percents=percents)

    def _importance_chart(self) -> Chart:
        shown, is_number = self.columns[:_COLUMNS_SHOWN][::-1], self.predictor.target.is_number
        form = ".1~%" if shown[0].loss_rise is None else ".3~f"
        if shown[0].loss_rise is None:
            values, title = (
                [column.alone for column in shown],
                f"{'R²' if is_number else 'Accuracy'} of the column alone",
            )
            caption = "There are too many columns to shuffle each in turn, so each is judged by itself."
        else:
            values = [self._rise(column) or 0.0 for column in shown]
            title = "R² lost when shuffled" if is_number else "Error added when shuffled (Brier score)"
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


def curve_chart(title: str, curves: dict[str, list[float]], x: str, y: str, caption: str = "", first: int = 1) -> Chart:
    """A method's progress, such as its loss by iteration."""
    traces = [line(name, first, values) for name, values in curves.items()]
    layout = {"xaxis": axis(x), "yaxis": axis(y), "showlegend": len(curves) > 1}
    return Chart(title, traces, layout, caption, tab=MODEL_TAB)


def _about(target: Target) -> dict[str, Any]:
    if target.is_number:
        return {"task": "number"}
    decision = {"positive": target.classes[target.case], "threshold": target.threshold} if target.width == 2 else {}
    return {"task": "classes", "classes": list(target.classes), **decision}


def _extent(target: Target) -> str:
    if isinstance(target, NumberTarget):
        return f"with {target.name} from {figure(target.minimum)} to {figure(target.maximum)}"
    return f"in {len(target.classes)} classes of {target.name}"


def _tables(space: Workspace, assessment: Assessment[Any], prefix: str) -> dict[str, Table]:
    of, is_number = f" ({TITLES[assessment.kind].lower()})" if prefix else "", assessment.target.is_number
    tables = assessment.tables(space, of)
    tables["predictions"] = Table(
        f"Predictions{of}",
        assessment.predictions,
        "What a model that had not seen each row predicted for it.",
        percents=() if is_number else ("probability",),
        labels_rows=() if assessment.kind == "test_dataset" else ("predicted", "error" if is_number else "probability"),
    )
    if assessment.kind == "cross_validation":
        name = assessment.headline
        folds = [{"fold": n, "rows": fold.rows, name: getattr(fold, name)} for n, fold in enumerate(assessment.folds)]
        tables["folds"] = stored_table(
            space, "Folds", pa.Table.from_pylist(folds), percents=() if is_number else (name,)
        )
    return {prefix + name: table for name, table in tables.items()}
