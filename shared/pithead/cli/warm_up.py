"""Compiles every method's kernels ahead of its first use, by running it on a sample."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from shutil import rmtree

import click

from pithead.cli.supervisor import Child
from pithead.errors import PitheadError
from pithead.version import code_version


@click.command("warm-up")
def warm_up() -> None:
    """Compile every method for this machine now, so that no job waits for it. It takes some minutes."""
    if failed := compile_all(click.echo):
        raise PitheadError(f"These could not be run: {', '.join(failed)}.")


def warm_up_in_background() -> None:
    """Takes only the CPU time that nothing else wants. Call it in a process of its own."""
    os.nice(19)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            Path("/proc/self/oom_score_adj").write_text("1000")
    compile_all(lambda _: None)


def compile_all(tell: Callable[[str], None]) -> list[str]:
    """Goes on from where any earlier call stopped. Returns the rehearsals that failed."""
    from filelock import FileLock

    from pithead.cli.rehearsals import REHEARSALS, rehearse
    from pithead.engine.kernels import cache_folder, compiling_aside, machine_name

    if (folder := cache_folder("warm")) is None:
        return []
    done, scratch, failed = folder / f"{code_version()}-{machine_name()}.done", folder / "scratch", []

    def run(title: str) -> None:
        with compiling_aside():
            rehearse(REHEARSALS[title], scratch)

    for number, title in enumerate(REHEARSALS, 1):
        # Taken for each, so that a command does not wait for the whole of a server's slower run.
        with FileLock(folder / "lock"):
            if (mark := done / title).exists():
                continue
            tell(f"{number} of {len(REHEARSALS)}: {title}")
            rmtree(scratch, ignore_errors=True)
            # In a process each, since the compiler never gives memory back.
            if Child(f"warm-up of {title}", partial(run, title)).run_once() == 0:
                done.mkdir(exist_ok=True)
                mark.touch()
            else:
                failed.append(title)
            rmtree(scratch, ignore_errors=True)
    return failed
