"""Converts values between Numba's types.

An int64 is held as a Python int, so that it can be a size or an index, and any other number as a NumPy scalar.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

SCALARS = (types.Boolean, types.Number)
_TUPLE_METHODS = (
    *("__init__", "__getattribute__", "__getitem__", "__iter__", "__len__", "__contains__", "__bool__"),
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"),
)


def bound(routine: Any, **constants: Any) -> Callable[..., Any]:
    """Copies a routine with these keyword defaults. To the tracer they are constants, where cells would need guards."""
    copy = FunctionType(routine.__code__, routine.__globals__)
    copy.__kwdefaults__ = constants
    return copy


def is_named_tuple(cls: Any) -> bool:
    """Returns false for a subclass that changes how it is made or read, since Numba ignores that."""
    if not (isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_asdict")):
        return False
    made: Any = cls.__mro__[cls.__mro__.index(tuple) - 1]
    if "_tuple_new" not in getattr(made.__new__, "__globals__", ()):
        return False
    has_its_fields = all(getattr(cls, name) is getattr(made, name) for name in ("__new__", "_fields", *made._fields))
    return has_its_fields and all(getattr(cls, name, None) is getattr(tuple, name, None) for name in _TUPLE_METHODS)


def class_of(kind: Any) -> Any:
    """Returns the class of a type of Numba's that is a tuple, named or not, and None for any other."""
    if isinstance(kind, types.BaseNamedTuple):
        return kind.instance_class if is_named_tuple(kind.instance_class) else None
    return tuple if isinstance(kind, types.BaseAnonymousTuple) else None


def tuple_of(cls: Any, items: Any) -> Any:
    return tuple(items) if cls is tuple else cls(*items)


def has_names(kind: Any) -> bool:
    return isinstance(kind, types.BaseNamedTuple) or (isinstance(kind, types.BaseTuple) and any(map(has_names, kind)))


def has_rank_0(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(has_rank_0, kind))
    return isinstance(kind, types.Array) and kind.ndim == 0


def stripped(x: Any) -> Any:
    """Makes named tuples plain, so that they can be passed to a library call, or be merged where paths meet."""
    return tuple([stripped(item) for item in x]) if isinstance(x, tuple) else x


def holder_of(kind: Any) -> Any:
    """Returns what `convert` takes for a type of Numba's: a class, a dtype for an array, a tuple of those, or None."""
    kind = types.unliteral(kind)
    if isinstance(kind, SCALARS):
        return int if kind == types.int64 else as_dtype(kind).type
    if isinstance(kind, types.Array):
        return as_dtype(kind.dtype)
    return tuple_of(cls, map(holder_of, kind)) if (cls := class_of(kind)) else None


def example_array(dtype: Any, rank: int, layout: Any, writeable: int = True) -> Any:
    """Returns an array of Numba's layout "C", "F" or "A", which stands for any other."""
    array = np.zeros((4,) * rank, dtype)[..., ::2] if layout == "A" else np.zeros((2,) * rank, dtype, layout)
    array.flags.writeable = bool(writeable)
    return array


def strong(x: Any) -> Any:
    """Gives a Python number the dtype that it has in Numba, where NumPy would let it take that of the other operand."""
    kind = type(x)
    if kind is int:
        return np.int64(x)
    if kind is float:
        return np.float64(x)
    if kind is bool:
        return np.bool_(x)
    return np.complex128(x) if kind is complex else x


def convert(x: Any, holder: Any) -> Any:
    """Casts as C does, so that an integer wraps."""
    if type(x) is holder or holder is None:
        return x
    if holder is int:
        return int(strong(x).astype(np.int64))
    if holder is np.uint64 and type(x) is int:
        return np.uint64(x & (2**64 - 1))
    if isinstance(holder, tuple):
        return tuple_of(type(holder), [convert(x[i], holder[i]) for i in range(len(holder))])
    return x.astype(holder, copy=False) if type(x) is np.ndarray else strong(x).astype(holder)


def unwrapped(x: Any) -> Any:
    return x[()] if type(x) is np.ndarray and x.ndim == 0 else x


def store(array: Any, index: Any, value: Any) -> None:
    value = unwrapped(value)
    array[index] = value if isinstance(value, (tuple, np.ndarray)) else convert(value, array.dtype.type)


def layout_of(kind: Any) -> Any:
    if cls := class_of(kind):
        return tuple_of(cls, map(layout_of, kind))
    return kind.layout if isinstance(kind, types.Array) and kind.ndim > 0 else None


def box(x: Any, layout: Any) -> Any:
    """Returns what Numba hands back to Python: Python's own numbers, and arrays in the order that their type has."""
    if isinstance(x, tuple):
        return tuple_of(type(layout), [box(x[i], layout[i]) for i in range(len(x))])
    if layout == "C":
        return np.ascontiguousarray(x)
    if layout == "F":
        return np.asfortranarray(x)
    return x.item() if isinstance(x, np.generic) else x
