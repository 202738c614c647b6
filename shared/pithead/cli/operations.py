"""`pithead queues`, `connections`, `users` and `tokens`."""

from urllib.parse import quote

import click

from pithead.cli.printing import json_option, print_json, print_list, print_table
from pithead.cli.project_option import project_option
from pithead.client import Client

_ROLES = click.Choice(["viewer", "analyst", "admin"])


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def queues(context: click.Context, as_json: bool) -> None:
    """Show the queues and the workers."""
    if context.invoked_subcommand:
        return
    client = Client()
    lanes, machines = client.get("/queues")["items"], client.get("/workers")
    throughput = client.get("/queues/throughput")["items"]
    if as_json:
        nodes = {"workers": machines["items"], "coordinators": machines["coordinators"]}
        print_json({"queues": lanes, "throughput": throughput} | nodes)
        return
    print_table(lanes, ["name", "waiting", "running", "paused", "oldest_wait_seconds"])
    succeeded, failed = (sum(interval[outcome] for interval in throughput) for outcome in ("succeeded", "failed"))
    click.echo(f"In the last hour {succeeded:,} succeeded and {failed:,} failed.")
    rows = [
        node
        | {"memory": f"{sum(process['memory'] for process in node['processes']) / 1e6:,.0f} MB"}
        | {"heartbeat": f"{node['heartbeat_seconds_ago']:.1f} s ago"}
        | {"doing": [process["step"] for process in node["processes"] if process["job"]]}
        for node in machines["items"] + machines["coordinators"]
    ]
    click.echo()
    print_table(rows, ["name", "slots", "memory", "heartbeat", "doing"])
    if machines["problem"]:
        click.echo(f"\n{machines['problem']}.")


@queues.command()
@click.argument("queue")
def pause(queue: str) -> None:
    """Start no more jobs from a queue."""
    Client().post(f"/queues/{quote(queue)}/pause")


@queues.command()
@click.argument("queue")
def resume(queue: str) -> None:
    """Start jobs from it again."""
    Client().post(f"/queues/{quote(queue)}/resume")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def connections(context: click.Context, as_json: bool) -> None:
    """List or define the places that data comes from, and that results and notices go to."""
    if not context.invoked_subcommand:
        print_list(Client().get("/connections")["items"], ["name", "kind", "writable"], as_json)


@connections.command("add")
@click.argument("name")
@click.argument("kind", type=click.Choice(["folder", "s3", "sql", "notify"]))
@click.option("--location", prompt=True, hide_input=True, help="A path or URL. Asked for if absent.")
@click.option("--writable", is_flag=True, help="Let it take deliveries.")
def add_connection(name: str, kind: str, location: str, writable: bool) -> None:
    """Add a connection, or replace the one of that name."""
    Client().post("/connections", name=name, kind=kind, location=location, writable=writable)


@connections.command("edit")
@click.argument("name")
@click.option("--writable/--read-only", default=None)
def edit_connection(name: str, writable: bool | None) -> None:
    """Allow or stop deliveries to a connection."""
    if writable is None:
        raise click.UsageError("Give --writable or --read-only.")
    Client().call("PATCH", f"/connections/{quote(name)}", json={"writable": writable})


@connections.command("test")
@click.argument("name")
def test_connection(name: str) -> None:
    """Send a test notice."""
    Client().post(f"/connections/{quote(name)}/test")


@connections.command("delete")
@click.argument("name")
def delete_connection(name: str) -> None:
    """Remove a connection."""
    Client().call("DELETE", f"/connections/{quote(name)}")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def users(context: click.Context, as_json: bool) -> None:
    """List or change the users."""
    if not context.invoked_subcommand:
        print_list(Client().get("/users")["items"], ["name", "role", "created_at"], as_json)


@users.command("add")
@click.argument("name")
@click.argument("role", type=_ROLES)
@click.password_option()
@project_option
@click.option("--no-project", is_flag=True, help="Add them to no project.")
def add_user(name: str, role: str, password: str, no_project: bool) -> None:
    """Add a user, as a member of the project. The role admin makes a site admin."""
    client = Client()
    project = None if no_project else client.project or "default"
    client.post("/users", name=name, role=role, password=password, project=project)


@users.command("role")
@click.argument("name")
@click.argument("role", type=_ROLES)
def set_role(name: str, role: str) -> None:
    """Change a user's role."""
    Client().call("PATCH", f"/users/{quote(name)}", json={"role": role})


@users.command("password")
@click.argument("name")
@click.password_option()
def set_password(name: str, password: str) -> None:
    """Reset a user's password, sign them out, and revoke their tokens."""
    Client().call("PATCH", f"/users/{quote(name)}", json={"password": password})


@users.command("delete")
@click.argument("name")
def delete_user(name: str) -> None:
    """Remove a user and their tokens."""
    Client().call("DELETE", f"/users/{quote(name)}")


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def tokens(context: click.Context, as_json: bool) -> None:
    """List, make or revoke API tokens."""
    if not context.invoked_subcommand:
        columns = ["id", "user", "name", "project", "scope", "expires_at", "created_at"]
        print_list(Client().get("/tokens")["items"], columns, as_json)


@tokens.command("add")
@click.argument("name")
@click.option("--project", help="Limit it to this project. By default PITHEAD_PROJECT, if that is set.")
@click.option("--scope", type=click.Choice(["all", "scoring"]), default="all", help="With scoring, it only predicts.")
@click.option("--expires-at", help="A date or time. Without a zone, UTC.")
def add_token(name: str, project: str | None, scope: str, expires_at: str | None) -> None:
    """Print a new token that acts as you."""
    client = Client(project=project)
    click.echo(client.add_token(name, client.project, scope, expires_at))


@tokens.command("revoke")
@click.argument("id")
def revoke_token(id: str) -> None:
    """Revoke a token."""
    Client().call("DELETE", f"/tokens/{quote(id)}")
