"""The methods of sets that are made from others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .intrinsics import is_subtype
from .registry import stands_for


def from_items_of(cls: type, iterable: Any) -> Any:
    return cls(list(iterable))


def with_items_of(method: Callable[..., Any], self: Any, iterable: Any) -> Any:
    return method(self, list(iterable))


@stands_for(set.remove)
def _remove(self: set[Any], key: Any, /) -> None:
    if not set.__contains__(self, key):
        raise KeyError(key)
    set.discard(self, key)


def _add_in_place(name: str, update: Callable[[Any, Any], None]) -> None:
    @stands_for(vars(set)[name])
    def in_place(self: set[Any], other: Any, /) -> Any:
        if not (is_subtype(type(other), set) or is_subtype(type(other), frozenset)):
            return NotImplemented
        update(self, other)
        return self


_add_in_place("__ior__", set.update)
_add_in_place("__iand__", set.intersection_update)
_add_in_place("__isub__", set.difference_update)
_add_in_place("__ixor__", set.symmetric_difference_update)
