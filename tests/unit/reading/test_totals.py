"""A row is taken for a total only if its numbers add up, however its file is cut into partitions."""

import random
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from pithead.data.reading import totals
from pithead.data.reading.totals import find_totals, has_candidates, ledger
from pithead.engine import codec
from tests.unit.reading.files import read


def found(rows, typed, cuts=(), encoded=False):
    columns = [pa.array([str(cell) or None for cell in cells], pa.string()) for cells in zip(*rows, strict=True)]
    table = pa.table({str(at): cells.dictionary_encode() if encoded else cells for at, cells in enumerate(columns)})
    typed, spans = frozenset(typed), list(pairwise([0, *cuts, len(rows)]))
    if not any(has_candidates(table[low:high], typed, high == len(rows)) for low, high in spans):
        return []
    ledgers = [ledger(table[low:high], np.arange(low, high), typed, high == len(rows)) for low, high in spans]
    return find_totals(codec.decode(codec.encode(ledgers))).tolist()


# A star marks the totals.
CASES = {
    "groups": ("East,a,10|East,b,15|*East Total,,25|West,c,7|West,d,1|*West Total,,8|*Total,,33", {2}),
    "a company": ("Shell,40|Eni,31|Total,55", {1}),
    "a company that is nearly the sum": ("Shell,40|Eni,31|Total,72", {1}),
    "a company at the mean": ("Shell,40|Eni,30|Total,35", {1}),
    "a company with a gap": ("Shell,UK,40|Eni,IT,31|Total,,55", {2}),
    "a company and a total": ("Shell,40|Total,55|Eni,31|*Total,126", {1}),
    "rounded": ("a,33.3|b,33.3|c,33.3|*Total,100.0", {1}),
    "a ratio beside the sum": ("a,10,0.5|b,30,0.9|*Total,40,0.8", {1, 2}),
    "several ratios": ("a,1250,0.5,7,3|b,3001,0.9,9,4|*Total,4251,0.78,8.4,3.7", {1, 2, 3, 4}),
    "thousands": ("a,1.200|b,950|c,2.000|*Summe,4.150", {1}),
    "above": ("*Total,,33|*East Total,,25|East,a,10|East,b,15|*West Total,,8|West,c,7|West,d,1", {2}),
    "nested in one column": (
        "a,1|b,2|*Oslo Total,3|c,4|d,5|*Bodø Total,9|*NO Total,12|e,6|f,7|*Lund Total,13|g,1|h,1|*Umeå Total,2"
        "|*SE Total,15|*Grand Total,27",
        {1},
    ),
    "groups of one": ("A,1|*A Total,1|B,2|*B Total,2|C,5|*C Total,5|*Grand Total,8", {1}),
    "a product among totals": ("E,Colgate Total,3|E,Tea,4|*E Total,,7|W,Jam,2|W,Colgate Total,2|*W Total,,4", {2}),
    "a label far right": ("1,a,b,c,5|2,d,e,f,6|*,,,Total:,11", {0, 4}),
    "no label": ("a,5|b,6|c,1|*,12|d,2|e,2|*,4", {1}),
    "no label by chance": ("a,1|b,2|,3", {1}),
    "among years": ("2023,5|2024,6|*Total,12", {0, 1}),
    "an average first": ("a,1|b,4|*Average,2.5|*Total,5", {1}),
    "one row": ("a,5|Total,5", {1}),
    "zeros": ("a,0|b,0|Total,0", {1}),
}


@pytest.mark.parametrize("case", CASES)
def test_totals_are_those_that_add_up(case):
    text, typed = CASES[case]
    rows = [line.lstrip("*").split(",") for line in text.split("|")]
    expected = [at for at, line in enumerate(text.split("|")) if line[0] == "*"]
    for cuts in [(), range(1, len(rows)), [1, 1]]:
        assert found(rows, typed, cuts) == expected
    assert found(rows, typed, [1], encoded=True) == expected


@pytest.mark.parametrize("seed", range(20))
def test_chance_matches_lose_no_row(seed):
    chance = random.Random(seed)
    names = [chance.choice(["Total", "Colgate Total", "Average", ""]), *["Tea"] * chance.choice([1, 5, 500])]
    most = chance.choice([1, 2, 3, 50])
    rows = [("Tea", 1), ("Tea", 1), (names[0], 2)]
    rows += [(chance.choice(names), chance.randint(1, most)) for _ in range(1500)]
    assert found(rows, {1}, sorted(chance.sample(range(1500), 3))) == []


@pytest.mark.parametrize("seed", range(10))
def test_a_report_loses_its_totals_and_keeps_its_products(seed):
    chance, rows, expected = random.Random(seed), [], []

    def close(start, *labels):
        amount = sum(row[3] for at, row in enumerate(rows) if at >= start and at not in expected)
        expected.append(len(rows))
        rows.append((*labels, round(amount, 2), chance.random()))

    for land in range(5):
        first = len(rows)
        for city in range(chance.randint(1, 4)):
            start = len(rows)
            for _ in range(chance.randint(2, 6)):
                product = chance.choice(["Tea", "Jam", "Colgate Total"])
                rows.append((f"L{land}", f"C{city}", product, chance.randrange(100, 9999) / 100, chance.random()))
            close(start, f"L{land}", f"C{city} Total", "")
        close(first, f"L{land} Total", "", "")
    close(0, "Grand Total", "", "")
    assert found(rows, {3, 4}, sorted(chance.sample(range(len(rows)), 4))) == expected


def test_a_ledger_stays_small_and_the_answer_the_same(monkeypatch):
    monkeypatch.setattr(totals, "_LARGEST_FAMILY", 10)
    rows = [("Colgate Total", 2)] * 40 + [("Total", 80)]
    assert found(rows, {1}) == found(rows, {1}, range(5, 40, 5)) == [40]
    table = pa.table({"item": ["Colgate Total"] * 40, "x": ["2"] * 40})
    assert ledger(table, np.arange(40), frozenset({1}), True).rows.tolist() == [40]


def test_a_report_read_in_partitions(bench):
    amounts = [[1000 + 37 * shop + day for day in range(5)] for shop in range(12)]
    groups = [
        [
            *(f"S{shop};{day + 1:02}.03.2024;{amount:,},50" for day, amount in enumerate(own)),
            f"S{shop} Summe;;{sum(own) + 2:,},50",
        ]
        for shop, own in enumerate(amounts)
    ]
    text = "shop;day;sales\n" + "".join(f"{line.replace(',', '.', 1)}\n" for group in groups for line in group)
    assert read(bench, text, partition_rows=7)["sales"] == [amount + 0.5 for own in amounts for amount in own]
