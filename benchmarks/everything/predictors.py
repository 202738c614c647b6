"""Classes, numbers and unusual rows. Both sides cross-validate, and answer each row while it is unseen."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from benchmarks.everything.feature import TRUTH, WITH_MODEL, Feature, Fitted, Params, chance, numbers, table_of

FOLDS = 3
CLASSES = pl.Series(["no", "yes"])


def examples(target: str, params: Params, random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    """A sum of the columns, an interaction, a step and noise."""
    weights = random.normal(size=random.integers(12, 25))
    values = random.normal(size=(rows, len(weights)))
    amount = values @ weights / np.linalg.norm(weights) + 0.5 * values[:, 0] * values[:, 1] + (values[:, 2] > 0)
    amount += random.normal(-0.5, 0.3, rows)
    truth = CLASSES.gather((amount > 0).astype(int)) if target == "kind" else pl.Series(amount.round(4))
    table = table_of(values).with_columns(truth.alias(target), truth.alias(TRUTH))
    return table, {"target": target, "folds": FOLDS} | params


def with_outliers(random: np.random.Generator, rows: int) -> tuple[pl.DataFrame, Params]:
    width, odd = random.integers(8, 14), np.arange(rows) % 40 == 0
    values = random.normal(size=(rows, width)) * np.where(odd, 3, 1)[:, None]
    return table_of(values).with_columns(pl.Series(TRUTH, odd)), {}


def naive_bayes(_params: Params) -> Any:
    from sklearn.naive_bayes import GaussianNB

    return GaussianNB()


def _scaled(model: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), model)


def logistic(_params: Params) -> Any:
    from sklearn.linear_model import LogisticRegression

    return _scaled(LogisticRegression())


def ridge(_params: Params) -> Any:
    from sklearn.linear_model import Ridge

    return _scaled(Ridge())


def neighbors(_params: Params) -> Any:
    from sklearn.neighbors import KNeighborsClassifier

    return _scaled(KNeighborsClassifier(weights="distance", algorithm="brute"))


def network(_params: Params) -> Any:
    from sklearn.neural_network import MLPClassifier

    options = {"learning_rate_init": 0.003, "batch_size": 128, "early_stopping": True, "n_iter_no_change": 8}
    return _scaled(MLPClassifier(64, random_state=0, **options))


def boosted(params: Params, **options: Any) -> Any:
    """With neither rounds nor a depth, LightGBM's defaults."""
    from lightgbm import LGBMClassifier

    if depth := params.get("max_depth"):
        options |= {"max_depth": depth, "num_leaves": 2**depth, "n_estimators": params.get("rounds", 1)}
    return LGBMClassifier(verbose=-1, n_jobs=2, **options)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def cross_validated(make: Callable, threads: int, refit: bool, rows: pl.LazyFrame, params: Params) -> Fitted:
    """Fits run on two `threads` where one would leave a core idle. Without `refit`, the folds' models are averaged."""
    table = rows.collect()
    values, actual = numbers(table), table[params["target"]]
    number, folds = actual.dtype.is_numeric(), np.arange(len(table)) % FOLDS
    truth, unseen = (actual if number else actual == "yes").to_numpy(), np.empty(len(table))

    def answer(model: Any, some: np.ndarray) -> np.ndarray:
        return model.predict(some) if number else model.predict_proba(some)[:, 1]

    def fit(fold: int, model: Any) -> None:
        if fold == FOLDS:
            model.fit(values, truth)
        else:
            inside = folds == fold
            unseen[inside] = answer(model.fit(values[~inside], truth[~inside]), values[inside])

    def worded(answers: np.ndarray) -> pl.DataFrame:
        if number:
            return pl.DataFrame({"predicted": answers})
        return pl.DataFrame({"predicted": CLASSES.gather((answers > 0.5).astype(int)), "probability": answers})

    def predict(new: pl.DataFrame) -> pl.DataFrame:
        some = numbers(new)
        return worded(np.mean([answer(model, some) for model in models[FOLDS:] or models], axis=0))

    models = [make(params) for _ in range(FOLDS + refit)]
    with _thread_pools().limit(limits=2 // threads, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        list(pool.map(fit, range(len(models)), models))
    return Fitted(worded(unseen).with_columns(actual=actual, fold=folds).with_row_index("row"), predict)


def isolation_forest(rows: pl.LazyFrame, _params: Params) -> Fitted:
    from joblib import parallel_config
    from sklearn.ensemble import IsolationForest

    def scores(values: np.ndarray) -> pl.DataFrame:
        # As its manual says, threads pay from about a thousand rows.
        with parallel_config("threading", n_jobs=2 if len(values) > 1_000 else 1):
            return pl.DataFrame({"score": -model.score_samples(values)})

    model = IsolationForest(random_state=0).fit(values := numbers(rows, pl.Float32))
    return Fitted(scores(values).with_row_index("row"), lambda new: scores(numbers(new, pl.Float32)))


def as_accurate(ours: pl.DataFrame, theirs: pl.DataFrame, rows: pl.DataFrame) -> str:
    truth = rows[TRUTH]
    number = truth.dtype.is_numeric()

    def merit(table: pl.DataFrame) -> float:
        answers = (table.sort("row") if "row" in table else table).select("^(predicted|label|value)$").to_series()
        return 1 - ((answers - truth) ** 2).mean() / truth.var() if number else (answers == truth).mean()

    return _no_worse("R²" if number else "accuracy", merit(ours), merit(theirs), rows)


def finds_outliers(ours: pl.DataFrame, theirs: pl.DataFrame, rows: pl.DataFrame) -> str:
    from sklearn.metrics import roc_auc_score

    return _no_worse("AUC", *(roc_auc_score(rows[TRUTH], table["score"]) for table in (ours, theirs)), rows)


def _no_worse(measure: str, ours: float, theirs: float, rows: pl.DataFrame) -> str:
    found = f"{measure} {ours:.3f} against {theirs:.3f}"
    assert ours >= theirs - chance(rows), found
    return found


def _feature(algorithm: str, rows: int, scripts: dict, target: str = "kind", **params: Any) -> Feature:
    return Feature(algorithm, "predictions", partial(examples, target, params), rows, scripts, as_accurate, WITH_MODEL)


def _scikit_learn(make: Callable, threads: int = 2) -> dict:
    return {"scikit-learn": partial(cross_validated, make, threads, True)}


_BOOSTED = {"LightGBM": partial(cross_validated, boosted, 1, False)}
# One round of boosting is a histogram tree. An exact tree takes twenty times as long.
_ONE_TREE = {"LightGBM": partial(cross_validated, partial(boosted, learning_rate=1), 1, True)}
FEATURES = {
    "naive_bayes": _feature("naive_bayes", 500_000, _scikit_learn(naive_bayes)),
    "logistic": _feature("logistic", 400_000, _scikit_learn(logistic)),
    "linear": _feature("linear", 500_000, _scikit_learn(ridge), "amount"),
    "tree": _feature("tree", 120_000, _ONE_TREE, max_depth=10),
    "knn": _feature("knn", 30_000, _scikit_learn(neighbors, 1)),
    "neural_net": _feature("neural_net", 10_000, _scikit_learn(network, 1)),
    "boosting": _feature("boosting", 60_000, _BOOSTED, rounds=100, max_depth=5),
    "auto": _feature("auto", 50_000, _BOOSTED),
    "anomalies": Feature(
        "anomalies", "scores", with_outliers, 300_000, {"scikit-learn": isolation_forest}, finds_outliers, WITH_MODEL
    ),
}
