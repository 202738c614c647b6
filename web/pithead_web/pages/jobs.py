"""The list of jobs, and what can be done to one or to several."""

from functools import partial
from typing import Any, get_args

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from pithead.catalog.tables import Status
from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.service import jobs, monitoring
from pithead.service.jobs import BulkAction, JobFilter
from pithead_web.context import site, user
from pithead_web.pages.navigation import back, go, page_asked_for
from pithead_web.pages.new_job import methods_for, priority_in
from pithead_web.wording import counted

routes = Blueprint("jobs", __name__, url_prefix="/jobs")

_FILTERS = ("status", "algorithm", "dataset", "schedule", "user", "search")
_DONE = {"cancel": "Cancelled", "retry": "Queued again", "delete": "Deleted", "prioritize": "Changed the priority of"}


@routes.get("")
def index() -> str:
    wanted: dict[str, Any] = {name: request.args[name] for name in _FILTERS if request.args.get(name)}
    page = page_asked_for(partial(jobs.listed, site(), validate(JobFilter, wanted), per_page=25))
    return render_template(
        "jobs/index.html",
        page=page,
        wanted=wanted,
        reasons=monitoring.waiting_reasons(site(), page.items),
        statuses=get_args(Status),
        methods=methods_for(None),
    )


@routes.post("/<any(cancel, retry, delete, prioritize):action>")
def act_on_several(action: BulkAction) -> ResponseReturnValue:
    if not (ids := request.form.getlist("job")):
        raise InputError("Select at least one job.")
    refusals = list(jobs.act_on_several(site(), user().name, action, ids, priority_in("priority")).values())
    if refusals:
        reasons = " ".join(list(dict.fromkeys(refusals))[:3])
        flash(f"{counted(len(refusals), 'jobs')} stayed as before. {reasons}", "warning")
    done = len(set(ids)) - len(refusals)
    return back(f"{_DONE[action]} {counted(done, 'jobs')}." if done else None)


@routes.post("/<id>/cancel")
def cancel(id: str) -> ResponseReturnValue:
    jobs.cancel(site(), user().name, id)
    return back()


@routes.post("/<id>/retry")
def retry(id: str) -> ResponseReturnValue:
    return go("results.show", id=jobs.retry(site(), user().name, id).id)


@routes.post("/<id>/delete")
def delete(id: str) -> ResponseReturnValue:
    name = jobs.get(site(), id).name
    jobs.delete(site(), id)
    return go("jobs.index", f'Deleted "{name}".')


@routes.post("/<id>/edit")
def edit(id: str) -> ResponseReturnValue:
    priority = priority_in("priority") if "priority" in request.form else None
    jobs.update(site(), id, request.form.get("name"), priority)
    return back()
