"""Pieces of Plotly charts that several families draw."""

from typing import Any

GUIDE: dict[str, Any] = {
    "type": "scatter",
    "mode": "lines",
    "line": {"dash": "dot", "color": "#94a3b8", "width": 1},
    "hoverinfo": "skip",
    "showlegend": False,
}
"""A dotted line to compare with, such as chance."""

_MOST_POINTS = 1000


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **settings}


def figure(value: float) -> str:
    """An amount to about three digits, for people."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def line(name: str, first: int, values: list[float]) -> dict[str, Any]:
    """Values by step, counted from `first`. A long run is thinned, but keeps its end."""
    shown = sorted({*range(0, len(values), 1 + len(values) // _MOST_POINTS), len(values) - 1})
    mode = "lines+markers" if len(values) <= 60 else "lines"
    return {
        "type": "scatter",
        "mode": mode,
        "name": name,
        "x": [first + n for n in shown],
        "y": [values[n] for n in shown],
    }
