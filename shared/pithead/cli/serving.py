"""Commands that start Pithead's processes, or work on its home directly."""

import os
from pathlib import Path
from typing import NoReturn

import click

from pithead.cli.supervisor import become
from pithead.cli.up import ONE_THREAD, check_port, role_command, run_everything
from pithead.errors import PitheadError
from pithead.logs import start_logging
from pithead.settings import Settings

DEFAULT_PORT = 8700


def _set_home(_context: click.Context, _option: click.Parameter, folder: Path | None) -> None:
    if folder:
        os.environ["PITHEAD_HOME"] = str(folder)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


home_option = click.option(
    "--home",
    type=click.Path(path_type=Path),
    callback=_set_home,
    expose_value=False,
    help="Where Pithead keeps its data.",
)
host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
port_option = click.option("--port", default=DEFAULT_PORT, show_default=True, type=click.IntRange(1, 65535))
workers_option = click.option(
    "--workers", default=_cores, type=click.IntRange(1), help="Compute slots. By default, one for each core."
)


@click.command()
@home_option
@host_option
@port_option
@workers_option
@click.option("--no-browser", is_flag=True, help="Open no browser.")
def up(host: str, port: int, workers: int, no_browser: bool) -> None:
    """Start Redis, the web server, a coordinator and a worker."""
    settings = Settings.load()
    start_logging(settings, "up")
    run_everything(settings, host, port, workers, not no_browser)


@click.command()
@home_option
@host_option
@port_option
def web(host: str, port: int) -> None:
    """Start the web server alone."""
    check_port(host, port)
    _become("pithead_web", host, port)


@click.command()
@home_option
def coordinator() -> None:
    """Start a coordinator alone."""
    _become("pithead_worker", "coordinator")


@click.command()
@home_option
@workers_option
def worker(workers: int) -> None:
    """Start a worker alone."""
    _become("pithead_worker", "worker", workers)


@click.command()
@home_option
@click.argument("user", default="owner")
def link(user: str) -> None:
    """Print a sign-in link, which works once. Run it where the catalog can be reached."""
    from pithead.service import accounts, tickets
    from pithead.service.site import Site

    site = Site(Settings.load())
    site.catalog.migrate()
    accounts.prepare(site)
    click.echo(tickets.sign_in_link(site, site.settings.address("url") or f"http://127.0.0.1:{DEFAULT_PORT}", user))


@click.command()
@home_option
@click.argument("role", type=click.Choice(["worker", "coordinator"]))
def alive(role: str) -> None:
    """Exit with 0 if this machine's worker or coordinator is up: a health check."""
    from pithead.broker.connection import UNREACHABLE, Broker
    from pithead.broker.nodes import live_nodes, name_prefix

    try:
        nodes = live_nodes(Broker(Settings.load().address("redis_url")))
    except UNREACHABLE:
        raise PitheadError("Redis is not answering.") from None
    if not any(node.name.startswith(name_prefix(role)) and node.slots for node, _ in nodes):
        raise PitheadError(f"No {role} on this machine has a heartbeat.")


def _become(*arguments: object) -> NoReturn:
    if Settings.load().address("redis_url") is None:
        raise PitheadError("Set PITHEAD_REDIS_URL, or use `pithead up`, which starts its own Redis.")
    os.environ.update(ONE_THREAD)
    become(*role_command(*arguments))
