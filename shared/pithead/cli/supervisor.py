"""Keeps a few child processes running, and leaves none behind."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
_STOP_SECONDS = 5
_LOOK_SECONDS = 2
FROZEN_SECONDS = 20


@dataclass
class Child:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    process: subprocess.Popen[bytes] | None = None
    started: float = 0
    early_deaths: int = 0
    """How many times in a row it has ended soon after starting."""
    due: float = 0
    looked: float = 0
    frozen: dict[psutil.Process, float] = field(default_factory=dict)
    """Its stopped processes, and for how long each has been seen so."""

    def keep_running(self) -> None:
        if self.process and time.monotonic() - self.looked > _LOOK_SECONDS:
            self.looked = time.monotonic()
            self._kill_frozen(self.process.pid)
        if self.process and (code := self.process.poll()) is not None:
            self._kill_descendants()
            self.early_deaths = self.early_deaths + 1 if code >= 0 and time.monotonic() - self.started < 30 else 0
            self.process, self.due = None, time.monotonic() + min(self.early_deaths, 5)
            logger.warning(
                "%s ended (%s). Starting it again.", self.name, signal.strsignal(-code) if code < 0 else code
            )
        if self.process is None and time.monotonic() >= self.due:
            self.started = time.monotonic()
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                process_group=0,
                preexec_fn=_die_with_parent,
            )

    def reap(self) -> None:
        """For a child that is meant to end."""
        if self.process and self.process.poll() is not None:
            self.process = None

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.terminate()

    def finish_stopping(self) -> None:
        if self.process:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_SECONDS)
            self._kill_descendants()
            self.process.wait()

    def _kill_frozen(self, pid: int) -> None:
        """Whoever started a killed process replaces it, and its locks are freed."""
        # By looks and not by the clock, which also runs while everything is paused together.
        self.frozen = {process: self.frozen.get(process, 0) + _LOOK_SECONDS for process in _stopped(pid)}
        for process, seconds in self.frozen.items():
            if seconds > FROZEN_SECONDS:
                logger.warning("%s has a frozen process (%d). Replacing it.", self.name, process.pid)
                with suppress(psutil.Error):
                    process.kill()

    def _kill_descendants(self) -> None:
        if self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)


def stop(*children: Child) -> None:
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.finish_stopping()


def _stopped(pid: int) -> list[psutil.Process]:
    """The processes of a family that a signal has stopped."""
    found = []
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in (top, *top.children(recursive=True)):
            with suppress(psutil.Error):
                if process.status() == psutil.STATUS_STOPPED:
                    found.append(process)
    return found


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
