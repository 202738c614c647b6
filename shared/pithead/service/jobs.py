"""Submitting, finding and steering jobs."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import or_, select
from sqlalchemy.orm import Session, defer

from pithead.broker.connection import UNREACHABLE
from pithead.catalog import states
from pithead.catalog.tables import ACTIVE, DatasetVersion, Job, Kind, LogLine, ModelVersion, Priority, Queue, Status
from pithead.data.dataset import Dataset
from pithead.engine.codec import Schema
from pithead.engine.options import validate
from pithead.engine.refusals import check_thoroughly
from pithead.errors import ConflictError, InputError, NotFoundError, PitheadError, check_all
from pithead.mining.execution import TEST_ROWS, check, datasets_named
from pithead.mining.registry import find_algorithm
from pithead.service import datasets, trash
from pithead.service.listing import Page, clean_name, found, paged
from pithead.service.site import Site

LISTED_KINDS: tuple[Kind, ...] = ("fit", "score", "compare")

BulkAction = Literal["cancel", "retry", "delete", "prioritize"]


class JobFilter(Schema):
    status: Status | None = None
    algorithm: str | None = None
    dataset: str | None = Field(default=None, description="An id or a name.")
    schedule: str | None = None
    queue: Queue | None = None
    user: str | None = None
    search: str | None = None
    kind: Kind | None = Field(default=None, description="Without one, the jobs that read files are left out.")
    active: bool = Field(default=False, description="Only queued and running jobs, of every kind, in starting order.")


def submit(
    site: Site,
    user: str,
    algorithm: str,
    dataset: str,
    params: Mapping[str, Any],
    priority: Priority = "normal",
    name: str | None = None,
    preview: bool = False,
) -> Job:
    """Queues a fit. On a dataset that is still being read, it waits; its columns are then checked as it starts."""
    with site.catalog.reading() as session:
        (version, fields), name = check_all(
            partial(plan_fit, site, session, algorithm, dataset, params), lambda: name and clean_name(name)
        )
    if preview and find_algorithm(algorithm).preview is None:
        raise InputError(f'"{algorithm}" has no preview.', "algorithm")
    fields |= {"kind": "preview", "queue": "quick"} if preview else {}
    return _enqueue(site, version.id, **fields | {"name": name or fields["name"]}, priority=priority, submitted_by=user)


def plan_fit(
    site: Site, session: Session, algorithm: str, dataset: str, params: Mapping[str, Any]
) -> tuple[DatasetVersion, dict[str, Any]]:
    """Checks a fit against its datasets, and returns the main one with the job's fields."""
    return check_thoroughly(partial(_plan_fit, site, session, algorithm, dataset), params)


def _plan_fit(
    site: Site, session: Session, algorithm: str, dataset: str, params: Mapping[str, Any]
) -> tuple[DatasetVersion, dict[str, Any]]:
    method = find_algorithm(algorithm)
    valid = validate(method.params, params)
    version = usable_dataset(session, dataset, "dataset")
    others = {
        name: usable_dataset(session, value, name, name == TEST_ROWS) for name, value in datasets_named(valid).items()
    }
    loaded = {name: site.dataset(other) for name, other in others.items() if name != TEST_ROWS}
    if version.status == "ready":
        check(method, site.dataset(version), valid, loaded)
    return version, {
        "kind": "fit",
        "name": f"{method.title} on {version.name}",
        "algorithm": algorithm,
        "params": valid.model_dump(mode="json", exclude_unset=True),
        "inputs": {"datasets": {name: other.id for name, other in others.items()}},
    }


def usable_dataset(session: Session, id_or_name: str, field: str, follows: bool = False) -> DatasetVersion:
    """With `follows`, the job will read it like its training data."""
    try:
        version = datasets.find(session, id_or_name)
    except NotFoundError as missing:
        raise InputError(f"{field}: {missing} Upload it first.", field) from None
    if version.status == "failed" and not (follows and version.is_undecided):
        raise InputError(f'{field}: "{version.name}" could not be read. {version.error}', field)
    return version


