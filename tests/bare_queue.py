"""The queue runner and real slots on a real Redis, with no Celery, watchdog or catalog."""

import multiprocessing
import os
import secrets
import threading
from contextlib import contextmanager
from inspect import getclosurevars
from types import SimpleNamespace

from pithead.broker.nodes import ALIVE
from pithead.service.site import Site
from pithead.settings import Settings
from pithead_worker.compute import Slot
from pithead_worker.queue_runner import QueueRunner
from pithead_worker.status_table import StatusTable
from tests import services
from tests.server import until


class UnsavedProgress:
    def __init__(self, root, epoch):
        self.job = SimpleNamespace(
            id=root, root=root, epoch=epoch, project="default", priority="normal", queue="long", deaths={}
        )

    def finish_item(self, *_):
        return 1, 1

    def change(self, record_failure):
        raise AssertionError(f"A step failed, or its slot was lost: {getclosurevars(record_failure).nonlocals}")

    def __getattr__(self, _):
        return lambda *_: None


class BareQueue:
    def __init__(self, settings):
        self.site = Site(settings)

    def runner(self, root=None, epoch=1):
        progress = UnsavedProgress(root or secrets.token_hex(8), epoch)
        runner = QueueRunner(self.site, progress, StatusTable("coordinator", 1))
        runner._turn = SimpleNamespace(is_over=lambda: False)
        return runner


@contextmanager
def bare_queue(home, slots, forked=False):
    """Slots are threads, unless `forked`. Its storage is `home / "storage"`."""
    with services.redis_server() as url:
        settings, context = Settings(home=home, redis_url=url), multiprocessing.get_context("fork")
        queue, stop = BareQueue(settings), context.Event()
        kind = context.Process if forked else threading.Thread
        workers = [kind(target=_serve, args=(settings, number, stop, os.getpid())) for number in range(slots)]
        for worker in workers:
            worker.start()
        try:
            until(lambda: queue.site.rounds.slot_count() == slots)
            # With no watchdog to renew them, the leases are made to last.
            redis = queue.site.broker.redis
            redis.zadd(ALIVE, dict.fromkeys(redis.zrange(ALIVE, 0, -1), 2**40))
            yield queue
        finally:
            stop.set()
            for worker in workers:
                worker.join()


def _serve(settings, number, stop, starter):
    slot = Slot(Site(settings), StatusTable(f"worker-{number}", 1))
    while not stop.is_set() and starter in (os.getpid(), os.getppid()):
        slot.serve()
