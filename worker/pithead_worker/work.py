"""What each kind of job does. Each stores its files, then returns the change that makes them count."""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy.orm import Session

from pithead.catalog import states
from pithead.catalog.tables import DatasetVersion, Job, Kind
from pithead.data.dataset import Dataset
from pithead.data.derive import trailing_window, with_labels
from pithead.data.precedent import Options, Precedent
from pithead.engine import codec
from pithead.engine.options import validate
from pithead.engine.runner import Runner
from pithead.errors import InputError
from pithead.mining.contract import Comparison, Model, Result, Task
from pithead.mining.execution import TEST_ROWS, execute, with_reading_notes
from pithead.mining.plain import plain
from pithead.mining.registry import find_algorithm
from pithead.mining.results import Text
from pithead.mining.scoring import score_dataset
from pithead.mining.selected import compare_models
from pithead.mining.shrinkage import shrinkage
from pithead.service import datasets, following, jobs, retention, retraining, sources
from pithead.service.site import DATASET, MODEL, RESULT, Site
from pithead_worker.progress import Progress

Change = Callable[[Session, Job], None]

CHANGES_TAB = "Changes"


def read(site: Site, progress: Progress, runner: Runner) -> Change:
    version = _version(site, progress.job)
    if version.upload is None:
        with runner.stage("Fetching from the source", 0, 0.1):
            upload = sources.fetch(site, version.name)
        progress.change(lambda session, job: datasets.attach(session, datasets.find(session, version.id), upload))
        version = _version(site, progress.job)
    if progress.job.inputs.get("from_source"):
        with site.catalog.reading() as session:
            if datasets.same_as_previous(session, version):
                return datasets.withdraw_unchanged
    with runner.stage("Reading", 0, 1):
        data, options = following.read_version(site, runner, version, progress.job.inputs)
    return _store_dataset(site, progress.job, data, options)


def label(site: Site, progress: Progress, runner: Runner) -> Change:
    job = progress.job
    origin = _input_job(site, job, "labels")
    table = site.result(origin).tables[job.inputs["table"]]
    with runner.stage("Adding the labels", 0, 1):
        data = with_labels(runner, site.dataset(_version(site, origin)), table.parts, table.labels_rows)
    return _store_dataset(site, job, data, {})


def fit(site: Site, progress: Progress, runner: Runner) -> Change:
    job = progress.job
    algorithm = find_algorithm(job.algorithm or "")
    version = _version(site, job)
    whole, data = site.dataset(version), _training_data(site, job, runner)
    precedent, others = Precedent.of(whole, version.options), jobs.second_datasets(site, job)
    if test := job.inputs.get("datasets", {}).get(TEST_ROWS):
        with runner.stage("Reading the test rows", 0, 0):
            others[TEST_ROWS] = following.read_like(site, runner, datasets.get(site, test), precedent)
    earlier = _input_job(site, job, "previous") if "previous" in job.inputs.get("jobs", {}) else None
    previous = site.model(earlier) if earlier else None
    params = validate(algorithm.params, job.params)
    unused = job.inputs.get("unused_segment", 0)
    task = Task(data, params, runner, others, "model" in job.inputs, previous, unused)
    with runner.stage(algorithm.title, 0, 0.9 if previous else 1):
        result = execute(algorithm, task, preview=job.kind == "preview")
    result = replace(result, receipt=(*data.receipt[len(whole.receipt) :], *result.receipt), precedent=precedent)
    result = with_reading_notes(result, whole, others)
    objections: tuple[str, ...] = ()
    if earlier and previous and result.model:
        comparison = _compare(runner, result.model, previous, data, 0.9)
        changes = [replace(section, tab=CHANGES_TAB) for section in comparison.sections]
        result = replace(result, sections=(*result.sections, *changes), tables=_joined(result, comparison))
        objections = (*_shrinkage(site, runner, earlier, job, result.summary), *comparison.objections)
    record_result = _store_result(site, job, result)

    def record(session: Session, job: Job) -> None:
        job.inputs = job.inputs | {"conventions": codec.fields_of(data.conventions)}
        if "model" in job.inputs and result.model:
            job.inputs = job.inputs | {"unused_segment": max([unused - 1, *result.model.segments()]) + 1}
        record_result(session, job)
        retraining.record_run(session, job, objections)

    return record


