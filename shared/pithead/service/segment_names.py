"""A name stands for one segment, since charts and the people who read them tell segments apart by nothing else."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial

from pithead.errors import InputError, check_all
from pithead.service.listing import clean_name

_OURS = re.compile(r"cluster \d+|noise|all rows|smaller clusters")
"""What pages call an unnamed segment, or the rows outside one."""


def renamed(
    stored: Mapping[int, str], given: Mapping[int, str], in_use: Collection[int], field: str = "segment_names"
) -> dict[int, str]:
    """The names after a change. An empty one is removed. `field` may hold `{}`, for the segment's number.

    A segment that is no longer `in_use` gives its name up to one that asks for it.
    """
    holders = {_key(name): number for number, name in stored.items() if number in in_use and number not in given}

    def take(number: int, name: str) -> tuple[int, str]:
        at = field.format(number)
        name = clean_name(name, at)
        if _OURS.fullmatch(_key(name)) and _key(name) != f"cluster {number}":
            raise InputError(f'{at}: pages already use "{name}" for other rows. Choose another name.', at)
        if (holder := holders.setdefault(_key(name), number)) != number:
            raise InputError(f'{at}: "{name}" is the name of cluster {holder}. Give each segment its own.', at)
        return number, name

    new = dict(check_all(*(partial(take, number, name) for number, name in given.items() if name.strip())))
    taken = set(map(_key, new.values()))
    return {number: name for number, name in stored.items() if number not in given and _key(name) not in taken} | new


def told_apart(names: Mapping[int, str]) -> dict[int, str]:
    """Release 0.1.0 stored any names. Those that clash are shown with their numbers."""
    uses = Counter(map(_key, names.values()))
    return {
        number: f"{name} ({number})" if uses[_key(name)] > 1 or _OURS.fullmatch(_key(name)) else name
        for number, name in names.items()
        if _key(name) != f"cluster {number}"
    }


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
