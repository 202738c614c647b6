"""The reading option `rename`. Files keep the names they were read under, and each partition notes the new ones."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pithead.data.dataset import Dataset, Note
from pithead.data.reading.options import ReadOptions


def typed_by_either_name(options: ReadOptions, rename: Mapping[str, str]) -> ReadOptions:
    """`types` go by the new names, and a file may have the old ones or the new."""
    by_old = {old: options.types[new] for old, new in rename.items() if new in options.types}
    return options.model_copy(update={"types": options.types | by_old}) if by_old else options


def applicable(rename: Mapping[str, str], in_file: Collection[str]) -> dict[str, str]:
    """No column takes another's name in the file, so a model never reads one for the other."""
    return {old: new for old, new in rename.items() if old in in_file and new not in in_file}


def renamed(data: Dataset, rename: Mapping[str, str]) -> Dataset:
    if data.layout != "table" or not rename:
        return data
    names = applicable(rename, data.names)
    clashes = tuple(f"{old} to {new}" for old, new in rename.items() if old in data.names and old not in names)
    note = Note("Columns were not renamed, since the file has the new name too", len(clashes), "columns", clashes)
    starts = data.conventions.century_starts
    starts += tuple((names[old], year) for old, year in starts if old in names)
    conventions = replace(data.conventions, century_starts=starts)
    return replace(
        data,
        columns=tuple(replace(column, name=names.get(column.name, column.name)) for column in data.columns),
        partitions=tuple(replace(p, renamed=tuple(names.items()), conventions=conventions) for p in data.partitions),
        receipt=(*data.receipt, note) if clashes else data.receipt,
    )


def with_rename(options: Mapping[str, object], rename: Mapping[str, str]) -> dict[str, object]:
    """The options with another `rename`, and their `types` under its names."""
    before = ReadOptions.model_validate(options)
    in_file = {new: old for old, new in before.rename.items()}
    types = {in_file.get(name, name): kind for name, kind in before.types.items()}
    return {**options, "rename": dict(rename), "types": {rename.get(old, old): kind for old, kind in types.items()}}
