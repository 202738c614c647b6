"""What a column's description says about the roles it can play."""

import re
from collections.abc import Iterable

from pithead.data.dataset import Column, Dataset
from pithead.data.reading.naming import names_birth, names_deadline, words_of

GUESSED = "Chosen by their names and values"
_ANOTHER_DAY = re.compile(r"\b(sign ?up|regist|join|since|releas|publi|ship|deliver)")


def repeats(data: Dataset, column: Column) -> bool:
    """Whether more than a few rows share their value with another."""
    # After a filter the rows are fewer, but the description is still the whole column's.
    counts = [count for _, count in column.histogram]
    if column.minimum is not None:
        return column.distinct < 0.9 * sum(counts)
    return column.distinct < 0.9 * (data.rows - column.gaps) or sum(counts) >= 2 * len(counts) > 0


def dates_of_events(columns: Iterable[Column]) -> list[str]:
    """Those first that may tell when a row happened, as a birthday or a day of delivery does not."""

    def unlikely(column: Column) -> bool:
        name = column.name
        return (
            column.distinct < 2
            or names_birth(name)
            or names_deadline(name)
            or bool(_ANOTHER_DAY.search(words_of(name)))
        )

    return [column.name for column in sorted(columns, key=unlikely)]
