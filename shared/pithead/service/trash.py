"""Frees the space of what has been deleted, or is no longer needed."""

import shutil
from datetime import timedelta

from sqlalchemy import delete, select

from pithead.catalog.tables import Job, Trash, now
from pithead.service.site import Site

PREVIEWS_LAST = timedelta(hours=1)


def empty(site: Site) -> None:
    is_due = Trash.due_at <= now()
    stale = (Job.kind == "preview", Job.finished_at < now() - PREVIEWS_LAST)
    with site.catalog.reading() as session:
        due = list(session.scalars(select(Trash.prefix).where(is_due).limit(500)))
        previews = list(session.scalars(select(Job).where(*stale).limit(500)))
    for prefix in due + [job.root for job in previews]:
        site.storage.delete(prefix)
    if due or previews:
        with site.catalog.writing(durable=False) as session:
            # Not by id: SQLite may have given that to a newer row, if another process has just done the same.
            session.execute(delete(Trash).where(is_due, Trash.prefix.in_(due)))
            session.execute(delete(Job).where(Job.id.in_([job.id for job in previews])))


def drop_memos(site: Site) -> None:
    for folder in site.memos.glob("*"):
        if not site.rounds.is_running(folder.name.partition("-")[0]):
            shutil.rmtree(folder, ignore_errors=True)
