"""Values on their way through Redis. A large one goes by storage, and Redis carries its key."""

import io
from typing import Any

from pithead.engine import codec
from pithead.engine.storage import Storage
from pithead.engine.workspace import Workspace

MAX_INLINE_BYTES = 2**20
NO_FOLDER = ""
"""The root of work that may leave nothing in storage."""
RESULTS = "scratch/results"


def inline(value: Any) -> bytes:
    return b"".join([b"=", *codec.encode_buffers(value)])


def wrap(space: Workspace, value: Any, owner: str | None = None) -> bytes:
    """A value with an owner shares its file with no equal value, so the file can be freed after use."""
    buffers = codec.encode_buffers(value)
    if sum(map(len, buffers)) <= MAX_INLINE_BYTES or space.root == NO_FOLDER:
        return b"".join([b"=", *buffers])
    return _store(space, owner, *buffers) if owner else b"@" + space.put_bytes(".parcel", *buffers).encode()


def unwrap(storage: Storage, parcel: bytes) -> Any:
    if key := key_of(parcel):
        with storage.path(key).open("rb") as file:
            return codec.decode_buffers(file)
    stream = io.BytesIO(parcel)
    stream.seek(1)
    return codec.decode_buffers(stream)


def key_of(parcel: bytes) -> str | None:
    return parcel[1:].decode() if parcel[:1] == b"@" else None


def adopt(space: Workspace, parcel: bytes, owner: str) -> bytes | None:
    """A copy that its last owner cannot free. None if that has happened, or if a power cut spoiled the file."""
    if not (key := key_of(parcel)):
        return parcel
    try:
        content = space.storage.read(key)
    except FileNotFoundError:
        return None
    return _store(space, owner, content) if key.endswith(codec.fingerprint(content)) else None


def _store(space: Workspace, owner: str, *buffers: Any) -> bytes:
    key = f"{space.root}/{RESULTS}/{owner}-{codec.fingerprint(*buffers)}"
    space.storage.write(key, *buffers)
    return b"@" + key.encode()
