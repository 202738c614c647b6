"""What lets the search for maximal itemsets pass over nearly all the closed ones.

As in MAFIA (Burdick, Calimlim and Gehrke, 2001), perfect extensions are taken at once, and the others are put in
order of support at every itemset. As in LCM (Uno, Kiyomi and Arimura, 2004), one long frequent set is then found by
looking ahead, and no branch is tried that it subsumes. Subsumption is told from the baskets and not from the sets
found so far, so steps share nothing.
"""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import count_shared, intersect
from pithead.mining.patterns.itemsets.kernels.frames import (
    BITMAPS,
    CODE,
    CODES,
    COUNT,
    END,
    FIRST,
    LAST,
    LAYOUT,
    LENGTH,
    MASK,
    NEXT,
    ROWS,
    SUPPORT,
    WORDS,
    swap_entries,
)
from pithead.mining.patterns.itemsets.kernels.rows import at, row_end, tally_rows


@kernel(_nrt=False)
def reorder(frame: Array, entries: Array) -> None:
    """Puts the entries to try by falling support, so that the rarest has most extensions; and perfect ones last."""
    first, end = frame[FIRST], frame[END]
    for entry in range(end - 1, first - 1, -1):
        if entries[entry, SUPPORT] == frame[COUNT]:
            end -= 1
            swap_entries(entries, entry, end)
            frame[NEXT] = frame[END] - 1
    for last in range(first + 1, end):
        entry = last
        while entry > first and entries[at(entry - 1), SUPPORT] < entries[at(entry), SUPPORT]:
            swap_entries(entries, entry, entry - 1)
            entry -= 1


@kernel(_nrt=False, forceinline=True)
def look_ahead(
    frame: Array, min_count: int, entries: Array, tally: Array, codes: Array, cells: Array, bits: Array
) -> int:
    """Moves `NEXT` past some entries that are frequent all together. Of their branches, only that set can be maximal.

    Returns its count if it is, and otherwise 0.
    """
    if frame[LAYOUT] == BITMAPS:
        return _in_bitmaps(frame, min_count, entries, bits)
    return _in_rows(frame, min_count, entries, tally, codes, cells[frame[ROWS] :][: frame[LENGTH]])


@kernel(_nrt=False)
def _in_bitmaps(frame: Array, min_count: int, entries: Array, bits: Array) -> int:
    """Takes each entry in turn that leaves the set frequent, and moves it to the front."""
    words, rows, together = frame[WORDS], frame[MASK], 0
    for entry in range(frame[FIRST], frame[LAST]):
        if entries[entry, SUPPORT] == frame[COUNT]:
            continue
        bitmap = (entries[entry, CODE] + 1) * words
        count = count_shared(bits, words, rows, bitmap) if together else entries[entry, SUPPORT]
        if count >= min_count:
            if entry >= frame[END]:
                return 0
            intersect(bits, words, rows, bitmap, frame[MASK] + words)
            rows, together = frame[MASK] + words, count
            for place in range(entry, frame[NEXT], -1):
                swap_entries(entries, place, place - 1)
            frame[NEXT] += 1
    return together


@kernel(_nrt=False)
def _in_rows(frame: Array, min_count: int, entries: Array, tally: Array, codes: Array, rows: Array) -> int:
    """Takes the first entries, whose codes run from 0, for as long as the set stays frequent."""
    head, taken = 0, frame[END] - frame[FIRST]
    while head < len(rows):
        end, held = row_end(rows, head), 0
        for position in range(head + 1, end):
            codes[at(rows[at(position)])] = head
        while held < taken and codes[at(held)] == head:
            held += 1
        tally[held] -= rows[head]
        head = end
    together = tally[taken]
    while together < min_count and taken > 1:
        taken -= 1
        together += tally[taken]
    frame[NEXT] += taken
    for code in range(frame[CODES] + 1):
        tally[code], codes[code] = 0, -1

    head = 0
    while head < len(rows):
        end, held = row_end(rows, head), 0
        for position in range(head + 1, end):
            held += rows[at(position)] < taken
        if held == taken:
            tally_rows(rows[head:end], tally)
        head = end
    # Rows with a lone item were dropped, so they fall short of one entry's count.
    count: int = together if taken > 1 else entries[frame[FIRST], SUPPORT]
    for index in range(frame[CODES] + 1):
        count = 0 if index > taken and tally[index] >= min_count else count
        tally[index] = 0
    return count
