"""Finds the data that a file follows, and reads the file like it. See `pithead.data.precedent`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pithead.catalog.tables import DatasetVersion, Job
from pithead.data.dataset import Column, Dataset
from pithead.data.precedent import Options, Precedent
from pithead.data.reading import Limits, Source
from pithead.engine.runner import Runner
from pithead.service import datasets
from pithead.service.site import Site


def read_version(
    site: Site, runner: Runner, version: DatasetVersion, inputs: Mapping[str, Any]
) -> tuple[Dataset, Options]:
    """Reads a version like the one before it.

    New data has its `own` options and `inherited` ones, which may no longer fit. A correction's are all its own.
    """
    with site.catalog.reading() as session:
        previous = datasets.predecessor(session, version)
    precedent = Precedent.of(site.dataset(previous), {}) if previous else Precedent()
    if "inherited" not in inputs:
        return _read(site, runner, version, replace(precedent, given={}), version.options)
    return _read(site, runner, version, replace(precedent, given=precedent.given | inputs["inherited"]), inputs["own"])


def read_like(site: Site, runner: Runner, version: DatasetVersion, precedent: Precedent) -> Dataset:
    """A stored dataset as a job needs it: read again for that job alone, if by itself it came out otherwise."""
    if version.upload is None or (version.status == "ready" and precedent.agrees_with(site.dataset(version))):
        return site.dataset(version)
    return _read(site, runner, version, precedent, version.options)[0]


def precedent_of(site: Site, fit: Job) -> Precedent:
    """How a job's training data was read, even if that has been deleted."""
    if precedent := site.result(fit).precedent:
        return precedent
    # A result of format 1 does not say. Its model has always been given a workbook's 5% as 0.05.
    if fit.dataset_id is None:
        numbers = tuple(Column(field.name, "number") for field in site.model(fit).inputs() if field.kind == "number")
        return Precedent({"percent": "fraction"}, fit.inputs.get("conventions", {}), columns=numbers)
    version = datasets.get(site, fit.dataset_id)
    data = site.dataset(version)
    in_points = any("percent signs" in note.reason and "%" in "".join(note.examples) for note in data.receipt)
    return Precedent.of(data, version.options | ({} if in_points else {"percent": "fraction"}))


def _read(
    site: Site, runner: Runner, version: DatasetVersion, precedent: Precedent, own: Options
) -> tuple[Dataset, Options]:
    originals = [Source(file["key"], file["filename"]) for file in version.files]
    return precedent.read(runner, originals, own, Limits(upload_bytes=int(site.settings.max_upload)))
