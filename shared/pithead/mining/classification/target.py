"""The column to predict: whether it can be, what its classes are, and which rows have one."""

import math
import operator
import re
from collections import Counter
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data import cells
from pithead.data.dataset import Column, Dataset, Note, Partition
from pithead.data.preparation.preparation import Screen
from pithead.data.preparation.statistics import ValueTally
from pithead.data.rows import Rows
from pithead.engine.arrays import Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError

MOST_CLASSES = 250
MOST_NUMBERED_CLASSES = 50

# Nan and Nat are also names.
_BLANKS = [mark for mark in cells.MISSING_MARKS if mark not in ("Nan", "Nat", "NAT", "nat")]
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "0", "1"}
_CODE = re.compile(r"(?!(YES|NO|TRUE|FALSE|MALE)$)[A-Z0-9]{2,5}")
_LIKELY_NAME = re.compile(r"^(y|is .*|has .*)$|\b(class|label|target|outcome|churn|diagnosis|species|survived|fraud)")


@record
class Target:
    name: str
    classes: tuple[str, ...]
    counts: tuple[int, ...]
    spellings: dict[str, int]
    """The class of each text that the column holds."""

    @property
    def majority(self) -> int:
        return int(np.argmax(self.counts))

    def labels(self, rows: Rows) -> Ints:
        """Each row's class, and -1 where it has none."""
        text = rows.text(self.name)
        places = pc.index_in(text, pa.array(list(self.spellings), text.type)).fill_null(-1).to_numpy()
        labels: Ints = np.array([*self.spellings.values(), -1], np.int16)[places]
        return labels


def check_target(data: Dataset, name: str) -> None:
    column = data.column(name, "target")
    # One number may be two labels, as 1.1 and 1.10 are. Counting the labels will tell.
    if (column.type, column.distinct) != ("number", 1) and (reason := _unfit(column, data.rows)):
        raise InputError(reason, "target")


def suggest_target(data: Dataset) -> dict[str, Any]:
    """By its name; else the last column, the first, or the last one that has few values."""
    fit = [column for column in data.columns if not _unfit(column, data.rows) and column.type != "identifier"]

    def likelihood(column: Column) -> tuple[Any, ...]:
        named = bool(_LIKELY_NAME.search(column.name.lower().replace("_", " ")))
        place = data.names.index(column.name)
        at_an_end = place in (0, len(data.columns) - 1) and (column.type == "category" or column.distinct <= 10)
        # Files without a header start with their label about as often as they end with it.
        return (
            named,
            at_an_end,
            at_an_end and data.header and place > 0,
            column.type == "category",
            -column.distinct,
            place,
        )

    return {"target": max(fit, key=likelihood).name} if fit else {}


def find_classes(runner: Runner, data: Dataset, name: str, screen: Screen) -> tuple[Target, Dataset, list[Note]]:
    """The target, and a view of the rows that have a class and pass the screen."""
    found, view, notes = _census(runner, data, name, screen, _BLANKS)
    if blanks := _blanks_among(found):
        found, view, notes = _census(runner, data, name, screen, [*_BLANKS, *blanks])
    # In a column of numbers, 1 and 1.0 are one class, named by its more frequent spelling. 1.1 and 1.10 are two.
    numbers = data.column(name).type == "number"
    meanings: dict[tuple[float, str], list[str]] = {}
    for text, meaning in _meanings(found.ranked()).items():
        number = meaning if numbers and isinstance(meaning, float) else math.inf
        meanings.setdefault((number, "" if number.is_integer() else text), []).append(text)
    order = sorted(meanings)
    if len(order) < 2:
        raise InputError(_single_class(name, [texts[0] for texts in meanings.values()]), "target")
    if len(order) > MOST_CLASSES:
        raise InputError(_too_many_classes(name, len(order)), "target")
    classes = tuple(meanings[meaning][0] for meaning in order)
    counts = tuple(sum(found.counts[text] for text in meanings[meaning]) for meaning in order)
    spellings = {text: label for label, meaning in enumerate(order) for text in meanings[meaning]}
    return Target(name, classes, counts, spellings), view, notes


