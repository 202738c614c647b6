"""A view of a table as an address has it, for the table's page and for downloads."""

from typing import Any

from flask import request, url_for

from pithead.data.export import Format
from pithead.mining.results import Subset
from pithead.service.paging import View

_FILTER, _WITHOUT = "where.", "without."


def asked_view(everything: bool, page: int = 1) -> View:
    def by_column(prefix: str) -> dict[str, list[str]]:
        given = {key.removeprefix(prefix): texts for key, texts in request.args.lists() if key.startswith(prefix)}
        return {name: typed for name, texts in given.items() if (typed := [text for text in texts if text.strip()])}

    order, search = request.args.getlist("sort"), request.args.get("search", "")
    return View(order, search, by_column(_FILTER), by_column(_WITHOUT), everything, page)


def table_address(job_id: str, name: str, view: View, format: Format | None = None, useful: bool = False) -> str:
    """The page with this view, or its download. `useful` has a download hide what the page hides."""
    query: dict[str, Any] = {"sort": view.order, "search": view.search or None, "useful": 1 if useful else None}
    query |= {_FILTER + column: texts for column, texts in view.filters.items()}
    query |= {_WITHOUT + column: texts for column, texts in view.without.items()}
    endpoint = "results.download_table" if format else "results.table"
    return url_for(endpoint, id=job_id, name=name, format=format, **query)


def view_of(subset: Subset) -> View:
    return View(subset.order, filters=subset.having, without=subset.lacking)
