"""Holds a request until a job ends, so that its sender hears at once."""

import threading
import time

from sqlalchemy import select

from pithead.catalog.tables import ACTIVE, Job, now
from pithead.service.site import Site

# Each takes one of the web server's threads. Those who find no place are answered at once, and ask again.
_places = threading.Semaphore(32)


def for_job(site: Site, job_id: str, seconds: float) -> None:
    if not _places.acquire(blocking=False):
        return
    try:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with site.catalog.reading() as session:
                created = session.scalar(select(Job.created_at).where(Job.id == job_id, Job.status.in_(ACTIVE)))
            if created is None:
                return
            # The answer is late by about a hundredth of the job's age.
            age = max(0, (now() - created).total_seconds())
            time.sleep(min(left, 0.25, 0.005 + age / 50))
    finally:
        _places.release()
