"""Predictions for rows that the model had not seen, and what the report asks of them."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pithead.engine.workspace import Part, Workspace
from pithead.mining.classification.merit import Merit
from pithead.mining.classification.residuals import Interval, Residuals
from pithead.mining.classification.scores import Scores
from pithead.mining.classification.target import Target
from pithead.mining.results import Fact, Section, Table, Text

Kind = Literal["cross_validation", "leave_one_out", "test_dataset", "held_out"]
M = TypeVar("M", Scores, Residuals)

TITLES = {"test_dataset": "Test dataset", "held_out": "Held-out rows"}
NOT_MEASURED = "set folds, or give a test dataset"


@dataclass(frozen=True)
class Assessment(ABC, Generic[M]):
    headline: ClassVar[str]
    """The figure that the summary also gives for further estimates, with its baseline."""
    ranking: ClassVar[dict[str, str]]
    """The figures that `compare` shows, with their headings."""

    kind: Kind
    trained_on: Target
    target: Target
    """As these rows have it, which may be with further classes."""
    folds: list[M]
    predictions: tuple[Part, ...] = ()
    redundancy: float = 1.0
    in_time: bool = False
    interval: Interval | None = None

    @cached_property
    def scores(self) -> M:
        return reduce(operator.add, self.folds)

    @cached_property
    def merit(self) -> Merit | None:
        return Merit.of(self.scores, self.redundancy)

    @property
    def ranks(self) -> bool:
        return bool(self.merit and self.merit.ranks)

    @property
    def how(self) -> str:
        return {
            "cross_validation": f"over {len(self.folds)} {'later periods' if self.in_time else 'folds'}",
            "leave_one_out": "leaving out one at a time",
            "test_dataset": f"on {self.scores.rows:,} test rows",
            "held_out": f"on {self.scores.rows:,} held-out rows",
        }[self.kind]

    @staticmethod
    @abstractmethod
    def unmeasured(target: Target) -> tuple[dict[str, Any], list[Fact]]:
        """The summary and facts of a model with no estimate."""

    @abstractmethod
    def figures(self) -> dict[str, Any]: ...

    @abstractmethod
    def facts(self) -> list[Fact]:
        """The headline first, then its baseline."""

    @abstractmethod
    def warnings(self) -> list[Text]: ...

    @abstractmethod
    def sections(self, tab: str) -> list[Section]: ...

    def tables(self, space: Workspace, title_suffix: str) -> dict[str, Table]:
        return {}
