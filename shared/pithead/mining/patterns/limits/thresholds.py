"""Chooses a threshold, by searches that only count and give up early."""

import math
from collections.abc import Callable

from pithead.engine.codec import record
from pithead.mining.patterns.limits.outcome import UNLIMITED, Outcome, OverLimitError

EFFORT_TO_ADVISE = 5 * 10**8
"""For each search after a refusal, which the user is waiting to read."""


@record
class Probe:
    min_count: int
    found: int
    effort: int = 0


def least_chosen_count(baskets: int) -> int:
    """Chance alone makes patterns of a handful of baskets, so a threshold chosen for the user goes no lower."""
    return min(10, max(2, baskets // 200))


def lowest_within(
    count: Callable[[int], Outcome], lowest: int, highest: int, most: int, enough: float, max_effort: int = UNLIMITED
) -> Probe:
    """A low threshold that gives at most this many patterns: past `highest` if there is no other.

    It comes down from the top, each time as far as the growth so far says is safe, since a search that fits is short
    and one that does not runs to the limit. It settles for the share `enough` of the patterns, or for any once it has
    spent `max_effort`.
    """
    too_low = floor = lowest - 1
    fits = Probe(max(highest, too_low) + 1, 0)
    guess, spent = highest // 2, 0
    while fits.found <= enough * most and not (fits.found and spent > max_effort):
        if fits.min_count - too_low <= 1 + (too_low // 100 if fits.found else 0):
            break
        guess = min(max(guess, too_low + 1), fits.min_count - 1)
        try:
            outcome, ended = count(guess), True
        except OverLimitError as excess:
            outcome, ended = excess.so_far, False
        spent += outcome.effort
        if ended and outcome.found <= most:
            growth = math.log((outcome.found + 2) / (fits.found + 1)) / math.log(fits.min_count / guess)
            fits = Probe(guess, outcome.found, outcome.effort)
            wanted = math.log(min(30, (1 + enough) / 2 * most / max(1, fits.found)))
            guess = int(guess * math.exp(-min(1, max(wanted, 0.1) / max(growth, 0.1))))
        elif ended and len(outcome.spectrum.counts):
            # The counts of all that was found give the answer outright.
            exact = outcome.spectrum.lowest_within(most)
            return Probe(exact, outcome.spectrum.at_least(exact), outcome.effort)
        else:
            too_low = guess
        if too_low > floor:
            guess = max(guess, round(math.sqrt(too_low * fits.min_count)))
    return fits
