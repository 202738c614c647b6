"""What the audit log records, and what it never holds: in one process, with Redis down."""

import csv
import io
import re
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import event, update

import pithead_web
from pithead.catalog.tables import AuditEntry, now
from pithead.errors import ConflictError
from pithead.service import accounts, audit, audit_search, jobs, models, schedules
from pithead.service.audit_search import AuditFilter
from tests.unit.test_run_stages import by_hand, crm, loop, timed
from tests.unit.test_service import api, site
from tests.unit.test_versions import export, fitted, owner, settle, table, upload
from tests.web.conftest import Visitor

__all__ = ["api", "crm", "export", "loop", "owner", "site"]

PASSWORD = "a long password"
TOKEN = {"Authorization": "Bearer secret"}


def entries(site, **wanted):
    return audit_search.listed(site, AuditFilter(**wanted), per_page=1000).items[::-1]


def test_sign_ins_are_recorded_without_what_was_typed(site, owner):
    accounts.add(site, "ida", "viewer", PASSWORD)
    visitor = Visitor(owner.client.application)
    for name, password in ("my-secret-phrase", "ida"), ("Ida", "wrong"), ("ida", PASSWORD):
        visitor.post("/sign-in", name=name, password=password)
    visitor.post("/account/password", current=PASSWORD, password=PASSWORD + "!")
    assert [(one.action, one.user, one.project, one.detail) for one in entries(site, search="127.0.0.1")] == [
        ("sign_in", "owner", None, "By link"),
        ("sign_in_failed", None, None, "By password"),
        ("sign_in_failed", "ida", None, "By password"),
        ("sign_in", "ida", None, "By password"),
        ("password_changed", "ida", None, ""),
    ]
    assert not any(b"my-secret" in file.read_bytes() for file in site.settings.home.glob("catalog.db*"))


def test_a_flood_of_failures_is_rationed_and_hides_no_others(site, owner):
    stranger = Visitor(owner.client.application)
    for _ in range(audit.FAILURES_AN_HOUR + 5):
        stranger.get("/sign-in?key=made-up")
    audit.record_failed_sign_in(site, "owner", "password")
    *unknown, known = entries(site, action="sign_in_failed")
    assert (len(unknown), known.user) == (audit.FAILURES_AN_HOUR, "owner")
    assert "Only 10 failures an hour" in unknown[-1].detail


def test_every_route_that_gives_a_file_is_recorded(site, owner):
    data, job = upload(site, table(60)), fitted(site, k=2)
    models.save(site, job.id, "shop")
    files = [f"/datasets/{data.id}/rows.csv", f"/jobs/{job.id}/tables/centers.json", "/audit.csv"]
    files += [f"/jobs/{job.id}/exports/report.html", "/models/shop/exports/model.json"]
    for path in files:
        for reply in owner.get(path), owner.get(f"/api/v1{path}", headers=TOKEN):
            assert reply.headers["Content-Disposition"].startswith("attachment"), path
    assert owner.client.head(files[0]).status_code == 200
    assert owner.get(f"/jobs/{job.id}/tables/none.csv").status_code == 404
    found = entries(site, action="download", user="owner")
    assert [one.project for one in found] == [None if "audit" in path else "default" for path in files for _ in "ab"]
    assert (data.id in found[0].subject, found[0].detail) == (True, "shop-v1.csv")


def test_only_the_module_that_records_downloads_sends_files():
    sending = re.compile(r"attachment;|as_attachment|send_file|send_from_directory|export_chunks|exports\.export\(")
    modules = Path(pithead_web.__file__).parent.rglob("*.py")
    assert [module.name for module in modules if sending.search(module.read_text())] == ["downloads.py"]


