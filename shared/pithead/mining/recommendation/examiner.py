"""How well a recommender did on a scored file that holds the true ratings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.rows import Rows
from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.mining.contract import Examiner
from pithead.mining.results import Fact


@record
class RatingExaminer(Examiner):
    column: str

    def mark(self, rows: Rows, predictions: pa.Table) -> Floats | None:
        errors = predictions["rating"].to_numpy() - rows.number(self.column)
        errors = errors[np.isfinite(errors)]
        return np.array([len(errors), abs(errors).sum(), errors @ errors]) if len(errors) else None

    def verdict(self, marks: Sequence[Floats]) -> tuple[dict[str, Any], list[Fact]]:
        rows, absolute, squared = np.sum(marks, axis=0).tolist()
        rmse, mae = (squared / rows) ** 0.5, absolute / rows
        facts = [
            Fact("RMSE", f"{rmse:.3g}", f"on the {rows:,.0f} rows with a value of {self.column}"),
            Fact("Mean error", f"{mae:.3g}", "either way"),
        ]
        return {"rmse": rmse, "mae": mae, "rows_with_truth": int(rows)}, facts
