"""A file's first lines, and the facts about them that its shape is judged by."""

import re
from collections import Counter
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import is_gap, read_numbers
from pithead.data.dates import read_dates
from pithead.data.reading.lines import Lines, Row

_LINES = 2_000
_CELLS = 50_000
WIDEST = 20_000
"""Lines are judged by this many cells at most."""
_LONG_CODE = re.compile(r"[A-Z]{1,2}\d{5,}|(?!(19|20)\d\d\D)\d{3,}[A-Z]{1,2}")


class Kind(IntEnum):
    GAP = 0
    WHOLE = 1
    MEASURE = 2
    """A number with a fraction, or a date."""
    WORD = 3


NUMERIC = frozenset({Kind.WHOLE, Kind.MEASURE})


def kinds_of(rows: list[Row]) -> list[list[Kind]]:
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    numbers = read_numbers(cells).values
    kinds = np.select(
        [is_gap(cells).to_numpy(zero_copy_only=False), numbers == np.floor(numbers)],
        [Kind.GAP, Kind.WHOLE],
        np.where(~np.isnan(numbers) | read_dates(cells).found, Kind.MEASURE, Kind.WORD),
    ).tolist()
    return [kinds[start:end] for start, end in pairwise(np.cumsum([0, *map(len, rows)]).tolist())]


def _with_codes_as_numbers(rows: list[Row], kinds: list[list[Kind]]) -> list[list[Kind]]:
    """Beside numbers as long as it, such as 71053, a code such as 85123A is one of them and no column's name."""
    lengths = {len(cell) for row in rows for cell in row if cell and cell.isdigit()}

    def is_code(cell: str) -> bool:
        return bool(_LONG_CODE.fullmatch(cell)) and sum(map(str.isdigit, cell)) in lengths

    return [
        [Kind.WHOLE if kind == Kind.WORD and is_code(cell or "") else kind for cell, kind in zip(row, own, strict=True)]
        for row, own in zip(rows, kinds, strict=True)
    ]


class Sample:
    """Lines are known by their position. None is empty: an empty line shows as a jump in the line numbers."""

    def __init__(self, lines: Lines) -> None:
        self.most_filled = int(lines.filled().max())
        lines = lines[: max(min(int(np.searchsorted(lines.offsets, _CELLS)), _LINES), 12)]
        lines = Lines(pc.list_slice(lines.lists, 0, WIDEST), lines.numbers)
        self.rows = lines.rows()
        self.kinds = _with_codes_as_numbers(self.rows, kinds_of(self.rows))
        self.fills: list[int] = lines.filled().tolist()
        """How many cells of each line hold something."""
        self.usual_fill = median(self.fills[len(self.fills) // 3 :])
        self.before_blank = [*lines.before_blank(), False]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def typed(self) -> frozenset[int]:
        """The columns that are mostly numbers or dates."""
        full = [kinds for kinds, fill in zip(self.kinds, self.fills, strict=True) if fill > 1 or self.usual_fill < 2]
        balance: Counter[int] = Counter()
        for kinds in full[1:] or full:
            for position, kind in enumerate(kinds):
                # Numbers weigh more, since the words may be those of a header or a footer.
                balance[position] += 3 if kind in NUMERIC else -2 if kind == Kind.WORD else 0
        return frozenset(position for position, weight in balance.items() if weight > 0)

    @cached_property
    def places(self) -> Counter[tuple[str | None, int]]:
        """How often each value stands in each column. A header that is repeated, as in joined exports, counts once."""
        first = self.rows[0]
        others = [row for row in self.rows if row != first]
        apart = set(filter(None, first)).isdisjoint(cell for row in others for cell in row)
        apart = apart and self.rows[1:2] != [first]
        rows = [first, *others] if apart and len(first) > 1 and len(others) > 0.9 * len(self) else self.rows
        return Counter((cell, position) for row in rows for position, cell in enumerate(row) if cell)

    @cached_property
    def counts(self) -> Counter[str | None]:
        counts: Counter[str | None] = Counter()
        for (cell, _), count in self.places.items():
            counts[cell] += count
        return counts

    @cached_property
    def repeating(self) -> int:
        """How many lines hold a value twice."""
        return sum(len(self.values(at)) < fill for at, fill in enumerate(self.fills))

    @cached_property
    def shares_values(self) -> bool:
        """Whether values move between columns but rarely repeat within a line, as the items of baskets do."""
        moving = sum(count for (cell, _), count in self.places.items() if count < self.counts[cell])
        recurring = sum(count for count in self.counts.values() if count > 1)
        return moving > max(recurring / 4, self.counts.total() / 10) and self.repeating <= len(self) / 2

    @cached_property
    def has_categories(self) -> bool:
        """Whether some column has values that come again and again, and stand in no other column."""
        own: dict[int, list[int]] = {}
        for (_, position), count in self.places.items():
            own.setdefault(position, []).append(count)
        shared = {position for (cell, position), count in self.places.items() if count < self.counts[cell]}
        recurring = ([count for count in own[position] if count > 1] for position in own.keys() - shared)
        return any(len(counts) > 1 and 2 * sum(counts) > len(self) for counts in recurring)

    def values(self, at: int) -> Counter[str]:
        return Counter(filter(None, self.rows[at]))

    def recurs(self, at: int) -> bool:
        """Whether any of a line's values is in another line too."""
        return any(self.counts[cell] > count for cell, count in self.values(at).items())

    def has_numbers(self, at: int) -> bool:
        return not NUMERIC.isdisjoint(self.kinds[at])

    def has_words(self, at: int) -> bool:
        return Kind.WORD in self.kinds[at]

    def misfits(self, at: int) -> int:
        """A line's words in columns of numbers or dates. Beside numbers, a remark that comes again is none."""
        only_words = self.fills[at] > 1 and set(self.kinds[at]) == {Kind.WORD}
        return sum(
            kind == Kind.WORD and position in self.typed and (only_words or self.places[cell, position] <= 1)
            for position, (cell, kind) in enumerate(zip(self.rows[at], self.kinds[at], strict=True))
        )
