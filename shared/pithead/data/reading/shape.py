"""Finds, in a file's first lines, its layout, its header, and where its data starts."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median, mode

import numpy as np
import pyarrow as pa

from pithead.data.cells import is_gap, read_numbers
from pithead.data.dataset import Layout
from pithead.data.dates import read_dates
from pithead.data.reading.lines import Lines, Row
from pithead.data.reading.options import ReadOptions

_SAMPLE_LINES = 2_000
_SAMPLE_CELLS = 50_000
_TOP = 50
"""How far down a header is looked for."""

GAP, WHOLE, MEASURE, WORD = range(4)


def kinds_of(rows: list[Row]) -> list[list[int]]:
    """Each cell as a gap, a whole number, another number or a date, or words."""
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    numbers = read_numbers(cells).values
    kinds = np.select(
        [is_gap(cells).to_numpy(zero_copy_only=False), numbers == np.floor(numbers)],
        [GAP, WHOLE],
        np.where(~np.isnan(numbers) | read_dates(cells).found, MEASURE, WORD),
    ).tolist()
    ends = np.cumsum([0, *map(len, rows)]).tolist()
    return [kinds[start:end] for start, end in pairwise(ends)]


@dataclass(frozen=True)
class Shape:
    layout: Layout
    start: int = 0
    """How many lines stand above the data, a header included."""
    header: int | None = None
    """Which of them is the header."""
    width: int = 0
    typed: frozenset[int] = frozenset()
    """The columns that hold numbers or dates."""


def find_shape(lines: Lines, options: ReadOptions) -> Shape:
    """`lines` holds no empty line; one shows as a jump in their numbers."""
    sample = _Sample(lines[: max(min(int(np.searchsorted(lines.offsets, _SAMPLE_CELLS)), _SAMPLE_LINES), 12)])
    if options.layout == "sequences" or (options.layout is None and sample.is_spmf):
        return Shape("sequences")
    header, start = sample.top() if options.skip_lines is None else sample.top_at(0)
    if options.layout == "baskets" or (options.layout is None and sample.is_baskets(header, start, options.header)):
        titles = sample.basket_titles if options.skip_lines is None else 0
        named = sample.names_items(titles) if options.header is None else options.header
        return Shape("baskets", titles + named, titles if named else None)
    if options.header is not None:
        first = start if header is None else header
        header, start = (first, max(start, first + 1)) if options.header else (None, first)
    body = sample.rows[start:] or sample.rows[-1:]
    width = mode(map(len, body))
    if header is not None:
        named_width = len(sample.rows[header])
        # Rows may run one past the header: R writes no name above its row names.
        unnamed = width == named_width + 1 and all(len(row) == width and row[-1] for row in body[:_TOP])
        width = named_width + unnamed
    return Shape("table", start, header, width, sample.typed)


class _Sample:
    def __init__(self, lines: Lines) -> None:
        self.rows = lines.rows()
        self.kinds = kinds_of(self.rows)
        self.fills: list[int] = lines.filled().tolist()
        self.usual_fill = median(self.fills[len(self.fills) // 3 :])
        self.before_blank = [
            after - number > 1 + sum(cell.count("\n") for cell in row if cell)
            for row, (number, after) in zip(self.rows, pairwise(lines.numbers.tolist()), strict=False)
        ] + [False]
        if sum(self.before_blank) > max(len(self.rows) / 2, 3):
            self.before_blank = [False] * len(self.rows)

    @cached_property
    def typed(self) -> frozenset[int]:
        """Columns that are mostly numbers or dates."""
        full = [kinds for kinds, fill in zip(self.kinds, self.fills, strict=True) if fill > 1 or self.usual_fill < 2]
        balance: Counter[int] = Counter()
        for kinds in full[1:] or full:
            for position, kind in enumerate(kinds):
                if kind != GAP:
                    balance[position] += -2 if kind == WORD else 3
        return frozenset(position for position, weight in balance.items() if weight > 0)

    @cached_property
    def places(self) -> Counter[tuple[str, int]]:
        """How often each value stands in each column, not counting repeats of a header."""
        rows = self.rows[:1] + [row for row in self.rows[1:] if row != self.rows[0] or not self.first_is_apart]
        return Counter((cell, position) for row in rows for position, cell in enumerate(row) if cell)

    @cached_property
    def first_is_apart(self) -> bool:
        """Whether the first row comes again only rarely, and only whole, as when exports are joined."""
        first = self.rows[0]
        others = [row for row in self.rows if row != first]
        rare = len(others) > 0.9 * len(self.rows)
        return rare and len(first) > 1 and set(filter(None, first)).isdisjoint(cell for row in others for cell in row)

    @cached_property
    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for (cell, _), count in self.places.items():
            counts[cell] += count
        return counts

    def recurs(self, at: int) -> bool:
        own = Counter(filter(None, self.rows[at]))
        return any(self.counts[cell] > count for cell, count in own.items())

    # Tables

    def top(self) -> tuple[int | None, int]:
        """The header's line, if there is one, and the first line of data."""
        first = self.past_details()
        if not self.typed:
            while first < min(_TOP, len(self.rows) - 1) and self.is_title(first):
                first += 1
            return self.top_at(first)
        last = min(first + _TOP, len(self.rows))
        data = next((at for at in range(first, last) if self.is_data(at)), None)
        if data is None:
            return self.top_at(first)
        named = [at for at in range(first, data) if self.misfits(at) and self.is_full(at)]
        if not named:
            while first < data and self.fills[first] <= 2 and (self.misfits(first) or self.is_title(first)):
                first += 1
            return self.top_at(first)
        header = max(named, key=self.header_rank)
        return header, header + 1 + (header + 1 < data and self.is_units(header + 1))

    def top_at(self, at: int) -> tuple[int | None, int]:
        return (at, at + 1) if self.is_header(at) else (None, at)

    def past_details(self) -> int:
        """Skips lines of `name, value` that stand apart above a header."""
        first = 0
        for at in range(min(_TOP // 2, len(self.rows) - 2)):
            if self.fills[at] > 2:
                break
            below = at + 1
            if self.before_blank[at] and self.is_full(below) and not self.recurs(below):
                worded = set(self.kinds[below]) <= {GAP, WORD}
                wider = self.fills[below] > max(self.fills[:below])
                first = below if worded and (self.misfits(below) or wider) else first
        return first

    def misfits(self, at: int) -> int:
        """Words in columns of numbers or dates, other than those that the column holds again."""
        return sum(
            kind == WORD and position in self.typed and (self.places[cell or "", position] <= 1 or self.is_named(at))
            for position, (cell, kind) in enumerate(zip(self.rows[at], self.kinds[at], strict=True))
        )

    def is_named(self, at: int) -> bool:
        return self.fills[at] > 1 and all(kind == WORD for kind in self.kinds[at])

    def is_full(self, at: int) -> bool:
        return 2 * self.fills[at] > self.usual_fill or (self.fills[at] == 1 and self.rows[at][0] is None)

    def is_title(self, at: int) -> bool:
        sparse = self.fills[at] == 1 < self.usual_fill or 2 * len(set(filter(None, self.rows[at]))) < self.usual_fill
        return sparse and WORD in self.kinds[at] and not self.recurs(at) and not self.is_header_below_none(at)

    def is_header_below_none(self, at: int) -> bool:
        return self.fills[at] >= self.usual_fill and self.recurs(min(at + 1, len(self.rows) - 1))

    def is_data(self, at: int) -> bool:
        labelled = (self.rows[at][0] or "").endswith(":")
        measured = any(kind in (WHOLE, MEASURE) for kind in self.kinds[at])
        return measured and self.is_full(at) and not labelled and not self.misfits(at)

    def header_rank(self, at: int) -> tuple[int, bool, bool]:
        words = {cell or "" for cell, kind in zip(self.rows[at], self.kinds[at], strict=True) if kind == WORD}
        return len(words), not self.before_blank[at], not any(":" in word for word in words)

    def is_units(self, at: int) -> bool:
        cells = [(position, cell) for position, cell in enumerate(self.rows[at]) if cell]
        if {WHOLE, MEASURE} & set(self.kinds[at]) or not self.misfits(at) or len(self.rows[at]) < 2:
            return False
        return self.misfits(at) > 1 or all(position in self.typed or cell[0] in "([-" for position, cell in cells)

    def is_header(self, at: int) -> bool:
        row, kinds, below = self.rows[at], self.kinds[at], self.rows[at + 1 :]
        if self.misfits(at):
            return True
        if WHOLE in kinds or MEASURE in kinds:
            return self.is_counting(at)
        if WORD not in kinds:
            return False
        if self.typed and not self.recurs(at):
            return True
        if self.shares_values:
            return not self.recurs(at)
        # A name does not come again in a column whose values do.
        distinct = Counter(position for _, position in self.places)
        telling = [(cell, at) for at, cell in enumerate(row) if cell and 2 * distinct[at] <= len(below)]
        again = sum(self.places[place] > 1 for place in telling)
        return 2 * again < len(telling) if telling else not self.recurs(at)

    def is_counting(self, at: int) -> bool:
        """Whether a row of numbers names columns: years or dates in a row, or pandas' 0, 1, 2."""

        def numbers(at: int) -> list[str]:
            return [cell or "" for cell, kind in zip(self.rows[at], self.kinds[at], strict=True) if kind % WORD]

        own, below = numbers(at), range(at + 1, min(at + _TOP, len(self.rows)))
        if len(own) < 2 or not below:
            return False
        dated = re.compile(r"(19|20)\d\d(-\d\d){0,2}|\d\d?[/.]\d\d?[/.]\d{2,4}")
        if all(map(dated.fullmatch, own)) and len(set(own)) == len(own):
            return not any(all(map(dated.fullmatch, numbers(other)[:2])) for other in below if numbers(other))
        counting = own == [str(count) for count in range(len(own))]
        return counting and len(below) >= 5 and all(MEASURE in self.kinds[other] for other in below)

    # Baskets

    @cached_property
    def is_spmf(self) -> bool:
        closed = sum(row[-2:] == ["-1", "-2"] for row in self.rows)
        return closed > 0.8 * len(self.rows)

    @cached_property
    def shares_values(self) -> bool:
        """Whether values move between columns but rarely repeat within a line, as items in baskets do."""
        moving = sum(count for (cell, _), count in self.places.items() if count < self.counts[cell])
        repeating = sum(len(set(filter(None, row))) < fill for row, fill in zip(self.rows, self.fills, strict=True))
        return moving > 0.25 * self.counts.total() and repeating <= 0.5 * len(self.rows)

    @cached_property
    def basket_titles(self) -> int:
        """Any line may be a basket, so a title must stand apart and hold nothing that comes again."""
        titles = 0
        for at in range(min(10, len(self.rows) - 5)):
            if self.recurs(at) or self.fills[at] > 2 or WORD not in self.kinds[at]:
                break
            titles = at + 1 if self.before_blank[at] else titles
        return titles

    def names_items(self, at: int) -> bool:
        """Whether a line is a header such as `item 1, item 2`."""
        names = [cell.lower() for cell in self.rows[at] if cell]
        if self.recurs(at) or len(self.rows) < 2:
            return False
        if names in (["items"], ["basket"], ["products"]):
            return True
        numbered = all(re.fullmatch(r"(item|product|article|col|column|unnamed:|v)?[ _]?\d+", name) for name in names)
        steps = {int(re.sub(r"\D", "", name)[:9]) - count for count, name in enumerate(names)} if numbered else set()
        worded = WORD in self.kinds[at] or WORD in self.kinds[min(at + 1, len(self.rows) - 1)]
        return steps in ({0}, {1}) and worded and len(names) >= max(2, *self.fills)

    def is_baskets(self, header: int | None, start: int, header_given: bool | None) -> bool:
        kinds = Counter(kind for kinds in self.kinds for kind in kinds)
        body, fills = self.rows[start:], self.fills[start:]
        packed = all(all(row[:fill]) for row, fill in zip(body, fills, strict=True))
        if not body or kinds[MEASURE] > 0.1 * kinds.total():
            return False
        uneven = len(set(fills)) > 1
        if self.names_items(self.basket_titles):
            return packed and uneven and self.shares_values
        if header_given:
            return False
        widths = Counter(map(len, body))
        usual, regular = widths.most_common(1)[0]
        if header is not None:
            covered = sum(fill <= len(self.rows[header]) for fill in fills) >= 0.9 * len(body)
            sure = self.misfits(header) or len(body) >= 20 or not self.shares_values
            if (covered and sure) or (regular >= 0.9 * len(body) and usual == len(self.rows[header]) + 1 > 2):
                return False
        if not self.typed and start > self.basket_titles + (header is not None):
            uneven = uneven or header is None
        if regular < 0.8 * len(body) or (header is not None and usual != len(self.rows[header])):
            return True
        mixed = 0 < len(self.typed & set(range(usual))) < usual
        longer = header is None and max(fills) > usual and not mixed and len(self.counts) < self.counts.total() / 2
        return longer or (packed and uneven and self.shares_values)
