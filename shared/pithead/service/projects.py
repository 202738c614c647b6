"""Projects and their members. `catalog.scope` keeps their contents apart."""

import re
from collections.abc import Container

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from pithead.catalog.tables import (
    DEFAULT_PROJECT,
    Connection,
    DatasetVersion,
    Job,
    Member,
    NamedModel,
    Project,
    Role,
    Schedule,
    User,
)
from pithead.errors import ConflictError, InputError, NotFoundError
from pithead.service import audit, jobs, trash
from pithead.service.job_spec import all_kinds
from pithead.service.listing import found
from pithead.service.site import Site

_CONTENTS = {
    "schedules": Schedule,
    "models": NamedModel,
    "datasets": DatasetVersion,
    "jobs": Job,
    "connections": Connection,
}
# Every request asks this, so it is built once.
_ROLES = select(Member.project, Member.role).where(Member.user == bindparam("user")).execution_options(everywhere=True)


def create(site: Site, name: str) -> Project:
    project = Project(name=name.strip())
    # It travels in a header and in addresses.
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", project.name):
        raise InputError("name: use up to 64 small letters from a to z, digits, and . _ or -.", "name")
    with site.catalog.writing() as session:
        if session.get(Project, project.name):
            raise InputError(f'name: "{project.name}" is taken.', "name")
        session.add(project)
        audit.record(session, "project_added", project.name, project=project.name)
    return project


def delete(site: Site, name: str) -> None:
    """Only an empty one. Ended jobs that no list shows, such as previews, go with it."""
    if name == DEFAULT_PROJECT:
        raise ConflictError(f'"{name}" is where calls go that name no project, so it cannot be deleted.')
    unlisted = [kind for kind, spec in all_kinds().items() if not spec.listed]
    with site.within(name).catalog.writing() as session:
        project = found(session, Project, name, "project")
        for job in session.scalars(select(Job).where(Job.kind.in_(unlisted), Job.finished_at.is_not(None))).all():
            jobs.remove(session, job)
        if left := [what for what, table in _CONTENTS.items() if session.scalar(select(table).limit(1))]:
            raise ConflictError(f'"{name}" is not empty. Delete these first: its {", ".join(left)}.')
        session.delete(project)
        audit.record(session, "project_deleted", name)
    trash.empty(site)


def roles_of(site: Site, user: User) -> dict[str, Role]:
    """Their projects, by name, with their role in each. A site admin is an admin of them all."""
    with site.catalog.reading() as session:
        if user.role == "admin":
            return dict.fromkeys(sorted(session.scalars(select(Project.name))), "admin")
        return dict(sorted(session.execute(_ROLES, {"user": user.name}).all()))


def role_in(site: Site, user: User, project: str) -> Role | None:
    if user.role == "admin" and project == DEFAULT_PROJECT:
        return "admin"
    return site.catalog.remembered(("roles", user.name, user.role), lambda: roles_of(site, user)).get(project)


def missing(project: str) -> NotFoundError:
    """Says the same of a project that exists and of one that does not."""
    advice = " Name yours with --project, PITHEAD_PROJECT or the header Pithead-Project."
    return NotFoundError(f'You have no project "{project}".{advice if project == DEFAULT_PROJECT else ""}')


def holding(site: Site, id: str, among: Container[str]) -> str | None:
    """Which of these projects has the job, dataset or schedule with that id."""
    with site.everywhere().catalog.reading() as session:
        asked = (select(table.project).where(table.id == id) for table in (Job, DatasetVersion, Schedule))
        return next((name for name in map(session.scalar, asked) if name and name in among), None)


# Members


def members(site: Site, project: str | None = None) -> list[Member]:
    """Of one project, or of all."""
    query = select(Member).where(Member.project == project) if project else select(Member)
    with site.catalog.reading() as session:
        return list(session.scalars(query.order_by(Member.project, Member.user)))


def set_member(site: Site, project: str, name: str, role: Role) -> Member:
    with site.catalog.writing() as session:
        return put_member(session, project, name.strip().lower(), role)


def remove_member(site: Site, project: str, name: str) -> None:
    """What they made belongs to the project, so it stays, and their schedules go on."""
    with site.catalog.writing() as session:
        if (member := session.get(Member, (name.lower(), project))) is None:
            raise NotFoundError(f'"{project}" has no member "{name}".')
        session.delete(member)
        audit.record(session, "member_removed", member.user, project=project)


def put_member(session: Session, project: str, name: str, role: Role, by_group: bool = False) -> Member:
    found(session, Project, project, "project")
    user = found(session, User, name, "user")
    if (member := session.get(Member, (name, project))) is None:
        audit.record(session, "member_added", name, f"As {role}", project=project)
    elif member.role != role:
        audit.record(session, "member_changed", name, f"From {member.role} to {role}", project=project)
    elif member.by_group and not by_group:
        audit.record(session, "member_changed", name, f"Stays {role}, whatever their groups", project=project)
    if project == DEFAULT_PROJECT and "admin" not in (user.role, role):
        user.role = role
    return session.merge(Member(user=name, project=project, role=role, by_group=by_group))
