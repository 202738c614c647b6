"""Tells a timed run that would only repeat the last one."""

import json

from sqlalchemy import select
from sqlalchemy.orm import Session

from pithead.catalog import states
from pithead.catalog.tables import DatasetVersion, Job, ScheduleRun
from pithead.engine.codec import fingerprint


def skip_if_unchanged(session: Session, job: Job, version: DatasetVersion) -> None:
    """Call once a queued job's dataset is ready. A run started by hand is never skipped."""
    if (run := states.run_of(session, job)) is None:
        return
    others = {name: session.get(DatasetVersion, id) for name, id in job.inputs.get("datasets", {}).items()}
    digests = {name: other and other.digest for name, other in others.items()}
    settings = {name: value for name, value in job.params.items() if name not in others}
    trained_on = [version.digest, digests, job.algorithm, settings, job.inputs.get("window")]
    run.digest = fingerprint(json.dumps(trained_on, sort_keys=True).encode())
    finished = select(ScheduleRun.digest).where(
        ScheduleRun.schedule_id == run.schedule_id, ScheduleRun.outcome.in_(("promoted", "held", "succeeded"))
    )
    if run.due_at and run.digest == session.scalar(finished.order_by(ScheduleRun.id.desc()).limit(1)):
        run.outcome, run.job_id = "skipped", None
        run.note = f"The data has not changed since the last run (version {version.version})."
        session.flush()
        session.delete(job)
