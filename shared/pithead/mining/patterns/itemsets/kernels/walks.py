"""Random walks up the closed itemsets, from one item to a maximal set, that estimate how many there are.

Each move adds a frequent item, and with it any item that is then in every basket. Knuth (1975) counts a node of a
tree as the odds against reaching it. Here many paths lead to one set, so each gets a share: the chance that the set's
items, shuffled, would make those moves. The shares add up to 1, so the mean over walks is the true number.
"""

from pithead.engine.arrays import Array, Floats
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import count_shared, intersect


@kernel(_nrt=False)
def walk_up(
    bits: Array,
    words: int,
    counts: Array,
    first: int,
    start: Array,
    min_count: int,
    max_length: int,
    draws: Floats,
    live: Array,
    sizes: Array,
) -> tuple[float, float, int]:
    """Takes a walk for each row of `draws`, among the items with these bitmaps and `counts`.

    Items from `first` on are required ones. `start` has the first closed set's size, and its required items.
    Returns the walks' summed estimates of the closed and of the maximal sets, and the effort in rough nanoseconds.
    """
    closed = maximal = 0.0
    effort = 0
    every_row, mask = (len(counts) + 1) * words, (len(counts) + 2) * words
    for walk in range(len(draws)):
        size, required, left, rows, odds = start[0], start[1], len(counts), every_row, 1.0
        for item in range(left):
            live[item, 0], live[item, 1] = item, counts[item]
        for move in range(len(sizes)):
            if size > max_length:
                break
            share = odds / required
            for earlier in range(move):
                share /= size - sizes[earlier]
            closed += share
            maximal += 0.0 if left else share
            # To stop short of an overflow only lowers the estimates.
            if not left or odds > 1e200:
                break
            sizes[move] = size
            chosen, against = _draw(live[:left], min_count, draws[walk, move])
            odds *= against
            intersect(bits, words, rows, (live[chosen, 0] + 1) * words, mask)
            rows, count, kept = mask, live[chosen, 1], 0
            for place in range(left):
                item = live[place, 0]
                shared = count if place == chosen else count_shared(bits, words, mask, (item + 1) * words)
                size += shared == count
                required += (shared == count) & (item >= first)
                live[kept, 0], live[kept, 1] = item, shared
                kept += (min_count <= shared) & (shared < count)
            effort += 30 + left * (10 + words // 5)
            left = kept
    return closed, maximal, effort


@kernel(_nrt=False)
def _draw(live: Array, min_count: int, draw: float) -> tuple[int, float]:
    """One of the items, and the odds against it. More sets lie beyond an item with more baskets to spare."""
    total = 0.0
    for place in range(len(live)):
        total += float(live[place, 1] - min_count + 1) ** 2
    chosen, rest, odds = -1, draw * total, 1.0
    while rest >= 0 and chosen + 1 < len(live):
        chosen += 1
        odds = float(live[chosen, 1] - min_count + 1) ** 2
        rest -= odds
    return chosen, total / odds
