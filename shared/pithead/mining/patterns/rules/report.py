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
from pithead.mining.patterns.wording import counted, sentence, threshold_percent
from pithead.mining.results import Fact, Facts, Grid, Link, Section, Table, Text

_SIDES = {"antecedent": "antecedent", "consequent": "consequent"}
_LINKS = (Link("Baskets", "baskets", _SIDES), Link("Cause?", "cause", _SIDES))
_HIGHLIGHTS = 10
_DRAWN = 500

ORDER = "Significant rules come first, and then those in most baskets beyond chance (leverage)."


def rule_table(judged: Judged, later: Later | None) -> Table:
    periods = () if later is None else ("later_confidence", *(() if later.held_out else ("earlier_confidence",)))
    return Table(
        "Rules",
        judged.parts,
        "A rule is redundant if a shorter one with the same consequent is at least as confident, and significant if "
        f"chance and basket size cannot explain it. {ORDER}",
        order=("-significant", "-leverage", "-confidence"),
        prefer={"redundant": False, "significant": True} if _enough(judged) else {"redundant": False},
        percents=("support", "confidence", *periods),
        sentence="Of the {antecedent_count} baskets with {antecedent}, {count} ({confidence}) also had {consequent}.",
        links=_LINKS,
    )


def describe(model: RuleModel, judged: Judged, later: Later | None, items: int) -> Iterator[Section]:
    params, rules = model.params, sum(part.rows for part in judged.parts)
    chosen = ", chosen for you" if params.threshold(model.baskets) is None else ""
    support = threshold_percent(params.min_support or model.min_count / model.baskets)
    yield Facts(
        (
            Fact("Rules", f"{rules:,}", f"with confidence of {params.min_confidence * 100:g}% or more"),
            Fact("Worth a look", f"{judged.useful:,}", "significant, and not redundant"),
            Fact("Baskets", f"{model.baskets:,}", f"of {counted(items, 'different item')}"),
            Fact("Support", support, f"{counted(model.min_count, 'basket')}{chosen}"),
        )
    )
    if not rules:
        given = support_for(model.min_count, model.baskets)
        advice = "Lower the confidence." if chosen else f"Lower the confidence, or the support from {given}."
        yield Text(f"No rule meets the thresholds. {advice} {model.shape}", tone="warning")
        return
    if not judged.significant:
        yield Text(
            "No rule is significant: among so many possible rules, chance and basket size alone could give these. "
            "Treat them as leads to check on more baskets.",
            tone="warning",
        )
    ranked = model.rules.take(best_first(model.rules))
    highlights = ranked.take(_varied(ranked))
    yield Text(sentence(highlights[:1].to_pylist()[0]), "The leading rule")
    yield charts.scatter(ranked, model.baskets)
    yield rule_grid("Highlights", highlights, f"{ORDER} Rules about the same items as one above are passed over.")
    yield Text(" ".join(_reading(model, judged, later, rules)), "How to read this")
    drawn = spelled_out(ranked[: min(_DRAWN, judged.useful) if _enough(judged) else _DRAWN]).to_pylist()
    yield charts.network(model, drawn)
    yield charts.matrix(drawn)


def best_first(rules: pa.Table) -> Array:
    """By leverage rather than lift, which would lead with dozens of variants of the rarest rule."""
    beyond_chance = rules["count"].to_numpy() * (1 - 1 / rules["lift"].to_numpy())
    return np.lexsort([-rules["confidence"].to_numpy(), -beyond_chance, ~rules["significant"].to_numpy()])


def rule_grid(title: str, rules: pa.Table, caption: str) -> Grid:
    shown = rules.select(["antecedent", "consequent", "count", "confidence", "lift", "significant"])
    return Grid(title, spelled_out(shown), caption, percents=("confidence",), links=_LINKS)


def _enough(judged: Judged) -> bool:
    """Whether the significant rules fill a page. If not, the others follow them rather than being hidden."""
    return judged.useful >= 20


def _varied(ranked: pa.Table) -> list[int]:
    """Rules that each bring at least two items that none before has, then any that bring one."""
    rules = spelled_out(ranked[:_DRAWN]).to_pylist()
    chosen: list[int] = []
    seen: set[str] = set()
    for fresh in (2, 1):
        for place, rule in enumerate(rules):
            items = {*rule["antecedent"], *rule["consequent"]}
            if len(chosen) < _HIGHLIGHTS and len(items - seen) >= fresh:
                chosen.append(place)
                seen |= items
    return sorted(chosen)


def _reading(model: RuleModel, judged: Judged, later: Later | None, rules: int) -> Iterator[str]:
    yield str(model.shape)
    yield "Confidence is the share of the baskets with the antecedent that also have the consequent."
    yield "Lift is how many times the consequent's usual share that is."
    if _enough(judged) and judged.useful < rules:
        yield (
            f"The table first hides {counted(rules - judged.useful, 'rule')}: {judged.redundant:,} redundant, and "
            f"{rules - judged.useful - judged.redundant:,} more that could be chance or basket size. "
            "Downloads have them all."
        )
    if judged.useful and not _enough(judged):
        yield "Few rules are significant: the rest are too rare to prove, or may only mark large baskets."
    if judged.redundant and not _enough(judged):
        yield f"The table first hides {counted(judged.redundant, 'redundant rule')}. Downloads have them all."
    if later:
        role = "which had no part in finding the rules" if later.held_out else "which are among those mined"
        yield f"The later period is the {counted(later.baskets, 'basket')} from {later.first_day} on, {role}."
    if rules - judged.redundant > len(model.rules):
        yield f"Suggestions, charts and the search by item use only the {len(model.rules):,} best-supported rules."
