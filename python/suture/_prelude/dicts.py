"""The methods of dicts and their relatives, in terms of getting, setting and deleting one key."""

from __future__ import annotations

import collections
import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from types import MappingProxyType, SimpleNamespace
from typing import Any

from .intrinsics import (
    NOTHING,
    advance,
    cannot_trace,
    emulating,
    fail,
    is_subtype,
    lookup,
    proxied,
    same_item,
    set_slot,
)
from .protocols import is_iterable
from .registry import stands_for

_DEFAULT_FACTORY = vars(defaultdict)["default_factory"]


def _base(mapping: Any) -> Any:
    return OrderedDict if is_subtype(type(mapping), OrderedDict) else dict


def _require_plain_order(mapping: Any) -> None:
    if is_subtype(type(mapping), OrderedDict):
        cannot_trace("a method of `dict`", mapping)


def _pairs(source: Any, ignores_overrides: bool = True) -> Any:
    """Returns the key-value pairs that `update` takes from its argument."""
    if type(source) is dict or (ignores_overrides and lookup(type(source), "__iter__") is dict.__iter__):
        return dict.items(source)
    if hasattr(source, "keys"):
        return ((key, source[key]) for key in list(source.keys()))
    return _checked_pairs(source)


def _checked_pairs(source: Any) -> Any:
    for position, pair in enumerate(source):
        if not is_iterable(pair):
            raise TypeError(f"cannot convert dictionary update sequence element #{position} to a sequence")
        items = tuple(pair)
        if len(items) != 2:
            raise ValueError(f"dictionary update sequence element #{position} has length {len(items)}; 2 is required")
        yield items


@stands_for(dict)
def _dict(source: Any = NOTHING, /, **extra: Any) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    _update(result, source, **extra)
    return result


@stands_for(dict.__init__, dict.update)
def _update(self: Any, source: Any = NOTHING, /, **extra: Any) -> None:
    if source is not NOTHING:
        for key, value in _pairs(source):
            dict.__setitem__(self, key, value)
    for key, value in extra.items():
        dict.__setitem__(self, key, value)


@stands_for(OrderedDict.__init__, OrderedDict.update)
def _update_ordered(self: Any, source: Any = NOTHING, /, **extra: Any) -> None:
    if source is not NOTHING:
        for key, value in _pairs(source, ignores_overrides=False):
            self[key] = value
    for key, value in extra.items():
        self[key] = value


@stands_for(dict.copy)
def _copy(self: Any, /) -> dict[Any, Any]:
    return dict(self)


@stands_for(OrderedDict.copy)
def _copy_ordered(self: Any, /) -> Any:
    result = type(self)()
    for key in OrderedDict.keys(self):
        result[key] = self[key]
    return result


@stands_for(dict.__or__)
def _union(self: Any, other: Any, /) -> Any:
    return {**self, **other} if is_subtype(type(other), dict) else NotImplemented


@stands_for(dict.__ior__, OrderedDict.__ior__)
def _union_in_place(self: Any, other: Any, /) -> Any:
    _base(self).update(self, other)
    return self


@stands_for(vars(dict)["fromkeys"])
def _from_keys_by_position(cls: Any, iterable: Any, value: Any = None, /) -> Any:
    return _from_keys(cls, iterable, value)


@stands_for(vars(OrderedDict)["fromkeys"])
def _from_keys(cls: Any, /, iterable: Any, value: Any = None) -> Any:
    result = cls()
    for key in iterable:
        result[key] = value
    return result


@stands_for(dict.setdefault)
def _set_default(self: Any, key: Any, default: Any = None, /) -> Any:
    if not dict.__contains__(self, key):
        dict.__setitem__(self, key, default)
    return dict.get(self, key)


@stands_for(OrderedDict.setdefault)
def _set_default_ordered(self: Any, /, key: Any, default: Any = None) -> Any:
    if key in self:
        return self[key]
    self[key] = default
    return default


@stands_for(dict.pop)
def _pop_by_position(self: Any, key: Any, default: Any = NOTHING, /) -> Any:
    _require_plain_order(self)
    return _pop(self, key, default)


@stands_for(OrderedDict.pop)
def _pop(self: Any, /, key: Any, default: Any = NOTHING) -> Any:
    value = dict.get(self, key, NOTHING)
    if value is not NOTHING:
        _base(self).__delitem__(self, key)
        return value
    if default is NOTHING:
        raise KeyError(key)
    return default


@stands_for(dict.popitem)
def _pop_last(self: Any, /) -> tuple[Any, Any]:
    _require_plain_order(self)
    return _pop_item(self)


@stands_for(OrderedDict.popitem)
def _pop_item(self: Any, /, last: bool = True) -> tuple[Any, Any]:
    keys = list(_base(self).keys(self))
    if not keys:
        fail(KeyError, lambda: _base(self).popitem(self))
    key = keys[-1 if last else 0]
    return key, _pop(self, key)


