"""Sets each rule in each group against the same rule in all the other groups.

Confidence and support each get Fisher's exact test. One customer's baskets are much alike, so a customer enters a
group's test once, with a basket drawn at random. Bonferroni's correction covers all rules, groups and both measures.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Array, Bools, Floats
from pithead.engine.codec import record
from pithead.engine.merging import merge_step
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.patterns.baskets.drafts import encoded
from pithead.mining.patterns.rules.chance import LEVEL
from pithead.mining.patterns.rules.groups import kernels
from pithead.mining.patterns.rules.groups.arranging import Groups
from pithead.mining.patterns.rules.groups.choice import MOST_GROUPS
from pithead.mining.patterns.rules.judging import ratio, with_nulls
from pithead.mining.patterns.rules.sets import Sets, arrays_of, column, named, spelled_out

_CELLS_A_STEP, _RULES_A_STEP = 2**17, 2**11
_BITMAP_WORDS = 64
_LEADING = 30


@record
class Contrasts:
    parts: tuple[Part, ...]
    rules: int
    differing: int
    """Rules that differ in some group."""
    by_group: Array
    """For each group, the rules that differ in it."""
    leading: pa.Table
    """Each group's clearest findings, with the rule's confidence and support in every group."""


def contrast_rules(runner: Runner, groups: Groups, rules: pa.Table, names: pa.Array) -> Contrasts:
    size = min(_RULES_A_STEP, _CELLS_A_STEP // max(1, len(groups.names)))
    spans = [(start, size) for start in range(0, max(1, len(rules)), size)]
    return runner.fold(contrast_span, _merge, spans, runner.space.put(rules), groups, runner.space.put(names))


@step
def contrast_span(space: Workspace, span: tuple[int, int], candidates: str, groups: Groups, names: str) -> Contrasts:
    rules, items, width = space.get(candidates).slice(*span), space.get(names), len(groups.names)
    rules = rules.take(np.arange(len(rules)))
    own = _count(space, groups, rules, len(items))
    rest = own.sum(axis=2, keepdims=True) - own
    here, there = _measures(own, groups.baskets), _measures(rest, groups.baskets.sum() - groups.baskets)

    # Two measures, two directions.
    tries = 4 * width * rules["tries"].to_numpy()[:, None]
    drawn = [counts[which] for counts in (own, rest) for which in (kernels.DRAWN_BOTH, kernels.CUSTOMERS_LEFT)]
    first = (
        own[kernels.FIRST_BOTH],
        groups.customers,
        rest[kernels.FIRST_BOTH],
        groups.customers.sum() - groups.customers,
    )
    by_confidence = (tries * _exact_test(here["confidence"] > there["confidence"], *drawn)).clip(max=1)
    by_support = (tries * _exact_test(here["support"] > there["support"], *first)).clip(max=1)
    significant = np.minimum(by_confidence, by_support) <= LEVEL

    listed = significant | (own[kernels.BOTH] > 0) | rules["common"].to_numpy()[:, None]
    rule, group = np.nonzero(listed)
    paired = {
        f"{prefix}{name}": side[name][listed]
        for name in ("confidence", "support", "lift")
        for prefix, side in (("", here), ("rest_", there))
    }
    columns = {
        "group": groups.names.take(group),
        **{side: named(column(rules, side).take(rule), items) for side in ("antecedent", "consequent")},
        "differs_in": pa.array(
            np.where(by_confidence <= LEVEL, "confidence", "support")[listed], mask=~significant[listed]
        ),
        **with_nulls(paired | {"difference": paired["confidence"] - paired["rest_confidence"]}),
        "count": own[kernels.BOTH][listed],
        "antecedent_count": own[kernels.LEFT][listed],
        "rest_count": rest[kernels.BOTH][listed],
        "rest_antecedent_count": rest[kernels.LEFT][listed],
        "customers": own[kernels.CUSTOMERS_LEFT][listed],
        "confidence_p": by_confidence[listed],
        "support_p": by_support[listed],
        "significant": significant[listed],
    }
    table = spelled_out(pa.table(columns))
    findings = table.append_column("rule", pa.array(rule)).filter(significant[listed])
    leading = _clearest(findings)
    for name in ("confidence", "support"):
        everywhere = pa.array(here[name][leading["rule"].to_numpy()].tolist(), pa.list_(pa.float64()))
        leading = leading.append_column(f"each_{name}", everywhere)
    differing = int(significant.any(axis=1).sum())
    return Contrasts((space.write_part(table),), len(rules), differing, significant.sum(axis=0), leading)


def _count(space: Workspace, groups: Groups, rules: pa.Table, items: int) -> Array:
    """By kind of count (see `kernels`), rule and group."""
    lefts, rights = (_padded(column(rules, side)) for side in ("antecedent", "consequent"))
    used, row_of = np.union1d(lefts, rights), np.zeros(items, np.int32)
    row_of[used] = 1 + np.arange(len(used))
    sides = row_of, row_of[lefts], row_of[rights], np.empty((len(used) + 1, _BITMAP_WORDS), np.int64)
    counts = np.zeros((len(groups.names), len(rules), 6), np.int64)
    for partition in groups.partitions:
        baskets = space.array(partition.offsets), space.array(partition.items), space.array(partition.customers)
        for group in np.flatnonzero(np.diff(partition.starts)):
            start, stop = partition.starts[group : group + 2]
            kernels.count_rules_in(*baskets, start, stop, *sides, counts[group])
    return counts.T


def _padded(sets: Sets) -> Array:
    offsets, items = arrays_of(sets)
    padded: Array = items[
        np.minimum(offsets[:-1, None] + np.arange(np.diff(offsets).max(initial=1)), offsets[1:, None] - 1)
    ]
    return padded


def _measures(counts: Array, baskets: Array) -> dict[str, Floats]:
    both, left, right = counts[kernels.BOTH], counts[kernels.LEFT], counts[kernels.RIGHT]
    return {
        "confidence": ratio(both, left),
        "support": ratio(both, baskets),
        "lift": ratio(both * baskets, left * right),
    }


def _exact_test(higher: Bools, hits: Array, trials: Array, rest_hits: Array, rest_trials: Array) -> Floats:
    """One-sided, in the direction that all the baskets point."""
    cells = np.stack([hits, trials - hits, rest_hits, rest_trials - rest_hits], axis=-1)
    cells = np.ascontiguousarray(np.where(higher[..., None], cells, cells[..., [1, 0, 3, 2]]))
    tails = np.empty(higher.size)
    kernels.upper_tails(cells.reshape(-1, 4), tails)
    return tails.reshape(higher.shape)


def _clearest(findings: pa.Table) -> pa.Table:
    """Differences in confidence first, then the surest; some for each group, so that one cannot crowd out the rest."""
    keys = [
        ("differs_in", "ascending"),
        ("confidence_p", "ascending"),
        ("support_p", "ascending"),
        ("count", "descending"),
    ]
    ranked = findings.sort_by(keys)
    groups = encoded(column(ranked, "group"))[0]
    rights = encoded(pc.binary_join(column(ranked, "consequent"), "\n"))[0].astype(np.int64)
    # An item that is popular in a group ends hundreds of its findings.
    firsts = np.sort(np.unique(rights * MOST_GROUPS + groups, return_index=True)[1])
    order = firsts[np.argsort(groups[firsts], kind="stable")]
    place = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranked.take(np.sort(order[place < _LEADING])[: 50 * _LEADING])


@merge_step
def _merge(first: Contrasts, second: Contrasts) -> Contrasts:
    return replace(
        first,
        parts=first.parts + second.parts,
        rules=first.rules + second.rules,
        differing=first.differing + second.differing,
        by_group=first.by_group + second.by_group,
        leading=_clearest(pa.concat_tables([first.leading, second.leading])),
    )
