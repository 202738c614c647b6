"""Prometheus metrics, read from the catalog and Redis when asked, so that any web process gives the same."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import func, select

from pithead.catalog.scope import EVERYWHERE
from pithead.catalog.tables import DatasetVersion, Job, ScheduleRun
from pithead.service import monitoring, shares
from pithead.service.site import Site


def exposition(site: Site) -> bytes:
    return generate_latest(_Collector(site))


@dataclass
class _Collector:
    site: Site

    def collect(self) -> Iterator[Metric]:
        queues, machines = monitoring.queues(self.site), monitoring.machines(self.site)
        for field, meaning in [
            ("waiting", "Jobs waiting in the queue."),
            ("running", "Jobs running from the queue."),
            ("paused", "1 while the queue is paused."),
            ("oldest_wait_seconds", "Age of the oldest waiting job."),
        ]:
            yield _gauge(f"queue_{field}", meaning, "queue", {queue.name: getattr(queue, field) for queue in queues})
        with self.site.catalog.reading() as session:
            statuses = session.execute(select(Job.status, func.count()).group_by(Job.status))
            yield _gauge("jobs", "Jobs in the history.", "status", dict(statuses.all()))
            runs = session.execute(select(ScheduleRun.outcome, func.count()).group_by(ScheduleRun.outcome))
            yield _gauge("schedule_runs", "Runs of schedules.", "outcome", dict(runs.all()))
            stored = session.scalar(select(func.sum(DatasetVersion.bytes))) or 0
        yield GaugeMetricFamily("pithead_dataset_bytes", "Stored size of all datasets.", float(stored))
        yield GaugeMetricFamily("pithead_redis_up", "1 while Redis answers.", machines is not None)
        nodes = [node for node, _ in machines or ()]
        yield _gauge(
            "node_slots", "Live processes of a worker or coordinator.", "node", {n.name: len(n.slots) for n in nodes}
        )
        busy = {node.name: sum(slot.job is not None for slot in node.slots) for node in nodes}
        yield _gauge("node_busy_slots", "Those with work in hand.", "node", busy)
        memory = {node.name: sum(slot.memory for slot in node.slots) for node in nodes}
        yield _gauge("node_memory_bytes", "Their private memory.", "node", memory)
        ages = {node.name: age for node, age in machines or ()}
        yield _gauge("node_heartbeat_age_seconds", "Time since its last heartbeat.", "node", ages)
        if self.site.scope is EVERYWHERE:
            yield from _by_project(shares.listed(self.site))


def _by_project(listed: list[shares.Share]) -> Iterator[Metric]:
    disk = GaugeMetricFamily("pithead_project_disk_bytes", "What a project stores.", labels=["project", "part"])
    time = CounterMetricFamily("pithead_project_slot_seconds", "Time that its steps took.", labels=["project"])
    for share in listed:
        time.add_metric([share.project], share.slot_seconds)
        for part in ("originals", "datasets", "results"):
            disk.add_metric([share.project, part], getattr(share.disk, part))
    caps = {share.project: share.disk.cap for share in listed if share.disk.cap is not None}
    yield from (disk, time, _gauge("project_disk_cap_bytes", "The cap on its disk, if it has one.", "project", caps))


def _gauge(name: str, meaning: str, label: str, values: Mapping[Any, float | None]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"pithead_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], float(value or 0))
    return gauge
