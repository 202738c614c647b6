"""What a running job has at hand: its inputs, its runner, and the ways to store what it makes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlalchemy.orm import Session

from pithead.catalog import inputs, manifests, states
from pithead.catalog.inputs import Inputs
from pithead.catalog.tables import DATA, DatasetVersion, Job
from pithead.data.dataset import Dataset
from pithead.engine.runner import Runner
from pithead.errors import PitheadError
from pithead.mining.contract import Result
from pithead.mining.plain import plain
from pithead.service import datasets, jobs
from pithead.service.job_spec import Change, JobSpec
from pithead.service.site import DATASET, MODEL, RESULT, Site


@dataclass
class JobContext:
    site: Site
    job: Job
    runner: Runner
    apply: Callable[[Change], None]
    """Makes a change to the catalog now, before the job ends."""

    def work(self) -> Change:
        return JobSpec.of(self.job).work(self)

    @cached_property
    def inputs(self) -> Inputs:
        return jobs.inputs_of(self.site, self.job)

    def input_dataset(self, role: str = DATA) -> DatasetVersion:
        if not isinstance(found := self.inputs[role], DatasetVersion):
            raise inputs.deleted(role)
        return found

    def input_job(self, role: str) -> Job:
        if not isinstance(found := self.inputs[role], Job):
            raise inputs.deleted(role)
        return found

    def store_result(self, result: Result) -> Change:
        values = {RESULT: replace(result, model=None)} | ({MODEL: result.model} if result.model else {})
        sizes, drafts = self._store(values, result.files, set())

        def record(session: Session, job: Job) -> None:
            # PostgreSQL's JSON has no NaN.
            job.summary, job.tables, job.has_model = plain(result.summary), list(result.tables), MODEL in values
            job.result_bytes = sum(sizes.values())
            states.succeed(session, job)
            for key in drafts:
                states.discard(session, key)

        return record

    def store_dataset(self, data: Dataset, options: Mapping[str, Any] | None = None) -> Change:
        """It may use the files of the job's input datasets. `options` are the reading options that held."""
        ready = [
            input for input in self.inputs.values() if isinstance(input, DatasetVersion) and input.status == "ready"
        ]
        listed = {version.id: _manifest(version.root, self.site.dataset(version)) for version in ready}
        sizes, drafts = self._store({DATASET: data}, data.files, set[str]().union(*listed.values()))

        def record(session: Session, job: Job) -> None:
            for id, keys in {**listed, job.dataset_id or "": _manifest(job.root, data)}.items():
                manifests.record(session, id, keys, sizes)
            datasets.mark_ready(session, job, data, sum(sizes[key] for key in data.files), options or {})
            for key in drafts:
                states.discard(session, key)

        return record

    def _store(self, values: dict[str, Any], files: set[str], may_share: set[str]) -> tuple[dict[str, int], list[str]]:
        """Saves the values. Returns their sizes and their files' by key, and the keys of the job's other files.

        Those must stay until the job has succeeded: a restart would find them named in the journal.
        """
        storage, root = self.site.storage, self.job.root
        own = storage.sizes(f"{root}/files")
        if unsafe := files - own.keys() - may_share:
            raise PitheadError(f"The job's result needs a file that would not outlast the job: {min(unsafe)}.")
        sizes = dict(own)
        for other in set(map(manifests.root_of, files)) - {root}:
            sizes |= storage.sizes(f"{other}/files")
        saved = {f"{root}/{name}": storage.save(f"{root}/{name}", value) for name, value in values.items()}
        storage.sync(*(files & own.keys()), *saved)
        return saved | {key: sizes[key] for key in files}, [key for key in own if key not in files]


def _manifest(root: str, data: Dataset) -> set[str]:
    return {f"{root}/{DATASET}", *data.files}
