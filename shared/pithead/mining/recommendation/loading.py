"""Reads ratings and titles. Workers number each partition's ids; the coordinator joins them into one matrix."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Dataset, Note, Partition
from pithead.data.joining import find_keys
from pithead.data.preparation.measures import Measure
from pithead.data.rows import Rows
from pithead.data.selection import added_up
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError
from pithead.mining.recommendation.parameters import RatingColumns, RatingParams
from pithead.mining.recommendation.ratings import Ratings

_LARGEST_RATING = 1e15


@record
class Names:
    """The text behind the numbers of users and items."""

    users: pa.Array
    items: pa.Array
    titles: pa.Array | None = None

    def user_numbers(self, text: pa.Array) -> Ints:
        return _numbers(text, self.users)

    def item_numbers(self, text: pa.Array) -> Ints:
        return _numbers(text, self.items)

    def item_columns(self, items: Ints) -> dict[str, pa.Array]:
        """The `item` column of a table, with `title` if there are titles."""
        return {"item": self.items.take(items)} | ({} if self.titles is None else {"title": self.titles.take(items)})

    def title(self, item: int) -> str:
        return str((self.titles is not None and self.titles[item].as_py()) or self.items[item].as_py())


@record
class Piece:
    users: pa.Array
    items: pa.Array
    values: Floats
    times: Floats
    skipped: tuple[Note, ...]


def load_ratings(runner: Runner, data: Dataset, columns: RatingColumns) -> tuple[Ratings, Names, list[Note]]:
    pieces = runner.map(read_ratings, data.partitions, columns)
    notes = [added_up(same) for same in zip(*(piece.skipped for piece in pieces), strict=True)]
    user_names, keys = _renumber([piece.users for piece in pieces])
    item_names, items = _renumber([piece.items for piece in pieces])
    values, times = np.concatenate([p.values for p in pieces]), np.concatenate([p.times for p in pieces])
    del pieces
    _check_values(values, columns.rating)

    keys = keys.astype(np.int64) * len(item_names) + items
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    latest = np.append(ordered[1:] != ordered[:-1], True)
    if repeats := np.flatnonzero(~latest)[:3].tolist():
        pairs = [divmod(int(ordered[place]), len(item_names)) for place in repeats]
        examples = tuple(dict.fromkeys(f"{user_names[user]}, {item_names[item]}" for user, item in pairs))
        by = f'by "{columns.time}"' if columns.time else "in the file"
        notes.append(Note(f"Repeated ratings gave way to the latest {by}", int((~latest).sum()), "rows", examples))
        order = np.lexsort((times, keys)) if columns.time else order
    del keys, times
    order, shape = order[latest], (len(user_names), len(item_names))
    ratings = Ratings.of_sorted(ordered[latest] // shape[1], items[order], values[order], shape)
    _check_values(ratings.values, columns.rating)
    return ratings, Names(user_names, item_names), [note for note in notes if note.count]


@step
def read_ratings(space: Workspace, partition: Partition, columns: RatingColumns) -> Piece:
    rows = Rows.of(space, partition)
    users, items, values = rows.text(columns.user), rows.text(columns.item), rows.number(columns.rating)
    named = np.asarray(pc.and_(users.is_valid(), items.is_valid()))
    unrated = named & np.isnan(values)
    skipped = tuple(
        Note(reason, int(marked.sum()), "rows", tuple(f"row {row}" for row in rows.positions[marked][:3]))
        for reason, marked in [
            ("Rows without a user or an item were dropped", ~named),
            ("Rows without a number as their rating were dropped", unrated),
        ]
    )
    kept = named & ~unrated
    times = Measure(columns.time, columns.time_is_date).original(rows)[kept] if columns.time else np.empty(0)
    users, items = (text.filter(kept).cast(pa.string()).dictionary_encode() for text in (users, items))
    return Piece(users, items, values[kept], np.nan_to_num(times, nan=-np.inf), skipped)


def load_titles(runner: Runner, titles: Dataset, params: RatingParams, item: str, items: pa.Array) -> pa.Array:
    """Each item's first title, or null."""
    key = params.title_key or (item if item in titles.names else titles.names[0])
    others = [name for name in titles.names if name != key]
    if titles.layout != "table" or not others:
        raise InputError("The titles need two columns: the item, and its name.", "titles")
    title = params.title or min(others, key=lambda name: not name.lower().endswith(("title", "name")))
    found = runner.fold(read_titles, pc.coalesce, titles.partitions, key, title, items)
    if found.null_count == len(found):
        raise InputError(
            f'No item has a title: "{key}" in the titles has none of the items, such as "{items[0]}".', "title_key"
        )
    return found


@step
def read_titles(space: Workspace, partition: Partition, key: str, title: str, items: pa.Array) -> pa.Array:
    rows = Rows.of(space, partition)
    return rows.text(title).cast(pa.string()).take(find_keys(items, rows.text(key).cast(pa.string())))


def _numbers(text: pa.Array, names: pa.Array) -> Ints:
    return np.array(find_keys(text, names).fill_null(-1))


def _renumber(pieces: Sequence[pa.Array]) -> tuple[pa.Array, Ints]:
    unified = pa.chunked_array(pieces).unify_dictionaries()
    return unified.chunk(0).dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in unified.chunks])


def _check_values(values: Floats, column: str) -> None:
    if not len(values):
        raise InputError(f'No row has a user, an item and a number in "{column}". Check the three columns.', "rating")
    if values.min() == values.max():
        raise InputError(
            f'Every rating in "{column}" is {values[0]:g}, so there is no taste to learn. '
            "For purchases or clicks without ratings, use association rules.",
            "rating",
        )
    if max(-values.min(), values.max()) > _LARGEST_RATING:
        raise InputError(f'"{column}" has numbers beyond {_LARGEST_RATING:g}, which cannot be ratings.', "rating")
