"""Multipart forms, read as they arrive, so that a file is written once: to storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, cast

import flask
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge
from werkzeug.sansio.multipart import Data, Epilogue, Event, Field, File, MultipartDecoder, NeedData

from pithead.errors import InputError
from pithead.service import uploads
from pithead.service.uploads import Upload
from pithead_web.context import site

MAX_FILES = 1000
_MAX_FIELDS = 1000
_MAX_TEXT_BYTES = 2**21
_CHUNK_BYTES = 2**18


class MultipartForm:
    """At first it reads only the fields that come before any file."""

    def __init__(self, body: IO[bytes], boundary: str, limit: int) -> None:
        self.fields: MultiDict[str, str] = MultiDict()
        self._events = _decode(body, boundary, limit)
        self._field_count = self._text_bytes = 0
        self._file = self._read_to_next_file()

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each file's name and content, which must be read before the next is asked for."""
        count = 0
        while file := self._file:
            if file.name != "file":
                raise InputError(f'{file.name}: there is no such field. Send each file as "file".', file.name)
            if (count := count + 1) > MAX_FILES:
                raise InputError(f"An upload holds at most {MAX_FILES:,} files. Join them, or zip them.", "file")
            yield file.filename, self._content()
            self._file = self._read_to_next_file()

    def _content(self) -> Iterator[bytes]:
        for event in self._events:
            assert isinstance(event, Data)
            yield event.data
            if not event.more_data:
                return

    def _read_to_next_file(self) -> File | None:
        for event in self._events:
            if isinstance(event, File):
                return event
            if isinstance(event, Field):
                self.fields.add(event.name or "", self._text())
        return None

    def _text(self) -> str:
        text = b""
        self._field_count += 1
        for chunk in self._content():
            text += chunk
            self._text_bytes += len(chunk)
            if self._text_bytes > _MAX_TEXT_BYTES or self._field_count > _MAX_FIELDS:
                raise InputError("The form holds too much text. Send data as a file: with curl, -F file=@PATH.")
        if b"\0" in text:
            raise InputError("The request holds a NUL. Send it as UTF-8 text.")
        return text.decode(errors="replace")


class Request(flask.Request):
    """Its `form` gains the fields that follow files once those have been `received`."""

    @property
    def is_multipart(self) -> bool:
        return self.mimetype == "multipart/form-data"

    @cached_property
    def multipart(self) -> MultipartForm:
        limit = self.max_content_length or 0
        if (self.content_length or 0) > limit:
            raise RequestEntityTooLarge
        # `stream` would copy every byte twice more.
        return MultipartForm(self.input_stream, self.mimetype_params.get("boundary", ""), limit)

    @property
    def form(self) -> MultiDict[str, str]:  # type: ignore[override]
        return self.multipart.fields if self.is_multipart else super().form


request = cast(Request, flask.request)


@contextmanager
def received(*, unnamed: bool = True) -> Iterator[Upload]:
    """Stores the request's files, and removes them again unless the block gives them to a dataset.

    A browser sends an `unnamed` file when none was chosen, which pages pass over.
    """
    files = request.multipart.files() if request.is_multipart else ()
    with uploads.storing(site(), (file for file in files if file[0] or unnamed)) as upload:
        yield upload


def _decode(body: IO[bytes], boundary: str, room: int) -> Iterator[Event]:
    decoder = MultipartDecoder(boundary.encode(), _MAX_TEXT_BYTES)
    try:
        while not isinstance(event := decoder.next_event(), Epilogue):
            if not isinstance(event, NeedData):
                yield event
                continue
            chunk = body.read(_CHUNK_BYTES)
            if (room := room - len(chunk)) < 0:
                raise RequestEntityTooLarge
            decoder.receive_data(chunk or None)
    except ValueError:
        raise BadRequest("The upload was cut off, or is not a valid multipart form. Send it again.") from None
