"""Which columns give the baskets' groups and customers, and whether they can."""

from functools import partial

from pithead.data.dataset import Dataset
from pithead.errors import InputError
from pithead.mining.patterns.baskets.forms import described_shape
from pithead.mining.patterns.baskets.grouping import Grouping
from pithead.mining.patterns.baskets.guessing import WHO, named
from pithead.mining.patterns.baskets.shapes import Long, Wide
from pithead.mining.patterns.rules.params import RuleParams
from pithead.mining.roles import repeats

MOST_GROUPS = 500


def grouping_of(data: Dataset, params: RuleParams) -> Grouping | None:
    if not params.by:
        return None
    if data.layout != "table":
        raise InputError('This file was read as one basket a line, so it has no groups. Clear "Compare by".', "by")
    column, shape = data.column(params.by), described_shape(data, params)
    if isinstance(shape, Long) and params.by in (shape.basket, shape.item, shape.item_name):
        role = "baskets" if params.by == shape.basket else "items"
        raise InputError(f'"{params.by}" names the {role}. Compare by something that many baskets share.', "by")
    if column.distinct < 2:
        raise InputError(f'"{params.by}" has fewer than two values, so there is nothing to compare.', "by")
    # The description is the whole column's, and a filter may leave few of its values.
    if column.type != "date" and not params.filters:
        refuse_many(params.by, column.distinct)
    taken = {params.by, *(shape.columns if isinstance(shape, Wide) else ())}
    if isinstance(shape, Long):
        taken |= {shape.basket, shape.item}
    # With only a few values, "member" or "account" is a kind of customer rather than a customer.
    free = [other for other in data.columns if other.name not in taken and other.distinct > 20]
    guess = named(filter(partial(repeats, data), free), WHO)
    customer = params.customer or (guess.name if guess else None)
    if customer == params.by or (isinstance(shape, Long) and customer == shape.basket):
        customer = None
    return Grouping(params.by, params.period if column.type == "date" else None, customer)


def refuse_many(column: str, groups: int) -> None:
    if groups > MOST_GROUPS:
        raise InputError(
            f'"{column}" makes {groups:,} groups, and at most {MOST_GROUPS} can be compared. Choose a coarser column '
            "or period, or filter the rows.",
            "by",
        )
