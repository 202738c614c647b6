"""The depth-first search that Eclat and FP-growth share.

An itemset is extended by items that rank before its last, so each is met once. A frame on the stack stands for
one itemset. It lists the items that are frequent with it, as entries, and says how its baskets are laid out:

- Eclat keeps them vertically: as each item's list of rows while they are sparse, and as bitmaps once dense.
- FP-growth keeps them as a conditional FP-tree.

An item in every one of an itemset's baskets is a *perfect* extension. It is never counted again, and is left out
of the rows. To mine closed and maximal sets, the entries also hold the items passed over, which rank later: if one
of those is perfect, another branch has the closed set, and this one ends (Uno, Kiyomi and Arimura, 2004).
"""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import (
    DIGITS,
    count_shared,
    fill_bitmaps,
    intersect,
    plan_columns,
)
from pithead.mining.patterns.itemsets.kernels.fp_tree import NODE, grow_tree, pattern_base
from pithead.mining.patterns.itemsets.kernels.rows import (
    WHOLE_ROW,
    gather_rows,
    index_rows,
    merge_rows,
    recode_rows,
    tally_rows,
    tally_rows_with_all,
)

ALL, CLOSED, MAXIMAL = range(3)
FINISHED, OVER_LIMIT, NEEDS_CELLS, NEEDS_BITS, NEEDS_ENTRIES, NEEDS_NODES = range(6)

# An entry: an item's rank, its number in the frame's rows, and its count with the frame's itemset.
RANK, CODE, SUPPORT = range(3)
# A frame: its itemset's count and node; its entries, of which NEXT to END are still to be tried; its baskets.
COUNT, OWN_NODE, FIRST, NEXT, END, LAST, LAYOUT, ROWS, LENGTH, INDEX, TOP, CODES, WORDS, MASK = range(14)
FRAME = 14
BITMAPS, LISTS, TREE = range(3)


