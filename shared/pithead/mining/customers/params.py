"""What every question about a log is told."""

from datetime import date
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from pithead.engine.options import option
from pithead.errors import InputError
from pithead.mining.contract import Params

_KEYS = ("identifier", "category", "text")


def _column(title: str, description: str, *types: str, advanced: bool = False) -> Any:
    return option(
        None, title, f"{description} Left empty, it is guessed.", picks="column", types=types, advanced=advanced
    )


class LogParams(Params):
    customer: str | None = _column("Customer", "Who bought, visited or used.", *_KEYS)
    time: str | None = _column("Time", "When: a date, or seconds since 1970.", "date")
    basket: str | None = _column("Basket", "The order or invoice that a line is part of.", *_KEYS, advanced=True)
    item: str | None = _column("Item", "What was bought, such as a product code.", *_KEYS)
    title: str | None = _column("Item's title", "Shown beside each item's code.", "text", "category", advanced=True)
    amount: str | None = _column("Amount", "What a line cost in all. Negative for a return.", "number")
    quantity: str | None = _column("Quantity", "How many were bought. Negative for a return.", "number")
    price: str | None = _column("Unit price", "Times the quantity, it stands for the amount.", "number")
    status: str | None = _column("Status", "Marks cancelled orders and refunds.", "category", "text", advanced=True)
    use_status: bool = option(
        True, "Use the status", "Turned off, a line counts whatever its status says.", advanced=True
    )
    as_of: str | None = option(
        None,
        "As of",
        "A day, such as 2025-03-01. Nothing on or after it is used. Left empty, the day after the last event.",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.amount and self.price:
            raise InputError("Give either the amount or the unit price, and clear the other.", "amount")
        try:
            self.as_of_day()
        except ValueError:
            raise InputError("as_of must be a day written as 2025-03-01.", "as_of") from None
        return self

    def as_of_day(self) -> int | None:
        """In days since 1970."""
        return (date.fromisoformat(self.as_of.strip()) - date(1970, 1, 1)).days if self.as_of else None


def day_text(day: int) -> str:
    return str(np.datetime64(int(day), "D"))
