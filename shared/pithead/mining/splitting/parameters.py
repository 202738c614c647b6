"""The parameters by which any supervised method is told which rows belong together, and which came first."""

from pithead.data.dataset import Dataset
from pithead.data.preparation.measures import Measure
from pithead.engine.options import option
from pithead.errors import InputError
from pithead.mining.contract import Params


class SplitParams(Params):
    group: str | None = option(
        None,
        "Keep together",
        "A column, such as a customer's id, whose rows stay in one fold. By default it is found from the values.",
        picks="column",
        types=["identifier", "category"],
    )
    time: str | None = option(
        None,
        "Time",
        "A column of dates or numbers. Each test is then of later rows, by a model fitted to earlier ones.",
        picks="column",
        types=["date", "number"],
    )
    find_group: bool = option(
        True,
        "Find a column to keep together",
        "Looks for one if no group or time is given. Turn it off if the model will only meet the same customers again.",
        advanced=True,
    )


def check_split(data: Dataset, params: SplitParams, target: str) -> None:
    for parameter, name in (("group", params.group), ("time", params.time)):
        if name == target:
            raise InputError(f'"{name}" is the target, so it cannot also be the {parameter}.', parameter)
        if name is not None and data.column(name, parameter).distinct < 2:
            raise InputError(f'"{name}" has no two different values, so it cannot divide the rows.', parameter)
    if params.time is not None and data.column(params.time).type not in ("date", "number", "identifier"):
        raise InputError(f'The time must be dates or numbers, and "{params.time}" is not read as either.', "time")


def time_of(data: Dataset, params: SplitParams) -> Measure | None:
    return None if params.time is None else Measure(params.time, data.column(params.time).type == "date")
