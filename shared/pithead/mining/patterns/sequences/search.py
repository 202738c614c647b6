"""PrefixSpan (Pei and others, 2001), in parallel by first item.

A step gathers, from every shard, what follows its first items in each sequence, and grows their patterns alone.
"""

import math

import numpy as np

from pithead.engine import codec
from pithead.engine.arrays import Array
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.patterns.itemsets import support_for
from pithead.mining.patterns.itemsets.room import scratch, spans_of
from pithead.mining.patterns.sequences import kernels
from pithead.mining.patterns.sequences.events import Sequences, Timelines

READABLE = 2_000
MAX_CELLS = 2**31 - 1

_GROUPS = 32
_LEAST_GROUP = 500
_MOST_COUNTED = 200_000
_ITEMS_A_SHARE = 2**20


@record
class Share:
    """A run of rows in a stored array of patterns: a step's work to write."""

    patterns: str
    start: int
    end: int


@record
class Found:
    total: int
    shares: tuple[Share, ...] = ()


@record
class Query:
    shards: tuple[str, ...]
    items: int
    min_count: int
    max_length: int
    limit: int
    count_only: bool


class TooManyPatternsError(Exception):
    pass


class PatternSearch:
    """Searches at any threshold from `least_count` up."""

    def __init__(self, runner: Runner, sequences: Sequences, least_count: int, max_length: int | None) -> None:
        self.runner, self.sequences, self.least_count = runner, sequences, least_count
        self.max_length = max_length or MAX_CELLS
        self.items = int(np.count_nonzero(sequences.counts >= least_count))
        keys = runner.space.put(sequences.keys[: self.items])
        self.shards, cells = zip(*runner.map(store_cells, sequences.timelines, keys, sequences.max_gap), strict=True)
        if sum(cells) > MAX_CELLS:
            message = f"The frequent items occur {sum(cells):,} times, and at most {MAX_CELLS:,} can be searched."
            raise InputError(f"{message} Raise the support, or filter the rows.", "min_support")

    def find(self, min_count: int, limit: int) -> Found:
        """Every pattern, or an error that names a support that fits. Nothing is ever cut short."""
        if found := self._search(min_count, limit, count_only=False):
            return found
        with self.runner.stage("Too many patterns: finding a support that fits", 0.5, 1):
            fitting, patterns = self.lowest_within(min(limit, _MOST_COUNTED), min_count + 1)
        fit = f"A min_support of {support_for(fitting, self.sequences.count)} (min_count {fitting:,}) fits"
        remedy = f"{fit}, and gives {patterns:,}." if patterns else "No higher support gives any patterns that fit."
        message = f"This threshold gives more than {limit:,} patterns. {remedy}"
        raise InputError(f"{message} A max_length or a max_gap also gives fewer.", "min_support")

    def lowest_within(self, most: int, least_count: int) -> tuple[int, int]:
        """A low count that gives at most this many patterns, and how many. It halves, then bisects."""
        fits, patterns, too_low = max(least_count, int(self.sequences.counts.max(initial=0)) + 1), 0, least_count - 1
        while fits - too_low > 1 + (too_low // 100 if patterns else 0) and 2 * patterns <= most:
            guess = max(too_low + 1, fits // 2, math.isqrt(too_low * fits))
            if found := self._search(guess, most, count_only=True):
                fits, patterns = guess, found.total
            else:
                too_low = guess
        return fits, patterns

    def _search(self, min_count: int, limit: int, count_only: bool) -> Found | None:
        """None if there are more than the limit."""

        def merge(first: Found, second: Found) -> Found:
            if first.total + second.total > limit:
                raise TooManyPatternsError
            return Found(first.total + second.total, first.shares + second.shares)

        counts = self.sequences.counts[self.sequences.counts >= min_count]
        if not len(counts):
            return Found(0)
        groups = [(span.start, span.stop) for span in spans_of(counts, max(_LEAST_GROUP, counts.sum() // _GROUPS))]
        query = Query(self.shards, self.items, min_count, self.max_length, limit, count_only)
        try:
            found = self.runner.fold(search_group, merge, groups, query)
        except TooManyPatternsError:
            return None
        return found if found.total <= limit else None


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
def search_group(space: Workspace, group: tuple[int, int], query: Query) -> Found:
    shards = [space.array(key) for key in query.shards]
    cells, size = scratch(4 * sum(map(len, shards)), np.int32).reshape(-1, 4), 0
    for shard in shards:
        size = kernels.gather_suffixes(shard, *group, cells, size)
    room = {kernels.NEEDS_PLACES: 4 * size + 2**16, kernels.NEEDS_PATTERNS: min(query.limit, 2**23)}
    while True:
        places: Array = scratch(room[kernels.NEEDS_PLACES], np.int32)
        patterns = scratch(4 * room[kernels.NEEDS_PATTERNS], np.int32).reshape(-1, 4)
        ending, found = kernels.grow_patterns(
            cells[:size], *group, query.items, query.min_count, query.max_length, query.limit, places, patterns
        )
        if ending not in room:
            break
        room[ending] *= 4
    if query.count_only or ending == kernels.OVER_LIMIT:
        return Found(found)
    key, spans = space.put_array(patterns[:found]), spans_of(patterns[:found, kernels.LENGTH], _ITEMS_A_SHARE)
    return Found(found, tuple(Share(key, span.start, span.stop) for span in spans))
