"""Keeps the catalog's jobs moving, whatever has died. Every coordinator runs one; they need not agree on a clock."""

import time
from contextlib import suppress

from sqlalchemy import select, tuple_, update
from sqlalchemy.orm import Session, defer

from pithead.broker.connection import COORDINATE, UNREACHABLE
from pithead.broker.nodes import LEASE_SECONDS, Obituary
from pithead.catalog import states
from pithead.catalog.tables import Job, Queue, now
from pithead.service.site import Site
from pithead_worker.board import Post
from pithead_worker.coordinator import admission_limits
from pithead_worker.progress import COMPILING

QUICK_SECONDS = 5
"""How long a job may run and still count as small."""


class Rescuer:
    def __init__(self, site: Site, node: str) -> None:
        self.site, self.node, self.limits = site, node, admission_limits(site.settings)
        self._last_beats: dict[tuple[str, int, int], float] = {}
        self._last_compiling: dict[str, float] = {}

    def renew(self, posts: list[Post]) -> set[tuple[str, int]]:
        """Renews the leases of this node's jobs, and returns those it still has, with their epochs."""
        if not (held := [(post.job, post.number) for post in posts if post.job]):
            return set()
        with self.site.catalog.writing(durable=False) as session:
            ours = (tuple_(Job.id, Job.epoch).in_(held), Job.status == "running")
            session.execute(update(Job).where(*ours).values(beat=Job.beat + 1))
            owned = {(id, epoch) for id, epoch in session.execute(select(Job.id, Job.epoch).where(*ours))}
        with suppress(*UNREACHABLE):
            self.site.rounds.keep([id for id, _ in owned])
        return owned

    def bury(self, dead: dict[str, Obituary]) -> None:
        with self.site.catalog.writing() as session:
            jobs = list(session.scalars(states.running().where(Job.slot.in_(dead))))
            for job in jobs:
                obituary = dead[job.slot or ""]
                if obituary.counts:
                    states.coordinator_died(session, job, obituary.cause, obituary.traceback)
                else:
                    states.requeue(session, job, f"Interrupted: {obituary.cause}. It will resume.")
        self._close_rounds(jobs)

    def patrol(self) -> None:
        with self.site.catalog.reading() as session:
            running = list(session.scalars(states.running().options(defer(Job.activity))))
        moment = time.monotonic()
        beats = {(job.id, job.epoch, job.beat): job for job in running}
        self._last_beats = {beat: self._last_beats.get(beat, moment) for beat in beats}
        self._last_compiling = {
            job.id: moment if job.phase == COMPILING else self._last_compiling.get(job.id, 0) for job in running
        }
        for beat, job in beats.items():
            lost = moment - self._last_beats[beat] > LEASE_SECONDS
            if lost or self._has_outgrown_its_queue(job):
                with self.site.catalog.writing() as session:
                    if current := states.owned(session, job.id, job.epoch):
                        if not lost:
                            self._reclassify(session, current)
                        elif current.beat == job.beat:
                            states.coordinator_lost(session, current)
                if current and current.status != "running":
                    self._close_rounds([current])
        self._call_if_needed()

    def _has_outgrown_its_queue(self, job: Job) -> bool:
        is_ours = (job.slot or "").startswith(f"{self.node}/")
        age = min((now() - (job.resumed_at or now())).total_seconds(), time.monotonic() - self._last_compiling[job.id])
        return is_ours and job.queue == "quick" and age > QUICK_SECONDS

    def _reclassify(self, session: Session, job: Job) -> None:
        """A job that looked small and is not moves over, or steps aside if it holds up others."""
        queue: Queue = "uploads" if job.makes_dataset else "long"
        room = states.room(session, self.node, self.limits)
        if room[queue] > 0:
            job.queue = queue
        elif room["quick"] <= 0 and session.scalar(states.startable().where(Job.queue == "quick").limit(1)):
            job.queue = queue
            states.requeue(session, job, "It takes longer than a small job, so it waits its turn among the long ones.")

    def _call_if_needed(self) -> None:
        with self.site.catalog.reading() as session:
            waiting = states.next_job(session, self.node, self.limits)
        with suppress(*UNREACHABLE):
            if waiting and not self.site.broker.redis.llen(COORDINATE):
                self.site.broker.send(COORDINATE)

    def _close_rounds(self, jobs: list[Job]) -> None:
        with suppress(*UNREACHABLE):
            for job in jobs:
                self.site.rounds.close(job.id)
