from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.mining.contract import Task
from pithead.mining.patterns.baskets import BasketParams, read_baskets, suggest_baskets
from pithead.mining.patterns.baskets.partitions import NO_DATE
from tests.support import baskets, reference_file


def read(bench, data, date=None, **params):
    return read_baskets(Task(data, validate(BasketParams, params), bench.runner), date)


def contents(bench, found):
    names, by_label = found.names.to_pylist(), {}
    for partition in found.partitions:
        offsets, items = partition.arrays(bench.space)
        assert (offsets.dtype, items.dtype) == (np.int64, np.int32)
        for at, label in enumerate(partition.labels(bench.space).to_pylist()):
            assert label not in by_label
            by_label[label] = sorted(names[item] for item in items[offsets[at] : offsets[at + 1]])
    assert len(by_label) == found.count
    return by_label


def counts(found):
    return dict(zip(found.names.to_pylist(), found.counts.tolist(), strict=True))


def noted(found, words):
    [note] = [note for note in found.receipt if words in note.reason]
    return note


def test_lines_lose_repeats_and_padding_and_items_are_ranked(bench):
    found = read(bench, bench.dataset(baskets([["b", "a", "a "], ["c", ""], ["c", "b"], ["c"]]), partition_rows=3))
    assert contents(bench, found) == {"0": ["a", "b"], "1": ["c"], "2": ["b", "c"], "3": ["c"]}
    assert list(counts(found).items()) == [("c", 3), ("b", 2), ("a", 1)]


def test_an_excluded_item_goes_but_its_basket_still_counts(bench):
    found = read(bench, bench.dataset(baskets([["bag", "tea"], ["bag"]])), exclude=["bag", "bga"])
    assert contents(bench, found) == {"0": ["tea"], "1": []}
    assert (noted(found, "as asked").count, noted(found, "not in the data").examples) == (2, ("bga",))


def test_a_view_keeps_its_row_numbers(bench):
    data = bench.dataset(baskets(["ab", "c", "bd", "e"]), partition_rows=2)
    masks = [np.array([False, True]), np.array([False, False])]
    views = tuple(partition.where(bench.space, mask) for partition, mask in zip(data.partitions, masks, strict=True))
    found = read(bench, replace(data, partitions=views))
    assert (contents(bench, found), counts(found)) == ({"1": ["c"]}, {"c": 1})


def test_a_baskets_rows_may_be_anywhere_in_a_long_table(bench):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"order": random.integers(40, size=300), "sku": random.integers(12, size=300)}).astype(str)
    frame["units"] = random.integers(-1, 4, 300)
    found = read(bench, bench.dataset(frame, partition_rows=50), basket="order", item="sku", quantity="units")
    sold = frame[frame["units"] > 0]
    assert len(found.partitions) > 1
    assert contents(bench, found) == {order: sorted(set(skus)) for order, skus in sold.groupby("order")["sku"]}
    assert counts(found) == sold.groupby("sku")["order"].nunique().to_dict()
    assert noted(found, "0 or less").count == len(frame) - len(sold)
    assert noted(found, "Repeats").count == sold.duplicated(["order", "sku"]).sum()


def test_two_codes_with_one_name_stay_apart(bench):
    rows = [("A", "Mug"), ("A", "Mug"), ("A", "damaged"), ("B", "Mug"), ("C", "Jug"), ("D", None), ("E", "C")]
    frame = pd.DataFrame(rows, columns=["sku", "title"]).assign(order="1")
    found = read(bench, bench.dataset(frame, partition_rows=2), basket="order", item="sku", item_name="title")
    assert found.keys.to_pylist() == list("ABCDE")
    assert found.names.to_pylist() == ["Mug (A)", "Mug (B)", "Jug", "D", "C (E)"]


