"""`pithead audit`."""

from pathlib import Path

import click

from pithead.cli.printing import json_option, print_list
from pithead.client import Client


@click.command()
@click.option("--user")
@click.option("--project", help="Only this project's entries.")
@click.option("--action", help="Such as download or sign_in_failed.")
@click.option("--since", help="A date or time. Without a zone, UTC.")
@click.option("--before", help="A date or time.")
@click.option("--search", help="Text in any field but the time.")
@click.option("--page", type=int, default=1, help="Each has 100 entries.")
@click.option("--out", type=click.Path(path_type=Path), help="Save all that match as .csv, .xlsx, .json or .parquet.")
@json_option
def audit(page: int, out: Path | None, as_json: bool, **filters: str | None) -> None:
    """Show the audit log, the newest first."""
    if out:
        Client().download_audit(out, **filters)
    else:
        columns = ["time", "user", "project", "action", "subject", "detail"]
        print_list(Client().audit(page=page, **filters), columns, as_json)
