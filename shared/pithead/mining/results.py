"""How an algorithm describes its result. The dashboard, the report and the API draw it from this alone."""

from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import Any, Literal

import pyarrow as pa

from pithead.engine.codec import record
from pithead.engine.workspace import Part, Workspace

OVERVIEW = "Overview"
SEGMENT_NAMES = "segment_names"
"""In a summary, suggested names by cluster number. They stand until a user gives others."""


@record
class Link:
    """Leads from a table's row to one of the algorithm's lookups."""

    label: str
    lookup: str
    arguments: dict[str, str]
    """For each of the lookup's parameters, the column that fills it."""


@record
class Table:
    """A table of any size: stored, paged on the server, and offered for download."""

    title: str
    parts: tuple[Part, ...]
    """At least one, all with the same schema. Their order and their rows' order are the table's."""
    description: str = ""
    order: tuple[str, ...] = ()
    """How the page first sorts it, such as `("-lift", "count")`."""
    prefer: dict[str, bool] = field(default_factory=dict)
    """Values of boolean columns that mark the useful rows. The page hides the rest until asked."""
    percents: tuple[str, ...] = ()
    """Columns of shares, shown as percentages."""
    sentence: str = ""
    """A row in words, with `{column}` in place of values. It holds no user's text."""
    links: tuple[Link, ...] = ()
    labels_rows: tuple[str, ...] = ()
    """Columns that can be added to the dataset by this table's `row` column, to make a new dataset."""

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


@record
class Text:
    text: str
    title: str = ""
    tone: Literal["plain", "good", "warning"] = "plain"
    preformatted: bool = False
    tab: str = OVERVIEW


@record
class Fact:
    label: str
    value: str
    detail: str = ""


@record
class Facts:
    """A row of headline figures, already formatted."""

    facts: tuple[Fact, ...]
    tab: str = OVERVIEW


@record
class Chart:
    """Plotly traces and layout, with at most 5,000 points and no WebGL.

    The page escapes every string, turns line feeds into line breaks, and sets fonts and default colors.
    Only `hovertemplate` and `texttemplate` may hold markup, and so never a user's text. A trace with
    `meta={"segment": n}` takes that segment's color and the name its user gave it.
    """

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    caption: str = ""
    wide: bool = False
    tab: str = OVERVIEW


@record
class Subset:
    """Some rows of one of the result's tables, which its page can page through and download."""

    table: str
    rows: int
    having: dict[str, list[str]]
    """By column, the items that a row has."""
    lacking: dict[str, list[str]] = field(default_factory=dict)
    """By column, items of which a row lacks at least one."""
    order: tuple[str, ...] = ()


@record
class Grid:
    """A few dozen rows, shown whole. In a column named `cluster`, numbers appear as named, colored segments."""

    title: str
    table: pa.Table
    caption: str = ""
    percents: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    tab: str = OVERVIEW
    whole: Subset | None = None
    """The rows of which these are the first."""


Section = Text | Facts | Chart | Grid


def segment_name(number: int) -> str:
    """What a segment is called until its user names it."""
    return f"Cluster {number}" if number >= 0 else "Noise"


def stored_table(space: Workspace, title: str, table: pa.Table, **presentation: Any) -> Table:
    """Stores a table small enough for one process. Steps write larger ones in parts."""
    return Table(title, (space.write_part(table),), **presentation)


def beside(own: Iterable[str], users: Sequence[str]) -> list[str]:
    """Names for a user's columns beside a table's own: one that clashes gets the suffix `_input`."""
    # Compared without case, as spreadsheets and SQL do.
    reserved = {name.lower() for name in own}
    taken = reserved | {name.lower() for name in users}
    renamed = []
    for name in users:
        if name.lower() in reserved:
            while name.lower() in taken:
                name += "_input"
            taken.add(name.lower())
        renamed.append(name)
    return renamed
