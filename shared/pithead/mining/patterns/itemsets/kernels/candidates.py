"""Making a level's candidates, and counting them, as Apriori and AprioriTid do.

A level's itemsets are the rows of `sets`, in order, each from its last-ranked item down. Siblings differ only in
their last column. A candidate is an itemset, its parent, with the last item of an elder sibling.
"""

from pithead.engine.arrays import Array
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import count_shared, intersect
from pithead.mining.patterns.itemsets.kernels.rows import at


@kernel(_nrt=False)
def join_and_prune(
    sets: Array, eldest: Array, start: int, first: int, hashes: Array, table: Array, parents: Array, siblings: Array
) -> int:
    """Joins the itemsets from `start` on with their elder siblings. Returns how many have no infrequent subset.

    An itemset's hash is the sum of its items' `hashes`, and `table` has a bit set for each frequent one. So a few
    candidates are kept in vain, and none is lost. A subset with no item from `first` on was never searched for.
    """
    size, last, bits = 0, sets.shape[1] - 1, 64 * len(table) - 1
    for parent in range(start, len(sets)):
        end, whole = size, 0
        for sibling in range(eldest[parent], parent):
            siblings[at(end)] = sibling
            end += 1
        for place in range(last + 1 if end > size else 0):
            whole += hashes[at(sets[parent, place])]
        for dropped in range(0 if sets[parent, 1] >= first else 1, last if end > size else 0):
            rest, kept = whole - hashes[at(sets[parent, dropped])], size
            for candidate in range(size, end):
                sibling = siblings[at(kept)] = siblings[at(candidate)]
                bit = (rest + hashes[at(sets[at(sibling), last])]) & bits
                kept += (table[at(bit >> 6)] >> (bit & 63)) & 1
            end = kept
        for candidate in range(size, end):
            parents[at(candidate)] = parent
        size = end
    return size


@kernel(_nrt=False)
def number_items(items: Array, codes: Array) -> int:
    """Rewrites each item as `codes[item + 1]`, numbering those with -1 as they come. Returns how many there are."""
    size = 0
    for place in range(len(items)):
        index = at(items[place] + 1)
        if codes[index] < 0:
            codes[index] = size
            size += 1
        items[place] = codes[index]
    return size


@kernel(_nrt=False)
def count_candidates(
    bits: Array, words: int, paths: Array, parents: Array, siblings: Array, masks: int, counts: Array
) -> None:
    """The baskets of itemset `n` are those in all the bitmaps `paths[n]`.

    `bits[masks:]` has room for a bitmap for each prefix of a path, so that itemsets share the work on those.
    """
    last, before, mask = paths.shape[1] - 1, -1, 0
    for candidate in range(len(parents)):
        parent = parents[candidate]
        if parent != before:
            mask, changed = (paths[parent, 0] + 1) * words, before < 0 or paths[parent, 0] != paths[before, 0]
            for depth in range(1, last + 1):
                changed = changed or paths[parent, depth] != paths[before, depth]
                if changed:
                    intersect(bits, words, mask, (paths[parent, depth] + 1) * words, masks + (depth - 1) * words)
                mask = masks + (depth - 1) * words
            before = parent
        counts[candidate] = count_shared(bits, words, mask, (paths[at(siblings[candidate]), last] + 1) * words)


@kernel(_nrt=False)
def join_bitmaps(bitmaps: Array, parents: Array, siblings: Array, joined: Array) -> None:
    """A basket holds an itemset if it holds the two that were joined."""
    for itemset in range(len(parents)):
        parent, sibling, both = bitmaps[parents[itemset]], bitmaps[siblings[itemset]], joined[itemset]
        for word in range(len(both)):
            both[word] = parent[word] & sibling[word]


@kernel(_nrt=False)
def find_subsets(above: Array, children: Array, items_above: Array, parents: Array, items: Array, found: Array) -> None:
    """For each itemset, the places in the level above of those left by dropping each of its items; or -1.

    `above` has the same for that level, in which the children of itemset `n` are `children[n]:children[n + 1]`.
    """
    for itemset in range(len(parents)):
        parent, item = parents[itemset], items[itemset]
        for dropped in range(above.shape[1]):
            prefix = place = above[at(parent), dropped]
            if prefix >= 0:
                place = children[at(prefix)]
                span = children[at(prefix + 1)] - place
                while span > 1:
                    half = span >> 1
                    place += half if items_above[at(place + half)] <= item else 0
                    span -= half
            found[itemset, dropped] = place
        found[itemset, above.shape[1]] = parent


@kernel(_nrt=False)
def strike_subsets(subsets: Array, counts: Array, counts_above: Array, closed: bool, wanted: Array) -> None:
    """A subset of a frequent itemset is not maximal; nor closed, if it has the same count."""
    for itemset in range(len(subsets)):
        for dropped in range(subsets.shape[1]):
            subset = subsets[itemset, dropped]
            if subset >= 0:
                wanted[at(subset)] &= closed & (counts_above[at(subset)] != counts[itemset])
