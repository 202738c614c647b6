"""What cannot be read is refused with its cause."""

import gzip

import pandas as pd
import pytest

from pithead.data.reading import Limits
from pithead.errors import InputError
from tests.unit.reading.files import read_files, workbook, zipped

TEXT = "a,b,c\n" + "".join(f"{n},{n * n},3\n" for n in range(500))
PARQUET = pd.DataFrame({"a": range(500), "b": 1, "c": 2}).to_parquet()
WORKBOOK = workbook({"Data": [["a", "b", "c"], [1, 2, 3]]})

REFUSALS = {
    "no rows": [b"", b"\n \n,,\n", b"\xef\xbb\xbf", b"[]", b"# only a comment\n", workbook({"Data": []})],
    "only a header": [b"a,b\n"],
    "a picture": [b"\x89PNG\r\n\x1a\n" + bytes(range(256))],
    "a web page": [b"<!DOCTYPE html><html>Sign in</html>"],
    "not text": [bytes(range(256)) * 20],
    "damaged or cut short": [
        gzip.compress(TEXT.encode())[:200],
        zipped({"a.csv": TEXT})[:200],
        PARQUET[:-20],
        WORKBOOK[:900],
    ],
    "0 data files": [zipped({"README.md": "Hello"})],
    "another zip": [zipped({"inner.zip": zipped({"a.csv": TEXT})})],
    "Line 2 is not valid JSON": [b'{"a": 1}\n{"a": \n{"a": 3}\n'],
    "broken or cut short": [b'[{"a": 1}, {"a": 2}'],
    "Line 4 does not fit": [b"@relation r\n@attribute a real\n@data\n1,2\n"],
    "as far as EWV1000000": [workbook({"Data": [["a"], [1]]}, lambda sheet: sheet.cell(1_000_000, 4000, "stray"))],
}


@pytest.mark.parametrize(
    ("cause", "content"),
    [pytest.param(cause, content, id=cause) for cause, contents in REFUSALS.items() for content in contents],
)
def test_refusals_name_the_cause(bench, cause, content):
    with pytest.raises(InputError, match=cause):
        bench.dataset(content)


def test_a_wrong_encoding_is_named(bench):
    with pytest.raises(InputError, match="not all utf-8") as refusal:
        bench.dataset("a\né\n".encode("cp1252"), encoding="utf-8")
    assert refusal.value.field == "encoding"


@pytest.mark.parametrize(
    ("limits", "cause", "contents"),
    [
        (Limits(columns=2), "3 columns, and the limit is 2", [TEXT, PARQUET, WORKBOOK, '{"a": 1, "b": 2, "c": 3}']),
        (Limits(line_characters=50), "ine 2 is longer", ["a\n" + "x" * 51, '{"a": 1}\n{"a": "' + "x" * 200 + '"}']),
        (Limits(unpacked_bytes=999), "unpacks to more", [gzip.compress(TEXT.encode()), zipped({"a": TEXT}), PARQUET]),
        (Limits(workbook_bytes=999), "workbook unpacks to more", [WORKBOOK]),
        (Limits(files=1), "2 data files", [zipped({"a.csv": TEXT, "b.csv": TEXT})]),
    ],
)
def test_limits(bench, limits, cause, contents):
    for content in contents:
        with pytest.raises(InputError, match=cause):
            read_files(bench, {"data": content}, limits)


def test_partitions_are_bounded_in_items_and_bytes(bench):
    data = read_files(bench, {"data": "a,b,c\nb,c\n" * 100}, Limits(partition_items=50))
    assert [partition.rows for partition in data.partitions] == [20] * 10
    data = read_files(bench, {"data": "n,note\n" + f"1,{'x' * 1000}\n" * 100}, Limits(partition_bytes=10_500))
    assert [partition.rows for partition in data.partitions] == [10] * 10
