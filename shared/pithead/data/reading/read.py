"""Reads stored originals into a dataset, in rounds on workers.

1. Each file is split into pieces of text or, from Parquet, of typed values.
2. Every piece counts what its cells could be; the coordinator gives each column a type from the sums.
3. Every piece is converted, and becomes a partition.
4. The columns are profiled, which tells categories from identifiers and free text.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from pithead.data.dataset import Column, Conventions, Dataset, Partition
from pithead.data.profile import profiled
from pithead.data.reading.column_types import column_conventions, file_conventions, final_type, first_type
from pithead.data.reading.convert import convert
from pithead.data.reading.evidence import Evidence, gather_evidence, merge_evidence
from pithead.data.reading.options import Limits, ReadOptions, Source
from pithead.data.reading.pieces import Piece, Split, check_width
from pithead.data.reading.receipt import Receipt
from pithead.data.reading.split import joined, list_stretches, split_stretch
from pithead.engine.runner import Runner
from pithead.errors import InputError


def read_dataset(runner: Runner, sources: Sequence[Source], options: ReadOptions, limits: Limits) -> Dataset:
    receipt = Receipt()
    with runner.stage("Splitting into rows", 0, 0.45):
        split = _split(runner, sources, options, limits, receipt)
    if split.layout == "table":
        data = _table(runner, split, options, receipt)
    else:
        partitions = _partitions(split.pieces, [piece.files for piece in split.pieces], Conventions())
        with runner.stage("Counting items", 0.45, 1):
            columns = profiled(runner, partitions, [Column(split.names[0], "category")])
        data = Dataset(split.layout, columns, partitions, False, sum(piece.cells for piece in split.pieces))
    _note_lookalikes(data.columns, receipt)
    found = {"layout": split.layout} | split.reading
    found |= {"decimal": data.conventions.decimal, "date_order": data.conventions.date_order}
    reading = {name: value for name, value in found.items() if value is not None}
    reading |= options.model_dump(exclude_defaults=True, exclude={"sheet"})
    return replace(
        data, reading=reading, receipt=receipt.notes, sheets=split.sheets, header_in_doubt=split.header_in_doubt
    )


def _split(runner: Runner, sources: Sequence[Source], options: ReadOptions, limits: Limits, receipt: Receipt) -> Split:
    if not 0 < len(sources) <= limits.files:
        raise InputError(f"A dataset takes from 1 to {limits.files:,} files, not {len(sources):,}.", "file")
    stretches = []
    for listed, notes in runner.map(list_stretches, sources, limits):
        stretches += listed
        receipt.extend(notes)
    several = len({member for member, _ in stretches}) > 1
    splits = runner.map(split_stretch, stretches, options, limits, several)
    for (_, groups), split in zip(stretches, splits, strict=True):
        # Each stretch of a Parquet file says the same about its columns.
        receipt.extend(note for note in split.notes if note.unit != "columns" or groups[0] == 0)
    split = joined(splits, receipt)
    check_width(len(split.names), limits)
    return split


def _table(runner: Runner, split: Split, options: ReadOptions, receipt: Receipt) -> Dataset:
    with runner.stage("Finding column types", 0.45, 0.6):
        evidence = runner.fold(gather_evidence, merge_evidence, split.pieces, split.names)
    split, seen = _without_empty_columns(split, dict(zip(split.names, evidence, strict=True)), receipt)
    columns = [
        Column(name, options.types.get(name) or first_type(name, seen[name], split.declared.get(name))) for name in seen
    ]
    for name in options.types:
        Dataset("table", tuple(columns), ()).column(name, "types")
    given = Conventions(options.decimal, options.date_order)
    shown = file_conventions(columns, list(seen.values()))
    delimiter = split.reading.get("delimiter")
    own = [column_conventions(column, seen[column.name], given, shown, delimiter, receipt) for column in columns]
    with runner.stage("Converting columns", 0.6, 0.8):
        converted = runner.map(convert, split.pieces, columns, own)
    for _, notes in converted:
        receipt.extend(notes)
    in_force = Conventions(given.decimal or shown.decimal, given.date_order or shown.date_order)
    partitions = _partitions(split.pieces, [files for files, _ in converted], in_force)
    with runner.stage("Profiling columns", 0.8, 1):
        described = profiled(runner, partitions, columns)
    # In a few points with no header, a first column of 1, 2, 3 may well be a coordinate.
    index = columns[0].name if split.header or sum(piece.rows for piece in split.pieces) >= 20 else None
    typed = tuple(
        column
        if (name := column.name) in options.types
        else replace(
            column,
            type=final_type(column, seen[name], split.declared.get(name), name == index in split.unnamed),
            distinct=min(column.distinct, seen[name]["filled"]),
        )
        for column in described
    )
    return Dataset("table", typed, partitions, split.header, sum(piece.rows for piece in split.pieces) * len(typed))


def _without_empty_columns(
    split: Split, seen: dict[str, Evidence], receipt: Receipt
) -> tuple[Split, dict[str, Evidence]]:
    if not any(evidence["filled"] for evidence in seen.values()):
        raise InputError("Every cell of the file is empty. Export it again with its data.")
    empty = [name for name in split.unnamed if name in seen and not seen[name]["filled"]]
    if not empty:
        return split, seen
    receipt.add("Columns with no name and no values were left out", len(empty), "columns", empty)
    kept = [name for name in seen if name not in empty]
    renamed = {name: name if split.header else f"column{position}" for position, name in enumerate(kept, 1)}
    pieces = tuple(
        replace(piece, names={renamed[name]: piece.names[name] for name in kept if name in piece.names}, spare=True)
        for piece in split.pieces
    )
    unnamed = tuple(renamed[name] for name in split.unnamed if name in renamed)
    return replace(split, pieces=pieces, unnamed=unnamed), {renamed[name]: seen[name] for name in kept}


def _partitions(
    pieces: Sequence[Piece], files: Sequence[tuple[str, ...]], conventions: Conventions
) -> tuple[Partition, ...]:
    starts = [0, *accumulate(piece.rows for piece in pieces)]
    return tuple(
        Partition(index, starts[index], piece.rows, files[index], conventions=conventions)
        for index, piece in enumerate(pieces)
    )


def _note_lookalikes(columns: Sequence[Column], receipt: Receipt) -> None:
    """`Paris` and `paris.` may be one value or two. They stay as typed, and the receipt says so."""
    for column in columns:
        if column.type == "category":
            reason = f'Values in "{column.name}" that differ only in case or punctuation were kept apart'
            shown = (f"{rare} beside {usual}" for rare, usual in column.lookalikes)
            receipt.add(reason, len(column.lookalikes), "values", shown)
