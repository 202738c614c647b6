"""Small jobs that between them call every method's kernels, as a user's job, prediction and download would."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from pithead.data.export import export_chunks, stored_stream
from pithead.data.precedent import Precedent
from pithead.data.reading import Limits, Source
from pithead.data.rows import Rows
from pithead.engine.options import validate
from pithead.engine.runner import LocalRunner
from pithead.engine.storage import FolderStorage
from pithead.engine.workspace import Workspace
from pithead.mining.contract import Task
from pithead.mining.execution import execute
from pithead.mining.registry import find_algorithm
from pithead.mining.scoring import score_dataset
from pithead.service.samples import SAMPLES


@dataclass(frozen=True)
class Rehearsal:
    algorithm: str
    sample: str
    params: dict[str, Any] = field(default_factory=dict)


def _each(algorithms: str, sample: str, **params: Any) -> dict[str, Rehearsal]:
    return {name: Rehearsal(name, sample, params) for name in algorithms.split()}


def _varied(algorithm: str, sample: str, option: str, values: str, **params: Any) -> dict[str, Rehearsal]:
    return {f"{algorithm} ({one})": Rehearsal(algorithm, sample, params | {option: one}) for one in values.split()}


_CLASSES: dict[str, Any] = {"target": "renewed", "folds": 2}
_NUMBER: dict[str, Any] = {"target": "price", "folds": 2}
_RATINGS: dict[str, Any] = {"user": "customer_id", "item": "product_code", "rating": "quantity", "folds": 2}

REHEARSALS = {
    **_each("kmeans", "customers"),
    **_each("rules", "baskets"),
    **_each("auto", "homes", **_NUMBER),
    "auto (classes)": Rehearsal("auto", "customers", _CLASSES),
    **_each("customer_segments", "sales"),
    **_each("anomalies", "expenses"),
    **_each("tree logistic", "customers", **_CLASSES),
    **_each("itemsets", "baskets"),
    **_each("customer_outlook next_purchases", "sales"),
    **_each("item_cf als user_cf slope_one", "sales", **_RATINGS),
    **_each("linear boosting", "homes", **_NUMBER),
    "tree (number)": Rehearsal("tree", "homes", _NUMBER),
    **_each("dbscan hierarchical gaussian_mixture kmedoids birch", "customers"),
    **_each("naive_bayes knn neural_net", "customers", **_CLASSES),
    **_each("sequences", "sales", sequence="customer_id", time="date", item="product_code", min_support=0.1),
    "kmeans (wide)": Rehearsal("kmeans", "customers", {"k": 3, "binned": ["order_value"], "bins": 100}),
    **_varied("itemsets", "baskets", "kind", "closed maximal"),
    **_varied("itemsets", "baskets", "method", "eclat fp_growth apriori apriori_tid"),
    **_varied("tree", "customers", "method", "probability id3 rainforest sliq sprint mind", **_CLASSES),
    **_each("cba rough_set genetic_rules ensemble compare", "customers", **_CLASSES),
    **_each("sting wavecluster clique variable_clusters", "customers"),
}
"""By title, the commonest first."""


def rehearse(rehearsal: Rehearsal, folder: Path) -> None:
    space = Workspace(FolderStorage(folder), "job", folder / "memos")
    runner, method = LocalRunner(space), find_algorithm(rehearsal.algorithm)
    with threadpool_limits(1):
        file = Source(space.put_bytes("", SAMPLES[rehearsal.sample].as_csv()), "sample.csv")
        data, _ = Precedent().read(runner, [file], {}, Limits())
        result = execute(method, Task(data, validate(method.params, rehearsal.params), runner))
        for table in result.tables.values():
            list(islice(export_chunks(stored_stream(space.storage, table.parts), "csv"), 2))
        if model := result.model:
            model.predict(Rows.from_records([{given.name: given.example for given in model.inputs()}]))
            space.storage.save("model", model)
            score_dataset(runner, data, "model")
