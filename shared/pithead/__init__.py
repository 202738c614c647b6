"""Pithead: a self-hosted data-mining service. `run` mines in this process; `Client` talks to a server."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pithead.errors import InputError, PitheadError
from pithead.version import __version__

if TYPE_CHECKING:
    from pithead.client import Client
    from pithead.local import run

__all__ = ["Client", "InputError", "PitheadError", "__version__", "run"]

_LAZY = {"Client": "pithead.client", "run": "pithead.local"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'pithead' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
