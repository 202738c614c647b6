"""Rows as bits, so that a rule is tested on 64 of them at a time."""

import numpy as np

from pithead.engine.arrays import Array, Floats, Ints
from pithead.engine.codec import record
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.mining.classification.attributes import Attribute, Coded
from pithead.mining.classification.rules.kernels import count_covered


@record
class Bitmaps:
    key: str
    """A row of bits for each item, then one that marks the bits in use."""
    runs: Ints
    """For each class: its number, and the words where its rows start and end."""

    def count(self, space: Workspace, starts: Ints, terms: Ints, forbid: bool = False, in_turn: int = 0) -> Floats:
        flip = np.uint64(2**64 - 1 if forbid else 0)
        return count_covered(space.array(self.key), self.runs, len(self.runs), starts, terms, flip, in_turn)


def every_item(attributes: list[Attribute]) -> Ints:
    """Pairs of an attribute and a code."""
    return np.array([(place, code) for place, attribute in enumerate(attributes) for code in range(attribute.width)])


@step
def count_items(space: Workspace, partition: Coded, attributes: list[Attribute]) -> Ints:
    codes = space.array(partition.codes_key)
    return np.concatenate([np.bincount(c, minlength=a.width) for c, a in zip(codes, attributes, strict=True)])


@step
def make_bitmaps(space: Workspace, partition: Coded, items: Ints) -> Bitmaps:
    codes, labels = space.array(partition.codes_key), space.array(partition.labels_key)
    words = -(-partition.counts // 64)
    runs = np.column_stack([np.arange(len(words)), words.cumsum() - words, words.cumsum()])
    order = labels.argsort(kind="stable")
    rows = np.full(64 * words.sum(), -1)
    rows[np.arange(len(order)) + (64 * runs[:, 1] - partition.counts.cumsum() + partition.counts)[labels[order]]] = (
        order
    )
    codes = codes.take(rows, axis=1)
    marks = [*(_packed(codes[place] == code) for place, code in items.tolist()), _packed(rows >= 0)]
    return Bitmaps(space.put_array(np.array(marks)), runs)


def _packed(marks: Array) -> Array:
    return np.packbits(marks).view(np.uint64)
