"""What the page says about the rules."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import Array
from pithead.mining.patterns.itemsets import support_for
from pithead.mining.patterns.rules import charts
from pithead.mining.patterns.rules.judging import Judged
from pithead.mining.patterns.rules.model import RuleModel
from pithead.mining.patterns.rules.periods import Later
from pithead.mining.patterns.rules.sets import spelled_out
from pithead.mining.patterns.rules.wording import counted, percent, sentence
from pithead.mining.results import Fact, Facts, Grid, Link, Section, Table, Text

_SIDES = {"antecedent": "antecedent", "consequent": "consequent"}
_LINKS = (Link("Baskets", "baskets", _SIDES), Link("Cause?", "cause", _SIDES))
_STRONGEST = 10


def rule_table(judged: Judged, later: Later | None) -> Table:
    periods = () if later is None else ("later_confidence", *(() if later.held_out else ("earlier_confidence",)))
    return Table(
        "Rules",
        judged.parts,
        "Baskets with the antecedent tend to have the consequent. A rule is redundant if a shorter one with the same "
        "consequent is at least as confident, and significant if chance and basket size cannot explain it.",
        order=("-significant", "-lift", "-count"),
        prefer={"redundant": False, "significant": True} if _enough(judged) else {"redundant": False},
        percents=("support", "confidence", *periods),
        sentence="Of the {antecedent_count} baskets with {antecedent}, {count} ({confidence}) also had {consequent}.",
        links=_LINKS,
    )


def describe(model: RuleModel, judged: Judged, later: Later | None, items: int) -> Iterator[Section]:
    params, rules = model.params, sum(part.rows for part in judged.parts)
    chosen = ", chosen for you" if params.threshold(model.baskets) is None else ""
    yield Facts(
        (
            Fact("Rules", f"{rules:,}", f"with confidence of {params.min_confidence * 100:g}% or more"),
            Fact("Worth a look", f"{judged.useful:,}", "significant, and not redundant"),
            Fact("Baskets", f"{model.baskets:,}", f"of {counted(items, 'different item')}"),
            Fact("Support", percent(model.min_count / model.baskets), f"{counted(model.min_count, 'basket')}{chosen}"),
        )
    )
    if not rules:
        support = support_for(model.min_count, model.baskets)
        advice = "Lower the confidence." if chosen else f"Lower the confidence, or the support from {support}."
        yield Text(f"No rule meets the thresholds. {advice} {model.shape}", tone="warning")
        return
    if not judged.significant:
        yield Text(
            "No rule is significant: among so many possible rules, chance and basket size alone could give these. "
            "Treat them as leads to check on more baskets.",
            tone="warning",
        )
    ranked = model.rules.take(best_first(model.rules))
    strongest = ranked.take(_one_for_each_itemset(ranked))
    yield Text(sentence(strongest[:1].to_pylist()[0]), "The strongest rule")
    yield charts.scatter(ranked, model.baskets)
    yield rule_grid("Strongest rules", strongest, "By lift, the significant first, and one for each set of items.")
    yield Text(" ".join(_reading(model, judged, later, rules)), "How to read this")
    yield charts.network(model, ranked)
    yield charts.matrix(model, ranked)


def best_first(rules: pa.Table) -> Array:
    return np.lexsort([-rules["count"].to_numpy(), -rules["lift"].to_numpy(), ~rules["significant"].to_numpy()])


def rule_grid(title: str, rules: pa.Table, caption: str) -> Grid:
    shown = rules.select(["antecedent", "consequent", "count", "confidence", "lift", "significant"])
    return Grid(title, spelled_out(shown), caption, percents=("confidence",), links=_LINKS)


def _enough(judged: Judged) -> bool:
    """Whether the significant rules fill a page. If not, the others follow them rather than being hidden."""
    return judged.useful >= 20


def _one_for_each_itemset(ranked: pa.Table) -> list[int]:
    firsts: dict[frozenset[str], int] = {}
    for place, rule in enumerate(ranked[: 20 * _STRONGEST].to_pylist()):
        firsts.setdefault(frozenset(rule["antecedent"] + rule["consequent"]), place)
    return list(firsts.values())[:_STRONGEST]


def _reading(model: RuleModel, judged: Judged, later: Later | None, rules: int) -> Iterator[str]:
    yield str(model.shape)
    yield "Confidence is the share of the baskets with the antecedent that also have the consequent."
    yield "Lift is how many times the consequent's usual share that is."
    if _enough(judged) and judged.useful < rules:
        yield (
            f"The table first hides {counted(rules - judged.useful, 'rule')}: {judged.redundant:,} redundant, and "
            f"{rules - judged.useful - judged.redundant:,} more that could be chance. Downloads have them all."
        )
    elif judged.redundant:
        yield f"The table first hides {counted(judged.redundant, 'redundant rule')}. Downloads have them all."
    if later:
        role = "which had no part in finding the rules" if later.held_out else "which are among those mined"
        yield f"The later period is the {counted(later.baskets, 'basket')} from {later.first_day} on, {role}."
    if rules - judged.redundant > len(model.rules):
        yield f"Suggestions, charts and the search by item use only the {len(model.rules):,} best-supported rules."
