"""What every itemset search is told, and how a threshold as typed becomes a count."""

import math
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import Self

from pydantic import model_validator

from pithead.engine.options import option
from pithead.errors import InputError
from pithead.mining.contract import Params
from pithead.mining.patterns.baskets import BasketParams
from pithead.mining.patterns.itemsets.query import Kind, Method, Query

METHODS = {
    "auto": "The quickest",
    "apriori": "Apriori",
    "apriori_tid": "AprioriTid",
    "fp_growth": "FP-growth",
    "eclat": "Eclat",
}


class ThresholdParams(Params):
    min_support: float | None = option(
        None,
        "Minimum support",
        "The share of baskets that must hold a pattern: 0.01 is 1%. Left empty, it is chosen for you.",
        gt=0,
        le=1,
    )
    min_count: int | None = option(
        None, "Minimum count", "The same threshold as a number of baskets. Give this or the support.", ge=1, lt=2**62
    )
    max_length: int | None = option(
        None, "Most items in a pattern", "Longer patterns are left out. Left empty, there is no limit.", ge=1, lt=2**31
    )
    max_results: int = option(
        10_000_000,
        "Most results",
        "Past this many the job stops, and names a support that fits.",
        advanced=True,
        ge=1,
        le=10**9,
    )

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if self.min_support is not None and self.min_count is not None:
            raise InputError("Give min_support or min_count, not both: they set the same threshold.", "min_count")
        return self

    def threshold(self, baskets: int) -> int | None:
        """The least count that meets the threshold given, if one was."""
        return self.min_count if self.min_support is None else least_count(exact_decimal(self.min_support), baskets)


class ItemsetParams(ThresholdParams, BasketParams):
    kind: Kind = option(
        "all",
        "Which itemsets",
        "Closed sets are fewer and lose nothing. Maximal sets are fewer still, but lose their subsets' counts.",
        labels={
            "all": "All",
            "closed": "Closed: no larger set is in the same baskets",
            "maximal": "Maximal: no larger set is frequent",
        },
    )
    method: Method = option(
        "auto", "Method", "Every method gives the same table. They differ in speed.", advanced=True, labels=METHODS
    )

    def query(self, min_count: int) -> Query:
        return Query(min_count, self.max_length, self.kind, self.method, self.max_results)


def exact_decimal(share: float) -> Fraction:
    """The decimal that was typed: 0.28 of 25 baskets is 7, though the float's product is a little more."""
    return Fraction(repr(share))


def least_count(support: Fraction, baskets: int) -> int:
    return max(1, math.ceil(support * baskets))


def support_for(min_count: int, baskets: int) -> str:
    """The shortest decimal that, typed as `min_support`, means exactly this count."""
    for digits in range(1, 16):
        share = Context(digits, ROUND_FLOOR).divide(Decimal(min_count), Decimal(baskets))
        if share * baskets > min_count - 1:
            break
    return f"{share:f}"


def it_fits(min_count: int, baskets: int, found: int) -> str:
    return f"A min_support of {support_for(min_count, baskets)} (min_count {min_count}) fits, and gives {found:,}"
