"""A schedule's run of a fit: skipped if it would only repeat the last one, and otherwise a version of the model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from pithead.catalog import states
from pithead.catalog.tables import DatasetVersion, Job, ModelVersion, NamedModel, Schedule, ScheduleRun
from pithead.engine.codec import fingerprint
from pithead.service import datasets, models
from pithead.service.listing import found


def skip_if_unchanged(
    session: Session, job: Job, others: Mapping[str, DatasetVersion], window: dict[str, Any] | None
) -> None:
    """For a queued job, whose `others` are its second datasets. A run started by hand is never skipped."""
    run, version = states.run_of(session, job), datasets.find(session, job.dataset_id or "")
    if run is None or any(dataset.status == "reading" for dataset in (version, *others.values())):
        return
    digests = {name: other.digest for name, other in others.items()}
    settings = {name: value for name, value in job.params.items() if name not in others}
    trained_on = [version.digest, digests, job.algorithm, settings, window]
    run.digest = fingerprint(json.dumps(trained_on, sort_keys=True).encode())
    finished = select(ScheduleRun.digest).where(
        ScheduleRun.schedule_id == run.schedule_id, ScheduleRun.outcome.in_(("promoted", "held", "succeeded"))
    )
    if run.due_at and run.digest == session.scalar(finished.order_by(ScheduleRun.id.desc()).limit(1)):
        run.outcome, run.job_id = "skipped", None
        run.note = f"The data has not changed since the last run (version {version.version})."
        states.end_waiting(session, job, "cancelled", f"was skipped. {run.note}")
        session.flush()
        session.delete(job)


def record_run(session: Session, job: Job, previous: Job | None, objections: Sequence[str]) -> None:
    """Called as a fit succeeds, in the same transaction."""
    run = states.run_of(session, job)
    if run is None:
        return
    run.outcome = "succeeded"
    if job.has_model:
        schedule = found(session, Schedule, run.schedule_id, "schedule")
        current = current_job(session, schedule)
        if not objections and (current and current.id) != (previous and previous.id):
            objections = ["Another version was made current during this run, so the two have not been compared."]
        version = models.add_version(session, schedule.name, job, objections)
        run.outcome, run.notice_due = ("held", True) if objections else ("promoted", False)
        run.note = " ".join([f"Version {version.version}.", *objections, run.note]).strip()
        states.log(session, job, f"{run.outcome.capitalize()}: {run.note}")
        models.apply_retention(session, schedule.name, schedule.keep_versions)


def current_job(session: Session, schedule: Schedule) -> Job | None:
    current = (NamedModel.name == schedule.name, ModelVersion.version == NamedModel.current)
    return session.scalar(select(Job).join(ModelVersion).join(NamedModel).where(*current))
