"""Sets two versions of a clustering against each other on the same rows, whatever methods made them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pithead.data.dataset import Dataset
from pithead.data.preparation import PreparedPartition, prepare_partitions
from pithead.data.rows import Rows
from pithead.engine.arrays import Ints
from pithead.engine.codec import record
from pithead.engine.runner import Runner, step
from pithead.engine.workspace import Part, Workspace
from pithead.mining.clustering.common import identifiers_of
from pithead.mining.clustering.explain.quality import Quality
from pithead.mining.clustering.explain.tally import LabelledSample, Tally, sample_offsets
from pithead.mining.clustering.matching import Moves
from pithead.mining.clustering.segmentation import NOISE, Segmentation
from pithead.mining.contract import Comparison
from pithead.mining.distances import Distance
from pithead.mining.results import Chart, Fact, Facts, Grid, Section, Table, Text, beside, segment_name, stored_table

_MOST_FLOWS = 60
_MOST_LISTED = 20
_NOISE_RISE = 0.25


@record
class Relabelled:
    moves: Moves
    """Between numbers."""
    movers: tuple[Part, ...]
    before: LabelledSample
    """Prepared and labelled by the earlier model."""
    after: LabelledSample

    def merge(self, other: "Relabelled") -> "Relabelled":
        samples = self.before.merge(other.before), self.after.merge(other.after)
        return Relabelled(self.moves.merge(other.moves), self.movers + other.movers, *samples)


@step
def relabel_partition(
    space: Workspace,
    item: tuple[PreparedPartition, Ints],
    earlier: Segmentation,
    later: Segmentation,
    identifiers: list[str],
) -> Relabelled:
    partition, sampled = item
    rows, values = Rows.of(space, partition.source), partition.matrix(space)
    before, after = (
        LabelledSample(*earlier.label_rows(rows), rows.positions),
        LabelledSample(values, later.label(values), rows.positions),
    )
    old, new = earlier.number(before.labels), later.number(after.labels)
    own = {"row": rows.positions, "from_cluster": old, "to_cluster": new}
    table = pa.table([*own.values(), *map(rows.text, identifiers)], [*own, *beside(own, identifiers)])
    movers = space.write_part(table.filter(old != new))
    return Relabelled(Moves.of(old, new), (movers,), before.take(sampled), after.take(sampled))


def compare(earlier: Segmentation, later: Segmentation, data: Dataset, runner: Runner) -> Comparison:
    partitions = prepare_partitions(runner, data, later.preparation)
    width = max(earlier.preparation.width, later.preparation.width)
    items = list(zip(partitions, sample_offsets(partitions, width, seed=0), strict=True))
    found = runner.fold(relabel_partition, Relabelled.merge, items, earlier, later, identifiers_of(data))
    moves, rows = found.moves, int(found.moves.rows.sum())
    before = _quality(replace(found.after, labels=found.before.labels), earlier.k, later.distance)
    after = _quality(found.after, later.k, later.distance)
    aged = _quality(found.before, earlier.k, earlier.distance)
    noise = [int(moves.rows[side == NOISE].sum()) / rows for side in (moves.earlier, moves.later)]
    moved = int(moves.rows[moves.earlier != moves.later].sum())
    new, gone = sorted({*later.numbers} - {*earlier.numbers}), sorted({*earlier.numbers} - {*later.numbers})
    flows, shifts = flows_of(moves), _shifts(earlier, later)
    movers = flows.filter(flows["from_cluster"].to_numpy() != flows["to_cluster"].to_numpy())
    facts = (
        Fact("Rows that moved", f"{moved / rows:.1%}", f"{moved:,} of {rows:,}"),
        Fact("Agreement", f"{moves.agreement():.2f}", "1 is the same, 0 is chance"),
        Fact("New segments", f"{len(new):,}", _some(new)),
        Fact("Segments gone", f"{len(gone):,}", _some(gone)),
    )
    sections: list[Section] = [
        Facts(facts),
        *_recount(earlier.k, later.k),
        flow_chart(flows.slice(0, _MOST_FLOWS)),
        Grid(
            "Who moved",
            movers.slice(0, _MOST_LISTED),
            "The largest moves. The share is of the earlier segment's rows.",
            percents=("share",),
        )
        if moved
        else Text("Every row is in the same segment under both versions.", "Who moved"),
        Grid(
            "Centers that moved most",
            shifts.slice(0, _MOST_LISTED),
            "Means of each version's own rows, in original units. The shift is in standard deviations of the column.",
        ),
        _metrics(before, after, noise, len(found.after.labels), rows),
    ]
    tables = {
        "moves": stored_table(runner.space, "Moves", flows, percents=("share",)),
        "movers": Table("Rows that moved", found.movers),
        "centers_moved": stored_table(runner.space, "Centers moved", shifts),
    }
    objections = [
        *later.preparation.drift(earlier.preparation),
        *_decline(earlier, later, before, after, aged, noise[1]),
    ]
    return Comparison(tuple(sections), tables, tuple(objections))


def _recount(before: int, after: int) -> list[Text]:
    text = (
        f"The number of segments went from {before:,} to {after:,}. Segments that continue keep their numbers and "
        "names, so check whatever relies on the others. Where the method takes k, setting it fixes their number."
    )
    return [Text(text, "More segments" if after > before else "Fewer segments", "warning")] if before != after else []


def _quality(sample: LabelledSample, k: int, distance: Distance) -> Quality:
    return Quality.of(Tally.exactly(sample.values, sample.labels, k), sample, distance)


def _decline(
    earlier: Segmentation, later: Segmentation, before: Quality, after: Quality, aged: Quality, noise: float
) -> list[str]:
    """Quality fell if the earlier model groups these rows much better, or if the rows have lost their structure."""
    assert earlier.baseline and later.baseline
    if later.k < min(earlier.k, 2):
        return [f"Quality fell: {('no', 'only one')[later.k]} cluster was found, against {earlier.k:,} before."]
    if noise > earlier.baseline.noise_share + _NOISE_RISE:
        return [f"Quality fell: noise rose from {earlier.baseline.noise_share:.0%} to {noise:.0%} of the rows."]
    if later.any_shape and min(before.silhouette or 0, earlier.baseline.silhouette or 0) < 0.5:
        # Silhouettes say nothing of rings and bands, so they count only where the clusters have been round.
        return []
    if _fell(before.silhouette, after.silhouette):
        return [
            f"Quality fell: on the same rows the silhouette is {after.silhouette:.2f}, "
            f"against {before.silhouette:.2f} for the earlier version."
        ]
    # The earlier model must look worse in its own space too, or a mere change of scaling would count as a fall.
    if _fell(earlier.baseline.silhouette, max(after.silhouette or 0, aged.silhouette or 0)):
        return [
            f"Quality fell: the silhouette was {earlier.baseline.silhouette:.2f} on the earlier data and is "
            f"{later.baseline.silhouette or 0:.2f} now, so the segments are far less distinct."
        ]
    return []


def _fell(before: float | None, after: float | None) -> bool:
    return before is not None and after is not None and after < before - max(0.1, 0.3 * before)


def _some(numbers: list[int]) -> str:
    return ", ".join(map(segment_name, numbers[:3])) + ", …" * (len(numbers) > 3)


def flows_of(moves: Moves) -> pa.Table:
    """Largest first. The share is of the earlier segment's rows."""
    shares = moves.rows / np.bincount(moves.earlier + 1, moves.rows)[moves.earlier + 1]
    table = pa.table({"from_cluster": moves.earlier, "to_cluster": moves.later, "rows": moves.rows, "share": shares})
    return table.take(np.argsort(-moves.rows, kind="stable"))


