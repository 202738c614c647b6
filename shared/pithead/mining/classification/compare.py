"""Cross-validates several methods on the same folds, ranks them, and keeps the best one's model."""

import math
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset, Note
from pithead.engine.options import option
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.charts import axis
from pithead.mining.classification.evaluation import Study, check_task
from pithead.mining.classification.layers import GradientParams
from pithead.mining.classification.members import TITLES, Member, learner_for, refusal
from pithead.mining.classification.predictor import Explanation
from pithead.mining.classification.report import Assessment
from pithead.mining.classification.target import suggest_target
from pithead.mining.contract import Algorithm, Result, Task
from pithead.mining.results import Chart, Grid, Text, stored_table


class CompareParams(GradientParams):
    methods: list[Member] = option(
        list(get_args(Member)),
        "Methods",
        "The methods to rank, each with its own defaults. One that the data is too large for is skipped.",
        labels=TITLES,
        min_length=1,
    )


def check(data: Dataset, params: CompareParams) -> None:
    check_task(data, params)
    if not params.folds:
        raise InputError("Methods are ranked by cross-validation, so folds cannot be 0. Set it to 10.", "folds")
    if all(reasons := [refusal(name, data, params) for name in params.methods]):
        raise InputError(str(reasons[0]), "methods")


def fit(task: Task[CompareParams]) -> Result:
    runner, params = task.runner, task.params
    with runner.stage("Finding the classes", 0, 0.02):
        study = Study(task)
    reasons = {name: refusal(name, task.data, params) for name in params.methods}
    study.notes += [Note(f"Skipped. {why}", 1, "methods", (TITLES[name],)) for name, why in reasons.items() if why]
    learners = {name: learner_for(name, params) for name, why in reasons.items() if not why}

    validations, share = {}, 0.93 / len(learners)
    for done, (name, learner) in enumerate(learners.items()):
        with runner.stage(f"Cross-validating: {TITLES[name]}", 0.02 + done * share, 0.02 + (done + 1) * share):
            validations[name] = study.cross_validate(learner)
    assessments = {name: study.assessment_of(validation) for name, validation in validations.items()}
    # Overconfident probabilities can score worse than a constant answer, and still be of more use.
    ranked = sorted(assessments, key=lambda name: (not assessments[name].ranks, assessments[name].scores.mean_brier))
    with runner.stage(f"Fitting the best: {TITLES[ranked[0]]}", 0.95, 1):
        ranking = _ranking(runner.space, {name: assessments[name] for name in ranked})
        return study.conclude(TITLES[ranked[0]], learners[ranked[0]], validations[ranked[0]], ranking)


def within_chance(assessment: Assessment, best: Assessment) -> bool:
    """The corrected paired t-test of Nadeau and Bengio (2003), which allows for folds sharing training rows."""
    from scipy.special import stdtrit

    if best.ranks and not assessment.ranks:
        return False
    gaps = np.array([b.mean_brier - a.mean_brier for a, b in zip(best.folds, assessment.folds, strict=True)])
    if (folds := len(gaps)) < 2:
        return True
    error = gaps.std(ddof=1) * math.sqrt(1 / folds + 1 / (folds - 1))
    return bool(gaps.mean() <= stdtrit(folds - 1, 0.975) * error)


def _ranking(space: Workspace, assessments: dict[str, Assessment]) -> Explanation:
    name, best = next(iter(assessments.items()))
    rows = [
        {
            "rank": rank,
            "method": method,
            "title": TITLES[method],
            **assessment.figures(),
            "close_to_best": within_chance(assessment, best),
        }
        for rank, (method, assessment) in enumerate(assessments.items(), 1)
    ]
    table, percents = pa.Table.from_pylist(rows), ("skill", "accuracy", "accuracy_spread")
    text = "It is this job's model, and the rest of this page describes it."
    if close := [row["title"] for row in rows[1:] if row["close_to_best"]]:
        text += f" These were within chance of it, so choose among them freely: {', '.join(close)}."
    sections = (
        Text(text, f"{TITLES[name]} did best", "good"),
        _chart(rows),
        Grid(
            "Ranking",
            table.select(["title", "skill", "auc", "accuracy", "macro_f1"]).rename_columns(
                {"title": "method", "macro_f1": "F1", "auc": "ROC area"}
            ),
            percents=percents[:2],
        ),
    )
    summary = {"best": name, "accuracies": {row["method"]: row["accuracy"] for row in rows}}
    return Explanation(sections, {"ranking": stored_table(space, "Ranking", table, percents=percents)}, summary)


def _chart(rows: list[dict[str, Any]]) -> Chart:
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": [row["skill"] for row in rows],
        "y": [row["title"] for row in rows],
        "marker": {"size": 10},
        "hovertemplate": "%{y}: %{x:.1%}<extra></extra>",
    }
    layout = {"xaxis": axis("Skill", tickformat=".1~%"), "yaxis": {"type": "category", "autorange": "reversed"}}
    caption = (
        "How much of the error of guessing each method's probabilities remove (Brier score), on the same folds. "
        "Any that rank rows no better than chance come last."
    )
    return Chart("Skill of each method", [dots], layout, caption)


ALGORITHM = Algorithm(
    "compare",
    "Compare classifiers",
    "classification",
    "When you do not know which method suits the data: it tries them all, and keeps the best.",
    "Kohavi (1995); Nadeau and Bengio (2003)",
    CompareParams,
    fit,
    check=check,
    suggest=suggest_target,
)
