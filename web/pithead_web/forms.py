"""Forms from pydantic schemas: a field for each parameter, and the parameters from what a browser sends back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from werkzeug.datastructures import MultiDict

from pithead.data.dataset import Column
from pithead.engine.codec import Schema
from pithead.errors import InputError
from pithead_web import wording

T = TypeVar("T")

Widget = Literal[
    "text", "number", "switch", "choice", "choices", "column", "columns", "dataset",
    "lines", "numbers", "matrix", "rows", "mapping", "json",
]  # fmt: skip


@dataclass(frozen=True)
class Field:
    name: str
    widget: Widget
    title: str
    description: str
    default: Any
    required: bool
    hints: Mapping[str, Any]
    """See `pithead.engine.options.option`."""
    choices: tuple[tuple[Any, str], ...] = ()
    parts: tuple["Field", ...] = ()
    """The cells of one row, for `rows` and `mapping`."""

    @property
    def picks_columns(self) -> bool:
        return self.hints.get("picks") == "column" or any(part.picks_columns for part in self.parts)

    @property
    def conditions(self) -> dict[str, list[str]]:
        """For each parameter that it depends on, the texts with which it is shown."""
        return {name: list(map(as_text, values)) for name, values in self.hints.get("only_if", {}).items()}

    def text(self, value: Any) -> str:
        if value is None:
            return ""
        if self.widget == "json":
            return value if isinstance(value, str) else json.dumps(value)
        if self.widget == "matrix":
            return "\n".join(map(as_text, value))
        return "\n".join(map(as_text, value)) if self.widget == "lines" else as_text(value)

    def in_words(self, value: Any) -> str:
        if self.widget == "rows":
            return "; ".join(" ".join(p.in_words(row[p.name]) for p in self.parts if p.name in row) for row in value)
        return next((words for choice, words in self.choices if choice == value), wording.setting(value))

    def ordered(self, columns: Sequence[Column], picked: Sequence[str]) -> list[Column]:
        """Those picked, in the order given, which may matter; then those of a suitable type."""
        places = {name: place for place, name in enumerate(picked)}
        suited = self.hints.get("types", ())
        return sorted(columns, key=lambda column: (places.get(column.name, len(places)), column.type not in suited))

    def rows(self, value: Any) -> list[dict[str, Any]]:
        if self.widget == "mapping":
            return [{"key": key, "value": inner} for key, inner in (value or {}).items()]
        return list(value or [])

    def read(self, form: "MultiDict[str, str]") -> Any:
        """What was entered, or None. Numbers stay text, for the schema to convert or refuse."""
        if self.parts:
            cells = zip(*(form.getlist(f"{self.name}.{part.name}") for part in self.parts), strict=False)
            rows = [{p.name: p.parse([text]) for p, text in zip(self.parts, row, strict=True)} for row in cells]
            # Only an untouched row is left out. One that is half filled in is for the schema to refuse.
            rows = [row for row in rows if any(row[p.name] not in (None, p.default) for p in self.parts)]
            if self.widget == "mapping":
                return {row["key"]: row["value"] for row in rows} or None
            return [{name: cell for name, cell in row.items() if cell is not None} for row in rows] or None
        return self.parse(form.getlist(self.name))

    def parse(self, texts: Sequence[str]) -> Any:
        texts = [text for text in texts if text.strip() or (text and self.widget == "text")]
        if not texts:
            return None
        chosen = {as_text(value): value for value, _ in self.choices}
        lines = [line.strip() for text in texts for line in text.splitlines() if line.strip()]
        match self.widget:
            case "choices" | "columns":
                return [chosen.get(text, text) for text in texts]
            case "lines":
                return lines
            case "numbers":
                return _split(" ".join(lines))
            case "matrix":
                return list(map(_split, lines))
            case "number":
                return _without_percent(texts[-1].strip())
            case "json":
                try:
                    return json.loads(texts[-1])
                except ValueError:
                    raise InputError(f"{self.title}: this is not valid JSON.", self.name) from None
        return chosen.get(texts[-1], texts[-1])


def fields_of(schema: type[Schema]) -> tuple[Field, ...]:
    described = schema.model_json_schema()
    return _fields(described, described.get("$defs", {}))


def read_form(fields: Sequence[Field], form: "MultiDict[str, str]") -> dict[str, Any]:
    """The values that differ from their defaults."""
    entered = [(field, field.read(form)) for field in fields]
    return {f.name: value for f, value in entered if value is not None and f.text(value) != f.text(f.default)}


def one_of(choices: Iterable[T], form: Mapping[str, str], name: str, default: T | None = None) -> T:
    for choice in choices:
        if choice == form.get(name, default):
            return choice
    raise InputError(f"{name}: choose one of {', '.join(map(str, choices))}.", name)


def settings_in_words(schema: type[Schema], values: Mapping[str, Any]) -> list[tuple[str, str]]:
    fields = {field.name: field for field in fields_of(schema)}
    return [(fields[n].title, fields[n].in_words(v)) if n in fields else (n, str(v)) for n, v in values.items()]


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return "" if value is None else str(value)


def _fields(described: Mapping[str, Any], definitions: Mapping[str, Any]) -> tuple[Field, ...]:
    required = described.get("required", ())
    return tuple(_field(name, own, definitions, name in required) for name, own in described["properties"].items())


def _field(name: str, own: Mapping[str, Any], definitions: Mapping[str, Any], required: bool = False) -> Field:
    field = Field(
        name,
        "text",
        own.get("title") or wording.label(name),
        own.get("description", ""),
        own.get("default"),
        required,
        own,
    )
    kinds = _kinds(own, definitions)
    kind, picks = kinds[0], own.get("picks")
    if choices := _choices(kinds, own):
        is_switch = kind.get("type") == "boolean" and field.default is not None
        return replace(field, widget="switch" if is_switch else "choice", choices=choices)
    if kind.get("type") == "array":
        inner = _kinds(kind.get("items", {}), definitions)
        if "properties" in inner[0]:
            return replace(field, widget="rows", parts=_fields(inner[0], definitions))
        if choices := _choices(inner, own):
            return replace(field, widget="choices", choices=choices)
        lists: dict[Any, Widget] = {"string": "lines", "number": "numbers", "integer": "numbers", "array": "matrix"}
        return replace(field, widget="columns" if picks == "column" else lists.get(inner[0].get("type"), "json"))
    if kind.get("type") == "object":
        if not isinstance(values := kind.get("additionalProperties"), dict):
            return replace(field, widget="json")
        keys = {**own, "anyOf": [{"type": "string"}], "title": "Column" if picks else "Name", "default": None}
        parts = _field("key", keys, definitions, True), _field("value", values, definitions, True)
        return replace(field, widget="mapping", parts=parts)
    return replace(field, widget=picks or ("number" if kind.get("type") in ("number", "integer") else "text"))


def _kinds(own: Mapping[str, Any], definitions: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The types that a value may have, other than null."""
    kinds = [definitions[k["$ref"].rpartition("/")[2]] if "$ref" in k else k for k in own.get("anyOf", [own])]
    return [kind for kind in kinds if kind.get("type") != "null"]


def _choices(kinds: Sequence[Mapping[str, Any]], own: Mapping[str, Any]) -> tuple[tuple[Any, str], ...]:
    if [kind.get("type") for kind in kinds] == ["boolean"]:
        return (True, "Yes"), (False, "No")
    if not all("enum" in kind or "const" in kind for kind in kinds):
        return ()
    values = [value for kind in kinds for value in kind.get("enum", [kind.get("const")])]
    return tuple((value, own.get("labels", {}).get(str(value), wording.label(str(value)))) for value in values)


def _split(line: str) -> list[str]:
    return re.findall(r"[^\s,;\[\]]+", line)


def _without_percent(text: str) -> str:
    """Shares are shown as percentages, so they may be typed as such. A decimal's exponent keeps them exact."""
    return f"{text[:-1].strip()}e-2" if re.fullmatch(r"\d*\.?\d+\s*%", text) else text
