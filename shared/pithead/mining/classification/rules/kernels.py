"""The loops of the rule learners. Rules are ragged: rule n's terms are `terms[starts[n] : starts[n + 1]]`."""

import numpy as np

from pithead.engine.arrays import Array, Bools, Floats, Ints
from pithead.engine.kernels import kernel
from pithead.mining.patterns.itemsets.kernels.bitmaps import ones


@kernel
def first_matches(codes: Array, tested: Ints, passes: Bools, starts: Ints, terms: Ints) -> Ints:
    """For each row, the first rule whose tests it all passes. The last rule has none."""
    found = np.empty(codes.shape[1], np.int64)
    for row in range(len(found)):
        for rule in range(len(starts) - 1):
            term = starts[rule]
            while term < starts[rule + 1] and passes[terms[term], codes[tested[terms[term]], row]]:
                term += 1
            if term == starts[rule + 1]:
                found[row] = rule
                break
    return found


@kernel
def _cover(bitmaps: Array, remaining: Array, terms: Ints, flip: np.uint64, covered: Array) -> None:
    for word in range(len(covered)):
        covered[word] = remaining[word]
    for term in terms:
        for word in range(len(covered)):
            covered[word] &= bitmaps[term, word] ^ flip


@kernel
def _count(covered: Array, runs: Ints, counts: Floats) -> None:
    for run in range(len(runs)):
        words, total = covered[runs[run, 1] : runs[run, 2]], 0
        for word in range(len(words)):
            total += ones(np.int64(words[word]))
        counts[runs[run, 0]] += total


@kernel
def count_covered(
    bitmaps: Array, runs: Ints, classes: int, starts: Ints, terms: Ints, flip: np.uint64, in_turn: int
) -> Floats:
    """The rows of each class that each rule covers: those with all its items or, with `flip` all ones, none of them.

    Each of the first `in_turn` rules takes its rows away from all later ones.
    """
    counts, remaining, covered = np.zeros((len(starts) - 1, classes)), bitmaps[-1].copy(), bitmaps[-1].copy()
    for rule in range(len(counts)):
        _cover(bitmaps, remaining, terms[starts[rule] : starts[rule + 1]], flip, covered)
        _count(covered, runs, counts[rule])
        for word in range(len(covered) if rule < in_turn else 0):
            remaining[word] ^= covered[word]
    return counts


@kernel
def cover_in_turn(bitmaps: Array, runs: Ints, classes: int, starts: Ints, terms: Ints, labels: Ints) -> Floats:
    """As `count_covered` with all rules in turn, except that a rule which gets no row right takes none."""
    counts, remaining, covered = np.zeros((len(labels), classes)), bitmaps[-1].copy(), bitmaps[-1].copy()
    for rule in range(len(counts)):
        _cover(bitmaps, remaining, terms[starts[rule] : starts[rule + 1]], np.uint64(0), covered)
        _count(covered, runs, counts[rule])
        if counts[rule, labels[rule]] == 0:
            counts[rule].fill(0.0)
            continue
        left = np.uint64(0)
        for word in range(len(covered)):
            remaining[word] ^= covered[word]
            left |= remaining[word]
        if left == 0:
            break
    return counts
