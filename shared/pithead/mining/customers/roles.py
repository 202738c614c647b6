"""Which columns of a log hold the customer, the time, the item and the money. Names propose, and values decide."""

import re
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.cells import parse_numbers
from pithead.data.dataset import Column, Dataset
from pithead.data.dates import dates_of_numbers
from pithead.engine.arrays import Floats
from pithead.engine.codec import record
from pithead.errors import InputError
from pithead.mining.customers import spellings
from pithead.mining.customers.params import LogParams
from pithead.mining.patterns.baskets.guessing import guess_item, named
from pithead.mining.roles import dates_of_events, repeats

_FEWEST_CUSTOMERS = 20
"""A column with fewer values is more likely a country or a channel."""


@record
class Roles:
    customer: str
    time: str
    basket: str | None = None
    item: str | None = None
    title: str | None = None
    amount: str | None = None
    quantity: str | None = None
    price: str | None = None
    """Times the quantity, if there is one, it is a line's worth. `amount` goes before it."""
    status: str | None = None

    @property
    def has_amount(self) -> bool:
        """If not, a line is worth its quantity, or one."""
        return bool(self.amount or self.price)

    def columns(self) -> dict[str, str]:
        """The columns that are read, by role."""
        return {role: name for role, name in asdict(self).items() if name and not (role == "price" and self.amount)}


def find_roles(data: Dataset, params: LogParams) -> Roles:
    roles = _settled(data, {role.name: name for role in fields(Roles) if (name := getattr(params, role.name))})
    return roles if params.use_status else replace(roles, status=None)


def roles_in(data: Dataset, fitted: Roles) -> Roles:
    """For a newer log: the columns that a model was fitted to, and guesses for those that are now called otherwise."""
    kept = {role: name for role, name in fitted.columns().items() if name in data.names}
    found = Roles(**kept) if kept == fitted.columns() else _settled(data, kept)
    if fitted.has_amount and not found.has_amount:
        raise InputError(f'The model needs amounts, but there is no column "{fitted.amount or fitted.price}".')
    _check_values(data, found)
    return found


def check_log(data: Dataset, params: LogParams) -> None:
    find_roles(data, params)


def suggest_log(data: Dataset) -> dict[str, Any]:
    """Amounts are left open, since the lines themselves may show that a total is a whole basket's."""
    return {role: name for role, name in _guess(data, {}).items() if role in ("customer", "time", "item")}


def as_log(data: Dataset) -> Roles | None:
    """The roles, if the dataset looks like a log: the same people on several days, and no ratings."""
    if data.layout != "table" or (data.header and not named(data.columns, spellings.CUSTOMER)):
        return None
    names = _guess(data, {})
    if "customer" not in names or "time" not in names:
        return None
    roles, customer = Roles(**names), data.column(names["customer"])
    if not roles.has_amount and named(data.columns, spellings.RATING):
        return None
    recurs = customer.distinct > 1 and repeats(data, customer) and data.column(roles.time).distinct > 2
    return roles if recurs else None


def _settled(data: Dataset, given: dict[str, str]) -> Roles:
    names = _guess(data, given)
    free = [column for column in data.columns if column.name not in names.values()]
    if "customer" not in names:
        keys = _listed(_people(data, free))
        hint = f" It could be {keys}." if keys else ""
        raise InputError(f'Which column tells who bought?{hint} Choose it as "Customer" (customer).', "customer")
    if "time" not in names:
        raise InputError('No column holds dates. Choose the one that tells when as "Time" (time).', "time")
    roles = Roles(**names)
    sums = [] if roles.has_amount else _sums(free)
    if len(sums) == 1 or (sums and not named([data.column(roles.customer)], spellings.CUSTOMER)):
        raise InputError(
            f"Is {_listed(sums)} what a line cost in all, or a unit price? "
            'Choose it as "Amount" (amount), or as "Unit price" (price) beside "Quantity" (quantity).',
            "amount",
        )
    _check_values(data, roles)
    return roles


def _check_values(data: Dataset, roles: Roles) -> None:
    if not _holds_times(data.column(roles.time), serial_days=True):
        raise InputError(f'"{roles.time}" holds neither dates nor seconds since 1970. Choose another time.', "time")
    if roles.customer == roles.time:
        raise InputError("The customer and the time must be different columns.", "customer")
    for role in ("amount", "quantity", "price"):
        if (name := getattr(roles, role)) and np.isnan(_some_numbers(data.column(name))).all():
            raise InputError(f'"{name}" holds no numbers, so it cannot be the {role}.', role)


