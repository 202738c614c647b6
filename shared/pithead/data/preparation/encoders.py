"""How one column becomes features: numbers, categories and text."""

from dataclasses import field
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data import cells
from pithead.data.joining import find_keys
from pithead.data.preparation.binning import Bins
from pithead.data.preparation.measures import Measure
from pithead.data.preparation.statistics import Moments
from pithead.data.preparation.words import count_words
from pithead.data.rows import Rows
from pithead.engine.arrays import Bools, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.duck import identifier, literal
from pithead.errors import InputError

GAP, UNSEEN = -1, -2
OTHER = "(other)"
LARGEST = 1e140
"""Distances square their numbers and add them up, which must not overflow."""

Faults = dict[str, Bools]
"""The rows with each kind of trouble, by its description."""


@record
class Feature:
    """A column of the prepared matrix."""

    name: str
    """`age`; `color=red` for an indicator; `message: free` for a word."""
    column: str
    kind: Literal["number", "indicator", "category", "word"]
    levels: tuple[str, ...] = ()
    """For a category, what each code stands for. For an indicator or a word, its one level or word."""


@record
class NumberEncoder:
    """The feature is `(measure.forward(value) - center) / spread * weight`."""

    measure: Measure
    moments: Moments
    """In original units, over the rows used, gaps aside."""
    fill: float | None = None
    """What a gap is taken for, in original units. With None it stays NaN."""
    center: float = 0.0
    spread: float = 1.0
    weight: float = 1.0
    quantiles: Floats = field(default_factory=lambda: np.empty(0))
    """Every percentile of a sample, in original units."""

    @property
    def name(self) -> str:
        return self.measure.name

    def features(self) -> list[Feature]:
        return [Feature(self.name, self.name, "number")]

    def read(self, rows: Rows) -> Floats:
        return self.measure.original(rows)

    def gaps(self, values: Floats) -> Bools:
        return np.isnan(values)

    def faults(self, rows: Rows, values: Floats) -> Faults:
        return _measure_faults(self.measure, rows, self.gaps(values))

    def encode(self, values: Floats, out: Floats) -> None:
        if self.fill is not None and np.isnan(values.min(initial=0)):
            values = np.where(np.isnan(values), self.fill, values)
        out[:, 0] = self.scaled(values)

    def scaled(self, values: Floats) -> Floats:
        values = self.measure.forward(values)
        if (self.center, self.spread) != (0, 1):
            values = values - self.center
            values /= self.spread
        return values if self.weight == 1 else values * self.weight

    def original(self, values: Floats) -> Floats:
        return self.measure.backward(values / self.weight * self.spread + self.center)

    def sql(self) -> list[str]:
        value = _measure_sql(self.measure)
        if self.fill is not None:
            value = f"COALESCE({value}, {sql_number(self.fill)})"
        if self.measure.log:
            value = f"SIGN({value}) * LN(1 + ABS({value}))"
        if (self.center, self.spread) != (0, 1):
            value = f"({value} - {sql_number(self.center)}) / {sql_number(self.spread)}"
        return [value if self.weight == 1 else f"{value} * {sql_number(self.weight)}"]


@record
class CategoryEncoder:
    """Categories, or binned numbers, as a code or as one indicator a level."""

    name: str
    levels: tuple[str, ...]
    """In alphabetical order, then `OTHER` if rare ones were pooled; for bins, from low to high."""
    counts: tuple[int, ...]
    gap_count: int
    one_hot: bool
    weight: float = 1.0
    pooled: tuple[str, ...] = ()
    """The values, or the most frequent of them, that share the last level."""
    bins: Bins | None = None
    source: NumberEncoder | None = None
    """What the bins are cut from."""

    @property
    def mode(self) -> int:
        """The level that a one-hot gap is taken for."""
        return int(np.argmax(self.counts))

    def features(self) -> list[Feature]:
        if self.one_hot:
            return [Feature(f"{self.name}={level}", self.name, "indicator", (level,)) for level in self.levels]
        return [Feature(self.name, self.name, "category", self.levels)]

    def read(self, rows: Rows) -> Ints:
        """Codes: a level's index, `GAP` or `UNSEEN`."""
        if self.bins and self.source:
            return self.bins.codes(self.source.read(rows))
        places = rows.shared((self.name, self.levels, self.pooled), partial(self._places, rows))
        return np.minimum(places, len(self.levels) - 1)

    def _places(self, rows: Rows) -> Ints:
        text = rows.encoded(self.name)
        places = _or_else(find_keys(text.dictionary, self._keys), UNSEEN)
        return np.append(places, np.int32(GAP))[_or_else(text.indices, -1)]

    @cached_property
    def _keys(self) -> pa.Array:
        return pa.array((self.levels[:-1] if self.pooled else self.levels) + self.pooled, pa.string())

    def gaps(self, codes: Ints) -> Bools:
        return np.equal(codes, GAP)

    def faults(self, rows: Rows, codes: Ints) -> Faults:
        if self.source:
            return _measure_faults(self.source.measure, rows, codes == GAP)
        return {f"{self.name} is missing": codes == GAP, f"{self.name} has an unseen category": codes == UNSEEN}

    def levels_of(self, codes: Ints) -> Ints:
        """The level that each code is taken for. It is negative where there is none."""
        if self.pooled:
            codes = np.where(codes == UNSEEN, len(self.levels) - 1, codes)
        return np.where(codes == GAP, self.mode, codes) if self.one_hot else codes

    def encode(self, codes: Ints, out: Floats) -> None:
        codes = self.levels_of(codes)
        if not self.one_hot:
            out[:, 0] = np.where(codes < 0, np.nan, codes)
            return
        known = np.flatnonzero(codes >= 0)
        out[:] = 0
        out[known, codes[known]] = self.weight

    def level_sql(self) -> str:
        """As `levels_of`, with NULL for none."""
        if self.bins and self.source:
            value = _measure_sql(self.source.measure)
            tests = [f"{value} <= {sql_number(edge)}" for edge in self.bins.edges]
        else:
            value = f"NULLIF(TRIM(CAST({identifier(self.name)} AS VARCHAR)), '')"
            tests = [f"{value} = {literal(level)}" for level in (self.levels[:-1] if self.pooled else self.levels)]
        cases = "".join(f" WHEN {test} THEN {code}" for code, test in enumerate(tests))
        rest = len(tests) if len(tests) < len(self.levels) else "NULL"
        return f"CASE WHEN {value} IS NULL THEN {self.mode if self.one_hot else 'NULL'}{cases} ELSE {rest} END"

    def sql(self) -> list[str]:
        code = self.level_sql()
        if not self.one_hot:
            return [code]
        return [f"CASE WHEN {code} = {n} THEN {sql_number(self.weight)} ELSE 0 END" for n in range(len(self.levels))]


