"""Numbers and gaps from the text of cells."""

import unicodedata
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import DecimalMark
from pithead.engine.arrays import Bools, Floats, Ints

_GAP_WORDS = (
    *("NA", "N/A", "N.A.", "NaN", "NaT", "<NA>", "NULL", "(null)", "None", "nil", "missing", "unknown", "k.A."),
    *("?", "-", "--", "–", "—", ".", "..", "...", "\\N", "", "Inf", "-Inf", "+Inf", "Infinity", "-Infinity"),
    *("0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000"),
    *("#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡VALOR!", "#¡DIV/0!"),
)
_GAPS = pa.array(
    [None, *sorted({case(word) for word in _GAP_WORDS for case in (str, str.lower, str.upper, str.capitalize)})]
)

_CURRENCY = (
    r"(?:(?:US|CA|AU|NZ|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|元|円)"
)
_BEFORE = rf"^[-+(]? ?(?:{_CURRENCY} ?[-+(]? ?|%)?"
_AFTER = rf"\)? ?(?:{_CURRENCY}|%)?[-)]?$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
DOUBTFUL_POINT = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_DRESSED = rf"{_BEFORE}[.,]?\d([\d.,' ]*\d)?([eE][-+]?\d+)?{_AFTER}"
_WITH_POINT = r"^(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?([eE][-+]?\d+)?$"
_WITH_COMMA = r"^(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?([eE][-+]?\d+)?$"


class Style(IntEnum):
    """What a number shows of its file's decimal mark."""

    NEITHER = 0
    POINT = 1
    COMMA = 2
    DOUBTFUL_POINT = 3
    """`1.234`"""
    DOUBTFUL_COMMA = 4
    """`1,234`"""


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN for what is no number. A doubtful mark is taken as decimal."""
    styles: Ints
    plain: Bools
    """Whether a cell is written as programs write numbers."""

    def settled(self, decimal: DecimalMark | None) -> Floats:
        thousands = self.styles == (Style.DOUBTFUL_POINT if decimal == "," else Style.DOUBTFUL_COMMA)
        values = self.values.copy()
        values[thousands] = np.round(values[thousands] * 1000) if decimal else np.nan
        return values


def parse_numbers(text: pa.Array, decimal: DecimalMark | None = None) -> Floats:
    """NaN where a cell is a gap or no number. Currency and percent signs are dropped: `12%` is 12."""
    return read_numbers(text).settled(decimal)


def read_numbers(text: pa.Array) -> Numbers:
    values = cast_whole(text, pa.float64())
    if values is not None:
        return _plain_numbers(text, values)
    encoded = text.fill_null("").dictionary_encode()
    distinct, at = _any_numbers(encoded.dictionary), encoded.indices.to_numpy()
    return Numbers(distinct.values[at], distinct.styles[at], distinct.plain[at])


def cast_whole(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The quick way, for a column that a program wrote: None unless Arrow can read every cell."""
    try:
        # Arrow is slow to fail, so a few cells go first.
        text[:100].cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _plain_numbers(text: pa.Array, cast: pa.Array) -> Numbers:
    values = cast.to_numpy(zero_copy_only=False)
    finite = np.isfinite(values)
    point = pc.find_substring(text, ".").fill_null(-1).to_numpy()
    styles = np.where(finite & (point >= 0), Style.POINT, Style.NEITHER).astype(np.int8)
    three_places = np.flatnonzero((point > 0) & (pc.binary_length(text).fill_null(0).to_numpy() - point == 4))
    styles[three_places[matches(text.take(three_places), DOUBTFUL_POINT)]] = Style.DOUBTFUL_POINT
    return Numbers(np.where(finite, values, np.nan), styles, finite)


def _any_numbers(text: pa.Array) -> Numbers:
    text = pc.utf8_trim_whitespace(text)
    plain_text = pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None)
    numbers = _plain_numbers(plain_text, plain_text.cast(pa.float64()))
    rest = np.flatnonzero(~numbers.plain)
    text = narrow(text.take(rest))
    # Accountants write a dash for nothing: `$ -` is 0, and `5,-` is 5.
    text = pc.replace_substring_regex(text, rf"^({_CURRENCY}) *-$|^- *({_CURRENCY})$", r"\1\2 0")
    text = pc.replace_substring_regex(text, rf"(\d[.,])--?( ?{_CURRENCY})?$", r"\100\2")
    dressed = matches(text, _DRESSED)
    numbers.values[rest[dressed]], numbers.styles[rest[dressed]] = _dressed_numbers(text.filter(dressed))
    return numbers


def _dressed_numbers(text: pa.Array) -> tuple[Floats, Ints]:
    """Numbers as people write them: `(1,234.50)`, `1.234,5 €`, `12 %`, `5-`."""
    digits = pc.replace_substring_regex(text, f"{_BEFORE}|{_AFTER}", "")
    point, comma = matches(digits, _WITH_POINT), matches(digits, _WITH_COMMA)
    # Whoever writes $1,234 or £1,234 means thousands.
    comma &= ~(point & matches(text, r"^[-(]?[$£¥][-(]?\d+,"))
    doubtful_point, doubtful_comma = (point & comma & matches(digits, mark) for mark in (r"\.", ","))
    by_point = pc.replace_substring_regex(digits, "[, ']", "")
    by_comma = pc.replace_substring(pc.replace_substring_regex(digits, "[. ']", ""), ",", ".")
    chosen = pc.if_else(point & ~doubtful_comma, by_point, by_comma)
    opened, closed = matches(text, r"\("), matches(text, r"\)")
    values = pc.if_else((point | comma) & (opened == closed), chosen, None).cast(pa.float64())
    signed = np.where(opened | matches(text, r"^\D*-|-$"), -1, 1) * values.to_numpy(zero_copy_only=False)
    styles = np.select(
        [~np.isfinite(signed), doubtful_point, doubtful_comma, point & ~comma, comma & ~point],
        [Style.NEITHER, Style.DOUBTFUL_POINT, Style.DOUBTFUL_COMMA, Style.POINT, Style.COMMA],
    )
    return np.where(np.isfinite(signed), signed, np.nan), styles


def spell_numbers(values: pa.Array) -> pa.Array:
    """The shortest text that reads back the same, whole numbers in full; null for NaN."""
    numbers = values.to_numpy(zero_copy_only=False)
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) <= 2**53)
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole).cast(pa.string())
    return pc.coalesce(integers, pa.array(numbers, mask=whole | np.isnan(numbers)).cast(pa.string()))


def is_gap(text: pa.Array) -> pa.Array:
    """Marks the cells that, in a column of numbers or dates, say that there is no value."""
    return pc.is_in(pc.utf8_trim_whitespace(text), _GAPS)


def matches(text: pa.Array, pattern: str) -> Bools:
    found: Bools = pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)
    return found


def narrow(text: pa.Array) -> pa.Array:
    """Full-width digits, thin spaces and typographic signs as their ASCII counterparts."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
    return pc.replace_substring(text, "’", "'")


def tidy(text: str) -> str:
    """Text that looks the same becomes the same: accents composed, and invisible marks gone."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\ufeff", "").replace("\u200b", "")
    return text.replace("\0", "")


def trimmed(text: pa.Array) -> pa.Array:
    """Cells without the space around them; null if nothing is left."""
    text = pc.utf8_trim_whitespace(text)
    empty = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text
