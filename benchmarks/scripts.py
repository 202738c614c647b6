"""What an expert would write instead of using Pithead: from a CSV file to a CSV file, storing nothing else.

Each imports only what it needs, since some are timed from a cold start.
"""

import os
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.csv_files import MEASURES, SHAPES, read_numbers

ITERATIONS = 20


def copy(path: Path, out: Path) -> None:
    shutil.copyfile(path, out)
    with out.open("rb") as file:
        os.fsync(file.fileno())


def read(path: Path, shape: str) -> int:
    """Dates, and numbers with thousands marks, stay text here. Pithead has to convert them."""
    return len(pl.read_csv(path, **SHAPES[shape].reading))


def write(parquet: Path, out: Path) -> float:
    """The seconds that writing takes, once the table is in memory. A mapping's values become columns beforehand."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    stored, columns = pq.read_table(parquet), {}
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if pa.types.is_map(column.type):
            columns |= {f"{name} {key}": pc.map_lookup(column, key, "first") for key, _ in column[0].as_py()}
        else:
            columns[name] = column
    table = pl.from_arrow(pa.table(columns))
    started = time.perf_counter()
    lists = [name for name, type in table.schema.items() if isinstance(type, pl.List)]
    table.with_columns(pl.col(lists).cast(pl.List(pl.String)).list.join(", ")).write_csv(out)
    return time.perf_counter() - started


def kmeans_with_scikit_learn(path: Path, shape: str, centers: list[list[float]], out: Path) -> Path:
    from sklearn.cluster import KMeans

    model = KMeans(len(centers), init=np.array(centers), n_init=1, max_iter=ITERATIONS, tol=0, copy_x=False)
    return _write_labels(model.fit(read_numbers(path, shape).to_numpy(order="c")).labels_, out)


def kmeans_with_faiss(path: Path, shape: str, centers: list[list[float]], out: Path) -> Path:
    faiss = import_faiss()
    values = read_numbers(path, shape).cast(pl.Float32).to_numpy(order="c")
    model = faiss.Kmeans(values.shape[1], len(centers), niter=ITERATIONS, max_points_per_centroid=len(values))
    model.train(values, init_centroids=np.array(centers, np.float32))
    return _write_labels(model.assign(values)[1], out)


def rules_with_pyfim(path: Path, min_support: float, out: Path) -> Path:
    import fim

    lines = pl.read_csv(path, columns=["InvoiceNo", "StockCode"], schema_overrides={"StockCode": pl.Categorical})
    codes = dict(lines.select(pl.col("StockCode").unique()).select(n=pl.first().to_physical(), code=pl.first()).rows())
    baskets = lines.group_by("InvoiceNo").agg(pl.col("StockCode").to_physical())["StockCode"].to_list()
    count = int(np.ceil(min_support * len(baskets)))
    found = fim.arules(baskets, supp=-count, conf=50, zmin=2, mode="o", report="acl")
    rules = [(", ".join(codes[item] for item in left), codes[right], *rest) for right, left, *rest in found]
    pl.DataFrame(rules, ["antecedent", "consequent", "count", "confidence", "lift"], orient="row").write_csv(out)
    return out


def train(path: Path) -> Any:
    from sklearn.linear_model import LogisticRegression

    table = pl.read_csv(path)
    return LogisticRegression().fit(table[MEASURES].to_numpy(), table["grade"].to_numpy())


def score_with_scikit_learn(path: Path, model: Any, out: Path) -> Path:
    table = pl.read_csv(path)
    chances = model.predict_proba(table[MEASURES].to_numpy())
    classes = pl.Series(list(model.classes_))
    table.with_columns(label=classes.gather(chances.argmax(1)), probability=chances.max(1)).write_csv(out)
    return out


def import_faiss() -> Any:
    from threadpoolctl import threadpool_info

    # faiss brings an older OpenBLAS, which takes new processors for very old ones. NumPy's knows better.
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
    import faiss

    return faiss


def _write_labels(labels: np.ndarray, out: Path) -> Path:
    pl.DataFrame({"cluster": labels}).with_row_index("row").write_csv(out)
    return out
