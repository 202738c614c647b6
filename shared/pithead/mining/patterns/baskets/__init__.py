"""Turns a dataset, in whichever form it holds baskets, into blocks of item codes."""

from pithead.mining.patterns.baskets.blocks import Baskets, Block
from pithead.mining.patterns.baskets.forms import check_baskets
from pithead.mining.patterns.baskets.guessing import suggest_baskets
from pithead.mining.patterns.baskets.params import BasketParams
from pithead.mining.patterns.baskets.read import read_baskets

__all__ = ["BasketParams", "Baskets", "Block", "check_baskets", "read_baskets", "suggest_baskets"]
