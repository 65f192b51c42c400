"""The methods of tuples, lists and deques that iterate, compare or call."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable
from types import FunctionType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

from .intrinsics import NOTHING, advance, cannot_trace, fail, is_subtype, limit_deque, lookup, same_item, sorted_order
from .registry import stands_for


def _asks_for_length(builtin: Callable[[Any], object]) -> bool:
    """Returns whether the builtin calls `len` on its iterable, which differs between versions of CPython."""
    questions = []

    class Probe(list[Any]):
        def __len__(self) -> int:
            questions.append(self)
            return 0

    builtin(Probe())
    return bool(questions)


_LIST_ASKS, _TUPLE_ASKS = _asks_for_length(list), _asks_for_length(tuple)


def _base(sequence: Any) -> Any:
    return list if is_subtype(type(sequence), list) else tuple if is_subtype(type(sequence), tuple) else deque


def _own_items(sequence: Any) -> Any:
    """Iterates over the stored items, ignoring any `__iter__` of a subclass."""
    return _base(sequence).__iter__(sequence)


def drain(iterable: Any) -> list[Any]:
    """Returns a list of the items, without asking for the iterable's length as `list` does."""
    items = []
    for item in iterable:
        items.append(item)
    return items


def _iterate_with_length(iterable: Any) -> Any:
    """Returns an iterator, and asks for the length as `list` does, which matters only if that runs Python code."""
    hint = lookup(type(iterable), "__length_hint__")
    if hint is not NOTHING and type(hint) is not MethodDescriptorType:
        cannot_trace("`__length_hint__`", iterable)
    iterator = iter(iterable)
    if _LIST_ASKS and type(lookup(type(iterable), "__len__")) is FunctionType:
        try:  # noqa: SIM105
            len(iterable)
        except TypeError:
            pass
    return iterator


def _append_all(self: list[Any], iterator: Any) -> None:
    # Only a `for` can be a native loop, but it calls `iter` again, which the program might notice.
    if type(lookup(type(iterator), "__iter__")) is WrapperDescriptorType:
        for item in iterator:
            list.append(self, item)
    else:
        while (item := advance(iterator)) is not NOTHING:
            list.append(self, item)


@stands_for(list)
def _list(iterable: Any = (), /) -> list[Any]:
    items: list[Any] = []
    _append_all(items, _iterate_with_length(iterable))
    return items


@stands_for(tuple)
def _tuple(iterable: Any = (), /) -> tuple[Any, ...]:
    return tuple(list(iterable) if _TUPLE_ASKS else drain(iterable))


def allocate_tuple(cls: type, iterable: Any) -> Any:
    return tuple.__new__(cls, list(iterable))


def allocate_deque(cls: Any, maxlen: int | None) -> Any:
    self = deque.__new__(cls)
    limit_deque(self, maxlen)
    return self


def set_slice(self: list[Any], where: slice, iterable: Any) -> None:
    list.__setitem__(self, where, list(iterable))


@stands_for(list.__init__)
def _initialize_list(self: list[Any], iterable: Any = (), /) -> None:
    list.clear(self)
    list.extend(self, iterable)


@stands_for(deque.__init__)
def _initialize_deque(self: deque[Any], /, iterable: Any = (), maxlen: int | None = None) -> None:
    if maxlen is not None and (type(maxlen) is not int or not 0 <= maxlen < 1 << 63):
        cannot_trace("`maxlen`", maxlen)
    limit_deque(self, maxlen)
    deque.extend(self, iterable)


@stands_for(list.extend)
def _extend(self: list[Any], iterable: Any, /) -> None:
    _append_all(self, _iterate_with_length(drain(iterable) if iterable is self else iterable))


@stands_for(deque.extend)
def _extend_deque(self: deque[Any], iterable: Any, /) -> None:
    for item in drain(iterable) if iterable is self else iterable:
        deque.append(self, item)


@stands_for(list.__iadd__, deque.__iadd__)
def _add_in_place(self: Any, iterable: Any, /) -> Any:
    _base(self).extend(self, iterable)
    return self


@stands_for(list.__contains__, tuple.__contains__, deque.__contains__)
def _contains(self: Any, value: Any, /) -> bool:
    return _find(self, value) >= 0


def _find(self: Any, value: Any) -> int:
    position = 0
    for item in _own_items(self):
        if same_item(item, value):
            return position
        position += 1  # noqa: SIM113
    return -1


@stands_for(list.index, tuple.index)
def _index(self: Any, value: Any, /, *bounds: Any) -> int:
    if bounds:
        cannot_trace("`index` with bounds", self)
    position = _find(self, value)
    if position < 0:
        fail(ValueError, lambda: _base(self)().index(value))
    return position


@stands_for(list.remove)
def _remove(self: list[Any], value: Any, /) -> None:
    position = _find(self, value)
    if position < 0:
        raise ValueError("list.remove(x): x not in list")
    list.__delitem__(self, position)


@stands_for(list.count, tuple.count, deque.count)
def _count(self: Any, value: Any, /) -> int:
    count = 0
    for item in _own_items(self):
        count += same_item(item, value)
    return count


@stands_for(list.sort)
def _sort(self: list[Any], /, *, key: Any = None, reverse: bool = False) -> None:
    items = list.copy(self)
    if key is None:
        list.__setitem__(self, slice(None), [items[position] for position in sorted_order(items, reverse)])
        return
    list.clear(self)  # The key function finds the list empty.
    try:
        items = [items[position] for position in sorted_order([key(item) for item in items], reverse)]
    finally:
        was_changed = list.__len__(self) > 0
        list.__setitem__(self, slice(None), items)
    if was_changed:
        raise ValueError("list modified during sort")


def _add_comparison(name: str, decide: Callable[[Any, Any], Any]) -> None:
    is_equality = name in ("__eq__", "__ne__")

    @stands_for(vars(list)[name], vars(tuple)[name])
    def compare(self: Any, other: Any, /) -> Any:
        base = _base(self)
        if not is_subtype(type(other), base):
            return NotImplemented
        if is_equality and base is list and base.__len__(self) != base.__len__(other):
            return name == "__ne__"
        position = 0
        while position < base.__len__(self) and position < base.__len__(other):
            a, b = base.__getitem__(self, position), base.__getitem__(other, position)
            if not same_item(a, b):
                if position >= base.__len__(self) or position >= base.__len__(other):
                    break
                return name == "__ne__" if is_equality else decide(a, b)
            position += 1
        return decide(base.__len__(self), base.__len__(other))


for _name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
    _add_comparison(_name, getattr(operator, _name))
