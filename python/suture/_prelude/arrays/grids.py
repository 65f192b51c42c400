"""Routines for NumPy's arrays and iterators of coordinates."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..intrinsics import emulating
from ..registry import stands_for
from .modelling import decline, laid_along, models, require, to_int


@models(np.indices)
def _indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    if type(dimensions) not in (tuple, list):
        decline("`np.indices` with dimensions that are not a tuple or list")
    rank = len(dimensions)
    lines = []
    for axis in range(rank):
        require(to_int(dimensions[axis]) >= 0)
        lines.append(laid_along(np.arange(dimensions[axis], dtype=dtype), axis, rank))
    return tuple(lines) if sparse else _stacked(lines, dimensions, dtype)


def _stacked(lines: list[Any], shape: Any, dtype: Any) -> Any:
    """Stacks the grids by selecting on the first index, not by storing each, so that they fuse into their users."""
    which = laid_along(np.arange(len(lines)), 0, len(lines) + 1)
    grids = np.empty((len(lines), *shape), dtype)
    for axis in range(len(lines)):
        grids[...] = np.where(which == axis, lines[axis], grids) if axis else lines[axis]
    return grids


@stands_for(np.fromfunction)
def _fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any
) -> Any:
    if like is not None:
        decline("`np.fromfunction` with `like=`")
    grids = np.indices(shape, dtype)
    return function(*[grids[axis] for axis in range(len(shape))], **kwargs)


def is_count(step: Any) -> bool:
    """Returns whether a slice's step is imaginary, in which case it gives the number of points."""
    return issubclass(type(step), (complex, np.complexfloating))


def slice_bounds(key: Any) -> tuple[Any, Any, Any]:
    require(type(key) is slice)
    bounds = 0 if key.start is None else key.start, key.stop, 1 if key.step is None else key.step
    for bound in bounds:
        require(np.isscalar(bound))
    return bounds


def _spaced(start: Any, stop: Any, step: Any) -> tuple[int, Any]:
    """Returns the number of points, and the distance between them."""
    if not is_count(step):
        return math.ceil((stop - start) / step), step
    count = int(abs(step))
    return count, 1 if count == 1 else (stop - start) / float(count - 1)


@models(type(np.mgrid).__getitem__)
def _grid(self: Any, key: Any) -> Any:
    if type(key) is slice and not is_count(key.step):
        return np.arange(*slice_bounds(key))
    axes = [slice_bounds(each) for each in (key if type(key) is tuple else (key,))]
    dtype = np.result_type(0, *[abs(bound) if is_count(bound) else bound for bounds in axes for bound in bounds])
    lines: list[Any] = []
    shape: list[int] = []
    for start, stop, step in axes:
        count, distance = _spaced(start, stop, step)
        lines.append(laid_along(np.arange(count, dtype=dtype) * distance + start, len(shape), len(axes)))
        shape.append(count)
    if type(key) is slice:
        return lines[0]
    return tuple(lines) if self.sparse else _stacked(lines, shape, dtype)


@models(np.linspace)
def _linspace_and_step(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = True, dtype: Any = None
) -> Any:
    points = np.linspace(start, stop, num, endpoint, dtype=dtype)
    gaps = to_int(num) - 1 if endpoint else to_int(num)
    return points, np.subtract(
        stop, start, dtype=np.result_type(start, stop, np.float64)
    ) / gaps if gaps > 0 else np.nan


@models(np.logspace)
def _logspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None, axis: int = 0
) -> Any:
    if np.ndim(base) != 0 or to_int(axis) != 0:
        decline("`np.logspace` with an axis or an array of bases")
    powers = np.power(base, np.linspace(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(dtype)


def _unravelled(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yields every index of the shape from a single loop, so that the program's loop over it can be compiled."""
    for flat in range(math.prod(shape)):
        index: tuple[int, ...] = ()
        for extent in shape[:0:-1]:
            index = (flat % extent, *index)
            flat //= extent
        yield (flat, *index) if shape else ()


@models(np.ndindex)
def _ndindex(*shape: Any) -> Any:
    shape = tuple([to_int(extent) for extent in (shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape)])
    for extent in shape:
        require(extent >= 0)
    return emulating(np.ndindex, _unravelled(shape))


@models(np.ndenumerate)
def _ndenumerate(arr: Any) -> Any:
    def items(array: Any) -> Iterator[Any]:
        for index in _unravelled(array.shape):
            yield index, array[index]

    return emulating(np.ndenumerate, items(np.asarray(arr)))


@stands_for(np.ndindex.__iter__, np.ndenumerate.__iter__)
def _itself(self: Any) -> Any:
    return self
