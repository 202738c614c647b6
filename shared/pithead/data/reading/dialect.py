"""Finds a text file's separator and quote, by trying each on its first lines."""

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from pithead.data.cells import is_gap, matches, read_numbers
from pithead.data.reading.lines import Dialect, Lines, split_text, unwrapped
from pithead.data.reading.options import NONE, WHITESPACE, Limits, ReadOptions
from pithead.data.reading.receipt import Receipt, brief
from pithead.data.reading.text import Text
from pithead.errors import InputError

_DELIMITERS = ("tab", ";", ",", "|")
_SAMPLE_LINES = 300
_SAMPLE_CHARACTERS = 2**16
_COMMENT = re.compile(r"#[ #!]|#$|% |%$|//|```|@[A-Z_]+(=|$)|\"?sep=.\"?$")


def find_dialect(text: Text, name: str, options: ReadOptions, receipt: Receipt) -> Dialect:
    """Also takes the comments off the top of the text."""
    comments = _take_comments(text) if options.skip_lines is None else []
    sample = text.peek()[:_SAMPLE_CHARACTERS].rpartition("\n")[0] or text.peek()[:_SAMPLE_CHARACTERS]
    sample = "\n".join(sample.split("\n")[:_SAMPLE_LINES])
    declared = next((found[1] for line in comments if (found := re.match(r'"?sep=([^"\' ])', line))), None)
    wrapped = options.delimiter != NONE and options.quote != NONE and _is_wrapped(sample, options)
    sample = unwrapped(sample) if wrapped else sample
    quote = options.quote or _quote(sample)
    delimiter = options.delimiter or {"\t": "tab"}.get(declared or "", declared)
    dialect = Dialect(delimiter or _delimiter(sample, quote, name, options), quote, wrapped=wrapped)
    dialect = _with_sound_quotes(text.peek(), dialect, options)
    if comments and not declared and (header := _commented_header(comments[-1], sample, dialect)):
        comments.pop()
        text.unread(header + "\n")
    shown = [f"line {number}: {brief(line)}" for number, line in enumerate(comments, 1) if line.strip()]
    receipt.add("Comments above the data were left out", len(shown), examples=shown)
    return dialect


def _take_comments(text: Text) -> list[str]:
    comments: list[str] = []
    while block := text.block():
        lines = block.split("\n")
        count = next((at for at, line in enumerate(lines[:-1]) if not _COMMENT.match(line)), len(lines) - 1)
        comments += [line[:_SAMPLE_CHARACTERS] for line in lines[:count]]
        text.unread("\n".join(lines[count:]))
        if count < len(lines) - 1:
            break
        if len(comments) > 10**6:
            raise InputError(
                "The file starts with over a million comments. Give the lines to skip (skip_lines).", "skip_lines"
            )
    return comments


def _commented_header(comment: str, sample: str, dialect: Dialect) -> str | None:
    """NumPy writes its header as `# x y`, and `# of items` and `% sold` are fair names for columns."""
    names = re.sub(r"^# (?!of )", "", comment)
    lines = _split(f"{names}\n{sample}", dialect)[0]
    if not comment.startswith(("# ", "% ")) or len(lines) < 2 or not 1 < lines.widths[0] == lines.widths[1]:
        return None
    return names if _is_number(lines[1:2].cells).any() else None


def _split(sample: str, dialect: Dialect) -> tuple[Lines, int]:
    """The lines that hold something, and how many have stray quotes."""
    receipt = Receipt()
    lines = next(split_text(Text(io.StringIO(sample + "\n"), "utf-8", Limits(line_characters=2**30)), dialect, receipt))
    return lines[lines.filled() > 0], sum(note.count for note in receipt.notes)


def _is_number(cells: pa.Array) -> np.ndarray:
    return ~np.isnan(read_numbers(cells).values)


def _is_wrapped(sample: str, options: ReadOptions) -> bool:
    lines = pa.array(sample.split("\n"))
    if not matches(lines, r'^("([^"]|"")*"|[^,;\t"]*)$').all():
        return False
    inner = pa.array(unwrapped(sample).split("\n"))
    several = matches(inner, r"[,;\t]") & ~_is_number(inner)
    # In a column of names such as "Lee, Ann", the header has no separator and does not come again.
    first, *rest = re.split(r"\s*[,;\t\n]\s*", unwrapped(sample))
    headed = not (several[0] or first in rest or options.layout == "baskets")
    return bool(several.mean() > 0.3 and not headed and not _is_prose(inner))


def _quote(sample: str) -> str:
    single, double = (len(re.findall(rf"(?m)(?:^|[,;\t| ]){q}[^{q}\n]*{q}(?=[,;\t|]|$)", sample)) for q in "'\"")
    return "'" if single > max(double, sample.count("\n") / 2) else '"'


