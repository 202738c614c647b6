"""Writes docs/reference.md from the code: `make docs`. A test checks that it is current."""

from pathlib import Path

from pithead.data.reading import ReadOptions
from pithead.mining.contract import QUESTIONS
from pithead.mining.registry import algorithm_names, find_algorithm
from pithead.settings import Settings

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"

INTRODUCTION = """# Reference

Generated from the code by `make docs`. A parameter has the same name in the API and in Python; on the command line,
`min_support` is `--min-support`. There, a list is `a,b` or the option repeated, and a mapping or nested list is JSON.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def page() -> str:
    algorithms = [a for a in map(find_algorithm, algorithm_names()) if a.fit.__module__.startswith("pithead.")]
    rows = {algorithm.name: _rows(algorithm.params) for algorithm in algorithms}
    everywhere = _shared(list(rows.values()), len(rows))
    parts = [INTRODUCTION, "## Every algorithm\n", _table(everywhere)]
    for family, question in QUESTIONS.items():
        members = [algorithm for algorithm in algorithms if algorithm.family == family]
        shared = [
            row for row in _shared([rows[a.name] for a in members], len(members) // 2 + 1) if row not in everywhere
        ]
        parts += [f"## {question}\n", "Unless it says otherwise, each method here takes:\n", _table(shared)]
        for algorithm in members:
            own = [row for row in rows[algorithm.name] if row not in everywhere + shared]
            lacks = [row[0] for row in shared if row[0] not in [name for name, *_ in rows[algorithm.name]]]
            parts += [
                f"### `{algorithm.name}`: {algorithm.title}\n",
                f"{algorithm.when} After {algorithm.citation.rstrip('.')}.\n",
            ]
            parts += [f"It does not take {', '.join(lacks)}.\n"] * bool(lacks) + [_table(own)] * bool(own)
            for name, lookup in algorithm.lookups.items():
                parts += [f"Lookup `{name}`: {lookup.title}\n", _table(_rows(lookup.params))]
    settings = [
        (f"`PITHEAD_{name.upper()}`", _setting_default(field.default), field.description)
        for name, field in Settings.model_fields.items()
    ]
    parts += ["## Reading options\n", "Each is detected when absent.\n", _table(_rows(ReadOptions))]
    return "\n".join([*parts, "## Settings\n", _table(settings, ("Variable", "Default", "Meaning"))])


def _rows(schema):
    described = schema.model_json_schema()
    return [
        (
            f"`{name}`",
            _values(field),
            "required" if name in described.get("required", ()) else _default(field),
            field.get("description", ""),
        )
        for name, field in described["properties"].items()
    ]


def _shared(tables, least):
    distinct = dict.fromkeys(row for table in tables for row in table)
    return [row for row in distinct if sum(row in table for table in tables) >= least]


def _values(field) -> str:
    if "anyOf" in field:
        kinds = [kind | {"picks": field.get("picks")} for kind in field["anyOf"] if kind.get("type") != "null"]
        return " or ".join(map(_values, kinds))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{choice}`" for choice in field.get("enum") or [field["const"]])
    if field.get("type") == "array":
        return f"list of {_values(field.get('items', {}) | {'picks': field.get('picks')})}"
    if field.get("type", "object") == "object":
        return "mapping"
    bounds = [f"{sign} {field[bound]:,.10g}" for bound, sign in _BOUNDS.items() if abs(field.get(bound, 1e18)) < 1e18]
    return f"{field.get('picks') or field['type'].replace('string', 'text')} {', '.join(bounds)}".strip()


def _default(field) -> str:
    default = field.get("default")
    return "" if default in (None, [], {}) else f"`{str(default).lower() if isinstance(default, bool) else default}`"


def _setting_default(default) -> str:
    if hasattr(default, "human_readable"):
        return default.human_readable(decimal=default % 1000 == 0, separator=" ").replace(".0", "")
    return f"`{default}`" if isinstance(default, int | str) and default else ""


def _table(rows, header=("Parameter", "Values", "Default", "Meaning")) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page())
