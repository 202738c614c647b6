"""Any result or model as values that JSON can hold."""

import dataclasses
import math
from datetime import date
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.engine.codec import Schema, fields_of, is_sparse


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(name): plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biu" else plain(value.tolist())
    if isinstance(value, pa.Table | pa.RecordBatch | pa.Array):
        return plain(value.to_pylist(maps_as_pydicts="strict"))
    if dataclasses.is_dataclass(value):
        return plain(fields_of(value))
    if isinstance(value, Schema):
        return value.model_dump(mode="json")
    if is_sparse(value):
        return plain({"shape": value.shape, "data": value.data, "indices": value.indices, "indptr": value.indptr})
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Fraction) else value
