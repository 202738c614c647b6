"""The three questions about customers, against pandas with the usual libraries."""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.everything.feature import Feature, Fitted, Params


def shop(params: Params, random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    from pithead.service.sample_log import shop_log

    days, items, seed = map(int, random.integers([450, 1_000, 0], [700, 3_000, 2**31]))
    return pl.from_arrow(shop_log(max(100, rows // 30), days, min(items, 200 + rows // 10), seed)), params


def read_lines(rows: pl.LazyFrame, columns: list[str]) -> pd.DataFrame:
    """The lines that have a customer, with `day` and `amount`."""
    made = {"day": pl.col("date").cast(pl.Date), "amount": pl.col("quantity") * pl.col("unit_price")}
    lines = rows.drop_nulls("customer_id").select("customer_id", "quantity", "unit_price", *columns, **made)
    return lines.collect().to_pandas()


def segments_with_scikit_learn(rows: pl.LazyFrame, _params: Params) -> Fitted:
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler

    lines = read_lines(rows, ["invoice", "product_code", "description"])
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
    favorites = {cluster: titles[lift[cluster].nlargest(10).index].tolist() for cluster in lift}
    means = customers.groupby("cluster").mean()
    return Fitted(pl.from_pandas(customers.reset_index(names="customer")), more=(means, favorites))


def outlook_with_lightgbm(log: pl.LazyFrame, params: Params) -> Fitted:
    """Pithead's cut-offs, a backtest, a final fit, and the three strongest reasons from the linear model."""
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score, root_mean_squared_error
    from sklearn.preprocessing import StandardScaler

    from pithead.mining.customers.outlook.cutoffs import cutoffs_before

    horizon = params["horizon"]
    lines = read_lines(log, []).query("quantity > 0 and unit_price > 0")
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
        answers = {
            "probability": chance.predict_proba(scaled)[:, 1],
            "spend": spend,
            "reasons": [*map(", ".join, reasons)],
        }
        return pd.DataFrame({"customer": ids[now.index]} | answers)

    tested, truth = forecast(end - horizon), at(end - horizon)[1]
    backtest = roc_auc_score(truth > 0, tested["probability"]), root_mean_squared_error(truth, tested["spend"])
    return Fitted(pl.from_pandas(forecast(end)), more=backtest)


def lists_with_implicit(rows: pl.LazyFrame, _params: Params) -> Fitted:
    """A backtest, the final fit, every customer's list and every item's similar ones."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # As implicit's manual asks: its own threads would fight those of BLAS.
    with threadpool_limits(1, "blas"):
        return _lists(rows, AlternatingLeastSquares)


def _lists(log: pl.LazyFrame, als: Any) -> Fitted:
    from scipy.sparse import csr_matrix

    lines = read_lines(log, ["product_code", "description"]).query("quantity > 0 and unit_price > 0")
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
    return Fitted(pl.from_pandas(pd.DataFrame(lists | {"score": scores.ravel()})), more=(similar, ndcg))


def _paired(ours: pl.DataFrame, theirs: pl.DataFrame, column: str) -> tuple[pl.Series, pl.Series]:
    ours, theirs = ours.sort("customer"), theirs.sort("customer")
    assert ours["customer"].to_list() == theirs["customer"].to_list(), "the customers differ"
    return ours[column], theirs[column]


def same_histories(ours: pl.DataFrame, theirs: pl.DataFrame, _rows: pl.DataFrame) -> str:
    for column in ("frequency", "baskets", "monetary"):
        assert np.allclose(*_paired(ours, theirs, column), atol=0.01), f"{column} differs"
    return f"same histories, {ours['cluster'].n_unique()} segments against {theirs['cluster'].n_unique()}"


def similar_chances(ours: pl.DataFrame, theirs: pl.DataFrame, _rows: pl.DataFrame) -> str:
    correlation = np.corrcoef(*_paired(ours, theirs, "probability"))[0, 1]
    assert correlation >= 0.8, f"the probabilities correlate by only {correlation:.2f}"
    return f"probabilities correlate by {correlation:.2f}"


def new_items(ours: pl.DataFrame, theirs: pl.DataFrame, rows: pl.DataFrame) -> str:
    """The methods differ too much to compare their lists."""
    _paired(ours, theirs, "item")
    bought = rows.filter(pl.col("quantity") > 0).select(customer="customer_id", item="product_code")
    assert ours.join(bought, ["customer", "item"]).is_empty(), "a list has an item that its customer bought"
    return "ten new items for every customer"


_LOG, _QUARTER = partial(shop, {}), partial(shop, {"horizon": 90})
FEATURES = {
    "customer_segments": Feature(
        "customer_segments", "customers", _LOG, 1_000_000, {"scikit-learn": segments_with_scikit_learn}, same_histories
    ),
    "customer_outlook": Feature(
        "customer_outlook", "customers", _QUARTER, 600_000, {"LightGBM": outlook_with_lightgbm}, similar_chances
    ),
    "next_purchases": Feature(
        "next_purchases", "recommendations", _LOG, 200_000, {"implicit": lists_with_implicit}, new_items
    ),
}
