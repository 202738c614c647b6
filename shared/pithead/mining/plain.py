"""Any result or model as values that JSON can hold."""

import dataclasses
import json
import math
from collections.abc import Iterator
from datetime import date
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.engine.codec import Schema, fields_of, is_sparse

_SLICE = 2**12


def plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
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
    if (fields := _named_parts(value)) is not None:
        return plain(fields)
    if isinstance(value, Schema):
        return value.model_dump(mode="json")
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Fraction) else value


def json_chunks(value: Any) -> Iterator[str]:
    """The JSON of `plain(value)`, without ever holding a large array as Python objects."""
    if (fields := value if isinstance(value, dict) else _named_parts(value)) is not None:
        yield "{"
        for position, (name, inner) in enumerate(fields.items()):
            yield f"{', ' * bool(position)}{json.dumps(str(name), ensure_ascii=False)}: "
            yield from json_chunks(inner)
        yield "}"
    elif (isinstance(value, pa.Array | pa.Table) or getattr(value, "ndim", False)) and len(value) > _SLICE:
        for start in range(0, len(value), _SLICE):
            yield (", " if start else "[") + json.dumps(plain(value[start : start + _SLICE]), ensure_ascii=False)[1:-1]
        yield "]"
    else:
        yield json.dumps(plain(value), ensure_ascii=False)


def _named_parts(value: Any) -> dict[str, Any] | None:
    if is_sparse(value):
        return {"shape": value.shape, "data": value.data, "indices": value.indices, "indptr": value.indptr}
    return fields_of(value) if dataclasses.is_dataclass(value) else None
