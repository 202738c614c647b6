"""A job that cannot succeed fails with its cause, and takes no other with it."""

import os
import subprocess

import pytest

from tests.plugins import read_ledger
from tests.server import Server, until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), plugins="tests.plugins", max_memory="800MB") as running:
        yield running


CAUSES = {
    "segfault": "segmentation fault",
    "kill": "was killed",
    "raise": "ZeroDivisionError: as planned",
    "memory": "out of memory",
    "hoard": "PITHEAD_MAX_MEMORY",
    "escape": "failed 3 times",
}


@pytest.mark.parametrize("trouble", CAUSES)
def test_a_bad_step_gets_three_tries(server, tiny, tmp_path, trouble):
    bystander = server.client.submit("chain", tiny, rounds=30, items=1, seconds=0.02)
    job = server.client.submit("chain", tiny, items=1, trouble=trouble, ledger=str(tmp_path / "ledger"))
    assert CAUSES[trouble] in server.refusal(job.wait, 120)
    assert len(read_ledger(tmp_path / "ledger")) == 3
    assert bystander.wait(60).status == "succeeded"


@pytest.mark.parametrize("trouble", ["segfault", "raise"])
def test_a_bad_fit_fails_with_its_traceback(server, tiny, trouble):
    job = server.client.submit("chain", tiny, trouble=trouble, in_coordinator=True)
    assert CAUSES[trouble] in server.refusal(job.wait, 120)
    assert "cause_trouble" in server.client.get(f"{job.path}/log")["traceback"]


def test_a_job_fails_with_its_unreadable_dataset(server, tmp_path):
    (tmp_path / "picture.csv").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    server.client.post("/queues/quick/pause")
    job = server.client.submit("chain", server.client.upload(tmp_path / "picture.csv", wait=False))
    server.client.post("/queues/quick/resume")
    assert "dataset could not be read" in server.refusal(job.wait, 60)


@pytest.fixture
def small_disk(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    if os.geteuid() != 0 or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", home]).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", home], check=True)


def test_a_full_disk_fails_the_job_and_leaves_nothing(small_disk):
    with Server(small_disk, plugins="tests.plugins") as server:
        dataset = server.upload("width,height\n1.5,2.5\n3.5,4.5\n")
        job = server.client.submit("chain", dataset, trouble="fill")
        assert "disk is full" in server.refusal(job.wait, 60)
        until(lambda: not (server.home / "storage/jobs" / job.id).exists())
        assert job.fields["tables"] == []
        assert "disk is full" in server.refusal(server.upload, os.urandom(30 * 2**20))
        assert server.client.run("chain", dataset).status == "succeeded"
