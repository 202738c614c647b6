"""The watchdog sees every death, with its own cause."""

import subprocess
import sys

# In a process of its own, since it forks.
TWO_DEATHS_BETWEEN_LOOKS = """
import ctypes, os, signal, time
from pithead_worker.status_table import StatusTable
from pithead_worker.watchdog import Watchdog

status_table = StatusTable("node", 1)
watchdog = Watchdog(status_table, 2**30)

def start(die):
    if pid := os.fork():
        return pid
    status_table.join(0)
    die()

os.waitpid(start(lambda: ctypes.string_at(0)), 0)
successor = start(lambda: os.kill(os.getpid(), signal.SIGKILL))
time.sleep(0.2)
print([interruption.cause for interruption in watchdog.look()[1].values()], flush=True)
os.waitpid(successor, 0)
print([interruption.cause for interruption in watchdog.look()[1].values()])
"""


def test_a_process_replaced_between_two_looks_is_still_reported():
    run = subprocess.run([sys.executable, "-c", TWO_DEATHS_BETWEEN_LOOKS], capture_output=True, text=True, timeout=120)
    assert run.stdout.splitlines() == [
        "['its process crashed (segmentation fault)']",
        "['its process was killed, perhaps by the system for lack of memory']",
    ]
