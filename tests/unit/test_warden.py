"""The warden sees every death, with its own cause."""

import subprocess
import sys

# In a process of its own, since it forks.
TWO_DEATHS_BETWEEN_LOOKS = """
import ctypes, os, signal, time
from pithead_worker.board import Board
from pithead_worker.warden import Warden

board = Board("node", 1)
warden = Warden(board, 2**30)

def start(die):
    if pid := os.fork():
        return pid
    board.join(0)
    die()

os.waitpid(start(lambda: ctypes.string_at(0)), 0)
successor = start(lambda: os.kill(os.getpid(), signal.SIGKILL))
time.sleep(0.2)
print([obituary.cause for obituary in warden.look()[1].values()], flush=True)
os.waitpid(successor, 0)
print([obituary.cause for obituary in warden.look()[1].values()])
"""


def test_a_process_replaced_between_two_looks_is_still_buried():
    run = subprocess.run([sys.executable, "-c", TWO_DEATHS_BETWEEN_LOOKS], capture_output=True, text=True, timeout=120)
    assert run.stdout.splitlines() == [
        "['its process crashed (segmentation fault)']",
        "['its process was killed, perhaps by the system for lack of memory']",
    ]
