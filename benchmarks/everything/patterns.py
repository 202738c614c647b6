"""Rules, itemsets and sequences, and a query of the same invoice lines."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.csv_files import invoice_lines
from benchmarks.everything.feature import Feature, Fitted, Params

SQL = """
SELECT "Country", "StockCode", count(*) AS count, sum("Quantity" * "UnitPrice") AS sales
FROM {table} GROUP BY "Country", "StockCode"
"""


def invoices(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    min_count = max(5, int(rows / 12 * random.uniform(0.001, 0.002)))
    return invoice_lines(random, 0, rows), {"basket": "InvoiceNo", "item": "StockCode", "min_count": min_count}


def dense_baskets(kind: str, random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    """Few items, so that the search outweighs the reading."""
    chances = np.linspace(0.85, 0.05, random.integers(36, 45)) ** 1.5
    count = int(rows / chances.sum())
    basket, item = (random.random((count, len(chances))) < chances).nonzero()
    table = pl.DataFrame({"basket": basket, "item": item}).with_columns(item=pl.format("item {}", "item"))
    return table, {"basket": "basket", "item": "item", "min_count": max(10, count // 80), "kind": kind}


def visits(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    pages, length = random.integers(200, 600), random.uniform(8, 12)
    columns = {"visit": np.cumsum(random.random(rows) < 1 / length), "page": pages * random.random(rows) ** 3}
    table = pl.DataFrame(columns).with_columns(page=pl.format("page {}", pl.col("page").cast(pl.Int64)))
    return table, {"sequence": "visit", "item": "page", "min_count": max(8, rows // 4_000)}


def sales(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    return invoice_lines(random, 0, rows), {"sql": SQL}


def _numbered(rows: pl.LazyFrame, group: str, item: str) -> tuple[pl.Series, pl.Series]:
    """Each group's list of item numbers, and the items' names."""
    lines = rows.select(group, item).collect()
    names = lines[item].unique()
    return lines.group_by(group).agg(pl.col(item).cast(pl.Enum(names)).to_physical())[item], names


def _named(lists: object, names: pl.Series) -> pl.Series:
    import pyarrow as pa

    # Arrow converts Python's lists faster than Polars does.
    numbered = pa.array(lists, pa.list_(pa.int32()))
    words = names.to_arrow().take(numbered.values)
    return pl.Series(pa.ListArray.from_arrays(numbered.offsets, words)).list.join(", ")


def rules_with_pyfim(rows: pl.LazyFrame, params: Params) -> Fitted:
    import fim

    baskets, names = _numbered(rows, params["basket"], params["item"])
    found = fim.arules(baskets.to_list(), supp=-params["min_count"], conf=50, zmin=2, mode="o", report="acl")
    right, left, *measures = zip(*found, strict=True)
    sides = {"antecedent": _named(left, names), "consequent": names.gather(right)}
    return Fitted(pl.DataFrame(sides | dict(zip(("count", "confidence", "lift"), measures, strict=True))))


def itemsets_with_pyfim(rows: pl.LazyFrame, params: Params) -> Fitted:
    import fim

    baskets, names = _numbered(rows, params["basket"], params["item"])
    target = {"all": "s", "closed": "c", "maximal": "m"}[params.get("kind", "all")]
    # Without an empty basket, pyfim leaves out the itemsets that are in every basket.
    found = fim.fpgrowth([*baskets.to_list(), []], target=target, supp=-params["min_count"], zmin=1)
    itemsets, counts = zip(*found, strict=True)
    return Fitted(pl.DataFrame({"items": _named(itemsets, names), "count": counts}))


def itemsets_with_rusket(rows: pl.LazyFrame, params: Params) -> Fitted:
    import rusket
    from scipy.sparse import csr_matrix

    baskets, names = _numbered(rows, params["basket"], params["item"])
    lists = baskets.cast(pl.List(pl.Int32)).list.unique().list.sort().to_arrow()
    cells = (np.ones(len(lists.values), np.uint8), lists.values.to_numpy(), lists.offsets.to_numpy())
    matrix, support = csr_matrix(cells, (len(lists), len(names)), copy=True), (params["min_count"] - 0.5) / len(lists)
    found = rusket.mine(matrix, min_support=support, use_colnames=False, method="fpgrowth")
    counts = np.rint(found["support"].to_numpy() * len(lists)).astype(np.int64)
    return Fitted(pl.DataFrame({"items": _named(found["itemsets"], names), "count": counts}))


def with_prefixspan(rows: pl.LazyFrame, params: Params) -> Fitted:
    from prefixspan import PrefixSpan

    sequences, names = _numbered(rows, params["sequence"], params["item"])
    counts, patterns = zip(*PrefixSpan(sequences.to_list()).frequent(params["min_count"]), strict=True)
    return Fitted(pl.DataFrame({"pattern": _named(patterns, names), "count": counts}))


def query_with_polars(rows: pl.LazyFrame, params: Params) -> Fitted:
    return Fitted(rows.sql(params["sql"].format(table="self")).collect())


def same_counts(ours: pl.DataFrame, theirs: pl.DataFrame, _rows: pl.DataFrame) -> str:
    found, expected = (table["count"].sort().to_list() for table in (ours, theirs))
    assert found and found == expected, f"{len(found):,} rows, and the script has {len(expected):,} or other counts"
    return f"same counts in {len(found):,} rows"


def _itemsets(kind: str, scripts: dict) -> Feature:
    return Feature("itemsets", "itemsets", partial(dense_baskets, kind), 250_000, scripts, same_counts)


_PYFIM = {"pyfim": itemsets_with_pyfim}
FEATURES = {
    "rules": Feature("rules", "rules", invoices, 1_200_000, {"pyfim": rules_with_pyfim}, same_counts),
    "itemsets": _itemsets("all", _PYFIM | {"rusket": itemsets_with_rusket}),
    "itemsets_closed": _itemsets("closed", _PYFIM),
    "itemsets_maximal": _itemsets("maximal", _PYFIM),
    "sequences": Feature("sequences", "patterns", visits, 100_000, {"prefixspan": with_prefixspan}, same_counts),
    "query": Feature("query", "rows", sales, 1_500_000, {"Polars": query_with_polars}, same_counts, ("http", "export")),
}
