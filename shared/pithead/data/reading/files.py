"""Makes one table of several files, whose columns match by name, in any order or case."""

from collections.abc import Sequence

from pithead.data.reading.found import File
from pithead.data.reading.receipt import Receipt
from pithead.errors import InputError


def leading(files: Sequence[File]) -> File:
    """The file whose layout and names the dataset takes."""
    first = next((file for file in files if file.header), files[0])
    for file in files:
        if file.layout != first.layout:
            raise InputError(
                f"{first.name} reads as {first.layout}, but {file.name} as {file.layout}. "
                "Set the layout, or upload them as separate datasets.",
                "layout",
            )
    return first


def match_columns(files: Sequence[File], first: File, receipt: Receipt) -> list[dict[str, str]]:
    """For each file, the dataset's name for each of its columns."""
    known = {name.lower(): name for name in first.names}
    matched = [_matched(file, first, known) for file in files]
    for file, names in zip(files, matched, strict=True):
        lacking = sorted(set(known.values()) - set(names.values()))
        shown = (f"{file.name}: {name}" for name in lacking)
        receipt.add("Columns that a file lacks were filled with gaps", len(lacking), "columns", shown)
    return matched


def _matched(file: File, first: File, known: dict[str, str]) -> dict[str, str]:
    names = file.names
    if not file.header and len(names) == len(first.names):
        # A long file cut into parts has its header in one of them.
        return dict(zip(names, first.names, strict=True))
    shared = len(set(map(str.lower, names)) & set(map(str.lower, first.names)))
    if not file.header or 2 * shared <= max(len(names), len(first.names)):
        raise InputError(
            f"{first.name} and {file.name} have different columns ({', '.join(first.names[:6])} against "
            f"{', '.join(names[:6])}). Upload them as separate datasets."
        )
    return {name: known.setdefault(name.lower(), name) for name in names}
