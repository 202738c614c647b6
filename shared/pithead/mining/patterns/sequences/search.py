"""PrefixSpan (Pei and others, 2001), in parallel by first item.

A step gathers, from every partition, what follows its first items in each sequence, and grows their patterns alone.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from pithead.engine import codec
from pithead.engine.arrays import Array, Floats, random_for
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.itemsets import it_fits
from pithead.mining.patterns.itemsets.room import reused_scratch, spans_of
from pithead.mining.patterns.limits.forecast import Estimates, Sampler
from pithead.mining.patterns.limits.groups import SearchLimits, search_groups
from pithead.mining.patterns.limits.outcome import UNLIMITED, Outcome, OverLimitError, Spectrum
from pithead.mining.patterns.limits.thresholds import EFFORT_TO_ADVISE, Probe, lowest_within
from pithead.mining.patterns.sequences import kernels
from pithead.mining.patterns.sequences.events import Sequences, Timelines

READABLE = 2_000
MAX_CELLS = 2**31 - 1

_GROUPS = 32
_LEAST_GROUP = 500
_MOST_COUNTED = 200_000
_ITEMS_A_SHARE = 2**20
_PATHS, _MOST_SAMPLED = 16.0, 2**15


@record
class PatternPartition:
    """Some rows of a stored array of patterns: a step's work to write."""

    patterns: str
    start: int
    end: int


@record
class PatternQuery:
    partitions: tuple[str, ...]
    items: int
    min_count: int
    max_length: int
    count_only: bool


@record
class PatternPopulation:
    query: PatternQuery
    counts: Array


class PatternSearch:
    """Searches at any threshold from `least_count` up."""

    def __init__(self, runner: Runner, sequences: Sequences, least_count: int, max_length: int | None) -> None:
        self.runner, self.sequences, self.least_count = runner, sequences, least_count
        self.max_length = max_length or MAX_CELLS
        self.items = int(np.count_nonzero(sequences.counts >= least_count))
        keys = runner.space.put(sequences.keys[: self.items])
        self.partitions, cells = zip(
            *runner.map(store_cells, sequences.timelines, keys, sequences.max_gap), strict=True
        )
        self.cells = sum(cells)
        if self.cells > MAX_CELLS:
            message = f"The frequent items occur {self.cells:,} times, and at most {MAX_CELLS:,} can be searched."
            raise InputError(f"{message} Raise the support, or filter the rows.", "min_support")

    def find(self, min_count: int, limit: int) -> Outcome:
        """Every pattern, in partitions, or an error that names a support that fits. Nothing is ever cut short."""
        with suppress(OverLimitError):
            return self._search(min_count, SearchLimits(limit), count_only=False)
        with self.runner.stage("Too many patterns: finding a support that fits", 0.5, 1):
            effort = EFFORT_TO_ADVISE + 200 * self.cells
            fitting = self.lowest_within(min(limit, _MOST_COUNTED), min_count + 1, effort)
        fit = f"{it_fits(fitting.min_count, self.sequences.count, fitting.found)}."
        remedy = fit if fitting.found else "No higher support gives any patterns that fit."
        message = f"This threshold gives more than {limit:,} patterns. {remedy}"
        raise InputError(f"{message} A max_length or a max_gap also gives fewer.", "min_support")

    def lowest_within(self, most: int, least_count: int, effort: int = UNLIMITED) -> Probe:
        count = partial(self._search, limits=SearchLimits(2 * most, effort), count_only=True)
        return lowest_within(count, least_count, int(self.sequences.counts.max(initial=0)), most, 0.5, 2 * effort)

    def _search(self, min_count: int, limits: SearchLimits, count_only: bool) -> Outcome:
        counts = self.sequences.counts[self.sequences.counts >= min_count]
        groups = [(span.start, span.stop) for span in spans_of(counts, max(_LEAST_GROUP, counts.sum() // _GROUPS))]
        query = PatternQuery(self.partitions, self.items, min_count, self.max_length, count_only)
        return search_groups(
            self.runner, limits, search_group, groups, query, estimate_patterns, PatternPopulation(query, counts)
        )


@step
def store_cells(space: Workspace, stored: str, keys: str, max_gap: float) -> tuple[str, int]:
    timelines: Timelines = codec.decode(space.storage.read(stored))
    offsets, items, _, _ = timelines.events.recoded(space.get(keys))
    events = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    cells = np.empty((len(items), 4), np.int32)
    cells[:, kernels.ITEM] = np.sort(events << 32 | items) & 0xFFFFFFFF
    kernels.fill_cells(timelines.offsets, offsets, timelines.times, max_gap, cells)
    return space.put_array(cells), len(cells)


@step
def search_group(space: Workspace, group: tuple[int, int], query: PatternQuery, limits: SearchLimits) -> Outcome:
    outcome, patterns, _ = _grow(space, group, query, limits, math.inf, np.zeros(1))
    if not outcome.groups:
        return outcome
    if query.count_only:
        return replace(outcome, spectrum=Spectrum.of(patterns[:, kernels.COUNT]))
    key, spans = space.put_array(patterns), spans_of(patterns[:, kernels.LENGTH], _ITEMS_A_SHARE)
    return replace(outcome, stored=tuple(PatternPartition(key, span.start, span.stop) for span in spans))


@step
def estimate_patterns(space: Workspace, sampler: Sampler, population: PatternPopulation) -> Estimates:
    """For the `forecast`. Each estimate comes from a few random paths below one random first item."""
    random, limits = random_for(0, sampler.number), SearchLimits(_MOST_SAMPLED)

    def patterns_from(item: int) -> tuple[float, int]:
        draws = random.random(_MOST_SAMPLED)
        outcome, _, estimate = _grow(space, (item, item + 1), population.query, limits, _PATHS, draws)
        return estimate, outcome.effort + 10 * _MOST_SAMPLED

    return sampler.estimates(random, population.counts - population.query.min_count + 1.0, patterns_from)


def _grow(
    space: Workspace, group: tuple[int, int], query: PatternQuery, limits: SearchLimits, paths: float, draws: Floats
) -> tuple[Outcome, Array, float]:
    """Also returns the patterns, and the number that they stand for."""
    partitions = [space.array(key) for key in query.partitions]
    everything = sum(map(len, partitions))
    cells, size = reused_scratch(space, "cells", 4 * everything + 4, np.int32).reshape(-1, 4), 0
    for partition in partitions:
        size = kernels.gather_suffixes(partition, *group, cells, size)
    room = {kernels.NEEDS_PLACES: 4 * size + 2**16, kernels.NEEDS_PATTERNS: min(limits.found + 1, 2**23)}
    while True:
        places = reused_scratch(space, "places", room[kernels.NEEDS_PLACES], np.int32)
        patterns = reused_scratch(space, "patterns", 4 * room[kernels.NEEDS_PATTERNS], np.int32).reshape(-1, 4)
        bounds = query.items, query.min_count, query.max_length, limits.found, limits.effort_for(size)
        ending, found, estimate, effort = kernels.grow_patterns(
            cells[:size], *group, *bounds, paths, draws, places, patterns
        )
        if ending not in room:
            outcome = Outcome(found, effort + 2 * everything, groups=int(ending == kernels.FINISHED))
            return outcome, patterns[:found], estimate
        room[ending] *= 4
