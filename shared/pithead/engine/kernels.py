"""Compiles numerical loops with Numba, once for each machine and version of their source."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from filelock import FileLock, Timeout
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

from pithead.engine.codec import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """`numba.njit`, serial and free of the GIL. Keep kernels in modules of their own: any edit recompiles."""

    def compiled(function: Function) -> Function:
        folder = _cache_folder(function.__module__)
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher = numba.njit(**{"nogil": True, "cache": True, "error_model": "numpy", **options})(function)
        finally:
            numba.config.CACHE_DIR = users_folder
        compile_unlocked = dispatcher.compile

        def compile_locked(signature: Any) -> Any:
            # Numba's cache files race, and a second process should wait for the first one's work.
            with global_compiler_lock, _locked(folder):
                return compile_unlocked(signature)

        dispatcher.compile = compile_locked
        return cast(Function, dispatcher)

    return compiled if function is None else compiled(function)


@contextmanager
def watching_compilation(on_change: Callable[[bool], None]) -> Iterator[None]:
    """Calls back as compiling begins and ends. Loading a kernel from the cache does not count."""

    class Watcher(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: Any) -> None:
            self.depth += 1
            if self.depth == 1:
                on_change(True)

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if self.depth == 0:
                on_change(False)

    with event.install_listener("numba:compile", Watcher()):
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / "lock", is_singleton=True)
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        # Another process is compiling, which to whoever waits is the same thing.
        with event.trigger_event("numba:compile"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


@cache
def _cache_folder(module: str) -> Path:
    """Numba misses edits to kernels called from other files, so the folder's name covers those too."""
    namespace = vars(sys.modules[module])
    called = {
        value.__module__
        for value in namespace.values()
        if isinstance(value, numba.core.dispatcher.Dispatcher | numba.core.extending._Intrinsic)
    }
    inherited = [_cache_folder(other).name.encode() for other in sorted(called - {module})]
    source = Path(namespace["__file__"]).read_bytes()
    name = fingerprint(source, *inherited, numba.__version__.encode())
    return user_cache_path("pithead") / "kernels" / f"{module.rpartition('.')[2]}-{name[:16]}"
