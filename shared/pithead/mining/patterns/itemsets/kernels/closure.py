"""What lets the search go straight to closed and maximal itemsets, with no list of those found so far.

A frame's entries then also hold the items *passed over*, which only other branches may add. If one of those is
perfect, another branch has the closed set, and this one ends (Uno, Kiyomi and Arimura, 2004).
"""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import count_shared
from pithead.mining.patterns.itemsets.kernels.frames import CODE, COUNT, END, FIRST, LAST, NEXT, SUPPORT, WORDS
from pithead.mining.patterns.itemsets.kernels.rows import at


@kernel(_nrt=False)
def meets_passed_over(parent: Array, own: int, mask: int, entries: Array, bits: Array) -> bool:
    """Whether a later entry's bitmap covers `mask`. Most are ruled out by their first word, with no count."""
    words, least, most = parent[WORDS], entries[own, SUPPORT], parent[COUNT]
    for entry in range(own + 1, parent[LAST]):
        if least <= entries[at(entry), SUPPORT] < most:
            bitmap, word = (entries[entry, CODE] + 1) * words, 0
            while word < words and not bits[at(mask + word)] & ~bits[at(bitmap + word)]:
                word += 1
            if word == words:
                # Rows with a lone item were dropped, so the mask may lack some of the baskets.
                return bool(count_shared(bits, words, mask, bitmap) == least)
    return False


@kernel(_nrt=False)
def keep_closed(frame: Array, room: int, entries: Array) -> bool:
    """Narrows the entries to try to those that skip no perfect one. False if no closed set lies this way."""
    for entry in range(frame[FIRST], frame[LAST]):
        if entries[entry, SUPPORT] == frame[COUNT]:
            room -= 1
            if entry >= frame[END] or room < 0:
                return False
            frame[NEXT] = entry
    return True


@kernel(_nrt=False)
def take_perfect(frame: Array, own: int, entries: Array) -> None:
    """The same baskets have the same entries. Those to try are the earlier ones, from the next perfect one on."""
    frame[NEXT] = frame[END] = own
    while frame[NEXT] > frame[FIRST]:
        frame[NEXT] -= 1
        if entries[frame[NEXT], SUPPORT] == frame[COUNT]:
            break


@kernel(_nrt=False)
def is_result(frame: Array, maximal: bool, entries: Array) -> bool:
    if frame[NEXT] < frame[END] and entries[frame[NEXT], SUPPORT] == frame[COUNT]:
        return False
    entry: int = frame[FIRST] if maximal else frame[LAST]
    while entry < frame[LAST] and entries[entry, SUPPORT] == frame[COUNT]:
        entry += 1
    return bool(entry == frame[LAST])
