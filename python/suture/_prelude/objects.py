"""Routines for the methods that classes inherit from `object` and the builtin exceptions, to print and to copy."""

import copyreg
from typing import Any

import numpy as np

from .intrinsics import NOTHING, cannot_trace, is_subtype, lookup
from .registry import stands_for

_ARGS = vars(BaseException)["args"]
_IMMUTABLE_TYPE = 1 << 8


def make_exception(allocate: Any, initialize: Any, cls: type, args: tuple[Any, ...]) -> Any:
    error = allocate(cls, *args)
    initialize(error, *args)
    return error


@stands_for(BaseException.__str__)
def _error_text(self: BaseException, /) -> str:
    args = _ARGS.__get__(self, BaseException)
    return str(args[0]) if len(args) == 1 else str(args) if args else ""


@stands_for(KeyError.__str__)
def _key_error_text(self: KeyError, /) -> str:
    args = _ARGS.__get__(self, BaseException)
    return repr(args[0]) if len(args) == 1 else _error_text(self)


@stands_for(BaseException.__repr__)
def _error_repr(self: BaseException, /) -> str:
    return f"{type(self).__name__}({', '.join([repr(arg) for arg in _ARGS.__get__(self, BaseException)])})"


@stands_for(np.ndarray.__copy__)
def _copy_array(self: np.ndarray, /) -> np.ndarray:
    return np.ndarray.copy(self, "K")


@stands_for(np.ndarray.__deepcopy__)
def _deep_copy_array(self: np.ndarray, memo: Any, /) -> np.ndarray:
    if type(self) is not np.ndarray or self.dtype.hasobject:
        cannot_trace("a deep copy", self)
    return self.copy("K")


def _has_only_a_dict(cls: Any) -> bool:
    for base in cls.__mro__:
        if base is not object and (base.__flags__ & _IMMUTABLE_TYPE or vars(base).get("__slots__", ()) != ()):
            return False
    return True


@stands_for(object.__getstate__)
def _get_state(self: Any, /) -> Any:
    if not _has_only_a_dict(type(self)):
        cannot_trace("`__getstate__`", self)
    return getattr(self, "__dict__", None) or None


@stands_for(object.__reduce_ex__)
def _reduce(self: Any, protocol: int, /) -> Any:
    cls = type(self)
    if lookup(cls, "__reduce__") is not object.__reduce__:
        return self.__reduce__()
    takes_arguments = lookup(cls, "__getnewargs_ex__") is not NOTHING or lookup(cls, "__getnewargs__") is not NOTHING
    if protocol < 2 or takes_arguments or is_subtype(cls, type) or not _has_only_a_dict(cls):
        cannot_trace("`__reduce_ex__`", self)
    return copyreg.__newobj__, (cls,), self.__getstate__(), None, None  # type: ignore[attr-defined]


def make_character(code: Any) -> str:
    """Builds a character that a graph has picked. The code is arbitrary for one on a path that was not taken."""
    return chr(min(int(code), 0x10FFFF))
