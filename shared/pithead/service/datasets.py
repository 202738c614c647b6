"""Datasets and their versions.

The newest version is the one whose data came last. A second reading of old data has a higher number, but is not newer.
"""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import PureWindowsPath
from typing import IO, Any

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session, aliased

from pithead.catalog import states
from pithead.catalog.tables import ACTIVE, DatasetVersion, DataSource, Job, Kind, Queue, new_id, now
from pithead.data.dataset import Dataset
from pithead.data.reading import ReadOptions
from pithead.engine.codec import fingerprint
from pithead.engine.options import validate
from pithead.errors import ConflictError, InputError, NotFoundError
from pithead.service import runs, trash, uploads
from pithead.service.listing import MAX_NAME, Page, clean_name, paged
from pithead.service.site import Site
from pithead.service.uploads import Upload

SMALL_FILE_BYTES = 20 * 10**6
SMALL_JOB_CELLS = 2 * 10**6

NEWEST_FIRST = (DatasetVersion.created_at.desc(), DatasetVersion.version.desc())
_READABLE_FIRST = (DatasetVersion.status == "failed", *NEWEST_FIRST)


def add(
    site: Site, user: str, files: Sequence[tuple[str, IO[bytes]]], name: str | None, options: Mapping[str, Any]
) -> DatasetVersion:
    """Stores uploaded files as the next version of a name, and queues their reading."""
    with uploads.storing(site, uploads.in_chunks(files)) as upload:
        return add_stored(site, user, upload, name, options)


def add_stored(site: Site, user: str, upload: Upload, name: str | None, options: Mapping[str, Any]) -> DatasetVersion:
    if not upload.files:
        raise InputError("file: choose a file to upload.", "file")
    for file in upload.files:
        file["filename"] = "".join(filter(str.isprintable, PureWindowsPath(file["filename"]).name))
    stem = re.sub(r"(\.\w{1,8})?(\.(gz|zip))?$", "", upload.files[0]["filename"], flags=re.I, count=1)
    name = clean_name(name or stem[:MAX_NAME].strip() or "data")
    with site.catalog.writing() as session:
        version = next_version(session, user, name, options, upload)
    site.broker.call_coordinator()
    return version


def read_again(site: Site, user: str, dataset_id: str, options: Mapping[str, Any]) -> DatasetVersion:
    """Reads the kept originals with other options: in place, or as a new version if jobs have used this one."""
    checked = checked_options(options)
    with site.catalog.writing() as session:
        version = find(session, dataset_id)
        if version.status == "reading":
            raise ConflictError("The dataset is still being read.")
        if version.upload is None:
            raise ConflictError("This dataset has no original file to read again.")
        # Or the next refresh would undo the correction.
        if (source := session.get(DataSource, version.name)) and version.created_at >= find(
            session, version.name
        ).created_at:
            source.options = checked
        used = select(Job.id).where(uses(version), Job.kind != "read", Job.status.in_((*ACTIVE, "succeeded")))
        if session.scalar(used.limit(1)):
            upload = Upload(version.upload, version.files)
            version = new_version(session, user, version.name, checked, upload, arrived=version.created_at)
        else:
            states.discard(session, version.root)
            version.status, version.error, version.error_field = "reading", None, None
            version.options, version.job_id, version.bytes = checked, new_id(), _original_bytes(version)
            _queue_reading(session, user, version, "read", {})
    site.broker.call_coordinator()
    return version


def get(site: Site, id_or_name: str) -> DatasetVersion:
    with site.catalog.reading() as session:
        return find(session, id_or_name)


def find(session: Session, id_or_name: str) -> DatasetVersion:
    """The version with that id, or else the newest of that name, passing over those that could not be read."""
    newest = _versions(id_or_name).order_by(*_READABLE_FIRST)
    if version := session.get(DatasetVersion, id_or_name) or session.scalar(newest.limit(1)):
        return version
    raise NotFoundError(f'There is no dataset "{id_or_name}".')


def listed(site: Site, name: str | None = None, page: int = 1, per_page: int = 50) -> Page[DatasetVersion]:
    """Every version, or every version of one name; the newest first."""
    query = _versions(name) if name else select(DatasetVersion)
    with site.catalog.reading() as session:
        return paged(session, query.order_by(*NEWEST_FIRST), page, per_page)


