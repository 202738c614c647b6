"""Draws a tree from left to right, with one line for each leaf, so that long conditions stay legible."""

import heapq
from typing import Any

from pithead.mining.classification.predictor import MODEL_TAB
from pithead.mining.classification.trees.wording import Wording
from pithead.mining.results import Chart

_MOST_LINES = 28
_MOST_LEVELS = 5
_MOST_CLASSES = 10
_LINE_PIXELS = 44
_LINE_CHARACTERS = 128


def draw(tree: Wording) -> Chart:
    shown = _largest_branches(tree)
    places: dict[int, tuple[int, float]] = {}
    ends: list[int] = []

    def place(node: int, depth: int) -> float:
        below = [place(child, depth + 1) for child in shown.get(node, ())]
        if not below:
            ends.append(node)
        places[node] = (depth, (below[0] + below[-1]) / 2 if below else len(ends) - 1)
        return places[node][1]

    place(0, 0)
    levels = max(depth for depth, _ in places.values())
    room = int(_LINE_CHARACTERS / (levels + 0.8))
    conditions, lines, notes = {0: "Every row"}, list[tuple[Any, Any]](), []
    for node, children in shown.items():
        x, y = places[node]
        branches = tree.branches(node)
        for child in children:
            conditions[child], height = tree.attribute(node).condition(branches[child]), places[child][1]
            lines += [(x, y), (x, height), (x + 1, height), (None, None)]
            if len(conditions[child]) <= room:
                notes.append(_note(x, height, conditions[child], yanchor="bottom", xshift=8))
            else:
                name = tree.attribute(node).column
                for part, anchor in ((name, "bottom"), (conditions[child][len(name) + 1 :], "top")):
                    notes.append(_note(x, height, _shortened(part, room), yanchor=anchor, xshift=8))
    for node in ends:
        more = " …" if tree.branches(node) else ""
        rows = _rows(tree, node)
        detail = f"({rows} rows)" if tree.tree.regression else f"{_purity(tree, node):.0%} of {rows}"
        text = f"{_shortened(tree.labels[node], 20)}  {detail}{more}"
        notes.append(_note(*places[node], text, xshift=12))

    skeleton = {"x": [x for x, _ in lines], "y": [y for _, y in lines], "line": {"color": "#94a3b8", "width": 1}}
    traces = [_markers(tree, tree.target.name, list(places), places, conditions)] if tree.tree.regression else []
    for label in tree.target.classes:
        if nodes := [node for node in places if tree.labels[node] == label]:
            traces.append(_markers(tree, label, nodes, places, conditions))
    traces.append(
        {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False, "zorder": -1, **skeleton}
    )
    layout = {
        "annotations": notes,
        "height": 110 + _LINE_PIXELS * max(3, len(ends)),
        "xaxis": {"visible": False, "range": [-0.03 * (levels + 1), levels * 1.16 + 0.2], "fixedrange": True},
        "yaxis": {"visible": False, "range": [len(ends) - 0.4, -0.9], "fixedrange": True},
        "showlegend": not tree.tree.regression and len(traces) <= _MOST_CLASSES + 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    }
    caption = "Read from the left. A dot's color is the class given to its rows, and its size their number."
    if tree.tree.regression:
        caption = f'Read from the left. Each branch ends in its rows\' mean of "{tree.target.name}". Darker is higher.'
    if len(places) < len(tree.tree):
        caption += f" These are {len(places)} of {len(tree.tree):,} nodes; … marks where the tree goes on."
    return Chart("The tree", traces, layout, caption, wide=True, tab=MODEL_TAB)


def _largest_branches(tree: Wording) -> dict[int, list[int]]:
    """The children to draw, by parent: the nodes with the most rows are opened first, while there is room."""
    shown, lines, waiting = {}, 1, [(0.0, 0, 0)]
    while waiting:
        _, node, depth = heapq.heappop(waiting)
        children = list(tree.branches(node))
        if node == 0:
            children = sorted(sorted(children, key=lambda child: -tree.sizes[child])[:_MOST_LINES])
        worth_it = len(tree.tree) < 2 * _MOST_LINES or tree.sizes[node] >= tree.sizes[0] / 100
        if children and worth_it and depth < _MOST_LEVELS and lines + len(children) - 1 <= _MOST_LINES:
            shown[node], lines = children, lines + len(children) - 1
            for child in children:
                heapq.heappush(waiting, (-tree.sizes[child], child, depth + 1))
    return shown


def _markers(
    tree: Wording, label: str, nodes: list[int], places: dict[int, tuple[int, float]], conditions: dict[int, str]
) -> dict[str, Any]:
    if tree.tree.regression:
        details = [f"mean {tree.labels[node]} ± {tree.deviation(node)}" for node in nodes]
        colors = {"color": tree.answers[nodes, 0].tolist(), "colorscale": [[0, "#bfdbfe"], [1, "#1e3a8a"]]}
    else:
        details, colors = [f"{_purity(tree, node):.1%} {label}" for node in nodes], {}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": label,
        "x": [places[node][0] for node in nodes],
        "y": [places[node][1] for node in nodes],
        "text": [
            f"{_shortened(conditions[node], 160)}\n{_rows(tree, node)} rows, {detail}"
            for node, detail in zip(nodes, details, strict=True)
        ],
        "hovertemplate": "%{text}<extra></extra>",
        "marker": {
            "size": [round(7 + 13 * (tree.sizes[node] / tree.sizes[0]) ** 0.5, 1) for node in nodes],
            "opacity": 1,
            **colors,
        },
    }


def _purity(tree: Wording, node: int) -> float:
    return float(tree.right[node] / tree.sizes[node])


def _rows(tree: Wording, node: int) -> str:
    """Rows with gaps arrive in fractions, so a leaf may hold less than one."""
    size = tree.sizes[node]
    return f"{size:,.0f}" if size >= 10 else f"{size:.2g}"


def _note(x: float, y: float, text: str, **placing: Any) -> dict[str, Any]:
    return {"x": x, "y": y, "text": text, "showarrow": False, "xanchor": "left", "font": {"size": 12}, **placing}


def _shortened(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 1] + "…"
