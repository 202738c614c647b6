"""Questions about customers against pandas with the usual libraries: on a stored log, and from the upload.

On a stored log the peer reads the columns that it needs from Parquet. Online Retail needs `PITHEAD_REFERENCE_DATA`.
`memory` makes a log of that many lines, and gives each question's time and largest process.

    python -m benchmarks.customers [LINES] [REPEATS]
    python -m benchmarks.customers memory [LINES]
"""

import lzma
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
from threadpoolctl import threadpool_limits

from benchmarks import harness
from benchmarks.harness import megabytes, seconds
from pithead.mining.customers.outlook.cutoffs import cutoffs_before
from pithead.service.sample_log import shop_log
from tests.server import Server

RETAIL = ["InvoiceNo", "InvoiceDate", "CustomerID", "StockCode", "Description", "Quantity", "UnitPrice"]
"""In the order of the made-up shop's columns, whose names the peers use."""
NAMES = ["invoice", "date", "customer_id", "product_code", "description", "quantity", "unit_price"]
_CUSTOMERS_AT_ONCE = 30_000


def read_lines(path: Path, columns: list[str]) -> pd.DataFrame:
    """The lines that have a customer, with `day` and `amount`."""
    columns = ["date", "customer_id", "quantity", "unit_price", *columns]
    if path.suffix == ".parquet":
        lines = pd.read_parquet(path, columns=columns)
    else:
        lines = pd.read_csv(path, usecols=columns, parse_dates=["date"], dtype={"invoice": str, "product_code": str})
    lines = lines.dropna(subset="customer_id")
    return lines.assign(day=lines["date"].dt.floor("D"), amount=lines["quantity"] * lines["unit_price"])


def segments_with_scikit_learn(path: Path) -> None:
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler

    lines = read_lines(path, ["invoice", "product_code", "description"])
    bought = lines[(lines["quantity"] > 0) & (lines["unit_price"] > 0)]
    as_of, groups = lines["day"].max() + pd.Timedelta(days=1), bought.groupby("customer_id")
    customers = groups.agg(last=("day", "max"), first=("day", "min"), frequency=("day", "nunique"))
    customers = customers.assign(
        recency=(as_of - customers.pop("last")).dt.days,
        tenure=(as_of - customers.pop("first")).dt.days,
        baskets=groups["invoice"].nunique(),
        monetary=lines.groupby("customer_id")["amount"].sum(),
    )
    values = StandardScaler().fit_transform(np.log1p(customers[["recency", "frequency", "monetary"]].clip(lower=0)))
    fits = (KMeans(k, n_init=3, random_state=0).fit(values) for k in range(3, 9))
    customers["cluster"] = next(fit for fit in fits if fit.inertia_ <= values.size / 4 or fit.n_clusters == 8).labels_
    pairs = bought.drop_duplicates(["customer_id", "product_code"])
    buyers = (
        pairs.groupby(["product_code", pairs["customer_id"].map(customers["cluster"])]).size().unstack(fill_value=0)
    )
    lift = (buyers / buyers.sum()).div(buyers.sum(axis=1) / len(pairs), axis=0)[buyers >= 5]
    titles = pairs.groupby("product_code")["description"].first()
    favorites = pd.DataFrame({str(cluster): titles[lift[cluster].nlargest(10).index].tolist() for cluster in lift})
    for name, table in {"customers": customers, "means": customers.groupby("cluster").mean(), "top": favorites}.items():
        table.to_parquet(path.with_name(f"{name}.parquet"))


def outlook_with_lightgbm(path: Path, horizon: int = 90) -> None:
    """Pithead's cut-offs, a backtest, a final fit, and the three strongest reasons from the linear model."""
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score, root_mean_squared_error
    from sklearn.preprocessing import StandardScaler

    lines = read_lines(path, []).query("quantity > 0 and unit_price > 0")
    days = lines.groupby(["customer_id", "day"], as_index=False).agg(amount=("amount", "sum"), lines=("amount", "size"))
    days["day"] = (days["day"] - days["day"].min()).dt.days
    codes, ids = pd.factorize(days["customer_id"])
    days, end = days.assign(customer_id=codes), days["day"].max() + 1

    @cache
    def at(cutoff: int) -> tuple[pd.DataFrame, pd.Series]:
        past = days[days["day"] < cutoff]
        age = cutoff - past["day"]
        weights = {span: np.exp(-age / span) for span in (15, 60, 240)}
        past = past.assign(age=age, **{f"days_{span}": weight for span, weight in weights.items()})
        past = past.assign(**{f"amount_{span}": weight * past["amount"] for span, weight in weights.items()})
        groups = past.drop(columns="day").groupby("customer_id")
        ages = groups["age"].agg(["min", "max", "size"])
        features = groups.sum().drop(columns="age").join(ages).assign(overdue=ages["min"] * ages["size"] / ages["max"])
        spent = days[days["day"].between(cutoff, cutoff + horizon - 1)].groupby("customer_id")["amount"].sum()
        return np.log1p(features), spent.reindex(features.index, fill_value=0)

    def forecast(cutoff: int) -> pd.DataFrame:
        rows, spent = map(pd.concat, zip(*map(at, cutoffs_before(cutoff, 0, horizon)), strict=True))
        scaler, now = StandardScaler().fit(rows), at(cutoff)[0]
        chance = LogisticRegression().fit(scaler.transform(rows), spent > 0)
        spend = LGBMRegressor(objective="tweedie", verbose=-1).fit(rows, spent).predict(now)
        scaled = scaler.transform(now)
        reasons = now.columns.to_numpy()[np.argsort(-np.abs(scaled * chance.coef_))[:, :3]]
        answers = {"probability": chance.predict_proba(scaled)[:, 1], "spend": spend, "reasons": reasons.tolist()}
        return pd.DataFrame(answers, ids[now.index])

    tested, truth = forecast(end - horizon), at(end - horizon)[1]
    roc_auc_score(truth > 0, tested["probability"])
    root_mean_squared_error(truth, tested["spend"])
    forecast(end).to_parquet(path.with_name("customers.parquet"))


