import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pithead.data import cells
from pithead.data.dataset import Conventions
from pithead.data.joining import find_keys
from pithead.data.key_index import KeyIndex
from pithead.data.rows import Rows
from pithead.data.selection import only


@pytest.mark.parametrize("decimal", [None, ".", ","])
@given(st.lists(st.floats() | st.integers() | st.sampled_from([-0.0, 1.234, 2**53 + 1, 10**400]), min_size=1))
def test_a_sent_number_has_the_bits_of_its_text(decimal, values):
    rows = Rows.from_records([{"x": value} for value in values], Conventions(decimal=decimal))
    assert rows.number("x").tobytes() == cells.read_numbers(rows.as_typed["x"]()).settled(".").tobytes()


def test_what_was_read_is_not_changed_by_its_reader_nor_passed_to_a_view():
    rows = Rows.from_records([{"x": 1}, {"x": 2}])
    rows.number("x")[:] = 0
    assert rows.number("x").tolist() == [1, 2]
    assert only(rows, np.array([False, True])).number("x").tolist() == [2]


SPELLINGS = st.sampled_from(["12", "12.0", "12.00", "true", "TRUE", "é", "\uffff", "😀", "z", "", "key 7"])


@given(st.lists(SPELLINGS), st.lists(SPELLINGS | st.none(), max_size=3))
def test_a_few_cells_among_many_keys_are_found_as_many_are(some, cells):
    keys, text = pa.array([*some, *(f"key {n}" for n in range(6001)), *some]), pa.array(cells, pa.string())
    index = KeyIndex(keys)
    assert index.places(text).tolist() == find_keys(text, keys).fill_null(-1).to_pylist()
    assert index.places(text, exactly=True).tolist() == pc.index_in(text, keys).fill_null(-1).to_pylist()
