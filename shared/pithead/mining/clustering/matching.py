"""Keeps segment numbers across versions of a model, by the matching that moves the fewest rows."""

from collections.abc import Sequence

import numpy as np

from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record

_LEAST_SHARE = 0.05
"""A cluster that takes less than this share of its rows from an earlier segment does not continue it."""
_CLOSE_FIT, _CLEAR_LEAD = 0.75, 0.05
_FIRM = 0.5


@record
class Moves:
    """How many rows go from each earlier label to each later one, for the pairs that occur. Noise is -1."""

    earlier: Ints
    later: Ints
    rows: Ints

    @staticmethod
    def of(earlier: Ints, later: Ints, rows: Ints | None = None) -> "Moves":
        pairs, which = np.unique((earlier.astype(np.int64) + 1) << 32 | (later + 1), return_inverse=True)
        counts = np.bincount(which, rows, len(pairs)).astype(np.int64)
        return Moves((pairs >> 32) - 1, (pairs & 0xFFFFFFFF) - 1, counts)

    def merge(self, other: "Moves") -> "Moves":
        return Moves.of(
            np.r_[self.earlier, other.earlier], np.r_[self.later, other.later], np.r_[self.rows, other.rows]
        )

    def overlaps(self) -> Floats:
        """For each pair, the rows in both over the rows in either (Jaccard's index)."""
        earlier, later = (np.bincount(side + 1, self.rows)[side + 1] for side in (self.earlier, self.later))
        overlaps: Floats = self.rows / (earlier + later - self.rows)
        return overlaps

    def agreement(self) -> float:
        """The adjusted Rand index: 1 for the same grouping under any names, about 0 for chance."""

        def pairs(counts: Ints) -> float:
            return float((counts * (counts - 1.0)).sum() / 2)

        earlier, later = (pairs(np.bincount(side + 1, self.rows)) for side in (self.earlier, self.later))
        chance = earlier * later / max(pairs(self.rows.sum(keepdims=True)), 1)
        room = (earlier + later) / 2 - chance
        return (pairs(self.rows) - chance) / room if room > 0 else 1.0


def match(moves: Moves, k: int) -> Ints:
    """For each of the k later labels, the earlier label that it continues, or -1."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    sizes = np.bincount(moves.later + 1, moves.rows)
    real = (moves.earlier >= 0) & (moves.later >= 0) & (moves.rows >= _LEAST_SHARE * sizes[moves.later + 1])
    if not real.any():
        return np.full(k, -1)
    # Each later label also has a partner of its own that keeps no rows, so that all can be matched.
    own, known = np.arange(k), int(moves.earlier.max()) + 1
    pairs = np.r_[moves.later[real], own], np.r_[moves.earlier[real], known + own]
    kept = csr_array((np.r_[moves.rows[real], np.zeros(k)] + 1, tuple(side.astype(np.int32) for side in pairs)))
    _, partners = min_weight_full_bipartite_matching(kept, maximize=True)
    return np.where(partners < known, partners, -1).astype(np.int64)


def likeliest(plain: Moves | None, converted: Sequence[Moves], k: int, earlier_k: int) -> Moves:
    """Chooses between the rows as they are, if they may be in the earlier units, and some conversions of them.

    A new or a lost group moves a column's range too. So a conversion must make nearly all segments correspond.
    """

    def fit(moves: Moves) -> float:
        matched = (moves.earlier >= 0) & (moves.earlier == np.append(match(moves, k), -1)[moves.later])
        return float(moves.overlaps()[matched].sum() / max(k, earlier_k, 1))

    best = max(converted, key=fit, default=None)
    if best and (plain is None or fit(best) > max(_CLOSE_FIT, fit(plain) + _CLEAR_LEAD)):
        return best
    assert plain
    return plain


def beyond_doubt(moves: Moves) -> Moves:
    """For inputs that changed grossly, when it is better to lose a name than to give it to the wrong rows."""
    firm = (moves.overlaps() > _FIRM) & (moves.agreement() >= _FIRM)
    return Moves.of(np.where(firm, moves.earlier, -1), moves.later, moves.rows)


def continue_numbers(moves: Moves, k: int, unused: int) -> Ints:
    """A segment number for each later label: that of the segment it continues, or else the next from `unused`."""
    numbers = match(moves, k)
    new = numbers < 0
    numbers[new] = unused + np.arange(new.sum())
    return numbers
