"""What the page says about the groups."""

import math
from collections import Counter
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.mining.patterns.baskets.grouping import Grouping
from pithead.mining.patterns.rules.charts import labelled_axis, side_label, wrapped
from pithead.mining.patterns.rules.groups.arranging import Groups
from pithead.mining.patterns.rules.groups.contrast import Contrasts
from pithead.mining.patterns.wording import counted, listed, percent, shortened
from pithead.mining.results import Chart, Fact, Facts, Grid, Section, Table, Text

_TAB = "By group"
_SHOWN, _SENTENCES, _COLUMNS, _LISTED = 12, 5, 13, 15
_HERE, _ELSEWHERE = "#2f7fb8", "#9aa3ad"

Finding = dict[str, Any]


def group_table(contrasts: Contrasts) -> Table:
    return Table(
        "Rules by group",
        contrasts.parts,
        "Each rule in each group, beside the rest of the groups. The p-values are corrected for everything tried.",
        order=("confidence_p", "support_p"),
        prefer={"significant": True} if contrasts.differing else {},
        percents=("confidence", "rest_confidence", "support", "rest_support", "difference"),
        sentence="In {group}, {count} of the {antecedent_count} baskets with {antecedent} also had {consequent}, "
        "against {rest_count} of {rest_antecedent_count} elsewhere.",
    )


def describe_groups(groups: Groups, contrasts: Contrasts) -> Iterator[Section]:
    grouping = groups.grouping
    by = f'{grouping.period} of "{grouping.column}"' if grouping.period else f'"{grouping.column}"'
    title = f"By {grouping.period or grouping.column}"
    if len(groups.names) < 2:
        yield Text(f"The baskets do not fall into two groups by {by}, so nothing was compared.", title, "warning")
        return
    findings = _varied(contrasts.leading.to_pylist())
    sentences = [_sentence(finding, grouping) for finding in findings[:_SENTENCES]]
    if not findings:
        sentences = [f"No rule differs between the groups by more than chance, of {contrasts.rules:,} compared."]
    yield Text(sentences[0] + (f' The tab "{_TAB}" has more.' if findings else ""), title)
    yield Facts(
        (
            Fact("Rules that differ", f"{contrasts.differing:,}", f"of {contrasts.rules:,} compared"),
            Fact("Groups that stand out", f"{np.count_nonzero(contrasts.by_group):,}", f"of {len(groups.names):,}"),
            Fact("Baskets compared", f"{groups.baskets.sum():,}", f"by {by}"),
        ),
        _TAB,
    )
    yield Text("\n\n".join(sentences), "What differs", tab=_TAB)
    if findings:
        yield _against_the_rest(findings)
        yield _in_every_group(groups, findings)
    yield _sizes(groups, contrasts)


def _varied(findings: list[Finding]) -> list[Finding]:
    """No set of items twice. Groups take turns, and so do right sides."""
    seen: set[frozenset[str]] = set()
    turns: Counter[Any] = Counter()
    kept: list[tuple[int, Finding]] = []
    for finding in findings:
        group, right = finding["group"], tuple(finding["consequent"])
        items = frozenset((*finding["antecedent"], *right))
        if items not in seen:
            seen.add(items)
            turns.update([group, right])
            kept.append((max(turns[group], turns[right]), finding))
    return [finding for _, finding in sorted(kept, key=itemgetter(0))[:_SHOWN]]


def _sentence(finding: Finding, grouping: Grouping) -> str:
    group = finding["group"]
    where = f"On {group}s" if grouping.period == "weekday" else f"In {group}"
    if group.isdigit() and not grouping.period:
        where = f"In {grouping.column} {group}"
    left, right, measure = finding["antecedent"], finding["consequent"], finding["differs_in"]
    here, there = percent(finding[measure]), percent(finding[f"rest_{measure}"])
    if measure == "support":
        return f"{where}, {here} of all baskets hold {listed(left + right)}, against {there} elsewhere."
    baskets = counted(finding["antecedent_count"], "basket")
    sentence = f"{where}, {here} of the {baskets} with {listed(left)} hold {listed(right)}, against {there} elsewhere."
    lift, rest_lift = finding["lift"], finding["rest_lift"]
    if lift is None or rest_lift is None:
        return f"{sentence} No basket {'there' if lift is None else 'elsewhere'} holds {listed(right)} at all."
    if not (lift and rest_lift):
        return sentence
    # Confidence is lift times the right side's share of all baskets, so one of the two accounts for most of the gap.
    usual, rest_usual = finding["confidence"] / lift, finding["rest_confidence"] / rest_lift
    if abs(math.log(lift / rest_lift)) > abs(math.log(usual / rest_usual)):
        return sentence
    shares = f"{percent(usual)} of all baskets there, and {percent(rest_usual)} elsewhere"
    return f"{sentence} Much of that is popularity: {listed(right)} {'is' if len(right) == 1 else 'are'} in {shares}."


