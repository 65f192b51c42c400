"""Routines for the methods of sets that take an iterable, or that can be written with simpler methods."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .intrinsics import is_subtype
from .registry import stands_for
from .sequences import drain

_ISSUBSET_ENDS_EARLY = sys.version_info >= (3, 12)


def from_items_of(cls: type, iterable: Any) -> Any:
    return cls(drain(iterable))


def with_items_of(method: Callable[..., Any], self: Any, iterable: Any) -> Any:
    """Calls a set's method on an iterable.

    Most methods take one item at a time, which the program can see if the iterable raises or is used again afterwards.
    """
    name = method.__name__
    if name == "update" or name == "difference_update":
        for item in iterable:
            self.add(item) if name == "update" else self.discard(item)
        return None
    if name == "isdisjoint":
        return not any(item in self for item in iterable)
    if name == "issuperset":
        return all(item in self for item in iterable)
    if name == "intersection" or name == "intersection_update" or (name == "issubset" and _ISSUBSET_ENDS_EARLY):
        return method(self, _common_items(self, iterable))
    return method(self, drain(iterable))


def _common_items(self: Any, iterable: Any) -> set[Any]:
    common = set()
    for item in iterable:
        if item in self:
            common.add(item)
            if len(common) == len(self):
                break
    return common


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
