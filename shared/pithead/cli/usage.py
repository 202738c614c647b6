"""`pithead usage`."""

from datetime import timedelta

import click
from rich.filesize import decimal

from pithead.cli.printing import json_option, print_json, print_table
from pithead.client import Client


@click.group(invoke_without_command=True)
@click.option("--days", default=7, show_default=True, help="What the recent slot time covers.")
@json_option
@click.pass_context
def usage(context: click.Context, days: int, as_json: bool) -> None:
    """Show each project's disk and slot time, or cap its disk."""
    if context.invoked_subcommand:
        return
    shares = Client().usage(days)
    if as_json:
        print_json(shares)
        return
    times = {"slot_time": "slot_seconds", f"last_{days}_days": "recent_slot_seconds"}
    rows = [
        {"project": share["project"]}
        | {part: decimal(size) for part, size in share["disk"].items() if size is not None}
        | {title: timedelta(seconds=round(share[field])) for title, field in times.items()}
        for share in shares
    ]
    print_table(rows, ["project", "originals", "datasets", "results", "total", "cap", *times])


@usage.command()
@click.argument("name")
@click.argument("size")
def cap(name: str, size: str) -> None:
    """Cap a project's disk at a SIZE such as 50GB, or lift the cap with `none`."""
    Client().cap_disk(name, None if size.lower() == "none" else size)
