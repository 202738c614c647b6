"""A forecast set against what then happened, in sums that add up across buckets."""

import operator
from dataclasses import fields
from functools import reduce

import numpy as np

from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.mining.classification.scores import Scores
from pithead.mining.customers.outlook.forecaster import Forecaster
from pithead.mining.customers.outlook.timeline import Period, Timeline


@record
class Backtest:
    scores: Scores
    baseline: Scores
    """Of recency alone."""
    expected_back: float
    expected: float
    actual: float
    """Totals of spend or, in a log without amounts, of days with a visit."""
    squares: float
    baseline_squares: float
    """Of the errors in that. The baseline is each customer's own mean so far."""

    @staticmethod
    def on(timeline: Timeline, forecaster: Forecaster, start: int, horizon: int) -> "Backtest":
        periods = (timeline.period(start, horizon, codes) for codes in timeline.batches())
        return reduce(operator.add, (Backtest._of(forecaster, period, horizon) for period in periods))

    @staticmethod
    def _of(forecaster: Forecaster, period: Period, horizon: int) -> "Backtest":
        forecast, profiles, back = forecaster.forecast(period.profiles), period.profiles, period.visits > 0
        expected, actual, so_far = forecast.visits, period.visits, profiles["frequency"]
        if forecast.spend is not None:
            expected, actual, so_far = forecast.spend, period.spend, profiles["monetary"].clip(min=0)
        naive = so_far * horizon / np.maximum(profiles["tenure"], horizon)

        def scores(probability: Floats) -> Scores:
            return Scores.of(back.astype(np.int64), np.column_stack([1 - probability, probability]))

        sums = forecast.probability, expected, actual, (expected - actual) ** 2, (naive - actual) ** 2
        # Scores tell probabilities apart most finely around a half.
        by_recency = 100 / (100 + profiles["recency"])
        return Backtest(scores(forecast.probability), scores(by_recency), *(float(each.sum()) for each in sums))

    def __add__(self, other: "Backtest") -> "Backtest":
        return Backtest(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    @property
    def customers(self) -> int:
        return self.scores.rows

    @property
    def back(self) -> int:
        return int(self.scores.confusion[1].sum())

    def figures(self) -> dict[str, float | None]:
        """An area needs both customers who came back and customers who did not."""
        ranked = 0 < self.back < self.customers
        return {
            "auc": float(self.scores.by_class()["auc"][1]) if ranked else None,
            "baseline_auc": float(self.baseline.by_class()["auc"][1]) if ranked else None,
            "rmse": (self.squares / self.customers) ** 0.5,
            "baseline_rmse": (self.baseline_squares / self.customers) ** 0.5,
        }
