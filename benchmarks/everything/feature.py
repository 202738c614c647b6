"""How a feature is declared. Scripts are timed from a cold start too, so their modules import libraries only in use."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

Params = dict[str, Any]
TRUTH = "truth"
"""An input's column of right answers, which only the check sees."""
MINING = ("frame", "http", "export", "command")
WITH_MODEL = (*MINING, "predict", "score")


@dataclass(frozen=True)
class Fitted:
    answer: pl.DataFrame
    predict: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    more: tuple = ()
    """What else it worked out, as Pithead does."""


Script = Callable[[pl.LazyFrame, Params], Fitted]
"""What an expert would write instead of using Pithead. It collects only the columns that it needs."""
Check = Callable[[pl.DataFrame, pl.DataFrame, pl.DataFrame], str]
"""From Pithead's answer, a script's and the input, it says what it found, or fails an assertion."""


@dataclass(frozen=True)
class Feature:
    algorithm: str
    table: str
    make: Callable[[np.random.Generator, int], tuple[pl.DataFrame, Params]]
    """About so many rows, and the parameters for them. It draws the shape first, so that all sizes share it."""
    rows: int
    """Of the large input, on which the script takes about a second."""
    scripts: dict[str, Script]
    """By library. The first is the reference for the check."""
    check: Check
    interfaces: tuple[str, ...] = MINING


def from_file(script: Script, path: Path, schema: pl.Schema, params: Params, out: Path) -> Fitted:
    fitted = script(pl.scan_csv(path, schema=schema), params)
    fitted.answer.write_csv(out)
    return fitted


def numbers(rows: pl.DataFrame | pl.LazyFrame, kind: type = pl.Float64, order: str = "c") -> np.ndarray:
    """The columns x0, x1 and so on."""
    return rows.lazy().select(pl.col(r"^x\d+$").cast(kind)).collect().to_numpy(order=order, writable=True)


def table_of(values: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(values.round(5), [f"x{number}" for number in range(values.shape[1])], orient="row")


def chance(rows: pl.DataFrame) -> float:
    """How far a share of these rows may differ between two equally good methods."""
    return 0.02 + 1.5 / len(rows) ** 0.5
