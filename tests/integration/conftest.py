import pytest

from tests.server import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), plugins="tests.plugins") as running:
        yield running


@pytest.fixture(scope="module")
def tiny(server):
    """A dataset for jobs that ignore their data."""
    return server.upload("width,height\n1.5,2.5\n3.5,4.5\n")


@pytest.fixture
def brake(tmp_path):
    """Keeps a job slow until it is unlinked, so that the job outlasts a test's set-up on any machine."""
    (tmp_path / "brake").touch()
    return tmp_path / "brake"
