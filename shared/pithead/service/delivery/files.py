"""What folders and buckets share: the file's name, and its bytes. An append writes the whole file anew."""

import csv
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, cast, get_args

import pyarrow as pa
import pyarrow.parquet as pq

from pithead.data.export import Format, TableStream, export_chunks
from pithead.errors import InputError
from pithead.service.delivery.target import Target

BLOCK_BYTES = 2**20
_NAME_BYTES = 200
"""It leaves room for the names of the hidden files beside it."""


class FileTarget(Target):
    @property
    def format(self) -> Format:
        return cast(Format, PurePosixPath(self.name).suffix.lower().removeprefix("."))

    def check(self) -> None:
        parts = self.name.split("/")
        if "\\" in self.name or any(not part or part.startswith(".") for part in parts):
            raise InputError(
                "target: give a path inside the connection, such as scores/today.csv. No part may begin with a dot.",
                "target",
            )
        if any(len(part.encode()) > _NAME_BYTES for part in parts):
            raise InputError(f"target: a file's or folder's name may have up to {_NAME_BYTES} bytes.", "target")
        if self.format not in get_args(Format):
            raise InputError("target: end the file's name with .csv, .parquet, .xlsx or .json.", "target")
        if self.appends and self.format not in ("csv", "parquet"):
            raise InputError("mode: only a .csv or .parquet file can be appended to.", "mode")

    def chunks(self, table: TableStream, old: IO[bytes] | None) -> Iterator[bytes]:
        """The new file. `old` is the one to append to, at its start."""
        if old is None or not old.read(1):
            return export_chunks(table, self.format)
        old.seek(0)
        return self._longer_csv(table, old) if self.format == "csv" else self._longer_parquet(table, old)

    def _longer_csv(self, table: TableStream, old: IO[bytes]) -> Iterator[bytes]:
        new = export_chunks(table, "csv")
        header = next(new)
        if _first_row(old.read(2 * len(header))) != _first_row(header):
            raise self.refusal("its first line does not list this table's columns, in order and with commas between")
        old.seek(0)
        ending = b"\n"
        while block := old.read(BLOCK_BYTES):
            yield (ending := block)
        if not ending.endswith(b"\n"):
            yield b"\n"
        yield from new

    def _longer_parquet(self, table: TableStream, old: IO[bytes]) -> Iterator[bytes]:
        def read() -> Iterator[pa.Table]:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(row_groups=[group], use_threads=False):
                    yield pa.Table.from_batches([batch]).cast(schema)
            for rows in table.read():
                yield rows.select(schema.names).cast(schema)

        try:
            file = pq.ParquetFile(old, pre_buffer=False)
            if sorted(file.schema_arrow.names) != sorted(table.schema.names):
                raise self.refusal("it has other columns than this table")
            schema = pa.unify_schemas([_plain(file.schema_arrow), _plain(table.schema)], promote_options="permissive")
            yield from export_chunks(TableStream(schema, file.metadata.num_rows + table.rows, read), "parquet")
        except pa.ArrowException as error:
            raise self.refusal(f"these rows cannot be added to it ({error})") from None


def _first_row(start: bytes) -> list[str]:
    return next(csv.reader(start.decode("utf-8-sig", errors="replace").splitlines(keepends=True)), [])


def _plain(schema: pa.Schema) -> pa.Schema:
    """The same text may be stored as codes in one delivery and not in the next."""
    return pa.schema((f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type) for f in schema)
