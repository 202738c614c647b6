"""Every algorithm by name. A module is imported when first asked for, and holds its `ALGORITHM`."""

import os
from importlib import import_module
from typing import Any

from pithead.errors import InputError
from pithead.mining.contract import Algorithm

_MODULES: dict[str, str] = {
    # Customers
    "customer_segments": "customers.segments.algorithm",
    "customer_outlook": "customers.outlook.algorithm",
    "next_purchases": "customers.next_purchases.algorithm",
    # Clustering
    "kmeans": "clustering.kmeans.algorithm",
    "birch": "clustering.birch",
    "gaussian_mixture": "clustering.gaussian_mixture.algorithm",
    "dbscan": "clustering.dbscan.algorithm",
    "kmedoids": "clustering.kmedoids.algorithm",
    "hierarchical": "clustering.hierarchical.algorithm",
    "sting": "clustering.grids.sting",
    "wavecluster": "clustering.grids.wavecluster",
    "clique": "clustering.grids.clique",
    "variable_clusters": "clustering.variables",
    # Patterns
    "rules": "patterns.rules.algorithm",
    "itemsets": "patterns.itemsets.algorithm",
    "sequences": "patterns.sequences.algorithm",
    # Classification
    "auto": "classification.auto.algorithm",
    "boosting": "classification.auto.boosting",
    "tree": "classification.tree",
    "naive_bayes": "classification.naive_bayes",
    "knn": "classification.knn",
    "logistic": "classification.logistic",
    "linear": "classification.linear",
    "neural_net": "classification.neural_net",
    "cba": "classification.cba",
    "rough_set": "classification.rough_set",
    "genetic_rules": "classification.genetic_rules",
    "ensemble": "classification.ensemble",
    "compare": "classification.compare",
    # Unusual rows
    "anomalies": "anomalies.algorithm",
    # Recommendation
    "item_cf": "recommendation.item_cf",
    "als": "recommendation.als",
    "user_cf": "recommendation.user_cf",
    "slope_one": "recommendation.slope_one",
}

_added: dict[str, Algorithm[Any]] = {}


def add(algorithm: Algorithm[Any]) -> None:
    """Registers an algorithm from a module listed in `PITHEAD_PLUGINS`."""
    _added[algorithm.name] = algorithm


def load_plugins(modules: str | None = None) -> None:
    modules = os.environ.get("PITHEAD_PLUGINS", "") if modules is None else modules
    for module in modules.replace(",", " ").split():
        import_module(module)


def algorithm_names() -> list[str]:
    return [*_MODULES, *_added]


def find_algorithm(name: str) -> Algorithm[Any]:
    if name in _added:
        return _added[name]
    if name not in _MODULES:
        raise InputError(f'Unknown algorithm "{name}". Choose from: {", ".join(algorithm_names())}.', "algorithm")
    algorithm: Algorithm[Any] = import_module(f"pithead.mining.{_MODULES[name]}").ALGORITHM
    return algorithm