def match_classes(runner: Runner, data: Dataset, target: Target, screen: Screen) -> tuple[Target, Dataset, list[Note]]:
    """Reads another dataset's labels as the target's classes, case and a final full stop aside.

    Labels that match none become further classes, which no model predicts.
    """
    blanks = [blank for blank in (*_BLANKS, "NA", "None") if blank not in target.spellings]
    found, view, notes = _census(runner, data, target.name, screen, blanks)
    known = _meanings(list(target.classes))
    shared = Counter(known.values())
    # Beside 1.1, 1.10 is another label.
    taken = {meaning for text, meaning in known.items() if text in found.counts and _is_fraction(meaning)}
    by_meaning = {m: label for label, m in enumerate(known.values()) if shared[m] == 1 and m not in taken}
    classes, spellings = list(target.classes), {}
    for text, meaning in _meanings(found.ranked()).items():
        label = target.spellings.get(text, by_meaning.get(meaning))
        if label is None:
            if len(classes) < 2 * MOST_CLASSES:
                classes.append(text)
            label = len(classes) - 1
        elif text not in target.spellings:
            notes.append(Note(f'The label "{text}" was read as "{classes[label]}"', found.counts[text]))
        spellings[text] = label
    counts = np.bincount(np.array([*spellings.values()], int), [found.counts[text] for text in spellings], len(classes))
    return Target(target.name, tuple(classes), tuple(counts.astype(int).tolist()), spellings), view, notes


@step
def count_labels(
    space: Workspace, partition: Partition, name: str, numbers: bool, screen: Screen, blanks: list[str]
) -> tuple[ValueTally, Partition, int]:
    """The labels of the rows that take part, a view of those rows, and how many others had no label."""
    rows = Rows.of(space, partition)
    text = rows.text(name).dictionary_encode()
    blank = cells.is_gap(text.dictionary) if numbers else pc.is_in(text.dictionary, pa.array(blanks, pa.string()))
    labelled = pc.invert(blank).take(text.indices).fill_null(False).to_numpy(zero_copy_only=False)
    kept = labelled & screen.keeps(rows)
    counts = np.bincount(text.indices.filter(kept).to_numpy(), minlength=len(text.dictionary)).tolist()
    found = {label: count for label, count in zip(text.dictionary.to_pylist(), counts, strict=True) if count}
    return ValueTally(found, sum(counts), 0), partition.where(space, kept), int((~labelled).sum())


def _census(
    runner: Runner, data: Dataset, name: str, screen: Screen, blanks: list[str]
) -> tuple[ValueTally, Dataset, list[Note]]:
    found = runner.map(count_labels, data.partitions, name, data.column(name).type == "number", screen, blanks)
    tallies, partitions, unlabelled = zip(*found, strict=True)
    view = replace(data, partitions=partitions)
    notes = [
        Note(f'Rows without a value of "{name}" were left out', sum(unlabelled)),
        Note("Rows with a gap were dropped", data.rows - view.rows - sum(unlabelled)),
    ]
    return reduce(operator.add, tallies), view, [note for note in notes if note.count]


def _blanks_among(found: ValueTally) -> list[str]:
    """NA beside EU is a region, and None beside mild a degree. Beside yes and no, both are gaps."""
    others = found.counts.keys() - {"NA", "None"}
    gaps = {
        "NA": not any(_CODE.fullmatch(text) for text in others),
        "None": len(others) > 1 and {text.lower() for text in others} <= _ANSWERS,
    }
    return [text for text, is_gap in gaps.items() if is_gap and text in found.counts]


def _meanings(texts: list[str]) -> dict[str, float | str]:
    read = cells.read_numbers(pa.array(texts, pa.string()))
    numbers = np.where(read.bounded, np.nan, read.settled(None)).tolist()
    return {
        text: text.strip().removesuffix(".").casefold() if math.isnan(number) else number
        for text, number in zip(texts, numbers, strict=True)
    }


def _is_fraction(meaning: float | str) -> bool:
    return isinstance(meaning, float) and not meaning.is_integer()


def _unfit(column: Column, rows: int) -> str | None:
    name, distinct = column.name, column.distinct
    if distinct < 2:
        return _single_class(name, [label for label, _ in column.histogram[:distinct]])
    mostly_unique = distinct > max(10, (rows - column.gaps) / 2)
    if column.type in ("number", "date"):
        ends = [end for end in (column.minimum, column.maximum) if end is not None]
        # Whole numbers cannot be more numerous than their range is wide.
        whole = all(float(end).is_integer() for end in ends) and (not ends or distinct <= ends[-1] - ends[0] + 1)
        if mostly_unique or distinct > (MOST_NUMBERED_CLASSES if whole else 20):
            return (
                f'"{name}" is continuous: it has {distinct:,} different {column.type}s, and a classifier predicts '
                "one of a few classes. Group its values into ranges first, or choose another target."
            )
    return _too_many_classes(name, distinct) if mostly_unique or distinct > MOST_CLASSES else None


def _single_class(name: str, labels: list[str]) -> str:
    has = f'a single class, "{labels[0]}"' if labels else "no more than one class"
    return f'"{name}" has {has}, so there is nothing to tell apart. A target needs at least two classes.'


def _too_many_classes(name: str, count: int) -> str:
    return (
        f'"{name}" has {count:,} different values, too many to be classes: a target takes up to {MOST_CLASSES}, '
        "each with several rows. Choose another target."
    )
