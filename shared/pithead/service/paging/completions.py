"""What to offer someone who has begun to type a category, an id, an item or a title."""

from functools import lru_cache
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.service.paging.columns import TableColumn
from pithead.service.paging.sources import Source

_OFFERED = 30
_MOST_KEPT = 50_000


class Completion(TypedDict):
    value: str
    label: str | None


def completions(values: pa.Array, labels: pa.Array | None, typed: str) -> list[Completion]:
    """Those that equal the text, then begin with it, then hold it. Within each, the given order stays."""
    typed, closeness = typed.strip().lower(), np.zeros(len(values), np.int8)
    for texts in (pc.utf8_lower(each.cast(pa.string())) for each in (values, labels) if each is not None):
        passed = (test(texts, typed).fill_null(False) for test in (pc.match_substring, pc.starts_with, pc.equal))
        closeness = np.maximum(closeness, np.sum([np.asarray(marks) for marks in passed], axis=0, dtype=np.int8))
    best = np.argsort(-closeness, kind="stable")[: min(_OFFERED, np.count_nonzero(closeness))].tolist()
    return [{"value": values[at].as_py(), "label": None if labels is None else labels[at].as_py()} for at in best]


def column_completions(source: Source, column: TableColumn, typed: str) -> list[Completion]:
    known = vocabulary(source, column)
    return completions(_most_frequent(source, column, typed.strip(), _OFFERED) if known is None else known, None, typed)


@lru_cache(maxsize=16)
def vocabulary(source: Source, column: TableColumn) -> pa.Array | None:
    """A column's different values or items, the most frequent first, unless they are too many to keep."""
    found = _most_frequent(source, column, "", _MOST_KEPT)
    return found if len(found) < _MOST_KEPT else None


def _most_frequent(source: Source, column: TableColumn, holding: str, limit: int) -> pa.Array:
    each = f"unnest({column.words})" if column.kind == "items" else column.words
    counted = f"SELECT word, count(*) AS uses FROM (SELECT {each} AS word FROM {{rows}}) WHERE word NOT NULL"
    held = "AND contains(lower(word), lower(?))" if holding else ""
    closest = "lower(word) = lower(?) DESC, starts_with(lower(word), lower(?)) DESC," if holding else ""
    query = f"{counted} {held} GROUP BY word ORDER BY {closest} uses DESC, word LIMIT {limit}"
    return pa.array([word for word, _ in source.select((query, (holding,) * 3 if holding else ()))], pa.string())
