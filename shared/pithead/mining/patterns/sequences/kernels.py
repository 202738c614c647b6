"""PrefixSpan's loops.

Sequences are rows of cells, a cell for each item of each event, with an event's items ascending. A projection is a
list of places: the cells at which a pattern's last item can be matched. An extension is twice an item, plus 1 if the
item starts a new event.
"""

import numpy as np

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel

# A cell's columns. EVENT and REACH count the cells from it to the end of its event, and of the events that may follow.
ITEM, EVENT, REACH, SEQUENCE = range(4)
# A pattern's columns.
PARENT, EXTENSION, COUNT, LENGTH = range(4)
FINISHED, OVER_LIMIT, NEEDS_PLACES, NEEDS_PATTERNS = range(4)


@kernel
def fill_cells(offsets: Array, event_offsets: Array, times: Floats, max_gap: float, cells: Array) -> None:
    """Fills all but the items."""
    for sequence in range(len(offsets) - 1):
        last = offsets[sequence]
        for event in range(offsets[sequence], offsets[sequence + 1]):
            # 0.8 - 0.6 is a little over 0.2 in floating point.
            latest = times[event] + max_gap + 4e-16 * (abs(times[event]) + max_gap)
            while last < offsets[sequence + 1] and times[last] <= latest:
                last += 1
            for place in range(event_offsets[event], event_offsets[event + 1]):
                cells[place, EVENT] = event_offsets[event + 1] - place
                cells[place, REACH] = event_offsets[last] - place
                cells[place, SEQUENCE] = sequence


@kernel
def gather_suffixes(cells: Array, first: int, end: int, gathered: Array, size: int) -> int:
    """Appends each sequence from its first item in `first` to `end`, numbered by where it starts. Returns the size."""
    taken, start = -1, 0
    for place in range(len(cells)):
        if cells[place, SEQUENCE] != taken and first <= cells[place, ITEM] < end:
            taken, start = cells[place, SEQUENCE], size
        if cells[place, SEQUENCE] == taken:
            for column in range(SEQUENCE):
                gathered[size, column] = cells[place, column]
            gathered[size, SEQUENCE] = start
            size += 1
    return size


@kernel
def grow_patterns(
    cells: Array,
    first: int,
    end: int,
    items: int,
    min_count: int,
    max_length: int,
    limit: int,
    max_effort: int,
    paths: float,
    draws: Floats,
    places: Array,
    patterns: Array,
) -> tuple[int, int, float, int]:
    """Writes the frequent patterns whose first item is in `first` to `end`.

    Each pattern's projection is scanned twice: to count its extensions, and to project on the frequent ones.
    With endless `paths`, every pattern is grown. With few, a pattern shares its own among its extensions. One whose
    share is under 1 is grown only by that chance, and then stands for those that are not (Knuth, 1975).
    Returns how it ended, the patterns written, the number that they stand for, and the effort in rough nanoseconds.
    """
    counts, sizes = np.zeros(2 * items, np.int64), np.zeros(2 * items, np.int64)
    last_sequence, last_reach = np.zeros(2 * items, np.int64), np.zeros(2 * items, np.int64)
    met = np.empty(2 * items, np.int64)
    # The patterns yet to be grown, each with its run of places. The empty pattern has one run, of all cells.
    waiting = np.empty((len(patterns) + 1, 3), np.int64)
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = -1, -1, 0
    # For each of those, its paths and the patterns that it stands for.
    sampled = np.empty((len(patterns) + 1, 2))
    sampled[0, 0], sampled[0, 1] = paths, 1
    depth, found, estimate, effort = 1, 0, 0.0, 0
    while depth:
        if effort > max_effort:
            return OVER_LIMIT, found, estimate, effort
        depth -= 1
        pattern, start, top = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
        paths, weight = sampled[depth, 0], sampled[depth, 1]
        length = 1 if pattern < 0 else patterns[pattern, LENGTH] + 1
        stop, extensions = top, 0
        for projecting in range(2):
            reached = 0
            for at in range(start, stop):
                if pattern < 0:
                    place, event_end, reach = -1, 0, len(cells)
                else:
                    place = places[at]
                    event_end, reach = place + cells[place, EVENT], place + cells[place, REACH]
                for new_event in range(2):
                    low, high = (max(event_end, reached), reach) if new_event else (place + 1, event_end)
                    effort += 5 + 3 * max(high - low, 0)
                    for cell in range(low, high):
                        item = cells[cell, ITEM]
                        extension = 2 * item + new_event
                        if (pattern < 0 and not first <= item < end) or (projecting and not counts[extension]):
                            continue
                        if not projecting:
                            if not counts[extension]:
                                met[extensions] = extension
                                extensions += 1
                                last_sequence[extension], last_reach[extension], sizes[extension] = -1, 0, 0
                            counts[extension] += last_sequence[extension] != cells[cell, SEQUENCE]
                            last_sequence[extension] = cells[cell, SEQUENCE]
                        # A later match is of use only if it reaches further, or has more of its event after it.
                        if cell + cells[cell, REACH] > last_reach[extension] or cells[cell, EVENT] > 1:
                            last_reach[extension] = cell + cells[cell, REACH]
                            if projecting:
                                places[sizes[extension]] = cell
                            sizes[extension] += 1
                reached = reach
            if projecting:
                break
            total_odds, growing = 0.0, depth
            for at in range(extensions):
                total_odds += float(sizes[met[at]]) ** 2 if counts[met[at]] >= min_count else 0.0
            for at in range(extensions):
                extension = met[at]
                if counts[extension] < min_count:
                    counts[extension] = 0
                    continue
                if found == limit:
                    return OVER_LIMIT, found + 1, estimate, effort
                if found == len(patterns):
                    return NEEDS_PATTERNS, found, estimate, effort
                patterns[found, PARENT], patterns[found, EXTENSION] = pattern, extension
                patterns[found, COUNT], patterns[found, LENGTH] = counts[extension], length
                estimate += weight
                share = paths * float(sizes[extension]) ** 2 / total_odds
                if length < max_length and draws[found % len(draws)] < share:
                    sampled[depth, 0], sampled[depth, 1] = max(share, 1), min(weight / min(share, 1), 1e200)
                    waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = found, top, top + sizes[extension]
                    # From here on, `sizes` says where each extension's next place goes.
                    sizes[extension], last_reach[extension], top = top, 0, top + sizes[extension]
                    depth += 1
                else:
                    counts[extension] = 0
                found += 1
            if top > len(places):
                return NEEDS_PLACES, found, estimate, effort
            if depth == growing:
                break
        for at in range(extensions):
            counts[met[at]] = 0
    return FINISHED, found, estimate, effort
