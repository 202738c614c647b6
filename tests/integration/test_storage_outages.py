"""S3 that is busy, away or refusing, behind a proxy."""

import io
import shutil
from datetime import timedelta

import pytest
import s3fs
from sqlalchemy import select, update

from pithead.broker.failures import failure_from
from pithead.catalog.tables import Trash, now
from pithead.engine import outages
from pithead.errors import StorageError
from pithead.service import connections, source_files, trash
from pithead.service.kinds.read import add_dataset
from pithead.service.site import Site
from pithead.settings import Settings
from pithead_web.app import create_app
from tests import services
from tests.flaky_s3 import flaky

CSV = b"width,height\n1.5,2.5\n"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with (
        services.s3_server(tmp_path_factory.mktemp("s3")) as (_, variables),
        flaky(variables["AWS_ENDPOINT_URL"]) as proxy,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in (variables | {"AWS_ENDPOINT_URL": proxy.url}).items():
            patch.setenv(name, value)
        # The libraries' own retries would hide a short outage.
        patch.setattr("pithead.engine.storage._QUICK_TO_FAIL", {"retries": {"total_max_attempts": 1}})
        patch.setattr(s3fs.S3FileSystem, "retries", 1)
        yield proxy


@pytest.fixture
def site(tmp_path, proxy):
    proxy.fail(None)
    url = f"s3://pithead/{tmp_path.name}"
    site = Site(Settings(home=tmp_path, redis_url=f"unix://{tmp_path}/absent", storage_url=url, token="secret"))
    site.catalog.migrate()
    return site


def upload(site):
    return add_dataset(site, "owner", [("sizes.csv", io.BytesIO(CSV))], None, {})


@pytest.mark.parametrize("how", ["ServiceUnavailable", "SlowDown", "InternalError", "hanging up"])
def test_an_outage_is_waited_out(site, proxy, how):
    def disturbed(action, *arguments):
        proxy.fail(how, 0.15)
        result = action(*arguments)
        assert proxy.failures
        return result

    version = disturbed(upload, site)
    shutil.rmtree(site.storage.cache.root)
    assert disturbed(site.storage.read, f"{version.upload}/0") == CSV
    assert disturbed(site.storage.sizes, version.upload) == {f"{version.upload}/0": len(CSV)}
    assert disturbed(site.storage.children, version.upload) == ["0"]


@pytest.mark.parametrize(("how", "words"), [("AccessDenied", "refused"), ("ServiceUnavailable", "not answering")])
def test_a_lasting_fault_ends_the_job_with_its_cause(site, proxy, monkeypatch, how, words):
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0.2)
    proxy.fail(how)
    with pytest.raises(StorageError, match=f"{words}.*{how}") as raised:
        site.storage.write("key", b"content")
    failure = failure_from(raised.value)
    assert failure.kind == "refused" and failure.traceback
    assert (proxy.failures == 1) == (how == "AccessDenied")


def test_a_source_waits_out_an_outage(site, proxy):
    site.storage.write("exports/sizes.csv", CSV)
    keys, prefix = ":".join(services.S3_KEYS.values()), site.storage.url.removeprefix("s3://")
    site.settings.storage_url = "s3://elsewhere"
    lake = connections.add(site, "lake", "s3", f"s3://{keys}@{prefix}?endpoint_url={proxy.url}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        proxy.fail("ServiceUnavailable", 0.15)
        name, file = next(files := source_files.from_bucket(site, lake, "exports/*.csv"))
    assert proxy.failures and name == "exports/sizes.csv"
    proxy.fail("ServiceUnavailable", 0.15)
    assert file.read() == CSV and proxy.failures
    files.close()


def test_a_missing_key_is_no_outage(site):
    with pytest.raises(FileNotFoundError):
        site.storage.read("absent")


@pytest.mark.parametrize("how", ["keeping", "AccessDenied"])
def test_files_that_will_not_go_stay_in_the_trash(site, proxy, how):
    version, api = upload(site), create_app(site).test_client()
    proxy.fail(how)
    answer = api.delete(f"/api/v1/datasets/{version.id}", headers={"Authorization": "Bearer secret"})
    assert answer.status_code == 503 and "files remain" in answer.json["message"]

    proxy.fail(None)
    assert site.storage.sizes(version.upload)
    with site.catalog.writing() as session:
        session.execute(update(Trash).values(due_at=now() - timedelta(seconds=1)))
    trash.empty(site)
    with site.catalog.reading() as session:
        assert not site.storage.sizes(version.upload) and not session.scalar(select(Trash))
