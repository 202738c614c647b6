"""What a search is asked for."""

from typing import Literal

from pithead.engine.arrays import Bools
from pithead.engine.codec import record
from pithead.mining.patterns.limits.outcome import UNLIMITED

Kind = Literal["all", "closed", "maximal"]
Method = Literal["auto", "apriori", "apriori_tid", "fp_growth", "eclat"]


@record
class Query:
    min_count: int
    max_length: int | None = None
    kind: Kind = "all"
    method: Method = "auto"
    max_results: int = 10_000_000
    required: Bools | None = None
    """Marks items, by code. Only itemsets with at least one of them are searched for."""
    max_effort: int = UNLIMITED