def compare(site: Site, progress: Progress, runner: Runner) -> Change:
    earlier, later = (_input_job(site, progress.job, part) for part in ("earlier", "later"))
    comparison = _compare(runner, site.model(later), site.model(earlier), _training_data(site, later, runner), 0)
    objections = [*_shrinkage(site, runner, earlier, later, later.summary), *comparison.objections]
    warnings = [Text(objection, tone="warning") for objection in objections]
    result = Result({"objections": objections}, comparison.tables, (*warnings, *comparison.sections))
    return _store_result(site, progress.job, _made_from(site.dataset(_version(site, later)), result))


def score(site: Site, progress: Progress, runner: Runner) -> Change:
    job = progress.job
    fitted = _input_job(site, job, "model")
    names = {int(number): name for number, name in job.inputs.get("segment_names", {}).items()}
    with runner.stage("Reading", 0, 0.1):
        data = following.read_like(site, runner, _version(site, job), following.precedent_of(site, fitted))
    with runner.stage("Scoring", 0.1, 1):
        result = score_dataset(runner, data, f"{fitted.root}/{MODEL}", names)
    return _store_result(site, job, _made_from(data, result))


WORK: dict[Kind, Callable[[Site, Progress, Runner], Change]] = {
    "read": read,
    "label": label,
    "fit": fit,
    "preview": fit,
    "compare": compare,
    "score": score,
}


def _version(site: Site, job: Job) -> DatasetVersion:
    if job.dataset_id is None:
        raise InputError(f'The dataset "{job.dataset_name}" has been deleted.')
    return datasets.get(site, job.dataset_id)


def _input_job(site: Site, job: Job, part: str) -> Job:
    return jobs.get(site, job.inputs["jobs"][part])


def _training_data(site: Site, job: Job, runner: Runner) -> Dataset:
    data = site.dataset(_version(site, job))
    if window := job.inputs.get("window"):
        data = trailing_window(runner, data, window["column"], window["days"])
    return data


def _made_from(data: Dataset, result: Result) -> Result:
    return replace(with_reading_notes(result, data, {}), precedent=Precedent.of(data, {}))


def _compare(runner: Runner, later: Model, earlier: Model, data: Dataset, start: float) -> Comparison:
    with runner.stage("Comparing the versions", start, 1):
        return compare_models(later, earlier, data, runner)


def _shrinkage(site: Site, runner: Runner, earlier: Job, later: Job, summary: dict[str, Any]) -> list[str]:
    in_window = 1.0
    # A window that the earlier version did not have is no loss of data.
    if (window := later.inputs.get("window")) and window != earlier.inputs.get("window"):
        with suppress(InputError):
            data = _training_data(site, earlier, runner)
            in_window = trailing_window(runner, data, window["column"], window["days"]).rows / data.rows
    return shrinkage(earlier.summary, summary, in_window)


def _joined(result: Result, comparison: Comparison) -> dict[str, Any]:
    added = {f"{name}_changes" if name in result.tables else name: table for name, table in comparison.tables.items()}
    return result.tables | added


def _store_dataset(site: Site, job: Job, data: Dataset, options: Options) -> Change:
    size, unnamed = _store(site, job, {DATASET: data})

    def record(session: Session, job: Job) -> None:
        datasets.mark_ready(session, job, data, size, options)
        if job.inputs.get("from_source"):
            retention.prune_fetched(session, job.dataset_name)
        for key in unnamed:
            states.discard(session, key)

    return record


def _store_result(site: Site, job: Job, result: Result) -> Change:
    values = {RESULT: replace(result, model=None)} | ({MODEL: result.model} if result.model else {})
    _, unnamed = _store(site, job, values, result.files)

    def record(session: Session, job: Job) -> None:
        # PostgreSQL's JSON has no NaN.
        job.summary, job.tables, job.has_model = plain(result.summary), list(result.tables), result.model is not None
        states.succeed(session, job)
        for key in unnamed:
            states.discard(session, key)

    return record


def _store(site: Site, job: Job, values: dict[str, Any], files: Container[str] = ()) -> tuple[int, list[str]]:
    """Saves the values. Returns the size of the files that they name, and the keys of the job's other files.

    Those must stay until the job has succeeded: a restart would find them named in the journal.
    """
    named = set(re.findall(r"/files/([0-9a-f]{32})", codec.encode(next(iter(values.values()))).decode("latin-1")))
    sizes = site.storage.sizes(f"{job.root}/files")
    kept = {key: size for key, size in sizes.items() if key.rpartition("/")[2][:32] in named or key in files}
    for name, value in values.items():
        site.storage.save(f"{job.root}/{name}", value)
    site.storage.sync(*kept, *(f"{job.root}/{name}" for name in values))
    return sum(kept.values()), [key for key in sizes if key not in kept]
