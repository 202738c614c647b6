"""Command-line options, made from a schema's fields."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import click

from pithead.engine.codec import Schema
from pithead.errors import InputError
from pithead.mining.contract import Algorithm
from pithead.mining.registry import algorithm_names, find_algorithm, load_plugins


class SchemaOptions:
    def __init__(self, schema: type[Schema], note: str = "") -> None:
        described = schema.model_json_schema()
        self.fields: dict[str, Any] = described["properties"]
        self.required, self.note = described.get("required", []), note

    def options(self) -> list[click.Option]:
        return [self._option(name, field) for name, field in self.fields.items()]

    def values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that were given. Pydantic turns their text into numbers and choices."""
        values = {}
        for name, field in self.fields.items():
            value, form = given[name], _form(field)
            if form == "names":
                value = [part.strip() for part in value[0].split(",")] if len(value) == 1 else list(value) or None
                value = _json(name, given[name][0]) if value and value[0].startswith("[") else value
            elif form == "json" and value is not None:
                value = _json(name, value)
            if value is not None:
                values[name] = value
        return values

    def _option(self, name: str, field: Mapping[str, Any]) -> click.Option:
        flag, form = f"--{name.replace('_', '-')}", _form(field)
        default = f" [default: {field['default']}]" if field.get("default") not in (None, [], {}) else ""
        help = f"{self.note}{field.get('description', '')}{default}"
        if form == "boolean":
            return click.Option([f"{flag}/--no-{flag[2:]}", name], default=None, help=help)
        choices = [str(choice) for kind in field.get("anyOf", [field]) for choice in kind.get("enum", ())]
        metavar = "|".join(choices) or (field.get("picks") or {"names": "a", "string": "text"}.get(form, form)).upper()
        metavar += ",…" if form == "names" else ""
        return click.Option(
            [flag, name], multiple=form == "names", required=name in self.required, metavar=metavar, help=help
        )


class PerAlgorithm(click.Group):
    """A command with a subcommand for each algorithm."""

    def __init__(self, name: str, help: str, make: Callable[[Algorithm[Any]], click.Command]) -> None:
        super().__init__(name, help=help, subcommand_metavar="ALGORITHM FILE [OPTIONS]")
        self.make = make

    def list_commands(self, ctx: click.Context) -> list[str]:
        load_plugins()
        return algorithm_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        load_plugins()
        algorithm = find_algorithm(cmd_name)
        command = self.make(algorithm)
        command.name, command.help = algorithm.name, f"{algorithm.title}. {algorithm.when}"
        command.short_help = algorithm.when
        return command


def _form(field: Mapping[str, Any]) -> str:
    kind = field.get("anyOf", [field])[0]
    if kind.get("type") == "array":
        return "names" if kind.get("items", {}).get("type") in ("string", "integer", "number") else "json"
    return "json" if kind.get("type", "object") == "object" else str(kind["type"])


def _json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"--{name.replace('_', '-')} takes JSON: {error}.", name) from None
