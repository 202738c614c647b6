import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pithead.errors import InputError
from pithead.mining.results import Table
from pithead.service.paging import View, page_of_table

ITEMS = ["whole milk", "Bread", "50% cocoa", "it's tea"]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "row": np.arange(230),
            "items": [list(random.choice(ITEMS, random.integers(1, 4), replace=False)) for _ in range(230)],
            "count": random.integers(0, 9, 230) * 500,
            "share": random.random(230).round(2),
            "useful": random.random(230) < 0.3,
            'odd "name"; --': random.choice(["north", "south"], 230),
        }
    )


@pytest.fixture
def page(bench, frame):
    whole = pa.Table.from_pandas(frame)
    parts = tuple(bench.space.write_part(whole[start:end]) for start, end in [(0, 70), (70, 70), (70, 230)])

    def fetch(prefer=None, **view):
        table = Table("Rows", parts, prefer=prefer or {}, percents=("share",))
        return page_of_table(bench.storage, table, View(**view))

    return fetch


def numbers(page):
    return [row["row"] for row in page.items]


def test_pages_follow_the_stored_order_across_parts(page):
    assert numbers(page(page=2)) == list(range(50, 100))
    assert (page(page=99).page, numbers(page(page=99))) == (5, list(range(200, 230)))


def test_ties_keep_the_stored_order_so_that_no_row_is_on_two_pages(page, frame):
    shown = [row for number in range(1, 6) for row in numbers(page(order=["-count"], page=number))]
    assert shown == frame.sort_values("count", ascending=False, kind="stable").row.tolist()


@pytest.mark.parametrize(
    ("column", "text", "passes"),
    [
        ("count", "> 2,000", lambda f: f["count"] > 2000),
        ("count", "500", lambda f: f["count"] == 500),
        ("count", "500..1500", lambda f: f["count"].between(500, 1500)),
        ("share", ">= 50%", lambda f: f.share >= 0.5),
        ("share", "<7", lambda f: f.share < 0.07),
        ("share", "57%", lambda f: f.share == 0.57),
        ("share", "<= .25", lambda f: f.share <= 0.25),
        ("useful", "no", lambda f: ~f.useful),
        ('odd "name"; --', "NOR", lambda f: f.iloc[:, -1] == "north"),
        ("items", "it's", lambda f: f["items"].map(lambda items: "it's tea" in items)),
        ("items", "%", lambda f: f["items"].map(lambda items: "50% cocoa" in items)),
        ("items", "milk, bread", lambda f: f["items"].map(lambda items: {"whole milk", "Bread"} <= set(items))),
    ],
)
def test_a_filter_keeps_the_rows_that_pass(page, frame, column, text, passes):
    expected = frame[passes(frame)].row.tolist()
    found = page(filters={column: text}, per_page=500)
    assert expected
    assert (found.total, numbers(found)) == (len(expected), expected)


def test_a_search_looks_in_every_column_of_words(page, frame):
    passes = frame["items"].map(lambda items: "Bread" in items) & (frame.iloc[:, -1] == "south")
    assert numbers(page(search="south, bread", per_page=500)) == frame[passes].row.tolist()


def test_rows_that_are_not_preferred_are_hidden_and_counted(page, frame):
    found = page(prefer={"useful": True})
    assert (found.total, found.hidden) == (frame.useful.sum(), (~frame.useful).sum())
    assert page(prefer={"useful": True}, everything=True).total == 230


def test_nothing_is_hidden_if_that_would_leave_nothing(page, frame):
    found = page(prefer={"useful": True}, filters={"useful": "no"})
    assert (found.total, found.hidden) == ((~frame.useful).sum(), 0)


@pytest.mark.parametrize("view", [{"filters": {"count": "many"}}, {"filters": {"count": ">"}}, {"order": ["-size"]}])
def test_a_view_that_makes_no_sense_is_refused(page, view):
    with pytest.raises(InputError):
        page(**view)


def test_a_users_columns_may_have_any_name(bench):
    columns = {"file_row_number": [9, 8, 7], "file_index": [5, 5, 5], "A": [1, 2, 3], "a": [2, 3, 1], "x.y": [0, 1, 2]}
    table = Table("Rows", (bench.space.write_part(pa.table(columns)),))
    assert [row["A"] for row in page_of_table(bench.storage, table, View(order=["a"])).items] == [3, 1, 2]


def test_nested_lists_are_searched_by_item(bench):
    table = Table("Rows", (bench.space.write_part(pa.table({"pattern": [[["a"], ["b", "c"]], [["a"]]]})),))
    assert page_of_table(bench.storage, table, View(search="c")).items == [{"pattern": [["a"], ["b", "c"]]}]
