"""Labels, filters and the roles of columns follow the values."""

import numpy as np
import pandas as pd
import pytest

from pithead.mining.patterns.baskets import suggest_baskets
from pithead.mining.patterns.sequences.params import guess_log


def classes(bench, labels):
    text = "x,y\n" + "".join(f"{n % 7}.5,{label}\n" for n, label in enumerate(labels * 4))
    return bench.run("naive_bayes", bench.dataset(text), target="y", folds=0).summary["classes"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        (["<5", ">5", "5"], ["5", "<5", ">5"]),
        (["no", "yes", *["#N/A", "NULL", "NA", "None", "#DIV/0!"] * 3], ["no", "yes"]),
        (["None", "mild", "unknown", "n/a"], ["None", "mild", "unknown"]),
        (["NA", "EU", "#N/A"], ["EU", "NA"]),
        (["+", "-"], ["+", "-"]),
    ],
)
def test_what_is_a_class(bench, labels, expected):
    assert classes(bench, labels) == expected


def items(bench, text, **params):
    found = bench.table(bench.run("itemsets", bench.dataset(text), min_count=1, max_length=1, **params), "itemsets")
    return {itemset[0]: count for itemset, count in zip(found.iloc[:, 0], found["count"], strict=True)}


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("ИСТИНА", "ЛОЖЬ"), ("DOĞRU", "YANLIŞ")])
def test_truth_values_in_a_spreadsheets_language(bench, yes, no):
    assert items(bench, "tea;jam;rye\n" + f"{yes};{yes};{no}\n{no};{yes};{no}\n" * 3) == {"tea": 3, "jam": 6}


@pytest.mark.parametrize("rows", [6, 60])
def test_a_running_number_is_no_item(bench, rows):
    text = "".join(f"{n + 1},{['tea,jam', 'jam,rye'][n % 2]}\n" for n in range(rows))
    assert set(items(bench, text)) == {"tea", "jam", "rye"}


@pytest.mark.parametrize(
    ("column", "operator", "value", "rows"),
    [
        ("sum", ">", "1.500", 2),
        ("sum", ">", 1.125, 4),
        ("sum", ">", "980.5", 3),
        ("sum", "in", "980,50; 1.210", 2),
        ("day", "<=", "02/03/2024", 3),
        ("day", "<=", "02/03/2024 00:00", 2),
        ("day", "<=", "2024-02-03", 1),
    ],
)
def test_a_filter_is_typed_as_the_file_spells_it(bench, column, operator, value, rows):
    lines = ["1.210,00;13/01/2024;1", "2.435,85;14/02/2024;5", "1.600,10;02/03/2024 10:00;2", "980,50;01/04/2024;9"]
    data = bench.dataset("\n".join(["sum;day;x", *lines]))
    filters = [{"column": column, "operator": operator, "value": value}]
    assert bench.run("kmeans", data, k=1, columns=["x"], filters=filters).summary["rows"] == rows


USERS, ITEMS = np.divmod(np.arange(48), 6)
STARS = USERS * ITEMS % 5 + 1


@pytest.mark.parametrize(
    "rivals",
    [
        {"customer_name": USERS, "review_title": range(48), "avg_rating": ITEMS / 2},
        {"rating": ITEMS / 2 + 0.1},
        {"rating": USERS / 2 + 0.1},
        {"item_id": ITEMS // 3},
        {"item_id": range(48)},
        {"user_id": USERS // 4},
    ],
)
def test_a_recommenders_columns_are_chosen_by_their_values(bench, rivals):
    frame = pd.DataFrame(rivals | {"customer_id": USERS, "song_id": ITEMS, "my_score": STARS})
    result = bench.run("slope_one", bench.dataset(frame.to_csv(index=False)), folds=0)
    assert result.summary["columns"] == ["customer_id", "song_id", "my_score"]
    assert set(result.receipt[0].examples) == {"user: customer_id", "item: song_id", "rating: my_score"}


def test_numbers_of_lines_are_neither_baskets_nor_items(bench):
    lines = np.arange(120)
    frame = pd.DataFrame(
        {
            "transaction_id": lines,
            "order_number": lines // 3 % 4,
            "order_id": lines // 3,
            "item_id": lines + 500,
            "item_no": lines % 3 + 1,
            "title": np.where(lines % 2, "Ms", "Mr"),
            "product": [f"p{line % 11}" for line in lines],
            "birth_date": pd.Timestamp("1980-01-01") + pd.to_timedelta(lines // 3, "D"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(lines // 9, "D"),
        }
    )
    data = bench.dataset(frame.to_csv(index=False))
    assert suggest_baskets(data) == {"basket": "order_id", "item": "product"}
    assert guess_log(data) == {"sequence": "order_id", "time": "day", "item": "product"}
