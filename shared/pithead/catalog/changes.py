"""Tells whether anyone has written to the catalog, at a fraction of the cost of asking it a question again."""

import threading
from contextlib import closing
from typing import Any

from sqlalchemy import Engine

from pithead.engine.cache import BoundedCache

_MOST_ANSWERS = 4096


class Changes:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, threading.Lock()
        self._watching: Any = None
        self._latest: tuple[object, BoundedCache] = (None, BoundedCache(0, 0))

    def answers(self) -> BoundedCache:
        """A cache for what is read from now on. After a commit by any process, the next call gives an empty one."""
        state, latest = self._state(), self._latest
        if state != latest[0]:
            latest = self._latest = state, BoundedCache(0, _MOST_ANSWERS)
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
