"""A file in a folder. It is staged under a hidden name, entered in a hidden ledger beside it, and then renamed.

The rename is the commit: a line of the ledger counts once its staged file is gone.
"""

import fcntl
import json
import os
import stat
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from xxhash import xxh3_128

from pithead.data.export import TableStream
from pithead.errors import InputError
from pithead.service.delivery.files import BLOCK_BYTES, FileTarget
from pithead.service.delivery.target import TURN_SECONDS, Confirm, Outcome
from pithead.service.source_files import outside_pithead


class FolderTarget(FileTarget):
    def write(self, table: TableStream, key: str, confirm: Confirm) -> Outcome:
        try:
            with ExitStack() as stack:
                place = _Place(self._open_folder(stack), self.name.rpartition("/")[2], stack)
                return Outcome(self.name, self._write(place, table, key, confirm))
        except OSError as error:
            # Without the path, which would give the connection's location away.
            raise self.refusal((error.strerror or "the folder refused it").lower()) from None

    def _open_folder(self, stack: ExitStack) -> int:
        """Links are resolved first and then never followed, so that none can be swapped in after the check."""
        root = Path(self.location).resolve()
        resolved = outside_pithead(self.site, root / self.name)
        if (root / self.name).is_symlink() or not resolved.is_relative_to(root):
            raise InputError(f'target: "{self.name}" is a link, or leads out of the connection\'s folder.', "target")
        stack.callback(os.close, folder := os.open(root, os.O_DIRECTORY))
        for part in resolved.relative_to(root).parts[:-1]:
            with suppress(FileExistsError):
                os.mkdir(part, dir_fd=folder)
                os.fsync(folder)
            stack.callback(os.close, folder := os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder))
        return folder

    def _write(self, place: "_Place", table: TableStream, key: str, confirm: Confirm) -> bool:
        lines = place.take_turn()
        if self.appends and any(line["key"] == key for line in lines):
            return False
        old = None
        with suppress(FileNotFoundError):
            old = place.open(place.name, os.O_RDONLY, "rb")
        is_own = old is None or _digest(old) in (line["digest"] for line in lines)
        self.require_right_to_replace(is_own)
        staged = place.staged_name(len(lines))
        new = place.open(staged, os.O_RDWR | os.O_CREAT | os.O_EXCL, "r+b")
        try:
            if old:
                _copy_rights(old, new)
            new.writelines(self.chunks(table, old if self.appends else None))
            _flush(new)
            digest = _digest(new) if is_own or not self.appends else None
            confirm()
        except BaseException:
            os.unlink(staged, dir_fd=place.folder)
            raise
        place.commit(staged, {"key": key if self.appends else None, "digest": digest})
        return True


class _Place:
    """A file's name in an open folder, with its ledger. Whatever it opens is closed with the stack."""

    def __init__(self, folder: int, name: str, stack: ExitStack) -> None:
        self.folder, self.name, self._stack = folder, name, stack
        self._ledger = self.open(f".{name}.pithead", os.O_RDWR | os.O_CREAT | os.O_APPEND, "a+b")

    def open(self, name: str, flags: int, mode: str) -> IO[bytes]:
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=self.folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(0, "it exists, and is not a file")
        return self._stack.enter_context(os.fdopen(descriptor, mode))

    def staged_name(self, line: int) -> str:
        return f".{self.name}.{line}.partial"

    def take_turn(self) -> list[dict[str, Any]]:
        """Locks the ledger, clears away what a killed delivery left, and returns the lines that count."""
        self._lock()
        self._ledger.seek(0)
        *lines, _ = self._ledger.read().split(b"\n")
        with suppress(FileNotFoundError):
            os.stat(self.staged_name(len(lines) - 1), dir_fd=self.folder)
            lines.pop()
        self._ledger.truncate(sum(map(len, lines)) + len(lines))
        _flush(self._ledger)
        with suppress(FileNotFoundError):
            os.unlink(self.staged_name(len(lines)), dir_fd=self.folder)
        return list(map(json.loads, lines))

    def commit(self, staged: str, line: dict[str, Any]) -> None:
        os.fsync(self.folder)
        self._ledger.write(json.dumps(line).encode() + b"\n")
        _flush(self._ledger)
        os.replace(staged, self.name, src_dir_fd=self.folder, dst_dir_fd=self.folder)
        os.fsync(self.folder)

    def _lock(self) -> None:
        deadline = time.monotonic() + TURN_SECONDS
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(self._ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.05)
        raise OSError(0, "another delivery has kept it locked")


def _digest(file: IO[bytes]) -> str:
    file.seek(0)
    digest = xxh3_128()
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
    file.seek(0)
    return digest.hexdigest()


def _copy_rights(old: IO[bytes], new: IO[bytes]) -> None:
    before = os.fstat(old.fileno())
    with suppress(PermissionError):
        os.fchown(new.fileno(), -1, before.st_gid)
    with suppress(PermissionError):
        os.fchmod(new.fileno(), before.st_mode & 0o777)


def _flush(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
