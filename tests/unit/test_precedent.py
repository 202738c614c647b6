"""Files are read like the data they follow, as far as that fits."""

from dataclasses import replace

import pandas as pd
import pytest

import pithead
from pithead.data.precedent import Precedent
from pithead.data.reading import Limits, Source
from pithead.service.paging import first_rows
from tests.unit.reading.files import workbook

DAYS = "day,half\n" + "".join(
    f"{day:%d/%m/%Y},{'early' if day.month < 7 else 'late'}\n" for day in pd.date_range("2024-01-01", periods=360)
)
PEOPLE = "name,age\nAda,31\nBo,45\nCy,27\nDi,52\n"
VALUES = [["Ada", 31], ["Bo", 45], ["Cy", 27], ["Di", 52]]


@pytest.fixture
def follow(bench):
    def read(earlier, later, own=None, **given):
        """The later file's values, and the options that held."""
        precedent = earlier if isinstance(earlier, Precedent) else Precedent.of(bench.dataset(earlier, **given), given)
        source = Source(bench.space.put_bytes("", later.encode() if isinstance(later, str) else later), "later")
        data, options = bench.reopened(precedent).read(bench.runner, [source], own or {}, Limits())
        return first_rows(bench.space, data, data.names), {
            name: value for name, value in options.items() if value != {}
        }

    return read


@pytest.mark.parametrize(
    ("earlier", "later", "values"),
    [
        (DAYS, "day\n02/11/2024\n11/02/2024\n", [["2024-11-02"], ["2024-02-11"]]),
        (DAYS, "day\n02/11/2024\n11/22/2024\n", [["2024-02-11"], ["2024-11-22"]]),
        ("a;b\nx;1,5\ny;2,25\n", "a;b\nx;1,500\ny;2,250\n", [["x", 1.5], ["y", 2.25]]),
        ("a;b\nx;1,5\ny;2,25\n", "a;b\nx;1.5\ny;2.25\n", [["x", 1.5], ["y", 2.25]]),
        ("area,n\n007,1.5\n12,2.5\n", "area,n\n12,1.5\n15,2.5\n", [["12", 1.5], ["15", 2.5]]),
        ("a,b\n,1.5\n,2.5\n", "a,b\n3,1.5\n4,2.5\n", [[3, 1.5], [4, 2.5]]),
    ],
    ids=["date order", "other date order", "decimal", "other decimal", "codes", "a column that was empty"],
)
def test_what_was_found_holds_unless_the_file_contradicts_it(follow, earlier, later, values):
    assert follow(earlier, later) == (values, {})


def test_the_files_own_options_win(follow):
    values, _ = follow(DAYS, "day\n02/11/2024\n11/02/2024\n", {"date_order": "month_first"}, date_order="day_first")
    assert values == [["2024-02-11"], ["2024-11-02"]]


def test_an_answer_to_a_file_that_contradicts_itself_is_given_again(follow):
    mixed = "day\n13/02/2024\n14/02/2024\n02/15/2024\n"
    assert follow(mixed, mixed, date_order="day_first")[0] == [["2024-02-13"], ["2024-02-14"], [None]]


def test_a_type_that_was_set_holds_while_values_fit_it(follow):
    prices, types = "a,price\nx,$5\ny,€6\nz,$7\n", {"price": "number"}
    assert follow(prices, prices, types=types) == ([["x", 5], ["y", 6], ["z", 7]], {"types": types})
    assert follow(prices, "a,price\nx,low\ny,high\nz,low\n", types=types)[1] == {}
    assert follow(prices, PEOPLE, types=types) == (VALUES, {})


def test_lines_are_skipped_only_while_they_are_there(follow):
    above, below = "old,n\nAl,1\n", "Checked by Eve,\n"
    for earlier, given in [
        (above + PEOPLE, {"skip_lines": 2}),
        (PEOPLE + below, {"footer_lines": 1}),
        (above + PEOPLE + below, {"skip_lines": 2, "footer_lines": 1}),
    ]:
        assert follow(earlier, earlier, **given)[0] == VALUES
        assert follow(earlier, PEOPLE, **given) == (VALUES, {})


def test_no_row_is_skipped_in_a_file_without_a_header(follow):
    rows = PEOPLE.partition("\n")[2]
    assert follow("Al,1\n" + rows, rows, skip_lines=1, header=False) == (VALUES, {"header": False})


def test_a_separator_holds_only_where_it_gives_the_columns(follow):
    odd = PEOPLE.replace(",", "~")
    assert follow(odd, odd, delimiter="~") == (VALUES, {"delimiter": "~"})
    assert follow(odd, PEOPLE, delimiter="~") == (VALUES, {})
    assert follow(odd, "x,y\n1.5,2\n2.5,3\n", delimiter="~") == ([[1.5, 2], [2.5, 3]], {})


def test_a_code_page_holds_but_never_for_unicode(follow):
    text = "town,n\nŁódź,1.5\nOslo,2.5\n"
    for encoding in ("iso8859_2", "utf-8"):
        assert follow(text.encode("iso8859_2"), text.encode(encoding), encoding="iso8859_2")[0][0] == ["Łódź", 1.5]


def test_the_sheet_is_found_by_name_or_position(follow):
    orders, people = [("a", "b"), (1, 1.5), (2, 2.5)], [("name", "age"), *VALUES]
    earlier = workbook({"Orders": orders, "May": people})
    assert follow(earlier, workbook({"Orders": orders, "More": orders, "May": people}), sheet="May")[0] == VALUES
    assert follow(earlier, workbook({"Orders": orders, "June": people}), sheet="2") == (VALUES, {"sheet": "2"})
    assert follow(earlier, workbook({"June": people}), sheet="May") == (VALUES, {})
    assert follow(earlier, PEOPLE, sheet="May") == (VALUES, {})


def test_a_workbook_of_format_1_passes_on_its_fractions(bench, follow):
    def in_percent(sheet):
        for cell in sheet["B"][1:]:
            cell.number_format = "0%"

    book = workbook({"Rates": [("name", "rate"), ("a", 0.05), ("b", 0.25)]}, in_percent)
    data = bench.dataset(book)
    old = Precedent.of(replace(data, reading={"sheet": "Rates"}), {})
    assert follow(book, book)[0] == [["a", 5], ["b", 25]]
    assert follow(old, book) == ([["a", 0.05], ["b", 0.25]], {"percent": "fraction"})
    assert follow(old, book, {"percent": "points"})[0] == [["a", 5], ["b", 25]]
    assert Precedent.of(data, {}).agrees_with(data)
    assert not old.agrees_with(data)


def test_only_data_that_came_out_otherwise_is_read_again(bench):
    precedent = Precedent.of(bench.dataset("area,n\n007,1.5\n12,2.5\n"), {})
    assert precedent.agrees_with(bench.dataset("area,n\n008,1.5\n15,2.5\n"))
    assert not precedent.agrees_with(bench.dataset("area,n\n12,1.5\n15,2.5\n"))


def test_a_local_run_reads_its_test_file_like_its_data(tmp_path):
    (tmp_path / "days.csv").write_text(DAYS)
    (tmp_path / "test.csv").write_text("day,half\n02/11/2024,late\n11/02/2024,early\nday,half\n03/10/2024,late\n")
    result = pithead.run("tree", tmp_path / "days.csv", target="half", folds=0, test=tmp_path / "test.csv")
    assert result.summary["test_accuracy"] == 1
    assert [note.count for note in result.receipt if note.reading == "test"] == [1]
