"""Counts the rows in each table of another job's result."""

from pithead.mining.contract import Result
from pithead.service import jobs
from pithead.service.job_context import JobContext
from pithead.service.job_spec import Change, JobSpec


class Census(JobSpec):
    kind = "census"

    at_least: int = 0

    def work(self, context: JobContext) -> Change:
        tables = context.site.result(context.input_job("counted")).tables
        sizes = {name: table.rows for name, table in tables.items() if table.rows >= self.at_least}
        return context.store_result(Result(summary=sizes, tables={}))


def submit_census(site, user, job, at_least=0):
    return jobs.submit(site, user, Census(at_least=at_least), {"counted": job}, name=f"Census of {job.name}")
