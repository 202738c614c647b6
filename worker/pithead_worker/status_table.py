"""Shared memory in which a node's processes say what they are doing.

A process deep in compiled code can neither renew a lease nor be interrupted. So it publishes its work here, and the
watchdog, which is never busy, does both from outside.
"""

import faulthandler
import mmap
import os
import struct
import tempfile
import time
from dataclasses import dataclass

_ENTRY = struct.Struct("<q?qd32s48s96s?")


@dataclass(frozen=True)
class ProcessStatus:
    pid: int
    serving: bool
    number: int
    """The item of a round, or a coordinator's epoch."""
    since: float
    job: str
    round: str
    step: str
    waiting: bool
    """Whether a coordinator is waiting for its job's steps."""


class StatusTable:
    def __init__(self, node: str, size: int) -> None:
        self.node, self.size = node, size
        self._memory = mmap.mmap(-1, size * _ENTRY.size)
        self._crash_reports = [tempfile.TemporaryFile(buffering=0) for _ in range(size)]  # noqa: SIM115
        self._index = 0

    def slot_name(self, pid: int | None = None) -> str:
        return f"{self.node}/{pid or os.getpid()}"

    def join(self, index: int) -> None:
        # The watchdog must see the last holder of this place, however briefly it lived.
        while self.read(index).pid:
            time.sleep(0.02)
        self._index = index
        faulthandler.enable(self._crash_reports[index], all_threads=False)
        self.publish(serving=False)

    def publish(self, serving: bool = True, job: str = "", round: str = "", number: int = 0, step: str = "") -> None:
        fields = (os.getpid(), serving, number, time.monotonic(), job.encode(), round.encode(), step.encode())
        # Not `pack_into`, which clears the entry first: the watchdog could read half a process id.
        self._write(self._index, _ENTRY.pack(*fields, False))

    def set_waiting(self, waiting: bool) -> None:
        self._memory[(self._index + 1) * _ENTRY.size - 1] = waiting

    def read(self, index: int) -> ProcessStatus:
        pid, serving, number, since, *texts, waiting = _ENTRY.unpack_from(self._memory, index * _ENTRY.size)
        job, round, step = (text.rstrip(b"\0").decode(errors="replace") for text in texts)
        return ProcessStatus(pid, serving, number, since, job, round, step, waiting)

    def vacate(self, index: int) -> str:
        """Frees a dead process's place. Returns what Python wrote as it died of a signal, if it had the time."""
        file = self._crash_reports[index]
        report = os.pread(file.fileno(), 2**16, 0).decode(errors="replace")
        file.truncate(file.seek(0))
        self._write(index, bytes(_ENTRY.size))
        return report.partition("\nExtension modules:")[0]

    def _write(self, index: int, entry: bytes) -> None:
        self._memory[index * _ENTRY.size : (index + 1) * _ENTRY.size] = entry