def _with_sound_quotes(block: str, dialect: Dialect, options: ReadOptions) -> Dialect:
    if dialect.quote == NONE or dialect.quote not in block:
        return dialect
    sample = block[: 8 * _SAMPLE_CHARACTERS].rpartition("\n")[0]
    strays = _split(sample, dialect)[1]
    escaped = replace(dialect, backslash=True)
    if strays and f"\\{dialect.quote}" in sample and _split(sample, escaped)[1] < strays:
        return escaped
    # Tab-separated text is often written with no quoting at all.
    opening = len(re.findall(f"(?m)(?:^|\t){dialect.quote}", sample))
    if options.quote is None and dialect.delimiter in ("tab", NONE) and 20 * strays > opening:
        return replace(dialect, quote=NONE)
    return dialect


def _is_one_column(sample: str, quote: str, options: ReadOptions) -> bool:
    """Whether the commas in it are those of sentences, or of numbers such as 1,5 below a single name."""
    lines = _split(sample, Dialect(NONE, NONE))[0].cells
    first, rest = lines[:1], lines[1:]
    if not len(rest) or options.layout == "baskets":
        return False
    if (_is_number(rest) | is_gap(rest).to_numpy(zero_copy_only=False)).all():
        words = _split(sample, Dialect(WHITESPACE, quote))[0].widths
        return bool(matches(first, r"^[^\d,;\t| ][^,;\t|]*$")[0] and (words[0] == 1 or (words != words[0]).any()))
    separated = matches(lines, r"[,;|]\S|\t").mean() > 0.2 or (matches(first, "[,;]")[0] and not _is_prose(first))
    return _is_prose(rest) and not separated


def _delimiter(sample: str, quote: str, name: str, options: ReadOptions) -> str:
    if _is_one_column(sample, quote, options):
        return NONE
    tried = {delimiter: _split(sample, Dialect(delimiter, quote))[0] for delimiter in (*_DELIMITERS, WHITESPACE)}
    tried = {delimiter: lines for delimiter, lines in tried.items() if (lines.widths > 1).any()}
    words_tried = tried.pop(WHITESPACE, None)
    marked = any(np.mean(lines.widths > 1) > 0.2 for lines in tried.values())
    scores = {delimiter: _score(lines) for delimiter, lines in tried.items()}
    if words_tried and _is_spaced(words_tried, marked, sample.startswith(quote), name, options):
        # Whitespace splits titles too, and whatever tabs split, so against tabs it must win clearly.
        scores[WHITESPACE] = _score(words_tried) - 0.5 * ("tab" in tried)
    return max(scores, key=scores.__getitem__, default=",")


def _score(lines: Lines) -> float:
    """High if most lines are split, into equally many cells, that hold no sign of another separator."""
    split = lines.widths[lines.widths > 1]
    cells = lines.cells.drop_null()
    leftovers = matches(cells, r'[\t|]|[;,](\S|$)|^"|"$|^[-\d.]+( +[-\d.]+)+$') & ~_is_number(cells)
    leftovers |= matches(cells, r"^\d+( \d+)+$")
    return float((np.bincount(split).max() + len(split)) / len(lines) - 2 * leftovers.mean())


def _is_prose(lines: pa.Array) -> bool:
    return bool(len(lines) and matches(lines, r"\pL \pL.* .*[.!?]\"?$|(\pL\pL+,? ){5}.*[.!?']").mean() > 0.5)


def _is_spaced(words: Lines, marked: bool, quoted: bool, name: str, options: ReadOptions) -> bool:
    """Whether spaces separate cells, rather than the words of one cell. `marked`: if another separator occurs."""
    cells = words.cells.drop_null()
    if (_is_number(cells) | matches(cells, r"^\d{3,}[A-Z]$")).mean() > 0.6:
        return True
    if marked or len(words) < 2 or matches(cells, r"\pL[,!?]$").mean() > 0.02:
        return False
    if options.layout in ("baskets", "sequences") and PurePath(name).suffix.lower() in (".dat", ".txt"):
        return True
    rows = words.rows()
    width = int(words.widths[-1])
    if width > 1 and np.mean(words.widths[1:] == width) > 0.9 and words.widths[0] in (width, width - quoted):
        measured = any(_is_number(words[1:].column(position)).mean() > 0.9 for position in range(min(width, 20)))
        if measured or width > 2 or not name.lower().endswith(".csv"):
            return True
    # Items meet in many combinations; the words of a name keep together, under a header that does not recur.
    company = Counter(word for row in set(map(tuple, rows)) for word in set(row))
    headed = options.layout != "baskets" and all(company[word] == 1 for word in rows[0])
    return not headed and 2 * sum(count > 1 for count in company.values()) >= len(company)
