"""Users and connections, for admins."""

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from pithead.catalog.tables import DEFAULT_PROJECT
from pithead.service import accounts, connections, projects
from pithead_web.access import allow, begin_session
from pithead_web.context import site, user
from pithead_web.forms import one_of
from pithead_web.pages.navigation import go

routes = Blueprint("admin", __name__)


@routes.get("/users")
@allow("admin")
def users() -> str:
    listed, members = accounts.listed(site()), projects.members(site())
    joinable = [*((name, name) for name in g.projects), ("", "None yet")]
    return render_template(
        "accounts/users.html", users=listed, members=members, joinable=joinable, owner=accounts.OWNER
    )


@routes.post("/users")
@allow("admin")
def add_user() -> ResponseReturnValue:
    role = one_of(accounts.ROLES, request.form, "role")
    project = request.form.get("project", DEFAULT_PROJECT) or None
    added = accounts.add(site(), request.form.get("name", ""), role, request.form.get("password", ""), project)
    return go("admin.users", f"{added.name} can now sign in.")


@routes.post("/users/<name>/edit")
@allow("admin")
def edit_user(name: str) -> ResponseReturnValue:
    role = one_of(accounts.ROLES, request.form, "role")
    new_role = None if role == accounts.get(site(), name).role else role
    password = request.form.get("password") or None
    changed = accounts.update(site(), name, new_role, password)
    if password and name == user().name:
        begin_session(changed)
    return go("home.index" if name == user().name and role != "admin" else "admin.users", f"Saved {name}.")


@routes.post("/users/<name>/delete")
@allow("admin")
def remove_user(name: str) -> ResponseReturnValue:
    accounts.remove(site(), name)
    return go("admin.users", f"Removed {name}.")


@routes.get("/connections")
@allow("admin")
def list_connections() -> str:
    listed = connections.listed(site())
    locked = [one.name for one in listed if site().cipher.decrypt(one.encrypted_location) is None]
    return render_template("accounts/connections.html", connections=listed, locked=locked, kinds=connections.KINDS)


@routes.post("/connections")
@allow("admin")
def add_connection() -> ResponseReturnValue:
    kind = one_of(connections.KINDS, request.form, "kind")
    name, location = (request.form.get(field, "") for field in ("name", "location"))
    added = connections.add(site(), name, kind, location, request.form.get("writable") == "true")
    return go("admin.list_connections", f'Saved "{added.name}".')


@routes.post("/connections/<name>/<any(writable, readonly):access>")
@allow("admin")
def set_access(name: str, access: str) -> ResponseReturnValue:
    changed = connections.set_writable(site(), name, access == "writable")
    return go("admin.list_connections", f'"{name}" {"now takes" if changed.writable else "takes no more"} deliveries.')


@routes.post("/connections/<name>/test")
@allow("admin")
def test_connection(name: str) -> ResponseReturnValue:
    connections.send_test_notice(site(), name)
    return go("admin.list_connections", "A test notice was sent.")


@routes.post("/connections/<name>/delete")
@allow("admin")
def remove_connection(name: str) -> ResponseReturnValue:
    connections.remove(site(), name)
    return go("admin.list_connections", f'Removed "{name}".')
