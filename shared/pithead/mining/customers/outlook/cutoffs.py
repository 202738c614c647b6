"""Where a history is cut, and which horizons it allows."""

from pithead.errors import InputError

_USUAL_HORIZONS = (90, 60, 30, 14, 7)
_MOST_CUTOFFS = 8
_LEAST_STEP = 14
_LEAST_HISTORY = 30
"""Days. At an earlier cut-off every customer looks new."""


def choose_horizon(history: int, wanted: int | None) -> int:
    """A history needs a day to describe customers by, a horizon to learn from, and a horizon to test on."""
    longest = (history - 1) // 2
    if longest < 1:
        raise InputError("The log covers under 3 days before as_of, which is too short for any horizon.", "horizon")
    usual = next((days for days in _USUAL_HORIZONS if 4 * days <= history), max(1, history // 4))
    if wanted and wanted > longest:
        raise InputError(
            f"The history is too short for this horizon: learning and testing take over {2 * wanted:,} days, and the "
            f"log covers {history:,}. A horizon of {usual} days fits, or any up to {longest:,}.",
            "horizon",
        )
    return wanted or usual


def cutoffs_before(end: int, first_day: int, horizon: int) -> list[int]:
    """The latest first. Every outcome is over before `end`."""
    step = max(horizon // 3, _LEAST_STEP)
    earliest = first_day + max(horizon // 2, _LEAST_HISTORY)
    return [end - horizon, *range(end - horizon - step, earliest - 1, -step)][:_MOST_CUTOFFS]
