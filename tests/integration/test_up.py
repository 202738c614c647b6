"""`pithead up` as a process among others."""

import json
import shutil
import socket

from tests.server import Server, free_port, is_alive, until


def test_a_taken_port_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = Server(tmp_path).command("up", "--port", taken.getsockname()[1])
    assert refused.returncode == 1
    assert "is taken" in refused.stderr and "Traceback" not in refused.stderr


def test_a_life_from_start_to_restore(tmp_path):
    with Server(tmp_path, workers=1, plugins="tests.plugins", log_format="json") as server:
        assert f"already running at {server.url}" in server.command("up", "--port", free_port()).stderr
        job = server.client.run("chain", server.upload("width,height\n1.5,2.5\n3.5,4.5\n", name="sizes"))
        expected = job.arrow("values")
        unfinished = server.client.submit("chain", "sizes", rounds=10, seconds=0.1)
        assert server.stop() == []

    assert f"link --home {server.home}" in server.log.read_text() and "key=" not in server.log.read_text()
    lines = [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{")]
    assert {"role": "coordinator", "message": "Succeeded.", "job": job.id}.items() <= next(
        line for line in reversed(lines) if line.get("job") == job.id
    ).items()

    # A backup is a copy of the home, and opens at another path.
    shutil.copytree(server.home, tmp_path / "restored/home", ignore=shutil.ignore_patterns("cache"))
    shutil.rmtree(server.home)
    with Server(tmp_path / "restored", workers=1, plugins="tests.plugins") as restored:
        assert restored.client.job(job.id).arrow("values").equals(expected)
        assert restored.client.job(unfinished.id).wait(60).status == "succeeded"

        family = restored.family()
        restored.process.kill()
        until(lambda: not any(map(is_alive, family)), 20, "every child ending with `pithead up`")
