"""Making and changing schedules. `retraining` runs them."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from pithead.catalog.tables import DatasetVersion, Job, ModelVersion, NamedModel, Priority, Schedule, ScheduleRun, now
from pithead.engine.codec import Schema
from pithead.engine.options import validate
from pithead.errors import InputError
from pithead.mining.execution import datasets_named
from pithead.mining.registry import algorithm_names, find_algorithm
from pithead.service import retraining, timetable
from pithead.service.kinds.fit import Fit, plan_fit
from pithead.service.listing import Page, clean_name, found, paged
from pithead.service.site import Site


class ScheduleSettings(Schema):
    name: str = Field(description="Also the name of the model that its runs add versions to.")
    cron: str = Field(description="Minute, hour, day of month, month and day of week.", examples=["0 3 * * 1"])
    timezone: str = "UTC"
    algorithm: str
    dataset: str = Field(description="A dataset's name. Each run trains on its newest version.")
    params: dict[str, Any] = Field(default_factory=dict)
    priority: Priority = "normal"
    window_column: str | None = Field(default=None, description="A date column, to train on recent rows only.")
    window_days: int | None = Field(
        default=None, ge=1, le=36500, description="How far back from the newest date to go."
    )
    keep_versions: int = Field(
        default=20, ge=1, le=10000, description="The current and pinned versions are kept as well."
    )
    paused: bool = False


def settings_of(schedule: Schedule) -> dict[str, Any]:
    stored = {name: getattr(schedule, name) for name in ScheduleSettings.model_fields if name != "dataset"}
    return stored | {"dataset": schedule.dataset_name}


def create(site: Site, user: str, values: Mapping[str, Any], first: Job | None = None) -> Schedule:
    """The job that it was made from, if given, starts a new model or names the one to continue."""
    fields = _checked(site, validate(ScheduleSettings, values))
    if first and (first.kind, first.algorithm) != (Fit.kind, fields["algorithm"]):
        raise InputError(f'job: it did not run "{fields["algorithm"]}", the schedule\'s algorithm.', "job")
    with site.catalog.writing() as session:
        if session.scalar(select(Schedule).where(Schedule.name == fields["name"])):
            raise InputError(f'name: a schedule "{fields["name"]}" exists. Choose another name.', "name")
        schedule = Schedule(created_by=user, **fields)
        session.add(schedule)
        if session.get(NamedModel, schedule.name):
            _check_continues(session, schedule, first)
        elif first:
            retraining.start_model(session, schedule, found(session, Job, first.id, "job"))
    site.broker.call_coordinator()
    return schedule


def update(site: Site, schedule_id: str, changes: Mapping[str, Any]) -> Schedule:
    before = settings_of(get(site, schedule_id))
    settings = validate(ScheduleSettings, {**before, **changes})
    if settings.name != before["name"]:
        raise InputError("name: it cannot change, since programs call the model by it. Make a new schedule.", "name")
    # Pausing must work even when the data is gone.
    fields = {"paused": True} if changes == {"paused": True} else _checked(site, settings)
    if all(getattr(settings, name) == before[name] for name in ("cron", "timezone", "paused")):
        fields.pop("next_due_at", None)
    with site.catalog.writing() as session:
        schedule = found(session, Schedule, schedule_id, "schedule")
        for name, value in fields.items():
            setattr(schedule, name, value)
    return schedule


def get(site: Site, schedule_id: str) -> Schedule:
    with site.catalog.reading() as session:
        return found(session, Schedule, schedule_id, "schedule")


def named(site: Site, name: str) -> Schedule | None:
    with site.catalog.reading() as session:
        return session.scalar(select(Schedule).where(Schedule.name == name))


def listed(site: Site, page: int = 1, per_page: int = 50) -> Page[Schedule]:
    with site.catalog.reading() as session:
        return paged(session, select(Schedule).order_by(Schedule.name), page, per_page)


def using(site: Site, version: DatasetVersion) -> list[Schedule]:
    """Those that train on the version's dataset, or have it or the version as a second dataset."""
    with site.catalog.reading() as session:
        return [
            schedule
            for schedule in session.scalars(select(Schedule).order_by(Schedule.name))
            if schedule.dataset_name == version.name or {version.name, version.id} & _second_datasets(schedule)
        ]


def recent_runs(site: Site, schedule_id: str, count: int = 20) -> list[ScheduleRun]:
    query = select(ScheduleRun).where(ScheduleRun.schedule_id == schedule_id).order_by(ScheduleRun.id.desc())
    with site.catalog.reading() as session:
        return list(session.scalars(query.limit(count)))


def waiting_jobs(site: Site) -> set[str]:
    """The ids of the runs' jobs that have not started."""
    with site.catalog.reading() as session:
        return set(session.scalars(select(Job.id).where(Job.status == "queued", Job.schedule_id.is_not(None))))


def delete(site: Site, schedule_id: str) -> None:
    """Its model and its jobs stay."""
    with site.catalog.writing() as session:
        session.delete(found(session, Schedule, schedule_id, "schedule"))


def _second_datasets(schedule: Schedule) -> set[str]:
    if schedule.algorithm not in algorithm_names():
        return set()
    return set(datasets_named(validate(find_algorithm(schedule.algorithm).params, schedule.params)).values())


def _check_continues(session: Session, schedule: Schedule, first: Job | None) -> None:
    """A schedule adds to an existing model only if it is made from one of its versions, or repeats one exactly."""
    for job in session.scalars(select(Job).join(ModelVersion).where(ModelVersion.model == schedule.name)):
        repeats = all(getattr(job, name) == getattr(schedule, name) for name in ("algorithm", "dataset_name", "params"))
        if repeats or (first and first.id == job.id):
            return
    advice = "Choose another name or, to retrain that model, schedule the job of one of its versions."
    raise InputError(f'name: a model "{schedule.name}" exists. {advice}', "name")


def _checked(site: Site, settings: ScheduleSettings) -> dict[str, Any]:
    name = clean_name(settings.name, in_urls=True)
    [next_due_at] = timetable.next_runs(settings.cron, settings.timezone, now(), 1)
    with site.catalog.reading() as session:
        plan = plan_fit(site, session, settings.algorithm, settings.dataset, settings.params)
        model = session.get(NamedModel, name)
    if model and model.family != find_algorithm(settings.algorithm).family:
        raise InputError(f'algorithm: the model "{name}" is for {model.family}. Choose another name.', "algorithm")
    if (settings.window_column is None) != (settings.window_days is None):
        raise InputError("window_days: a window needs both a date column and a number of days.", "window_days")
    if settings.window_column and plan.data.status == "ready":
        column = site.dataset(plan.data).column(settings.window_column, "window_column")
        if column.type != "date":
            raise InputError(f'window_column: "{column.name}" does not hold dates.', "window_column")
    derived = {"name": name, "dataset_name": plan.data.name, "params": plan.params, "next_due_at": next_due_at}
    return settings.model_dump(exclude={"dataset"}) | derived
