"""A look ahead at a fit, for its form."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pithead.catalog.tables import Job
from pithead.errors import InputError
from pithead.mining.registry import find_algorithm
from pithead.service import jobs
from pithead.service.kinds.fit import Fit, plan_fit
from pithead.service.site import Site


class Preview(Fit):
    kind = "preview"
    listed = False
    lasts = timedelta(hours=1)
    previews = True


def submit_preview(site: Site, user: str, algorithm: str, dataset: str, params: Mapping[str, Any]) -> Job:
    with site.catalog.reading() as session:
        plan = plan_fit(site, session, algorithm, dataset, params)
    if find_algorithm(algorithm).preview is None:
        raise InputError(f'"{algorithm}" has no preview.', "algorithm")
    fields = {"name": plan.name, "algorithm": algorithm, "params": plan.params}
    return jobs.submit(site, user, Preview(), plan.reads, queue="quick", **fields)
