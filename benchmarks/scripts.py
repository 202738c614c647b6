"""Peers for the upload and the reading of a file, and how to load faiss."""

import os
import shutil
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.csv_files import SHAPES


def copy(path: Path, out: Path) -> None:
    shutil.copyfile(path, out)
    with out.open("rb") as file:
        os.fsync(file.fileno())


def read(path: Path, shape: str) -> int:
    """Dates, and numbers with thousands marks, stay text here. Pithead has to convert them."""
    return len(pl.read_csv(path, **SHAPES[shape].reading))


@cache
def import_faiss() -> Any:
    from threadpoolctl import threadpool_info

    # faiss brings an older OpenBLAS, which takes new processors for very old ones. NumPy's knows better.
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
    import faiss

    return faiss
