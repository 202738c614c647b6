"""Sets one version's rules against another's, on the later version's baskets."""

from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.engine.arrays import Array, Bools, random_for
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Workspace
from pithead.mining.contract import Comparison, Task
from pithead.mining.patterns.baskets import BasketPartition, Baskets, read_baskets
from pithead.mining.patterns.baskets.drafts import positions_in
from pithead.mining.patterns.itemsets import exact_decimal
from pithead.mining.patterns.rules.derivation import meets
from pithead.mining.patterns.rules.rule_set import RuleSet, known_only
from pithead.mining.patterns.rules.sets import SetCounter, Sets, arrays_of, column, joined, sets_of, spelled_out
from pithead.mining.patterns.wording import counted, percent
from pithead.mining.results import Fact, Facts, Grid, Section, stored_table

_TRIALS = 4_000
_TOP = 3
_SHOWN = 10
_CHANGES = {
    "new": ("New rules", "Not in the earlier model."),
    "lost": ("Lost rules", "They no longer meet the thresholds."),
    "changed": ("Changed rules", "Confidence moved by five points or more, and by more than chance."),
}


def compare_models(earlier: RuleSet, later: RuleSet, data: Dataset, runner: Runner) -> Comparison:
    baskets = read_baskets(Task(data, later.params, runner), like=later.shape)
    changes = _changes(runner, earlier, later, baskets)
    hidden, rest = _trials(runner, baskets, later.params.seed)
    (reached_before, hit_before), (reached, hit) = (_try(model, baskets, hidden, rest) for model in (earlier, later))

    rows = {kind: changes.filter(np.array(changes["change"].to_pylist(), str) == kind) for kind in _CHANGES}
    metrics = [
        {
            "version": version,
            "rules": len(model.rules),
            "baskets given a suggestion": _mean(reached_one),
            "hidden item suggested": _mean(hit_one),
        }
        for version, model, reached_one, hit_one in [
            ("Earlier", earlier, reached_before, hit_before),
            ("Later", later, reached, hit),
        ]
    ]
    sections: list[Section] = [
        Facts(tuple(Fact(title, f"{len(rows[kind]):,}", why) for kind, (title, why) in _CHANGES.items())),
        Grid(
            "On the same baskets",
            pa.Table.from_pylist(metrics),
            f"One item was hidden in each of {counted(len(hidden), 'basket')} of the later data, and looked for among "
            f"the top {_TOP} suggestions. The later version was trained on these baskets, which favors it.",
            percents=("baskets given a suggestion", "hidden item suggested"),
        ),
    ]
    shares = ("earlier_confidence", "confidence")
    for kind, (title, _) in _CHANGES.items():
        if len(rows[kind]):
            sections.append(Grid(title, rows[kind].drop_columns("change").take(_first(rows[kind])), percents=shares))
    table = stored_table(runner.space, "Rules that changed", changes, percents=shares)
    objections = [*_drift(earlier, later), *_fall(earlier, later, hit_before, hit)]
    return Comparison(tuple(sections), {"changes": table}, tuple(objections))


def _changes(runner: Runner, earlier: RuleSet, later: RuleSet, baskets: Baskets) -> pa.Table:
    """Earlier rules are counted again in the later baskets, so one that is now only redundant is not called lost."""
    items = len(baskets.keys)
    # An item that has gone takes a code that no basket holds.
    recode = positions_in(baskets.keys, column(earlier.items, "key"))
    recode[recode < 0] = items
    left, right = (_recoded(column(earlier.rules, side), recode) for side in ("antecedent", "consequent"))
    sets = runner.space.put([joined(left, right), left])
    both, trials = runner.fold(count_both, np.add, baskets.partitions, sets, items + 1)
    before, now = earlier.rules["confidence"].to_numpy(), both / trials.clip(1)
    holds = (both >= later.min_count) & meets(both, trials, exact_decimal(later.params.min_confidence))
    trials_before = earlier.rules["antecedent_count"].to_numpy()
    pooled = (earlier.rules["count"].to_numpy() + both) / (trials_before + trials)
    error = np.sqrt(pooled * (1 - pooled) * (1 / trials_before + 1 / trials.clip(1)))
    moved = holds & (np.abs(now - before) >= np.maximum(0.05, 3 * error))

    known = set(_identities(earlier))
    new = np.array([rule not in known for rule in _identities(later)], bool)
    confidence = pa.array(now, mask=trials == 0)
    return pa.concat_tables(
        [
            _listed(
                "new", later.rules, new, pa.nulls(len(new), pa.float64()), *later.rules.select(["confidence", "count"])
            ),
            _listed("lost", earlier.rules, ~holds, before, confidence, both),
            _listed("changed", earlier.rules, moved, before, confidence, both),
        ]
    )


