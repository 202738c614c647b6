"""The parameters that every classifier takes."""

from typing import Any, Literal

from pydantic import field_validator

from pithead.data.preparation.recipe import Scale
from pithead.engine.options import REQUIRED, option
from pithead.mining.contract import Params
from pithead.mining.splitting.parameters import SplitParams
from pithead.mining.tabular import ColumnParams, TableParams

TaskName = Literal["classes", "number"]

MOST_OWN_FOLDS = 20
MOST_FOLDS = 100
MOST_LEFT_OUT = 1000
"""Leave-one-out fits a model for each row."""


class _EvaluationParams(Params):
    target: str = option(REQUIRED, "Target", "The column to predict.", picks="column", types=["category", "number"])
    task: TaskName | None = option(
        None,
        "Predict",
        "Whether the target's values are classes or amounts. By default it is told from the column.",
        labels={"classes": "Classes", "number": "A number"},
        advanced=True,
    )
    folds: int | Literal["loo"] = option(
        10,
        "Folds",
        "Each part of the rows is predicted by a model fitted to the other parts. "
        f"Give 0 to skip this, or loo to leave out one row at a time (up to {MOST_LEFT_OUT:,} rows).",
    )
    test: str | None = option(
        None,
        "Test dataset",
        "A second dataset with the same columns, which the finished model is scored on.",
        picks="dataset",
    )

    reasons: bool | None = option(
        None,
        "Reasons",
        "Whether each answer names the columns that moved it most, if the method can tell. That doubles the time "
        "to score. By default, yes for a number and for auto and boosting.",
        advanced=True,
    )
    positive: str | None = option(
        None, "Class to find", "Of two classes, the one that counts as a case. By default the rarer.", advanced=True
    )
    miss_cost: float = option(
        1.0,
        "Cost of a miss",
        "For two classes: what a case that is not found costs. The costs set how likely a row must be to count as one.",
        advanced=True,
        ge=1e-9,
        le=1e15,
    )
    false_alarm_cost: float = option(
        1.0, "Cost of a false alarm", "What it costs to act on a row that is no case.", advanced=True, ge=1e-9, le=1e15
    )

    @property
    def has_costs(self) -> bool:
        return self.positive is not None or self.miss_cost != self.false_alarm_cost

    @field_validator("positive", mode="before")
    @classmethod
    def _a_label_is_text(cls, value: Any) -> Any:
        return str(value) if type(value) in (int, float) else value

    @field_validator("folds", mode="before")
    @classmethod
    def _folds_that_can_be_made(cls, value: Any) -> Any:
        if value is None:
            return None
        text = str(value).strip().lower().removesuffix(".0")
        if text not in ("loo", "0", *map(str, range(2, MOST_FOLDS + 1))):
            raise ValueError(f'Give a number from 2 to {MOST_FOLDS}, 0 for none, or "loo" for leave-one-out')
        return text if text == "loo" else int(text)


class ClassifierParams(ColumnParams, SplitParams, _EvaluationParams):
    """For methods that no scale affects."""

    scale: Scale = option(
        "zscore",
        "Scaling",
        "Has no effect on this method. It is taken so that the same parameters suit every classifier.",
        advanced=True,
    )

    def set_aside(self) -> list[str]:
        return [name for name in (self.group, self.time) if name is not None]


class FoldedParams(ClassifierParams):
    """For methods whose fold models are the model."""

    folds: int | Literal["loo"] | None = option(  # type: ignore[assignment]
        None,
        "Folds",
        "Each part of the rows is predicted by a model fitted to the other parts, and those models answer together. "
        f"Up to {MOST_OWN_FOLDS}. By default 5, or fewer for many rows.",
        advanced=True,
    )


def folds_for(rows: int, in_time: bool = False) -> int:
    """For a model that is made of folds, and for an interval when no estimate is wanted."""
    return 5 if rows <= 30_000 else 3 if rows <= 300_000 or in_time else 2


class ScaledParams(TableParams, ClassifierParams):
    """For methods that measure distances or follow gradients."""
