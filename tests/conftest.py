import gc
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from pithead.catalog.database import Catalog
from tests.support import Bench

settings.register_profile(
    "pithead", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("pithead")
threadpool_limits(1)
gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests run in one process, and so do all that share their folder's server."""
    for item in items:
        shares_server = item.path.parent.name == "browser" or (
            "server" in item.fixturenames and not hasattr(item.module, "server")
        )
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name + ("" if shares_server else item.path.stem)))
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _new_catalogs_are_copied(tmp_path_factory):
    """The migrations take half a second, so an empty SQLite catalog starts as a copy of one that has had them."""
    Catalog(template := tmp_path_factory.mktemp("catalog") / "catalog.db").migrate()
    migrate = Catalog.migrate

    def copy_and_migrate(catalog):
        if catalog.is_sqlite:
            with closing(sqlite3.connect(template)) as source, closing(catalog.engine.raw_connection()) as new:
                if not new.execute("SELECT 1 FROM sqlite_master").fetchall():
                    source.backup(new.driver_connection)
        migrate(catalog)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Catalog, "migrate", copy_and_migrate)
        yield


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
