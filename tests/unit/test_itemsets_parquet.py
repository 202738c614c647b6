import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pithead.engine.duck import duck
from pithead.mining.patterns.itemsets.parquet import DictionaryColumn, parquet_file


@pytest.mark.parametrize("rows", [0, 1, 8, 9, 20_001])
@pytest.mark.parametrize("distinct", [1, 255, 256, 70_000])
def test_two_independent_readers_get_back_what_was_coded(tmp_path, rows, distinct):
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], random.integers(1, 12, rows).cumsum()])
    items, codes = distinct - 1 - random.integers(0, distinct, offsets[-1]), random.integers(0, distinct, rows)
    names = pa.array([f'{n} é\0,"\n' for n in range(distinct)])
    counts, shares = pa.array(np.arange(distinct) * 2**40), pa.array(random.random(distinct))
    columns = {
        "items": DictionaryColumn(names, items, offsets),
        "count": DictionaryColumn(counts, codes),
        "support": DictionaryColumn(shares, codes),
    }
    path = tmp_path / "table.parquet"
    path.write_bytes(b"".join(parquet_file(columns, rows)))

    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), names.take(items))
    expected = pa.table({"items": lists, "count": counts.take(codes), "support": shares.take(codes)})
    assert pq.read_table(path).equals(expected)
    with duck([path]) as connection:
        read = connection.execute("SELECT * FROM read_parquet(?)", [str(path)]).fetchall()
    assert read == [tuple(row.values()) for row in expected.to_pylist()]
