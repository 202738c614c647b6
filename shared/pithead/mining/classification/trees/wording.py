"""A finished tree in words: as an outline, and as rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pithead.data.preparation import Preparation
from pithead.engine.arrays import Floats
from pithead.mining.classification.attributes import Attribute
from pithead.mining.classification.trees.layout import ATTRIBUTE, BLEND, LEAF
from pithead.mining.classification.trees.structure import Tree


@dataclass(frozen=True)
class Wording:
    tree: Tree
    shares: Floats
    attributes: list[Attribute]
    classes: tuple[str, ...]
    preparation: Preparation

    @cached_property
    def labels(self) -> list[str]:
        return [self.classes[label] for label in self.shares.argmax(axis=1)]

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
        """A line for each branch, as C4.5 prints them, with each leaf's rows and errors."""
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
        errors = round(self.sizes[node] - self.tree.totals[node, self.shares[node].argmax()], 1)
        return f": {self.labels[node]} ({round(self.sizes[node], 1):.10g}{f'/{errors:.10g}' if errors else ''})"
