"""Many jobs under random kills: `python -m benchmarks.soak [JOBS] [SEED]`. Each must match an undisturbed run."""

import hashlib
import random
import sys
import time
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import redis

from benchmarks.harness import pithead, print_table
from pithead.client import Job, UnreachableError
from tests.faults import FAULTS
from tests.server import until
from tests.support import baskets

BATCH = 16


def main(count: int = 500, seed: int = 0) -> None:
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    with pithead(plugins="tests.plugins") as server:
        points = server.upload(pd.DataFrame(numbers.random((270_000, 2))).add_prefix("x"))
        lines = server.upload(baskets(numbers.zipf(1.4, 8) % 200 for _ in range(20_000)))
        kinds = [
            *(("kmeans", points, {"k": k, "max_iterations": 30, "restarts": 1, "refine": False}) for k in (3, 8, 40)),
            *(("rules", lines, {"min_support": support}) for support in (0.01, 0.001)),
            ("itemsets", lines, {"min_count": 20}),
            ("chain", points, {"rounds": 4, "seconds": 0.02, "width": 200_000}),
        ]
        expected = [_tables(server.client.run(algorithm, data, **params)) for algorithm, data, params in kinds]

        started, submitted, kills = time.monotonic(), [], Counter[str]()
        while len(submitted) < count or server.client.jobs(active=True):
            while len(submitted) < count and len(server.client.jobs(active=True)) < BATCH:
                algorithm, data, params = kinds[kind := chance.randrange(len(kinds))]
                priority = chance.choice(["high", "normal", "low"])
                submitted.append((kind, server.client.submit(algorithm, data, priority=priority, **params)))
            time.sleep(chance.uniform(0.5, 4))
            with suppress(psutil.NoSuchProcess, redis.ConnectionError, UnreachableError):
                FAULTS[fault := chance.choice(list(FAULTS))](server)
                kills[fault] += 1
            time.sleep(0.2)
            server.wait_until_healthy()

        outcomes = Counter(
            ("identical" if _tables(job) == expected[kind] else "different") if job.status == "succeeded" else job.error
            for kind, job in ((kind, job.refresh()) for kind, job in submitted)
        )
        until(lambda: not list(server.home.glob("storage/jobs/*/scratch")), what="scratch files going")
    minutes = f"{(time.monotonic() - started) / 60:.0f} min"
    print_table(["Jobs", "Kills", "Time", "Outcomes"], [[count, kills.total(), minutes, dict(outcomes)]])
    sys.exit(outcomes != {"identical": count})


def _tables(job: Job) -> dict[str, bytes]:
    return {
        name: hashlib.sha256(job.client.call("GET", f"{job.path}/tables/{name}.parquet").content).digest()
        for name in job.tables
    }


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
