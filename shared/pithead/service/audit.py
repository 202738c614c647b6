"""The audit log: who signed in, took data out, changed which model answers, deleted something, or changed access.

Entries are only ever added, and removed by age. They name their user and project as text, and so outlive both.
"""

import logging
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, get_args

from sqlalchemy import delete, func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from pithead.catalog.scope import project_of
from pithead.catalog.tables import AuditEntry, DatasetVersion, Job, User, now
from pithead.service.site import Site

logger = logging.getLogger(__name__)

SiteAction = Literal[
    "sign_in",
    "sign_in_failed",
    "user_added",
    "user_removed",
    "role_changed",
    "password_changed",
    "token_added",
    "token_revoked",
]
Action = Literal[
    "download",
    "delivery",
    "promotion",
    "rollback",
    "dataset_deleted",
    "source_deleted",
    "job_deleted",
    "schedule_deleted",
    "model_deleted",
    "project_added",
    "project_changed",
    "project_deleted",
    "member_added",
    "member_changed",
    "member_removed",
    "connection_added",
    "connection_changed",
    "connection_deleted",
    SiteAction,
]

FAILURES_AN_HOUR = 10
_PRUNED_AT_ONCE = 5000


@dataclass(frozen=True)
class Actor:
    user: str | None = None
    token: str | None = None
    """The name of the token that they sent."""
    address: str | None = None


PITHEAD = Actor()
actor: ContextVar[Actor] = ContextVar("actor", default=PITHEAD)
"""Who is behind the request being served."""


def record(
    session: Session,
    action: Action,
    subject: str,
    detail: str = "",
    *,
    project: str | None = None,
    by: Actor | None = None,
) -> None:
    """Call it in the transaction that makes the change, whose project is the default. No text may hold a secret."""
    if project is None and action not in get_args(SiteAction) and session.info["project"] is not None:
        project = project_of(session.info["project"])
    session.add(AuditEntry(action=action, subject=subject, detail=detail, project=project, **vars(by or actor.get())))


def record_pruning(session: Session, action: Action, subject: str) -> None:
    """It is no user's doing, even if a user's request set it off."""
    record(session, action, subject, "By retention", by=PITHEAD)


def record_download(site: Site, subject: str, filename: str) -> None:
    """On a full disk the download goes ahead, and the catalog's reserve is left for the deletions that free space."""
    try:
        with site.catalog.writing(durable=False) as session:
            record(session, "download", subject, filename)
    except OperationalError as error:
        entry = (actor.get(), subject, filename)
        logger.warning("The audit log could not take the download %r: %s.", entry, error.orig)


def record_sign_in(session: Session, user: str, method: str) -> None:
    record(session, "sign_in", user, f"By {method}", by=_signing_in(user))


def record_failed_sign_in(site: Site, name: str | None, method: str) -> None:
    """A name that is no user's is left out, since it may be a password in the wrong field.

    Anyone can fail, so each user's failures are rationed. Those of unknown names have a ration of their own.
    """
    with site.catalog.writing() as session:
        user = name if name and session.get(User, name) else None
        recent = select(func.count()).where(
            AuditEntry.action == "sign_in_failed", AuditEntry.user == user, AuditEntry.time > now() - timedelta(hours=1)
        )
        if (left := FAILURES_AN_HOUR - (session.scalar(recent) or 0)) > 0:
            detail = f"By {method}" + (f". Only {FAILURES_AN_HOUR} failures an hour are listed" if left == 1 else "")
            record(session, "sign_in_failed", user or "An unknown user", detail, by=_signing_in(user))


def subject_of(thing: DatasetVersion | Job) -> str:
    if isinstance(thing, Job):
        return f"{thing.name} (job {thing.id})"
    return f"{thing.name}, version {thing.version} (dataset {thing.id})"


def prune(site: Site) -> None:
    """A coordinator's chore. It takes the writers' turn only if something is due, and then briefly."""
    oldest_kept = now() - timedelta(days=site.settings.audit_days)
    due = select(AuditEntry.id).where(AuditEntry.time < oldest_kept)
    with site.catalog.reading() as session:
        if not session.scalar(due.limit(1)):
            return
    with site.catalog.writing() as session:
        session.execute(delete(AuditEntry).where(AuditEntry.id.in_(due.limit(_PRUNED_AT_ONCE))))


def _signing_in(user: str | None) -> Actor:
    return Actor(user, address=actor.get().address)
