"""Decides from a file's first lines whether it holds a table, baskets or sequences, and where the data starts."""

import re

import numpy as np

from pithead.data.cells import matches
from pithead.data.dataset import Layout
from pithead.data.reading.header import counts_up, find_top, top_at
from pithead.data.reading.lines import Lines
from pithead.data.reading.options import ReadOptions
from pithead.data.reading.sample import LineSample
from pithead.engine.codec import record

_FEW = 0.1
"""A share of lines or cells that may be strays."""
_REPEATING = 0.25
"""Baskets hold an item twice in a smaller share of lines."""
_BASKET_ID = re.compile(r"t?id|(transaction|trans|basket|order|invoice|receipt|customer)[ _]?(id|no|number)?", re.I)
_ITEM_COLUMN = re.compile(r"(item|product|article|col|column|unnamed:|v|x)?[ _.]?")


@record
class FileShape:
    layout: Layout
    start: int = 0
    """How many lines stand above the data, a header included."""
    header: int | None = None
    """Which of them is the header."""
    width: int = 0
    typed: frozenset[int] = frozenset()
    """The columns that hold numbers or dates."""
    labelled: bool = False
    """Whether each basket starts with its id."""
    header_in_doubt: bool = False
    padding: str | None = None
    """What fills out short baskets, and is no item."""


def find_shape(lines: Lines, options: ReadOptions) -> FileShape:
    sample = LineSample(lines)
    if options.layout == "sequences" or (options.layout is None and _is_sequences(sample)):
        return FileShape("sequences")
    header, start = find_top(sample) if options.skip_lines is None else top_at(sample, 0)
    if options.header is False and header is not None:
        start, header = header, None
    titles = _basket_titles(sample) if options.skip_lines is None and options.layout is None else 0
    named = _names_items(sample, titles)
    if options.layout == "baskets" or (options.layout is None and _is_baskets(sample, header, start, named, options)):
        labelled = options.header is not False and _labels_baskets(sample, titles, named)
        named = (named or labelled) if options.header is None else options.header
        return FileShape(
            "baskets", titles + named, titles if named else None, labelled=labelled, padding=sample.padding
        )
    if options.header and header is None:
        header, start = start, start + 1
    if header is None:
        return FileShape("table", start, None, int(np.bincount(sample.widths[start:]).argmax()), sample.typed)
    width = int(sample.widths[header]) + _has_row_names(sample, header, start)
    in_doubt = options.header is None and _may_be_basket(sample, header)
    return FileShape("table", start, header, width, sample.typed, header_in_doubt=in_doubt)


def _is_sequences(sample: LineSample) -> bool:
    return bool(sample.holds("-1").any() and matches(sample.last_cells(), "^-2$").mean() > 0.8)


def _are_ids(sample: LineSample, start: int) -> bool:
    """Whether each line starts with a value of its own."""
    ids = sample.column(0, start)
    return len(ids.unique()) == len(ids) and not ids.null_count


def _has_row_names(sample: LineSample, header: int, start: int) -> bool:
    """R writes no name above its row names. A separator that ends each line is another matter."""
    names = sample.widths[header]
    if start == len(sample) or np.mean(sample.widths[start:] == names + 1) < 0.9:
        return False
    gaps = sample.column(names, start).null_count
    return not gaps or (gaps < len(sample) - start and _are_ids(sample, start))


def _may_be_basket(sample: LineSample, header: int) -> bool:
    """Whether nothing below a header shows columns: no amounts, no value twice in a row, no column of categories."""
    amounts = sample.holds("0").any() or sample.measures[header + 1 :].any()
    named = sample.misfits[header] > sample.fitting[header]
    if named or amounts or sample.repeating > _REPEATING or not sample.packed[header + 1 :].all():
        return False
    return bool(sample.recurring[header] or sample.fills[header] == 1 or not sample.has_categories)


