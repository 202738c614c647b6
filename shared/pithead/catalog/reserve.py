"""A file that holds back a little of the disk, so that on a full one SQLite can still record a delete or a cancel."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RESERVE_BYTES = 2**22


def is_full(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        return shutil.disk_usage(folder).free < RESERVE_BYTES
    return False


@contextmanager
def lending(reserve: Path) -> Iterator[None]:
    """Gives the space up only for the block, or whatever filled the disk would take that too."""
    if is_full(reserve.parent):
        reserve.unlink(missing_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            reserve.touch(mode=0o600)
            with reserve.open("ab", buffering=0) as file:
                file.write(bytes(max(0, RESERVE_BYTES - file.tell())))
