import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from tests.support import Bench

settings.register_profile(
    "pithead", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("pithead")
threadpool_limits(1)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
