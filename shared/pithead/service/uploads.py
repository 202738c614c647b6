"""Stores the originals of a dataset, as they came."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

from sqlalchemy import delete
from sqlalchemy.orm import Session

from pithead.catalog import states
from pithead.catalog.tables import Trash, new_id
from pithead.errors import InputError
from pithead.service.site import Site

_ABANDONED_AFTER_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Upload:
    folder: str
    files: list[dict[str, Any]]

    def keep(self, session: Session) -> None:
        session.execute(delete(Trash).where(Trash.prefix == self.folder))


def store(site: Site, files: Iterable[tuple[str, IO[bytes]]]) -> Upload:
    """Copies named streams into storage. They are removed again unless a dataset `keep`s them."""
    upload, room = Upload(f"uploads/{new_id()}", []), int(site.settings.max_upload)
    with site.catalog.writing(durable=False) as session:
        states.discard(session, upload.folder, _ABANDONED_AFTER_SECONDS)
    try:
        for filename, stream in files:
            key, digest, size = f"{upload.folder}/{len(upload.files)}", hashlib.sha256(), 0
            with site.storage.writing(key) as path, path.open("wb") as file:
                while chunk := stream.read(2**20):
                    size += file.write(chunk)
                    digest.update(chunk)
                    if size > room:
                        raise too_large(site)
            room -= size
            upload.files.append({"key": key, "filename": filename, "bytes": size, "digest": digest.hexdigest()})
        if not upload.files:
            raise InputError("file: choose a file to upload.", "file")
        site.storage.sync(upload.folder)
    except BaseException:
        site.storage.delete(upload.folder)
        raise
    return upload


def too_large(site: Site) -> InputError:
    limit = site.settings.max_upload.human_readable(decimal=True, separator=" ")
    return InputError(f"The data is over the limit of {limit}. Compress it, or raise PITHEAD_MAX_UPLOAD.", "file")
