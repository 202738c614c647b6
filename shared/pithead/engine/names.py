"""Steps and records travel by name; only what has been registered can be found."""

from importlib import import_module
from typing import Any

_registered: dict[str, Any] = {}


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def register(thing: Any) -> None:
    _registered[name_of(thing)] = thing


def registered_name(thing: Any) -> str:
    name = name_of(thing)
    if name not in _registered:
        raise TypeError(f"{name} cannot be sent to a worker: mark it with @step, @whole_fit or @record")
    return name


def find(name: str) -> Any:
    # A message can make Pithead import its own modules only. Plugins are imported at start.
    if name not in _registered and name.startswith("pithead."):
        import_module(name.partition(":")[0])
    return _registered[name]
