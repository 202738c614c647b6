"""Renames a dataset's columns, by reading it again with the option `rename`, which later versions inherit."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlalchemy import select

from pithead.catalog.tables import DatasetVersion, Schedule
from pithead.data.dataset import Dataset
from pithead.data.reading.renaming import with_rename
from pithead.engine.options import hints_of
from pithead.errors import ConflictError, InputError, check_all
from pithead.mining.registry import algorithm_names, find_algorithm
from pithead.service import datasets
from pithead.service.kinds.read import read_again
from pithead.service.listing import clean_name
from pithead.service.site import Site


def rename_columns(
    site: Site, user: str, dataset_id: str, names: Mapping[str, str], fields: Mapping[str, str] | None = None
) -> DatasetVersion:
    """`names` are the new names by the present ones. `fields` says where a form asked for each."""
    version = datasets.get(site, dataset_id)
    data = site.dataset(version)
    if data.layout != "table" or version.upload is None:
        raise ConflictError("Only the columns of a table that was read from a file or a source can be renamed.")
    if not (changes := _checked(data, names, fields or {})):
        return version
    is_newest = version.created_at >= datasets.get(site, version.name).created_at
    rename = version.options.get("rename", {}) | {old: changes.get(now, now) for now, old in data.file_names.items()}
    options = with_rename(version.options, {old: new for old, new in rename.items() if old != new})
    renamed = read_again(site, user, version.id, options)
    if is_newest:
        with site.catalog.writing() as session:
            for schedule in session.scalars(select(Schedule).where(Schedule.algorithm.in_(algorithm_names()))):
                _follow(schedule, version.name, changes)
    return renamed


def _checked(data: Dataset, names: Mapping[str, str], fields: Mapping[str, str]) -> dict[str, str]:
    holders = {name.casefold(): now for now, old in data.file_names.items() for name in (now, old)}

    def take(now: str, new: str) -> tuple[str, str]:
        at = fields.get(now, "names")
        data.column(now, at)
        new = clean_name(new, at)
        if holders.setdefault(new.casefold(), now) != now:
            raise InputError(f'{at}: "{new}" is taken by another column, here or in the file. Choose another.', at)
        return now, new

    return dict(check_all(*(partial(take, now, new) for now, new in names.items() if now != new)))


def _follow(schedule: Schedule, dataset: str, changes: Mapping[str, str]) -> None:
    """Puts the new names in a schedule's settings, so that its next run finds its columns."""

    def followed(value: Any) -> Any:
        if isinstance(value, dict):
            return {followed(name): inner for name, inner in value.items()}
        return list(map(followed, value)) if isinstance(value, list) else changes.get(value, value)

    params = dict(schedule.params)
    for name, hints in hints_of(find_algorithm(schedule.algorithm).params).items():
        source = params.get(hints["of"]) if "of" in hints else schedule.dataset_name
        if hints.get("picks") == "column" and source == dataset and name in params:
            params[name] = followed(params[name])
    if schedule.dataset_name == dataset:
        schedule.window_column = followed(schedule.window_column)
        if filters := params.get("filters"):
            params["filters"] = [test | {"column": followed(test["column"])} for test in filters]
    schedule.params = params
