"""Measures rules, marks the redundant and the significant, and writes the table. A step has whole right sides."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array, Bools, Floats
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.shuffle import gather_table
from pithead.engine.workspace import Part, Workspace
from pithead.mining.patterns.baskets import BasketPartition, Baskets
from pithead.mining.patterns.itemsets.room import spans_of
from pithead.mining.patterns.rules import kernels
from pithead.mining.patterns.rules.chance import Chance, fit_chance
from pithead.mining.patterns.rules.derivation import RULES
from pithead.mining.patterns.rules.periods import Later
from pithead.mining.patterns.rules.search import FoundRules, rules_a_step
from pithead.mining.patterns.rules.sets import (
    SetCounter,
    Sets,
    arrays_of,
    column,
    joined,
    lengths_of,
    named,
    sets_of,
)

MOST_KEPT = 200_000


@record
class Context:
    baskets: int
    partitions: tuple[BasketPartition, ...]
    names: str
    chance: str
    later: Later | None


@record
class Judged:
    parts: tuple[Part, ...]
    redundant: int
    significant: int
    useful: int
    """Significant and not redundant."""
    kept: pa.Table
    """For the model and the charts: rules that are not redundant, as item codes, up to `MOST_KEPT` of them."""


def judge_rules(runner: Runner, baskets: Baskets, min_count: int, found: FoundRules, later: Later | None) -> Judged:
    names = baskets.names[: np.flatnonzero(baskets.counts >= min_count).max(initial=-1) + 1]
    chance = fit_chance(runner, baskets, min_count)
    context = Context(baskets.count, baskets.partitions, runner.space.put(names), runner.space.put(chance), later)
    # Steps of one size, so that no slot waits on a full one with only the remainder to do.
    size = 1 + found.rules // (1 + found.rules // rules_a_step(baskets.count))
    spans = [(span.start, span.stop - span.start) for span in spans_of(found.sizes, size) if found.sizes[span].any()]
    return runner.fold(judge_share, _merge, spans or [(0, 1)], found.files, context)


@step
def judge_share(space: Workspace, buckets: tuple[int, int], files: tuple[str, ...], context: Context) -> Judged:
    rules = pa.table(gather_table(space, files, *buckets)) if files else RULES.empty_table()
    rules = rules.take(np.argsort(-measures(rules, context.baskets)["leverage"], kind="stable"))

    chance: Chance = space.get(context.chance)
    antecedents, consequents = column(rules, "antecedent"), column(rules, "consequent")
    measured = measures(rules, context.baskets)
    redundant = mark_redundant(antecedents, consequents, measured["confidence"])
    significant = chance.significant(space, context.partitions, rules)
    columns = {
        "antecedent": named(antecedents, space.get(context.names)),
        "consequent": named(consequents, space.get(context.names)),
        "count": rules["count"],
        **{name: measured.pop(name) for name in ("support", "confidence", "lift")},
        **(_in_periods(space, rules, context.later, len(chance.by_item)) if context.later else {}),
        **with_nulls(measured),
        "antecedent_count": rules["antecedent_count"],
        "consequent_count": rules["consequent_count"],
        "redundant": redundant,
        "significant": significant,
    }
    # Parquet takes the codes as they are. Without Arrow's own schema in the file, readers get plain text.
    part = space.write_part(pa.table(columns), store_schema=False, write_statistics=False)
    kept = _fewest(rules.append_column("significant", pa.array(significant)).filter(~redundant))
    return Judged((part,), int(redundant.sum()), int(significant.sum()), int((significant & ~redundant).sum()), kept)


def measures(rules: pa.Table, baskets: int) -> dict[str, Floats]:
    """Conviction is NaN where it is infinite."""
    both, left, right = (rules[name].to_numpy() for name in ("count", "antecedent_count", "consequent_count"))
    return {
        "support": both / baskets,
        "confidence": both / left,
        "lift": both * baskets / (left * right),
        "leverage": (both * baskets - left * right) / baskets**2,
        "conviction": ratio(left * (baskets - right), baskets * (left - both)),
        "kulczynski": (both / left + both / right) / 2,
        "jaccard": both / (left + right - both),
    }


def mark_redundant(antecedents: Sets, consequents: Sets, confidence: Floats) -> Bools:
    """Marks each rule for which one with the same right side and part of its left side is at least as confident.

    Taken by falling confidence and then by length, such a rule always comes first. So each left side, led by a number
    for its right side, need only be looked for among the supersets of those kept before it.
    """
    offsets, items = arrays_of(antecedents)
    sides = _numbered(consequents)
    tagged = sets_of(offsets + np.arange(len(offsets)), np.insert(items + len(sides), offsets[:-1], sides))
    lengths = lengths_of(tagged)
    order = np.lexsort([lengths, -confidence, sides])
    stack, room = np.empty((lengths.max(initial=0) + 1, 2), np.int64), 2**15
    while True:
        nodes, edges, covered = np.zeros(room, np.int64), np.zeros((2 * room, 2), np.int64), np.zeros(len(order), bool)
        if kernels.mark_covered(*arrays_of(tagged), order, nodes, edges, stack, covered):
            return covered
        room *= 8


def _numbered(sets: Sets) -> Array:
    """The same number for equal sets, and each less than the number of sets."""
    offsets, items = arrays_of(sets)
    as_bytes = pa.BinaryArray.from_buffers(pa.binary(), len(sets), [None, *map(pa.py_buffer, (offsets * 4, items))])
    numbers: Array = as_bytes.dictionary_encode().indices.to_numpy()
    return numbers


def _in_periods(space: Workspace, rules: pa.Table, later: Later, items: int) -> dict[str, Any]:
    antecedents, consequents = column(rules, "antecedent"), column(rules, "consequent")
    whole = joined(antecedents, consequents)
    both, left = (SetCounter(sets, items).in_partitions(space, later.partitions) for sets in (whole, antecedents))
    confidences = {"later_confidence": ratio(both, left)}
    if not later.held_out:
        earlier = ratio(rules["count"].to_numpy() - both, rules["antecedent_count"].to_numpy() - left)
        confidences = {"earlier_confidence": earlier} | confidences
    return with_nulls(confidences) | {"later_count": both}


def ratio(above: Array, below: Array) -> Floats:
    quotient: Floats = np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)
    return quotient


def with_nulls(columns: Mapping[str, Floats]) -> dict[str, pa.Array]:
    return {name: pa.array(values, mask=np.isnan(values)) for name, values in columns.items()}


@merge_step
def _merge(first: Judged, second: Judged) -> Judged:
    return Judged(
        first.parts + second.parts,
        first.redundant + second.redundant,
        first.significant + second.significant,
        first.useful + second.useful,
        _fewest(pa.concat_tables([first.kept, second.kept])),
    )


def _fewest(kept: pa.Table) -> pa.Table:
    """If some must go, those that stay are the significant, and then the best supported."""
    if len(kept) <= MOST_KEPT:
        return kept
    order = np.lexsort([-kept["count"].to_numpy(), ~kept["significant"].to_numpy()])
    return kept.take(np.sort(order[:MOST_KEPT]))