@record
class TextEncoder:
    """Free text as word counts, as TF-IDF in rows of length 1, or as each word's presence."""

    name: str
    words: tuple[str, ...]
    """In alphabetical order."""
    rows_with_word: Ints
    rows: int
    gap_count: int
    form: Literal["counts", "tfidf", "presence"]
    weight: float = 1.0

    def features(self) -> list[Feature]:
        if self.form == "presence":
            return [Feature(f"{self.name}: {w}", self.name, "category", ("absent", "present")) for w in self.words]
        return [Feature(f"{self.name}: {word}", self.name, "word", (word,)) for word in self.words]

    def read(self, rows: Rows) -> Any:
        """The features, as a CSR matrix."""
        from scipy.sparse import csr_array

        found, counts = count_words(rows.text(self.name))
        places = pc.index_in(pa.array(found, pa.string()), pa.array(self.words, pa.string())).fill_null(-1).to_numpy()
        known = np.flatnonzero(places >= 0)
        matrix = counts @ csr_array((np.ones(len(known)), (known, places[known])), (len(found), len(self.words)))
        matrix.sort_indices()
        if self.form == "presence":
            matrix.data[:] = 1
        elif self.form == "tfidf":
            matrix.data *= (np.log((1 + self.rows) / (1 + self.rows_with_word)) + 1)[matrix.indices]
            matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
        matrix.data *= self.weight
        return matrix

    def gaps(self, matrix: Any) -> Bools:
        without: Bools = np.diff(matrix.indptr) == 0
        return without

    def faults(self, rows: Rows, matrix: Any) -> Faults:
        empty = rows.text(self.name).is_null().to_numpy(zero_copy_only=False)
        return {f"{self.name} is missing": empty, f"{self.name} has no known word": self.gaps(matrix) & ~empty}

    def encode(self, matrix: Any, out: Floats) -> None:
        out[:] = matrix.toarray()

    def sql(self) -> list[str]:
        raise InputError(f'The words of the text column "{self.name}" cannot be written as SQL.')


Encoder = NumberEncoder | CategoryEncoder | TextEncoder


def number_of(encoder: Encoder) -> NumberEncoder | None:
    """The numbers or dates behind an encoder, binned or not."""
    source = encoder.source if isinstance(encoder, CategoryEncoder) else encoder
    return source if isinstance(source, NumberEncoder) else None


def sql_number(value: float) -> str:
    """A float literal. The exponent keeps databases from reading it as a fixed-point decimal."""
    text = repr(float(value))
    text += "" if "e" in text else "e0"
    return f"({text})" if text.startswith("-") else text


def _or_else(numbers: pa.Array, for_null: int) -> Ints:
    filled: Ints = (numbers.fill_null(for_null) if numbers.null_count else numbers).to_numpy()
    return filled


def _measure_sql(measure: Measure) -> str:
    if measure.is_date:
        return f"(EXTRACT(EPOCH FROM CAST({identifier(measure.name)} AS TIMESTAMP)) / 86400e0)"
    return f"CAST({identifier(measure.name)} AS DOUBLE PRECISION)"


def _measure_faults(measure: Measure, rows: Rows, gaps: Bools) -> Faults:
    if not gaps.any():
        return {}
    empty = cells.is_gap(rows.text(measure.name)).to_numpy(zero_copy_only=False)
    kind = "date" if measure.is_date else "number"
    return {f"{measure.name} is missing": gaps & empty, f"{measure.name} is not a {kind}": gaps & ~empty}
