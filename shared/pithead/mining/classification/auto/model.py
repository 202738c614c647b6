"""A blend as a predictor of users' rows, and its part of the result page."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from pithead.data.rows import Rows
from pithead.data.selection import batches
from pithead.engine.arrays import Floats, Ints
from pithead.engine.codec import record
from pithead.engine.workspace import Workspace
from pithead.mining.charts import axis
from pithead.mining.classification.auto.blend import Blend
from pithead.mining.classification.auto.columns import Columns
from pithead.mining.classification.auto.fitting import Standing
from pithead.mining.classification.auto.forest import CHECKED_EVERY
from pithead.mining.classification.predictor import MODEL_TAB, Explanation, Predictor
from pithead.mining.results import Chart, Grid, Section

_BATCH_CELLS = 2**21


@record
class BlendPredictor(Predictor):
    columns: Columns
    blend: Blend
    standings: tuple[Standing, ...] = ()

    def votes(self, rows: Rows) -> Floats:
        return self.explained(rows)[0]

    def explained(self, rows: Rows) -> tuple[Floats, Callable[[Ints], Floats]]:
        effects = self.blend.effects(self.columns.features(*self.preparation.encode(rows)))
        margins = self.blend.intercept + effects.sum(axis=1)
        return self.blend.loss.answers(margins), partial(self._by_column, effects, margins)

    def _by_column(self, effects: Floats, margins: Floats, toward: Ints) -> Floats:
        loss = self.blend.loss
        if loss.outputs > 1:
            # A class's log-odds are against the other classes, each by its probability.
            every, against = np.arange(len(margins)), -loss.means(margins)
            against[every, toward] = 0
            against /= -against.sum(axis=1, keepdims=True)
            against[every, toward] = 1
        elif loss.classes:
            against = 2.0 * toward[:, None] - 1
        else:
            against = loss.rate(self.blend.intercept, margins)
        by_column = np.zeros((len(self.preparation.columns), len(margins)))
        for owner, effect in zip(self.columns.owners, np.einsum("rfo,ro->fr", effects, against), strict=True):
            by_column[owner] += effect
        return by_column.T

    def explain(self, space: Workspace) -> Explanation:
        sections: list[Section] = [self._parts(), self._curves()]
        summary = {
            "loss": self.blend.loss.name,
            "members": len(self.blend.members),
            "blend": [
                {"model": s.title, "weight": s.weight, "error": s.error, "rounds": s.rounds} for s in self.standings
            ],
        }
        return Explanation(tuple(sections), {}, summary)

    @property
    def _error_name(self) -> str:
        return "Log loss" if self.blend.loss.classes else "RMSE"

    def _batches(self, rows: Rows) -> list[Rows]:
        return batches(rows, max(32, _BATCH_CELLS // (self.blend.layout.width * self.blend.loss.outputs)))

    def _parts(self) -> Grid:
        standings, loss = self.standings, self.blend.loss
        total = sum(standing.weight for standing in standings) or 1
        table = {
            "Model": [standing.title for standing in standings],
            "Share": [standing.weight / total for standing in standings],
            f"{self._error_name} alone": [standing.error for standing in standings],
            "Trees": [standing.rounds * loss.outputs if standing.curve else None for standing in standings],
        }
        caption = (
            f"Fitted {len(self.blend.members)} times, each to a different part of the rows; their answers are averaged."
        )
        if len(standings) > 1:
            caption += " Shares and errors come from rows that the models had not seen."
        if loss.name in ("poisson", "tweedie"):
            caption += f" Under the {loss.name.title()} loss, the columns' effects multiply and no answer is negative."
        title = "What is in the blend" if len(standings) > 1 else "The trees"
        return Grid(title, pa.table(table), caption, percents=("Share",), tab=MODEL_TAB)

    def _curves(self) -> Chart:
        traces = [
            {"type": "scatter", "mode": "lines", "name": s.title, "x0": 0, "dx": CHECKED_EVERY, "y": s.curve}
            for s in self.standings
            if s.curve
        ]
        caption = "On rows that the trees had not seen. Those that no longer lowered the loss were dropped."
        layout = {"xaxis": axis("Rounds"), "yaxis": axis(self._error_name), "showlegend": len(traces) > 1}
        return Chart("Learning", traces, layout, caption, tab=MODEL_TAB)
