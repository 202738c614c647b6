"""Runs a search that is split into groups of items, a step for each.

Most searches are soon over. Once a group has taken long, the rest wait for a `forecast` of whether they would fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.engine.workspace import Workspace
from pithead.mining.patterns.limits.forecast import Estimates, Sampler, surely_more_than
from pithead.mining.patterns.limits.outcome import UNLIMITED, Outcome, OverLimitError

Group = TypeVar("Group")
Search = TypeVar("Search")
Population = TypeVar("Population")

_EFFORT_BEFORE_FORECAST, _EFFORT_A_CELL = 4 * 10**7, 40


@record
class SearchLimits:
    found: int
    effort: int = UNLIMITED
    before_forecast: int = UNLIMITED

    def effort_for(self, cells: int) -> int:
        """What a group with this much data may take."""
        return min(self.effort, self.before_forecast + _EFFORT_A_CELL * cells)


class _ForecastDueError(Exception):
    def __init__(self, before: Outcome) -> None:
        super().__init__()
        self.before = before


def search_groups(
    runner: Runner,
    limits: SearchLimits,
    search_group: Callable[[Workspace, Group, Search, SearchLimits], Outcome],
    groups: Sequence[Group],
    search: Search,
    estimate: Callable[[Workspace, Sampler, Population], Estimates],
    population: Population,
) -> Outcome:
    """Everything, or `OverLimitError`."""

    def go_on(done: Outcome, before_forecast: int) -> Outcome:
        left = SearchLimits(limits.found - done.found, limits.effort - done.effort, before_forecast)

        def checked(earlier: Outcome, outcome: Outcome) -> Outcome:
            # Raising here ends the round, so the groups still waiting are never searched.
            both = earlier + outcome
            if both.found > left.found or both.effort > left.effort:
                raise OverLimitError(done + both)
            if not outcome.groups:
                raise _ForecastDueError(replace(earlier, longest=both.longest))
            return both

        def merge(first: Outcome, second: Outcome) -> Outcome:
            return checked(checked(Outcome(), first), second)

        return done + checked(Outcome(), runner.fold_in_order(search_group, merge, groups[done.groups :], search, left))

    try:
        return go_on(Outcome(), _EFFORT_BEFORE_FORECAST) if groups else Outcome()
    except _ForecastDueError as error:
        done = error.before
    if surely_more_than(runner, limits.found, limits.effort // 3, estimate, population):
        raise OverLimitError(replace(done, found=limits.found + 1))
    return go_on(done, UNLIMITED)
