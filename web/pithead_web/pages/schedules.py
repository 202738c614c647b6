"""Schedules: made from a job, shown in words, and steered."""

from typing import Any

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from pithead.catalog.tables import Schedule, now
from pithead.errors import ConflictError, InputError
from pithead.mining.registry import find_algorithm
from pithead.service import datasets, jobs, models, retraining, schedules, sources, timetable
from pithead_web import forms
from pithead_web.access import allow
from pithead_web.context import site, user
from pithead_web.pages.navigation import back, go, page_asked_for
from pithead_web.pages.new_job import entered_params, parameter_form

routes = Blueprint("schedules", __name__)

# The method's parameters share the form, so the schedule's own fields have a prefix.
_PREFIX = "schedule."
_WEEKLY = "0 3 * * 1"


@routes.get("/schedules")
def index() -> str:
    page = page_asked_for(lambda page: schedules.listed(site(), page, per_page=25))
    runs = {schedule.id: schedules.recent_runs(site(), schedule.id, 8) for schedule in page.items}
    shown = {"page": page, "runs": runs, "waiting": schedules.waiting_jobs(site()), "now": now()}
    return render_template("schedules/index.html", in_words=timetable.in_words, **shown)


@routes.get("/jobs/<id>/schedule")
@allow("analyst")
def new(id: str) -> str:
    job = jobs.get(site(), id)
    if job.kind != "fit":
        raise ConflictError("Only a job that mines a dataset can be scheduled.")
    saved = models.version_made_by(site(), job)
    settings = schedules.ScheduleSettings(
        name=saved.model if saved else job.name.replace("/", " "),
        cron=_WEEKLY,
        algorithm=job.algorithm or "",
        dataset=job.dataset_name,
        params=job.params,
    )
    return _form(settings.model_dump(), None)


@routes.post("/jobs/<id>/schedule")
def create(id: str) -> ResponseReturnValue:
    job = jobs.get(site(), id)
    values = _entered(job.algorithm or "") | {"algorithm": job.algorithm, "dataset": job.dataset_name}
    return go("schedules.show", id=schedules.create(site(), user().name, values, first=job).id)


@routes.get("/schedules/preview")
def preview() -> str:
    try:
        shown = _timetable(request.args.get("cron", ""), request.args.get("timezone", "UTC"))
    except InputError as refusal:
        shown = {"problem": str(refusal).partition(": ")[2]}
    return render_template("schedules/timetable.html", **shown)


@routes.get("/schedules/<id>")
def show(id: str) -> str:
    schedule = schedules.get(site(), id)
    method, model = find_algorithm(schedule.algorithm), models.named(site(), schedule.name)
    return render_template(
        "schedules/show.html",
        schedule=schedule,
        method=method,
        runs=schedules.recent_runs(site(), id),
        waiting=schedules.waiting_jobs(site()),
        overdue=not schedule.paused and schedule.next_due_at <= now(),
        model=model,
        current=model and models.job_of(site(), model.name).id,
        dataset=next(iter(datasets.listed(site(), schedule.dataset_name, per_page=1).items), None),
        source=sources.of(site(), schedule.dataset_name),
        settings=forms.settings_in_words(method.params, schedule.params),
        **_timetable(schedule.cron, schedule.timezone),
    )


@routes.get("/schedules/<id>/edit")
@allow("analyst")
def edit(id: str) -> str:
    schedule = schedules.get(site(), id)
    return _form(schedules.settings_of(schedule), schedule)


@routes.post("/schedules/<id>/edit")
def update(id: str) -> ResponseReturnValue:
    schedules.update(site(), id, _entered(schedules.get(site(), id).algorithm))
    return go("schedules.show", "Saved.", id=id)


@routes.post("/schedules/<id>/<any(pause, resume):action>")
def pause_or_resume(id: str, action: str) -> ResponseReturnValue:
    schedules.update(site(), id, {"paused": action == "pause"})
    return back()


@routes.post("/schedules/<id>/run")
def run_now(id: str) -> ResponseReturnValue:
    retraining.run_now(site(), user().name, id)
    return go("schedules.show", id=id)


@routes.post("/schedules/<id>/delete")
def delete(id: str) -> ResponseReturnValue:
    schedules.delete(site(), id)
    return go("schedules.index", "The schedule is deleted. Its model and its jobs stay.")


def _form(settings: dict[str, Any], schedule: Schedule | None) -> str:
    version = datasets.get(site(), settings["dataset"])
    return render_template(
        "schedules/form.html",
        schedule=schedule,
        settings=settings,
        presets=timetable.PRESETS,
        zones=timetable.time_zones(),
        **parameter_form(version, find_algorithm(settings["algorithm"]), settings["params"]),
    )


def _entered(algorithm: str) -> dict[str, Any]:
    own = {name.removeprefix(_PREFIX): text.strip() for name, text in request.form.items() if name.startswith(_PREFIX)}
    window = {name: own.get(name) or None for name in ("window_column", "window_days")}
    return own | window | {"params": entered_params(algorithm)}


def _timetable(cron: str, timezone: str) -> dict[str, Any]:
    return {
        "next_runs": timetable.next_runs(cron, timezone, now()),
        "words": timetable.in_words(cron),
        "zone": timezone,
    }
