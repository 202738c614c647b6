"""Steps and records travel by their place, `module:qualname`, and are stored under declared names.

Only what has been registered can be found.
"""

from importlib import import_module
from typing import Any

from pithead.engine.stored_names import PLACES

_registered: dict[str, Any] = {}
_DECLARED = {place: name for name, place in PLACES.items()}


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def register(thing: Any) -> None:
    _registered[name_of(thing)] = thing


def registered_name(thing: Any) -> str:
    name = name_of(thing)
    if name not in _registered:
        raise TypeError(f"{name} cannot be sent to a worker: mark it with @step, @whole_fit or @record")
    return name


def stored_name(record: type) -> str:
    """A plugin's records, which Pithead never moves, are stored under their places."""
    place = registered_name(record)
    if place not in _DECLARED and place.startswith("pithead."):
        raise TypeError(f"{place} cannot be stored: give it a name in pithead/engine/stored_names.py")
    return _DECLARED.get(place, place)


def find(name: str) -> Any:
    place = PLACES.get(name, name)
    # A message can make Pithead import its own modules only. Plugins are imported at start.
    if place not in _registered and place.startswith("pithead."):
        import_module(place.partition(":")[0])
    return _registered[place]
