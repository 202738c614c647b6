"""Seeded random tables and baskets, dressed at random, are recognized with no option given."""

import csv
import io
import random
from datetime import date, timedelta

import pytest

from tests.unit.reading.files import SEEDS, columns_of

WORDS = ["tea", "whole milk", "jam", "rye bread", "fig", "egg", "sour cream", "nut", "oil", "ham", "rice", "soda"]
CELLS = {
    "amount": lambda chance, n: f"{chance.uniform(-50, 5000):.2f}",
    "visits": lambda chance, n: str(chance.randrange(30)),
    "customer id": lambda chance, n: f"{n:05}",
    "city": lambda chance, n: chance.choice(["Oslo", "New York", "Rome", "Paris, TX"]),
    "member": lambda chance, n: chance.choice(["yes", "no"]),
    "name": lambda chance, n: f"{chance.choice(['Ann', 'Bo'])} {'abcdefghij'[n % 10]}{'klmnopqrst'[n // 10 % 10]}",
    "joined": lambda chance, n: str(date(2024, 1, 1) + timedelta(chance.randrange(300))),
    "review": lambda chance, n: f"The {chance.choice(WORDS)} was good, the {chance.choice(WORDS)} was not.",
}


def written(rows, delimiter, padded):
    width = max(map(len, rows)) if padded else 0
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([*row, *[""] * (width - len(row))] for row in rows)
    return file.getvalue()


def some_table(chance):
    names = chance.sample(list(CELLS), chance.randint(2, 6))
    header = chance.random() < 0.8 or not {"amount", "visits"} & set(names)
    gaps = chance.choice([0, 0, 0.1]) if header else 0
    rows = [
        ["" if at and chance.random() < gaps else CELLS[name](chance, n) for at, name in enumerate(names)]
        for n in range(chance.choice([8, 30, 100]))
    ]
    above = chance.choice(
        [[], [], [["Sales report"]], [["Sales, May 2024"], []], [["Shop:", "North"], ["Rows:", "8"], []]]
    )
    below = chance.choice([[], [], [[], ["Thank you"]], [["Source: the shop"]], [["(8 rows affected)"]]])
    lines = [*above, names, *rows, *below] if header else rows
    return written(lines, chance.choice(",;\t|"), chance.random() < 0.5), names if header else None, rows


def some_baskets(chance):
    numbers, codes = [str(n) for n in range(1, 40)], [f"{n}{'A' * (n % 4 == 0)}" for n in range(22_000, 22_040)]
    items = chance.choice([WORDS, numbers, codes])
    low, high = chance.choice([(1, 3), (1, 8), (2, 4), (5, 7)])
    baskets = [chance.sample(items, chance.randint(low, high)) for _ in range(chance.choice([15, 100]))]
    if chance.random() < 0.5:
        baskets = [sorted(basket) for basket in baskets]
    delimiter = chance.choice(",;\t" if items is WORDS else ",;\t ")
    return written(baskets, delimiter, delimiter != " " and chance.random() < 0.5), baskets


@pytest.mark.parametrize("seed", range(5 * len(SEEDS)))
def test_tables_keep_every_row_and_name(bench, seed):
    text, names, rows = some_table(random.Random(seed))
    data = bench.dataset(text)
    expected = names or [f"column{position + 1}" for position in range(len(rows[0]))]
    assert (data.layout, data.names, data.rows) == ("table", expected, len(rows)), text[:400]


@pytest.mark.parametrize("seed", range(5 * len(SEEDS)))
def test_baskets_keep_every_line(bench, seed):
    text, baskets = some_baskets(random.Random(seed))
    data = bench.dataset(text)
    # A table with no header is mined as lines too.
    assert (data.header, data.rows) == (False, len(baskets)), text[:400]
    assert data.layout == "table" or columns_of(bench, data) == {"items": baskets}
