"""The methods of packed containers that are loops over simpler ones.

The tracer takes these routines only if an argument is packed. Their loops then become native ones.
"""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from .intrinsics import NOTHING, advance, cannot_trace, emulating, keys_of, proxied
from .registry import Routine

ROUTINES: dict[Any, Callable[..., Any]] = {}


def _stands_for(*builtins: Any) -> Callable[[Routine], Routine]:
    def register(routine: Routine) -> Routine:
        ROUTINES.update(dict.fromkeys(builtins, routine))
        return routine

    return register


def extend(self: list[Any], iterable: Any) -> None:
    if type(iterable) is not list and type(iterable) is not tuple:
        iterable = list(iterable) if hasattr(type(iterable), "__len__") else iterable
    for item in iterable:
        self.append(item)


def replace_items(self: list[Any], iterable: Any) -> None:
    items = list(iterable)
    self.clear()
    self.extend(items)


def repeated(items: list[Any], count: int) -> list[Any]:
    result = []
    for _ in range(count):
        for item in items:
            result.append(item)
    return result


def stepped_slice(self: list[Any], where: slice) -> list[Any]:
    if where.start is not None or where.stop is not None or type(where.step) is not int:
        cannot_trace("this slice", self)
    positions = range(0, len(self), where.step) if where.step > 0 else range(len(self) - 1, -1, where.step)
    return [self[position] for position in positions]


@_stands_for(list.extend)
def _extend_by_packed(self: list[Any], iterable: Any, /) -> None:
    extend(self, iterable)


@_stands_for(list.__add__)
def _concatenate(self: list[Any], other: Any, /) -> list[Any]:
    if type(other) is not list:
        cannot_trace("`+`", self)
    result = self.copy()
    result.extend(other)
    return result


@_stands_for(list.reverse, deque.reverse)
def _reverse(self: Any, /) -> None:
    last = len(self) - 1
    for position in range(len(self) // 2):
        self[position], self[last - position] = self[last - position], self[position]


@_stands_for(heapq.heappushpop)
def _push_and_pop(heap: list[Any], item: Any, /) -> Any:
    return heapq.heapreplace(heap, item) if heap and heap[0] < item else item


def _unchanged(container: Any, size: int, items: Any, pick: Callable[[Any, Any], Any], error: str) -> Iterator[Any]:
    """Goes through a copy of the items or keys, and raises as the real iterator would if the size changes."""
    while True:
        if len(container) != size:
            raise RuntimeError(error)
        if (item := advance(items)) is NOTHING:
            return
        yield pick(container, item)


def _add_iteration(sample: Any, pick: Callable[[Any, Any], Any]) -> None:
    iterator_class, is_view = type(iter(sample)), type(sample) is not dict

    @_stands_for(type(sample).__iter__)
    def iterate(self: Any, /) -> Any:
        mapping = proxied(self) if is_view else self
        keys = keys_of(mapping)
        error = "dictionary changed size during iteration"
        return emulating(iterator_class, _unchanged(mapping, len(keys), iter(keys), pick, error))


_add_iteration({}, lambda _, key: key)
_add_iteration({}.keys(), lambda _, key: key)
_add_iteration({}.values(), lambda mapping, key: dict.__getitem__(mapping, key))
_add_iteration({}.items(), lambda mapping, key: (key, dict.__getitem__(mapping, key)))


@_stands_for(type({}.keys()).__len__, type({}.values()).__len__, type({}.items()).__len__)
def _length_of_view(self: Any, /) -> int:
    return dict.__len__(proxied(self))


@_stands_for(type({}.keys()).__contains__)
def _is_in_view(self: Any, key: Any, /) -> bool:
    return dict.__contains__(proxied(self), key)


@_stands_for(set.update)
def add_all(self: set[Any], iterable: Any, /) -> Any:
    # CPython enlarges a set beforehand for these, which changes its order.
    if isinstance(iterable, set | frozenset | dict):
        cannot_trace("this way to fill a set", iterable)
    for item in iterable:
        self.add(item)


def filled(self: set[Any], iterable: Any) -> set[Any]:
    add_all(self, iterable)
    return self
