"""Finds the data that a file follows, and reads the file like it. See `pithead.data.precedent`."""

from dataclasses import replace

from pithead.catalog.tables import DatasetVersion
from pithead.data.dataset import Dataset
from pithead.data.precedent import Options, Precedent
from pithead.data.reading import Limits, Source
from pithead.engine.runner import Runner
from pithead.service import datasets
from pithead.service.site import Site


def read_version(
    site: Site, runner: Runner, version: DatasetVersion, own: Options, inherited: Options | None
) -> tuple[Dataset, Options]:
    """Reads a version like the one before it. With nothing `inherited`, it is a correction, read by its own options."""
    with site.catalog.reading() as session:
        previous = datasets.predecessor(session, version)
    precedent = Precedent.of(site.dataset(previous), {}) if previous else Precedent()
    if inherited is None:
        return _read(site, runner, version, replace(precedent, given={}), version.options)
    return _read(site, runner, version, replace(precedent, given={**precedent.given, **inherited}), own)


def read_like(site: Site, runner: Runner, version: DatasetVersion, precedent: Precedent) -> Dataset:
    """A stored dataset as a job needs it: read again for that job alone, if by itself it came out otherwise."""
    if version.upload is None or (version.status == "ready" and precedent.agrees_with(site.dataset(version))):
        return site.dataset(version)
    return _read(site, runner, version, precedent, precedent.named_alike(version.options))[0]


def _read(
    site: Site, runner: Runner, version: DatasetVersion, precedent: Precedent, own: Options
) -> tuple[Dataset, Options]:
    originals = [Source(file["key"], file["filename"]) for file in version.files]
    return precedent.read(runner, originals, own, Limits(upload_bytes=int(site.settings.max_upload)))
