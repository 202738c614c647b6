"""Deliveries as jobs, through the API and the pages: in one process, with Redis down."""

import pandas as pd
import pytest

from pithead.catalog import states
from pithead.catalog.tables import Job
from pithead.errors import InputError
from pithead.service import jobs, tickets
from pithead.service.kinds.fit import submit_fit
from pithead_web.app import create_app
from tests.unit.test_service import api, site, upload, work
from tests.web.conftest import Visitor

__all__ = ["api", "site"]


@pytest.fixture
def fit(site, api, tmp_path):
    (tmp_path / "out").mkdir()
    for name, more in ("out", {"writable": True}), ("in", {}):
        made = api.post(
            "/api/v1/connections", json={"name": name, "kind": "folder", "location": f"{tmp_path}/out"} | more
        )
        assert made.json["writable"] == bool(more)
    upload(site, "shop", [0, 0], [9, 9])
    return submit_fit(site, "owner", "kmeans", "shop", {"k": 2})


def deliver(api, fit, **changes):
    body = {"table": "centers", "connection": "out", "target": "centers.csv"} | changes
    return api.post(f"/api/v1/jobs/{fit.id}/deliver", json=body)


def test_an_append_waits_for_its_job_and_outlasts_a_death_and_a_retry(site, api, fit, tmp_path):
    def die_once(job, runner):
        if job.kind == "deliver" and job.epoch == 1:
            with site.catalog.writing() as session:
                states.coordinator_died(session, session.get(Job, job.id), "it was killed", None)
            raise KeyboardInterrupt

    queued = deliver(api, fit, mode="append")
    assert queued.status_code == 202
    with pytest.raises(KeyboardInterrupt):
        work(site, die_once)
    work(site)
    again = jobs.retry(site, "owner", queued.json["id"])
    work(site)
    assert [jobs.get(site, id).summary["written"] for id in (queued.json["id"], again.id)] == [False, False]
    assert len(pd.read_csv(tmp_path / "out/centers.csv")) == 2
    deliver(api, fit, mode="append")
    work(site)
    assert len(pd.read_csv(tmp_path / "out/centers.csv")) == 4


def test_what_can_be_refused_at_once_is_and_a_connection_is_checked_again(site, api, fit, tmp_path):
    work(site)
    for field, value in [
        ("connection", "in"),
        ("connection", "x"),
        ("table", "x"),
        ("target", "../a.csv"),
        ("mode", "x"),
    ]:
        refusal = deliver(api, fit, **{field: value})
        assert (refusal.status_code, refusal.json["field"]) == (422, field)
    notices = {"name": "inbox", "kind": "notify", "location": "json://localhost", "writable": True}
    assert api.post("/api/v1/connections", json=notices).json["field"] == "writable"
    deliver(api, fit)
    assert api.patch("/api/v1/connections/out", json={"writable": False}).json["writable"] is False
    with pytest.raises(InputError, match="not writable"):
        work(site)
    assert not list((tmp_path / "out").iterdir())


def test_the_form_delivers_once_an_admin_allows_it(site, fit, tmp_path):
    work(site)
    owner = Visitor(create_app(site))
    owner.get(tickets.sign_in_link(site, "", "owner"))
    owner.post("/connections/out/readonly")
    assert 'data-open="deliver"' not in owner.get(f"/jobs/{fit.id}").text
    owner.post("/connections/in/writable")
    assert (
        'data-open="deliver"' in owner.get(f"/jobs/{fit.id}").text
        and "Make read-only" in owner.get("/connections").text
    )
    (tmp_path / "out/<b>.xlsx").write_text("mine")
    sent = owner.post(f"/jobs/{fit.id}/deliver", table="labelled", connection="in", target="<b>.xlsx", overwrite="true")
    work(site)
    assert "&lt;b&gt;.xlsx&#34; now holds these rows" in owner.get(sent.json["location"]).text
    sheet = pd.read_excel(tmp_path / "out/<b>.xlsx", engine="openpyxl")
    assert (list(sheet), len(sheet)) == (["x", "y", "cluster", "segment"], 200)