def lists_with_implicit(path: Path) -> None:
    """A backtest, the final fit, every customer's list and every item's similar ones."""
    from implicit.als import AlternatingLeastSquares

    # As implicit's manual asks: its own threads would fight those of BLAS.
    with threadpool_limits(1, "blas"):
        _lists(path, AlternatingLeastSquares)


def _lists(path: Path, als: Any) -> None:
    from scipy.sparse import csr_matrix

    lines = read_lines(path, ["product_code", "description"]).query("quantity > 0 and unit_price > 0")
    (rows, customers), (columns, items) = pd.factorize(lines["customer_id"]), pd.factorize(lines["product_code"])
    late = (lines["day"] > lines["day"].max() - pd.Timedelta(days=30)).to_numpy()
    before, after, everything = (
        csr_matrix((np.ones(some.sum(), "f4"), (rows[some], columns[some])), (len(customers), len(items))).sign()
        for some in (~late, late, np.ones_like(late))
    )
    tried, final = (als(factors=64, random_state=0) for _ in range(2))
    tried.fit(before, show_progress=False)
    new, gains = (after - before).maximum(0), 1 / np.log2(np.arange(2, 12))
    judged = np.flatnonzero(new.getnnz(axis=1) * before.getnnz(axis=1))[:2000]
    hits = new[judged[:, None], tried.recommend(judged, before[judged])[0]].toarray()
    ndcg = hits @ gains / gains.cumsum()[new[judged].getnnz(axis=1).clip(max=10) - 1]

    final.fit(everything, show_progress=False)
    best, scores = final.recommend(np.arange(len(customers)), everything)
    titles = lines["description"].groupby(columns).first().to_numpy()
    lists = {"customer": customers.repeat(10), "item": items[best.ravel()], "title": titles[best.ravel()]}
    others = final.similar_items(np.arange(len(items)), 11)[0][:, 1:]
    similar = {"item": items.repeat(10), "other": items[others.ravel()]}
    for name, table in {"lists": lists | {"score": scores.ravel()}, "similar": similar, "ndcg": {"ndcg": ndcg}}.items():
        pd.DataFrame(table).to_parquet(path.with_name(f"{name}.parquet"))


PEERS: dict[str, Callable[[Path], None]] = {
    "customer_segments": segments_with_scikit_learn,
    "customer_outlook": outlook_with_lightgbm,
    "next_purchases": lists_with_implicit,
}


def made_up_log(path: Path, lines: int, items: int = 5000) -> Path:
    """Written in pieces of other customers, so it takes little memory at any size."""
    written = first_id = 0
    with path.open("wb") as file:
        while written < lines:
            customers = min(_CUSTOMERS_AT_ONCE, (lines - written) // 30 + 50)
            piece = shop_log(customers, items=items, first_id=first_id)
            pyarrow.csv.write_csv(piece, file, pyarrow.csv.WriteOptions(include_header=not written))
            written, first_id = written + len(piece), first_id + customers
    return path


def logs(folder: Path, lines: int) -> Iterator[tuple[str, Path]]:
    if "PITHEAD_REFERENCE_DATA" in os.environ:
        with lzma.open(harness.reference_file("events/online_retail.csv.xz")) as file:
            export = pd.read_csv(file, dtype=str).rename(columns=dict(zip(RETAIL, NAMES, strict=True)))
        export.to_csv(folder / "retail.csv", index=False)
        yield "Online Retail", folder / "retail.csv"
    yield f"{lines:,} made-up lines", made_up_log(folder / "shop.csv", lines)


def from_the_upload(server: Server, algorithm: str, path: Path) -> None:
    server.client.run(algorithm, server.client.upload(path))


def speed(lines: int = 3_000_000, repeats: int = 3) -> None:
    rows = []
    with harness.pithead() as server, harness.scratch() as folder, harness.peer() as timed:
        for title, path in logs(folder, lines):
            text = {"invoice": str, "product_code": str}
            pd.read_csv(path, parse_dates=["date"], dtype=text).to_parquet(stored := path.with_suffix(".parquet"))
            dataset = server.client.upload(path)
            for algorithm, peer in PEERS.items():
                ways = {
                    "Stored": (partial(harness.timed_job, server, algorithm, dataset), stored),
                    "The upload": (partial(harness.timed, server, from_the_upload, server, algorithm, path), path),
                }
                for way, (run, source) in ways.items():
                    timings = harness.alternate({"ours": run, "theirs": partial(timed, peer, source)}, repeats)
                    ours, theirs = (timing.median for timing in timings.values())
                    rows.append([title, f"`{algorithm}`", way, seconds(ours), seconds(theirs), f"{theirs / ours:.1f}x"])
    harness.print_table(["Log", "Question", "From", "Pithead", "pandas", "Speed-up"], rows)


def memory(lines: int = 50_000_000) -> None:
    with harness.pithead() as server, harness.scratch() as folder:
        dataset = server.client.upload(made_up_log(folder / "shop.csv", lines))
        runs = {algorithm: harness.timed_job(server, algorithm, dataset) for algorithm in PEERS}
    rows = [[f"`{algorithm}`", seconds(run.seconds), megabytes(run.peak_bytes)] for algorithm, run in runs.items()]
    harness.print_table([f"{dataset.rows:,} lines", "Time", "Largest process"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["memory"]:
        memory(*map(int, sys.argv[2:]))
    else:
        speed(*map(int, sys.argv[1:]))
