"""Routines for the NumPy products that reduce to `matmul` and ufuncs."""

import math
from typing import Any

import numpy as np

from .modelling import decline, models, one_or_many, require, to_axes, to_int


@models(np.tensordot, np.linalg.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    left, right = axes if type(axes) in (tuple, list) else (range(-to_int(axes), 0), range(axes))
    left, right = to_axes(one_or_many(left), a.ndim), to_axes(one_or_many(right), b.ndim)
    require(len(left) == len(right))
    for i in range(len(left)):
        require(a.shape[left[i]] == b.shape[right[i]])
    rows = [axis for axis in range(a.ndim) if axis not in left]
    columns = [axis for axis in range(b.ndim) if axis not in right]
    height, width = [a.shape[axis] for axis in rows], [b.shape[axis] for axis in columns]
    depth = math.prod([a.shape[axis] for axis in left])
    first = a.transpose([*rows, *left]).reshape(math.prod(height), depth)
    return (first @ b.transpose([*right, *columns]).reshape(depth, math.prod(width))).reshape(height + width)


def _contracted(a: Any, b: Any, axis_of_b: int) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim and b.ndim:
        return _tensordot(a, b, (-1, axis_of_b))
    dtype = np.result_type(a, b)
    if a.ndim + b.ndim > 2 or dtype.char not in "fdFD":
        return a.astype(dtype) * b.astype(dtype)
    if a.size == 1 and b.size == 1:
        return np.multiply(a, b, order="C")
    # BLAS adds the product to zeros, and skips the work if the factor is zero, whatever the array holds.
    factor, array = (b, a) if a.ndim else (a, b)
    return np.add(np.where(factor == 0, 0, np.multiply(factor, array)), 0, order="C")


@models(np.dot, np.ndarray.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    if out is not None:
        decline("`np.dot` with `out=` and a scalar or a second operand of more than two axes")
    return _contracted(a, b, -2)


@models(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    return _contracted(a, b, -1)


@models(np.cross)
def _cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(np.asarray(a), to_int(axisa), -1), np.moveaxis(np.asarray(b), to_int(axisb), -1)
    if a.shape[-1] == 2 or b.shape[-1] == 2:
        decline("`np.cross` of vectors in the plane, of which NumPy warns")
    require(a.shape[-1] == 3 and b.shape[-1] == 3)
    product = np.empty(np.broadcast_shapes(a.shape, b.shape), np.result_type(a, b))
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        np.subtract(a[..., j] * b[..., k], a[..., k] * b[..., j], out=product[..., i])
    return np.moveaxis(product, -1, to_int(axisc))


@models(np.linalg.cross)
def _cross_along(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return _cross(x1, x2, axis=axis)


@models(np.kron)
def _kron(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    rank = max(a.ndim, b.ndim)
    a = a[(*[None] * (rank - a.ndim), ...)]
    if b.ndim == 0:
        return a * b
    b = b[(None,) * (rank - b.ndim)]
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape([a.shape[axis] * b.shape[axis] for axis in range(rank)])


@models(np.linalg.outer)
def _outer(x1: Any, x2: Any, /) -> Any:
    require(np.ndim(x1) == 1 and np.ndim(x2) == 1)
    return np.outer(x1, x2)


@models(np.linalg.trace)
def _trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


@models(np.linalg.diagonal)
def _diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@models(np.linalg.matmul)
def _matmul(x1: Any, x2: Any, /) -> Any:
    return np.matmul(x1, x2)


@models(np.linalg.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return np.vecdot(np.moveaxis(np.asarray(x1), to_int(axis), -1), np.moveaxis(np.asarray(x2), axis, -1))


@models(np.vander)
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = np.asarray(x)
    require(x.ndim == 1)
    powers = np.ones((len(x), len(x) if N is None else N), np.result_type(x, np.int64))
    rising = (powers if increasing else powers[:, ::-1])[:, 1:]
    rising[...] = np.broadcast_to(x[:, None], rising.shape).cumprod(1, powers.dtype)
    return powers
