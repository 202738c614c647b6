"""Lists of jobs and other things, and what is said of several jobs at once."""

import io

import pytest

from pithead.catalog import states
from pithead.catalog.tables import Job, now
from pithead.service import jobs, monitoring
from pithead.service.kinds.fit import submit_fit


@pytest.fixture(scope="module")
def owner(visit):
    visitor = visit("owner")
    visitor.post("/datasets", file=(io.BytesIO(b"a,b\n1,2\n"), "orders.csv"))
    return visitor


@pytest.fixture
def submit(site, owner):
    return lambda name="Segments": submit_fit(site, "owner", "kmeans", "orders", {}, name=name).id


@pytest.mark.parametrize("page", [2, 10**30])
@pytest.mark.parametrize(("path", "shown"), [("/queue", "Segments"), ("/jobs", "Segments"), ("/datasets", "orders")])
def test_a_page_past_the_end_is_the_last_page(owner, submit, path, shown, page):
    submit()
    assert f">{shown}</a>" in owner.get(f"{path}?page={page}").text


def test_the_last_page_counts_its_own_rows(owner, submit, site):
    ids = [submit("Paged") for _ in range(27)]
    assert "26–27 of 27 jobs" in owner.get("/jobs?search=Paged&page=9").text
    jobs.act_on_several(site, "owner", "cancel", ids, "normal")


@pytest.mark.parametrize(("action", "claim"), [("cancel", "Cancelled"), ("prioritize", "Changed the priority of")])
def test_jobs_that_had_ended_are_not_claimed(owner, submit, site, action, claim):
    waiting, ended = submit(), submit()
    with site.catalog.writing() as session:
        states.succeed(session, session.get(Job, ended))
    owner.post(f"/jobs/{action}", job=[waiting, waiting, ended], priority="high")
    page = owner.get("/jobs").text
    assert f"{claim} 1 job." in page and "1 job stayed as before. The job had already succeeded." in page
    assert (jobs.get(site, ended).status, jobs.get(site, ended).priority) == ("succeeded", "normal")


@pytest.mark.parametrize(("stale_in", "words"), [(100, "about 10 min left"), (-1, None)])
def test_lists_show_an_estimate_only_while_it_is_fresh(owner, submit, site, monkeypatch, stale_in, words):
    monkeypatch.setattr(monitoring, "what_is_missing", lambda site: None)
    id = submit()
    with site.catalog.writing() as session:
        job = session.get(Job, id)
        states.start(session, job, "coordinator/1")
        job.activity = {"estimate": [now().timestamp() + 600, now().timestamp() + stale_in]}
    pages = [owner.get(path).text for path in ("/", "/queue", "/jobs", f"/jobs/{id}/run")]
    jobs.cancel(site, "owner", id)
    assert all(words in page if words else " left<" not in page for page in pages)
