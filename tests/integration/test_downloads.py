"""Large downloads: who makes them, and what is left of one that nobody waits for."""

import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import requests

from tests.faults import busy, redis_of
from tests.server import until

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")


@pytest.fixture(scope="module")
def job(server, tiny):
    return server.client.submit("chain", tiny, items=1, width=140_000).wait(60)


def ask(server, job, format):
    url = f"{server.url}/api/v1/jobs/{job.id}/tables/values.{format}"
    response = requests.get(url, headers={"Authorization": f"Bearer {server.token}"}, stream=True, timeout=60)
    response.raise_for_status()
    return response


def is_whole(server, job):
    sheet = pd.read_excel(io.BytesIO(ask(server, job, "xlsx").content), engine="calamine")
    return sheet.equals(pd.read_parquet(io.BytesIO(ask(server, job, "parquet").content)))


def test_slots_make_a_large_sheet(server, job):
    with redis_of(server).monitor() as monitor:
        assert is_whole(server, job)
        assert until(lambda: any("RPUSH pithead:results:" in monitor.next_command()["command"] for _ in range(100)), 20)


def test_a_sheet_arrives_while_every_slot_is_in_a_long_step(server, tiny, job):
    endless = server.client.submit("chain", tiny, seconds=600)
    until(lambda: len(busy(server, "items")) == 2)
    assert is_whole(server, job)
    endless.cancel()
    until(lambda: not busy(server, "items"))


def test_sixteen_sheets_leave_room_for_requests_and_stop_when_abandoned(server, tiny):
    job = server.client.submit("chain", tiny, items=1, width=1_000_000).wait(60)
    with ThreadPoolExecutor(16) as pool:
        unread = list(pool.map(lambda _: ask(server, job, "xlsx"), range(16)))
    assert requests.get(f"{server.url}/healthz", timeout=10).ok
    broker = redis_of(server)
    until(lambda: len(broker.keys("pithead:job:download-*")) == 16, 20, "the downloads' start")
    for response in unread:
        response.close()
    until(lambda: not broker.keys("pithead:*download-*"), 20, "the downloads' end")
    assert not broker.keys("pithead:results:*")
    assert "Traceback" not in server.log.read_text()
