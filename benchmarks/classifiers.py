"""Trees, naive Bayes, and logistic and linear regression on a million rows, against scikit-learn and LightGBM.

Both sides go from a stored file to a fitted model. With --folds they also cross-validate and write the predictions,
which scikit-learn does on both cores. Accuracy (R² for a number) is on fresh rows, outside the timing. Each of
scikit-learn's trees is slow enough to be timed only once. A tree is also set beside one LightGBM tree, grown from
histograms on both cores to the same depth and number of leaves.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import harness

GINI = ("rainforest", "sliq", "sprint", "mind")
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    **{method: ("tree", {"method": method}) for method in ("c45", "id3", *GINI)},
    "naive_bayes": ("naive_bayes", {}),
    "logistic": ("logistic", {}),
    "linear": ("linear", {}),
    "regression": ("tree", {"method": "regression"}),
}
NUMBER_CASES = ("linear", "regression")
FRESH_ROWS = 5000


def make_rows(rows: int, columns: int) -> pd.DataFrame:
    from sklearn.datasets import make_classification

    values, labels = make_classification(rows, columns, n_informative=columns // 2, flip_y=0.05, random_state=0)
    amount = values.mean(axis=1) + labels
    return pd.DataFrame(values).add_prefix("x").assign(kind=np.array(["no", "yes"])[labels], amount=amount)


def scikit_learn(case: str, path: Path, folds: int) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.naive_bayes import GaussianNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    models = {"naive_bayes": GaussianNB(), "logistic": make_pipeline(StandardScaler(), LogisticRegression())}
    models |= {
        "linear": make_pipeline(StandardScaler(), Ridge()),
        "regression": DecisionTreeRegressor(min_samples_leaf=5),
    }
    criterion = "entropy" if case in ("c45", "id3") else "gini"
    tree = DecisionTreeClassifier(criterion=criterion, min_samples_leaf=1 if case == "id3" else 2, random_state=0)
    return fitted(models.get(case, tree), case in NUMBER_CASES, path, folds)


def histogram_tree(number: bool, depth: int, leaves: int, path: Path, folds: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    size = {"max_depth": depth, "num_leaves": int(np.clip(leaves, 2, 2**17)), "min_child_samples": 5 if number else 2}
    kind = LGBMRegressor if number else LGBMClassifier
    return fitted(kind(n_estimators=1, learning_rate=1, n_jobs=2, verbose=-1, **size), number, path, folds)


def fitted(model: Any, number: bool, path: Path, folds: int) -> Any:
    from joblib import parallel_config
    from sklearn.model_selection import cross_val_predict

    frame = pd.read_parquet(path)
    # As numbers, since scikit-learn is slow to sort a million strings.
    kinds, amounts = frame.pop("kind"), frame.pop("amount")
    labels, method = (amounts.to_numpy(), "predict") if number else ((kinds == "yes").to_numpy(), "predict_proba")
    values = frame.to_numpy()
    if folds:
        with parallel_config("threading"):
            answers = cross_val_predict(model, values, labels, cv=folds, n_jobs=2, method=method)
        pd.DataFrame({"answer": answers if number else answers[:, 1]}).to_parquet(path.with_name("predictions.parquet"))
    return model.fit(values, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--folds", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--against-gini", action="store_true", help="time only scikit-learn's Gini tree, for all trees")
    options = parser.parse_args()

    frame, lines = make_rows(options.rows + FRESH_ROWS, options.columns), []
    fresh = frame.tail(FRESH_ROWS).copy()
    truth, amounts, records = fresh.pop("kind").to_numpy(), fresh.pop("amount").to_numpy(), fresh.to_dict("records")
    with harness.scratch() as folder, harness.pithead() as server, harness.peer() as peer:
        frame.head(options.rows).to_parquet(path := folder / "rows.parquet")
        dataset = server.client.upload(path)
        once = cache(peer)
        for case in options.cases:
            algorithm, params = CASES[case]
            number = case in NUMBER_CASES
            params = params | {"target": "amount" if number else "kind", "columns": list(fresh), "folds": options.folds}
            theirs_for = "gini" if case in GINI or (options.against_gini and case in ("c45", "id3")) else case
            contenders = {
                "ours": partial(harness.timed_job, server, algorithm, dataset, **params),
                "theirs": partial(once if algorithm == "tree" else peer, scikit_learn, theirs_for, path, options.folds),
            }
            ours, theirs = harness.alternate(contenders, options.repeats).values()
            answers = [row["value" if number else "label"] for row in ours.answer.predict(records)]
            accuracy = 1 - np.mean((answers - amounts) ** 2) / amounts.var() if number else np.mean(answers == truth)
            peers = {"scikit-learn": theirs}
            if algorithm == "tree":
                size = ours.answer.summary["depth"], ours.answer.summary["leaves"]
                histograms = partial(peer, histogram_tree, number, *size, path, options.folds)
                peers |= harness.alternate({"LightGBM": histograms}, options.repeats)
            for name, theirs in peers.items():
                their_accuracy = theirs.answer.score(fresh.to_numpy(), amounts if number else truth == "yes")
                times = map(harness.seconds, (ours.first, ours.median, theirs.median))
                memory = " / ".join(harness.megabytes(timing.peak_bytes) for timing in (ours, theirs))
                ratio = f"{theirs.median / ours.median:.1f}x"
                lines.append([case, name, *times, ratio, f"{accuracy:.1%} / {their_accuracy:.1%}", memory])
    header = ["Method", "Peer", "First run", "Pithead", "Peer's", "Ratio", "Accuracy, ours / theirs", "Peak memory"]
    harness.print_table(header, lines)


if __name__ == "__main__":
    main()
