"""Products and norms that come down to `matmul`, ufuncs and reductions."""

import math
from typing import Any

import numpy as np

from .modelling import decline, is_inexact, models, one_or_many, require, to_axes, to_int, with_units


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


@models(np.linalg.multi_dot)
def _multi_dot(arrays: Any, *, out: Any = None) -> Any:
    if len(arrays) == 2:
        return np.dot(arrays[0], arrays[1], out)
    chain = [np.asarray(array) for array in arrays]
    first, last = chain[0].ndim, chain[-1].ndim
    require(len(chain) > 2 and first in (1, 2) and last in (1, 2))
    letters = "abcdefghijklmnopq"
    if out is not None or len(chain) >= len(letters):
        decline("`np.linalg.multi_dot` with `out=` or more than 16 arrays")
    for i in range(1, len(chain)):
        require(chain[i - 1].shape[-1] == chain[i].shape[0])  # Where `einsum` would broadcast.
        if chain[i].dtype != chain[0].dtype and not (is_inexact(chain[i].dtype) and is_inexact(chain[0].dtype)):
            decline("`np.linalg.multi_dot` with integers beside another dtype")
    inputs = ",".join([letters[i : i + 2] for i in range(len(chain))])
    inputs = inputs[2 - first : len(inputs) - 2 + last]
    return np.einsum(inputs + "->" + "a"[: first - 1] + letters[len(chain)][: last - 1], *chain, order="C")


@models(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = np.asarray(x)
    axes = to_axes(axis, x.ndim)
    magnitudes = abs(x if is_inexact(x.dtype) else x.astype(np.float64))
    if type(ord) not in (int, float, str):
        decline("`np.linalg.norm` with this `ord=`")
    if len(axes) == 1:
        require(type(ord) is not str)
        if ord == np.inf:
            return magnitudes.max(axes, keepdims=keepdims, initial=0)
        total = (magnitudes**ord).sum(axes, keepdims=keepdims)
        return total ** (1 / total.dtype.type(ord))
    if ord in (2, -2, "nuc", "f"):
        decline("`np.linalg.norm` with this `ord=`")
    require(ord in (1, -1, np.inf, -np.inf))
    summed, compared = axes if ord in (1, -1) else axes[::-1]
    sums = magnitudes.sum(summed)
    compared -= 1 if compared > summed else 0
    norm = sums.max(compared, initial=0) if ord > 0 else sums.min(compared)
    return norm.reshape(with_units(x.shape, axes)) if keepdims else norm


@models(np.linalg.vector_norm)
def _vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = np.asarray(x)
    axes = to_axes(axis, x.ndim)
    if axis is None:
        norm = np.linalg.norm(x.ravel(), ord, 0)
    elif type(axis) is tuple:
        others = [each for each in range(x.ndim) if each not in axes]
        length = math.prod([x.shape[each] for each in axes])
        norm = np.linalg.norm(x.transpose([*axes, *others]).reshape([length, *[x.shape[i] for i in others]]), ord, 0)
    else:
        norm = np.linalg.norm(x, ord, axis)
    return norm.reshape(with_units(x.shape, axes)) if keepdims else norm


@models(np.linalg.matrix_norm)
def _matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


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
