"""Bounds, ledger marks and short years."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from pithead.data.cells import parse_numbers, read_numbers
from pithead.data.dates import parse_dates, read_dates
from pithead.data.reading.centuries import century_start


def test_a_bound_stands_for_its_number():
    bounds = {"<0.5": 0.5, ">= 100": 100, "≤5": 5, "3+": 3, "< -2,5": -2.5, ">$1,000.50": 1000.5, "<1e-5": 1e-5}
    numbers = read_numbers(pa.array([*bounds, "+3", "<=50K", "<", "A+"]))
    np.testing.assert_array_equal(numbers.values, [*bounds.values(), 3, np.nan, np.nan, np.nan])
    assert numbers.bounded.tolist() == [True] * len(bounds) + [False] * 4


def test_credits_and_debits_have_opposite_signs():
    assert parse_numbers(pa.array(["50.00 CR", "1,200.50Cr", "$7.25 DR", "3"])).tolist() == [-50, -1200.5, 7.25, 3]


def test_long_numbers_are_rounded_as_python_rounds_them():
    spelled = ["0,1234567890123456789", "123456789012345678901,5", "-1,7976931348623157e308", "4,9e-324"]
    assert parse_numbers(pa.array(spelled)).tolist() == [float(cell.replace(",", ".")) for cell in spelled]


def test_a_cell_reads_alike_among_many_spellings_and_in_a_slice():
    cells = ["1.234,5 €", "US$ (5.00)", "50 CR", "5²", "2021.04.19.", "Jan 2024", "2024-1-5", "1/13/24", None, "$ -"]
    crowd = pa.array([f"{'x' * (n % 20)} {n} {'y' * (n // 20)}" for n in range(400)] + cells)
    for among in crowd, crowd[395:]:
        np.testing.assert_array_equal(parse_numbers(among)[-len(cells) :], parse_numbers(pa.array(cells)))
        assert parse_dates(among)[-len(cells) :] == parse_dates(pa.array(cells))


def test_dates_that_end_in_a_dot():
    days = ["2021.04.19.", "2021. 04. 19.", "2021. 4. 19. 0:00", "19.4.2021.", "19. 04. 2021.", "19.04.2021 г."]
    assert parse_dates(pa.array(days)).to_pylist() == [datetime(2021, 4, 19)] * len(days)


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("birth_date", [1946, 1947, 1988, 2012, 2024]),
        ("Geburtsdatum", [1931, 1935]),
        ("DOB", range(1921, 1999)),
        ("day", [1946, 1947, 1948, 1987, 1989]),
        ("day", [1960, 2024, 2025]),
        ("day", [1998, 2024, 2031, 2035]),
        ("card_expiry", [2027, 2031]),
        ("maturity", [2026, 2045, 2056]),
    ],
)
def test_short_years_fall_in_their_century(name, years):
    text = pa.array([f"14/03/{year % 100:02}" for year in years])
    start = century_start(name, read_dates(text).short_years())
    assert [day.year for day in parse_dates(text, None, start).to_pylist()] == list(years)
