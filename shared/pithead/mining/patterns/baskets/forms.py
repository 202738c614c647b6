"""Which form a dataset holds its baskets in."""

from typing import Any

from pithead.data.dataset import Dataset
from pithead.errors import InputError
from pithead.mining.patterns.baskets.params import BasketParams, Form


def form_of(data: Dataset, params: BasketParams) -> Form:
    if params.basket or params.item:
        return "long"
    if data.layout == "baskets" or not data.header:
        return "lines"
    raise InputError("Choose the column that names each row's basket, and the column with its item.", "basket")


def check_baskets(data: Dataset, params: BasketParams) -> None:
    form_of(data, params)


def suggest_baskets(data: Dataset) -> dict[str, Any]:
    return {}
