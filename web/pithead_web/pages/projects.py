"""One's projects, and each one's members."""

from collections import Counter

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from pithead.catalog.usage import spell_bytes
from pithead.errors import InputError, NotFoundError
from pithead.service import accounts, projects, shares
from pithead_web.access import allow, is_site_admin
from pithead_web.context import site, user
from pithead_web.forms import one_of
from pithead_web.pages.navigation import go

routes = Blueprint("projects", __name__, url_prefix="/projects")


@routes.get("")
@allow("user")
def index() -> str:
    return render_template(
        "projects/index.html",
        sizes=Counter(member.project for member in projects.members(site())),
        shares=shares.listed(site()) if is_site_admin() else [],
        recent_days=shares.RECENT_DAYS,
    )


@routes.post("")
@allow("admin")
def add() -> ResponseReturnValue:
    added = projects.create(site(), request.form.get("name", ""))
    return go("projects.show", f'Added "{added.name}".', project=added.name)


@routes.get("/<project>")
def show(project: str) -> str:
    members = projects.members(site(), project)
    # Who else has an account is for site admins to see.
    others = {one.name for one in accounts.listed(site()) if is_site_admin()} - {member.user for member in members}
    return render_template("projects/show.html", members=members, others=sorted(others))


@routes.post("/<project>/delete")
@allow("admin")
def delete(project: str) -> ResponseReturnValue:
    projects.delete(site(), project)
    return go("projects.index", f'Deleted "{project}".', _project=None)


@routes.post("/<project>/disk-cap")
@allow("admin")
def set_disk_cap(project: str) -> ResponseReturnValue:
    cap = shares.set_disk_cap(site(), project, request.form.get("cap", "").strip() or None).cap
    outcome = "has no cap" if cap is None else f"is capped at {spell_bytes(cap)}"
    return go("projects.index", f'The disk of "{project}" {outcome}.')


@routes.post("/<project>/members")
@allow("project_admin")
def set_member(project: str) -> ResponseReturnValue:
    role = one_of(accounts.ROLES, request.form, "role")
    try:
        member = projects.set_member(site(), project, request.form.get("name", ""), role)
    except NotFoundError as missing:
        raise InputError(f"name: {missing} A site admin can add them.", "name") from None
    return go("projects.show", f"{member.user} has the role {role}.", project=project)


@routes.post("/<project>/members/<name>/delete")
@allow("project_admin")
def remove_member(project: str, name: str) -> ResponseReturnValue:
    projects.remove_member(site(), project, name)
    if name == user().name and not is_site_admin():
        return go("projects.index", f'You have left "{project}".', _project=None)
    return go("projects.show", f"Removed {name}.", project=project)
