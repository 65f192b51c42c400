"""Binary operators on objects that may define their own."""

import collections
import operator
from types import FunctionType
from typing import Any

from .intrinsics import NOTHING, cannot_trace, is_subtype, lookup
from .protocols import call_descriptor, type_name
from .registry import stands_for

_SEQUENCES = (list, tuple, str, bytes, collections.deque)


def _attempt(self: Any, name: str, other: Any) -> Any:
    method = lookup(type(self), name)
    return NotImplemented if method is NOTHING else call_descriptor(method, self, other)


def _is_sequence_method(self: Any, name: str) -> bool:
    """Returns whether it is a builtin sequence's `+` or `*`, which CPython tries last, whichever side it is on."""
    if name not in ("__add__", "__mul__", "__iadd__", "__imul__") or not issubclass(type(self), _SEQUENCES):
        return False
    return type(lookup(type(self), name)) is type(list.__add__)


def binary(a: Any, b: Any, symbol: str, name: str, reflected: str) -> Any:
    if type(a) is type(b):
        result = _attempt(a, name, b)
    elif _is_sequence_method(a, name) or (
        is_subtype(type(b), type(a)) and lookup(type(b), reflected) is not lookup(type(a), reflected)
    ):
        result = _attempt(b, reflected, a)
        if result is NotImplemented:
            result = _attempt(a, name, b)
    else:
        result = _attempt(a, name, b)
        if result is NotImplemented:
            result = _attempt(b, reflected, a)
    if result is NotImplemented:
        symbol = "** or pow()" if symbol == "**" else symbol
        raise TypeError(f"unsupported operand type(s) for {symbol}: '{type_name(a)}' and '{type_name(b)}'")
    return result


def in_place(a: Any, b: Any, symbol: str, name: str, reflected: str, own: str) -> Any:
    if _is_sequence_method(a, own) and not issubclass(type(b), _SEQUENCES):
        result = _attempt(b, reflected, a)
        return _attempt(a, own, b) if result is NotImplemented else result
    result = _attempt(a, own, b)
    return binary(a, b, symbol, name, reflected) if result is NotImplemented else result


def _is_bound_by_python(self: Any, name: str) -> bool:
    kind = type(lookup(type(self), name))
    return kind is property or type(lookup(kind, "__get__")) is FunctionType


def compare(a: Any, b: Any, symbol: str, name: str, reflected: str) -> Any:
    # Some versions of CPython ignore an error from binding one of these methods.
    if _is_bound_by_python(a, name) or _is_bound_by_python(b, reflected):
        cannot_trace(f"`{symbol}`", a)
    right_first = type(a) is not type(b) and is_subtype(type(b), type(a))
    result = _attempt(b, reflected, a) if right_first else _attempt(a, name, b)
    if result is NotImplemented:
        result = _attempt(a, name, b) if right_first else _attempt(b, reflected, a)
    if result is not NotImplemented:
        return result
    if symbol in ("==", "!="):
        return (a is b) == (symbol == "==")
    raise TypeError(f"'{symbol}' not supported between instances of '{type_name(a)}' and '{type_name(b)}'")


@stands_for(divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    return binary(a, b, "divmod()", "__divmod__", "__rdivmod__")


@stands_for(operator.call)
def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@stands_for(operator.not_)
def _not(a: Any, /) -> bool:
    return not a


@stands_for(operator.is_not)
def _is_not(a: Any, b: Any, /) -> bool:
    return a is not b


@stands_for(operator.contains)
def _contains(container: Any, item: Any, /) -> bool:
    return item in container


@stands_for(operator.setitem)
def _set_item(container: Any, key: Any, value: Any, /) -> None:
    container[key] = value


@stands_for(operator.delitem)
def _delete_item(container: Any, key: Any, /) -> None:
    del container[key]
