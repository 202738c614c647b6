"""Redis, and the two Celery messages that Pithead sends through it.

A message carries no work. It calls a process to work: the jobs are in the catalog, and a round's items are in
Redis. So a message that is lost is simply sent again, and one that arrives twice finds nothing to do.
"""

import os
from contextlib import suppress
from functools import cached_property

import redis
from celery import Celery
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from pithead.errors import PitheadError

# Each is the name of a task, and of the queue that carries it.
COORDINATE = "pithead.coordinate"
COMPUTE = "pithead.compute"

UNREACHABLE = (redis.ConnectionError, redis.TimeoutError, redis.ResponseError, OperationalError)
"""Redis is down, loading, read-only or full."""


class Broker:
    def __init__(self, url: str | None) -> None:
        self._url = url
        self._celery: dict[int, Celery] = {}

    @property
    def url(self) -> str:
        if self._url is None:
            raise PitheadError("Set PITHEAD_REDIS_URL, or use `pithead up`, which starts its own Redis.")
        return self._url

    @cached_property
    def redis(self) -> redis.Redis:
        # No retries: a caller must know when a reply was lost.
        return redis.Redis.from_url(
            self.url, protocol=2, socket_connect_timeout=1, socket_timeout=5, retry=Retry(NoBackoff(), 0)
        )

    def new_celery(self) -> Celery:
        app = Celery("pithead", broker=self.url.replace("unix://", "redis+socket://"), set_as_current=False)
        app.conf.update(
            accept_content=["json"],
            task_ignore_result=True,
            task_publish_retry=False,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            worker_enable_prefetch_count_reduction=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
        )
        return app

    def send(self, task: str, count: int = 1) -> None:
        if os.getpid() not in self._celery:
            sender = self.new_celery()
            sender.conf.broker_transport_options = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 5}
            self._celery = {os.getpid(): sender}
        for _ in range(count):
            self._celery[os.getpid()].send_task(task, queue=task)

    def call_coordinator(self) -> None:
        """Spares a new job the wait for the rescuer, which calls one anyway if Redis is down now."""
        with suppress(*UNREACHABLE):
            if self.redis.llen(COORDINATE) < 8:
                self.send(COORDINATE)
