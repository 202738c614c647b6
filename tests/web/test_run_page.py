"""A job's progress, from the coordinator to the page."""

import io
import json
import re

import pytest

from pithead.catalog import admission, states
from pithead_worker.progress import Progress


@pytest.fixture
def progress(site, visit):
    visit("owner").post("/datasets", file=(io.BytesIO(b"a,b\n1,2\n"), "small.csv"))
    with site.catalog.writing() as session:
        job = session.scalar(admission.startable())
        states.start(session, job, "coordinator/1")
    return Progress(site.catalog, job)


def test_a_long_curve_keeps_its_iteration_numbers(progress, visit):
    for iteration in range(1, 1001):
        progress.trace("Error", -iteration)
    progress.save()
    page = visit("owner").get(f"/jobs/{progress.job.id}/run").text
    [curve] = json.loads(re.search(r"data-chart='(.*?)'", page)[1])["data"]
    assert curve["x"] == [-value for value in curve["y"]] == list(range(601, 1001))


def test_a_resumed_job_does_not_log_its_phases_again(progress, site, visit):
    progress.enter("Counting", 0)
    progress.save()
    resumed = Progress(site.catalog, progress.job)
    for phase in ("Counting", "Sorting"):
        resumed.enter(phase, 0)
    resumed.save()
    page = visit("owner").get(f"/jobs/{progress.job.id}/run").text
    assert re.findall(r"</time> (\w+ing)\.", page) == ["Counting", "Sorting"]


def test_the_queue_says_that_a_job_outlived_a_lost_step(progress, visit):
    assert "Carried on" not in visit("owner").get("/queue").text
    progress.change(lambda session, job: states.count_death(job, "1:0 lost"))
    assert "Carried on after 1 interruption<" in visit("owner").get("/queue").text
