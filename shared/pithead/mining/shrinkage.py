"""The one check that every family's new version must pass: that its data has not shrunk grossly."""

from collections.abc import Mapping
from typing import Any

LEAST_SHARE = 1 / 3


def size_of(summary: Mapping[str, Any]) -> tuple[int, str]:
    """How much a model learned from, once filters and unusable rows are out, and the unit."""
    unit = "baskets" if "baskets" in summary else "rows"
    return (size if isinstance(size := summary.get(unit), int) else 0), unit


def shrinkage(earlier: Mapping[str, Any], later: Mapping[str, Any], in_window: float = 1) -> list[str]:
    """The objection, if any, from two fits' summaries. `in_window` scales the earlier size to the later's window."""
    (before, _), (now, unit) = size_of(earlier), size_of(later)
    if not 0 < now < LEAST_SHARE * before * in_window:
        return []
    return [f"Its data shrank to {now:,} {unit}, from {round(before * in_window):,}. Is the data complete?"]
