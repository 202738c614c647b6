import csv
import io
import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pithead.data.export import SHEET_ROWS, export_chunks
from pithead.errors import InputError

TABLE = pa.table(
    {
        "=name": ["=1+1", "-5", "Zürich", " @x", "<r>a & b</r>", None],
        "amount": [-1.5, float("nan"), 0.1, None, float("inf"), 2.0],
        "items": [["a", "b"], ["a, b"], [], None, ['5" disk'], ["=x"]],
        "pattern": [[["a", "b"], ["c"]]] * 6,
        "when": [datetime(2024, 3, 1, 12, 30)] * 6,
        "code": [2**60, 1, 2, 3, 4, 5],
    }
)


@pytest.fixture
def export(tmp_path):
    def export(table, format):
        paths = [tmp_path / f"{index}.parquet" for index in range(3)]
        for path, part in zip(paths, [table.slice(0, 0), table.slice(0, 2), table.slice(2)], strict=True):
            pq.write_table(part, path)
        return b"".join(export_chunks(iter(paths), len(table), format))

    return export


def test_csv_holds_no_formula_and_keeps_negative_numbers(export):
    header, *rows = csv.reader(io.StringIO(export(TABLE, "csv").decode("utf-8-sig")))
    names, amounts, items, patterns, times, _ = zip(*rows, strict=True)
    assert header[0] == "'=name"
    assert names == ("'=1+1", "-5", "Zürich", "' @x", "<r>a & b</r>", "")
    assert amounts == ("-1.5", "", "0.1", "", "inf", "2")
    assert items == ("a, b", '"a, b"', "", "", '"5"" disk"', "'=x")
    assert (patterns[0], times[0]) == ("{a, b}, {c}", "2024-03-01 12:30:00")


def test_a_sheet_keeps_text_as_text_and_numbers_as_numbers(export):
    sheet = openpyxl.load_workbook(io.BytesIO(export(TABLE, "xlsx"))).active
    assert not [cell for row in sheet.rows for cell in row if cell.data_type == "f"]
    assert [cell.value for cell in sheet["A"]] == ["=name", *TABLE["=name"].to_pylist()]
    first = [cell.value for cell in sheet[2]]
    assert first == ["=1+1", -1.5, "a, b", "{a, b}, {c}", datetime(2024, 3, 1, 12, 30), str(2**60)]


def test_json_is_strict(export):
    items = json.loads(export(TABLE, "json"), parse_constant=pytest.fail)["items"]
    assert [row["amount"] for row in items] == [-1.5, None, 0.1, None, None, 2.0]
    assert (items[0]["items"], items[0]["when"]) == (["a", "b"], "2024-03-01T12:30:00")


def test_parquet_parts_become_one_file(export):
    table = pa.table({"n": range(200_000), "items": [["a"]] * 200_000})
    assert pq.read_table(io.BytesIO(export(table, "parquet"))).to_pydict() == table.to_pydict()


def test_an_empty_table_keeps_its_columns(export):
    empty = TABLE.slice(0, 0)
    assert json.loads(export(empty, "json")) == {"items": []}
    assert export(empty, "csv").count(b"\n") == 1
    assert pq.read_table(io.BytesIO(export(empty, "parquet"))).column_names == TABLE.column_names
    assert openpyxl.load_workbook(io.BytesIO(export(empty, "xlsx"))).active.max_column == 6


def test_what_a_sheet_cannot_hold_is_refused(export):
    with pytest.raises(InputError, match="1,048,576 rows"):
        export_chunks([], SHEET_ROWS + 1, "xlsx")
    with pytest.raises(InputError, match='Row 2 of "note"'):
        export(pa.table({"note": ["a", "b", "c" * 40_000]}), "xlsx")
