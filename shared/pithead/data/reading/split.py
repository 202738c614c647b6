"""The steps that open originals and split them into pieces, and how several files become one dataset."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pithead.data.dataset import ColumnType, Note
from pithead.data.reading.arff import is_arff, take_arff
from pithead.data.reading.dialect import find_dialect
from pithead.data.reading.lines import split_text
from pithead.data.reading.options import Limits, ReadOptions, Source
from pithead.data.reading.parquet import stretches, take_parquet
from pithead.data.reading.pieces import Intake, Split
from pithead.data.reading.receipt import Receipt, brief
from pithead.data.reading.records import is_json, take_json
from pithead.data.reading.sources import Member, members_of
from pithead.data.reading.tables import take_lines
from pithead.data.reading.text import decoded
from pithead.data.reading.workbook import take_workbook
from pithead.engine.runner import step
from pithead.engine.workspace import Workspace
from pithead.errors import InputError

_HEAD = 2**16

Stretch = tuple[Member, tuple[int, int]]
"""A file, and for Parquet a run of its row groups."""


@step
def list_stretches(space: Workspace, source: Source, limits: Limits) -> tuple[list[Stretch], tuple[Note, ...]]:
    members, notes = members_of(space, source, limits)
    return [
        (member, groups)
        for member in members
        for groups in (stretches(space.storage.path(member.key), limits) if member.form == "parquet" else [(0, 0)])
    ], notes


@step
def split_stretch(space: Workspace, stretch: Stretch, options: ReadOptions, limits: Limits, several: bool) -> Split:
    member, groups = stretch
    intake = Intake(space, limits)
    with _blaming(member.name if several else None):
        if member.form == "parquet":
            take_parquet(space.storage.path(member.key), groups, options, intake, member.keys)
        elif member.form == "workbook":
            take_workbook(space.storage.path(member.key), options, intake)
        else:
            _take_text(space, member, options, intake)
    split = intake.finish(member.name)
    if not several:
        return split
    pieces = tuple(replace(piece, origin=member.name) for piece in split.pieces)
    notes = tuple(replace(note, examples=tuple(f"{member.name}, {e}" for e in note.examples)) for note in split.notes)
    return replace(split, pieces=pieces, notes=notes)


@contextmanager
def _blaming(name: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error), error.field) from None


def _take_text(space: Workspace, member: Member, options: ReadOptions, intake: Intake) -> None:
    with decoded(space, member, options.encoding, intake.limits) as text:
        intake.reading["encoding"] = text.encoding
        head = text.peek(whole_lines=False)
        if options.encoding is None and not text.encoding.startswith("utf"):
            reason = f"The text was read as {text.encoding}; set the encoding if its letters look wrong"
            words = dict.fromkeys(brief(word) for word in head[:_HEAD].replace(",", " ").split() if not word.isascii())
            intake.receipt.add(reason, 1, "files", words)
        if options.delimiter is None and is_json(head):
            take_json(text, options, intake)
        elif is_arff(head):
            take_arff(text, options, intake)
        else:
            dialect = find_dialect(text, member.name, options, intake.receipt)
            intake.reading |= {"delimiter": dialect.delimiter, "quote": dialect.quote}
            take_lines(split_text(text, dialect, intake.receipt), options, intake)


def joined(splits: Sequence[Split], receipt: Receipt) -> Split:
    """Files of one layout as one. Their columns match by name, in any order or case."""
    filled = [split for split in splits if split.pieces]
    if not filled:
        what = "only a header" if any(split.reading.get("header") for split in splits) else "no rows"
        hint = ", or turn the header off if that line is data" if what != "no rows" else ""
        raise InputError(f"The file is empty: it holds {what}. Export it again with its data{hint}.")
    first = next((split for split in filled if split.header), filled[0])
    known = {name.lower(): name for name in first.names}
    pieces = []
    declared: dict[str, ColumnType] = {}
    for split in filled:
        if split.layout != first.layout:
            raise InputError(
                f"{first.name} reads as {first.layout}, but {split.name} as {split.layout}. "
                "Set the layout, or upload them as separate datasets.",
                "layout",
            )
        renamed = _matched(split, first, known)
        pieces += [replace(p, names={renamed[name]: name for name in p.names}) for p in split.pieces]
        declared |= {renamed[name]: kind for name, kind in split.declared.items() if name in renamed}
    for split in filled:
        lacking = sorted(set(known.values()) - set(_matched(split, first, known).values()))
        shown = (f"{split.name}: {name}" for name in lacking)
        receipt.add("Columns that a file lacks were filled with gaps", len(lacking), "columns", shown)
    return replace(first, pieces=tuple(pieces), declared=declared, sheets=first.sheets)


def _matched(split: Split, first: Split, known: dict[str, str]) -> dict[str, str]:
    names = split.names
    if not split.header and len(names) == len(first.names):
        # A long file cut into parts has its header in one of them.
        return dict(zip(names, first.names, strict=True))
    shared = len(set(map(str.lower, names)) & set(map(str.lower, first.names)))
    if not split.header or 2 * shared <= max(len(names), len(first.names)):
        raise InputError(
            f"{first.name} and {split.name} have different columns ({', '.join(first.names[:6])} against "
            f"{', '.join(names[:6])}). Upload them as separate datasets."
        )
    return {name: known.setdefault(name.lower(), name) for name in names}
