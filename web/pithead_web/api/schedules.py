"""Schedules."""

from datetime import datetime
from typing import Any

from apiflask import APIBlueprint
from pydantic import ConfigDict, Field

from pithead.catalog import tables
from pithead.service import jobs, retraining, schedules, timetable
from pithead.service.schedules import ScheduleSettings
from pithead_web.api.jobs import Job, answer
from pithead_web.api.shapes import Answer, Paged, Paging, Request, page_of
from pithead_web.context import site, user

routes = APIBlueprint("api_schedules", __name__, tag="Schedules")


class NewSchedule(ScheduleSettings):
    job: str | None = Field(
        default=None,
        description="A job of this algorithm: the new model's first version, or a version of the model to continue.",
    )


class ScheduleChanges(Request):
    """Any of a schedule's fields but its name."""

    model_config = ConfigDict(extra="allow")


class TimetableQuery(Request):
    cron: str
    timezone: str = "UTC"
    after: datetime = Field(default_factory=tables.now)


class Timetable(Answer):
    in_words: str
    next_runs: list[str]


class Run(Answer):
    due_at: datetime | None
    created_at: datetime
    job_id: str | None
    outcome: str
    note: str


class Schedule(ScheduleSettings):
    id: str
    in_words: str
    next_runs: list[str]
    runs: list[Run]
    created_by: str


class Schedules(Paged):
    items: list[Schedule]


def _timetable(cron: str, timezone: str, after: datetime) -> dict[str, Any]:
    runs = [run.isoformat() for run in timetable.next_runs(cron, timezone, after)]
    return {"next_runs": runs, "in_words": timetable.in_words(cron)}


def _described(schedule: tables.Schedule) -> dict[str, Any]:
    runs = [Run.model_validate(run) for run in schedules.recent_runs(site(), schedule.id)]
    own = {"id": schedule.id, "runs": runs, "created_by": schedule.created_by}
    return schedules.settings_of(schedule) | _timetable(schedule.cron, schedule.timezone, tables.now()) | own


@routes.post("/schedules")
@routes.input(NewSchedule)
@routes.output(Schedule, 201)
def create_schedule(json_data: NewSchedule) -> Any:
    """Schedule retraining"""
    first = jobs.get(site(), json_data.job) if json_data.job else None
    return _described(schedules.create(site(), user().name, json_data.model_dump(exclude={"job"}), first))


@routes.get("/schedules")
@routes.input(Paging, location="query")
@routes.output(Schedules)
def list_schedules(query_data: Paging) -> Any:
    """List schedules"""
    page = schedules.listed(site(), query_data.page, query_data.per_page)
    return page_of(page, [_described(schedule) for schedule in page.items])


@routes.get("/schedules/preview")
@routes.input(TimetableQuery, location="query")
@routes.output(Timetable)
def preview_schedule(query_data: TimetableQuery) -> Any:
    """Put a cron expression in words, and list its next runs"""
    return _timetable(query_data.cron, query_data.timezone, query_data.after)


@routes.get("/schedules/<id>")
@routes.output(Schedule)
def get_schedule(id: str) -> Any:
    """Get a schedule, with its recent runs"""
    return _described(schedules.get(site(), id))


@routes.patch("/schedules/<id>")
@routes.input(ScheduleChanges)
@routes.output(Schedule)
def change_schedule(id: str, json_data: ScheduleChanges) -> Any:
    """Edit, pause or resume a schedule"""
    return _described(schedules.update(site(), id, dict(json_data)))


@routes.post("/schedules/<id>/run")
@routes.output(Job, 202)
def run_now(id: str) -> Any:
    """Run a schedule now"""
    return answer(retraining.run_now(site(), user().name, id))


@routes.delete("/schedules/<id>")
@routes.output({}, 204)
def delete_schedule(id: str) -> str:
    """Delete a schedule; its model and jobs stay"""
    schedules.delete(site(), id)
    return ""
