"""`pithead schedules`."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from pithead.cli.jobs import PRIORITIES, assignments, finish
from pithead.cli.printing import json_option, print_fields, print_list, print_table
from pithead.client import Client, Schedule
from pithead.errors import NotFoundError


def _settings_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--timezone", help="Such as Europe/Berlin. UTC by default."),
        click.option("--priority", type=PRIORITIES),
        click.option("--window-column", help="A date column, to train on recent rows only."),
        click.option("--window-days", type=int),
        click.option("--keep-versions", type=int),
        click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="A parameter to change."),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def schedules(context: click.Context, as_json: bool) -> None:
    """List the server's schedules, or act on one."""
    if not context.invoked_subcommand:
        rows = [
            schedule.fields
            | {"next_at": None if schedule.paused else schedule.next_runs[0]}
            | {"last": schedule.runs[0]["outcome"] if schedule.runs else None}
            for schedule in Client().schedules()
        ]
        print_list(rows, ["name", "in_words", "timezone", "paused", "next_at", "last"], as_json)


@schedules.command()
@click.argument("name")
@click.argument("job")
@click.argument("cron")
@_settings_options
def add(name: str, job: str, cron: str, changes: Sequence[str], **settings: Any) -> None:
    """Repeat a job on its dataset's newest version."""
    first = Client().job(job)
    settings = _given(settings) | {"params": first.params | assignments(changes), "job": first.id}
    _describe(first.client.schedule(name, cron, first.algorithm, first.dataset_name, **settings))


@schedules.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a schedule, with its next runs and recent outcomes."""
    _describe(_named(name))


@schedules.command()
@click.argument("name")
@click.option("--cron")
@click.option("--dataset")
@_settings_options
def edit(name: str, changes: Sequence[str], **settings: Any) -> None:
    """Change a schedule."""
    schedule = _named(name)
    _describe(schedule.update(params=schedule.params | assignments(changes), **_given(settings)))


@schedules.command()
@click.argument("name")
@click.option("--wait", is_flag=True)
def run(name: str, wait: bool) -> None:
    """Run a schedule now."""
    finish(_named(name).run(), wait)


@schedules.command()
@click.argument("name")
def pause(name: str) -> None:
    """Stop a schedule's timed runs."""
    _named(name).update(paused=True)


@schedules.command()
@click.argument("name")
def resume(name: str) -> None:
    """Start its timed runs again."""
    _named(name).update(paused=False)


@schedules.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete a schedule. Its model and jobs stay."""
    _named(name).delete()


def _named(name: str) -> Schedule:
    for schedule in Client().schedules():
        if name in (schedule.name, schedule.id):
            return schedule
    raise NotFoundError(f'There is no schedule "{name}".')


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _describe(schedule: Schedule) -> None:
    print_fields({name: value for name, value in schedule.fields.items() if name != "runs"})
    if schedule.runs:
        print_table(schedule.runs, ["created_at", "outcome", "job_id", "note"])
