"""What a search is asked for, and what it hands back."""

from dataclasses import field
from typing import Literal

from pithead.engine.arrays import Bools
from pithead.engine.codec import record
from pithead.mining.patterns.itemsets.found import Piece, Spectrum

Kind = Literal["all", "closed", "maximal"]
Method = Literal["auto", "apriori", "apriori_tid", "fp_growth", "eclat"]

UNLIMITED = 2**62


@record
class Query:
    min_count: int
    max_length: int | None = None
    kind: Kind = "all"
    method: Method = "auto"
    max_results: int = 10_000_000
    required: Bools | None = None
    """Marks items, by code. Only itemsets with at least one of them are searched for."""
    max_effort: int = UNLIMITED
    """In rough nanoseconds of one core, counted from the work done and not by a clock."""


@record
class Outcome:
    itemsets: int = 0
    effort: int = 0
    pieces: tuple[Piece, ...] = ()
    spectrum: Spectrum = field(default_factory=Spectrum)
    """Given in place of the pieces by a search that only counts."""
    longest: tuple[int, ...] = ()
    """The ranks of the longest itemset met."""


class OverLimitError(Exception):
    """The search passed its query's `max_results` or `max_effort`."""

    def __init__(self, so_far: Outcome) -> None:
        super().__init__()
        self.so_far = so_far