@kernel(_nrt=False)
def descend(
    items: Array,
    counts: Array,
    starts: Array,
    min_count: int,
    max_length: int,
    kind: int,
    trees: bool,
    max_found: int,
    max_effort: int,
    frames: Array,
    entries: Array,
    tally: Array,
    codes: Array,
    cells: Array,
    bits: Array,
    nodes: Array,
) -> tuple[int, int, int, int]:
    """Finds the itemsets whose last-ranked item is one of `items`, each with its rows at `cells[starts[i]:]`.

    Returns how it ended, the number of `nodes` written, the itemsets among them, and the effort in rough nanoseconds.
    """
    written = found = effort = depth = started = 0
    while depth or started < len(items):
        if found > max_found or effort > max_effort:
            return OVER_LIMIT, written, found, effort
        parent, frame = frames[depth], frames[depth + 1]
        if depth and parent[NEXT] == parent[END]:
            # A node that is no result is kept only as the way to one.
            if written == parent[OWN_NODE] + 1 and nodes[written - 1, 2] == 0:
                written -= 1
            depth -= 1
            continue

        entry = parent[NEXT]
        if depth:
            parent[NEXT] += 1
            item, count = entries[entry, RANK], entries[entry, SUPPORT]
        else:
            item, count = items[started], counts[started]
            started += 1
        perfect = count == parent[COUNT]
        if written == len(nodes):
            return NEEDS_NODES, written, found, effort
        nodes[written, 0], nodes[written, 1], nodes[written, 2] = depth + 1, item, count
        written += 1
        if kind == ALL:
            found += 1
            if depth + 1 == max_length or (depth and entry == parent[FIRST]):
                continue
            if perfect:
                copies = _repeat_siblings(nodes, parent[OWN_NODE] + 1, written - 1, max_length)
                if written + copies > len(nodes):
                    return OVER_LIMIT if found + copies > max_found else NEEDS_NODES, written, found + copies, effort
                written += copies
                found += copies
                effort += 2 * copies
                continue

        for field in range(FRAME):
            frame[field] = parent[field]
        frame[COUNT], frame[OWN_NODE], frame[FIRST] = count, written - 1, parent[LAST]
        if frame[FIRST] + len(tally) > len(entries):
            return NEEDS_ENTRIES, written, found, effort
        last = entry if kind == ALL else parent[LAST]
        start = end = parent[TOP]
        in_rows = depth == 0 or not (perfect or parent[LAYOUT] == BITMAPS)
        if depth == 0:
            start, end = starts[started - 1], starts[started]
            frame[LAST] = _first_entries(cells[start:end], item, min_count, tally, entries)
        elif in_rows:
            if end + parent[LENGTH] > len(cells):
                return NEEDS_CELLS, written, found, effort
            end += _project(parent, entries[entry, CODE], kind != ALL, cells)
            tally_rows(cells[start:end], tally)
            frame[LAST] = _count_entries(parent, frame, entry, last, min_count, entries, tally, bits)
            for code in range(parent[CODES] + 1):
                tally[code] = 0
        else:
            if not perfect:
                frame[MASK] += frame[WORDS]
                if frame[MASK] + 2 * frame[WORDS] > len(bits):
                    return NEEDS_BITS, written, found, effort
                intersect(bits, frame[WORDS], parent[MASK], (entries[entry, CODE] + 1) * frame[WORDS], frame[MASK])
            frame[LAST] = _count_entries(parent, frame, entry, last, min_count, entries, tally, bits)
        effort += 20 + 6 * (end - start) + (last - parent[FIRST]) * (3 + (0 if in_rows else frame[WORDS] // 6))

        frame[NEXT], frame[END] = frame[FIRST], frame[LAST]
        if kind != ALL:
            if not _keep_closed(frame, item, max_length - depth - 1, entries):
                written -= 1
                continue
            is_closed = frame[NEXT] == frame[END] or entries[frame[NEXT], SUPPORT] != count
            if is_closed if kind == CLOSED else frame[FIRST] == frame[LAST]:
                found += 1
            else:
                nodes[written - 1, 2] = 0
            if depth + 1 == max_length:
                frame[NEXT] = frame[END]

        if in_rows and frame[NEXT] < frame[END] and (kind != ALL or depth + 2 < max_length):
            need = _lay_out(frame, start, end, trees, entries, codes, cells, bits)
            if need:
                return need, written, found, effort
        if kind == MAXIMAL and not perfect and frame[NEXT] < frame[END]:
            _look_ahead(frame, min_count, entries, tally, cells, bits)
        depth += 1
    return OVER_LIMIT if found > max_found else FINISHED, written, found, effort


@kernel(_nrt=False)
def _repeat_siblings(nodes: Array, first: int, own: int, max_length: int) -> int:
    """Below a perfect extension lies all that its parent has found so far, with the same counts."""
    end = own + 1
    for node in range(first, own):
        if nodes[node, 0] < max_length:
            if end < len(nodes):
                nodes[end, 0], nodes[end, 1], nodes[end, 2] = nodes[node, 0] + 1, nodes[node, 1], nodes[node, 2]
            end += 1
    return end - own - 1


@kernel(_nrt=False)
def _first_entries(rows: Array, own: int, min_count: int, tally: Array, entries: Array) -> int:
    """Lists the items frequent in one item's rows, in order."""
    tally_rows(rows, tally)
    tally[own + 1] = 0
    size = 0
    # Going through the rows again takes a sort, and is only quicker if they are far fewer than the items.
    few = 4 * len(rows) < len(tally)
    for position in range(len(rows) if few else len(tally) - 1):
        item = rows[position] if few else position
        if item >= 0:
            if tally[item + 1] >= min_count:
                entries[size, RANK], entries[size, SUPPORT] = item, tally[item + 1]
                size += 1
            tally[item + 1] = 0
    gap = size if few else 1
    while gap > 1:
        gap = gap // 3 + 1
        for last in range(gap, size):
            entry = last
            while entry >= gap and entries[entry - gap, RANK] > entries[entry, RANK]:
                for field in range(3):
                    entries[entry, field], entries[entry - gap, field] = (
                        entries[entry - gap, field],
                        entries[entry, field],
                    )
                entry -= gap
    for entry in range(size):
        entries[entry, CODE] = entries[entry, RANK]
    return size


@kernel(_nrt=False)
def _project(parent: Array, code: int, whole: bool, cells: Array) -> int:
    """Writes the parent's rows that hold an item at the top of `cells`, and returns their length."""
    index, target = cells[parent[INDEX] : parent[TOP]], cells[parent[TOP] :]
    if parent[LAYOUT] == TREE:
        return pattern_base(index, code, whole, target)
    heads = index[parent[CODES] + 1 :][index[code] : index[code + 1]]
    return gather_rows(cells[parent[ROWS] :][: parent[LENGTH]], heads, WHOLE_ROW if whole else code, target)


@kernel(_nrt=False)
def _count_entries(
    parent: Array, frame: Array, own: int, last: int, min_count: int, entries: Array, tally: Array, bits: Array
) -> int:
    """Keeps those of the parent's entries that are still frequent, and returns where the new ones end."""
    end: int = frame[FIRST]
    words, mask = frame[WORDS], frame[MASK]
    for entry in range(parent[FIRST], last):
        code, count = entries[entry, CODE], entries[entry, SUPPORT]
        if entry == own:
            continue
        if count == parent[COUNT]:
            count = frame[COUNT]
        elif frame[COUNT] < parent[COUNT]:
            count = (
                count_shared(bits, words, mask, (code + 1) * words) if parent[LAYOUT] == BITMAPS else tally[code + 1]
            )
        entries[end, RANK], entries[end, CODE], entries[end, SUPPORT] = entries[entry, RANK], code, count
        end += count >= min_count
    return end


@kernel(_nrt=False)
def _keep_closed(frame: Array, item: int, room: int, entries: Array) -> bool:
    """Narrows the entries to try to those that skip no perfect one. False if no closed set lies this way."""
    frame[END] = frame[FIRST]
    for entry in range(frame[FIRST], frame[LAST]):
        passed_over = entries[entry, RANK] > item
        frame[END] += not passed_over
        if entries[entry, SUPPORT] == frame[COUNT]:
            room -= 1
            if passed_over or room < 0:
                return False
            frame[NEXT] = entry
    return True


@kernel(_nrt=False)
def _lay_out(
    frame: Array, start: int, end: int, trees: bool, entries: Array, codes: Array, cells: Array, bits: Array
) -> int:
    """Cuts the frame's rows down to its entries, and lays them out for its extensions. Returns any lack of room."""
    size = 0
    for entry in range(frame[FIRST], frame[LAST]):
        if entries[entry, SUPPORT] < frame[COUNT]:
            codes[entries[entry, CODE] + 1] = size
            size += 1
    end = start + (recode_rows(cells[start:end], codes) if size > 1 else 0)
    for entry in range(frame[FIRST], frame[LAST]):
        slot = entries[entry, CODE] + 1
        if entries[entry, SUPPORT] < frame[COUNT]:
            entries[entry, CODE], codes[slot] = codes[slot], -1

    # The rows of a first item lie below the stack; any others are on top of it.
    top = max(end, frame[TOP])
    if top + DIGITS + size + NODE + (end - start) * (2 + NODE if trees else 1) > len(cells):
        return NEEDS_CELLS
    frame[CODES], frame[ROWS], frame[LENGTH], frame[INDEX] = size, start, end - start, top
    rows, free = cells[start:end], cells[top:]
    if trees:
        table = free[len(free) - 2 * len(rows) - 1 :]
        frame[LAYOUT], frame[TOP] = TREE, top + grow_tree(rows, size, table, free)
        return FINISHED

    words, count, squares = plan_columns(rows, free)
    if words > 8 and (count > size * size or 6 * len(rows) > count * size):
        rows = rows[: merge_rows(rows, free[: 2 * count])]
        frame[LENGTH] = len(rows)
        words, count, squares = plan_columns(rows, free)
    # Intersecting every pair of bitmaps, against gathering every item's rows.
    if size * size * words < 4 * (12 * len(rows) + squares) or words <= 4:
        if (size + 3) * words > len(bits):
            return NEEDS_BITS
        fill_bitmaps(rows, free, size, words, bits)
        frame[LAYOUT], frame[WORDS], frame[MASK] = BITMAPS, words, (size + 1) * words
    else:
        index_rows(rows, free[: size + 1], free[size + 1 :])
        frame[LAYOUT], frame[TOP] = LISTS, top + size + 1 + len(rows)
    return FINISHED


@kernel(_nrt=False)
def _look_ahead(frame: Array, min_count: int, entries: Array, tally: Array, cells: Array, bits: Array) -> None:
    """If the itemset is frequent with all its extensions at once, only that can be maximal (Bayardo, 1998)."""
    words, extensions = frame[WORDS], 0
    together = frame[MASK]
    for entry in range(frame[FIRST], frame[END]):
        if entries[entry, SUPPORT] < frame[COUNT]:
            extensions += 1
            if frame[LAYOUT] == BITMAPS:
                bitmap = (entries[entry, CODE] + 1) * words
                if count_shared(bits, words, together, bitmap) < min_count:
                    return
                intersect(bits, words, together, bitmap, frame[MASK] + words)
                together = frame[MASK] + words
    if extensions < 2:
        return
    if frame[LAYOUT] != BITMAPS:
        tally_rows_with_all(cells[frame[ROWS] :][: frame[LENGTH]], extensions, tally)
    if frame[LAYOUT] == BITMAPS or tally[1] >= min_count:
        frame[NEXT] = frame[END] - 1
        for entry in range(frame[END], frame[LAST]):
            slot = entries[entry, CODE] + 1
            count = count_shared(bits, words, together, slot * words) if frame[LAYOUT] == BITMAPS else tally[slot]
            if count >= min_count:
                frame[NEXT] = frame[END]
                break
    for slot in range(frame[CODES] + 1):
        tally[slot] = 0