def _label(finding: Finding) -> str:
    return f"{side_label(finding['antecedent'], 36)}\n→ {side_label(finding['consequent'], 36)}"


def _against_the_rest(findings: list[Finding]) -> Chart:
    names = [shortened(finding["group"], 24) for finding in findings]
    notes = [
        name if finding["differs_in"] == "confidence" else f"{name} (support)"
        for name, finding in zip(names, findings, strict=True)
    ]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": [finding[prefix + finding["differs_in"]] for finding in findings],
            "y": list(range(len(findings))),
            "text": text,
            "texttemplate": "%{text}: %{x:.0%}",
            "textposition": "outside",
            "cliponaxis": False,
            "marker": {"color": color},
            "hovertemplate": "%{text}: %{x:.1%}<extra></extra>",
        }
        for name, prefix, color, text in (
            ("In the group", "", _HERE, notes),
            ("Elsewhere", "rest_", _ELSEWHERE, ["elsewhere"] * len(findings)),
        )
    ]
    layout = {
        "xaxis": {"tickformat": ".0%", "range": [0, 1.2], "tickvals": [0, 0.25, 0.5, 0.75, 1]},
        "yaxis": labelled_axis([_label(finding) for finding in findings]) | {"autorange": "reversed"},
        "showlegend": False,
        "height": 90 + 44 * len(findings),
    }
    caption = "Each rule's confidence in the group where it stands out, or its support if only that differs."
    return Chart("The group against the rest", traces, layout, caption, wide=True, tab=_TAB)


def _in_every_group(groups: Groups, findings: list[Finding]) -> Chart:
    names = groups.names.to_pylist()
    standing_out = np.isin(names, [finding["group"] for finding in findings])
    shown = np.sort(np.lexsort([-groups.baskets, ~standing_out])[:_COLUMNS])
    shares = np.array([finding[f"each_{finding['differs_in']}"] for finding in findings])[:, shown].tolist()
    cells = {
        "type": "heatmap",
        "z": [[None if math.isnan(share) else round(share, 4) for share in row] for row in shares],
        "text": [["" if math.isnan(share) else f"{share:.0%}" for share in row] for row in shares],
        "texttemplate": "%{text}",
        "hoverinfo": "skip",
        "colorscale": [[0, "#eaf2f8"], [0.5, "#6aaad6"], [1, "#0b2a5b"]],
        "zmin": 0,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "xaxis": labelled_axis([wrapped(names[at], 11) for at in shown]) | {"side": "top", "tickangle": 0},
        "yaxis": labelled_axis([_label(finding) for finding in findings]) | {"autorange": "reversed"},
        "height": 130 + 34 * len(findings),
    }
    which = "every group" if len(shown) == len(names) else "those groups and the largest others"
    caption = f"The same figures in {which}. A small group's may rest on a basket or two."
    return Chart("Group by group", [cells], layout, caption, wide=True, tab=_TAB)


def _sizes(groups: Groups, contrasts: Contrasts) -> Grid:
    customer = groups.grouping.customer
    columns = {
        "group": groups.names,
        "baskets": groups.baskets,
        **({"customers": groups.customers} if customer else {}),
        "items_a_basket": (groups.occurrences / groups.baskets).round(1),
        "rules_that_differ": contrasts.by_group,
    }
    order = np.lexsort([-groups.baskets, -contrasts.by_group])[:_LISTED]
    caption = "Larger baskets make every rule more confident, so compare lifts too. " + (
        f'The tests count each "{customer}" once in a group, and each basket without one as a customer.'
        if customer
        else "Baskets are taken as independent. If one customer has many, choose the customer column."
    )
    more = f" The first {_LISTED} groups are listed." if len(groups.names) > _LISTED else ""
    return Grid("Groups", pa.table(columns).take(order), caption + more, tab=_TAB)
