"""The queues and the machines, live."""

from functools import partial

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from pithead.mining.results import Chart
from pithead.service import exports, jobs, monitoring
from pithead.service.jobs import JobFilter
from pithead_web.access import allow
from pithead_web.context import site
from pithead_web.pages.navigation import back, page_asked_for
from pithead_web.presenter import Presenter

routes = Blueprint("queue", __name__, url_prefix="/queue")


@routes.get("")
def show() -> str:
    page = page_asked_for(partial(jobs.listed, site(), JobFilter(active=True), per_page=25))
    machines = sorted(monitoring.machines(site()) or (), key=lambda found: (found[0].role != "worker", found[0].name))
    return render_template(
        "queue.html",
        queues=monitoring.queues(site()),
        page=page,
        reasons=monitoring.waiting_reasons(site(), page.items),
        missing=monitoring.what_is_missing(site()),
        machines=machines,
        job_names={job.id: job.name for job in page.items},
        download=exports.DOWNLOAD,
        elsewhere=monitoring.ELSEWHERE,
        throughput=_throughput(monitoring.throughput(site())),
        view=Presenter(),
    )


@routes.post("/<name>/<any(pause, resume):action>")
@allow("admin")
def pause_or_resume(name: str, action: str) -> ResponseReturnValue:
    monitoring.set_paused(site(), name, action == "pause")
    return back()


def _throughput(intervals: list[monitoring.Interval]) -> Chart:
    minutes_ago = [round((intervals[-1].start - interval.start).total_seconds() / 60) for interval in intervals]
    counts = {
        "Succeeded": ([interval.succeeded for interval in intervals], "#1fa187"),
        "Failed": ([interval.failed for interval in intervals], "#d9485f"),
    }
    traces = [
        {"type": "bar", "name": name, "x": minutes_ago, "y": y, "marker": {"color": color}, "hovertemplate": "%{y:,}"}
        for name, (y, color) in counts.items()
    ]
    tallest = max(interval.succeeded + interval.failed for interval in intervals)
    layout = {
        "barmode": "stack",
        "height": 230,
        "xaxis": {"title": {"text": "Minutes ago"}, "autorange": "reversed", "fixedrange": True},
        "yaxis": {"range": [0, max(5, tallest * 1.05)], "fixedrange": True},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return Chart("Jobs ended in the last hour", traces, layout)
