"""Which slot should be offered an item first."""

import re

from pithead.engine import codec

_FILE_NAME = re.compile(rb"/[0-9a-f]{32}\.")
_HEAD_BYTES = 2048
_MOST_REMEMBERED = 100_000


class Affinity:
    """A slot that has just had an item has its files mapped, and its bounds at hand.

    With `by_file`, a new item goes to the slot that last read or wrote the first file that it names, whose machine
    need not download it. That is a guess from the item's bytes, and a wrong one costs only the download.
    """

    def __init__(self, by_file: bool) -> None:
        self._by_file = by_file
        self._slots: dict[str | bytes, str] = {}

    def note(self, slot: str, item: bytes, result: bytes) -> None:
        if len(self._slots) > _MOST_REMEMBERED:
            self._slots.clear()
        self._slots |= dict.fromkeys([codec.fingerprint(item), *self._files(item)[:1], *self._files(result)], slot)

    def slot_for(self, item: bytes) -> str:
        """Empty if any will do."""
        known = [codec.fingerprint(item), *self._files(item)[:1]]
        return next((self._slots[name] for name in known if name in self._slots), "")

    def _files(self, parcel: bytes) -> list[bytes]:
        return _FILE_NAME.findall(parcel, 0, _HEAD_BYTES) if self._by_file else []
