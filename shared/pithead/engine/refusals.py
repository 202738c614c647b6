"""Says in plain words what is wrong with some values, and all of it at once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pithead.errors import InputError

T = TypeVar("T")

_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "dict": "names with their values",
    "model": "names with their values",
    "date": "a date such as 2024-12-31",
}
"""By the first word of pydantic's type of error."""
_BOUNDS = {
    "ge": "a number of at least {}",
    "gt": "a number above {}",
    "le": "a number of at most {}",
    "lt": "a number below {}",
    "min_length": "at least {}",
    "max_length": "at most {}",
}
_MOST_TOLD = 3
"""Of the faults within one parameter."""


def refusal_of(invalid: ValidationError, known: Collection[str] = ()) -> InputError:
    """A problem for each parameter at fault. `known` lists the parameters, for whoever misspelt one."""
    unknown: list[str] = []
    found: dict[str | None, list[ErrorDetails]] = defaultdict(list)
    for error in invalid.errors():
        name = str(error["loc"][0]) if error["loc"] else None
        if name is not None and error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
            unknown.append(name)
        else:
            found[name].append(error)
    listed = f" The parameters are: {', '.join(known)}." if known else ""
    # A misspelt name explains a missing one, so it goes first.
    problems = [InputError(f'Unknown parameter "{name}".{listed * (name == unknown[-1])}', name) for name in unknown]
    for name, errors in found.items():
        text = "; ".join(_complaints(errors)[:_MOST_TOLD])
        problems.append(InputError(f"{name}: {text}." if name else f"{text[0].upper()}{text[1:]}.", name))
    return InputError.of_all(problems)


def check_thoroughly(check: Callable[[Mapping[str, Any]], T], values: Mapping[str, Any]) -> T:
    """A check stops at its first refusal. So it is tried again without the values refused, to find the others."""
    try:
        return check(values)
    except InputError as refusal:
        problems = list(refusal.problems)
    while len(rest := {n: v for n, v in values.items() if all(n != p.field for p in problems)}) < len(values):
        values = rest
        try:
            check(values)
        except InputError as refusal:
            # Any other refusal may be only for the lack of what was left out.
            problems += [problem for problem in refusal.problems if problem.field in values]
    raise InputError.of_all(problems)


def _complaints(errors: list[ErrorDetails]) -> list[str]:
    """A value that may be of several types fails once for each, which makes one complaint."""
    complaints, wanted = [], defaultdict[tuple[str, str], list[str]](list)
    for error in errors:
        kind, inner, given = error["type"], error["loc"][1:], error["input"]
        entry = next((f"entry {part + 1}" for part in inner if isinstance(part, int)), "")
        if kind == "missing":
            complaints.append(f"{entry} has no {inner[-1]}. Give one, or remove it" if entry else "this needs a value")
        elif kind == "extra_forbidden":
            complaints.append(f'{entry or "it"} has "{inner[-1]}", which is unknown')
        elif "[key]" in inner and given is None:
            complaints.append("an entry has a value, but does not say what for. Complete it, or remove it")
        elif words := _wanted(error):
            is_quoted = kind.endswith(("_parsing", "literal_error")) and isinstance(given, str)
            wanted[f"in {entry}, " if entry else "", f', not "{given[:40]}"' if is_quoted else ""].append(words)
        else:
            complaints.append(error["msg"].removeprefix("Value error, ").rstrip("."))
    asked = [f"{where}give {' or '.join(dict.fromkeys(kinds))}{got}" for (where, got), kinds in wanted.items()]
    return [*dict.fromkeys(complaints), *asked]


def _wanted(error: ErrorDetails) -> str | None:
    context = error.get("ctx", {})
    if "expected" in context:
        return str(context["expected"]).replace("'", '"')
    for name, words in _BOUNDS.items():
        if name in context:
            bound = context[name]
            unit = "character" if error["type"].startswith("string") else "value"
            counted = f" {unit}{'s' * (bound != 1)}" if name.endswith("length") else ""
            return words.format(f"{bound:,}".removesuffix(".0") + counted)
    return None if context else _WANTED.get(error["type"].partition("_")[0])
