"""Ways to disturb a running `pithead up`, for the tests, the recovery benchmark and the soak."""

import json
import time
from contextlib import suppress

import psutil
import redis

from tests.server import kill


def busy(server, nodes):
    """The processes that have work in hand, among `items` (workers) or `coordinators`."""
    found = []
    for node in server.client.get("/workers")[nodes]:
        for process in node["processes"]:
            with suppress(psutil.NoSuchProcess):
                found += [psutil.Process(process["pid"])] * bool(process["job"])
    return found


def redis_of(server):
    return redis.Redis.from_url(json.loads((server.home / "running.json").read_text())["redis_url"])


def restart_redis_with_old_data(server):
    redis_of(server).save()
    time.sleep(0.5)
    kill(server.role("redis"))


def cut_the_power(server):
    kill(server.family())
    server.process.wait()
    server.start()


FAULTS = {
    "a compute process": lambda server: kill(busy(server, "items")[:1] or server.role("worker")[-1:]),
    "a worker's Celery process": lambda server: kill(server.role("worker")[1:2]),
    "a whole worker": lambda server: kill(server.role("worker")),
    "a job's coordinator process": lambda server: kill(busy(server, "coordinators")[:1]),
    "the whole coordinator": lambda server: kill(server.role("coordinator")),
    "the web server": lambda server: kill(server.role("web")),
    "Redis, restarted empty": lambda server: kill(server.role("redis")),
    "Redis, flushed": lambda server: redis_of(server).flushall(),
    "Redis, restarted with old data": restart_redis_with_old_data,
    "everything at once": cut_the_power,
}
