"""`pithead projects`."""

import click

from pithead.cli.printing import json_option, print_list
from pithead.client import Client


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List or change the projects and their members."""
    if not context.invoked_subcommand:
        print_list(Client().projects(), ["name", "role"], as_json)


@projects.command("add")
@click.argument("name")
def add_project(name: str) -> None:
    """Add a project."""
    Client().add_project(name)


@projects.command("delete")
@click.argument("name")
def delete_project(name: str) -> None:
    """Delete an empty project."""
    Client().delete_project(name)


@projects.command()
@click.argument("project")
@json_option
def members(project: str, as_json: bool) -> None:
    """List a project's members."""
    print_list(Client().members(project), ["user", "role"], as_json)


@projects.command("set-member")
@click.argument("project")
@click.argument("user")
@click.argument("role", type=click.Choice(["viewer", "analyst", "admin"]))
def set_member(project: str, user: str, role: str) -> None:
    """Add a member, or change their role."""
    Client().set_member(project, user, role)


@projects.command("remove-member")
@click.argument("project")
@click.argument("user")
def remove_member(project: str, user: str) -> None:
    """Remove a member. What they made stays."""
    Client().remove_member(project, user)
