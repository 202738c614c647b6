"""Picks the hundred years in which a column's two-digit years fall, without looking at the clock."""

from collections.abc import Set

from pithead.data.dataset import CENTURY_START
from pithead.data.reading.naming import names_birth, names_deadline

_BIRTHS_START = 1930
_DEADLINES_START = 1980


def century_start(name: str, years: Set[int]) -> int:
    """The first of the hundred years. `years` are those that occur, from 0 to 99."""
    if names_birth(name):
        # Earlier still, if that keeps a run of years in one piece.
        return next((start for start in range(_BIRTHS_START, 1900, -1) if not _cuts(years, start)), _BIRTHS_START)
    ahead = names_deadline(name)
    starts = (
        range(_DEADLINES_START, _BIRTHS_START, -1) if ahead else (CENTURY_START, *range(_BIRTHS_START, CENTURY_START))
    )
    return min(starts, key=lambda start: _span(years, start))


def _cuts(years: Set[int], start: int) -> bool:
    offsets = [(year - start) % 100 for year in years]
    return any(offset < 3 for offset in offsets) and any(offset >= 97 for offset in offsets)


def _span(years: Set[int], start: int) -> int:
    offsets = [(year - start) % 100 for year in years]
    return max(offsets, default=0) - min(offsets, default=0)
