"""Algorithms that exist to be disturbed. A server loads them with `PITHEAD_PLUGINS=tests.plugins`."""

import ctypes
import os
import signal
import time
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from pithead.engine.arrays import random_for
from pithead.engine.merging import merge_step
from pithead.engine.options import option
from pithead.engine.runner import step, whole_fit
from pithead.mining import registry
from pithead.mining.contract import Algorithm, Params, Result
from pithead.mining.results import Text, stored_table

Trouble = Literal["segfault", "kill", "raise", "memory", "hoard", "spin", "fill", "escape"]


class ChainParams(Params):
    rounds: int = option(1, "Rounds", "How many rounds to run.")
    items: int = option(4, "Items", "How many steps each has.")
    seconds: float = option(0, "Seconds", "How long each step takes, holding the GIL.")
    brake: str | None = option(None, "Brake", "A file. If named, steps take their seconds only while it exists.")
    width: int = option(1, "Width", "How many numbers each step returns.")
    ledger: str | None = option(None, "Ledger", "A file in which every step notes its round, item, process and time.")
    trouble: Trouble | None = option(None, "Trouble", "What the first item of each round does instead.")
    in_coordinator: bool = option(False, "In the coordinator", "Whether the fit has the trouble, and not a step.")


def chain(task):
    """Each round feeds the next, so one lost, doubled or reordered result changes the answer."""
    params, value = task.params, np.zeros(task.params.width)
    if params.in_coordinator:
        cause_trouble(task.runner.space, params.trouble)
    started = time.perf_counter()
    with task.runner.stage("Chaining", 0, 1):
        for number in range(params.rounds):
            value = task.runner.fold(link, mix, range(params.items), number, value, params)
            task.runner.advance((number + 1) / params.rounds)
    summary = {"value": float(value.sum()), "round_seconds": (time.perf_counter() - started) / params.rounds}
    table = stored_table(task.runner.space, "Values", pa.table({"value": value}))
    return Result(summary, {"values": table}, (Text("Done."),))


@merge_step
def mix(earlier, later):
    return np.sin(earlier) + later


@step
def link(space, item, number, value, params):
    if params.ledger:
        with Path(params.ledger).open("a") as ledger:
            ledger.write(f"{number} {item} {os.getpid()} {time.time()}\n")
    if item == 0 and not params.in_coordinator:
        cause_trouble(space, params.trouble)
    if params.seconds and (params.brake is None or Path(params.brake).exists()):
        ctypes.PyDLL(None).usleep(int(params.seconds * 1e6))
    return value + random_for(params.seed, number, item).random(params.width)


def refit(task):
    """Fits that write the same scratch as each other, which their coordinator reads between rounds."""
    return Result({"values": task.runner.fits(stored_chain, range(12), False, task.params)}, {}, (Text("Done."),))


@whole_fit
def stored_chain(runner, fit, params):
    value = np.zeros(params.width)
    for number in range(params.rounds):
        keys = runner.map(stored_link, range(params.items), number, value, params)
        value = np.sin(sum(map(runner.space.array, keys)))
    return fit + float(value.sum())


@step
def stored_link(space, item, number, value, params):
    return space.put_array(link(space, item, number, value, params))


def cause_trouble(space, trouble):
    match trouble:
        case "segfault":
            ctypes.string_at(0)
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "raise":
            raise ZeroDivisionError("as planned")
        case "escape":
            raise GeneratorExit  # Not an Exception, like a panic in a Rust library.
        case "memory":
            raise MemoryError
        case "hoard":
            hoard = np.ones(150_000_000)
            time.sleep(60 * hoard[0])
        case "spin":
            sum(range(10**13))  # One call into C, which no signal interrupts.
        case "fill":
            for number in range(1000):
                space.keep_bytes(".bin", random_for(number).bytes(2**20))


def read_ledger(path):
    """Each step that began, as round, item, process and time."""
    lines = Path(path).read_text().splitlines() if Path(path).exists() else []
    return [(int(number), int(item), int(pid), float(at)) for number, item, pid, at in map(str.split, lines)]


registry.add(Algorithm("chain", "Chain", "clustering", "For tests.", "None.", ChainParams, chain))
registry.add(Algorithm("refit", "Refit", "clustering", "For tests.", "None.", ChainParams, refit))
