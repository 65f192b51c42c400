"""Statistics that leave out some elements or weigh them, and comparisons of whole arrays."""

from typing import Any

import numpy as np

from ..registry import branches
from .modelling import along, decline, is_inexact, models, require, to_axes, to_axis, with_units


def _without_nan(a: Any, stand_in: float) -> Any:
    a = np.asarray(a)
    if not is_inexact(a.dtype):
        return a
    cleaned = a.copy("K")
    np.copyto(cleaned, stand_in, where=np.isnan(a))
    return cleaned


def _skipping_nan(function: Any, stand_in: float) -> Any:
    def routine(a: Any, *args: Any, **kwargs: Any) -> Any:
        return function(_without_nan(a, stand_in), *args, **kwargs)

    return routine


def _deliver(result: Any, out: Any) -> Any:
    if out is None:
        return result
    if type(out) is not np.ndarray or out.dtype != result.dtype:
        decline("a statistic with an `out=` of another dtype")
    require(out.shape == result.shape)
    out[...] = result
    return out


def _extreme_number(ufunc: Any, of_others: Any, beyond: float) -> Any:
    def routine(a: Any, axis: Any = None, out: Any = None, *args: Any, **kwargs: Any) -> Any:
        if type(a) is np.ndarray:
            result = ufunc.reduce(a, axis, None, None, *args, **kwargs)
            require(~np.isnan(result).any())
        else:
            require(~np.isnan(ufunc.reduce(a, axis)).any())
            result = of_others(_without_nan(a, beyond), axis, None, *args, **kwargs)
        return _deliver(result, out)

    return routine


def _position_of_number(position: Any, beyond: float) -> Any:
    def routine(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        a = np.asarray(a)
        if is_inexact(a.dtype):
            require(~np.isnan(a).all(axis).any())
        return position(_without_nan(a, beyond), axis, out, keepdims=keepdims)

    return routine


models(np.nansum)(_skipping_nan(np.sum, 0))
models(np.nanprod)(_skipping_nan(np.prod, 1))
models(np.nancumsum)(_skipping_nan(np.cumsum, 0))
models(np.nancumprod)(_skipping_nan(np.cumprod, 1))
models(np.nanmax)(_extreme_number(np.fmax, np.max, -np.inf))
models(np.nanmin)(_extreme_number(np.fmin, np.min, np.inf))
models(np.nanargmax)(_position_of_number(np.argmax, -np.inf))
models(np.nanargmin)(_position_of_number(np.argmin, np.inf))


def _divided(total: Any, count: Any) -> Any:
    """Keeps the dtype and layout of `total`, which is spent. The count must be positive."""
    require(np.all(count > 0))
    if type(total) is np.ndarray:
        return np.divide(total, count, out=total, casting="unsafe")
    return total.dtype.type(total / count)


def _inexact(dtype: Any) -> Any:
    if dtype is not None and not is_inexact(np.dtype(dtype)):
        decline("a statistic with a `dtype=` that is not inexact")
    return dtype


def _squared_magnitudes(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def _lost_freedom(ddof: Any, correction: Any) -> Any:
    require(correction is None or ddof == 0)
    return ddof if correction is None else correction


@models(np.nanmean)
def _nanmean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    a = np.asarray(a)
    if not is_inexact(a.dtype):
        return np.mean(a, axis, dtype, out, keepdims, where=where)
    total = _without_nan(a, 0).sum(axis, _inexact(dtype), keepdims=keepdims, where=where)
    return _deliver(_divided(total, (~np.isnan(a)).sum(axis, keepdims=keepdims, where=where)), out)


@models(np.nanvar)
def _nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    a = np.asarray(a)
    if not is_inexact(a.dtype):
        return np.var(a, axis, dtype, out, _lost_freedom(ddof, correction), keepdims, where=where, mean=mean)
    if mean is None:
        mean = _nanmean(a, axis, dtype, keepdims=True, where=where)
    deviations = np.subtract(a, mean, out=np.empty_like(a), casting="unsafe")
    np.copyto(deviations, 0, where=np.isnan(a))
    total = _squared_magnitudes(deviations).sum(axis, _inexact(dtype), keepdims=keepdims, where=where)
    count = (~np.isnan(a)).sum(axis, keepdims=keepdims, where=where)
    return _deliver(_divided(total, count - np.asarray(_lost_freedom(ddof, correction))), out)


@models(np.nanstd)
def _nanstd(*args: Any, **kwargs: Any) -> Any:
    result = _nanvar(*args, **kwargs)
    return np.sqrt(result, out=result) if type(result) is np.ndarray else np.sqrt(result)


@models(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False) -> Any:
    a = np.asarray(a)
    axes = to_axes(axis, a.ndim)
    if weights is None:
        average = a.mean(axes, keepdims=keepdims)
        total = average.dtype.type(a.size / average.size)
    else:
        weights = np.asarray(weights)
        if weights.ndim != a.ndim or (
            len(axes) == a.ndim and axes != tuple(range(a.ndim)) and weights.shape != a.shape
        ):
            require(axis is not None and weights.ndim == len(axes))
            others = tuple([each for each in range(a.ndim) if each not in axes])
            weights = np.moveaxis(weights[(..., *[None] * len(others))], list(range(len(axes))), axes)
            expected = with_units(a.shape, others)
        else:
            expected = list(a.shape)
        for each in range(a.ndim):
            require(weights.shape[each] == expected[each])
        dtype = np.result_type(a, weights) if is_inexact(a.dtype) else np.result_type(a, weights, np.float64)
        total = weights.sum(axes, dtype, keepdims=keepdims)
        require(np.all(total != 0))
        average = np.multiply(a, weights, dtype=dtype).sum(axes, keepdims=keepdims) / total
    if not returned:
        return average
    return average, total if total.shape == average.shape else np.broadcast_to(total, average.shape).copy()


def _cumulative(ufunc: Any, identity: int) -> Any:
    def routine(
        x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
    ) -> Any:
        x = np.atleast_1d(x)
        require(axis is not None or x.ndim == 1)
        axis = to_axis(0 if axis is None else axis, x.ndim)
        if not include_initial:
            return ufunc.accumulate(x, axis, dtype, out)
        if out is None:
            partial = ufunc.accumulate(x, axis, dtype)
            initial = np.full_like(partial.any(axis, keepdims=True), identity, partial.dtype)
            return np.concatenate([initial, partial], axis)
        require(type(out) is np.ndarray and out.shape[axis] > 0)
        ufunc.accumulate(x, axis, dtype, out[along(axis, slice(1, None))])
        out[along(axis, 0)] = identity
        return out

    return routine


if hasattr(np, "cumulative_sum"):
    models(np.cumulative_sum)(_cumulative(np.add, 0))
    models(np.cumulative_prod)(_cumulative(np.multiply, 1))


@models(np.allclose)
def _allclose(a: Any, b: Any, *args: Any, **kwargs: Any) -> bool:
    return bool(np.isclose(a, b, *args, **kwargs).all())


@models(np.array_equal)
@branches
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a1, a2 = np.asarray(a1), np.asarray(a2)
    if a1.ndim != a2.ndim:
        return False
    for axis in range(a1.ndim):
        if a1.shape[axis] != a2.shape[axis]:
            return False
    same = a1 == a2
    return bool((same | (np.isnan(a1) & np.isnan(a2)) if equal_nan else same).all())
