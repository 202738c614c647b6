"""A job's finished rounds, kept in storage so that a restarted fit need not repeat them."""

import logging
import threading
import time

from pithead.engine import codec
from pithead.engine.workspace import Workspace
from pithead.errors import StorageError

logger = logging.getLogger(__name__)

BATCH_SECONDS = 4


class Journal:
    """Rounds are numbered in the order that the fit asks for them, and match only if their input's hash does."""

    def __init__(self, space: Workspace, epoch: int) -> None:
        self.storage, self.root, self.epoch = space.storage, space.root, epoch
        stored = self.storage.children(f"{self.root}/journal") if epoch > 1 else []
        self._earlier = {name: tuple(map(int, name.split("-"))) for name in stored if not name.startswith(".")}
        self._loaded: dict[str, dict[str, bytes]] = {}
        self._batch: dict[str, bytes] = {}
        self._numbers: list[int] = []
        self._opened = 0.0
        self._writer: threading.Thread | None = None

    def replay(self, number: int, digest: str) -> bytes | None:
        covering = [name for name, (first, last, _) in self._earlier.items() if first <= number <= last]
        self._loaded = {name: self._loaded.get(name) or self._read(name) for name in covering}
        return next(filter(None, (batch.get(f"{number} {digest}") for batch in self._loaded.values())), None)

    def add(self, number: int, digest: str, result: bytes, started: float) -> None:
        if not self._batch:
            self._opened = started
        self._batch[f"{number} {digest}"] = result
        self._numbers.append(number)

    def write_if_due(self) -> None:
        writing = self._writer is not None and self._writer.is_alive()
        if self._batch and not writing and time.monotonic() - self._opened > BATCH_SECONDS:
            name = f"{self._numbers[0]}-{self._numbers[-1]}-{self.epoch}"
            self._writer = threading.Thread(target=self._write, args=(name, self._batch), daemon=True)
            self._batch, self._numbers = {}, []
            self._writer.start()

    def _read(self, name: str) -> dict[str, bytes]:
        packed = self.storage.read(f"{self.root}/journal/{name}")
        # A power cut can leave a batch with its name but not its bytes.
        batch: dict[str, bytes] = codec.decode(packed[32:]) if packed[:32] == _checksum(packed[32:]) else {}
        return batch

    def _write(self, name: str, batch: dict[str, bytes]) -> None:
        try:
            # The files that these rounds name must be on disk before the rounds count as done.
            self.storage.sync(self.root)
            packed = codec.encode(batch)
            self.storage.write(f"{self.root}/journal/{name}", _checksum(packed), packed)
        except (OSError, StorageError) as error:
            logger.warning("Could not write the journal of %s: %s", self.root, error)


def _checksum(packed: bytes) -> bytes:
    return codec.fingerprint(packed).encode()
