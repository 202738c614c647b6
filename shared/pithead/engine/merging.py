"""The tree in which a fold's results are merged, and how a merge is named to a worker."""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from pithead.engine import codec, names

Merge = Callable[[Any, Any], Any]
Function = TypeVar("Function", bound=Callable[..., Any])

FAN_IN = 4
"""Two would send twice as many merged values, and eight would make each level wait longer."""

_LIBRARY_MERGES: dict[str, Merge] = {
    "add": operator.add,
    "max": max,
    "min": min,
    "numpy.add": np.add,
    "numpy.maximum": np.maximum,
    "numpy.minimum": np.minimum,
}


def merge_step(function: Function) -> Function:
    """Marks a fold's merge as one that workers may run. A record's methods need no mark."""
    names.register(function)
    return function


class MergeTree:
    """Nodes are numbered: first the items, then each level above them. The shape depends on their count alone."""

    def __init__(self, items: int) -> None:
        self.children: dict[int, list[int]] = {}
        self.values: dict[int, Any] = {}
        """Of the nodes that are finished, and whose parents are not."""
        self._parents: dict[int, int] = {}
        level = list(range(items))
        while len(level) > 1:
            groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
            level = [self._join(group, items) for group in groups]
        [self.root] = level

    def finish(self, node: int, value: Any) -> int | None:
        """Keeps a node's value in place of its children's. Returns its parent, if that can now be merged."""
        for child in self.children.get(node, ()):
            self.values.pop(child, None)
        self.values[node] = value
        parent = self._parents.get(node)
        return parent if parent is not None and all(child in self.values for child in self.children[parent]) else None

    def inputs(self, node: int) -> list[Any]:
        return [self.values[child] for child in self.children[node]]

    def leaves(self, node: int) -> list[int]:
        children = self.children.get(node)
        return [leaf for child in children for leaf in self.leaves(child)] if children else [node]

    def _join(self, group: list[int], items: int) -> int:
        if len(group) == 1:
            return group[0]
        parent = items + len(self.children)
        self.children[parent] = group
        self._parents |= dict.fromkeys(group, parent)
        return parent


def merge_in_tree(merge: Merge, results: Iterable[Any], count: int) -> Any:
    tree = MergeTree(count)
    for number, result in enumerate(results):
        node = tree.finish(number, result)
        while node is not None:
            node = tree.finish(node, reduce(merge, tree.inputs(node)))
    return tree.values[tree.root]


def encode_merge(merge: Merge) -> bytes | None:
    """None if a worker could not find it, as with a closure."""
    function, args, kwargs = (merge.func, merge.args, merge.keywords) if isinstance(merge, partial) else (merge, (), {})
    name = next((name for name, known in _LIBRARY_MERGES.items() if known is function), None)
    try:
        name = name or names.name_of(function)
        return codec.encode([name, args, kwargs]) if _find(name) is function else None
    except (AttributeError, ImportError, KeyError, TypeError):
        return None


def decode_merge(packed: bytes) -> Merge:
    name, args, kwargs = codec.decode(packed)
    return partial(_find(name), *args, **kwargs)


def _find(name: str) -> Any:
    if name in _LIBRARY_MERGES:
        return _LIBRARY_MERGES[name]
    if "." in name.partition(":")[2]:
        record, _, method = name.rpartition(".")
        return getattr(names.find(record), method)
    return names.find(name)
