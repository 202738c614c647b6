"""Tells whether anyone has written to the catalog, at a fraction of the cost of asking it a question again."""

import threading
from collections.abc import Callable, Hashable
from contextlib import closing, suppress
from typing import Any, TypeVar

from sqlalchemy import Engine

T = TypeVar("T")

_MOST_ANSWERS = 4096


class Answers:
    """What has been read from one state of the catalog."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._asking = threading.RLock()

    def get(self, question: Hashable, ask: Callable[[], T]) -> T:
        answer: T
        with suppress(KeyError):
            answer = self._kept[question]
            return answer
        # A running job commits several times a second, and each time all requests under way miss together.
        with self._asking:
            if len(self._kept) >= _MOST_ANSWERS:
                self._kept.clear()
            answer = self._kept[question] if question in self._kept else self._kept.setdefault(question, ask())
        return answer


class Changes:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, threading.Lock()
        self._watching: Any = None
        self._latest: tuple[object, Answers] = (None, Answers())

    def answers(self) -> Answers:
        """For what is read from now on. After a commit by any process, the next call gives none of the old ones."""
        state, latest = self._state(), self._latest
        if state != latest[0]:
            latest = self._latest = state, Answers()
        return latest[1]

    def _state(self) -> object:
        if self._engine.name != "sqlite":
            with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                return connection.exec_driver_sql("SELECT txid_current_snapshot()::text").scalar()
        with self._lock:
            if self._watching is None:
                # The number moves with the commits of all other connections, so this one must make none.
                self._watching = self._engine.raw_connection()
                self._watching.detach()
            with closing(self._watching.cursor()) as cursor:
                return cursor.execute("PRAGMA data_version").fetchone()
