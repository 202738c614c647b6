"""The page: what to expect, whom to call, and how the method did on the latest period."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from pithead.mining.charts import axis, figure
from pithead.mining.classification.cases import Cases, reliability_chart
from pithead.mining.classification.target import Target
from pithead.mining.customers.outlook.backtest import Backtest
from pithead.mining.customers.outlook.listing import Listing
from pithead.mining.customers.outlook.version import Version
from pithead.mining.customers.params import day_text
from pithead.mining.results import OVERVIEW, Chart, Fact, Facts, Grid, Section, Text

_BACKTEST = "Backtest"


def expectations(version: Version, customers: int, back: float, total: float) -> tuple[dict[str, Any], list[Fact]]:
    """Figures for the summary, and for the page."""
    facts = [
        Fact("Expected back", f"{back:,.0f}", f"of {customers:,} customers, within {version.horizon:,} days"),
        Fact(f"Expected {version.outcome}", figure(total), "from them; new customers come on top"),
    ]
    return {"expected_back": back, f"expected_{version.outcome}": total}, facts


def report(version: Version, listing: Listing, test: Backtest | None) -> tuple[dict[str, Any], tuple[Section, ...]]:
    figures = test.figures() if test else dict.fromkeys(("auc", "baseline_auc", "rmse", "baseline_rmse"))
    expected, facts = expectations(version, listing.customers, listing.back, listing.total)
    auc, baseline = figures["auc"], figures["baseline_auc"]
    facts.append(Fact("At risk", f"{listing.at_risk:,}", "regulars who have gone quiet"))
    if auc is not None:
        facts.append(Fact("ROC area", f"{auc:.2f}", f"in the backtest; {baseline:.2f} by recency alone"))
    sections: list[Section] = [Facts(tuple(facts)), *_warnings(version, test, auc), _spread(version, listing)]
    if test and auc is not None:
        target = Target("back", ("stayed away", "came back"), (test.customers - test.back, test.back), {}, 1)
        sections += [_gains(target, test), _beside_baseline(version, test)]
        sections.append(replace(reliability_chart(target, test.scores, _BACKTEST), wide=True))
    elif test:
        sections.append(_beside_baseline(version, test))
    if len(listing.quiet):
        caption = (
            f"They have 3 or more days with a {version.event}, the last within a year. They have been away for over "
            "twice their usual gap, and their probability is under 75%. The table of customers marks all of them."
        )
        sections.append(Grid("Valuable customers at risk", _shown(listing.quiet), caption, ("probability",)))
    sections.append(Grid(f"The highest expected {version.outcome}", _shown(listing.best), "", ("probability",)))
    about = {"customers": listing.customers, "at_risk": listing.at_risk, "horizon": version.horizon}
    return expected | figures | about | {"as_of": day_text(version.as_of)}, tuple(sections)


def _shown(table: pa.Table) -> pa.Table:
    names = {"recency": "days away", "monetary": "net spend so far", "spend": "expected spend"}
    hidden = ["at_risk", *(["visits", "frequency"] if "spend" in table.column_names else [])]
    table = table.drop_columns(hidden)
    return table.rename_columns([names.get(name, name) for name in table.column_names])


def _warnings(version: Version, test: Backtest | None, auc: float | None) -> list[Text]:
    found = []
    if test is None:
        text = "Too few customers came back before the latest period to learn from. A shorter horizon leaves more."
        found.append(Text(text, "There is no backtest", "warning"))
    elif auc is None:
        who, other = ("Every", "shorter") if test.back else ("No", "longer")
        text = f"{who} customer came back in the latest period. A {other} horizon may tell them apart."
        found.append(Text(text, "The ranking could not be tested", "warning"))
    elif auc < 0.55:
        text = "In the backtest, their past told little of who would come back. Trust the totals more than the order."
        found.append(Text(text, "The ranking is little better than chance", "warning"))
    if version.as_of - version.end > max(7, version.horizon // 4):
        text = (
            f"The last {version.event} is on {day_text(version.end - 1)}, so every customer counts as away from then "
            f"to {day_text(version.as_of)}. If the export merely ends there, leave as_of empty."
        )
        found.append(Text(text, "The log ends well before as_of", "warning"))
    return found


def _spread(version: Version, listing: Listing) -> Chart:
    bars = {
        "type": "bar",
        "x": [(low + 5) / 100 for low in range(0, 100, 10)],
        "y": listing.by_tenth.tolist(),
        "hovertemplate": "%{y:,} customers at about %{x:.0%}<extra></extra>",
    }
    layout = {"xaxis": axis(f"Probability of a {version.event}", tickformat=".0%"), "yaxis": axis("Customers")}
    caption = f"From {day_text(version.as_of)} to {day_text(version.as_of + version.horizon - 1)}."
    return Chart("How likely customers are to come back", [bars], layout, caption)


def _gains(target: Target, test: Backtest) -> Chart:
    ours, theirs = (Cases(target, scores).gains_chart(OVERVIEW) for scores in (test.scores, test.baseline))
    hover = {"hovertemplate": "The top %{x:.0%} hold %{y:.0%} of those who came back<extra></extra>"}
    curves = [ours.traces[0] | hover | {"name": "This outlook"}, theirs.traces[0] | hover | {"name": "Recency alone"}]
    layout = {
        "xaxis": ours.layout["xaxis"] | axis("Customers, the likeliest first"),
        "yaxis": ours.layout["yaxis"] | axis("Share of those who came back"),
        "legend": {"x": 1, "xanchor": "right", "y": 0.02, "yanchor": "bottom", "orientation": "v"},
    }
    title = f"The top 20% held {curves[0]['y'][20]:.0%} of those who came back"
    return Chart(title, [*curves, ours.traces[1]], layout, "Gains in the backtest. Picking by chance is dotted.")


def _beside_baseline(version: Version, test: Backtest) -> Grid:
    figures = {name: "" if value is None else figure(value) for name, value in test.figures().items()}
    rows = [
        ("ROC area", figures["auc"], figures["baseline_auc"], "Recency alone"),
        (f"Error in {version.outcome} (RMSE)", figures["rmse"], figures["baseline_rmse"], "Their own mean so far"),
        ("Customers back", f"{test.expected_back:,.0f}", f"{test.back:,}", f"What happened, of {test.customers:,}"),
        (f"Total {version.outcome}", figure(test.expected), figure(test.actual), "What happened"),
    ]
    caption = (
        f"The same method, fitted only to what was known before {day_text(version.end - version.horizon)}, and tested "
        f"on the {version.horizon:,} days from then. The outlook itself has learned from those days too."
    )
    table = pa.table(list(zip(*rows, strict=True)), ["measure", "forecast", "against", "which is"])
    return Grid("The latest period, unseen", table, caption, tab=_BACKTEST)
