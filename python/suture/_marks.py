"""Lets the user mark a dimension of one array as static, dynamic or unbacked."""

import operator
import sys
import weakref
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, get_args

import numpy as np

from ._prelude import intrinsics

Policy = Literal["static", "duck", "dynamic", "unbacked"]
POLICIES: tuple[Policy, ...] = get_args(Policy)  # The extension takes a policy as its index in this tuple.
NO_MIN, NO_MAX = -(2**63), 2**63 - 1

Dims = SupportsIndex | Sequence[SupportsIndex]
_Mark = tuple[int, int, int, int]  # A mark has the axis, the policy, and the least and greatest size.


class Marked(weakref.ref[Any]):
    """A weak reference that carries an array's marks. Guards find it among the array's weak references."""

    __slots__ = ("marks",)
    marks: tuple[_Mark, ...]


_marked: dict[int, Marked] = {}


def mark_dynamic(array: Any, dim: Dims, *, min: int | None = None, max: int | None = None) -> None:
    """Compile for any size of `dim` at once, from `min` to `max` inclusive.

    Code that fixes the size, or that needs a narrower range than the given one, raises `ShapeError`.
    """
    low = NO_MIN if min is None else _bound("min", min)
    high = NO_MAX if max is None else _bound("max", max)
    if low > high:
        raise ValueError(f"min must not exceed max, but they are {low} and {high}")
    _mark(array, dim, "dynamic", low, high)


def mark_static(array: Any, dim: Dims) -> None:
    """Compile anew for each size of `dim`."""
    _mark(array, dim, "static", NO_MIN, NO_MAX)


def mark_unbacked(array: Any, dim: Dims) -> None:
    """Compile once for all sizes of `dim`, 0 and 1 included. The code cannot branch on the size."""
    _mark(array, dim, "unbacked", NO_MIN, NO_MAX)


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    return operator.index(value)


def _bound(name: str, value: Any) -> int:
    bound = integer(name, value)
    if not 0 <= bound <= NO_MAX:
        raise ValueError(f"{name} must be from 0 to 2**63 - 1")
    return bound


def _is_array(value: Any) -> bool:
    return isinstance(value, (np.ndarray, getattr(sys.modules.get("torch"), "Tensor", np.ndarray)))


def _mark(array: Any, dim: Dims, policy: Policy, low: int, high: int) -> None:
    if not _is_array(array):
        raise TypeError(f"only a numpy.ndarray or a torch.Tensor can be marked, not {type(array).__name__}")
    axes = [integer("dim", axis) for axis in (dim if isinstance(dim, (list, tuple, range)) else [dim])]
    marks = tuple([(axis, POLICIES.index(policy), low, high) for axis in axes if -64 <= axis < 64])
    # This must come first, since reading the array while tracing gives its sizes their symbols.
    intrinsics.mark_while_tracing(array, marks)
    for axis in axes:
        if not -array.ndim <= axis < array.ndim:
            raise np.exceptions.AxisError(f"dim {axis} is out of range for an array of {array.ndim} dimensions")
        if low != NO_MIN and array.shape[axis] < low:
            raise ValueError(f"the size of dim {axis} is {array.shape[axis]}, which is below min={low}")
        if high != NO_MAX and array.shape[axis] > high:
            raise ValueError(f"the size of dim {axis} is {array.shape[axis]}, which is above max={high}")
    if marks and not intrinsics.is_compiling():
        _remember(array, marks)


def _remember(array: Any, marks: tuple[_Mark, ...]) -> None:
    key, forget = id(array), _marked.pop
    if (holder := _marked.get(key)) is None:
        holder = _marked[key] = Marked(array, lambda _: forget(key, None))
    by_axis = {mark[0]: mark for mark in getattr(holder, "marks", ())}
    by_axis |= {axis % array.ndim: (axis % array.ndim, policy, low, high) for axis, policy, low, high in marks}
    holder.marks = tuple(sorted(by_axis.values()))
