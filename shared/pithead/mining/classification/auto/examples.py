"""Rows as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record


@record
class Layout:
    """What the features are. They are numbered in this order: those of `Features.values`, then the texts."""

    levels: Ints
    """For each column of values, how many codes it has, or 0 for a number."""
    words: Ints
    """For each text, how many words it has."""

    @staticmethod
    def of_numbers(count: int) -> "Layout":
        return Layout(np.zeros(count, np.int64), np.zeros(0, np.int64))

    @property
    def width(self) -> int:
        return len(self.levels) + len(self.words)


@dataclass(frozen=True)
class Features:
    values: Floats
    """Numbers and codes, in C order, with NaN for a gap."""
    words: Any = None
    """A CSR matrix of every text's words, if there is a text."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "Features":
        return Features(self.values[rows], None if self.words is None else self.words[rows])


@dataclass(frozen=True)
class Examples:
    features: Features
    truth: Floats
    """As `Loss.scaled` gives it."""

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(self.features[rows], self.truth[rows])
