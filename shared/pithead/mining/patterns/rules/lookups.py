"""Questions put to a finished search for rules."""

from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.dataset import ITEMS
from pithead.engine.codec import Schema
from pithead.engine.options import REQUIRED, option
from pithead.errors import InputError
from pithead.mining.contract import Finished, Lookup, Result
from pithead.mining.patterns.rules.cohorts import Cohorts, OddsRatio, match_cohorts
from pithead.mining.patterns.rules.evidence import RuleEvidence
from pithead.mining.patterns.rules.model import RuleModel
from pithead.mining.patterns.rules.report import ORDER, best_first, rule_grid
from pithead.mining.patterns.rules.sets import arrays_of, column
from pithead.mining.patterns.wording import counted, listed, percent
from pithead.mining.results import Fact, Facts, Grid, Section, Subset, Text

_SHOWN = 25
_SIDES = {"antecedent": ITEMS, "consequent": ITEMS}


class ItemQuestion(Schema):
    item: str = option(REQUIRED, "Item", "An item's name or code, or part of its name.", min_length=1, max_length=500)


class RuleQuestion(Schema):
    antecedent: list[str] = option(REQUIRED, "Left side", "The items that a basket has.", min_length=1, max_length=999)
    consequent: list[str] = option(REQUIRED, "Right side", "What it may also have.", min_length=1, max_length=999)


def rules_with_item(job: Finished, question: ItemQuestion) -> Result:
    model, asked = _model(job), question.item.strip()
    [code] = model.codes_of(pa.array([asked]))
    matches = np.arange(len(model.items)) == code
    if code < 0:
        matches = pc.match_substring(model.items["name"], asked, ignore_case=True).to_numpy()
    names = model.items["name"].filter(matches).to_pylist()
    if not names:
        raise _unknown(model, asked, "item")
    what = names[0] if len(names) == 1 else f'{len(names):,} items that match "{asked}"'
    summary = {"items": len(names)}
    sections: list[Section] = []
    for side, title in [("consequent", f"What leads to {what}"), ("antecedent", f"What follows from {what}")]:
        sets = column(model.rules, side)
        rules = model.rules.take(np.unique(sets.value_parent_indices().to_numpy()[matches[arrays_of(sets)[1]]]))
        summary[f"as_{side}"] = len(rules)
        caption = f"{counted(len(rules), 'rule')}, redundant ones aside. {ORDER}"
        found = rule_grid(title, rules.take(best_first(rules)[:_SHOWN]), caption)
        sections.append(found if len(rules) else Text("No rule meets the thresholds.", title))
    return Result(summary, {}, tuple(sections))


def baskets_behind(job: Finished, question: RuleQuestion) -> Result:
    antecedent, consequent = _sides(job, question)
    evidence = RuleEvidence.of(job)
    left, right = evidence.holding(antecedent), evidence.holding(consequent)
    both, trials = int((left & right).sum()), int(left.sum())
    facts = (
        Fact("With the left side", f"{trials:,}", listed(antecedent)),
        Fact("Also with the right", f"{both:,}", listed(consequent)),
        Fact("Confidence", percent(both / trials) if trials else "none", f"against {percent(right.mean())} overall"),
    )
    sections: list[Section] = [Facts(facts), *_sample_notice(job, evidence)]
    sizes = np.bincount(evidence.owners, minlength=len(left))
    for title, marked, having, lacking in [
        ("Baskets that bear the rule out", left & right, antecedent + consequent, {}),
        ("Exceptions", left & ~right, antecedent, {ITEMS: consequent}),
    ]:
        rows = np.flatnonzero(marked)
        shown = rows[np.argsort(sizes[rows], kind="stable")[:_SHOWN]]
        caption = f"The {_SHOWN} smallest of {len(rows):,}." if len(rows) > _SHOWN else ""
        whole = Subset("baskets", len(rows), {ITEMS: having}, lacking, (f"+{ITEMS}",))
        found = Grid(title, evidence.table.take(shown), caption, whole=whole)
        sections.append(found if len(rows) else Text("None.", title))
    return Result({"antecedent_count": trials, "count": both}, {}, tuple(sections))


