"""Seeded random files: a sound one reads back exactly, and a damaged one is read or refused, never a crash."""

import csv
import gzip
import io
import json
import random
from contextlib import suppress
from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from pithead.data.cells import parse_numbers
from pithead.data.dates import parse_dates
from pithead.data.reading import text as text_module
from pithead.errors import InputError
from tests.unit.reading.files import SEEDS, columns_of, read, workbook, zipped

SIGNS = [*"ab1 ,;\t|\"'\\\n#%{}[]:é面", '""']


def some_text(chance):
    return "a" + "".join(chance.choices(SIGNS, k=chance.randrange(8))) + "z"


@pytest.fixture(params=SEEDS)
def chance(request, monkeypatch):
    chance = random.Random(request.param)
    # Small blocks put their ends inside cells and records.
    monkeypatch.setattr(text_module, "BLOCK_CHARACTERS", chance.choice([61, 300, 2**21]))
    return chance


def test_whatever_the_csv_module_writes_reads_back(bench, chance):
    rows = [[some_text(chance), chance.uniform(-1e4, 1e4), some_text(chance)] for _ in range(300)]
    for delimiter in ",;\t|":
        file = io.StringIO()
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["p", "q", "r"], *rows])
        options = {} if text_module.BLOCK_CHARACTERS > 1000 else {"delimiter": delimiter, "quote": '"'}
        columns = read(bench, file.getvalue(), **options)
        assert [list(row) for row in zip(*columns.values(), strict=True)] == rows


def test_whatever_the_json_module_writes_reads_back(bench, chance):
    records = [{"p": some_text(chance), "q": chance.uniform(-1e4, 1e4)} for _ in range(100)]
    lines = "".join(json.dumps(record) + "\n" for record in records)
    for text in (lines, json.dumps(records), json.dumps({"items": records}, indent=1, ensure_ascii=False)):
        assert pd.DataFrame(read(bench, text)).to_dict("records") == records


def test_whatever_weka_would_write_reads_back(bench, chance):
    values = [some_text(chance) for _ in range(100)]
    escaped = [value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") for value in values]
    lines = "".join(chance.choice([f"'{value}',1\n", f"{{0 '{value}', 1 1}}\n"]) for value in escaped)
    assert read(bench, f"@relation r\n@attribute p string\n@attribute q real\n@data\n{lines}")["p"] == values


def test_formatted_numbers_and_dates_read_back(chance):
    numbers = [round(chance.uniform(-1, 1) * 10 ** chance.randrange(9), 2) for _ in range(300)]
    for thousands, decimal in [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")]:
        spelled = [f"{n:_.2f}".replace(".", decimal).replace("_", thousands) for n in numbers]
        assert parse_numbers(pa.array(spelled)).tolist() == numbers
    times = [datetime(1950, 1, 1) + timedelta(minutes=chance.randrange(5 * 10**7)) for _ in range(300)]
    for spelling in ["%d/%m/%Y %H:%M", "%d.%m.%y %H:%M:%S", "%b %d, %Y %I:%M %p", "%Y/%m/%d %H:%M"]:
        assert parse_dates(pa.array([time.strftime(spelling) for time in times]), "day_first").to_pylist() == times


def test_any_cell_is_a_value_or_a_gap(chance):
    signs = [*"0123456789" * 3, *".,-+()eE %$€'/:T２", "Jan", "pm", "9" * 400]
    cells = pa.array(["".join(chance.choices(signs, k=chance.randrange(12))) for _ in range(5000)])
    assert len(parse_numbers(cells)) == len(parse_dates(cells).to_pylist()) == len(cells)


TABLE = 'Report\n\nid,when,price,note\n007,13/01/2024,"1,234.5","a, ""b"""\n8,14/01/2024,2,c\nTotal,,1236.5,\n'
SOUND = [
    TABLE.encode(),
    TABLE.encode("utf-16"),
    b"tea,jam\nrye\njam,rye,fig\n",
    b"# x y\n1.5 2\n3 4\n",
    b"1 2 -1 3 -1 -2\n4 -1 -2\n",
    b'{"a": 1, "b": {"c": [1, "x"]}}\n{"a": null}\n',
    b'[["a", "b"], ["c"]]',
    b"@relation r\n@attribute a {x,'y z'}\n@attribute b real\n@data\n'y z',1\n{1 2}\n",
    gzip.compress(TABLE.encode(), mtime=0),
    zipped({"a.csv": TABLE}),
    workbook({"Data": [["a", "b"], [1, "x"]]}),
    pd.DataFrame({"a": [1.5, 2], "b": ["x", None]}).to_parquet(),
]


@pytest.mark.parametrize("sound", SOUND, ids=range(len(SOUND)))
def test_a_damaged_file_is_read_or_refused(bench, chance, sound):
    for _ in range(6):
        content = bytearray(sound)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(content) + 1)
            new = chance.choice([b"", chance.randbytes(1), chance.choice(SIGNS).encode()])
            content[at : at + chance.choice([0, 1, 1, 1, 5, 50])] = new
        options = chance.choice(
            [{}, {}, {"layout": chance.choice(["table", "baskets", "sequences"])}, {"header": True}]
        )
        with suppress(InputError):
            data = bench.dataset(bytes(content), **options)
            assert {len(values) for values in columns_of(bench, data).values()} == {data.rows}
