"""Python values on their way into Pithead, and result tables on their way out."""

import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from pithead.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Data: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | IO[bytes] | Sequence[str | os.PathLike[str]]"
"""A frame, a path, several paths, or an open binary file."""
Records: TypeAlias = "pd.DataFrame | Sequence[Mapping[str, Any]]"


def open_files(data: Data) -> list[tuple[str, IO[bytes]]]:
    if isinstance(data, list | tuple):
        return [file for part in data for file in open_files(part)]
    if isinstance(data, str | os.PathLike):
        try:
            return [(Path(data).name, Path(data).open("rb"))]
        except OSError as error:
            raise InputError(f"{os.fspath(data)} cannot be read: {error.strerror}.", "file") from None
    if isinstance(data, io.IOBase):
        return [(Path(str(getattr(data, "name", "data"))).name, data)]  # type: ignore[list-item]
    if not hasattr(data, "to_parquet"):
        raise InputError(f"Give a pandas frame, a path or an open file, not a {type(data).__name__}.", "file")
    return [("frame.parquet", io.BytesIO(_parquet(data)))]


def as_records(rows: Records) -> list[Mapping[str, Any]]:
    records: list[Mapping[str, Any]] = as_json(rows.to_dict("records") if hasattr(rows, "to_dict") else list(rows))
    return records


def as_json(value: Any) -> Any:
    """NumPy's values as Python's, gaps as null, and dates as text."""

    def convert(unknown: Any) -> Any:
        if str(unknown) in ("NaT", "<NA>"):
            return None
        return unknown.tolist() if hasattr(unknown, "tolist") else str(unknown)

    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


def to_frame(table: "pa.Table") -> "pd.DataFrame":
    return table.to_pandas(maps_as_pydicts="strict")


class Tables(Mapping[str, "pd.DataFrame"]):
    """A result's tables by name, each loaded as a frame when it is asked for."""

    def __init__(self, names: Iterable[str], load: Callable[[str], "pa.Table"]) -> None:
        self._names, self._load = list(names), load

    def __getitem__(self, name: str) -> "pd.DataFrame":
        if name not in self._names:
            raise KeyError(f"{name!r}: the tables are {', '.join(self._names)}")
        return to_frame(self._load(name))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Tables({self._names})"


def _parquet(frame: "pd.DataFrame") -> bytes:
    # An index with a name is data, such as a customer number; one without only counts rows.
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f'The frame has two columns named "{frame.columns[frame.columns.duplicated()][0]}".', "file")
    # Parquet takes one type a column. Cells of mixed types go as text, like a spreadsheet's.
    mixed = [name for name, cells in frame.items() if cells.dtype == object and cells.dropna().map(type).nunique() > 1]
    content: bytes = frame.astype(dict.fromkeys(mixed, "string")).to_parquet(index=False)
    return content
