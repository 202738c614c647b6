"""Each column's type comes from all of its values, and doubt is never settled in silence."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pithead.data.cells import parse_numbers
from pithead.data.dates import parse_dates
from pithead.data.rows import Rows
from pithead.errors import InputError
from tests.unit.reading.files import columns_of, read, receipt_of


def column(name, values, delimiter=","):
    return pd.DataFrame({name: values, "other": "x"}).to_csv(index=False, sep=delimiter)


def test_numbers_as_people_write_them():
    spelled = {
        "1e-3": 0.001, "+5": 5, ".5": 0.5, "1,5": 1.5, "0,125": 0.125, "1,234.5": 1234.5, "1.234,5": 1234.5,
        "1,234,567": 1234567, "12,34,567": 1234567, "1 234": 1234, "(1,234.50)": -1234.5, "-$5": -5, "$-5": -5,
        "($5.00)": -5, "5-": -5, "−5": -5, "１２": 12, "12 %": 12, "R$ 3,50": 3.5, "7 EUR": 7, "1,5E-03": 0.0015,
        "$ -": 0, "- €": 0, "5,-": 5, "1.200,- €": 1200, "CHF 5.–": 5,
    }  # fmt: skip
    assert parse_numbers(pa.array(spelled.keys())).tolist() == list(spelled.values())
    others = ["1,234", "1,2,3", "1.2.3", "(5", "1-2", "inf", "1e999", "A5", "", None, "$", "12 34"]
    assert np.isnan(parse_numbers(pa.array(others))).all()


def test_dates_as_people_write_them():
    days = [
        "2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "31-JAN-24",
        "January 31st, 2024", "Wed, 31 Jan 2024", "31. Januar 2024", "2024年1月31日", "20240131", "45322", "1706659200",
        "31JAN2024", "31 janv. 2024", "31-gen-24",
    ]  # fmt: skip
    assert parse_dates(pa.array(days)).to_pylist() == [datetime(2024, 1, 31)] * len(days)
    times = ["2024-01-31T13:05:00Z", "2024-01-31 14:05:00.000+01:00", "1/31/2024 1:05 PM", "31.01.2024, 13:05"]
    times += ["31/01/2024 1:05:00 p. m.", "31JAN2024:13:05:00", "2024-01-31 13:05:00,000"]
    assert parse_dates(pa.array(times)).to_pylist() == [datetime(2024, 1, 31, 13, 5)] * len(times)
    assert [day.year for day in parse_dates(pa.array(["15/03/55", "15/03/45"])).to_pylist()] == [1955, 2045]
    others = ["01/02/2024", "2024-02-30", "1.2.10", "1 2 10", "2024-01-31 25:00", "soon", "12", None]
    assert parse_dates(pa.array(others)).null_count == len(others)


TYPES = [
    ("identifier", "customer_id", [5, 5, 7]),
    ("identifier", "CustomerID", ["17850.0", "13047.0"]),
    ("identifier", "InvoiceNo", [536365, 536366, 536366]),
    ("identifier", "customer", range(1, 31)),
    ("identifier", "", range(30)),
    ("identifier", "ref", [f"{n:04}" for n in range(30)]),
    ("identifier", "email", [f"u{n}@example.org" for n in range(30)]),
    ("identifier", "card", [4 * 10**15 + n for n in range(30)]),
    ("number", "income", range(20_000, 20_030)),
    ("number", "x", range(30)),
    ("number", "paid", [5, 7, 9]),
    ("number", "number of visits", [5, 7, 9]),
    ("number", "key", [0, 1, 1]),
    ("number", "size", ["1", "NA", "?", "#DIV/0!", "2"]),
    ("number", "size", ["1.5", "1E3", "2"]),
    ("number", "sales to date", [45_000, 46_000]),
    ("category", "zip", [10115, 10115, 80331]),
    ("category", "doors", ["2", "3", "4", "5more"] * 5),
    ("category", "land", ["NA", "DE", "NA"]),
    ("date", "day", ["2024-01-31", "n/a", "2024-02-01"]),
    ("date", "day", ["2024-01-31", "0000-00-00", "0000-00-00"]),
    ("identifier", "contact", ["+4915112345678", "+441234567890", "+33123456789"]),
    ("date", "order date", [45322, 45323]),
    ("text", "note", [f"the parcel {n} came late and was wet" for n in range(9)]),
    ("text", "note", [f"这个包裹{n}来得太晚而且已经湿透了" for n in range(9)]),
]


@pytest.mark.parametrize(("expected", "name", "values"), TYPES)
def test_column_types(bench, expected, name, values):
    assert bench.dataset(column(name, values)).columns[0].type == expected


@pytest.mark.parametrize("code", ["007", "1E3", "A17"])
def test_a_late_code_keeps_its_whole_column_as_typed(bench, code):
    values = [str(n % 9) for n in range(5000)] + [code, "NA"]
    assert read(bench, column("part", values), partition_rows=2000)["part"] == values


def test_a_job_may_use_a_column_as_another_type(bench):
    data = bench.dataset("code;n;day\n1.500;2,50;13/01/2024\n007;1;01/02/2024\n", types={"day": "category"})
    rows = Rows.of(bench.space, data.partitions[0])
    assert rows.number("code").tolist() == [1500, 7]
    assert rows.text("n").to_pylist() == ["2,50", "1"]
    assert rows.date("day").to_pylist() == [datetime(2024, 1, 13), datetime(2024, 2, 1)]
    sent = Rows.from_records([{"n": "1.500"}, {"n": 1.125}, {}], data.conventions)
    np.testing.assert_array_equal(sent.number("n"), [1500, 1.125, np.nan])


def test_types_can_be_set(bench):
    frame = pd.DataFrame({"id": ["1", "2"], "grade": [1, 2], "at": [1706659200, 0]})
    types = {"id": "number", "grade": "category", "at": "date"}
    expected = {"id": [1, 2], "grade": ["1", "2"], "at": [datetime(2024, 1, 31), None]}
    assert read(bench, frame, types=types) == read(bench, frame.to_csv(index=False), types=types) == expected
    with pytest.raises(InputError, match='Did you mean "grade"'):
        bench.dataset(frame, types={"grad": "number"})


@pytest.mark.parametrize(
    ("value", "delimiter", "field", "answers"),
    [
        ("1,234", ",", "decimal", {".": 1234, ",": 1.234}),
        ("1.234", ";", "decimal", {".": 1.234, ",": 1234}),
        ("01/02/2024", ",", "date_order", {"day_first": datetime(2024, 2, 1), "month_first": datetime(2024, 1, 2)}),
    ],
)
def test_doubt_names_the_line_the_value_and_the_option(bench, value, delimiter, field, answers):
    text = column("v", [None, value], delimiter)
    with pytest.raises(InputError, match=f"{value} on line 3.*Choose.*{field}") as refusal:
        bench.dataset(text)
    assert refusal.value.field == field
    assert {choice: read(bench, text, **{field: choice})["v"][1] for choice in answers} == answers


def test_other_cells_settle_doubt(bench):
    assert read(bench, column("v", ["1,234"] * 9 + ["1,5"]), partition_rows=3)["v"][0] == 1.234
    assert read(bench, 'v,w\n"1,234",2.5\n')["v"] == [1234]
    assert read(bench, "v;w\n1.234;2,5\n")["v"] == [1234]
    assert read(bench, "v,w\n1.234,2\n")["v"] == [1.234]
    assert read(bench, column("v", ["01/02/2024"] * 9 + ["01/13/2024"]))["v"][0] == datetime(2024, 1, 2)


def test_year_first_leaves_dates_that_end_in_their_year_alone(bench):
    assert read(bench, column("v", ["31/01/2024", "01/02/2024"]), date_order="year_first")["v"][1].month == 2
    with pytest.raises(InputError, match="its day or its month may come first"):
        read(bench, column("v", ["01/02/2024", "03/04/2024"]), date_order="year_first")


def test_a_short_year_may_come_first(bench):
    text = column("v", ["24-01-31", "24-02-15", "24-03-01"])
    with pytest.raises(InputError, match=r"24-01-31 on line 2.*year may come first"):
        bench.dataset(text)
    assert read(bench, text, date_order="year_first")["v"][0] == datetime(2024, 1, 31)
    assert read(bench, column("v", ["31-01-24", "15-02-24", "01-03-24"]))["v"][0] == datetime(2024, 1, 31)


@pytest.mark.parametrize("values", [["$5.00", "€7.00", "¥700"], ["12%", "0.15", "14%"]])
def test_numbers_in_different_units_are_not_pooled(bench, values):
    data = bench.dataset(column("v", values), partition_rows=1)
    assert columns_of(bench, data)["v"] == values
    assert "mix units" in data.receipt[0].reason
    assert bench.dataset(column("v", values), types={"v": "number"}).columns[0].gaps == 0


def test_a_sign_on_some_cells_is_one_unit(bench):
    assert read(bench, column("v", ["12%", "0.5", "14"]))["v"] == [12, 0.5, 14]
    assert read(bench, column("v", ["$5", "7", "8 USD"]))["v"] == [5, 7, 8]


def test_both_date_orders_in_one_column_are_refused(bench):
    with pytest.raises(InputError, match=r"day first on line 2 .* month first on line 3"):
        bench.dataset(column("v", ["13/01/2024", "01/13/2024"]))


def test_values_that_look_alike_stay_apart_and_are_reported(bench):
    data = bench.dataset(column("city", [f"town {n}" for n in range(40)] * 2 + ["Oslo", "Oslo", "oslo."]))
    assert columns_of(bench, data)["city"][-1] == "oslo."
    assert list(receipt_of(data).values()) == [1]


def test_profiles_add_up_over_partitions(bench):
    frame = pd.DataFrame(
        {
            "x": [0.1, 0.3, 0.3, None, 2.0, 1.0],
            "n": [1, 2, 2, 4, 4, 4],
            "c": ["a", "b", "b", None, "b", "a"],
            "d": pd.to_datetime(["2024-01-01", "2024-01-04", "2024-01-04", None, None, None]),
        }
    )
    x, n, c, d = bench.dataset(frame, partition_rows=2).columns
    assert (x.gaps, x.distinct, x.minimum, x.maximum) == (1, 4, 0.1, 2.0)
    assert [bar for bar in x.histogram if bar[1]][:2] == [("0.1 to 0.2", 1), ("0.3 to 0.4", 2)]
    assert n.histogram == (("1", 1), ("2", 2), ("3", 0), ("4", 3))
    assert (c.gaps, c.distinct, c.histogram) == (1, 2, (("b", 3), ("a", 2)))
    assert (d.gaps, d.histogram[0], d.histogram[-1]) == (3, ("2024-01-01", 1), ("2024-01-04", 2))


def test_many_distinct_values_are_estimated(bench):
    [x] = bench.dataset(pd.DataFrame({"x": np.arange(300_000.0) % 100_000})).columns
    assert x.distinct_is_estimate
    assert x.distinct == pytest.approx(100_000, rel=0.03)


def test_a_unit_is_dropped_unless_the_column_mixes_them(bench):
    columns = read(bench, "length,pack,code\n39.5 mm,500 g,85123g\n-2 mm,2 kg,85124g\n41 mm,250 g,85125g\n")
    assert (columns["length"], columns["pack"][1], columns["code"][0]) == ([39.5, -2, 41], "2 kg", "85123g")


def test_a_saved_series_keeps_its_name(bench):
    assert read(bench, ",shop\n7,a\n3,b\n9,a\n")["shop"] == ["a", "b", "a"]
