"""`--project`, which may stand anywhere in a command that calls a server."""

import os

import click


def _choose(context: click.Context, parameter: click.Parameter, name: str | None) -> None:
    if name is not None:
        os.environ["PITHEAD_PROJECT"] = name


project_option = click.option(
    "--project", metavar="NAME", expose_value=False, callback=_choose, help="The project, if not PITHEAD_PROJECT."
)


def add_project_option(command: click.Command) -> None:
    """To its subcommands too. One that has an option of that name keeps its own."""
    if not any("--project" in parameter.opts for parameter in command.params):
        project_option(command)
    for subcommand in getattr(command, "commands", {}).values():
        add_project_option(subcommand)
