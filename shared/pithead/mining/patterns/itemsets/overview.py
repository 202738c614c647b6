"""What the page says about a table of itemsets."""

from pithead.mining.patterns.baskets import Baskets
from pithead.mining.patterns.itemsets.found import Itemsets
from pithead.mining.patterns.itemsets.listing import SHOWN, ItemsetListing
from pithead.mining.patterns.itemsets.params import METHODS, ItemsetParams
from pithead.mining.patterns.wording import counted, shortened, threshold_percent
from pithead.mining.results import Chart, Fact, Facts, Section, Table, Text

_TITLES = {"all": "Itemsets", "closed": "Closed itemsets", "maximal": "Maximal itemsets"}
_MEANINGS = {
    "all": "Every set of items that enough baskets hold.",
    "closed": "The frequent sets to which no item can be added without losing a basket.",
    "maximal": "The frequent sets that are part of no larger frequent set.",
}


def table_of(listing: ItemsetListing, params: ItemsetParams) -> Table:
    description = f"{_MEANINGS[params.kind]} Count is the baskets with all of its items, and support is their share."
    return Table(_TITLES[params.kind], listing.parts, description, order=("-count",), percents=("support",))


def describe(
    baskets: Baskets, itemsets: Itemsets, listing: ItemsetListing, params: ItemsetParams
) -> tuple[Section, ...]:
    count = itemsets.min_count
    frequent = int((baskets.counts >= count).sum())
    facts = (
        Fact(_TITLES[params.kind], f"{itemsets.total:,}", f"found by {METHODS[itemsets.method]}"),
        Fact("Baskets", f"{baskets.count:,}", f"{baskets.occurrences / baskets.count:,.1f} items on average"),
        Fact(
            "Minimum support",
            threshold_percent(params.min_support or count / baskets.count),
            f"{counted(count, 'basket')} or more",
        ),
        Fact("Frequent items", f"{frequent:,}", f"of {len(baskets.counts):,}"),
    )
    sections: list[Section] = [Facts(facts), *_remarks(baskets, itemsets, listing, params)]
    if listing.commonest:
        sections += [_commonest(baskets, "Most often together", listing.commonest), _by_length(listing)]
    elif len(baskets.counts):
        items = [(int(count), [code]) for code, count in enumerate(baskets.counts[:SHOWN])]
        sections.append(_commonest(baskets, "Commonest items", items))
    return (*sections, Text(str(baskets.shape), "How the baskets were read"))


def _remarks(baskets: Baskets, itemsets: Itemsets, listing: ItemsetListing, params: ItemsetParams) -> list[Text]:
    remarks = []
    top = int(baskets.counts.max(initial=0))
    if top < itemsets.min_count:
        needed = counted(itemsets.min_count, "basket")
        text = f"No item is in {needed}. The commonest is in {top:,}, so try a lower support."
        remarks.append(Text(text, tone="warning"))
    elif not itemsets.total:
        text = f"Every {params.kind} itemset has more items than the limit of {params.max_length}. Try raising it."
        remarks.append(Text(text, tone="warning"))
    elif params.threshold(baskets.count) is None:
        remarks.append(Text("The support was chosen to give a readable table. Set a lower one for rarer itemsets."))
    elif not listing.commonest and params.max_length != 1:
        remarks.append(Text("Only single items were found. A lower support may find items that go together."))
    if params.method not in ("auto", itemsets.method):
        text = (
            f"{METHODS[params.method]} sifts {params.kind} itemsets from all the frequent ones, which are too many "
            f"here. {METHODS[itemsets.method]} mined them directly instead. The table is the same."
        )
        remarks.append(Text(text))
    return remarks


def _commonest(baskets: Baskets, title: str, itemsets: list[tuple[int, list[int]]]) -> Chart:
    names = [" + ".join(baskets.names.take(codes).to_pylist()) for _, codes in itemsets]
    places = list(range(len(names)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [count / baskets.count for count, _ in itemsets],
        "y": places,
        "customdata": [[name[:300], count] for name, (count, _) in zip(names, itemsets, strict=True)],
        "hovertemplate": "%{customdata[0]}<br>%{customdata[1]:,} baskets (%{x:.3~%})<extra></extra>",
    }
    # By place, since two shortened names may be alike.
    labels = [shortened(name, 48) for name in names]
    ticks = {"tickvals": places, "ticktext": labels, "ticklabelstandoff": 6}
    layout = {
        "xaxis": {"title": {"text": "Share of baskets"}, "tickformat": ".2~%"},
        "yaxis": {**ticks, "autorange": "reversed", "automargin": True, "showgrid": False, "zeroline": False},
    }
    return Chart(title, [bars], layout)


def _by_length(listing: ItemsetListing) -> Chart:
    lengths = [length for length, itemsets in enumerate(listing.by_length) if itemsets]
    bars = {
        "type": "bar",
        "x": lengths,
        "y": [listing.by_length[length] for length in lengths],
        "hovertemplate": "%{y:,} itemsets of size %{x}<extra></extra>",
    }
    layout = {
        "xaxis": {"title": {"text": "Items in the set"}, "dtick": 1 + lengths[-1] // 20},
        "yaxis": {"title": {"text": "Itemsets"}},
    }
    return Chart("Itemsets by size", [bars], layout)