def _guess(data: Dataset, given: dict[str, str]) -> dict[str, str]:
    names = dict(given)

    def free() -> list[Column]:
        return [column for column in data.columns if column.name not in names.values() and column.distinct]

    def take(role: str, column: Column | None) -> None:
        if column and role not in names:
            names[role] = column.name

    def labels() -> list[Column]:
        return [column for column in free() if column.type != "date"]

    def numbers() -> list[Column]:
        return [column for column in free() if column.type == "number"]

    def mostly_filled(column: Column) -> bool:
        return column.gaps <= data.rows / 2

    take("time", _guess_time(data, free()))
    take("customer", named(labels(), spellings.CUSTOMER, lambda column: column.distinct > 1 and mostly_filled(column)))
    take("basket", named(labels(), spellings.BASKET, partial(repeats, data)))
    if key := names.get("basket") or names.get("customer") or names.get("time"):
        filled = [column for column in labels() if mostly_filled(column)]
        take("item", guess_item(replace(data, columns=tuple(filled)), data.column(key), spellings.ITEM))
    if "item" in names:
        items = data.column(names["item"]).distinct
        alike = [c for c in labels() if c.type != "number" and items / 3 <= c.distinct <= items * 3]
        take("title", named(alike, spellings.TITLE))
    take("quantity", named(numbers(), spellings.QUANTITY))
    if not {"amount", "price"} & set(given):
        take("price", named(numbers(), spellings.PRICE))
        amount = named(numbers(), spellings.AMOUNT, mostly_filled)
        if amount and "price" in names and "quantity" not in names and _is_count(amount):
            take("quantity", amount)
        elif amount and ("price" not in names or amount.gaps <= data.column(names["price"]).gaps + data.rows / 20):
            take("amount", amount)
    if not {"amount", "price"} & set(names):
        take("amount", named(numbers(), spellings.MONEY))
    statuses = spellings.STATUS + (spellings.EVENT if {"amount", "price"} & set(names) else ())
    take("status", named(filter(_tells_of_sales, labels()), statuses))
    if "customer" not in names and len(keys := _people(data, free())) == 1:
        take("customer", keys[0])
    # Beside items, a sum with no telling name could as well be a unit price.
    sums = _sums(free())
    counts = "quantity" in names or any(map(_is_count, numbers()))
    priced = counts and ("item" in names or _keys(data, free()))
    if not {"amount", "price"} & set(names) and len(sums) == 1 and not priced:
        take("amount", sums[0])
    return names


def _tells_of_sales(column: Column) -> bool:
    """The status of a subscription is no status of its payments: those who cancelled did pay before."""
    values = {value.strip().lower() for value, _ in column.histogram}
    return "active" not in values and any(re.fullmatch(spellings.DONE, value) for value in values)


def _sums(columns: list[Column]) -> list[Column]:
    """Columns that could be money, whatever they are called."""
    return [column for column in columns if _has_fractions(column) and not named([column], spellings.NOT_PAID)]


def _guess_time(data: Dataset, columns: list[Column]) -> Column | None:
    # An id may look like seconds since 1970, so a number needs a name that says so, or a file without names.
    timed = [c for c in columns if c.type == "date" or not data.header or named([c], spellings.TIME)]
    timed = [column for column in timed if _holds_times(column, serial_days=data.header)]

    def doubts(column: Column) -> tuple[bool, int, bool]:
        rank = next((at for at, words in enumerate(spellings.TIME) if named([column], [words])), len(spellings.TIME))
        return column.gaps > data.rows / 2, rank, column.type != "date"

    likeliest = dates_of_events(sorted(timed, key=doubts))
    return data.column(likeliest[0]) if likeliest else None


def _holds_times(column: Column, serial_days: bool) -> bool:
    if column.type == "date":
        return True
    numbers = _some_numbers(column)
    # Zero stands for a missing time.
    numbers = numbers[numbers != 0]
    dated = ~np.isnat(dates_of_numbers(np.nan_to_num(numbers))) & (serial_days | (numbers > 80_000))
    return bool(len(numbers) and dated.all())


def _some_numbers(column: Column) -> Floats:
    """Its least and greatest, or its most frequent values as numbers."""
    if column.type == "number":
        return np.array([column.minimum, column.maximum], float)
    return parse_numbers(pa.array([value for value, _ in column.histogram], pa.string()), ".")


def _has_fractions(column: Column) -> bool:
    return column.type == "number" and column.distinct > 2 and not column.is_whole


def _is_count(column: Column) -> bool:
    """Whole numbers that are mostly small, from one or from returns."""
    if not column.is_whole or (column.minimum or 0) > 1:
        return False
    counts = [count for _, count in column.histogram]
    return column.distinct < _FEWEST_CUSTOMERS or max(counts) > sum(counts) / 2


def _keys(data: Dataset, columns: list[Column]) -> list[Column]:
    """Columns that could name customers or items."""
    return [
        column
        for column in columns
        if column.type != "date"
        and column.distinct >= _FEWEST_CUSTOMERS
        and repeats(data, column)
        and not (_has_fractions(column) or _is_count(column))
    ]


def _people(data: Dataset, columns: list[Column]) -> list[Column]:
    return [column for column in _keys(data, columns) if not named([column], spellings.NOT_A_PERSON)]


def _listed(columns: list[Column]) -> str:
    return " or ".join(f'"{column.name}"' for column in columns[:4])