def test_a_download_outlasts_a_catalog_that_is_full(site, owner, caplog):
    data = upload(site, table(60))

    @event.listens_for(site.catalog.engine, "checkout")
    def allow_no_growth(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    for _ in range(200):
        assert len(owner.get(f"/datasets/{data.id}/rows.csv").text.splitlines()) == 61
        if caplog.text:
            break
    assert "disk is full" in caplog.text and data.id in caplog.text


def test_a_schedules_promotions_deliveries_and_pruning_are_recorded(site, loop, owner):
    timed(site, loop)
    upload(site, table(40, 3))
    assert by_hand(site, loop)[0].outcome == "held"
    for version in 2, 2, 1:
        owner.post(f"/models/shop/versions/{version}/promote")
    schedules.update(site, loop.id, {"keep_versions": 1})
    upload(site, table(300, 4))
    timed(site, loop)
    assert [(one.action, one.user, one.subject) for one in entries(site) if one.subject.startswith("shop, ")] == [
        ("promotion", None, "shop, version 1"),
        ("promotion", "owner", "shop, version 2"),
        ("rollback", "owner", "shop, version 1"),
        ("promotion", None, "shop, version 3"),
        ("model_deleted", None, "shop, version 2"),
        ("model_deleted", None, "shop, version 1"),
    ]
    deliveries = entries(site, action="delivery", project="default")
    assert len(deliveries) == 6
    assert deliveries[0].detail == '20 rows of predictions to scores in crm, by the schedule "shop"'
    assert {(one.user, one.detail) for one in entries(site, action="job_deleted")} == {(None, "By retention")}


def test_deletions_are_recorded_only_if_they_happen(site, export, owner):
    for seed in range(5):
        table(30, seed).to_csv(export, index=False)
        owner.post("/datasets/shop/source/refresh")
        settle(site)
    assert {(one.user, one.detail) for one in entries(site, action="dataset_deleted")} == {(None, "By retention")}
    job = fitted(site, k=2)
    models.save(site, job.id, "shop")
    with pytest.raises(ConflictError):
        jobs.delete(site, job.id)
    before = len(entries(site))
    for path in "/models/shop", f"/jobs/{job.id}", "/datasets/shop/source", f"/datasets/{job.dataset_id}":
        assert owner.post(f"{path}/delete").status_code == 200
    assert [(one.user, one.action) for one in entries(site)[before:]] == [
        ("owner", f"{kind}_deleted") for kind in ("model", "job", "source", "dataset")
    ]


def test_changes_of_access_outlive_their_user_and_project_and_hold_no_secret(site, api):
    token = api.post("/api/v1/tokens", json={"name": "admin's"}).json
    location = "postgresql://reader:hunter2@127.0.0.1/shop"
    calls = [
        ("POST", "/projects", {"name": "pay"}, "project_added pay"),
        ("POST", "/users", {"name": "ida", "role": "viewer", "password": PASSWORD}, "user_added None"),
        ("PATCH", "/users/ida", {"role": "analyst"}, "role_changed None"),
        ("PATCH", "/users/ida", {"password": PASSWORD}, "password_changed None"),
        ("PUT", "/projects/pay/members/ida", {"role": "viewer"}, "member_added pay"),
        ("PUT", "/projects/pay/members/ida", {"role": "admin"}, "member_changed pay"),
        ("DELETE", "/projects/pay/members/ida", None, "member_removed pay"),
        ("POST", "/connections", {"name": "db", "kind": "sql", "location": location}, "connection_added default"),
        ("PATCH", "/connections/db", {"writable": True}, "connection_changed default"),
        ("DELETE", "/connections/db", None, "connection_deleted default"),
        ("DELETE", "/users/ida", None, "user_removed None"),
        ("DELETE", "/projects/pay", None, "project_deleted pay"),
        ("DELETE", f"/tokens/{token['id']}", None, "token_revoked None"),
    ]
    for method, path, body, expected in calls:
        before, headers = len(entries(site)), {"Authorization": f"Bearer {token['token']}"}
        assert api.open(f"/api/v1{path}", method=method, json=body, headers=headers).status_code < 300, path
        made = entries(site)[before:]
        assert expected in [f"{one.action} {one.project}" for one in made]
        assert {(one.user, one.token) for one in made} == {("owner", "admin's")}
    reply = api.get("/api/v1/audit")
    assert not any(secret in reply.text for secret in (PASSWORD, "hunter2", token["token"], "scrypt"))
    assert len(entries(site, project="pay")) == 5 and audit.actor.get() == audit.PITHEAD


def test_the_log_is_paged_filtered_downloaded_as_text_and_pruned(site, owner, monkeypatch):
    monkeypatch.setattr(audit_search, "_BATCH_ROWS", 2)
    names = ["=1+1", "<b>50%", "c", "d", "e"]
    with site.catalog.writing() as session:
        for name in names:
            audit.record(session, "job_deleted", name)
        session.execute(update(AuditEntry).filter_by(subject="e").values(time=now() - timedelta(days=401)))

    def subjects(**query):
        reply = owner.get("/api/v1/audit", query_string={"action": "job_deleted"} | query, headers=TOKEN)
        return [item["subject"] for item in reply.json["items"]]

    assert (subjects(page=2, per_page=2), subjects(search="%")) == (["c", "<b>50%"], ["<b>50%"])
    assert (subjects(before=str(now().date() - timedelta(days=1))), subjects(user="ida")) == (["e"], [])
    assert "e" not in subjects(since=str(now().date() - timedelta(days=1)))
    for query in "since=soon", "action=none", "before=0001-01-01T00:00:00%2B02:00":
        assert {owner.get(f"{root}/audit?{query}", headers=TOKEN).status_code for root in ("", "/api/v1")} == {422}
    page = owner.get("/audit?project=default").text
    assert "&lt;b&gt;50%" in page and 'href="/audit.csv?project=default"' in page
    rows = csv.DictReader(io.StringIO(owner.get("/audit.csv?action=job_deleted").text))
    assert [row["subject"] for row in rows] == ["e", "d", "c", "<b>50%", "'=1+1"]
    for format in "xlsx", "parquet", "json", "csv":
        assert owner.get(f"/audit.{format}").data and owner.get(f"/audit.{format}?user=none").data
    audit.prune(site)
    assert subjects() == names[-2::-1]
