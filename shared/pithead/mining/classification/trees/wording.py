"""A finished tree in words: as an outline, and as rules."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pithead.data.preparation import Preparation
from pithead.data.preparation.measures import Measure
from pithead.engine.arrays import Floats
from pithead.mining.classification.attributes import Attribute
from pithead.mining.classification.target import Target
from pithead.mining.classification.trees.layout import ATTRIBUTE, BLEND, LEAF, MEAN, SQUARES
from pithead.mining.classification.trees.structure import Tree


@dataclass(frozen=True)
class Wording:
    tree: Tree
    answers: Floats
    """Each node's class shares, or its mean."""
    attributes: list[Attribute]
    target: Target
    preparation: Preparation

    @cached_property
    def labels(self) -> list[str]:
        """Each node's class, or its mean with digits enough to tell it from the others."""
        if not self.tree.regression:
            return [self.target.classes[label] for label in self.target.decide(self.answers)]
        means = self.tree.totals[:, MEAN]
        digits = 4 + int(math.log10(max(1, abs(means[0]) / (self.deviations[0] or math.inf))))
        return [Measure("").show(mean, digits) for mean in means.tolist()]

    @cached_property
    def right(self) -> Floats:
        """The rows at each node that are of its class."""
        return self.tree.totals[np.arange(len(self.tree)), self.target.decide(self.answers)]

    @cached_property
    def deviations(self) -> Floats:
        """Of the numbers at each node."""
        return np.sqrt(self.tree.totals[:, SQUARES] / self.tree.sizes)

    def deviation(self, node: int) -> str:
        return Measure("").show(float(self.deviations[node]), 2)

    @cached_property
    def sizes(self) -> list[float]:
        return list(self.tree.sizes.tolist())

    def attribute(self, node: int) -> Attribute:
        return self.attributes[int(self.tree.nodes[node, ATTRIBUTE])]

    def branches(self, node: int) -> dict[int, int]:
        """For each child, a bit for each code that leads to it. Gaps are named only where training had some."""
        index, cut, first, count, otherwise, start, end, _ = self.tree.nodes[node].tolist()
        if index == LEAF:
            return {}
        attribute = self.attributes[index]
        allowed = [(2 << cut) - 2, (1 << attribute.width) - (2 << cut)] if attribute.ordered else [0] * count
        for code, branch in self.tree.listed[start:end].tolist():
            allowed[branch] |= 1 << code
        if otherwise != BLEND and attribute.column in self._with_gaps:
            allowed[otherwise] |= 1
        return dict(enumerate(allowed, first))

    def outline(self, node: int = 0, depth: int = 0) -> Iterator[str]:
        """A line for each branch, as C4.5 prints them, with each leaf's rows, and its errors or deviation."""
        if len(self.tree) == 1:
            yield f"every row{self._verdict(0)}"
        for child, allowed in self.branches(node).items():
            verdict = self._verdict(child) if self.tree.nodes[child, ATTRIBUTE] == LEAF else ""
            yield "|   " * depth + self.attribute(node).condition(allowed) + verdict
            yield from self.outline(child, depth + 1)

    def rules(self) -> Iterator[tuple[int, list[str]]]:
        """Each leaf with its conditions. Tests of the same attribute are joined into one."""
        stack: list[tuple[int, dict[int, tuple[int, str]]]] = [(0, {})]
        while stack:
            node, path = stack.pop()
            if (index := int(self.tree.nodes[node, ATTRIBUTE])) == LEAF:
                yield node, [condition for _, condition in path.values()]
            for child, allowed in reversed(self.branches(node).items()):
                allowed &= path.get(index, (-1,))[0]
                stack.append((child, path | {index: (allowed, self.attributes[index].condition(allowed))}))

    @cached_property
    def _with_gaps(self) -> set[str]:
        numbers = {name for name, moments in self.preparation.statistics.items() if moments.gaps}
        return numbers | {encoder.name for encoder in self.preparation.encoders if getattr(encoder, "gap_count", 0)}

    def _verdict(self, node: int) -> str:
        if self.tree.regression:
            return f": {self.labels[node]} ± {self.deviation(node)} ({self.sizes[node]:.0f})"
        errors = round(self.sizes[node] - self.right[node], 1)
        return f": {self.labels[node]} ({round(self.sizes[node], 1):.10g}{f'/{errors:.10g}' if errors else ''})"
