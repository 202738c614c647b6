"""Frees the space of what has been deleted, or is no longer needed."""

import shutil
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, select, update

from pithead.catalog import states
from pithead.catalog.tables import Job, Trash, now
from pithead.errors import StorageError
from pithead.service.site import Site

PREVIEWS_LAST = timedelta(hours=1)
RETRY_AFTER = timedelta(minutes=1)


def empty(site: Site) -> None:
    """Removes the files that are due. If the storage refuses, they stay listed, and `StorageError` says so."""
    _discard_old_previews(site)
    is_due, removed = Trash.due_at <= now(), []
    with site.catalog.reading() as session:
        due = list(session.scalars(select(Trash.prefix).where(is_due).order_by(Trash.due_at).limit(500)))
    try:
        for prefix in due:
            site.storage.delete(prefix)
            removed.append(prefix)
    except StorageError as error:
        with site.catalog.writing() as session:
            session.execute(update(Trash).where(is_due, Trash.prefix == prefix).values(due_at=now() + RETRY_AFTER))
        raise StorageError(
            f"It is deleted, but files remain in {prefix}. {error} Pithead tries again every minute."
        ) from error
    finally:
        if removed:
            with site.catalog.writing() as session:
                # Not by id: SQLite may have given that to a newer row, if another process has just done the same.
                session.execute(delete(Trash).where(is_due, Trash.prefix.in_(removed)))


def remove_early(site: Site, *prefixes: str) -> None:
    """For files that the trash lists, or is about to. If they will not go now, it sees to them."""
    with suppress(StorageError):
        for prefix in prefixes:
            site.storage.delete(prefix)


def drop_memos(site: Site) -> None:
    for folder in site.memos.glob("*"):
        if not site.rounds.is_running(folder.name.partition("-")[0]):
            shutil.rmtree(folder, ignore_errors=True)


def _discard_old_previews(site: Site) -> None:
    old = select(Job).where(Job.kind == "preview", Job.finished_at < now() - PREVIEWS_LAST).limit(500)
    with site.catalog.reading() as session:
        if not session.scalar(old.limit(1)):
            return
    with site.catalog.writing() as session:
        for job in list(session.scalars(old)):
            states.discard(session, job.root)
            session.delete(job)
