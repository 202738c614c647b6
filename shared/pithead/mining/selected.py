"""A model fitted to filtered or joined rows, which remembers how they were selected."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import Dataset
from pithead.data.rows import Rows
from pithead.data.selection import Selection
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.contract import Comparison, Examiner, Input, Model


@record
class SelectedModel(Model):
    """Scoring applies the join, and answers for every row. Comparing applies the filters too."""

    model: Model
    selection: Selection

    def inputs(self) -> list[Input]:
        join, looked_up = self.selection.join, self._looked_up()
        own = [field for field in self.model.inputs() if field.name not in looked_up]
        if join is None or not looked_up or any(field.name == join.by for field in own):
            return own
        return [Input(join.by, "text", join.keys[0].as_py()), *own]

    def predict(self, rows: Rows) -> pa.Table:
        join = self.selection.join
        if join is None or not self._looked_up():
            return self.model.predict(rows)
        predictions = self.model.predict(join.extend(rows))
        problems = predictions["problem"].cast(pa.string())
        explained = pc.binary_join_element_wise(f"{join.by} is not in the lookup", problems, "; ")
        problems = pc.if_else(join.places(rows.text(join.by)).is_null(), explained, problems)
        return predictions.set_column(predictions.num_columns - 1, "problem", problems)

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        return self.model.compare(bare(earlier), self.selection.apply(runner, data)[0], runner)

    def rows_to_score(self, data: Dataset, runner: Runner) -> Dataset:
        join = self.selection.join
        # A model that reshapes the file, such as lines into baskets of categories, needs the join done first.
        if join and join.fits(data) and not self._looked_up():
            data = Selection(join=join).apply(runner, data, must_match=False)[0]
        return self.model.rows_to_score(data, runner)

    def examiner(self, data: Dataset, runner: Runner) -> Examiner | None:
        return self.model.examiner(data, runner)

    def known(self, name: str) -> tuple[pa.Array, pa.Array | None]:
        own, join = self.model.known(name), self.selection.join
        return (join.keys, None) if join and name == join.by and not len(own[0]) else own

    def segments(self) -> list[int]:
        return self.model.segments()

    def files(self) -> set[str]:
        return self.model.files()

    def exports(self) -> dict[str, str]:
        exports, join = self.model.exports(), self.selection.join
        if join and self._looked_up() and "model.sql" in exports:
            exports["model.sql"] = "-- Run this on rows already joined to their lookup table.\n" + exports["model.sql"]
        return exports

    def _looked_up(self) -> set[str]:
        joined = self.selection.join.columns if self.selection.join else ()
        return {column.name for column in joined} & {field.name for field in self.model.inputs()}


def bare(model: Model) -> Model:
    """The algorithm's own model."""
    return model.model if isinstance(model, SelectedModel) else model


def compare_models(later: Model, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
    """`later.compare`, also for an earlier model with filters or a lookup that the later one does without."""
    join = earlier.selection.join if isinstance(earlier, SelectedModel) else None
    own = later.selection if isinstance(later, SelectedModel) else Selection()
    if join and not own.join and join.fits(data):
        later = SelectedModel(bare(later), replace(own, join=join))
    return later.compare(bare(earlier), data, runner)
