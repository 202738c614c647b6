"""How projects share the places of a queue."""

import random
from datetime import timedelta

import pytest
from sqlalchemy import insert

from pithead.catalog import admission, states
from pithead.catalog.tables import DatasetVersion, Job, PausedQueue, Project
from pithead.service.site import Site
from pithead.settings import Settings


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    site = Site(Settings(home=home, redis_url=f"unix://{home}/absent")).everywhere()
    site.catalog.migrate()
    with site.catalog.writing() as session:
        session.add_all(Project(name=name) for name in "abc")
    return site


@pytest.fixture
def session(site):
    with site.catalog.writing(durable=False) as session:
        yield session
        session.rollback()


def submit(session, project, count=1, priority="normal", queue="long"):
    fields = {"kind": "fit", "name": project, "project": project, "submitted_by": "owner", "queue": queue}
    data = DatasetVersion(name="data", version=1)
    return [states.enqueue(session, data, priority=priority, **fields) for _ in range(count)]


def fill(session, places):
    started = []
    while job := admission.next_job(session, "node", {"long": places}):
        admission.admit(session, job, "node/1")
        started.append(job)
    return started


def run_all(session, places, running=()):
    """The jobs in the order they start, when they end in that order."""
    running, started = list(running), []
    while running or not started:
        if running:
            states.succeed(session, running.pop(0))
        started += (new := fill(session, places))
        running += new
    return started


def projects(jobs):
    return "".join(job.project for job in jobs)


def test_one_project_goes_by_priority_and_age(session):
    jobs = [submit(session, "a", priority=priority)[0] for priority in ("low", "normal", "high", "normal")]
    assert [jobs.index(job) for job in run_all(session, 2)] == [2, 1, 3, 0]


def test_projects_take_turns_whatever_their_priorities(session):
    submit(session, "a", 5, "high")
    running = fill(session, 1)
    submit(session, "b", 2, "low")
    submit(session, "c", 1, "low")
    assert projects(run_all(session, 1, running)) == "bcabaaa"


def test_a_free_place_goes_to_the_project_that_holds_fewest(session):
    submit(session, "a", 4)
    fill(session, 2)
    submit(session, "b", 4)
    assert projects(fill(session, 5)) == "bba"


def test_turns_in_one_queue_cost_none_in_another(session):
    submit(session, "a", 2), submit(session, "b", 2)
    for job in fill(session, 2):
        states.succeed(session, job)
    admission.admit(session, submit(session, "a", queue="quick")[0], "node/2")
    assert projects(fill(session, 1)) == "a"


@pytest.mark.parametrize("seed", range(4))
def test_the_line_is_the_order_in_which_jobs_start(session, seed):
    draw, places = random.Random(seed), 1 + seed
    submit(session, "a", 6)
    running = fill(session, places)
    for _ in range(12):
        submit(session, draw.choice("abbc"), priority=draw.choice(["high", "normal", "low"]))
    line = list(admission.line(session, "long"))
    assert line == [job.id for job in run_all(session, places, running)]


def test_a_project_with_every_place_gives_up_its_least_urgent_job_and_no_more(session):
    [high], [low] = submit(session, "a", priority="high"), submit(session, "a", priority="low")
    fill(session, 2)
    submit(session, "a", 3, "high")
    assert admission.in_the_way(session, "long") == []
    submit(session, "b", 3, "low")
    assert admission.in_the_way(session, "long") == [low.id, high.id]
    for job in low, high:
        admission.give_way(session, job)
    assert (low.status, high.status, low.deaths) == ("queued", "running", {})
    assert projects(fill(session, 2)) == "b"
    high.resumed_at -= timedelta(hours=5)
    assert admission.in_the_way(session, "long") == []


def test_more_projects_than_places_rotate(session):
    for project in "abc":
        submit(session, project)
    [holder], order = fill(session, 1), ""
    for _ in range(5):
        assert admission.in_the_way(session, "long") == []
        holder.resumed_at -= admission.TURN
        admission.give_way(session, holder)
        [holder] = fill(session, 1)
        order += holder.project
    assert order == "bcabc"


def test_no_job_gives_way_in_a_paused_queue(session):
    submit(session, "a", 2), fill(session, 2), submit(session, "b")
    session.add(PausedQueue(name="long"))
    assert admission.in_the_way(session, "long") == []


@pytest.mark.parametrize(("project", "status"), [("a", "queued"), ("b", "running")])
def test_a_job_that_proves_long_passes_only_other_projects_older_jobs(session, project, status):
    submit(session, "a", 3), fill(session, 1)
    [job] = submit(session, project, queue="quick")
    admission.admit(session, job, "node/2")
    admission.outgrow(session, job, {"long": 1})
    assert (job.queue, job.status) == ("long", status)


def test_admission_reads_no_more_with_thousands_queued(session):
    sqlite, ticks = session.connection().connection.driver_connection, []

    def instructions():
        ticks.clear()
        sqlite.set_progress_handler(lambda: ticks.append(1), 10)
        assert admission.next_job(session, "node", {"quick": 3, "long": 2})
        admission.in_the_way(session, "long")
        sqlite.set_progress_handler(None, 0)
        return len(ticks)

    [model], _ = submit(session, "a"), submit(session, "b")
    few = instructions()
    columns = ("kind", "name", "project", "submitted_by", "queue", "dataset_name", "dataset_version", "rank")
    session.execute(insert(Job), [{name: getattr(model, name) for name in columns}] * 3000)
    assert instructions() < 2 * few