def _basket_titles(sample: LineSample) -> int:
    """Any line may be a basket, so a title must stand apart and hold nothing that comes again."""
    titles = 0
    for at in range(min(10, len(sample) - 5)):
        if sample.recurring[at] or sample.fills[at] > 2 or not sample.words[at]:
            break
        titles = at + 1 if sample.before_blank[at] else titles
    return titles


def _names_items(sample: LineSample, at: int) -> bool:
    """Whether a line is a header above baskets, such as `item 1, item 2`, or R's `V1, V2`."""
    if sample.recurring[at] or at + 1 == len(sample):
        return False
    # Beside ids, such baskets can stay a table, unless their padding would pass for a value.
    ids = bool(sample.padding) and _are_ids(sample, at + 1)
    names = [name.lower() for name in sample.cells(at)[ids and _names_ids(sample, at) :]]
    if names in (["items"], ["basket"], ["products"]):
        return True
    stem = "".join(names[:1]).rstrip("0123456789")
    if not _ITEM_COLUMN.fullmatch(stem) or not counts_up(names, stem) or len(names) < max(2, sample.fills.max() - ids):
        return False
    if stem:
        return not any(re.fullmatch(rf"{stem}\d+", item.lower()) for item in sample.cells(at + 1))
    return bool(sample.words[at + 1])


def _labels_baskets(sample: LineSample, at: int, named: bool) -> bool:
    """Whether a line is a header such as `TID, items`, above lines that each start with an id of their own."""
    unnamed = named and sample.fills[at] < sample.fills.max() and bool(sample.padding)
    return bool(unnamed or _names_ids(sample, at)) and len(sample) > at + 2 and _are_ids(sample, at + 1)


def _names_ids(sample: LineSample, at: int) -> bool:
    return not sample.recurring[at] and bool(_BASKET_ID.fullmatch(sample.row(at)[0] or ""))


def _is_baskets(sample: LineSample, header: int | None, start: int, named: bool, options: ReadOptions) -> bool:
    widths, fills = sample.widths[start:], sample.fills[start:]
    if not len(fills) or sample.measures.sum() > _FEW * sample.fills.sum():
        return False
    packed = sample.packed[start:].all()
    itemlike = packed and sample.shares_values
    if named or options.header:
        itemlike |= packed and bool(sample.padding) and not (sample.typed or sample.has_categories)
        # A table of whole numbers may well have gaps in its last column.
        return bool(named and itemlike and len(set(fills)) > (1 if sample.words[start:].any() else 2))
    if header is not None:
        names = sample.widths[header]
        above_numbers = sample.misfits[header] and not sample.numbers[header] and not sample.recurring[header]
        # A first basket of rare items looks just like a header.
        padded = itemlike and np.mean(fills < fills.max()) > _FEW
        ragged = packed and not sample.typed and np.mean(widths < names) > 0.5
        worded = not above_numbers and not _names_ids(sample, header) and sample.repeating <= _REPEATING
        row_names = names > 1 and not itemlike and _has_row_names(sample, header, start) and _are_ids(sample, start)
        overrun = np.mean(fills > names) > _FEW and not row_names
        # Above numbers, lines that overrun the header are broken ones, unless all they hold is items.
        return bool((worded and (padded or ragged)) or (overrun and (itemlike or not above_numbers)))
    usual, titles = np.bincount(widths).argmax(), _basket_titles(sample)
    mixed = 0 < len(sample.typed & set(range(usual))) < usual
    longer = sample.most_filled > usual and not mixed and 2 * len(sample.values) < sample.fills.sum()
    uneven = np.ptp(fills if sample.typed else sample.fills[titles:])
    # With no header below it, a short first line is no likelier a title than a basket.
    short_first = (
        start > titles and packed and not sample.repeating and (not sample.typed or np.mean(fills == 1) > _FEW)
    )
    return bool(np.mean(widths == usual) < 0.8 or longer or (itemlike and uneven) or short_first)
