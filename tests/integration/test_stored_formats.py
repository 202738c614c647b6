"""A home saved by each released format still opens, whole. `python -m tools.save_home` makes the next one."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from tests.server import Server
from tools.save_home import answers_of

HOMES = sorted(Path(__file__).with_name("homes").glob("format-*.tar.xz"))


def approximately(value):
    """Across CPU types, answers agree only to rounding."""
    if isinstance(value, dict):
        return {name: approximately(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [approximately(inner) for inner in value]
    return pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value


@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.name)
def test_a_saved_home_opens(archive, tmp_path):
    with tarfile.open(archive) as saved:
        saved.extractall(tmp_path, filter="data")
    with Server(tmp_path, workers=1) as server:
        for id, expected in json.loads((tmp_path / "answers.json").read_text()).items():
            job = server.client.job(id)
            answers = answers_of(job, expected["probes"])
            if "assignments" in expected["tables"] and "labelled" not in expected["tables"]:
                del answers["tables"]["labelled"]
                labelled, assigned = job.tables["labelled"], job.tables["assignments"]
                assert list(labelled["cluster"][assigned["row"]]) == list(assigned["cluster"])
            assert answers == approximately(expected), job.name
        [schedule] = server.client.schedules()
        assert schedule.run().wait(300).status == "succeeded"
        assert server.client.model(schedule.name).current == 3

        # A model scores a file with its training data at hand, and without.
        tree = server.client.jobs(algorithm="tree")[0]
        probes = json.loads((tmp_path / "answers.json").read_text())[tree.id]["probes"]
        file, labels = (
            server.upload(pd.DataFrame(probes).to_csv(index=False)),
            [row["label"] for row in tree.predict(probes)],
        )
        assert list(tree.score(file).wait(60).tables["predictions"]["label"]) == labels
        server.client.dataset(tree.dataset).delete()
        assert list(tree.score(file).wait(60).tables["predictions"]["label"]) == labels
