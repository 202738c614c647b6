"""What a search hands back, whether it ends or passes a limit."""

from dataclasses import field
from typing import Any

import numpy as np

from pithead.engine.arrays import Array
from pithead.engine.codec import record

UNLIMITED = 2**62


@record
class Spectrum:
    """How many patterns have each count."""

    counts: Array = field(default_factory=lambda: np.empty(0, np.int64))
    """Ascending."""
    patterns: Array = field(default_factory=lambda: np.empty(0, np.int64))

    @staticmethod
    def of(counts: Array) -> "Spectrum":
        """A count of 0 stands for no pattern."""
        counts, patterns = np.unique(counts, return_counts=True)
        return Spectrum(counts[counts > 0].astype(np.int64), patterns[counts > 0])

    def at_least(self, min_count: int) -> int:
        return int(self.patterns[self.counts >= min_count].sum())

    def lowest_within(self, most: int) -> int:
        """The lowest threshold that leaves at most this many."""
        return int(self.counts[self.patterns[::-1].cumsum()[::-1] > most].max(initial=0)) + 1

    def __add__(self, other: "Spectrum") -> "Spectrum":
        if not (len(self.counts) and len(other.counts)):
            return self if len(self.counts) else other
        counts = np.union1d(self.counts, other.counts)
        patterns = np.zeros(len(counts), np.int64)
        for spectrum in (self, other):
            patterns[np.searchsorted(counts, spectrum.counts)] += spectrum.patterns
        return Spectrum(counts, patterns)


@record
class Outcome:
    found: int = 0
    effort: int = 0
    """In rough nanoseconds of one core, counted from the work done and not by a clock."""
    groups: int = 0
    """The groups of items that were searched to the end."""
    stored: tuple[Any, ...] = ()
    """What was found, as the search stores it."""
    spectrum: Spectrum = field(default_factory=Spectrum)
    """Given in place of `stored` by a search that only counts."""
    longest: tuple[int, ...] = ()
    """The ranks of the longest itemset met."""

    def __add__(self, later: "Outcome") -> "Outcome":
        return Outcome(
            self.found + later.found,
            self.effort + later.effort,
            self.groups + later.groups,
            self.stored + later.stored,
            self.spectrum + later.spectrum,
            max(self.longest, later.longest, key=len),
        )


class OverLimitError(Exception):
    """The search found too much, or took too much effort."""

    def __init__(self, so_far: Outcome) -> None:
        super().__init__()
        self.so_far = so_far