def score(site: Site, user: str, model_job: Job, dataset: str, title: str, segment_names: Mapping[int, str]) -> Job:
    site.model(model_job)
    with site.catalog.reading() as session:
        version = usable_dataset(session, dataset, "dataset", follows=True)
    inputs = {"jobs": {"model": model_job.id}, "segment_names": {str(n): name for n, name in segment_names.items()}}
    scored = version.files[0]["filename"] if len(version.files) == 1 else version.name
    fields = {"name": f"{scored} scored by {title}", "algorithm": model_job.algorithm}
    return _enqueue(site, version.id, kind="score", inputs=inputs, submitted_by=user, **fields)


def compare(site: Site, user: str, earlier: Job, later: Job, name: str) -> Job:
    """The job that compares two models on the later one's data, queued now unless it has been before."""
    if later.dataset_id is None:
        raise ConflictError(f'The comparison needs the data "{later.dataset_name}", which has been deleted.')
    inputs = {"jobs": {"earlier": earlier.id, "later": later.id}}
    same = select(Job).where(Job.kind == "compare", states.reads(earlier.id), states.reads(later.id))
    with site.catalog.reading() as session:
        for job in session.scalars(same.where(Job.status.in_((*ACTIVE, "succeeded")))):
            if job.inputs == inputs:
                return job
    fields = {"kind": "compare", "name": name, "algorithm": later.algorithm}
    return _enqueue(site, later.dataset_id, inputs=inputs, submitted_by=user, **fields)


def save_labels(site: Site, user: str, job_id: str, table: str, name: str) -> DatasetVersion:
    """Makes a new dataset of a job's data and the labels in one of its tables."""
    job = get(site, job_id)
    tables = site.result(job).tables
    if table not in tables or not tables[table].labels_rows:
        raise InputError(f'table: "{table}" holds no labels for the rows of the dataset.', "table")
    if job.dataset_id is None:
        raise ConflictError(f'The data "{job.dataset_name}" has been deleted.')
    inputs = {"jobs": {"labels": job.id}, "datasets": {"origin": job.dataset_id}, "table": table}
    with site.catalog.writing() as session:
        version = datasets.new_version(session, user, clean_name(name), {}, None, "label", inputs)
    site.broker.call_coordinator()
    return version


def get(site: Site, job_id: str) -> Job:
    with site.catalog.reading() as session:
        return found(session, Job, job_id, "job")


def listed(site: Site, wanted: JobFilter, page: int = 1, per_page: int = 50) -> Page[Job]:
    """The newest first; or, if `active`, in the order they start. Only running jobs have `activity` loaded."""
    equal = {
        Job.status: wanted.status,
        Job.algorithm: wanted.algorithm,
        Job.schedule_id: wanted.schedule,
        Job.queue: wanted.queue,
        Job.submitted_by: wanted.user,
        Job.kind: wanted.kind,
    }
    query = select(Job).where(*(column == value for column, value in equal.items() if value))
    if wanted.dataset:
        query = query.where(or_(Job.dataset_id == wanted.dataset, Job.dataset_name == wanted.dataset))
    if wanted.search:
        query = query.where(Job.name.icontains(wanted.search, autoescape=True))
    if wanted.active:
        query = query.where(Job.status.in_(ACTIVE)).order_by(Job.status.desc(), Job.rank)
    else:
        query = query.where(Job.kind.in_([wanted.kind] if wanted.kind else LISTED_KINDS)).order_by(
            Job.created_at.desc()
        )
    with site.catalog.reading() as session:
        shown = paged(session, query.options(defer(Job.activity), defer(Job.traceback)), page, per_page)
        for job in shown.items:
            if job.status == "running":
                session.refresh(job, ["activity"])
        return shown


def log_of(site: Site, job_id: str) -> list[LogLine]:
    with site.catalog.reading() as session:
        found(session, Job, job_id, "job")
        return list(session.scalars(select(LogLine).where(LogLine.job_id == job_id).order_by(LogLine.id)))


