"""Saves a home with a job of every algorithm, for the test that later releases open it. Run it once for each format."""

import hashlib
import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from pithead.engine.storage import FORMAT_VERSION
from tests.contract.case import all_cases
from tests.server import REPOSITORY, Server


def answers_of(job, probes):
    def digest(table):
        return hashlib.sha256(repr(job.arrow(table).to_pydict()).encode()).hexdigest()

    return {
        "summary": job.summary,
        "sections": len(job.client.get(f"{job.path}/result")["sections"]),
        "tables": {table: digest(table) for table in job.tables},
        "columns": [column["name"] for column in job.client.get(f"/datasets/{job.dataset}/profile")["columns"]],
        "probes": probes,
        "predictions": job.predict(probes) if job.has_model else None,
    }


def main():
    cases = {case.algorithm: case for case in reversed(all_cases())}
    with tempfile.TemporaryDirectory() as name:
        folder, answers = Path(name), {}
        with Server(folder) as server:
            for case in cases.values():
                job = server.client.run(case.algorithm, server.upload(case.frame(), case.algorithm), **case.params)
                answers[job.id] = answers_of(job, case.probes)
            weekly = server.client.schedule("weekly", "0 3 * * 1", "kmeans", "kmeans", params=cases["kmeans"].params)
            for _ in range(2):
                job = weekly.update(paused=True).run().wait()
            answers[job.id] = answers_of(job, cases["kmeans"].probes)
        with closing(sqlite3.connect(server.home / "catalog.db")) as catalog:
            catalog.executescript("UPDATE secrets SET value = 'not a secret'; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        (folder / "answers.json").write_text(json.dumps(answers))
        target = REPOSITORY / f"tests/integration/homes/format-{FORMAT_VERSION}.tar.xz"
        target.parent.mkdir(exist_ok=True)
        with tarfile.open(target, "x:xz") as archive:
            for part in ("answers.json", "home/catalog.db", "home/storage"):
                archive.add(folder / part, part)


if __name__ == "__main__":
    main()
