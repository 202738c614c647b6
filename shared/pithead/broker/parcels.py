"""Values on their way through Redis. A large one goes by storage, and Redis carries its key."""

from typing import Any

from pithead.engine import codec
from pithead.engine.storage import Storage
from pithead.engine.workspace import Workspace

MAX_INLINE_BYTES = 2**20
NO_FOLDER = ""
"""The root of work that may leave nothing in storage."""


def inline(packed: bytes) -> bytes:
    return b"=" + packed


def wrap(space: Workspace, packed: bytes) -> bytes:
    if len(packed) <= MAX_INLINE_BYTES or space.root == NO_FOLDER:
        return inline(packed)
    return b"@" + space.put_bytes(".msgpack", packed).encode()


def unwrap(storage: Storage, parcel: bytes) -> Any:
    return codec.decode(parcel[1:] if parcel[:1] == b"=" else storage.read(parcel[1:].decode()))
