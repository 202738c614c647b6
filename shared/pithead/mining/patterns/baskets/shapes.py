"""Where in a dataset its baskets are, with every guess made."""

from dataclasses import field
from typing import Literal

from pithead.data.preparation.binning import Bins
from pithead.engine.codec import record


@record
class Lists:
    """The baskets layout: a list of items for each line."""

    def __str__(self) -> str:
        return "Each line is a basket."


@record
class Long:
    basket: str
    item: str
    quantity: str | None = None
    item_name: str | None = None
    item_separator: str | None = None

    def __str__(self) -> str:
        return f'Rows with the same "{self.basket}" are a basket, and its items are their "{self.item}".'


@record
class Wide:
    """A table with a basket in each row."""

    form: Literal["lines", "one_hot", "attributes"]
    columns: tuple[str, ...]
    bins: dict[str, Bins] = field(default_factory=dict)
    dates: tuple[str, ...] = ()
    """The binned columns that hold dates."""
    separator: str | None = None
    """What stands between the items, if the one column lists them."""

    def __str__(self) -> str:
        items = {
            "lines": f'what lies between each "{self.separator}"' if self.separator else "its cells",
            "one_hot": "the columns in which it has a positive number or a yes",
            "attributes": "its column=value pairs" + (", with numbers cut into ranges" if self.bins else ""),
        }
        return f"Each row is a basket, and its items are {items[self.form]}."


Shape = Lists | Long | Wide
