"""Watches a node's processes from outside: renews their leases, reports deaths, and stops those that must stop."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from pithead.broker.nodes import Obituary, SlotState
from pithead_worker.board import Board, Post

logger = logging.getLogger(__name__)

GRACE_SECONDS = 2
"""How long a process may go on with work that is no longer wanted."""


@dataclass
class _Ward:
    index: int
    process: psutil.Process
    unwanted_since: float | None = None
    obituary: Obituary | None = None


class Warden:
    def __init__(self, board: Board, memory_cap: int) -> None:
        self.board, self.memory_cap = board, memory_cap
        self._wards: dict[int, _Ward] = {}

    def look(self) -> tuple[list[tuple[SlotState, Post]], dict[str, Obituary]]:
        """The processes that are alive and not frozen, and those that have died since the last look."""
        posts = {post.pid: (index, post) for index in range(self.board.size) if (post := self.board.read(index)).pid}
        dead = {}
        for pid, (index, _) in posts.items():
            if pid not in self._wards:
                try:
                    self._wards[pid] = _Ward(index, psutil.Process(pid))
                except psutil.NoSuchProcess:
                    dead[self.board.slot_name(pid)] = self._bury(index, pid, None)
        live = []
        for pid, ward in list(self._wards.items()):
            status, memory = _vitals(ward.process)
            if status == psutil.STATUS_ZOMBIE:
                dead[self.board.slot_name(pid)] = self._bury(ward.index, pid, self._wards.pop(pid).obituary)
            elif memory > self.memory_cap:
                cause = f"it ran out of memory (over {self.memory_cap / 1e9:.2g} GB, the limit PITHEAD_MAX_MEMORY sets)"
                self._kill(ward, Obituary(cause))
            elif status != psutil.STATUS_STOPPED and pid in posts:
                live.append((self._describe(posts[pid][1], memory), posts[pid][1]))
        return live, dead

    def stop_unwanted(self, posts: list[Post], is_wanted: Callable[[Post], bool]) -> None:
        for post in posts:
            ward = self._wards[post.pid]
            if not post.job or is_wanted(post):
                ward.unwanted_since = None
            elif ward.unwanted_since is None or ward.unwanted_since < post.since:
                ward.unwanted_since = time.monotonic()
            elif time.monotonic() - ward.unwanted_since > GRACE_SECONDS:
                self._kill(ward, Obituary("it was stopped", counts=False))

    def stop_all(self) -> dict[str, Obituary]:
        shutdown = Obituary("its process was shut down", counts=False)
        for ward in self._wards.values():
            self._kill(ward, shutdown)
        return {self.board.slot_name(pid): shutdown for pid in self._wards}

    def _describe(self, post: Post, memory: int) -> SlotState:
        name = self.board.slot_name(post.pid)
        if not post.job:
            return SlotState(name, post.pid, memory, serving=post.serving)
        item = post.number if post.round else None
        return SlotState(name, post.pid, memory, post.job, post.step, item, time.monotonic() - post.since, True)

    def _kill(self, ward: _Ward, obituary: Obituary) -> None:
        ward.obituary = ward.obituary or obituary
        with suppress(psutil.NoSuchProcess):
            ward.process.kill()

    def _bury(self, index: int, pid: int, known: Obituary | None) -> Obituary:
        report = self.board.vacate(index)
        if known is None and report:
            signal = report.splitlines()[0].removeprefix("Fatal Python error: ").lower()
            known = Obituary(f"its process crashed ({signal})", report)
        obituary = known or Obituary("its process was killed, perhaps by the system for lack of memory")
        logger.warning("A process ended: %s.", obituary.cause, extra={"slot": self.board.slot_name(pid)})
        return obituary


def _vitals(process: psutil.Process) -> tuple[str, int]:
    """Its status and private memory. Mapped files do not count: the system can drop those."""
    with suppress(psutil.NoSuchProcess):
        if process.is_running():
            memory = process.memory_info()
            return process.status(), memory.rss - getattr(memory, "shared", 0)
    return psutil.STATUS_ZOMBIE, 0