def newest(site: Site, search: str | None = None, page: int = 1, per_page: int = 50) -> Page[DatasetVersion]:
    """The version that each name stands for; the newest first."""
    place = func.row_number().over(partition_by=DatasetVersion.name, order_by=_READABLE_FIRST)
    ranked = select(DatasetVersion.id, place.label("place")).subquery()
    query = select(DatasetVersion).where(DatasetVersion.id.in_(select(ranked.c.id).where(ranked.c.place == 1)))
    if search:
        query = query.where(DatasetVersion.name.icontains(search, autoescape=True))
    with site.catalog.reading() as session:
        return paged(session, query.order_by(*NEWEST_FIRST), page, per_page)


def unread(site: Site, names: Sequence[str]) -> dict[str, DatasetVersion]:
    with site.catalog.reading() as session:
        return unreadable(session, names)


def unreadable(session: Session, names: Sequence[str]) -> dict[str, DatasetVersion]:
    """The newest version of each name whose newest data has not been read in any way."""
    other = aliased(DatasetVersion)
    made_good = select(other.id).where(
        other.name == DatasetVersion.name, other.status != "failed", other.created_at >= DatasetVersion.created_at
    )
    failed = select(DatasetVersion).where(DatasetVersion.name.in_(names), ~made_good.exists())
    return {version.name: version for version in session.scalars(failed.order_by(*NEWEST_FIRST)).all()[::-1]}


def delete(site: Site, dataset_id: str, all_versions: bool = False) -> None:
    """Removes a version and frees its space. The source goes with the last one. Finished jobs keep their results."""
    with site.catalog.writing() as session:
        chosen = find(session, dataset_id)
        for version in session.scalars(_versions(chosen.name)).all() if all_versions else [chosen]:
            active = list(session.scalars(select(Job).where(uses(version), Job.status.in_(ACTIVE))))
            if any(job.id != version.job_id for job in active):
                raise ConflictError("Jobs are using this dataset. Wait for them, or cancel them, then delete it.")
            remove(session, version, late_steps=bool(active))
        if (source := session.get(DataSource, chosen.name)) and not session.scalar(_versions(chosen.name).limit(1)):
            session.delete(source)
    trash.empty(site)


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return validate(ReadOptions, options).model_dump(mode="json", exclude_defaults=True)


def queue_for(version: DatasetVersion) -> Queue:
    """A first guess. A job that proves it wrong is moved by the rescuer."""
    return "quick" if (version.cells or 0) <= SMALL_JOB_CELLS else "long"


# Within a transaction


def new_version(
    session: Session,
    user: str,
    name: str,
    options: dict[str, Any],
    upload: Upload | None,
    kind: Kind = "read",
    inputs: dict[str, Any] | None = None,
    arrived: datetime | None = None,
) -> DatasetVersion:
    # Jobs remember the numbers of deleted versions, which must not come to mean other data.
    latest = session.scalar(select(func.max(DatasetVersion.version)).where(DatasetVersion.name == name))
    remembered = session.scalar(select(func.max(Job.dataset_version)).where(Job.dataset_name == name))
    number = max(latest or 0, remembered or 0) + 1
    version = DatasetVersion(name=name, version=number, options=options, job_id=new_id(), created_by=user)
    # New data comes after all other, whatever this machine's clock says.
    last = session.scalar(select(func.max(DatasetVersion.created_at)).where(DatasetVersion.name == name))
    version.created_at = arrived or max(now(), (last or now()) + timedelta(microseconds=1))
    if upload:
        attach(session, version, upload)
    session.add(version)
    session.flush()
    _queue_reading(session, user, version, kind, inputs or {})
    return version


def next_version(session: Session, user: str, name: str, own: Mapping[str, Any], upload: Upload) -> DatasetVersion:
    """New data under a name. It inherits the last version's options, as far as its reading finds that they fit."""
    own = validate(ReadOptions, own).model_dump(mode="json", exclude_unset=True, exclude_none=True)
    readable = _versions(name).where(DatasetVersion.status != "failed")
    last = session.scalar(readable.order_by(*NEWEST_FIRST).limit(1))
    inputs = {"own": own, "inherited": last.options if last else {}}
    return new_version(session, user, name, checked_options(own), upload, inputs=inputs)


