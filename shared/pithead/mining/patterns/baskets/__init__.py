"""Turns a dataset, in whichever form it holds baskets, into partitions of item codes."""

from pithead.mining.patterns.baskets.forms import check_baskets
from pithead.mining.patterns.baskets.guessing import suggest_baskets
from pithead.mining.patterns.baskets.params import BasketParams
from pithead.mining.patterns.baskets.partitions import BasketPartition, Baskets
from pithead.mining.patterns.baskets.read import read_baskets

__all__ = ["BasketParams", "BasketPartition", "Baskets", "check_baskets", "read_baskets", "suggest_baskets"]
