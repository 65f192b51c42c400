"""Routines for the builtin functions that call back into Python, and for callables such as `functools.partial`."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable
from types import WrapperDescriptorType
from typing import Any

import numpy as np

from .integers import modular_power
from .intrinsics import (
    NOTHING,
    advance,
    cannot_trace,
    emulating,
    fail,
    folded,
    is_subtype,
    keys_of,
    keys_of_getter,
    lookup,
    resume,
)
from .protocols import call_special, double_of, has_special, reject_result
from .registry import branches, stands_for

_COMPENSATES_SUMS = sys.version_info >= (3, 12)
_REDUCE_NAMES_INITIAL = sys.version_info >= (3, 14)
_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "__repr__": repr,
    "__str__": str,
    "__int__": int,
    "__float__": float,
    "__index__": operator.index,
}


@stands_for(getattr)
def _getattr(self: Any, name: str, default: Any, /) -> Any:
    try:
        return getattr(self, name)
    except AttributeError:
        return default


@stands_for(hasattr)
def _hasattr(self: Any, name: str, /) -> bool:
    return getattr(self, name, NOTHING) is not NOTHING


@stands_for(vars)
def _vars(self: Any = NOTHING, /) -> Any:
    if self is NOTHING:
        cannot_trace("`vars()`", None)
    attributes = getattr(self, "__dict__", NOTHING)
    if attributes is NOTHING:
        raise TypeError("vars() argument must have __dict__ attribute")
    return attributes


def _ask_class(hook: str, subject: Any, classes: Any, builtin: Callable[[Any, Any], bool]) -> bool:
    if type(classes) is tuple:
        return any(builtin(subject, cls) for cls in classes)
    if not has_special(classes, hook):
        cannot_trace("a test of class", classes)
    return bool(call_special(classes, hook, subject))


@stands_for(isinstance)
def _isinstance(subject: Any, classes: Any, /) -> bool:
    return type(subject) is classes or _ask_class("__instancecheck__", subject, classes, isinstance)


@stands_for(vars(type)["__instancecheck__"])
def _is_instance_by_class(cls: Any, subject: Any, /) -> bool:
    if is_subtype(type(subject), cls):
        return True
    claimed: Any = getattr(subject, "__class__", None)
    return is_subtype(type(claimed), type) and is_subtype(claimed, cls)


@stands_for(issubclass)
def _issubclass(subject: Any, classes: Any, /) -> bool:
    return _ask_class("__subclasscheck__", subject, classes, issubclass)


@stands_for(sys.exc_info)
def _exc_info() -> tuple[Any, Any, Any]:
    error = sys.exception()
    return (None, None, None) if error is None else (type(error), error, error.__traceback__)


@stands_for(next)
def _next(iterator: Any, default: Any = NOTHING, /) -> Any:
    if not has_special(iterator, "__next__"):
        fail(TypeError, lambda: next(iterator))
    if default is not NOTHING:
        item = advance(iterator)
        return default if item is NOTHING else item
    if type(lookup(type(iterator), "__next__")) is not WrapperDescriptorType:
        return call_special(iterator, "__next__")
    return yielded(*resume(iterator, None))


def yielded(returned: bool, value: Any) -> Any:
    if returned:
        raise StopIteration if value is None else StopIteration(value)
    return value


@stands_for(any)
def _any(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@stands_for(all)
def _all(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


@stands_for(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str | bytes | bytearray):
        fail(TypeError, lambda: sum((), start))
    if (total := folded(sum, iterable, (start,))) is not NOTHING:
        return total
    # CPython compensates for rounding while all items are builtin numbers. So from the first float or complex on, such
    # items are collected for the real `sum` to add.
    inexact: list[Any] = []
    is_compensated = _COMPENSATES_SUMS and _is_builtin_number(start)
    for item in iterable:
        is_compensated = is_compensated and _is_builtin_number(item)
        if is_compensated and (inexact or not (isinstance(start, int) and isinstance(item, int))):
            inexact.append(item)
            continue
        if inexact:
            start, inexact = sum(inexact, start), []
        start = start + item
    return sum(inexact, start) if inexact else start


def _is_builtin_number(value: Any) -> bool:
    cls = type(value)
    return cls is float or cls is int or cls is bool or cls is complex


@stands_for(math.fsum)
def _fsum(iterable: Any, /) -> float:
    if type(iterable) is list or type(iterable) is tuple:
        cannot_trace("`math.fsum()`", iterable)
    return math.fsum(list(iterable))


@stands_for(math.prod)
def _prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def _add_extreme(builtin: Any, is_better: Callable[[Any, Any], Any]) -> None:
    @stands_for(builtin)
    @branches
    def extreme(*args: Any, key: Any = None, default: Any = NOTHING) -> Any:
        if not args or (len(args) > 1 and default is not NOTHING):
            fail(TypeError, lambda: builtin(*args, default=default))
        items = args if len(args) > 1 else args[0]
        best = best_key = folded(builtin, items, ()) if key is None and default is NOTHING else NOTHING
        if best is not NOTHING:
            return best
        for item in items:
            item_key = item if key is None else key(item)
            if best is NOTHING or is_better(item_key, best_key):
                best, best_key = item, item_key
        if best is NOTHING and default is NOTHING:
            fail(ValueError, lambda: builtin(()))
        return default if best is NOTHING else best


_add_extreme(min, operator.lt)
_add_extreme(max, operator.gt)


@stands_for(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    items = keys_of(iterable) if type(iterable) is set and key is None else list(iterable)
    items.sort(key=key, reverse=reverse)
    return items


@stands_for(str.join)
def _join(separator: str, pieces: Any, /) -> str:
    if type(pieces) is list or type(pieces) is tuple or type(separator) is not str:
        cannot_trace("`str.join`", pieces)
    return separator.join(list(pieces))


def _converted(value: Any, what: str, name: str, cls: type, extra: bool = False) -> Any:
    """Calls the special method `name`, and checks that its result is an instance of `cls`."""
    if (
        extra
        or not has_special(value, name)
        or (is_subtype(type(value), np.ndarray) or is_subtype(type(value), np.generic))
    ):
        cannot_trace(what, value)
    result = call_special(value, name)
    if not is_subtype(type(result), cls):
        reject_result(value, name, result, _CONVERSIONS[name])
    if cls is str or type(result) is cls:
        return result
    return _CONVERSIONS[name](double_of(type(value), name, result))  # CPython warns of an instance of a subclass.


@stands_for(repr)
def _repr(value: Any, /) -> Any:
    return _converted(value, "`repr()`", "__repr__", str)


@stands_for(str)
def _str(object: Any = "", *args: Any, **kwargs: Any) -> Any:
    return _converted(object, "`str()`", "__str__", str, bool(args or kwargs))


@stands_for(int)
def _int(value: Any = 0, /, *args: Any, **kwargs: Any) -> Any:
    return _converted(value, "`int()`", "__int__", int, bool(args or kwargs))


@stands_for(float)
def _float(value: Any, /) -> Any:
    return _converted(value, "`float()`", "__float__", float)


@stands_for(operator.index)
def _index(value: Any, /) -> Any:
    if is_subtype(type(value), int):
        return int.__index__(value)
    return _converted(value, "An index", "__index__", int)


@stands_for(format)
def _format(value: Any, spec: Any = "", /) -> str:
    if type(spec) is not str:
        cannot_trace("a format specification", spec)
    return f"{value:{spec}}"


@stands_for(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if not has_special(number, "__round__") or is_subtype(type(number), np.generic):
        cannot_trace("`round()`", number)
    return call_special(number, "__round__") if ndigits is None else call_special(number, "__round__", ndigits)


@stands_for(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if type(base) is int and type(exp) is int and type(mod) is int:
        return modular_power(base, exp, mod)
    if mod is not None:
        cannot_trace("`pow()` with a modulus", base)
    return base**exp


@stands_for(functools.reduce)
def _reduce(function: Any, iterable: Any, initial: Any = NOTHING, /, **named: Any) -> Any:
    if named:
        if not _REDUCE_NAMES_INITIAL or initial is not NOTHING or list(named) != ["initial"]:
            fail(TypeError, lambda: functools.reduce(function, (), initial, **named))
        initial = named["initial"]
    for item in iterable:
        initial = item if initial is NOTHING else function(initial, item)
    if initial is NOTHING:
        fail(TypeError, lambda: functools.reduce(function, ()))
    return initial


@stands_for(functools.partial)
def _partial(function: Any, /, *args: Any, **keywords: Any) -> Any:
    if not callable(function):
        fail(TypeError, lambda: functools.partial(function))
    return emulating(functools.partial, lambda *more, **named: function(*args, *more, **{**keywords, **named}))


@stands_for(vars(functools.partial)["__call__"])
def _call_partial(self: Any, /, *more: Any, **named: Any) -> Any:
    return self.func(*self.args, *more, **{**self.keywords, **named})


@stands_for(operator.methodcaller)
def _method_caller(name: str, /, *args: Any, **keywords: Any) -> Any:
    if type(name) is not str:
        cannot_trace("a method name", name)
    return emulating(operator.methodcaller, lambda value, /: getattr(value, name)(*args, **keywords))


def _get_path(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = getattr(value, name)
    return value


def _add_getter(cls: Any, get: Callable[[Any, Any], Any]) -> None:
    def get_all(value: Any, keys: tuple[Any, ...]) -> Any:
        return get(value, keys[0]) if len(keys) == 1 else tuple([get(value, key) for key in keys])

    @stands_for(cls)
    def make(first: Any, /, *others: Any) -> Any:
        return emulating(cls, lambda value, /: get_all(value, (first, *others)))

    @stands_for(vars(cls)["__call__"])
    def call(self: Any, value: Any, /) -> Any:
        return get_all(value, keys_of_getter(self))


_add_getter(operator.itemgetter, operator.getitem)
_add_getter(operator.attrgetter, _get_path)
