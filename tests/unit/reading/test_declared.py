"""What a workbook's formats and an ARFF file's declarations say about their cells."""

import io
import re
import zipfile
from datetime import datetime

import pytest
import xlsxwriter
import xlwt

from pithead.errors import InputError
from tests.unit.reading.files import columns_of, read, receipt_of, workbook, xls, xlsb, zipped

SHARES = [["discount", "plain"], [0.05, 0.05], [0.07, 5], [0.01125, 1.125], [-1, None]]


def rewritten(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped(dict(change(name, archive.read(name).decode()) for name in archive.namelist()))


def percent_xlsx():
    def edit(sheet):
        for row, code in enumerate(["0%", "0.00%", "0.000%", "#,##0.0%;[Red]-0%"], 2):
            sheet.cell(row, 1).number_format, sheet.cell(row, 2).number_format = code, '0.0"%"'

    return workbook({"Cover": [["Discounts"]], "Data": SHARES}, edit)


def percent_xls():
    def edit(sheet):
        for row, (share, _) in enumerate(SHARES[1:], 1):
            sheet.write(row, 0, share, xlwt.easyxf(num_format_str="0.0%"))

    return xls(SHARES, edit)


def percent_ods():
    def cell(value, kind):
        kind = '"string"' if isinstance(value, str) else f'"{kind}" office:value="{value}"'
        filled = f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"
        return filled if value else "<table:table-cell/>"

    rows = "".join(f"<table:table-row>{cell(a, 'percentage')}{cell(b, 'float')}</table:table-row>" for a, b in SHARES)
    content = f'<office:spreadsheet><table:table table:name="Data">{rows}</table:table></office:spreadsheet>'
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return zipped(parts | {"content.xml": content})


def from_another_writer(name, xml):
    """No folder, prefixed tags, and cells that do not say where they are."""
    if "worksheets" in name:
        xml = re.sub(r"<(/?)(?=\w)", r"<\1x:", re.sub(r' r="\w+"', "", xml)).replace("xmlns=", "xmlns:x=")
    return name.removeprefix("xl/"), xml.replace("xl/", "")


@pytest.mark.parametrize(
    "content",
    [
        percent_xlsx(),
        rewritten(percent_xlsx(), from_another_writer),
        percent_xls(),
        percent_ods(),
        xlsb([*SHARES[:4], [-1, ""]], 0),
    ],
    ids=["xlsx", "another writer's xlsx", "xls", "ods", "xlsb"],
)
def test_a_percentage_is_what_it_shows(bench, content):
    data = bench.dataset(content)
    assert columns_of(bench, data) == {"discount": [5, 7, 1.125, -100], "plain": [0.05, 5, 1.125, None]}
    assert data.reading["percent"] == "points"
    assert read(bench, content, percent="fraction")["discount"] == [0.05, 0.07, 0.01125, -1]


def written(rows, value=0):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet("Data")
        for top, row in enumerate(rows):
            for left, cell in enumerate(row):
                sheet.write(top, left, cell, *[None, value] * str(cell).startswith("="))
    return saved.getvalue()


@pytest.mark.parametrize("save", [lambda rows: workbook({"Data": rows}), written])
def test_formulas_with_no_stored_values(bench, save):
    with pytest.raises(InputError, match=r"no stored values, as in B2\. Open the workbook"):
        bench.dataset(save([["a", "b"], *([n, f"=A{n}*2"] for n in range(2, 9))]))
    data = bench.dataset(save([["a", "b"], [1, "=A2*2"], *([n, 2 * n] for n in range(2, 6))]))
    assert columns_of(bench, data)["b"] == [None, 4, 6, 8, 10]
    assert receipt_of(data) == {"Formulas with no stored value became gaps": 1}


def test_formulas_on_a_cover_do_not_matter(bench):
    content = workbook({"Cover": [["=SUM(Data!A:A)"]], "Data": [["a", "b"], [1, 2]]})
    assert read(bench, content) == {"a": [1], "b": [2]}


def test_formulas_with_values_are_read(bench):
    assert read(bench, written([["a", "b"], [2, "=A2*2"], [3, "=2+2"]], 4)) == {"a": [2, 3], "b": [4, 4]}


@pytest.mark.parametrize("corner", ["XFD1048576", "CZ900000", "B1048576", "XFD3"])
def test_a_stray_cell_is_named(bench, corner):
    content = workbook({"Data": [["a", "b"], [1, 2]]}, lambda sheet: sheet.__setitem__(corner, " "))
    with pytest.raises(InputError, match=f"as far as {corner}, but is nearly all empty"):
        bench.dataset(content)


def test_a_far_cell_that_is_only_formatted_does_no_harm(bench):
    content = workbook({"Data": [["a", "b"], [1, 2]]}, lambda sheet: setattr(sheet["XFD1048576"], "style", "Good"))
    assert read(bench, content) == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ('"dd-MM-yyyy"', "03-04-2020", datetime(2020, 4, 3)),
        ("MM/dd/yy % a remark", "03/04/20", datetime(2020, 3, 4)),
        ("dd/MM/yy", "'03/04/1999 10:30'", datetime(1999, 4, 3, 10, 30)),
        ("yyyyMMdd", "20200403", datetime(2020, 4, 3)),
        ("yyyy-MM", "2020-04", datetime(2020, 4, 1)),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"", "2020-04-03T10:00:00.250+0200", datetime(2020, 4, 3, 8, 0, 0, 250000)),
        ("'EEE, d MMM yyyy h:mm a'", "'Fri, 3 Apr 2020 1:05 PM'", datetime(2020, 4, 3, 13, 5)),
        ("", "2020-04-03T10:00:00", datetime(2020, 4, 3, 10)),
    ],
)
def test_arff_dates_follow_their_format(bench, pattern, cell, moment):
    data = bench.dataset(f"@relation r\n@attribute d date {pattern}\n@attribute x real\n@data\n{cell},1\n?,2\nsoon,3\n")
    assert columns_of(bench, data)["d"] == [moment, None, None]
    assert [note.count for note in data.receipt] == [1]


def test_an_arff_string_is_no_number(bench):
    rows = "".join(f"{n}.50,01/02/2020,{n}\n" for n in range(30))
    data = bench.dataset(f"@relation r\n@attribute a string\n@attribute b string\n@attribute c real\n@data\n{rows}")
    assert [column.type in ("number", "date") for column in data.columns] == [False, False, True]
