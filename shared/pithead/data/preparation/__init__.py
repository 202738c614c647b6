"""Turns a table's rows into the numbers that a method works on, the same way in training and in scoring.

Algorithms start from `pithead.mining.tabular`, which makes a `Recipe` from a job's parameters.
"""

from pithead.data.preparation.binning import Binning, Bins, fit_bins
from pithead.data.preparation.encoders import CategoryEncoder, Feature, NumberEncoder, TextEncoder
from pithead.data.preparation.fitting import fit_recipe
from pithead.data.preparation.partitions import PreparedPartition, prepare_partitions, sample_rows
from pithead.data.preparation.preparation import Preparation, Prepared
from pithead.data.preparation.recipe import Encoding, Recipe
from pithead.data.preparation.statistics import Moments

__all__ = [
    "Binning",
    "Bins",
    "CategoryEncoder",
    "Encoding",
    "Feature",
    "Moments",
    "NumberEncoder",
    "Preparation",
    "Prepared",
    "PreparedPartition",
    "Recipe",
    "TextEncoder",
    "fit_bins",
    "fit_recipe",
    "prepare_partitions",
    "sample_rows",
]