def attach(session: Session, version: DatasetVersion, upload: Upload) -> None:
    version.upload, version.files = upload.folder, upload.files
    version.bytes = _original_bytes(version)
    upload.keep(session)


def mark_ready(session: Session, job: Job, data: Dataset, stored_bytes: int, options: Mapping[str, Any]) -> None:
    """`options` are those that held. The digest is of those asked for, so that the same request is known again."""
    version = find(session, job.dataset_id or "")
    version.options = job.inputs.get("inherited", {}) | version.options
    version.status, version.digest, version.options = "ready", _digest(version), checked_options(options)
    version.rows, version.cells, version.layout = data.rows, data.cells, data.layout
    version.columns = [{"name": column.name, "type": column.type} for column in data.columns]
    version.bytes += stored_bytes
    job.summary = {"rows": data.rows, "columns": len(data.columns)}
    states.succeed(session, job)
    _release(session, states.waiting_for(session, version), version)


def predecessor(session: Session, version: DatasetVersion) -> DatasetVersion | None:
    """The last good reading of the data that came before this version's."""
    earlier = _versions(version.name).where(
        DatasetVersion.status == "ready",
        DatasetVersion.created_at < version.created_at,
        DatasetVersion.upload.is_distinct_from(version.upload),
    )
    return session.scalar(earlier.order_by(*NEWEST_FIRST).limit(1))


def same_as_previous(session: Session, version: DatasetVersion) -> DatasetVersion | None:
    previous = predecessor(session, version)
    return previous if previous and previous.digest == _digest(version) else None


def withdraw_unchanged(session: Session, job: Job) -> None:
    """A source gave what it gave before, so the version that exists stands in for the new one."""
    version = find(session, job.dataset_id or "")
    previous = same_as_previous(session, version)
    if previous is None:
        states.requeue(session, job, "The previous version is gone, so this one is read after all.")
        return
    waiting = states.waiting_for(session, version)
    for moved in [job, *waiting]:
        moved.dataset_id, moved.dataset_version = previous.id, previous.version
    states.log(session, job, f"The source has not changed since version {previous.version}.")
    states.succeed(session, job)
    remove(session, version, keep_job=True)
    _release(session, waiting, previous)


def _release(session: Session, waiting: list[Job], version: DatasetVersion) -> None:
    for job in waiting:
        job.queue = queue_for(version)
        runs.skip_if_unchanged(session, job, version)


def remove(session: Session, version: DatasetVersion, late_steps: bool = False, keep_job: bool = False) -> None:
    states.discard(session, version.root, states.LATE_STEP_SECONDS if late_steps else 0)
    sharing = select(DatasetVersion.id).where(DatasetVersion.upload == version.upload, DatasetVersion.id != version.id)
    if version.upload and not session.scalar(sharing.limit(1)):
        states.discard(session, version.upload)
    if not keep_job:
        for job in session.scalars(select(Job).where(Job.dataset_id == version.id, Job.kind.in_(("read", "label")))):
            session.delete(job)
    session.flush()
    session.delete(version)


def _queue_reading(session: Session, user: str, version: DatasetVersion, kind: Kind, inputs: dict[str, Any]) -> None:
    queue = "quick" if version.bytes <= SMALL_FILE_BYTES else "uploads"
    name = f"{'Read' if kind == 'read' else 'Make'} {version.name}"
    states.enqueue(
        session, version, id=version.job_id, kind=kind, name=name, queue=queue, submitted_by=user, inputs=inputs
    )


def uses(version: DatasetVersion) -> Any:
    return or_(Job.dataset_id == version.id, states.reads(version.id))


def _versions(name: str) -> Select[DatasetVersion]:
    return select(DatasetVersion).where(DatasetVersion.name == name)


def _original_bytes(version: DatasetVersion) -> int:
    return sum(file["bytes"] for file in version.files)


def _digest(version: DatasetVersion) -> str:
    content = [file["digest"] for file in version.files] or version.id
    return fingerprint(json.dumps([content, version.options], sort_keys=True).encode())
