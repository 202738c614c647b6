"""A result as one HTML file, with its styles and charts inside, to send and to open offline."""

from pathlib import Path

from flask import current_app, render_template
from markupsafe import Markup

from pithead.catalog.tables import Job
from pithead.errors import NotFoundError
from pithead.mining.results import Chart
from pithead.service import browsing, paging, results
from pithead_web import forms
from pithead_web.context import site
from pithead_web.presenter import Presenter, by_tab, leading_columns

REPORT = "report.html"
_ROWS = 25


def render_report(job: Job) -> str:
    if job.makes_dataset:
        raise NotFoundError("This job made a dataset, so it has no report.")
    result, method, view = results.findings(site(), job), results.method_of(job), Presenter.of(job)
    # The start of a long table in no order says nothing, and may name people. But scoring has nothing else to show.
    pages = [
        (table, browsing.browser(site(), job, name).page(paging.View(per_page=_ROWS)))
        for name, table in site().result(job).tables.items()
        if table.order or table.sentence or table.rows <= _ROWS or job.kind == "score"
        if table.rows and not table.labels_rows
    ]
    has_charts = any(isinstance(section, Chart) for section in result.sections)
    return render_template(
        "report.html",
        job=job,
        method=method,
        result=result,
        tabs=by_tab(result.sections),
        pages=pages,
        leading_columns=leading_columns,
        settings=forms.settings_in_words(method.params, job.params) if method else [],
        view=Presenter(None, view.segment_names, view.users_columns),
        styles=[_inline("css/bootstrap.min.css", "bootstrap")]
        + [_inline(f"css/{sheet}.css") for sheet in ("theme", "layout", "results")],
        scripts=[_inline("js/scrolling.js")]
        + ([_inline("plotly.min.js", "plotly"), _inline("js/charts.js")] if has_charts else []),
    )


def _inline(filename: str, blueprint: str | None = None) -> Markup:
    owner = current_app.blueprints[blueprint] if blueprint else current_app
    return Markup(Path(owner.static_folder or "", filename).read_text("utf-8").replace("</script", r"<\/script"))
