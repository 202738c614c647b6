"""Cuts numbers into the few ranges that tell the classes apart (Fayyad and Irani, 1993)."""

import math
import operator
from dataclasses import replace

import numpy as np

from pithead.data.preparation import Preparation
from pithead.engine.arrays import Floats
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import MOST_THRESHOLDS, Attribute, Coded, find_attributes, store_codes
from pithead.mining.classification.counts import Counts
from pithead.mining.classification.parameters import ClassifierParams
from pithead.mining.classification.predictor import Training


def in_ranges(
    runner: Runner, training: Training, params: ClassifierParams
) -> tuple[Preparation, list[Attribute], list[Coded]]:
    """The rows as codes, with each number in a range. A number that says nothing by itself has a single range."""
    preparation = training.prepare(runner, params, "codes")
    attributes = find_attributes(runner, training, preparation)
    partitions = store_codes(runner, training, preparation, attributes)
    numbers = [place for place, attribute in enumerate(attributes) if len(attribute.edges) > 1]
    if not numbers:
        return preparation, attributes, partitions
    for place, counts in zip(numbers, runner.fold(count_values, _add_each, partitions, numbers), strict=True):
        table, edges = counts.dense(MOST_THRESHOLDS + 2, len(training.target.classes))[1:], attributes[place].edges
        attributes[place] = replace(attributes[place], edges=tuple(edges[cut - 1] for cut in cuts(table)))
    return preparation, attributes, store_codes(runner, training, preparation, attributes)


@step
def count_values(space: Workspace, partition: Coded, attributes: list[int]) -> list[Counts]:
    codes, labels = space.array(partition.codes_key), space.array(partition.labels_key)
    return [Counts.of(codes[place].astype(np.int64) * len(partition.counts) + labels) for place in attributes]


def cuts(table: Floats) -> list[int]:
    """The rows of a table of values by classes that start a new range: each cut must save more bits than it costs."""
    total = table.sum(axis=0)
    left = table.cumsum(axis=0)
    places = np.flatnonzero(table.any(axis=1))[:-1]
    if not len(places):
        return []
    best = int(places[(bits(left[places]) + bits(total - left[places])).argmin()])
    parts = np.array([total, left[best], total - left[best]])
    lengths, sizes, classes = bits(parts), parts.sum(axis=1), np.count_nonzero(parts, axis=1)
    signs = np.array([1, -1, -1])
    cost = math.log2(len(places)) + math.log2(3 ** int(classes[0]) - 2) - signs @ (classes * lengths / sizes)
    if signs @ lengths <= max(cost, 1e-9):
        return []
    return [*cuts(table[: best + 1]), best + 1, *(best + 1 + cut for cut in cuts(table[best + 1 :]))]


def bits(counts: Floats) -> Floats:
    """For each row of whole class counts, its size times its entropy."""
    lengths: Floats = (counts * np.log2(counts.sum(axis=1, keepdims=True).clip(1) / counts.clip(1))).sum(axis=1)
    return lengths


@merge_step
def _add_each(first: list[Counts], second: list[Counts]) -> list[Counts]:
    return list(map(operator.add, first, second))
