"""Turns a result's values into what a page shows. Whatever came from a user stays text."""

import html
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa
from flask import url_for
from markupsafe import Markup, escape

from pithead.catalog.tables import Job
from pithead.data.export.cells import is_reason, spell_reasons
from pithead.mining.plain import plain
from pithead.mining.results import Chart, Grid, Link, Section, Table, segment_name
from pithead.service import datasets, results
from pithead.service.paging import is_number
from pithead_web import wording
from pithead_web.context import site

PALETTE = (
    "#2a7fc9", "#ee8a1d", "#1fa187", "#d9485f", "#8a63d2", "#b08968",
    "#e377c2", "#8aa62f", "#22b8cf", "#e0b400", "#5c6bc0", "#a23e8c",
    "#8fc1ee", "#f6b98a", "#7fd6b0", "#a8552a", "#c5b0ee", "#4f7a28",
)  # fmt: skip
NOISE_COLOR = "#9aa3ad"

_MARKUP_KEYS = ("hovertemplate", "texttemplate")
_SEGMENT_COLUMN = re.compile(r"(\w+_)?cluster")
_MOST_ITEMS = 40
_LEADING_COLUMNS = 6


@dataclass(frozen=True)
class Presenter:
    job_id: str | None = None
    """The job whose lookups the links lead to. Without one, there are no links."""
    segment_names: Mapping[int, str] = field(default_factory=dict)
    users_columns: Collection[str] = ()

    @staticmethod
    def of(job: Job) -> "Presenter":
        columns = datasets.get(site(), job.dataset_id).columns if job.dataset_id else []
        return Presenter(job.id, results.current_names(site(), job), {column["name"] for column in columns})

    def heading(self, column: str) -> str:
        is_ours = column not in self.users_columns and re.fullmatch(r"[a-z][a-z0-9_ ]+", column)
        return wording.label(column) if is_ours and not column.endswith(("_input", "_lookup")) else column

    def holds_segments(self, column: str) -> bool:
        return column == "cluster" or (column not in self.users_columns and bool(_SEGMENT_COLUMN.fullmatch(column)))

    def alignment(self, column: pa.Field) -> str:
        """A cell's class."""
        if column.type.num_fields:
            return "items"
        return "num" if is_number(column.type) and not self.holds_segments(column.name) else "words"

    def stacks(self, schema: pa.Schema) -> bool:
        """Whether a phone shows each row as a block. Lists or prose would leave no room beside them."""
        has_prose = "description" in schema.names[:4] and "description" not in self.users_columns
        return len(schema) > 2 and (has_prose or any(map(pa.types.is_list, schema.types[:3])))

    def is_slim(self, grid: Grid) -> bool:
        """Whether it fits half of the page."""
        widths = [max(map(len, map(str, [name, *grid.table[name].to_pylist()]))) for name in grid.table.column_names]
        is_numeric = [is_number(kind) for kind in grid.table.schema.types]
        return sum(12 if numeric else width for width, numeric in zip(widths, is_numeric, strict=True)) <= 56

    def segment_name(self, number: int) -> str:
        return self.segment_names.get(number) or segment_name(number)

    def cell(self, column: str, value: Any, percents: Sequence[str] = ()) -> Markup:
        if value is None:
            return Markup('<span class="gap">{}</span>').format(wording.GAP)
        if type(value) is int and self.holds_segments(column):
            dot = Markup('<span class="segment" style="--color: {}">{}</span>')
            return dot.format(segment_color(value), self.segment_name(value))
        if isinstance(value, datetime):
            return Markup('<span class="text-nowrap">{}</span>').format(self._words(column, value))
        if isinstance(value, list) and value and isinstance(value[0], list):
            return Markup('<span class="then">→</span>').join(self.cell(column, inner) for inner in value[:_MOST_ITEMS])
        if isinstance(value, list | dict):
            items = [self._words(column, {k: v}) for k, v in value.items()] if isinstance(value, dict) else value
            are_reasons = items and isinstance(items[0], dict) and is_reason(items[0])
            chip = Markup('<span class="chip why">{}</span> ' if are_reasons else '<span class="chip">{}</span> ')
            more = f"and {len(items) - _MOST_ITEMS:,} more" if len(items) > _MOST_ITEMS else ""
            return Markup().join(chip.format(self._words(column, item)) for item in items[:_MOST_ITEMS]) + more
        return escape(self._words(column, value, percents))

    def cells(
        self, schema: pa.Schema, rows: Sequence[Mapping[str, Any]], percents: Sequence[str]
    ) -> list[list[Markup | str]]:
        formats = {
            column.name: wording.column_format([row[column.name] for row in rows], column.name in percents)
            for column in schema
            if pa.types.is_floating(column.type)
        }
        # A user's four digits may well be a year.
        for column in schema:
            if column.name in self.users_columns and column.name not in percents and self.alignment(column) == "num":
                values = [row[column.name] or 0 for row in rows]
                if all(abs(value) < 10_000 and value % 1 == 0 for value in values):
                    formats[column.name] = "{:.0f}".format
        # Beside a column of segments' names, a cluster keeps its number. A user's own `segment` has made way.
        users = {name for name in self.users_columns if f"{name}_input" not in schema.names}
        has_names = {"segment", "to_segment"} & {*schema.names} - users
        cell = (replace(self, segment_names={}) if has_names else self).cell
        return [
            [
                formats[name](row[name]) if name in formats and row[name] is not None else cell(name, row[name])
                for name in schema.names
            ]
            for row in rows
        ]

    def sentence(self, template: str, row: Mapping[str, Any], percents: Sequence[str]) -> Markup:
        def filled(found: re.Match[str]) -> str:
            value = row.get(found[1])
            words = escape(self._words(found[1], value, percents))
            return Markup("<b>{}</b>").format(words) if isinstance(value, list | str) else words

        return Markup(re.sub(r"\{(\w+)\}", filled, escape(template)))

    def address(self, link: Link, row: Mapping[str, Any]) -> str:
        query = {name: row[column] for name, column in link.arguments.items()}
        return f"{url_for('results.look_up', id=self.job_id, lookup=link.lookup)}?{urlencode(query, doseq=True)}"

    def figure(self, chart: Chart) -> dict[str, Any]:
        """The chart as Plotly takes it."""
        traces = [self._colored(trace) for trace in plain(chart.traces)]
        figure = {"data": traces, "layout": {"colorway": PALETTE} | plain(chart.layout)}
        return dict(self._escaped(figure))

    def _words(self, column: str, value: Any, percents: Sequence[str] = ()) -> str:
        if isinstance(value, bool) or value is None:
            return wording.setting(value)
        if type(value) is int and self.holds_segments(column):
            return self.segment_name(value)
        if isinstance(value, int | float):
            return wording.percent(value) if column in percents else wording.number(value)
        if isinstance(value, dict) and is_reason(value):
            return str(spell_reasons(pa.array([value], _reason_type(value)))[0])
        if isinstance(value, dict):
            return ", ".join(f"{name}: {self._words(name, inner)}" for name, inner in value.items())
        if isinstance(value, list):
            words = [self._words(column, inner) for inner in value]
            if value and isinstance(value[0], list):
                return ", then ".join(words)
            return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
        return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else self._renamed(str(value))

    def _renamed(self, text: str) -> str:
        found = self.segment_names and re.fullmatch(r"Cluster (\d{1,9})", text)
        return self.segment_name(int(found[1])) if found else text

    def _colored(self, trace: dict[str, Any]) -> dict[str, Any]:
        meta = trace["meta"] if isinstance(trace.get("meta"), dict) else {}
        if "segment" in meta:
            color = {"color": segment_color(meta["segment"])}
            trace |= {"name": self.segment_name(meta["segment"]), "marker": trace.get("marker", {}) | color}
            if self.segment_names and trace.get("x") == [str(meta["segment"])]:
                trace["x"] = [trace["name"]]
            if trace.get("type", "scatter").startswith("scatter"):
                trace["line"] = trace.get("line", {}) | color
        if "segments" in meta and "node" in trace:
            colors = [segment_color(number) for number in meta["segments"]]
            trace["node"]["color"] = colors
            trace["link"].setdefault("color", [f"{colors[source]}55" for source in trace["link"]["source"]])
        return trace

    def _escaped(self, value: Any) -> Any:
        """Plotly reads tags in its labels, and would turn `<a href>` into a link."""
        if isinstance(value, dict):
            return {key: inner if key in _MARKUP_KEYS else self._escaped(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._escaped(inner) for inner in value]
        if isinstance(value, str):
            return html.escape(self._renamed(value), quote=False).replace("\n", "<br>")
        return value


def _reason_type(reason: Mapping[str, Any]) -> pa.DataType:
    return pa.struct({name: pa.float64() if name == "effect" else pa.string() for name in reason})


def segment_color(number: int) -> str:
    return PALETTE[number % len(PALETTE)] if number >= 0 else NOISE_COLOR


def leading_columns(table: Table, schema: pa.Schema, also: Collection[str] = ()) -> pa.Schema:
    """Rows that come with a sentence are for reading, so their later columns wait until they are asked for."""
    if not table.sentence or len(schema) <= _LEADING_COLUMNS + 2:
        return schema
    kept = {*schema.names[:_LEADING_COLUMNS], *table.percents, *also}
    return pa.schema(column for column in schema if column.name in kept)


def by_tab(sections: Sequence[Section]) -> dict[str, list[Section]]:
    tabs: dict[str, list[Section]] = {}
    for section in sections:
        tabs.setdefault(section.tab, []).append(section)
    return tabs
