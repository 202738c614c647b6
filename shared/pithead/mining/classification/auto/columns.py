"""Turns a user's prepared columns into features: a date into its calendar parts, and a text into words and length.

The preparation serves only as a dictionary of codes and words. Whatever is learned about them is learned in a fold.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pithead.data.preparation import CategoryEncoder, NumberEncoder, Preparation
from pithead.data.preparation.encoders import TextEncoder
from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.mining.classification.auto.examples import Features, Layout


def _months(days: Floats) -> Array:
    return np.floor(days).astype("datetime64[D]").astype("datetime64[M]")


_DATE_PARTS: dict[str, tuple[int, float, Callable[[Floats], Array]]] = {
    # Its number of codes, and its period in days. Within one period, a part only repeats the date, and misleads later.
    "weekday": (7, 7, lambda days: (np.floor(days) + 3) % 7),
    "month": (12, 365, lambda days: _months(days).astype(np.int64) % 12),
    "day of the month": (0, 31, lambda days: np.floor(days) - _months(days).astype("datetime64[D]").astype(np.int64)),
    "hour": (0, 1, lambda days: np.round(days % 1 * 24, 4)),
}


@record
class Columns:
    """The values are the prepared matrix, then the parts of dates, then the length of each text."""

    layout: Layout
    date_parts: tuple[tuple[int, str], ...]
    """A column of the prepared matrix, and a part of it."""
    owners: Ints
    """For each feature, its place among the preparation's columns."""

    @staticmethod
    def of(preparation: Preparation) -> "Columns":
        texts = {at: e for at, e in enumerate(preparation.encoders) if isinstance(e, TextEncoder)}
        others = {at: e for at, e in enumerate(preparation.encoders) if at not in texts}
        levels = [len(encoder.levels) if isinstance(encoder, CategoryEncoder) else 0 for encoder in others.values()]
        parts = [(place, part) for place, encoder in enumerate(others.values()) for part in _parts_of(encoder)]
        levels += [*(_DATE_PARTS[part][0] for _, part in parts), *[0] * len(texts)]
        owners = [*others, *(list(others)[place] for place, _ in parts), *texts, *texts]
        layout = Layout(np.array(levels, np.int64), np.array([len(text.words) for text in texts.values()], np.int64))
        return Columns(layout, tuple(parts), np.array(owners, np.int64))

    def features(self, matrix: Floats, words: Any) -> Features:
        added = []
        for place, part in self.date_parts:
            days = matrix[:, place]
            added.append(np.where(np.isnan(days), np.nan, _DATE_PARTS[part][2](np.nan_to_num(days))))
        if words is not None:
            words, texts = words.copy(), len(self.layout.words)
            rows = np.repeat(np.arange(len(matrix)), np.diff(words.indptr))
            cells = rows * texts + np.searchsorted(self.layout.words.cumsum(), words.indices, side="right")
            lengths = np.bincount(cells, minlength=len(matrix) * texts)
            words.data = lengths[cells] ** -0.5
            added.append(lengths.reshape(len(matrix), texts))
        return Features(np.column_stack([matrix, *added]) if added else matrix, words)


def _parts_of(encoder: Any) -> list[str]:
    if not (isinstance(encoder, NumberEncoder) and encoder.measure.is_date):
        return []
    span, timed = encoder.moments.maximum - encoder.moments.minimum, bool((encoder.quantiles % 1).any())
    return [part for part, (_, period, _) in _DATE_PARTS.items() if span >= period and (timed or part != "hour")]
