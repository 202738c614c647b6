"""Heartbeats: which workers and coordinators are up, and which of their processes are alive."""

import re
import socket
from contextlib import suppress
from typing import Any, Literal

from redis import OutOfMemoryError

from pithead.broker.connection import UNREACHABLE, Broker
from pithead.engine import codec
from pithead.engine.codec import record

LEASE_SECONDS = 6

NODES = "pithead:nodes"
ALIVE = "pithead:alive"
"""Compute slots, scored by when their leases end on Redis's clock."""
SERVING = "pithead:serving"
"""The compute slots that a message has called to work."""
_EVICTING = "pithead:evicting"


@record
class SlotState:
    name: str
    pid: int
    memory: int
    """Private memory in bytes."""
    job: str | None = None
    step: str | None = None
    item: int | None = None
    busy_seconds: float = 0
    serving: bool = False


@record
class NodeState:
    name: str
    role: Literal["worker", "coordinator"]
    version: str
    slots: tuple[SlotState, ...]


@record
class Interruption:
    cause: str
    traceback: str | None = None
    counts: bool = True
    """False for a shutdown or a cancel, which say nothing about the step."""


def name_prefix(role: str) -> str:
    """How the names of this machine's nodes begin."""
    return f"{role}-{re.sub(r'[^A-Za-z0-9-]', '', socket.gethostname().partition('.')[0])[:24]}-"


def beat(broker: Broker, node: NodeState) -> None:
    """Reports a node, and renews the leases of its live slots."""
    time = _clock(broker)
    with broker.redis.pipeline() as pipeline:
        pipeline.set(f"pithead:node:{node.name}", codec.encode(node), ex=LEASE_SECONDS)
        pipeline.zadd(NODES, {node.name: time})
        pipeline.zremrangebyscore(NODES, 0, time - LEASE_SECONDS)
        for slot in node.slots if node.role == "worker" else ():
            pipeline.zadd(ALIVE, {slot.name: time + LEASE_SECONDS})
            if slot.serving:
                pipeline.zadd(SERVING, {slot.name: time + LEASE_SECONDS}, xx=True)
        pipeline.execute()


def report_death(broker: Broker, slot: str, interruption: Interruption) -> None:
    """Ends a slot's lease at once."""
    with broker.redis.pipeline() as pipeline:
        pipeline.set(f"pithead:interruption:{slot}", codec.encode(interruption), ex=600)
        pipeline.zrem(ALIVE, slot)
        pipeline.zrem(SERVING, slot)
        pipeline.delete(f"pithead:holding:{slot}")
        pipeline.execute()


def end_leases(broker: Broker, node: str) -> None:
    for slot, _ in broker.redis.zscan_iter(ALIVE, f"{node}/*"):
        broker.redis.zrem(ALIVE, slot)
        broker.redis.zrem(SERVING, slot)


def interruption_of(broker: Broker, slot: str) -> Interruption | None:
    found = broker.redis.get(f"pithead:interruption:{slot}")
    return codec.decode(found) if isinstance(found, bytes) else None


def leave(broker: Broker, name: str) -> None:
    broker.redis.delete(f"pithead:node:{name}")


def live_nodes(broker: Broker) -> list[tuple[NodeState, float]]:
    """Each node by name, with the seconds since its last heartbeat."""
    time = _clock(broker)
    beats: list[Any] = sorted(broker.redis.zrange(NODES, 0, -1, withscores=True))
    states: list[Any] = broker.redis.mget([b"pithead:node:" + name for name, _ in beats]) if beats else []
    return [(codec.decode(state), max(0, time - at)) for state, (_, at) in zip(states, beats, strict=True) if state]


def report_evictions(broker: Broker) -> None:
    broker.redis.set(_EVICTING, 1, ex=LEASE_SECONDS)


def shortage_of_memory(broker: Broker) -> str | None:
    """How Redis's lack of memory holds up jobs, if it does. Merely being at its limit, as a cache is, does not."""
    with suppress(*UNREACHABLE):
        try:
            # It changes nothing, but a full Redis refuses it as it does any write.
            if broker.redis.setrange(_EVICTING, 0, ""):
                return "Redis keeps evicting the jobs' keys. Raise its maxmemory"
        except OutOfMemoryError:
            return "Redis is full. Raise its maxmemory"
    return None


def _clock(broker: Broker) -> float:
    # Machines' clocks differ, so leases use Redis's alone.
    seconds, microseconds = broker.redis.time()
    return seconds + microseconds / 1e6
