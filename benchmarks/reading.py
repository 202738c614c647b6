"""Reading takes time in step with a file's size, and bounded memory.

`python -m benchmarks.reading [FORM ...] [MEGABYTES ...]`; by default every form, at 100 and 1,000.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import megabytes, pithead, print_table, scratch, seconds, timed_upload

_BATCH = 50_000


def sales(batch: int) -> pa.Table:
    random = np.random.default_rng(batch)
    rows = batch * _BATCH + np.arange(_BATCH)
    products = random.integers(0, 5_000, _BATCH)
    return pa.table(
        {
            "order_id": pc.utf8_lpad(pa.array(rows // 4).cast(pa.string()), 9, "0"),
            "sold": (1_700_000_000 + 7 * (rows // 4)).astype("M8[s]"),
            "product": pa.array([f"Product {n} in size {n % 7}" for n in range(5_000)]).take(products),
            "city": pa.array(["Zürich", "Oslo", "São Paulo", "Leeds"]).take(random.integers(0, 4, _BATCH)),
            "quantity": random.integers(1, 20, _BATCH),
            "price": random.uniform(1, 3_000, _BATCH).round(2),
            "weight": pa.array(random.lognormal(size=_BATCH).round(4), mask=random.random(_BATCH) < 0.02),
        }
    )


def measurements(batch: int) -> pa.Table:
    return pa.table(dict(zip("abcdefgh", np.random.default_rng(batch).standard_normal((8, _BATCH)), strict=True)))


def as_csv(table: pa.Table, header: bool, **options: str) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=header, **options))
    return sink.getvalue().to_pybytes()


def plain_csv(batch: int) -> bytes:
    return as_csv(sales(batch), batch == 0, quoting_style="none", quoting_header="none")


def spreadsheet_csv(batch: int) -> bytes:
    """Quoted, with a title, semicolons, decimal commas, euro signs, day-first dates and a Windows encoding."""
    table = sales(batch)
    price, weight = (pc.replace_substring(table[name].cast(pa.string()), ".", ",") for name in ("price", "weight"))
    changed = {
        "sold": pc.strftime(table["sold"], "%d/%m/%Y %H:%M"),
        "price": pc.binary_join_element_wise(price, " €", ""),
        "weight": weight.fill_null("#N/A"),
    }
    table = pa.table({name: changed.get(name, table[name]) for name in table.column_names})
    return b"Sales report\n\n" * (batch == 0) + as_csv(table, batch == 0, delimiter=";").decode().encode("cp1252")


def baskets(batch: int) -> bytes:
    random = np.random.default_rng(batch)
    offsets = np.append(0, np.cumsum(random.integers(1, 20, _BATCH))).astype(np.int32)
    items = pa.array(random.zipf(1.2, offsets[-1]) % 20_000).cast(pa.string())
    return "".join(
        f"{line}\n" for line in pc.binary_join(pa.ListArray.from_arrays(offsets, items), " ").to_pylist()
    ).encode()


def text_writer(content: Callable[[int], bytes]) -> Callable[[Path, int], None]:
    def write(path: Path, size: int) -> None:
        with path.open("wb") as file:
            for batch in range(size):
                if file.tell() >= size:
                    return
                file.write(content(batch))

    return write


def write_parquet(path: Path, size: int) -> None:
    with pq.ParquetWriter(path, measurements(0).schema, use_dictionary=False) as writer:
        for batch in range(max(1, round(size / measurements(0).nbytes))):
            writer.write_table(measurements(batch))


FORMS = {
    "CSV": text_writer(plain_csv),
    "CSV from a spreadsheet": text_writer(spreadsheet_csv),
    "Baskets (FIMI)": text_writer(baskets),
    "Parquet": write_parquet,
}


def main() -> None:
    sizes = [int(size) * 10**6 for size in [word for word in sys.argv[1:] if word.isdigit()] or (100, 1_000)]
    lines = []
    for form, write in [form for form in FORMS.items() if form[0] in sys.argv[1:]] or FORMS.items():
        for size in sizes:
            # A server for each file, so that no memory is left over from the last; a small file warms it.
            with scratch() as folder, pithead() as server:
                path = folder / "data"
                write(path, 1)
                timed_upload(server, path)
                write(path, size)
                run, written = timed_upload(server, path), path.stat().st_size
                figures = [seconds(run.seconds), f"{written / 1e6 / run.seconds:.0f}", megabytes(run.peak_bytes)]
                lines.append([form, megabytes(written), f"{run.answer.rows:,}", *figures])
    print_table(["Form", "Size", "Rows", "Time", "MB a second", "Peak memory of a process"], lines)


if __name__ == "__main__":
    main()
