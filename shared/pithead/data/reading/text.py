"""A text file as blocks of whole lines."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pithead.data.cells import tidy
from pithead.data.reading.options import Limits
from pithead.data.reading.sources import FORMS_READ, Member, opened
from pithead.engine.workspace import Workspace
from pithead.errors import InputError

BLOCK_CHARACTERS = 2**21
_SAMPLE_BYTES = 2**16


class Text:
    def __init__(self, stream: IO[str], encoding: str, limits: Limits) -> None:
        self.stream, self.encoding, self.limit = stream, encoding, limits.line_characters
        self.line = 1
        """The number of the next line."""
        self._ahead = ""

    def peek(self, whole_lines: bool = True) -> str:
        if not self._ahead:
            self._ahead = tidy(self.stream.read(min(BLOCK_CHARACTERS, self.limit)))
        if whole_lines and self._ahead and not self._ahead.endswith("\n"):
            start = self._ahead.rfind("\n") + 1
            # A line that never ends is refused as soon as it passes the limit.
            last = self._ahead[start:] + self.stream.readline(self.limit + 1).removesuffix("\n")
            if len(last) > self.limit:
                line = self.line + self._ahead.count("\n")
                raise InputError(
                    f"Line {line:,} is longer than the limit of {self.limit:,} characters. "
                    "Save the file with one row a line."
                )
            self._ahead = self._ahead[:start] + tidy(last) + "\n"
        return self._ahead

    def block(self, whole_lines: bool = True) -> str:
        """Lines that each end in a line feed; nothing at the end of the file."""
        block, self._ahead = self.peek(whole_lines), ""
        self.line += block.count("\n")
        return block

    def unread(self, lines: str) -> None:
        self._ahead = lines + self._ahead
        self.line -= lines.count("\n")


@contextmanager
def decoded(space: Workspace, member: Member, encoding: str | None, limits: Limits) -> Iterator[Text]:
    if encoding is None:
        with opened(space, member) as stream:
            encoding = _encoding(stream)
    with opened(space, member) as stream:
        text = Text(io.TextIOWrapper(stream, encoding), encoding, limits)
        try:
            yield text
        except UnicodeError:
            raise InputError(
                f"The text from line {text.line:,} on is not all {encoding}. Set encoding to the one it was saved "
                "in, such as cp1252, or save it again as UTF-8.",
                "encoding",
            ) from None


def _encoding(stream: IO[bytes]) -> str:
    import chardet

    # Only lines with bytes beyond ASCII tell encodings apart, and the first may come late.
    sample = stream.read(_SAMPLE_BYTES)
    if b"\0" not in sample:
        sample += stream.readline(_SAMPLE_BYTES)
        while sample.isascii() and (block := stream.read(BLOCK_CHARACTERS)):
            sample = block + stream.readline(_SAMPLE_BYTES)
            if b"\n" not in sample and b"\r" not in sample:
                break
        if sample.isascii():
            return "utf-8"
        sample = b"\n".join(line for line in re.split(rb"[\r\n]", sample) if not line.isascii())
    found = chardet.detect(sample, prefer_superset=True, compat_names=False, no_match_encoding=None)["encoding"]
    if found is None:
        raise InputError(f"This is not text, or any other form of data that can be read. {FORMS_READ}", "encoding")
    return "utf-8" if found == "ascii" else found.lower()
