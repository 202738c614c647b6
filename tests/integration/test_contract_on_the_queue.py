"""Every algorithm gives the same bits through Redis and Celery as in one process."""

import pytest

import pithead
from tests.contract.case import all_cases


@pytest.mark.parametrize("case", {case.algorithm: case for case in reversed(all_cases())}.values(), ids=str)
def test_both_runners_agree(server, case):
    dataset = server.upload(case.frame())
    job = server.client.run(case.algorithm, dataset, **case.params)
    local = pithead.run(case.algorithm, case.frame(), **case.params)
    assert job.summary == local.summary
    assert list(job.tables) == list(local.tables)
    for name, table in local.tables.items():
        assert job.tables[name].equals(table), name
    if job.has_model:
        assert job.predict(case.probes) == local.predict(case.probes)
        assert len(job.score(dataset).wait(300).tables["predictions"]) > 0
        assert '"format": 1' in job.export()
