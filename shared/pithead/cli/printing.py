"""Tables, summaries and progress bars in the terminal. A user's text is never taken for markup."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder in which to write each table as TABLE.csv.",
)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False))


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], title: str | None = None) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, title=title and Text(spell(title), "bold"), title_justify="left")
    for column in columns:
        table.add_column(Text(spell(column)), overflow="fold", no_wrap=column in ("id", "job"))
    for row in rows:
        table.add_row(*(Text(spell(row.get(column), column)) for column in columns))
    console = Console()
    console.width = console.width if console.is_terminal else 1000
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_list(rows: list[dict[str, Any]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        print_table(rows, columns)


def print_fields(fields: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(fields)
        return
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        if value not in (None, [], {}):
            click.echo(f"{name:<{width}}  {spell(value, name)}")


def print_receipt(notes: Iterable[Mapping[str, Any]], err: bool = False) -> None:
    for note in notes:
        second = f"In the {note['reading']} data: " if note.get("reading") not in (None, "data") else ""
        click.echo(f"{second}{spell(note['reason']).rstrip('.')}: {note['count']:,} {note['unit']}", err=err)


def spell(value: Any, name: str = "") -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list | tuple):
        return ", ".join(spell(part) for part in value)
    if isinstance(value, dict):
        return ", ".join(f"{spell(key)}={spell(part)}" for key, part in value.items() if part is not None)
    if name.endswith("_at"):
        return f"{datetime.fromisoformat(value).astimezone():%Y-%m-%d %H:%M:%S}"
    # Control characters in a file must not steer the terminal.
    return "".join(letter if letter.isprintable() else " " for letter in str(value))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console

    if not (console := Console(stderr=True)).is_terminal:
        yield lambda phase, fraction: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda phase, fraction: bar.update(task, description=spell(phase), completed=min(fraction, 0.999))
