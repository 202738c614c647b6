"""Tells, without running a search, that it would find more than its limit.

Random samples give estimates of the search's size. One estimate may be far off, but their mean is never above the
truth. So a bettor who stakes part of a purse on each being above the limit has no edge if the result fits, and by
Ville's inequality then multiplies the purse by 10^12 with a chance of at most 10^-12. Only such a purse refuses a
search. The samples are seeded and paced by the work done, so the verdict is the same every time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.engine.workspace import Workspace

_STAKES = 0.8 * 0.4 ** np.arange(8)
_CONVINCING = math.log(10**12 * len(_STAKES))
_STEPS_A_ROUND = 4
# In rough nanoseconds of one core.
_MOST_EFFORT, _EFFORT_A_RESULT = 3 * 10**9, 1000
_FIRST_STEP = 10**7
_LONGEST_STEP = 10**8


@record
class Estimates:
    sizes: Floats
    effort: int


@record
class Sampler:
    """Draws one step's estimates, from its own seed and for a set effort."""

    number: int
    effort: int

    def estimates(
        self, random: np.random.Generator, weights: Floats, size_of: Callable[[int], tuple[float, int]]
    ) -> Estimates:
        """Draws branches of the search by weight. `size_of` estimates one's size, and gives the effort."""
        ends, sizes, spent = weights.cumsum(), [], 0
        while spent < self.effort:
            branch = int(np.searchsorted(ends, (1 - random.random()) * ends[-1]))
            size, effort = size_of(branch)
            sizes.append(size * ends[-1] / weights[branch])
            spent += effort
        return Estimates(np.array(sizes), spent)


def surely_more_than(
    runner: Runner,
    limit: int,
    most_effort: int,
    estimate: Callable[[Workspace, Sampler, Any], Estimates],
    population: Any,
) -> bool:
    """False if the result fits, and also if it is too near the limit to tell within that effort."""
    most_effort = min(most_effort, _MOST_EFFORT, _EFFORT_A_RESULT * limit)
    sizes, spent, samplers = np.empty(0), 0, 0
    while spent < most_effort:
        effort = min(max(spent // _STEPS_A_ROUND, _FIRST_STEP), _LONGEST_STEP)
        for estimates in runner.map(
            estimate, [Sampler(samplers + n, effort) for n in range(_STEPS_A_ROUND)], population
        ):
            sizes, spent = np.append(sizes, estimates.sizes), spent + estimates.effort
        samplers += _STEPS_A_ROUND
        if np.log1p(_STAKES[:, None] * (sizes / limit - 1)).cumsum(axis=1).max() > _CONVINCING:
            return True
        # A few estimates tend to fall short, so sampling goes on for a while even if they point below the limit.
        if sizes.mean() < limit * min(1, 3 * spent / most_effort):
            break
    return False
