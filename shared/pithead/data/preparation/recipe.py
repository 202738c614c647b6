"""What to do to which columns, before anything is known about their values."""

from dataclasses import field
from typing import Literal

from pithead.data.dataset import Note
from pithead.data.preparation.binning import Binning
from pithead.engine.codec import record

Encoding = Literal["vectors", "codes", "bins"]
"""
vectors: for distances and gradients. Numbers are filled and scaled, and a category becomes one 0/1 column a level.
codes: for trees and naive Bayes. Numbers stay as they are, a category is its level's index, and a gap is NaN.
bins: for rules. As codes, but every number is binned, so that every feature is a category.
"""
Scale = Literal["zscore", "mean_absolute", "modified_zscore", "minmax", "none"]
Role = Literal["number", "date", "category", "text", "number_if_possible"]


@record
class Recipe:
    roles: dict[str, Role]
    """The columns to use, in file order."""
    encoding: Encoding = "vectors"
    sparse: bool = False
    """Whether the method takes words as a sparse matrix of their own."""
    scale: Scale = "none"
    drop_gaps: bool = False
    outliers: float | None = None
    """Rows with a number more than this many standard deviations from its mean are removed."""
    log: tuple[str, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)
    binned: tuple[str, ...] = ()
    bins: int = 5
    binning: Binning = "frequency"
    tfidf: bool = False
    max_words: int = 200
    max_levels: int = 50
    notes: tuple[Note, ...] = ()
    """Columns that were left out, for the receipt."""
    unwanted: tuple[str, ...] = ()
