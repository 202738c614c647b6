"""What happens around every algorithm's fit."""

from collections.abc import Mapping

from pithead.data.dataset import Dataset
from pithead.engine.options import hints_of
from pithead.errors import InputError
from pithead.mining.contract import Algorithm, P, Params, Result, Task

_LAYOUTS = {"table": "a table with columns", "baskets": "one basket a line", "sequences": "one sequence a line"}


def datasets_named(params: Params) -> dict[str, str]:
    """The second datasets that the parameters pick, by parameter."""
    picking = [name for name, hints in hints_of(type(params)).items() if hints.get("picks") == "dataset"]
    return {name: getattr(params, name) for name in picking if getattr(params, name) is not None}


def check(algorithm: Algorithm[P], data: Dataset, params: P, others: Mapping[str, Dataset]) -> None:
    """Refuses what can be refused without reading a row."""
    if data.layout not in algorithm.layouts:
        needed = " or ".join(_LAYOUTS[layout] for layout in algorithm.layouts)
        raise InputError(
            f"{algorithm.title} needs {needed}, but this file was read as {_LAYOUTS[data.layout]}. "
            "Choose another method, or read the file again with another layout.",
            "dataset",
        )
    for name, hints in hints_of(type(params)).items():
        value = getattr(params, name)
        source = others.get(hints["of"]) if "of" in hints else data
        if hints.get("picks") == "column" and value is not None and source is not None:
            for column in [value] if isinstance(value, str) else value:
                source.column(column, name)
    algorithm.check(data, params)


def execute(algorithm: Algorithm[P], task: Task[P], preview: bool = False) -> Result:
    check(algorithm, task.data, task.params, task.others)
    return algorithm.preview(task) if preview and algorithm.preview else algorithm.fit(task)
