"""Keeps Pithead's files from the machine's other users."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

_IN_THE_HOME = ("storage", "cache", "catalog.db*", "token", "secret.key", "running.json")
_IN_THE_STORAGE = ("uploads", "datasets", "jobs")


def make_home_private(home: Path) -> None:
    """Also one that was made beforehand. From here on, this process makes no file that everyone can read."""
    os.umask(os.umask(0o077) | stat.S_IRWXO)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder like /tmp is everyone's, and a mounted one may be root's. What lies in it is closed instead.
    if not home.stat().st_mode & stat.S_ISVTX:
        with suppress(OSError):
            _close(home)
    for pattern in _IN_THE_HOME:
        for path in home.glob(pattern):
            with suppress(OSError):
                _close(path)


def make_storage_private(root: Path) -> None:
    """The folder itself may be a volume with other uses. A group that may write is other machines' Pithead."""
    for folder in (root / name for name in _IN_THE_STORAGE):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            _close(folder, to_group=not folder.stat().st_mode & stat.S_IWGRP)


def write_secret(file: Path, text: str) -> None:
    """Whole or not at all, on the disk when this returns, and for its owner alone."""
    with NamedTemporaryFile("w", dir=file.parent, delete=False) as partial:
        partial.write(text)
        partial.flush()
        os.fsync(partial.fileno())
    Path(partial.name).replace(file)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _close(path: Path, to_group: bool = True) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & (closed := stat.S_IRWXO | (stat.S_IRWXG if to_group else 0)):
        path.chmod(mode & ~closed)
