"""Scores a whole dataset with a fit's model."""

from dataclasses import replace

from pithead.catalog.tables import DATA, Job
from pithead.data.dataset import Column
from pithead.data.precedent import Precedent
from pithead.mining.execution import with_reading_notes
from pithead.mining.scoring import score_dataset
from pithead.service import datasets, following, jobs, models
from pithead.service.job_context import JobContext
from pithead.service.job_spec import Change, JobSpec
from pithead.service.kinds.fit import Fit
from pithead.service.site import MODEL, Site


class Score(JobSpec):
    kind = "score"
    follows = (DATA,)

    def work(self, context: JobContext) -> Change:
        site, runner, fitted = context.site, context.runner, context.input_job("model")
        require_model(site, fitted)
        with runner.stage("Reading", 0, 0.1):
            data = following.read_like(site, runner, context.input_dataset(), _precedent_of(site, fitted))
        with runner.stage("Scoring", 0.1, 1):
            result = score_dataset(runner, data, f"{fitted.root}/{MODEL}")
        return context.store_result(replace(with_reading_notes(result, data, {}), precedent=Precedent.of(data, {})))


def submit_score(site: Site, user: str, fitted: Job, dataset: str) -> Job:
    """The fit and the dataset may both be unfinished."""
    require_model(site, fitted)
    with site.catalog.reading() as session:
        version = datasets.usable(session, dataset, "dataset", follows=True)
    saved = models.version_made_by(site, fitted)
    title = f"{saved.model}, version {saved.version}" if saved else fitted.name
    scored = version.files[0]["filename"] if len(version.files) == 1 else version.name
    fields = {"name": f"{scored} scored by {title}", "algorithm": fitted.algorithm}
    return jobs.submit(site, user, Score(), {DATA: version, "model": fitted}, **fields)


def require_model(site: Site, job: Job) -> None:
    """Refuses a job that has no model, unless it may yet make one."""
    if not (job.has_model or (job.active and job.kind == Fit.kind)):
        site.model(job)


def _precedent_of(site: Site, fit: Job) -> Precedent:
    """How a job's training data was read, even if that has been deleted."""
    if precedent := site.result(fit).precedent:
        return precedent
    # A result of format 1 does not say. Its model has always been given a workbook's 5% as 0.05.
    if fit.dataset_id is None:
        numbers = tuple(Column(field.name, "number") for field in site.model(fit).inputs() if field.kind == "number")
        return Precedent({"percent": "fraction"}, Fit.of(fit).conventions, columns=numbers)
    version = datasets.get(site, fit.dataset_id)
    data = site.dataset(version)
    in_points = any("percent signs" in note.reason and "%" in "".join(note.examples) for note in data.receipt)
    return Precedent.of(data, version.options | ({} if in_points else {"percent": "fraction"}))
