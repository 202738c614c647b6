"""Commands that start Pithead's processes, or work on its home directly."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from pithead.cli.supervisor import Child, become
from pithead.cli.tls import check_certificate
from pithead.cli.up import ONE_THREAD, check_port, is_ready, own_url, run_everything
from pithead.cli.warm_up import warm_up_in_background
from pithead.errors import PitheadError
from pithead.logs import start_logging
from pithead.settings import Settings

DEFAULT_PORT = 8700


def _path_setting(name: str, help: str) -> Callable[[Any], Any]:
    """An option that stands for the setting of its name, in this process and in those it starts."""

    def export(_context: click.Context, option: click.Parameter, path: Path | None) -> None:
        if path:
            os.environ[f"PITHEAD_{option.name}".upper()] = str(path)

    return click.option(name, type=click.Path(path_type=Path), callback=export, expose_value=False, help=help)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


home_option = _path_setting("--home", "Where Pithead keeps its data.")
certificate_option = _path_setting("--tls-certificate", "Serve HTTPS with the certificate and chain in this PEM file.")
key_option = _path_setting("--tls-key", "The certificate's private key, as a PEM file.")
host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
port_option = click.option("--port", default=DEFAULT_PORT, show_default=True, type=click.IntRange(1, 65535))
workers_option = click.option(
    "--workers", default=_cores, type=click.IntRange(1), help="Compute slots. By default, one for each core."
)


@click.command()
@home_option
@host_option
@port_option
@certificate_option
@key_option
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
@certificate_option
@key_option
def web(host: str, port: int) -> None:
    """Start the web server alone."""
    check_certificate(Settings.load())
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
    _become("pithead_worker", "worker", workers, warms_up=Settings.load().warm_up)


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
    url = site.settings.address("url") or own_url(site.settings, "127.0.0.1", DEFAULT_PORT)
    click.echo(tickets.sign_in_link(site, url, user))


@click.command()
@home_option
@click.argument("role", type=click.Choice(["web", "worker", "coordinator"]))
@port_option
def alive(role: str, port: int) -> None:
    """Exit with 0 if this machine's web server, worker or coordinator is up: a health check."""
    if role == "web":
        if not is_ready(Settings.load(), "127.0.0.1", port):
            raise PitheadError(f"No web server on port {port} is healthy.")
        return

    from pithead.broker.connection import UNREACHABLE, Broker
    from pithead.broker.nodes import live_nodes, name_prefix

    try:
        nodes = live_nodes(Broker(Settings.load().address("redis_url")))
    except UNREACHABLE:
        raise PitheadError("Redis is not answering.") from None
    if not any(node.name.startswith(name_prefix(role)) and node.slots for node, _ in nodes):
        raise PitheadError(f"No {role} on this machine has a heartbeat.")


def _become(*arguments: object, warms_up: bool = False) -> NoReturn:
    if Settings.load().address("redis_url") is None:
        raise PitheadError("Set PITHEAD_REDIS_URL, or use `pithead up`, which starts its own Redis.")
    os.environ.update(ONE_THREAD)
    if warms_up:
        Child("warm-up", warm_up_in_background).keep_running()
    become(sys.executable, "-P", "-m", *map(str, arguments))
