"""Multipart forms, read as they arrive, so that a file is written once: to storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, cast

import flask
from multipart import MultipartError, MultipartSegment, PushMultipartParser
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge
from werkzeug.http import parse_options_header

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
        self._events = _parse(body, boundary, limit)
        self._field_count = self._text_bytes = 0
        self._filename = self._read_to_next_file()

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each file's name and content. What is left unread is skipped when the next is asked for."""
        count = 0
        while self._filename is not None:
            if (count := count + 1) > MAX_FILES:
                raise InputError(f"An upload holds at most {MAX_FILES:,} files. Join them, or zip them.", "file")
            yield self._filename, self._content()
            self._filename = self._read_to_next_file()

    def _content(self) -> Iterator[bytes]:
        while isinstance(chunk := next(self._events), bytes):
            yield chunk

    def _read_to_next_file(self) -> str | None:
        for event in self._events:
            if isinstance(event, MultipartSegment):
                _, options = parse_options_header(event["Content-Disposition"])
                name = options.get("name", "")
                if "filename" not in options:
                    self.fields.add(name, self._text())
                elif name == "file":
                    return options["filename"]
                else:
                    raise InputError(f'{name}: there is no such field. Send each file as "file".', name)
        return None

    def _text(self) -> str:
        text = b""
        self._field_count += 1
        if self._field_count > _MAX_FIELDS:
            raise InputError("The form has too many fields.")
        for chunk in self._content():
            text += chunk
            self._text_bytes += len(chunk)
            if self._text_bytes > _MAX_TEXT_BYTES:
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
    chosen = (file for file in files if file[0] or unnamed)
    with uploads.storing(site(), chosen, request.content_length or 0) as upload:
        yield upload


def _parse(body: IO[bytes], boundary: str, room: int) -> Iterator[MultipartSegment | bytes | None]:
    """Each part's headers, its content in chunks, then None."""
    try:
        parser = PushMultipartParser(boundary)
        while not parser.closed:
            chunk = body.read(_CHUNK_BYTES)
            if (room := room - len(chunk)) < 0:
                raise RequestEntityTooLarge
            yield from parser.parse(chunk)
    except MultipartError:
        raise BadRequest("The upload was cut off, or is not a valid multipart form. Send it again.") from None
