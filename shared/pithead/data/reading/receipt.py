"""Counts what reading drops or changes."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

from pithead.data.dataset import Note

_EXAMPLES = 5


def brief(text: str, length: int = 80) -> str:
    text = " ".join(text[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1] + "…"


class Receipt:
    def __init__(self) -> None:
        self._notes: dict[str, Note] = {}

    def add(self, reason: str, count: int, unit: str = "rows", examples: Iterable[str] = ()) -> None:
        if count:
            note = self._notes.get(reason, Note(reason, 0, unit))
            shown = tuple(islice(chain(note.examples, examples), _EXAMPLES))
            self._notes[reason] = replace(note, count=note.count + int(count), examples=shown)

    def extend(self, notes: Iterable[Note]) -> None:
        for note in notes:
            self.add(note.reason, note.count, note.unit, note.examples)

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(self._notes.values())
