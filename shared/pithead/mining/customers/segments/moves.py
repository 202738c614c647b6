"""Who moved between two versions: each customer's segment then, beside their segment now."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.clustering.comparison import flow_chart, flows_of
from pithead.mining.clustering.matching import Moves
from pithead.mining.contract import Comparison
from pithead.mining.customers.params import day_text
from pithead.mining.results import Fact, Facts, Grid, Section, Table, Text, stored_table

_MOST_LISTED = 20
_MOST_LOST = 0.2


@record
class Members:
    parts: tuple[Part, ...]
    as_of: int


@record
class Followed:
    moves: Moves
    movers: tuple[Part, ...]
    expected: int
    """Earlier customers whose last purchase lies within the later log's period."""
    lost: int
    """Those of them who are not in it."""

    def merge(self, other: "Followed") -> "Followed":
        moves, movers = self.moves.merge(other.moves), self.movers + other.movers
        return Followed(moves, movers, self.expected + other.expected, self.lost + other.lost)


@step
def follow(space: Workspace, number: int, earlier: Members, later: Members, first_day: int) -> Followed:
    """Buckets are nested ranges of one hash, so each of the coarser version's holds a run of the finer one's."""

    def read(members: Members) -> pa.Table:
        each = len(members.parts) // min(len(earlier.parts), len(later.parts))
        parts = members.parts[number * each : (number + 1) * each]
        return pa.concat_tables(space.read_range(part, ["customer", "cluster", "recency"]) for part in parts)

    before, after = read(earlier), read(later)
    now = after["cluster"].take(pc.index_in(before["customer"], after["customer"].combine_chunks()))
    expected = earlier.as_of - before["recency"].to_numpy() > first_day
    both = pa.table({"customer": before["customer"], "from_cluster": before["cluster"], "to_cluster": now}).drop_null()
    old, new = both["from_cluster"].to_numpy(), both["to_cluster"].to_numpy()
    lost = np.count_nonzero(expected & now.is_null().to_numpy())
    return Followed(Moves.of(old, new), (space.write_part(both.filter(old != new)),), int(expected.sum()), int(lost))


def compare_members(runner: Runner, earlier: Members, later: Members, first_day: int) -> Comparison:
    buckets = range(min(len(earlier.parts), len(later.parts)))
    found = runner.fold(follow, Followed.merge, buckets, earlier, later, first_day)
    flows, both, moved = flows_of(found.moves), int(found.moves.rows.sum()), sum(part.rows for part in found.movers)
    before, after = (sum(part.rows for part in members.parts) for members in (earlier, later))
    period = f"From {day_text(earlier.as_of)} to {day_text(later.as_of)}"
    facts = (
        Fact("Customers who moved", f"{moved / max(both, 1):.1%}", f"{moved:,} of the {both:,} in both versions"),
        Fact("New customers", f"{after - both:,}", period),
        Fact("No longer in the log", f"{before - both:,}"),
    )
    sections: list[Section] = [Facts(facts)]
    if moved:
        movers = flows.filter(pc.not_equal(flows["from_cluster"], flows["to_cluster"]))[:_MOST_LISTED]
        shown = movers.rename_columns({"rows": "customers"})
        caption = "The largest moves. The share is of the earlier segment's customers."
        sections += [flow_chart(flows, "customers"), Grid("Who moved", shown, caption, percents=("share",))]
    else:
        sections.append(Text("No customer changed segment.", "Who moved"))
    tables = {
        "moves": stored_table(runner.space, "Moves", flows, percents=("share",)),
        "movers": Table("Customers who moved", found.movers),
    }
    lost = f"{found.lost:,} of {found.expected:,} earlier customers are gone, though the log covers their purchases."
    objections = (f"{lost} Have the ids changed?",) if found.lost > max(_MOST_LOST * found.expected, 5) else ()
    return Comparison(tuple(sections), tables, objections)
