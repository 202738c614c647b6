"""Python values on their way into Pithead, and result tables on their way out."""

import io
import json
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from pithead.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Data: TypeAlias = "pd.DataFrame | str | os.PathLike[str] | IO[bytes] | Sequence[str | os.PathLike[str]]"
"""A frame, the path of a file or folder, several paths, or an open binary file."""
Records: TypeAlias = "pd.DataFrame | Sequence[Mapping[str, Any]]"

UNTYPED = {b"pithead": b"untyped"}
"""Marks a Parquet column that spells values of several types, to be judged like a spreadsheet's."""


def open_files(data: Data) -> list[tuple[str, IO[bytes]]]:
    if isinstance(data, list | tuple):
        return [file for part in data for file in open_files(part)]
    if isinstance(data, str | os.PathLike):
        try:
            if Path(data).is_dir():
                return [(f"{Path(data).resolve().name}.zip", _zipped(Path(data)))]
            return [(Path(data).name, Path(data).open("rb"))]
        except OSError as error:
            raise InputError(f"{os.fspath(data)} cannot be read: {error.strerror}.", "file") from None
    if isinstance(data, io.IOBase):
        return [(Path(str(getattr(data, "name", "data"))).name, data)]  # type: ignore[list-item]
    if not hasattr(data, "to_parquet"):
        raise InputError(f"Give a pandas frame, a path or an open file, not a {type(data).__name__}.", "file")
    return [("frame.parquet", _parquet(data))]


def as_records(rows: Records) -> list[Mapping[str, Any]]:
    if hasattr(rows, "to_dict"):
        frame: Any = rows
        # By their digits, as in a dataset: 0.3 and not 0.30000001.
        short = [name for name, kind in frame.dtypes.items() if str(kind).lower() in ("float16", "float32")]
        rows = frame.astype(dict.fromkeys(short, "str")).astype(dict.fromkeys(short, float)).to_dict("records")
    records: list[Mapping[str, Any]] = as_json(list(rows))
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


def as_column(values: Sequence[Any]) -> tuple["pa.Array", bool]:
    """Python values as one column, and whether their types differ, so that it holds their spellings."""
    import pyarrow as pa

    kinds = set(map(type, values)) - {type(None)}
    if not (str in kinds and len(kinds) > 1):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values, from_pandas=True), False
    return spelled(values), True


def spelled(values: Iterable[Any]) -> "pa.Array":
    import pyarrow as pa

    def spell(value: Any) -> str | None:
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace").replace("\0", r"\x00")
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False, default=str)
        return None if value is None else str(value)

    return pa.array(map(spell, values), pa.string())


def as_table(columns: Sequence[tuple["pa.Array", bool]], names: Sequence[str]) -> "pa.Table":
    import pyarrow as pa

    fields = [
        pa.field(name, values.type, metadata=UNTYPED if mixed else None)
        for name, (values, mixed) in zip(names, columns, strict=True)
    ]
    return pa.table([values for values, _ in columns], schema=pa.schema(fields))


def _parquet(frame: "pd.DataFrame") -> IO[bytes]:
    import pyarrow.parquet as pq

    # An index with a name is data, such as a customer number; one without only counts rows.
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(index) if index else frame
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'The frame has two columns named "{repeated[0]}".', "file")
    table = as_table([_frame_column(cells) for _, cells in frame.items()], names)
    about = {"pandas": json.dumps({"index_columns": names[: len(index)], "columns": []})}
    pq.write_table(table.replace_schema_metadata(about), file := io.BytesIO())
    file.seek(0)
    return file


def _frame_column(cells: "pd.Series[Any]") -> tuple["pa.Array", bool]:
    import pandas as pd
    import pyarrow as pa

    if isinstance(cells.dtype, pd.CategoricalDtype):
        labels = _frame_column(cells.cat.categories.to_series())[0]
        return pa.DictionaryArray.from_arrays(pa.array(cells.cat.codes, mask=cells.isna().to_numpy()), labels), False
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    elif isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    elif isinstance(cells.dtype, pd.IntervalDtype) or cells.dtype.kind == "c":
        cells = cells.astype("string")
    if cells.dtype != object:
        return pa.array(cells, from_pandas=True), False
    return as_column(
        [sorted(cell, key=str) if isinstance(cell, Set) else cell for cell in cells.where(cells.notna(), None)]
    )


def _zipped(folder: Path) -> IO[bytes]:
    """A zip keeps the names of subfolders, which may hold a column: `region=North`."""
    packed = TemporaryFile()  # noqa: SIM115
    with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in name.parts):
                archive.write(path, name)
    packed.seek(0)
    return packed
