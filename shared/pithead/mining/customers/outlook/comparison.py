"""Sets two versions against each other on the latest horizon, each as it was before it had seen those days."""

import operator

import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.contract import Comparison
from pithead.mining.customers.buckets import read_bucket
from pithead.mining.customers.outlook.backtest import Backtest
from pithead.mining.customers.outlook.forecaster import Forecaster
from pithead.mining.customers.outlook.timeline import Timeline
from pithead.mining.customers.outlook.version import Version
from pithead.mining.customers.params import day_text
from pithead.mining.customers.reduction import Log, reduce_with
from pithead.mining.results import Grid, Text

_FEWEST_BUYERS = 30
_RETURN_CHANGE = 2.5
"""A factor beyond what a season brings."""
_AUC_FALL = 0.03


def compare(earlier: Version, later: Version, data: Dataset, runner: Runner) -> Comparison:
    objections, start = later.history.objections(earlier.history), later.end - later.horizon
    if earlier.roles.has_amount and not later.roles.has_amount:
        objections = ["Its log has no amounts, so it no longer tells what customers will spend."]
    before, after = earlier.blind_from(start), later.tested
    if not (before and after) or earlier.outcome != later.outcome:
        text = Text("There is no period on which both versions can be tested, so only their logs were compared.")
        return Comparison((text,), objections=tuple(objections))

    log = reduce_with(runner, data, later.roles, later.as_of)
    was, now = (
        runner.fold(backtest_bucket, operator.add, range(log.buckets), log, forecaster, start, later.horizon)
        for forecaster in (before, after)
    )
    (old, new), same_question = (was.figures(), now.figures()), earlier.horizon == later.horizon
    if old["auc"] and new["auc"] and new["auc"] < old["auc"] - _AUC_FALL - _noise(now) / 2:
        objections.append(f"It ranks customers worse: its ROC area is {new['auc']:.2f}, against {old['auc']:.2f}.")
    elif earlier.auc and new["auc"] and same_question and new["auc"] + _noise(now) < (earlier.auc + 0.5) / 2:
        objections.append(
            f"Its ROC area fell to {new['auc']:.2f}, from {earlier.auc:.2f} in the earlier version's own backtest. "
            "Are the customers and dates in the log right?"
        )
    fewer, more = sorted([was.expected_back, now.back])
    if same_question and more > max(_FEWEST_BUYERS, _RETURN_CHANGE * fewer):
        objections.append(
            f"In the last {later.horizon} days {now.back:,} customers came back, where the earlier version expects "
            f"{was.expected_back:,.0f}. Is the log complete, and are its customer ids the same?"
        )

    table = {
        "version": ["Earlier", "Later"],
        "ROC area": pa.array([old["auc"], new["auc"]], pa.float64()),
        f"error in {later.outcome} (RMSE)": [old["rmse"], new["rmse"]],
        "expected back": [round(was.expected_back), round(now.expected_back)],
        "came back": [now.back] * 2,
    }
    caption = f"From {day_text(start)} to {day_text(later.end - 1)}."
    if earlier.end <= later.end:
        caption += " Each version is taken as it was before it had seen these days."
    if not same_question:
        caption += f" The earlier one looks {earlier.horizon} days ahead, so only the ROC areas can be compared."
    return Comparison((Grid("Both versions on the latest period", pa.table(table), caption),), {}, tuple(objections))


@step
def backtest_bucket(
    space: Workspace, bucket: int, log: Log, forecaster: Forecaster, start: int, horizon: int
) -> Backtest:
    return Backtest.on(Timeline.of(read_bucket(space, bucket, log)), forecaster, start, horizon)


def _noise(test: Backtest) -> float:
    """About two standard errors of a ROC area."""
    return float(((1 / test.back + 1 / (test.customers - test.back)) / 3) ** 0.5)
