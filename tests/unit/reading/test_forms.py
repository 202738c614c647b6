"""A file as people save it gives the clean file's dataset."""

import bz2
import csv
import gzip
import json
import lzma
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pithead.data.reading import ReadOptions
from pithead.data.rows import Rows
from pithead.engine import codec
from pithead.errors import InputError
from tests.support import Bench, ForgetfulRunner, reference_file
from tests.unit.reading.files import columns_of, read, read_files, receipt_of, workbook, xls, xlsb, zipped

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "customer_id": [f"{n:05}" for n in range(1, 61)],
        "città": ["Zürich", "Besançon", "São Paulo"] * 20,
        "dépenses": RANDOM.uniform(500, 9000, 60).round(2),
        "visits": RANDOM.uniform(1, 30, 60).round(1),
    }
)
TEXT = CLEAN.to_csv(index=False)
HEADER, *LINES = TEXT.splitlines(keepends=True)
ROWS = [list(CLEAN), *CLEAN.to_numpy().tolist()]
RECORDS = CLEAN.to_dict("records")


def spending_as(spell, **options):
    return CLEAN.assign(dépenses=CLEAN["dépenses"].map(spell)).to_csv(index=False, **options)


FORMS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "spaces and quotes": CLEAN.to_csv(index=False, sep=" "),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "single quotes": CLEAN.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, quotechar="'"),
    "padded quotes": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "each line quoted whole": "".join(f'"{line}"\n' for line in TEXT.splitlines()),
    "guarded codes": HEADER + "".join(f'="{line[:5]}"{line[5:]}' for line in LINES),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r").encode("mac_roman"),
    "doubled carriage returns": TEXT.replace("\n", "\r\r\n"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "utf-16 with no mark": TEXT.encode("utf-16-le"),
    "separate accents": TEXT.replace("ü", "u\u0308"),
    "separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "padded title": f"Customer report,,,\n,,,\n{TEXT}",
    "bare title": f"Customer report\n{TEXT}",
    "title with commas": "Customers, by city, 2024\n" + CLEAN.to_csv(index=False, sep=";"),
    "export details": f"Report,Customers\nExported,2024-05-01\nRows,60\n\n{TEXT}",
    "comments": f"# customers\n# by city, 2024\n{TEXT}",
    "group names": f",,Money,\n{TEXT}",
    "units": HEADER + ",,EUR,per year\n" + "".join(LINES),
    "empty rows": TEXT.replace("\n00031", "\n\n,,,\n00031") + "\n\n",
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "separator after each row": HEADER + "".join(LINES).replace("\n", ",\n"),
    "repeated header": HEADER + "".join(LINES[:30]) + HEADER + "".join(LINES[30:]),
    "total": TEXT + "Total,,281234.5,900.1\n",
    "footer": TEXT + "\nSource: the shop\n60 rows exported\n",
    "footer with commas": TEXT + "Generated on Monday, 1 May 2024, by Sales, Europe, Ltd\n",
    "padded footer": TEXT + ",,,\nFor internal use,,,\n",
    "total and footer": TEXT + "TOTAL,,281234.5,900.1\nPrepared by the sales team,,,\n",
    "thousands commas": spending_as("{:,.2f}".format),
    "thousands points": spending_as(lambda n: f"{n:_.2f}".replace(".", ",").replace("_", ".") + " €", sep=";"),
    "thousands spaces": spending_as(lambda n: f"{n:_.2f}".replace("_", "\u202f")),
    "swiss francs": spending_as(lambda n: f"CHF {n:_.2f}".replace("_", "’")),
    "dollars": spending_as("${:,.2f}".format),
    "percent": spending_as("{}%".format),
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zip": zipped({"x/data.csv": TEXT, "README.txt": "Hello", "__MACOSX/x/._data.csv": b"\0\5"}),
    "zip with notes": zipped(
        {"data.csv": TEXT, "notes.txt": "Hi", "manifest.json": "{}", "data.csv.md5": "0a", "x\\.DS_Store": b"\0\5"}
    ),
    "zip of a file named like notes": zipped({"metadata.csv": TEXT, "README": "Hi"}),
    "zip of parts": zipped({"10.csv": HEADER + "".join(LINES[30:]), "9.csv": HEADER + "".join(LINES[:30])}),
    "parquet": CLEAN.to_parquet(index=False),
    "packed parquet": gzip.compress(CLEAN.to_parquet(index=False)),
    "json lines": CLEAN.to_json(orient="records", lines=True),
    "json array": json.dumps(RECORDS, indent=2),
    "json envelope": json.dumps({"count": 60, "items": RECORDS}),
    "json by columns": CLEAN.to_json(),
    "json by index": CLEAN.to_json(orient="index"),
    "json split": CLEAN.to_json(orient="split"),
    "json rows": json.dumps(ROWS),
    "workbook": workbook({"Data": [["Customer report"], [], *ROWS, ["Total", None, 1.5, 2.5]]}),
    "workbook behind a cover": workbook({"Cover": [["Customers"], ["Made", "today"]], "Data": ROWS}),
    "xls": xls([["Customer report"], [], *ROWS]),
    "xlsb": xlsb([["Customer report"], [], *ROWS]),
    "zipped workbook": zipped({"report.xlsx": workbook({"Data": ROWS})}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(bench, form):
    data = bench.dataset(FORMS[form], partition_rows=25)
    assert columns_of(bench, data) == CLEAN.to_dict("list")
    assert [column.type for column in data.columns] == ["identifier", "category", "number", "number"]
    assert read(bench, FORMS[form], **data.reading) == CLEAN.to_dict("list")


def test_the_receipt_counts_what_was_left_out(bench):
    data = bench.dataset("Report\nx,y\n1.5,2\n\n#N/A,3\n2.5\n3.5,4\n4.5,5\nsoon,6\nTotal,20\n")
    assert {note.reason: (note.count, note.examples) for note in data.receipt} == {
        "Titles and notes above the data were left out": (1, ("line 1: Report",)),
        "Empty rows were left out": (1, ("line 4",)),
        "Totals were left out": (1, ("line 10: Total, 20",)),
        "Short lines were filled out with gaps": (1, ("line 6: 2.5",)),
        'Marks for a missing value in "x" became gaps': (1, ("line 5: #N/A",)),
        'Cells in "x" that are no number became gaps': (1, ("line 9: soon",)),
    }


def test_the_same_dataset_however_it_runs(tmp_path):
    made = [Bench(tmp_path, **setup) for setup in ({}, {"threads": 3}, {"runner": ForgetfulRunner})]
    encoded = {
        codec.encode(bench.dataset(FORMS["total"], partition_rows=7)).replace(bench.space.root.encode(), b"")
        for bench in made
    }
    assert len(encoded) == 1


@pytest.mark.parametrize(
    ("encoding", "words"), [("gbk", ["面包", "牛奶", "啤酒和尿布"]), ("cp1251", ["хлеб", "молоко", "масло"])]
)
def test_other_scripts_from_windows(bench, encoding, words):
    text = "order,sku\n" + "".join(f"{n},{word}\n" for n in range(8) for word in words)
    assert read(bench, text.encode(encoding))["sku"] == words * 8


@pytest.mark.parametrize(
    "cell", ["£5", "5 €", "20°C", "10 µm", "Tromsø", "niño", "O’Neil", "it’s", "crème naïve", "a – b"]
)
def test_a_lone_western_sign_from_windows(bench, cell):
    text = "n,note\n" + "1,plain\n" * 20 + f"2,{cell}\n"
    data = bench.dataset(text.encode("cp1252"))
    assert columns_of(bench, data)["note"][-1] == cell
    assert data.receipt[0].reason.startswith("The text was read as cp125")


def test_the_first_accent_may_come_late(bench):
    text = "n,city\n" + "1,Paris\n" * 20_000 + "2,Besançon\n3,São Paulo\n4,Zürich\n"
    assert read(bench, text.encode("cp1252"))["city"][-3:] == ["Besançon", "São Paulo", "Zürich"]


def test_a_stray_quote_swallows_no_lines(bench):
    text = 'n,note\n1,"open\n2,5" disk\n3,"a, b"\n4,"two\nlines"\n5,"say ""hi"""\n'
    assert read(bench, text)["note"] == ['"open', '5" disk', "a, b", "two\nlines", 'say "hi"']


def test_quotes_escaped_by_backslashes(bench):
    assert read(bench, 'n,note\n1,"say \\"hi\\", go"\n2,b\n')["note"] == ['say "hi", go', "b"]


def test_several_files_match_by_column_name(bench):
    files = {
        "jan.csv": "a,b,c\n1.5,x,1\n",
        "feb.csv": "B;A\ny;2,5\n",
        "mar.parquet": pd.DataFrame({"a": [3.5], "b": ["z"], "c": [3]}).to_parquet(),
    }
    data = read_files(bench, files)
    assert columns_of(bench, data) == {"a": [1.5, 2.5, 3.5], "b": ["x", "y", "z"], "c": [1, None, 3]}
    assert receipt_of(data) == {"Columns that a file lacks were filled with gaps": 1}


def test_later_parts_need_no_header(bench):
    data = read_files(bench, {"xaa": "a,b\n1,2\n", "xab": "3,4\n5,6\n"})
    assert columns_of(bench, data) == {"a": [1, 3, 5], "b": [2, 4, 6]}


def test_unrelated_files_are_not_joined(bench):
    with pytest.raises(InputError, match=r"movies\.csv and ratings\.csv have different columns"):
        read_files(bench, {"movies.csv": "movie,title\n1,Up\n", "ratings.csv": "user,movie,stars\n1,1,4\n"})


def test_one_table_in_two_forms_is_not_counted_twice(bench):
    with pytest.raises(InputError, match="same rows in two forms"):
        bench.dataset(zipped({"data.csv": TEXT, "data.xlsx": FORMS["workbook"]}))


def test_a_sheet_can_be_chosen(bench):
    content = workbook({"2023": [["a", "b"], [1, 2]], "2024": [["a", "b"], [3, 4]]})
    data = bench.dataset(content)
    assert (data.sheets, data.reading["sheet"]) == (("2023", "2024"), "2023")
    assert read(bench, content, sheet="2024") == read(bench, content, sheet=2) == {"a": [3], "b": [4]}
    with pytest.raises(InputError, match="The sheets are: 2023, 2024"):
        bench.dataset(content, sheet="2025")


def test_an_opendocument_sheet(bench):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = [["Report"], ["code", "x"], ["007", 1.5], ["008", 2]]
    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    content = (
        f'<office:document-content><office:body><office:spreadsheet><table:table table:name="Data">{table}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    assert read(bench, zipped(parts | {"content.xml": content})) == {"code": ["007", "008"], "x": [1.5, 2]}


def test_workbook_cells_keep_their_meaning(bench):
    rows = [
        [None, "order", "day", "weight", "price", "count"],
        [None, "007", datetime(2024, 2, 1), 1.234, "1.234,50", "1.720"],
        [None, None, datetime(2024, 2, 1, 9, 30), "#DIV/0!", "2,50", 15],
    ]
    assert read(bench, workbook({"Data": rows}, lambda sheet: sheet.merge_cells("B2:B3"))) == {
        "order": ["007", "007"],
        "day": [datetime(2024, 2, 1), datetime(2024, 2, 1, 9, 30)],
        "weight": [1.234, None],
        "price": [1234.5, 2.5],
        "count": [1720, 15],
    }


def test_an_xls_keeps_its_dates_and_merged_cells(bench):
    rows = [["order", "day"], ["007", datetime(2024, 2, 1)], [None, datetime(2024, 2, 1, 9, 30)]]
    assert read(bench, xls(rows, lambda sheet: sheet.merge(1, 2, 0, 0))) == {
        "order": ["007", "007"],
        "day": [datetime(2024, 2, 1), datetime(2024, 2, 1, 9, 30)],
    }


def test_json_records_may_nest_and_differ(bench):
    text = '{"n": 1.234, "who": {"code": 1E3}}\n\n{"late": "x", "n": null, "who": {"code": "007"}}\n'
    assert read(bench, text) == {"n": [1.234, None], "who.code": ["1E3", "007"], "late": [None, "x"]}


def test_json_numbers_may_name_columns_and_fill_lists(bench):
    assert read(bench, '{"columns": [0, 1], "data": [[1.5, 2], [3, 4]]}') == {"0": [1.5, 3], "1": [2, 4]}
    assert read(bench, "[1, 2]\n[3]\n") == {"items": [["1", "2"], ["3"]]}
    assert read(bench, '{"n": 1, "sizes": [2]}\n{"n": 2, "sizes": "none"}\n')["sizes"] == ['["2"]', "none"]


def test_arff_follows_its_declarations(bench):
    text = (
        "% a comment\n@RELATION r\n@attribute 'the size' {1, 2}\n@attribute w real\n@attribute note string\n"
        "@data\n1,2.5,'it\\'s, so'\n?,?,\"b\" % why\n{1 4,2 c}\n"
    )
    assert read(bench, text) == {"the size": ["1", None, "1"], "w": [2.5, None, 4], "note": ["it's, so", "b", "c"]}


def parquet(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def test_parquet_floats_keep_their_bits(bench):
    values = np.random.default_rng(1).standard_normal(1000) * 10.0 ** np.arange(-250, 250).repeat(2)
    data = bench.dataset(parquet(pa.table({"x": values}), row_group_size=300), partition_rows=400)
    assert [partition.rows for partition in data.partitions] == [400, 400, 200]
    assert columns_of(bench, data)["x"] == values.tolist()


def test_parquet_types_arrive(bench):
    table = pa.table(
        {
            "user_id": [10**12, 2],
            "long": [2**60 + 1, 2],
            "price": [Decimal("1.10"), None],
            "at": pa.array([0, 3600 * 10**9], pa.timestamp("ns", "Europe/Paris")),
            "grade": pa.array([1, 2]).dictionary_encode(),
            "label": ["1", "2"],
            "member": [True, None],
            "home": [{"city": " Oslo "}, None],
            "ratio": [float("inf"), 1.0],
        }
    )
    assert read(bench, parquet(table)) == {
        "user_id": ["1000000000000", "2"],
        "long": [str(2**60 + 1), "2"],
        "price": [1.1, None],
        "at": [datetime(1970, 1, 1), datetime(1970, 1, 1, 1)],
        "grade": [1, 2],
        "label": ["1", "2"],
        "member": ["true", None],
        "home.city": ["Oslo", None],
        "ratio": [None, 1],
    }


def test_a_lone_list_column_is_baskets_or_sequences(bench):
    data = bench.dataset(parquet(pa.table({"bought": [[1, 2, None], None, [3]]})))
    assert (data.layout, data.cells, columns_of(bench, data)) == ("baskets", 3, {"items": [["1", "2"], [], ["3"]]})
    assert pa.types.is_dictionary(Rows.of(bench.space, data.partitions[0]).lists("items").type.value_type)
    visits = parquet(pa.table({"visits": [[["a"], [], None, ["b", "c"]], None]}))
    assert read(bench, visits) == {"events": [[["a"], ["b", "c"]], []]}


@pytest.mark.parametrize(
    ("name", "layout", "rows", "columns", "header"),
    [
        ("labelled/SMSSpamCollection.tsv", "table", 5574, 2, False),
        ("labelled/adult.test.gz", "table", 16281, 15, False),
        ("labelled/agaricus-lepiota.data", "table", 8124, 23, False),
        ("labelled/vote.arff", "table", 435, 17, True),
        ("points/birch1.txt.gz", "table", 100_000, 2, False),
        ("ratings/ml-latest-small/movies.csv", "table", 9742, 3, True),
        ("baskets/online_retail_2010-12_2011-03.csv.gz", "table", 142_083, 8, True),
        ("baskets/chess.dat", "table", 3196, 37, False),
        ("baskets/groceries.csv", "baskets", 9835, 1, False),
        ("baskets/retail.dat.gz", "baskets", 88_162, 1, False),
        ("sequences/OnlineRetail_II.spmf.txt", "sequences", 4383, 1, False),
    ],
)
def test_public_files_arrive_whole(bench, name, layout, rows, columns, header):
    data = bench.dataset(reference_file(name))
    assert (data.layout, data.rows, len(data.columns), data.header) == (layout, rows, columns, header)


def test_every_option_is_explained():
    assert all(field.title and field.description for field in ReadOptions.model_fields.values())