@stands_for(dict.clear, OrderedDict.clear)
def _clear(self: Any, /) -> None:
    for key in list(_base(self).keys(self)):
        _base(self).__delitem__(self, key)


@stands_for(OrderedDict.move_to_end)
def _move_to_end(self: Any, /, key: Any, last: bool = True) -> None:
    if not last:
        cannot_trace("`move_to_end(last=False)`", self)
    OrderedDict.__setitem__(self, key, _pop(self, key))


@stands_for(dict.__eq__)
def _equal(self: Any, other: Any, /) -> Any:
    if not is_subtype(type(other), dict):
        return NotImplemented
    if dict.__len__(self) != dict.__len__(other):
        return False
    for key, value in _base(self).items(self):
        if not dict.__contains__(other, key) or not same_item(value, dict.get(other, key)):
            return False
    return True


@stands_for(OrderedDict.__eq__)
def _equal_in_order(self: Any, other: Any, /) -> Any:
    equal = _equal(self, other)
    if equal is True and is_subtype(type(other), OrderedDict):
        return list(OrderedDict.keys(self)) == list(OrderedDict.keys(other))
    return equal


@stands_for(dict.__ne__)
def _not_equal(self: Any, other: Any, /) -> Any:
    equal = _equal(self, other)
    return equal if equal is NotImplemented else not equal


def rest_of(mapping: Any, view: int, given: int) -> Iterator[Any]:
    """Continues an iteration over a dict after a side exit, skipping the `given` items.

    The first item is a dummy. The exit takes it, which makes the generator create the dict's iterator at once.
    """
    items = iter(getattr(_base(mapping), ("keys", "values", "items")[view])(mapping))
    collections.deque(itertools.islice(items, given), 0)
    yield None
    yield from items


def _backwards(mapping: Any, keys: list[Any], forwards: Any, pick: Callable[[Any, Any], Any]) -> Iterator[Any]:
    """Yields items in reverse. It also advances `forwards`, which ends the trace or raises if the keys change."""
    position = len(keys)
    while advance(forwards) is not NOTHING:
        position -= 1
        if (value := dict.get(mapping, keys[position], NOTHING)) is not NOTHING:
            yield pick(keys[position], value)


def _add_reversal(sample: Any, pick: Callable[[Any, Any], Any]) -> None:
    iterator_class, is_view = type(reversed(sample)), not isinstance(sample, dict)

    @stands_for(vars(type(sample))["__reversed__"])
    def reverse(self: Any, /) -> Any:
        mapping = proxied(self) if is_view else self
        keys = _base(mapping).keys(mapping)
        return emulating(iterator_class, _backwards(mapping, list(keys), iter(keys), pick))


for _sample in ({0: 0}, {0: 0}.keys(), OrderedDict({0: 0})):
    _add_reversal(_sample, lambda key, _: key)
_add_reversal({0: 0}.values(), lambda _, value: value)
_add_reversal({0: 0}.items(), lambda key, value: (key, value))


def _add_set_operator(name: str, method: Any, is_reflected: bool) -> None:
    @stands_for(vars(type({0: 0}.keys()))[name])
    def operate(self: Any, other: Any, /) -> Any:
        result = set(other if is_reflected else self)
        method(result, self if is_reflected else other)
        return result


for _name, _method in (("and", set.intersection_update), ("or", set.update), ("sub", set.difference_update)):
    _add_set_operator(f"__{_name}__", _method, False)
    _add_set_operator(f"__r{_name}__", _method, True)


@stands_for(vars(collections)["_count_elements"])
def _count_elements(counts: Any, iterable: Any, /) -> None:
    for item in iterable:
        counts[item] = counts.get(item, 0) + 1


@stands_for(defaultdict.__init__)
def _initialize_default(self: Any, factory: Any = None, /, *args: Any, **extra: Any) -> None:
    if factory is not None and not callable(factory):
        fail(TypeError, lambda: defaultdict(factory))
    set_slot(self, _DEFAULT_FACTORY, factory)
    dict.__init__(self, *args, **extra)


@stands_for(defaultdict.__missing__)
def _missing(self: Any, key: Any, /) -> Any:
    factory = _DEFAULT_FACTORY.__get__(self, defaultdict)
    if factory is None:
        raise KeyError(key)
    self[key] = value = factory()
    return value


@stands_for(SimpleNamespace.__init__)
def _initialize_namespace(self: Any, /, *args: Any, **attributes: Any) -> None:
    if args:
        cannot_trace("positional arguments", self)
    vars(self).update(attributes)


def _add_proxy_method(name: str) -> None:
    @stands_for(vars(MappingProxyType)[name])
    def forward(self: Any, /, *args: Any) -> Any:
        return getattr(proxied(self), name)(*args)


for _name in ("__getitem__", "__contains__", "__iter__", "__len__", "get", "keys", "values", "items", "copy"):
    _add_proxy_method(_name)
