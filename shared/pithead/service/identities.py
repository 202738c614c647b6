"""People whom an OpenID Connect provider vouches for: their accounts, and what their groups give them."""

import logging
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from pithead.catalog.tables import DEFAULT_PROJECT, Member, Project, Role, Ticket, User, now
from pithead.service import audit, projects
from pithead.service.accounts import ROLES
from pithead.service.site import Site

logger = logging.getLogger(__name__)

METHOD = "single sign-on"


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    name: str
    """Only a suggestion for a new account's name: at many providers, people choose it themselves."""
    groups: Collection[str]


def admit(site: Site, identity: Identity) -> User | None:
    """Their account, in line with their groups. In no mapped group, they get none, or are shut out of theirs."""
    grants = [grant for group, grant in site.settings.oidc_groups.items() if group in identity.groups]
    pairs = [pair for grant in grants if grant != "admin" for pair in grant.items()]
    highest = dict(sorted(pairs, key=lambda pair: ROLES.index(pair[1])))
    # The changes are Pithead's, whoever this browser was signed in as.
    audit.actor.set(audit.Actor(address=audit.actor.get().address))
    with site.catalog.writing() as session:
        user = session.scalar(select(User).filter_by(issuer=identity.issuer, subject=identity.subject))
        if user is None and grants:
            user = _add_account(session, identity)
        if user:
            _follow_admin(session, user, "admin" in grants)
            _follow_memberships(session, user, highest)
            user.vouched_until = now() + timedelta(days=site.settings.oidc_token_days if grants else 0)
            if not grants:
                session.execute(delete(Ticket).where(Ticket.user == user.name))
    if not grants:
        audit.record_failed_sign_in(site, user.name if user else None, f"{METHOD}, in no mapped group")
        return None
    return user


def _add_account(session: Session, identity: Identity) -> User:
    unaccented = unicodedata.normalize("NFKD", identity.name).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^a-z0-9._@+-]+", "-", unaccented.lower()).strip("._@+-")[:56] or "user"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if session.get(User, name) is None)
    session.add(user := User(name=name, role="viewer", issuer=identity.issuer, subject=identity.subject))
    session.flush()
    audit.record(session, "user_added", name, f"By {METHOD}, as {identity.subject} of {identity.issuer}")
    return user


def _follow_admin(session: Session, user: User, is_granted: bool) -> None:
    before = user.role
    if is_granted and user.role != "admin":
        user.role, user.admin_by_group = "admin", True
    elif user.admin_by_group and not is_granted:
        member = session.get(Member, (user.name, DEFAULT_PROJECT))
        user.role, user.admin_by_group = member.role if member and member.role != "admin" else "viewer", False
    if user.role != before:
        audit.record(session, "role_changed", user.name, f"From {before} to {user.role}, by their groups")


def _follow_memberships(session: Session, user: User, granted: dict[str, Role]) -> None:
    """A membership that was given by hand stays as it is."""
    held = {member.project: member for member in session.scalars(select(Member).filter_by(user=user.name))}
    for project, member in held.items():
        if member.by_group and project not in granted:
            session.delete(member)
            audit.record(session, "member_removed", user.name, "By their groups", project=project)
    for project, role in granted.items():
        if session.get(Project, project) is None:
            logger.warning('PITHEAD_OIDC_GROUPS names the project "%s", which does not exist.', project)
        elif project not in held or (held[project].by_group and held[project].role != role):
            projects.put_member(session, project, user.name, role, by_group=True)
