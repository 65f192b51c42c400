"""Routines for the NumPy functions that call the program's own function on each row or element, in a native loop.

Once that function has been called, NumPy cannot be asked to start again. So these routines check their arguments first,
and from there on take NumPy's steps for any result.
"""

import builtins
import math
from types import FunctionType
from typing import Any

import numpy as np

from ..intrinsics import cannot_trace, emulating
from ..registry import stands_for
from .growth import TAME_BUILTINS, growth_of
from .modelling import decline, leave_to_library, require

_CEILINGS = {"e": 6e4, "f": 1e38, "F": 1e38}  # Numbers below these fit the narrow floats.


def _position(count: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the index of the element that has this number in row-major order."""
    if len(shape) <= 1:
        return (count,) * len(shape)
    return (*_position(count // shape[-1], shape[:-1]), count % shape[-1])


@stands_for(np.apply_along_axis)
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    if type(arr) is not np.ndarray or type(axis) is not int or not -arr.ndim <= axis < arr.ndim or arr.size == 0:
        cannot_trace("`np.apply_along_axis`", arr)
    axis %= arr.ndim
    rows: Any = np.moveaxis(arr, axis, -1)
    outer = rows.shape[:-1]
    first = np.asanyarray(func1d(rows[(*_position(0, outer), ...)], *args, **kwargs))
    results = np.zeros_like(first, shape=outer + first.shape)
    results[(*_position(0, outer), ...)] = first
    for count in range(1, math.prod(outer)):
        at = (*_position(count, outer), ...)
        results[at] = np.asanyarray(func1d(rows[at], *args, **kwargs))
    axes = tuple(range(results.ndim))
    return results.transpose(axes[:axis] + axes[len(outer) :] + axes[axis : len(outer)])


def _is_operand(x: Any) -> bool:
    """NumPy visits elements in the order of their memory, so only the row-major one is traced."""
    if type(x) is np.ndarray:
        return x.dtype.kind in "biufc" and x.size > 0 and (x.ndim <= 1 or x.flags.c_contiguous)
    return type(x) in (bool, int, float, complex) or issubclass(type(x), np.number)


def _require_silence(function: Any, otypes: Any, arrays: list[Any]) -> None:
    """Leaves the call to NumPy unless it cannot warn that an error was "encountered in f (vectorized)"."""
    is_plain = type(function) is FunctionType and function.__code__.co_argcount == len(arrays)
    growth = growth_of(function.__code__) if is_plain else None
    if growth is None:
        decline("`np.vectorize` of a function that may meet a floating-point error")
    degree, largest, names = growth
    dtypes = [x.dtype for x in arrays] if otypes is None else [np.dtype(each) for each in otypes]
    ceiling = min([_CEILINGS.get(dtype.char, 1e300) for dtype in dtypes])
    bound = ceiling ** (1 / degree)
    if largest > bound:
        decline("`np.vectorize` of a function that may overflow")
    for name in names:
        value = function.__globals__[name] if name in function.__globals__ else getattr(builtins, name)
        if type(value) in (bool, int, float):
            require(abs(value) <= bound)
        elif value is not (math if name == "math" else TAME_BUILTINS.get(name, math)):
            decline("`np.vectorize` of a function that reads this global")
    with np.errstate(all="ignore"):
        for x in arrays:
            require(np.all(np.abs(x * 1.0) <= np.float64(bound)))


def _in_numpy(function: Any, otypes: Any, args: tuple[Any, ...]) -> Any:
    return np.vectorize(function, otypes)(*args)


def _map(function: Any, otypes: Any, args: tuple[Any, ...]) -> Any:
    if not args or False in [_is_operand(x) for x in args]:
        cannot_trace("`np.vectorize`", function)
    arrays = [np.asarray(x) for x in args]
    extents = [(1,) * (max([x.ndim for x in arrays]) - x.ndim) + x.shape for x in arrays]
    shape = tuple([max([each[axis] for each in extents]) for axis in range(len(extents[0]))])
    if False in [each[axis] in (1, shape[axis]) for each in extents for axis in range(len(shape))]:
        cannot_trace("`np.vectorize`", function)
    try:
        _require_silence(function, otypes, arrays)
        is_silent = True
    except Exception:
        is_silent = False
    if not is_silent:
        return leave_to_library("`np.vectorize`", _in_numpy, (function, otypes, args), {})
    if otypes is None:
        sample = function(*[x[(0,) * x.ndim] for x in arrays])
        otypes = [np.asarray(x).dtype for x in (sample if isinstance(sample, tuple) else (sample,))]
    dtypes = [np.dtype(each) for each in otypes]
    results = [np.empty(shape, dtype if dtype.kind in "biufc" else object) for dtype in dtypes]
    arrays = [np.broadcast_to(x, shape) for x in arrays]
    for count in range(math.prod(shape)):
        at = _position(count, shape)
        value = function(*[x[at].item() for x in arrays])
        if len(results) == 1:
            results[0][at] = value
        else:
            for result, item in zip(results, value, strict=True):
                result[at] = item
    results = [x if x.dtype.kind != "O" else x.astype(dtypes[i].char) for i, x in enumerate(results)]
    return results[0] if len(results) == 1 else tuple(results)


@stands_for(np.vectorize.__call__)
def _call_vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_plain = type(self) is np.vectorize and callable(self.pyfunc)
    if not is_plain or kwargs or self.signature is not None or self.cache or self.excluded:
        cannot_trace("`np.vectorize` with these options", self)
    return _map(self.pyfunc, self.otypes, args)


@stands_for(np.vectorize)
def _vectorize(*args: Any, otypes: Any = None, **options: Any) -> Any:
    if len(args) != 1 or options or not callable(args[0]) or type(otypes) not in (type(None), list, tuple):
        cannot_trace("`np.vectorize` with these options", options)
    function, dtypes = args[0], otypes and [np.dtype(each) for each in otypes]
    return emulating(np.vectorize, lambda *operands: _map(function, dtypes, operands))
