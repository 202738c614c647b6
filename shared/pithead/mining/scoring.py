"""Applies a model to new rows: a few in memory, or a whole dataset over its partitions."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import ColumnType, Dataset, Partition
from pithead.data.rows import Rows
from pithead.data.selection import batches
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.errors import InputError
from pithead.mining.contract import Model, Result
from pithead.mining.results import Fact, Facts, Table, beside

_SLICE_ROWS = 2**15


def predict(model: Model, rows: Rows, segment_names: Mapping[int, str]) -> pa.Table:
    predictions = model.predict(rows)
    if segment_names and "cluster" in predictions.column_names:
        places = pc.index_in(predictions["cluster"], pa.array(list(segment_names)))
        after = predictions.column_names.index("cluster") + 1
        predictions = predictions.add_column(after, "segment", pa.array(list(segment_names.values())).take(places))
    return predictions


def score_dataset(runner: Runner, data: Dataset, model_key: str, segment_names: Mapping[int, str]) -> Result:
    model: Model = runner.space.storage.load(model_key)
    data = model.rows_to_score(data, runner)
    if missing := [field.name for field in model.inputs() if field.name not in data.names]:
        raise InputError(
            f"The file lacks columns that the model needs: {', '.join(missing)}. Add or rename them.",
            "dataset",
        )
    needed = {field.name for field in model.inputs()}
    # Identifiers tell the rows apart; without any, the inputs have to.
    carried = [column.name for column in data.columns if column.type == "identifier"]
    carried += [
        name for name in data.names if name in needed and name not in carried and (not carried or len(needed) < 3)
    ]
    runner.expect(1)
    types = {name: data.column(name).type for name in carried}
    scored = runner.map(score_partition, data.partitions, model_key, types, dict(segment_names))
    flagged = sum(problems for _, problems in scored)
    facts = Fact("Rows scored", f"{data.rows:,}"), Fact("Flagged", f"{flagged:,}", "See the problem column")
    table = Table("Predictions", tuple(part for part, _ in scored))
    return Result({"rows": data.rows, "flagged": flagged}, {"predictions": table}, (Facts(facts),))


@step
def score_partition(
    space: Workspace,
    partition: Partition,
    model_key: str,
    carried: dict[str, ColumnType],
    segment_names: dict[int, str],
) -> tuple[Part, int]:
    model = space.cached(
        model_key, lambda: space.storage.load(model_key), lambda _: space.storage.path(model_key).stat().st_size
    )
    rows = Rows.of(space, partition)
    # In slices, since a row with text or many categories becomes hundreds of numbers.
    predictions = pa.concat_tables(predict(model, some, segment_names) for some in batches(rows, _SLICE_ROWS))
    baskets = {field.name for field in model.inputs() if field.kind == "items"}
    table = {"row": pa.array(rows.positions, pa.int64())}
    for name, shown in zip(carried, beside(["row", *predictions.column_names], list(carried)), strict=True):
        table[shown] = (
            rows.lists(name).cast(pa.list_(pa.string())) if name in baskets else rows.in_type(name, carried[name])
        )
    table |= dict(zip(predictions.column_names, predictions.columns, strict=True))
    return space.write_part(pa.table(table)), len(rows) - predictions["problem"].null_count