def _listed(change: str, rules: pa.Table, chosen: Bools, before: Any, now: Any, count: Any) -> pa.Table:
    rules = spelled_out(rules)
    sides = {side: rules[side] for side in ("antecedent", "consequent")}
    figures = {"earlier_confidence": before, "confidence": now, "count": count}
    table = pa.table({"change": pa.repeat(change, len(rules)), **sides, **figures})
    order = np.lexsort([-rules["count"].to_numpy(), ~rules["significant"].to_numpy()])
    return table.take(order[chosen[order]])


def _first(table: pa.Table) -> Array:
    return np.arange(min(_SHOWN, len(table)))


def _identities(model: RuleSet) -> list[tuple[frozenset[str], ...]]:
    keys = np.array(model.items["key"].to_pylist(), object)
    sides = []
    for side in ("antecedent", "consequent"):
        offsets, items = arrays_of(column(model.rules, side))
        spelled, ends = keys[items].tolist(), offsets.tolist()
        sides.append([frozenset(spelled[ends[at] : ends[at + 1]]) for at in range(len(model.rules))])
    return list(zip(*sides, strict=True))


def _recoded(sets: Sets, recode: Array) -> Sets:
    offsets, items = arrays_of(sets)
    return sets_of(offsets, recode[items])


@step
def count_both(space: Workspace, partition: BasketPartition, sets: str, items: int) -> Array:
    return np.array([SetCounter(some, items).in_partitions(space, [partition]) for some in space.get(sets)])


def _trials(runner: Runner, baskets: Baskets, seed: int) -> tuple[Array, Sets]:
    """A sample of the baskets with two items or more: one item of each, and the rest."""
    numbered = list(enumerate(baskets.partitions))
    drawn = pa.concat_arrays(runner.map(draw_baskets, numbered, _TRIALS / baskets.count, seed))
    offsets, items = arrays_of(drawn)
    places = random_for(seed).integers(offsets[:-1], offsets[1:])
    return items[places], sets_of(offsets - np.arange(len(offsets)), np.delete(items, places))


@step
def draw_baskets(space: Workspace, numbered: tuple[int, BasketPartition], share: float, seed: int) -> Sets:
    number, partition = numbered
    offsets, items = partition.arrays(space)
    drawn = random_for(seed, number).random(partition.baskets) < share
    return sets_of(offsets, items).filter(drawn & (np.diff(offsets) > 1))


def _try(model: RuleSet, baskets: Baskets, hidden: Array, rest: Sets) -> tuple[Bools, Bools]:
    """Marks the trials that got any suggestion, and those that got the hidden item."""
    recode = positions_in(column(model.items, "key"), baskets.keys)
    offsets, items = arrays_of(rest)
    chosen = model.choose(*known_only(offsets, recode[items]), _TOP)
    right_offsets, right_items = arrays_of(column(model.rules, "consequent"))
    suggested = np.append(right_items[right_offsets[:-1]], -2)[chosen]
    return chosen[:, 0] < len(model.rules), np.asarray((suggested == recode[hidden, None]).any(axis=1))


def _mean(marks: Bools) -> float | None:
    return float(marks.mean()) if len(marks) else None


def _drift(earlier: RuleSet, later: RuleSet) -> list[str]:
    """Changes that a broken export makes, and a new season does not."""
    objections = []
    before, now = (model.occurrences / model.baskets for model in (earlier, later))
    if max(before, now) > 3 * min(before, now):
        objections.append(f"Baskets now hold {now:,.1f} items on average, against {before:,.1f}. Is the file complete?")
    for model, other, words in [
        (earlier, later, "of the earlier items, by volume, are in no basket now"),
        (later, earlier, "of the items, by volume, were in no basket before"),
    ]:
        counts = model.items["count"].to_numpy()
        absent = positions_in(column(other.items, "key"), column(model.items, "key")) < 0
        # A rare item may be missing by chance.
        absent &= counts * other.baskets / model.baskets >= 3
        if (share := counts[absent].sum() / max(1, model.occurrences)) > 0.5:
            return [*objections, f"{percent(share)} {words}. Have the item codes changed?"]
    return objections


def _fall(earlier: RuleSet, later: RuleSet, hit_before: Bools, hit: Bools) -> list[str]:
    if len(earlier.rules) and not len(later.rules):
        return [f"No rule meets the thresholds now. The earlier version has {len(earlier.rules):,}."]
    useful_before, useful = (int(model.rules["significant"].to_numpy().sum()) for model in (earlier, later))
    if useful_before >= 10 and not useful:
        return [f"No rule is significant now, against {useful_before:,} before. Are items in the right baskets?"]
    # McNemar's test, on the trials that only one version got right.
    worse, better = int((hit_before & ~hit).sum()), int((hit & ~hit_before).sum())
    if hit.sum() < 0.75 * hit_before.sum() and worse - better > 3 * (worse + better) ** 0.5:
        rates = f"{percent(float(hit.mean()))} of the time, against {percent(float(hit_before.mean()))}"
        return [f"Its suggestions find a hidden item {rates} for the earlier version."]
    return []
