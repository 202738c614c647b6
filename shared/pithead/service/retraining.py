"""Starts schedules' runs. `runs` turns their results into model versions."""

import logging
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from pithead.catalog import inputs, states
from pithead.catalog.tables import ACTIVE, DataSource, Job, ModelVersion, Schedule, ScheduleRun, now
from pithead.errors import ConflictError, InputError, PitheadError
from pithead.service import datasets, models, retention, runs, timetable
from pithead.service.kinds.fit import Fit, Window, plan_fit
from pithead.service.kinds.read import queue_fetch
from pithead.service.listing import found
from pithead.service.site import Site

logger = logging.getLogger(__name__)


def run_now(site: Site, user: str, schedule_id: str) -> Job:
    with site.catalog.writing() as session:
        schedule = found(session, Schedule, schedule_id, "schedule")
        if _is_running(session, schedule):
            raise ConflictError("The schedule's previous run has not ended. Wait for it, or cancel it.")
        job = _start(site, session, user, schedule, ScheduleRun(schedule_id=schedule.id))
    site.broker.call_coordinator()
    return job


def start_due_runs(site: Site, moment: datetime | None = None) -> None:
    """However many due times have passed, a schedule runs once, and then waits for the next one to come."""
    moment = moment or now()
    due = select(Schedule).where(Schedule.paused.is_(False), Schedule.next_due_at <= moment)
    with site.catalog.reading() as session:
        names = [schedule.name for schedule in session.scalars(due)]
    for name in names:
        try:
            with site.catalog.writing() as session:
                if schedule := session.scalar(due.where(Schedule.name == name)):
                    _start_timed_run(site, session, schedule, moment)
        except Exception:
            # It stays due, and must not keep the others from running.
            logger.exception("A run could not start, and will be tried again.", extra={"schedule": name})
        site.broker.call_coordinator()


def start_model(session: Session, schedule: Schedule, job: Job) -> None:
    """Makes the job that a schedule repeats version 1 of its model, so that the first run has something to beat."""
    taken = states.run_of(session, job) if job.active else session.scalar(select(ModelVersion).filter_by(job_id=job.id))
    if taken:
        # A job belongs to one model, so it is fitted once more.
        if not job.dataset_id:
            raise InputError("job: it belongs to another model, and its data is deleted. Schedule a newer job.", "job")
        spec, reads = Fit.of(job).repeated(inputs.of(session, job))
        fields = {name: getattr(job, name) for name in ("algorithm", "params", "queue")}
        job = spec.enqueue(session, reads, name=schedule.name, submitted_by=schedule.created_by, **fields)
    if job.active:
        # As its first run, which no other starts beside.
        job.schedule_id = schedule.id
        session.add(ScheduleRun(schedule_id=schedule.id, job_id=job.id))
    elif job.has_model:
        models.add_version(session, schedule.name, job, ())


def _start_timed_run(site: Site, session: Session, schedule: Schedule, moment: datetime) -> None:
    due_at = schedule.next_due_at
    [schedule.next_due_at] = timetable.next_runs(schedule.cron, schedule.timezone, moment, 1)
    if session.scalar(select(ScheduleRun).where(ScheduleRun.schedule_id == schedule.id, ScheduleRun.due_at == due_at)):
        return
    run = ScheduleRun(schedule_id=schedule.id, due_at=due_at)
    if _is_running(session, schedule):
        run.outcome, run.note = "skipped", "The previous run had not ended."
    else:
        try:
            _start(site, session, schedule.created_by, schedule, run)
        except PitheadError as refusal:
            run.outcome, run.note, run.notice_due = "failed", str(refusal), True
            logger.warning("A run could not start: %s", refusal, extra={"schedule": schedule.name})
    session.add(run)
    retention.prune_runs(session, schedule)


def _start(site: Site, session: Session, user: str, schedule: Schedule, run: ScheduleRun) -> Job:
    dataset = schedule.dataset_name
    if source := session.get(DataSource, dataset):
        dataset = queue_fetch(session, user, source).id
    plan = plan_fit(site, session, schedule.algorithm, dataset, schedule.params)
    names = [dataset, *(schedule.params[parameter] for parameter in plan.others)]
    for failed in datasets.unreadable(session, names).values():
        problem = f'Version {failed.version} of "{failed.name}" could not be read'
        if run.due_at:
            raise InputError(f"{problem}. {failed.error} Correct it, replace it or delete it.")
        run.note = f"{problem}, so the run uses the last good one."
    previous, column, days = runs.current_job(session, schedule), schedule.window_column, schedule.window_days
    window = Window(column=column, days=days) if column and days else None
    spec = Fit(model=schedule.name, window=window, unused_segment=_unused_segment(session, schedule))
    reads = {**plan.reads, **({models.PREVIOUS: previous} if previous else {})}
    fields = {name: getattr(schedule, name) for name in ("name", "algorithm", "priority")}
    job = spec.enqueue(session, reads, params=plan.params, schedule_id=schedule.id, submitted_by=user, **fields)
    run.job_id = job.id
    session.add(run)
    spec.on_dataset_ready(session, job)
    return job


def _unused_segment(session: Session, schedule: Schedule) -> int:
    """Each run passes it on to the next, whichever version is current."""
    versions = select(Job).join(ModelVersion).where(ModelVersion.model == schedule.name)
    newest = session.scalar(versions.order_by(ModelVersion.version.desc()).limit(1))
    return Fit.of(newest).unused_segment if newest else 0


def _is_running(session: Session, schedule: Schedule) -> bool:
    return bool(session.scalar(select(Job.id).where(Job.schedule_id == schedule.id, Job.status.in_(ACTIVE)).limit(1)))
