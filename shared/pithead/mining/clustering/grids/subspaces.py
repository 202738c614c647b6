"""From CLIQUE's dense units to clusters, each described by a few boxes of ranges."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import combinations, groupby, product
from operator import and_, or_

import numpy as np

from pithead.engine.arrays import Bools, Ints
from pithead.engine.codec import record
from pithead.mining.clustering.common import components
from pithead.mining.clustering.grids.units import Unit


@record
class SubspaceCluster:
    columns: tuple[int, ...]
    boxes: Ints
    """For each box, its first and its last interval in each of those columns."""
    rows: int

    def holds(self, places: Ints) -> Bools:
        """For rows as `Intervals.of` gives them."""
        inside = np.zeros(places.shape[1], bool)
        own = places[list(self.columns)]
        for first, last in self.boxes.astype(np.int8):
            inside |= ((own >= first[:, None]) & (own <= last[:, None])).all(axis=0)
        return inside


def clusters_of(dense: dict[Unit, int], rows: int, intervals: int, sample: Ints) -> Iterator[SubspaceCluster]:
    """Connected dense units, with the most columns first. `sample` holds rows as `Intervals.of` gives them.

    A cluster also shows in every subset of its columns, and in columns correlated with them. Those are left out.
    """
    items = [int.from_bytes(np.packbits(column == n).tobytes()) for column in sample for n in range(intervals)]
    taken, shadows = [0] * len(sample), set[Unit]()
    levels = {level: list(units) for level, units in groupby(dense, len)}
    for level in sorted(levels, reverse=True):
        shadows = {part for unit in shadows for part in combinations(unit, level)}
        for members in _patches(levels[level], dense, rows, len(sample), intervals):
            columns, total = [item // intervals for item in members[0]], sum(dense[unit] for unit in members)
            sampled = reduce(or_, (reduce(and_, (items[item] for item in unit)) for unit in members))
            known = sampled & reduce(or_, (taken[column] for column in columns))
            in_shadow = sum(dense[unit] for unit in members if unit in shadows)
            shadows.update(members)
            if 2 * in_shadow < total and 2 * known.bit_count() <= sampled.bit_count():
                for column in columns:
                    taken[column] |= sampled
                yield SubspaceCluster(tuple(columns), np.array(_cover(members, intervals)) % intervals, total)


def _patches(units: list[Unit], dense: dict[Unit, int], rows: int, width: int, intervals: int) -> list[list[Unit]]:
    """Units that share faces, the fullest patch first.

    A large cluster is dense all along any other column too, but evenly so: such units are left out. And two clusters
    add up where they cross, so a patch needs a unit that holds more than its projections explain, beyond chance.
    """
    level = len(units[0])
    chance = math.sqrt(2 * math.log(math.comb(width, level) * intervals**level))
    lines = {unit: [(unit[:n], unit[n] // intervals, unit[n + 1 :]) for n in range(level)] for unit in units}
    filled = Counter(line for through in lines.values() for line in through)
    raised, peaks = [], set()
    for unit in units:
        fullest = sorted(((dense.get(unit[:n] + unit[n + 1 :], rows), n) for n in range(level)), reverse=True)[:2]
        even = crossed = fullest[0][0] / intervals
        if level > 1:
            common = tuple(item for n, item in enumerate(unit) if n not in (fullest[0][1], fullest[1][1]))
            crossed += max(0, fullest[1][0] - dense.get(common, rows) / intervals) / intervals
        if dense[unit] > 1.2 * even or all(filled[line] <= 0.7 * intervals for line in lines[unit]):
            raised.append(unit)
        # A count's square root varies by about a half, whatever its size.
        if math.sqrt(dense[unit]) > math.sqrt(1.1 * crossed) + chance / 2:
            peaks.add(unit)

    places = {unit: place for place, unit in enumerate(raised)}
    links = [
        (place, places[above])
        for unit, place in places.items()
        for n, item in enumerate(unit)
        if (item + 1) % intervals and (above := (*unit[:n], item + 1, *unit[n + 1 :])) in places
    ]
    patches: dict[int, list[Unit]] = {}
    for unit, patch in zip(raised, components(len(raised), *np.array(links, int).reshape(-1, 2).T), strict=True):
        patches.setdefault(patch, []).append(unit)
    real = (members for members in patches.values() if not peaks.isdisjoint(members))
    return sorted(real, key=lambda members: -sum(dense[unit] for unit in members))


def _cover(members: list[Unit], intervals: int) -> list[tuple[Unit, Unit]]:
    """Grows boxes greedily until every unit is in one, then drops those that the others cover."""
    units, boxes = set(members), dict[tuple[Unit, Unit], set[Unit]]()
    covered: set[Unit] = set()
    for seed in members:
        if seed in covered:
            continue
        ranges = [[item] for item in seed]
        for n, direction in product(range(len(seed)), (-1, 1)):
            item = seed[n] + direction
            while item // intervals == seed[n] // intervals and units.issuperset(
                product(*ranges[:n], [item], *ranges[n + 1 :])
            ):
                ranges[n].append(item)
                item += direction
        inside = boxes[tuple(map(min, ranges)), tuple(map(max, ranges))] = set(product(*ranges))
        covered |= inside
    times = Counter(unit for inside in boxes.values() for unit in inside)
    for box in sorted(boxes, key=lambda box: len(boxes[box])):
        if all(times[unit] > 1 for unit in boxes[box]):
            times.subtract(boxes.pop(box))
    return sorted(boxes, key=lambda box: -len(boxes[box]))
