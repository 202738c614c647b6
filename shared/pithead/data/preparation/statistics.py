"""Summaries of a column that merge across partitions."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.merging import merge_step

MOST_TALLIED = 100_000


@record
class Moments:
    """Counts, mean, deviation and range of some numbers. All are 0 if there are none."""

    count: int = 0
    gaps: int = 0
    mean: float = 0.0
    squares: float = 0.0
    """The sum of squared differences from the mean."""
    minimum: float = 0.0
    maximum: float = 0.0

    @property
    def deviation(self) -> float:
        """The population's standard deviation."""
        return math.sqrt(self.squares / self.count) if self.count else 0.0

    @staticmethod
    def of(values: Floats) -> "Moments":
        known = values
        if len(values) and math.isnan(low := float(values.min())):
            known = values[~np.isnan(values)]
            low = float(known.min(initial=np.inf))
        if not len(known):
            return Moments(gaps=len(values))
        high = float(known.max())
        with np.errstate(over="ignore", invalid="ignore"):
            # Two passes, since the sum of squares less the squared sum cancels at large offsets.
            mean = min(max(float(known.mean()), low), high)
            differences = known - mean
            squares = float(np.square(differences, out=differences).sum())
        return Moments(len(known), len(values) - len(known), mean, squares, low, high)

    def __add__(self, other: "Moments") -> "Moments":
        count, gaps = self.count + other.count, self.gaps + other.gaps
        if not (self.count and other.count):
            only = self if self.count else other
            return Moments(count, gaps, only.mean, only.squares, only.minimum, only.maximum)
        shift, share = other.mean - self.mean, other.count / count
        squares = self.squares + other.squares + shift * shift * self.count * share
        low, high = min(self.minimum, other.minimum), max(self.maximum, other.maximum)
        return Moments(count, gaps, self.mean + shift * share, squares, low, high)


@record
class ValueTally:
    """How often each text occurs. Past `MOST_TALLIED` different ones, the rarest are forgotten."""

    counts: dict[str, int]
    rows: int
    gaps: int

    @staticmethod
    def of(text: pa.Array) -> "ValueTally":
        values, counts = pc.value_counts(text.drop_null()).flatten()
        return ValueTally(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)), len(text), text.null_count)

    def __add__(self, other: "ValueTally") -> "ValueTally":
        counts = Counter(self.counts)
        counts.update(other.counts)
        kept = dict(counts.most_common(MOST_TALLIED) if len(counts) > 2 * MOST_TALLIED else counts)
        return ValueTally(kept, self.rows + other.rows, self.gaps + other.gaps)

    def ranked(self) -> list[str]:
        """The most frequent first, and ties in alphabetical order."""
        return sorted(self.counts, key=lambda text: (-self.counts[text], text))


@record
class ValueSample:
    values: Floats

    @staticmethod
    def of(values: Floats, places: Ints) -> "ValueSample":
        taken = values[places]
        return ValueSample(taken[~np.isnan(taken)])

    def __add__(self, other: "ValueSample") -> "ValueSample":
        return ValueSample(np.concatenate([self.values, other.values]))

    def percentiles(self) -> Floats:
        """Values that occur, so that a column of zeros and ones has nothing in between."""
        return np.sort(self.values)[np.arange(101) * (len(self.values) - 1) // 100] if len(self.values) else self.values


@merge_step
def add_by_name(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {name: summary + second[name] for name, summary in first.items()}
