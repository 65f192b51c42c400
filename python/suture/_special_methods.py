"""Lets the wrapper of a callable object forward `len()`, `[]`, operators and other special methods.

Python looks these up on the type, so each set of them has its own subclass of `ObjectWrapper`. A wrapper is thus sized
or iterable only if its object is.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

from . import _core
from ._compiled_module.torch_queries import is_dynamo_tracing

_BINARY = "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or"
_OTHERS = """
    len getitem setitem delitem contains iter next reversed aiter anext await enter exit aenter aexit
    bool int float complex index round neg pos abs invert divmod rdivmod str format bytes fspath hash
"""
_COMPARISONS = [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]
_NAMES = [f"__{name}__" for name in _OTHERS.split()] + _COMPARISONS
_NAMES += [f"__{form}{name}__" for name in _BINARY.split() for form in ("", "r", "i")]
# The special methods of these types only refuse to order them, or build annotations, so none is forwarded.
_WITH_NONE_TO_PASS_ON = object, type, types.BuiltinFunctionType


def _call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Shows Dynamo what a call does. A real call skips this, since `_core.wrap` gives the subclass vectorcall."""
    return (self.__wrapped__ if is_dynamo_tracing() else self)(*args, **kwargs)


def _passing_on(name: str) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any) -> Any:
        wrapped = self.__wrapped__
        result = getattr(type(wrapped), name)(wrapped, *args)
        # Returning the wrapper keeps the object compiled after `+=` or `with`.
        return self if result is wrapped else result

    return method


def _comparing(name: str) -> Callable[..., Any]:
    def method(self: Any, other: Any, /) -> Any:
        wrapped = self.__wrapped__
        is_wrapper = issubclass(type(other), _core.ObjectWrapper)
        return getattr(type(wrapped), name)(wrapped, other.__wrapped__ if is_wrapper else other)

    return method


@functools.cache
def _subclass_with(names: tuple[str, ...]) -> type:
    # The wrapper of an unhashable object is still hashable, by its identity.
    methods: dict[str, Any] = {"__call__": _call, "__hash__": object.__hash__}
    methods |= {name: (_comparing if name in _COMPARISONS else _passing_on)(name) for name in names}
    return type("ObjectWrapper", (_core.ObjectWrapper,), {"__slots__": (), "__module__": _core.__name__, **methods})


def wrapper_type_for(fn: Any) -> type:
    defined: dict[str, Any] = {}
    for base in reversed(type(fn).__mro__):
        if base not in _WITH_NONE_TO_PASS_ON:
            defined |= vars(base)
    names = tuple(name for name in _NAMES if defined.get(name) is not None)
    return _subclass_with(names)