def second_datasets(site: Site, job: Job) -> dict[str, Dataset]:
    """All but the test rows, which a fit reads for itself."""
    ids = job.inputs.get("datasets", {})
    return {name: site.dataset(datasets.get(site, id)) for name, id in ids.items() if name != TEST_ROWS}


def update(site: Site, job_id: str, name: str | None = None, priority: Priority | None = None) -> Job:
    with site.catalog.writing() as session:
        job = found(session, Job, job_id, "job")
        job.name = job.name if name is None else clean_name(name)
        if priority:
            _require_active(job)
            states.set_priority(job, priority)
        return job


def cancel(site: Site, user: str, job_id: str) -> Job:
    with site.catalog.writing() as session:
        job = found(session, Job, job_id, "job")
        _require_active(job)
        states.cancel(session, job, user)
    with suppress(*UNREACHABLE):
        site.rounds.close(job.id)
    return job


def retry(site: Site, user: str, job_id: str) -> Job:
    """A new job with the same data and parameters. It adds no version to a schedule's model."""
    job = get(site, job_id)
    if job.active:
        raise ConflictError(f"The job is still {job.status}. Cancel it first.")
    if job.dataset_id is None:
        raise ConflictError(f'The data "{job.dataset_name}" has been deleted.')
    if job.makes_dataset:
        options = datasets.get(site, job.dataset_id).options
        return get(site, datasets.read_again(site, user, job.dataset_id, options).job_id)
    inputs = job.inputs
    if job.kind == "fit":
        inputs = {name: value for name, value in inputs.items() if name in ("datasets", "window")}
    copied = {name: getattr(job, name) for name in ("kind", "name", "algorithm", "params", "priority")}
    # What has proved long once does not pass for small again.
    copied |= {"queue": "long"} if job.queue == "long" else {}
    return _enqueue(site, job.dataset_id, inputs=inputs, submitted_by=user, **copied)


def delete(site: Site, job_id: str) -> None:
    with site.catalog.writing() as session:
        job = found(session, Job, job_id, "job")
        if reason := why_needed(session, job):
            raise ConflictError(reason)
        remove(session, job)
    trash.empty(site)


def act_on_several(site: Site, user: str, action: BulkAction, ids: Iterable[str], priority: Priority) -> dict[str, str]:
    """Returns the refusals by id. One job's does not hold up the others."""
    refusals = {}
    for id in dict.fromkeys(ids):
        try:
            if action == "prioritize":
                update(site, id, priority=priority)
            elif action == "delete":
                delete(site, id)
            else:
                (cancel if action == "cancel" else retry)(site, user, id)
        except PitheadError as refusal:
            refusals[id] = str(refusal)
    return refusals


def why_needed(session: Session, job: Job) -> str | None:
    if job.active:
        return f"The job is still {job.status}. Cancel it first."
    if version := session.scalar(select(ModelVersion).where(ModelVersion.job_id == job.id).limit(1)):
        return f'The job is version {version.version} of the model "{version.model}". Delete that first.'
    if user := session.scalar(select(Job).where(Job.status.in_(ACTIVE), states.reads(job.id)).limit(1)):
        return f'"{user.name}" is using this job. Wait for it, or cancel it.'
    return None


def remove(session: Session, job: Job) -> None:
    if not job.makes_dataset:
        states.discard(session, job.root)
    session.delete(job)


def _require_active(job: Job) -> None:
    if not job.active:
        raise ConflictError(f"The job had already {'been cancelled' if job.status == 'cancelled' else job.status}.")


def _enqueue(site: Site, dataset_id: str, **fields: Any) -> Job:
    with site.catalog.writing() as session:
        version = usable_dataset(session, dataset_id, "dataset", follows=fields["kind"] == "score")
        job = states.enqueue(session, version, **{"queue": datasets.queue_for(version), **fields})
    site.broker.call_coordinator()
    return job
