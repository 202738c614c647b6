import csv
import io
import json
import re
import zipfile
from datetime import date, datetime
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from pithead.data.export import TableStream, export_chunks, stored_stream, workbook
from pithead.data.export.workbook import SHEET_ROWS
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
def export(bench):
    def export(table, format):
        parts = [bench.space.write_part(part) for part in (table.slice(0, 0), table.slice(0, 2), table.slice(2))]
        return b"".join(export_chunks(stored_stream(bench.space.storage, parts), format))

    return export


def test_csv_holds_no_formula_and_keeps_negative_numbers(export):
    header, *rows = csv.reader(io.StringIO(export(TABLE, "csv").decode("utf-8-sig")))
    names, amounts, items, patterns, times, _ = zip(*rows, strict=True)
    assert header[0] == "'=name"
    assert names == ("'=1+1", "-5", "Zürich", "' @x", "<r>a & b</r>", "")
    assert amounts == ("-1.5", "", "0.1", "", "inf", "2.0")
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
        export_chunks(TableStream(TABLE.schema, SHEET_ROWS + 1, pytest.fail), "xlsx")
    with pytest.raises(InputError, match='Row 2 of "note"'):
        export(pa.table({"note": ["a", "b", "c" * 40_000]}), "xlsx")


def test_whole_numbers_stored_as_floats_have_no_decimals(export):
    table = pa.table({"count": [1.0, None, -3.0], "huge": [1e300, 2.0, float("inf")], "gaps": [float("nan")] * 3})
    assert export(table, "csv").splitlines()[1:] == [b"1,1e+300,", b",2.0,", b"-3,inf,"]


def test_any_column_and_name_is_written(export):
    zoned = pa.array([datetime(2024, 1, 2, 3, 4, 5, 250_000)] * 3, pa.timestamp("ms", "UTC"))
    table = pa.table(
        {
            "*": pa.array(["a", None, "+b"]).dictionary_encode(),
            "^.*$": pa.array([["x", None, ""], None, [" y"]], pa.list_(pa.dictionary(pa.int32(), pa.string()))),
            'say "a.b"': [True, False, None],
            "day": [date(2024, 2, 29), date(1850, 1, 1), None],
            "none": pa.nulls(3),
        }
    )
    odd = pa.table({"price": [Decimal("1.50")] * 3, "pair": [{"a": float("nan")}] * 3, "at": zoned})
    assert list(csv.reader(io.StringIO(export(table, "csv").decode("utf-8-sig")))) == [
        table.column_names,
        ["a", 'x, "", ""', "true", "2024-02-29", ""],
        ["", "", "false", "1850-01-01", ""],
        ["'+b", '" y"', "", "", ""],
    ]
    assert export(odd, "csv").splitlines()[1] == b'1.50,"{""a"": null}","2024-01-02 03:04:05.250"'
    assert json.loads(export(table, "json"))["items"] == json.loads(json.dumps(table.to_pylist(), default=str))
    first = {"price": "1.50", "pair": {"a": None}, "at": "2024-01-02T03:04:05.250000+00:00"}
    assert json.loads(export(odd, "json"))["items"][0] == first
    sheet = openpyxl.load_workbook(io.BytesIO(export(table, "xlsx"))).active
    assert list(sheet.values)[1:3] == [
        ("a", 'x, "", ""', True, datetime(2024, 2, 29), None),
        (None, None, False, "1850-01-01", None),
    ]
    assert sheet["A1"].font.bold and sheet.freeze_panes == "A2" and sheet.auto_filter.ref == "A1:E4"


@given(st.lists(st.text(st.sampled_from('_x0A1 \t\r\n\x01\uffff<>&"=-,é😀'), min_size=1), min_size=1))
@example(["_x0041_", "_x0041_x0042_", "]]>", "</t></is></c>"])
def test_text_comes_back_as_it_was(texts):
    table = pa.table({"text": texts})
    stream = TableStream(table.schema, len(table), lambda: iter([table]))
    book, text, listed = (b"".join(export_chunks(stream, format)) for format in ("xlsx", "csv", "json"))
    sheet = zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml")
    cells = ElementTree.fromstring(sheet).iterfind(".//{*}t")
    assert [re.sub("_x([0-9A-F]{4})_", lambda code: chr(int(code[1], 16)), cell.text) for cell in cells][1:] == texts
    assert json.loads(listed)["items"] == table.to_pylist()
    for (cell,), original in zip(list(csv.reader(io.StringIO(text.decode(), newline="")))[1:], texts, strict=True):
        assert cell.removeprefix("'") == original
        assert not cell.lstrip().startswith(("=", "-")) or re.fullmatch(r"-\d+", cell)


@pytest.mark.parametrize("zip64", [False, True])
def test_a_sheet_of_many_batches_is_one_sound_file(export, monkeypatch, zip64):
    monkeypatch.setattr(workbook, "MARKUP_BYTES", 2**31 if zip64 else workbook.MARKUP_BYTES)
    table = pa.table({"n": range(50_000), "share": np.arange(50_000) / 7, "name": [f"é{n}" for n in range(50_000)]})
    book = export(table, "xlsx")
    assert zipfile.ZipFile(io.BytesIO(book)).testzip() is None
    read = CalamineWorkbook.from_filelike(io.BytesIO(book))
    header, *rows = read.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [dict(zip(header, row, strict=True)) for row in rows] == table.to_pylist()


@given(st.lists(st.lists(st.integers(0, 2000), max_size=40)), st.integers(1, 300))
def test_batches_hold_every_row_once_and_stay_small(lengths, cells):
    tables = [pa.table({"text": pa.array(["x" * length for length in some], pa.string())}) for some in lengths]
    batches = list(TableStream(pa.schema({"text": pa.string()}), 0, lambda: iter(tables)).batches(cells))
    assert [row for batch in batches for row in batch.to_pylist()] == [row for t in tables for row in t.to_pylist()]
    assert all(0 < len(batch) <= cells for batch in batches)


@pytest.mark.parametrize("last", [{"a": 0.5, 'b"': None}, {'b"': 0.5, "a": 0.5}, {"a": 1.0}, {}, None])
def test_probabilities_read_as_json_objects(export, last):
    shares = [{"a": 0.25, 'b"': 0.75}] * 3 + [last]
    table = pa.table({"n": range(4), "shares": pa.array(shares, pa.map_(pa.string(), pa.float64()))})
    rows = csv.DictReader(io.StringIO(export(table, "csv").decode("utf-8-sig")))
    assert [json.loads(row["shares"] or "null") for row in rows] == shares
    assert [row["shares"] for row in json.loads(export(table, "json"))["items"]] == shares


@pytest.mark.parametrize("format", ["csv", "json", "xlsx", "parquet"])
def test_an_export_reads_little_more_than_has_been_taken(format):
    table = pa.table({"n": np.arange(100_000), **dict.fromkeys("abcdefghi", np.zeros(100_000))})
    unread = [table] * 10
    chunks = export_chunks(TableStream(table.schema, 10**6, lambda: iter(unread.pop, None)), format)
    assert next(chunks) + next(chunks)
    chunks.close()
    assert len(unread) >= 5