def check_cause(job: Finished, question: RuleQuestion) -> Result:
    antecedent, consequent = _sides(job, question)
    evidence = RuleEvidence.of(job)
    cohorts = match_cohorts(evidence, antecedent, consequent)
    verdict, words = _verdict(cohorts, listed(antecedent), listed(consequent))
    facts = (
        Fact("Odds ratio, all baskets", *_shown(cohorts.crude)),
        Fact("Odds ratio, matched", *_shown(cohorts.matched)),
        Fact("Baskets matched", f"{cohorts.exposed_matched:,}", f"of {cohorts.exposed:,} with the left side"),
    )
    matched_on = f"their size, and on having or lacking {listed(cohorts.controls)}" if cohorts.controls else "size"
    limits = (
        f"Baskets were matched on {matched_on}. This is evidence, not proof. It cannot say which side leads to the "
        "other, or allow for what baskets do not record, such as a promotion; and matching on an item that lies "
        "between cause and effect hides a real effect. An experiment would settle it."
    )
    summary = {"verdict": verdict, "controls": cohorts.controls, "matched": cohorts.exposed_matched}
    for name, odds in [("odds_ratio", cohorts.matched), ("crude_odds_ratio", cohorts.crude)]:
        summary |= {name: odds and odds.ratio, f"{name}_interval": odds and [odds.low, odds.high]}
    sections = (
        Text(words, tone="good" if verdict == "holds" else "plain"),
        Facts(facts),
        Text(limits, "How far to trust it"),
    )
    return Result(summary, {}, (*sections, *_sample_notice(job, evidence)))


def _verdict(cohorts: Cohorts, left: str, right: str) -> tuple[str, str]:
    odds = cohorts.matched
    if odds is None:
        return "unknown", f"Too few baskets are alike but for {left}, so its own part cannot be told apart."
    if odds.low > 1:
        return "holds", (
            f"Among baskets that are otherwise alike, those with {left} have {odds.ratio:,.1f} times the odds of "
            f"having {right}. The other items do not explain the rule away, which is evidence of a direct link."
        )
    if odds.high < 1:
        return "reversed", f"Among baskets that are otherwise alike, those with {left} have {right} less often."
    if cohorts.crude and odds.high < cohorts.crude.ratio:
        return "explained", (
            f"Among baskets that are otherwise alike, {left} makes no clear difference to {right}. "
            "Basket size or the other items may be behind this rule."
        )
    return "unknown", f"The matched baskets do not show clearly whether {left} makes a difference to {right}."


def _shown(odds: OddsRatio | None) -> tuple[str, str]:
    return (f"{odds.ratio:,.2f}", f"95% interval: {odds.low:,.2f} to {odds.high:,.2f}") if odds else ("unknown", "")


def _sample_notice(job: Finished, evidence: RuleEvidence) -> list[Text]:
    kept, baskets = len(evidence.table), _model(job).baskets
    return [Text(f"These figures are from a random {kept:,} of the {baskets:,} baskets.")] * (kept < baskets)


def _sides(job: Finished, question: RuleQuestion) -> tuple[list[str], list[str]]:
    model, sides = _model(job), []
    for field in ("antecedent", "consequent"):
        asked = getattr(question, field)
        codes = model.codes_of(pa.array(asked, pa.string()))
        if (codes < 0).any():
            raise _unknown(model, asked[codes.argmin()], field)
        sides.append(list(dict.fromkeys(model.items["name"].take(codes).to_pylist())))
    if shared := [name for name in sides[1] if name in sides[0]]:
        raise InputError(f'"{shared[0]}" is on both sides. Leave it on one.', "consequent")
    return sides[0], sides[1]


def _unknown(model: RuleModel, asked: str, field: str) -> InputError:
    close = get_close_matches(asked, model.items["name"][:5_000].to_pylist(), n=1)
    hint = f'Did you mean "{close[0]}"?' if close else "Check its spelling."
    return InputError(f'No item is called "{asked}". {hint}', field)


def _model(job: Finished) -> RuleModel:
    assert isinstance(job.result.model, RuleModel)
    return job.result.model


LOOKUPS = {
    "item": Lookup("Rules with an item", ItemQuestion, rules_with_item, {"item": ITEMS}),
    "baskets": Lookup("Baskets behind a rule", RuleQuestion, baskets_behind, _SIDES),
    "cause": Lookup("Check a rule for cause", RuleQuestion, check_cause, _SIDES),
}