def flow_chart(flows: pa.Table, unit: str = "rows") -> Chart:
    earlier, sources = np.unique(flows["from_cluster"].to_numpy(), return_inverse=True)
    later, targets = np.unique(flows["to_cluster"].to_numpy(), return_inverse=True)
    segments = [*earlier.tolist(), *later.tolist()]
    stayed = flows["from_cluster"].to_numpy() == flows["to_cluster"].to_numpy()
    sankey: dict[str, Any] = {
        "type": "sankey",
        "meta": {"segments": segments},
        "node": {"label": [segment_name(number) for number in segments], "pad": 12, "thickness": 16},
        "link": {
            "source": sources.tolist(),
            "target": (len(earlier) + targets).tolist(),
            "value": flows["rows"].to_pylist(),
            "color": np.where(stayed, "rgba(140,150,160,0.25)", "rgba(230,120,40,0.6)").tolist(),
        },
        "valueformat": ",d",
        "valuesuffix": f" {unit}",
    }
    caption = f"The same {unit} under the earlier version (left) and the later (right). Orange bands changed segment."
    return Chart("From segment to segment", [sankey], caption=caption, wide=True)


def _shifts(earlier: Segmentation, later: Segmentation) -> pa.Table:
    """For the segments and features that both versions have, largest first."""
    assert earlier.baseline and later.baseline
    numbers, *labels = np.intersect1d(earlier.numbers, later.numbers, return_indices=True)
    listed = ([feature.name for feature in model.preparation.features] for model in (earlier, later))
    names, *features = np.intersect1d(*listed, return_indices=True)  # type: ignore[call-overload]
    if earlier.baseline.true_means != later.baseline.true_means:
        alike = ~np.isin(names, [*earlier.preparation.logged, *later.preparation.logged])
        names, features = names[alike], [places[alike] for places in features]
    before = earlier.baseline.means[np.ix_(labels[0], features[0])]
    after = later.baseline.means[np.ix_(labels[1], features[1])]
    # Shares of a category and weights of a word have no deviation on record, and lie between 0 and about 1.
    statistics = earlier.preparation.statistics
    deviations = [(statistics[name].deviation if name in statistics else 0.5) or 1 for name in names]
    shifts = ((after - before) / deviations).ravel()
    table = {
        "cluster": np.repeat(numbers, len(names)).astype(np.int32),
        "column": pa.array(np.tile(names, len(numbers)), pa.string()),
        "before": before.ravel(),
        "after": after.ravel(),
        "shift": shifts,
    }
    return pa.table(table).take(np.argsort(-np.abs(shifts), kind="stable"))


def _metrics(before: Quality, after: Quality, noise: list[float], sampled: int, rows: int) -> Grid:
    def column(quality: Quality, noise_share: float) -> pa.Array:
        return pa.array([quality.silhouette, quality.davies_bouldin, quality.calinski_harabasz, noise_share], "double")

    table = {
        "score": ["Silhouette", "Davies-Bouldin", "Calinski-Harabasz", "Share in no cluster"],
        "earlier": column(before, noise[0]),
        "later": column(after, noise[1]),
        "better": ["higher", "lower", "higher", "lower"],
    }
    basis = f"a sample of {sampled:,} rows" if sampled < rows else f"all {rows:,} rows"
    return Grid(
        "Both versions on the same rows", pa.table(table), f"On {basis}, scaled as the later version scales them."
    )
