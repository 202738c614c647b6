"""A dict with some entries at hand, and others that take time to make."""

from collections.abc import Callable
from typing import Any


class LazyDict(dict[str, Any]):
    """Any use but looking up an entry at hand first calls `whole`, whose entries then replace those at hand."""

    def __init__(self, at_hand: dict[str, Any], whole: Callable[[], dict[str, Any]]) -> None:
        super().__init__(at_hand)
        self._whole: Callable[[], dict[str, Any]] | None = whole

    def __missing__(self, key: str) -> Any:
        if self._whole is None:
            raise KeyError(key)
        return self._complete()[key]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or dict.__contains__(self._complete(), key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)

    def _complete(self) -> "LazyDict":
        if (make := self._whole) is not None:
            whole = make()
            dict.clear(self)
            dict.update(self, whole)
            self._whole = None
        return self


def _completing(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return method(*(arg._complete() if isinstance(arg, LazyDict) else arg for arg in args), **kwargs)

    return call


_METHODS = ("keys", "values", "items", "copy", "pop", "popitem", "setdefault", "update", "clear")
_OPERATORS = ("iter", "reversed", "len", "repr", "eq", "ne", "or", "ror", "ior", "setitem", "delitem")
for _name in (*_METHODS, *(f"__{operator}__" for operator in _OPERATORS)):
    setattr(LazyDict, _name, _completing(getattr(dict, _name)))
