"""How soon work resumes after each fault, and how much of it is done again."""

import sys
import time
from collections import Counter
from itertools import pairwise

from benchmarks.harness import pithead, print_table, scratch
from tests.faults import FAULTS
from tests.plugins import read_ledger
from tests.server import until

STEP_SECONDS, ITEMS, ROUNDS = 0.05, 4, 85
ROUND_SECONDS = STEP_SECONDS * ITEMS / 2


def main(repeats: int = 3) -> None:
    rows = []
    with scratch() as folder, pithead(plugins="tests.plugins") as server:
        dataset = server.upload("width,height\n1.5,2.5\n")
        expected = server.client.run("chain", dataset, rounds=ROUNDS).summary["value"]
        for name, fault in FAULTS.items():
            pauses, repeated = [], []
            for attempt in range(repeats):
                server.wait_until_healthy()
                ledger = folder / f"{len(rows)}-{attempt}"
                job = server.client.submit("chain", dataset, rounds=ROUNDS, seconds=STEP_SECONDS, ledger=str(ledger))
                until(lambda ledger=ledger: read_ledger(ledger))
                # First just before the journal is written, which is the worst time.
                time.sleep(7.5 - 3 * attempt / max(1, repeats - 1))
                fault(server)
                assert job.wait(120).summary["value"] == expected
                steps = read_ledger(ledger)
                times = sorted(at for *_, at in steps)
                pauses.append(max(later - earlier for earlier, later in pairwise(times)))
                runs = Counter(step[:2] for step in steps)
                repeated.append(sum(count - 1 for count in runs.values()) * ROUND_SECONDS / ITEMS)
            rows.append([name, f"{max(pauses):.1f} s", f"{max(repeated):.1f} s"])
    print_table(["Killed", "Longest pause", "Most work repeated"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
