"""Declares a parameter once, for the form, the API schema, the command line and the reference."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from pithead.engine.codec import Schema
from pithead.engine.refusals import refusal_of

S = TypeVar("S", bound=Schema)

REQUIRED: Any = ...


def option(
    default: Any,
    title: str,
    description: str,
    *,
    advanced: bool = False,
    picks: Literal["column", "dataset"] | None = None,
    types: Sequence[str] = (),
    of: str | None = None,
    labels: Mapping[str, str] | None = None,
    only_if: Mapping[str, Sequence[Any]] | None = None,
    **constraints: Any,
) -> Any:
    """A pydantic field with hints for the form.

    `picks="column"`: the value is a column's name, or a list of them, or a mapping keyed by them. The form
    lists those of the given `types` first. They are columns of the dataset in parameter `of`, if given.
    `picks="dataset"`: the value names a second dataset, which the algorithm finds in `Task.others`.
    `labels` words each choice; `only_if` shows the field only when other parameters have those values.
    """
    hints: dict[str, Any] = {
        "advanced": advanced,
        "picks": picks,
        "types": list(types),
        "of": of,
        "labels": dict(labels or {}),
        "only_if": {name: list(values) for name, values in (only_if or {}).items()},
    }
    used = {name: hint for name, hint in hints.items() if hint}
    return Field(default, title=title, description=description, json_schema_extra=used, **constraints)


def hints_of(schema: type[Schema]) -> dict[str, dict[str, Any]]:
    return {
        name: dict(field.json_schema_extra) if isinstance(field.json_schema_extra, dict) else {}
        for name, field in schema.model_fields.items()
    }


def validate(schema: type[S], values: Mapping[str, Any]) -> S:
    """Raises an `InputError` that names every bad parameter. Validators may raise their own."""
    try:
        return schema.model_validate(values)
    except ValidationError as invalid:
        raise refusal_of(invalid, schema.model_fields) from None
