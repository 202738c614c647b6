"""Browsers' sessions and sign-in links. The catalog has a digest of each, and deleting it ends the ticket."""

import secrets
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, delete, select

from pithead.catalog.tables import Ticket, TicketKind, User, now
from pithead.errors import ConflictError
from pithead.service import accounts, audit
from pithead.service.listing import found
from pithead.service.site import Site

LASTS: dict[TicketKind, timedelta] = {"link": timedelta(minutes=15), "session": timedelta(days=31)}


def sign_in_link(site: Site, url: str, name: str = accounts.OWNER) -> str:
    return f"{url.rstrip('/')}/sign-in?key={_issue(site, 'link', accounts.get(site, name))}"


def redeem_link(site: Site, key: str) -> User | None:
    """Its user, the first time only."""
    with site.catalog.writing() as session:
        user = session.scalar(select(User).join(Ticket).where(_valid("link", key)))
        session.execute(delete(Ticket).where(_valid("link", key)))
    if user is None:
        audit.record_failed_sign_in(site, None, "link")
    return user


def begin_session(site: Site, user: User, signed_in_by: str | None = None) -> str:
    """Without `signed_in_by`, it takes the place of a session that they had."""
    return _issue(site, "session", user, signed_in_by)


def user_with_session(site: Site, key: str) -> User | None:
    with site.catalog.reading() as session:
        return session.scalar(select(User).join(Ticket).where(_valid("session", key)))


def end_session(site: Site, key: str) -> None:
    with site.catalog.writing() as session:
        session.execute(delete(Ticket).where(_valid("session", key)))


def _issue(site: Site, kind: TicketKind, user: User, signed_in_by: str | None = None) -> str:
    key = secrets.token_urlsafe(32)
    lasts = timedelta(hours=site.settings.oidc_session_hours) if kind == "session" and user.issuer else LASTS[kind]
    with site.catalog.writing() as session:
        if found(session, User, user.name, "user").password_hash != user.password_hash:
            raise ConflictError("The password has just been changed. Sign in again.")
        session.execute(delete(Ticket).where(Ticket.expires_at <= now()))
        session.add(Ticket(digest=accounts.digest(key), kind=kind, user=user.name, expires_at=now() + lasts))
        if signed_in_by:
            audit.record_sign_in(session, user.name, signed_in_by)
    return key


def _valid(kind: TicketKind, key: str) -> ColumnElement[bool]:
    return and_(Ticket.digest == accounts.digest(key), Ticket.kind == kind, Ticket.expires_at > now())
