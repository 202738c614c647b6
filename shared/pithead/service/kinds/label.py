"""Makes a dataset of a job's data and the labels in one of its tables. It shares the data's files."""

from pithead.catalog.tables import DATA, DatasetVersion, Job
from pithead.data.derive import with_labels
from pithead.errors import InputError
from pithead.mining.results import Table
from pithead.service import jobs
from pithead.service.job_context import JobContext
from pithead.service.job_spec import Change, JobSpec
from pithead.service.kinds.fit import Fit
from pithead.service.site import Site


class Label(JobSpec):
    kind = "label"
    listed = False

    table: str | None = None
    """By default, the first that labels the rows."""

    def work(self, context: JobContext) -> Change:
        table = self.table_in(context.site, context.input_job("labels"))
        data = context.site.dataset(context.input_dataset())
        with context.runner.stage("Adding the labels", 0, 1):
            labelled = with_labels(context.runner, data, table.parts, table.labels_rows)
        return context.store_dataset(labelled)

    def table_in(self, site: Site, job: Job) -> Table:
        for name, table in site.result(job).tables.items():
            if table.labels_rows and self.table in (name, None):
                return table
        raise InputError(f'table: "{self.table or job.name}" holds no labels for the rows of the dataset.', "table")


def save_labels(site: Site, user: str, job_id: str, name: str, table: str | None = None) -> DatasetVersion:
    """The job may be an unfinished fit."""
    job, spec = jobs.get(site, job_id), Label(table=table)
    if not (job.active and job.kind == Fit.kind):
        spec.table_in(site, job)
    return jobs.submit_making(site, user, spec, name, {"labels": job, DATA: jobs.data_of(site, job)})