def test_a_basket_has_its_earliest_date(bench):
    days = pd.to_datetime(["2024-03-02", None, "2024-03-01", None])
    frame = pd.DataFrame({"order": list("aaab"), "sku": list("wxyz"), "day": days})
    [partition] = read(bench, bench.dataset(frame), "day", basket="order", item="sku").partitions
    assert partition.dates(bench.space).tolist() == [days[2].value // 1000, NO_DATE]


def test_nothing_left_names_the_cause(bench):
    frame = pd.DataFrame({"order": ["a", "a"], "sku": ["x", "y"], "units": [0, -2]})
    with pytest.raises(InputError, match='"units" of 0 or less'):
        read(bench, bench.dataset(frame), basket="order", item="sku", quantity="units")


SALES = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1001,85A,Red mug,6,2024-01-02 08:26:00,2.5,17850
1001,71,Lantern,1,2024-01-02 08:26:00,3.5,17850
1002,85A,Red mug,2,2024-01-03 09:00:00,2.5,13047
C1003,71,Lantern,-1,2024-01-04 10:00:00,3.5,17850
"""


def test_a_long_tables_columns_are_found_by_name_and_reported(bench):
    data = bench.dataset(SALES)
    expected = {"basket": "InvoiceNo", "item": "StockCode", "quantity": "Quantity", "item_name": "Description"}
    assert suggest_baskets(data) == expected
    found = read(bench, data)
    assert contents(bench, found) == {"1001": ["Lantern", "Red mug"], "1002": ["Red mug"]}
    assert "basket: InvoiceNo" in noted(found, "Chosen").examples


def test_a_filter_does_not_hide_that_a_table_is_long(bench):
    rows = [(f"o{order}", sku, "FR" if order < 5 else "UK") for order in range(100) for sku in ("tea", "jam")]
    data = bench.dataset(pd.DataFrame(rows, columns=["order", "sku", "land"]))
    filters = [{"column": "land", "operator": "=", "value": "FR"}]
    assert bench.run("itemsets", data, filters=filters).summary["baskets"] == 5


def test_named_columns_are_used_alone(bench):
    assert counts(read(bench, bench.dataset(SALES), basket="InvoiceNo", item="StockCode")) == {"85A": 2, "71": 2}


@pytest.mark.parametrize(
    "text",
    [
        "bon,ware\nA,tea\nA,jam\nB,tea\nB,rye\n",
        "order,thing,price\n1,tea,2\n1,jam,3\n2,tea,2\n3,jam,3\n",
        "bon,ware,preis\n1,tea,2\n1,jam,3\n2,tea,2\n3,jam,3\n",
    ],
)
def test_what_may_be_a_long_table_is_not_mined_row_by_row(bench, text):
    with pytest.raises(InputError, match="Choose the basket and item columns"):
        read(bench, bench.dataset(text))
    assert read(bench, bench.dataset(text), baskets_from="attributes").count == 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tid,tea,jam\n1,1,0\n2,0,1\n3,1,1\n", {"jam": 2, "tea": 2}),
        ("basket,tea,jam\n1,1,0\n2,1,1\n", {"jam": 1, "tea": 2}),
        ("name,tea,jam\nAnn,2,0\nBo,0,1\nCy,1,1\n", {"jam": 2, "tea": 2}),
        ("tea,jam\n1,1\n1,0\n1,1\n", {"jam": 2, "tea": 3}),
        ("cable,phone,charger\n1,2,0\n0,0,1\n1,1,0\n0,0,1\n", {"cable": 2, "phone": 2, "charger": 2}),
        ("order,101,102\nA,1,0\nB,0,1\nC,1,1\n", {"101": 2, "102": 2}),
    ],
)
def test_a_one_hot_tables_items_are_its_products_alone(bench, text, expected):
    assert counts(read(bench, bench.dataset(text))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\nd,e,f\n",
        "a,b\nc,d\ne,f\n",
        "tea\njam\nrye\njam\nrye\n",
        "book,pen,ink\nmug,tea,jam\nmug,fig,rye\n",
        "item1,item2,item3\nitem4,item5,item6\n",
        "1999,2001,2005\n3,8,14\n5,8,21\n",
        "fig\na,b,c\nd,e,f\ng,h,i\n",
        "caviar,truffle,saffron\ntea,jam,rye\njam,rye,fig\nrye,tea,jam\n",
    ],
)
def test_a_first_line_that_may_be_a_basket_is_never_dropped_on_a_guess(bench, text):
    data, lines = bench.dataset(text), [sorted(line.split(",")) for line in text.splitlines()]
    for form in (None, "lines"):
        with pytest.raises(InputError, match=r'may be a basket.*layout "One basket a line" \(baskets\)'):
            read(bench, data, baskets_from=form)
    for choice in ({"layout": "baskets"}, {"header": False}):
        assert list(contents(bench, read(bench, bench.dataset(text, **choice))).values()) == lines


def test_a_header_in_doubt_can_be_confirmed(bench):
    text = "starter,main\nsoup,fish\n"
    assert counts(read(bench, bench.dataset(text), baskets_from="attributes")) == {"starter=soup": 1, "main=fish": 1}
    found = read(bench, bench.dataset(text, header=True), baskets_from="lines")
    assert (counts(found), noted(found, "The header").examples) == ({"fish": 1, "soup": 1}, ("starter, main",))


@pytest.mark.parametrize("header", ["item1,item2,item3", "Item 1,Item 2,Item 3", "V1,V2,V3"])
def test_numbered_names_are_a_header(bench, header):
    found = read(bench, bench.dataset(f"{header}\na,b,c\nd,e,f\n"))
    assert list(contents(bench, found).values()) == [list("abc"), list("def")]


@pytest.mark.parametrize(
    "text",
    [
        "sky,wind,play\nsun,low,yes\nsun,high,no\nrain,low,yes\nrain,high,no\n",
        "tax,arms,aid\nfor,for,against\nagainst,for,for\nfor,against,against\nfor,for,for\n",
    ],
)
def test_a_table_of_categories_keeps_its_header(bench, text):
    found = read(bench, bench.dataset(text))
    assert (found.shape.form, found.count) == ("attributes", 4)


def test_a_message_names_a_choice_by_its_label_and_by_its_parameter(bench):
    with pytest.raises(InputError, match=r'set "Baskets are" \(baskets_from\) to "One item a row.*" \(long\)'):
        read(bench, bench.dataset(SALES), baskets_from="one_hot", quantity="Quantity")


@pytest.mark.parametrize(
    "text",
    [
        "tea,jam,rye\n2,1,\n1,0,0\n,3,1\n",
        "order_id,tea,jam,rye\n1,1,1,0\n2,1,0,0\n3,0,1,1\n",
        "tea,jam,rye\nTrue,True,False\nTrue,False,False\nFalse,True,True\n",
        "Transaction,tea,jam,rye\nT1,x,x,\nT2,x,,\nT3,,x,x\n",
        "order_id,Item 1,Item 2\n1,tea,jam\n2,tea,\n3,jam,rye\n",
        'order_id,items\n1,"tea, jam"\n2,tea\n3,"jam, rye"\n',
        'items\n"tea,jam"\n"tea"\n"jam,rye"\n',
    ],
    ids=["quantities", "ones", "booleans", "crosses", "item columns", "listed in a cell", "quoted lines"],
)
def test_every_form_gives_the_same_baskets(bench, text):
    found = read(bench, bench.dataset(text, partition_rows=2))
    assert list(contents(bench, found).values()) == [["jam", "tea"], ["tea"], ["jam", "rye"]]


def test_a_file_without_a_header_is_lines_as_typed(bench):
    found = read(bench, bench.dataset("1 007 3\n1 7 3.0\n"))
    assert contents(bench, found) == {"0": ["007", "1", "3"], "1": ["1", "3.0", "7"]}


def test_other_tables_are_pairs_with_numbers_in_ranges(bench):
    text = "person_id,plan,age,planet\n1,gold,20,Earth\n2,gold,30,Earth\n3,,40,Earth\n4,free,50,Earth\n"
    found = read(bench, bench.dataset(text), bins=2)
    assert counts(found) == {"plan=gold": 2, "plan=free": 1, "age=up to 30": 2, "age=over 30": 2}
    assert noted(found, "left out").examples == ("person_id", "planet")


@pytest.mark.parametrize("center", [0, 10])
def test_measurements_are_not_taken_for_one_hot(bench, center):
    frame = pd.DataFrame(np.random.default_rng(0).normal(center, size=(40, 3)), columns=list("abc"))
    assert read(bench, bench.dataset(frame)).shape.form == "attributes"


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"basket": "InvoiceNo"}, "item"),
        ({"basket": "InvoiceNo", "item": "InvoiceNo"}, "item"),
        ({"baskets_from": "one_hot", "quantity": "Quantity"}, "quantity"),
    ],
)
def test_parameters_that_do_not_fit_are_named(bench, params, field):
    with pytest.raises(InputError) as refusal:
        read(bench, bench.dataset(SALES), **params)
    assert refusal.value.field == field


def test_the_online_retail_export(bench):
    found = read(bench, bench.dataset(reference_file("baskets/online_retail_2010-12_2011-03.csv.gz")))
    assert (found.count, len(found.names), found.occurrences) == (5406, 3204, 136628)
    assert found.names[:2].to_pylist() == ["WHITE HANGING HEART T-LIGHT HOLDER (85123A)", "REGENCY CAKESTAND 3 TIER"]
