"""Routines for NumPy's differences, integrals and other functions of sampled values."""

from typing import Any

import numpy as np

from .modelling import along, is_inexact, laid_along, models, require, to_axes, to_axis, to_int, with_units

_ABSENT = object()


@models(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = _ABSENT, append: Any = _ABSENT) -> Any:
    if to_int(n) == 0:
        return a
    a = np.asarray(a)
    axis = to_axis(axis, a.ndim)

    def pieces(end: Any) -> list[Any]:
        if end is _ABSENT:
            return []
        end = np.asarray(end)
        return [end if end.ndim else np.broadcast_to(end, with_units(a.shape, (axis,)))]

    return np.diff(np.concatenate([*pieces(prepend), a, *pieces(append)], axis), n, axis)


def _even_slopes(f: Any, axis: int, step: Any, edge_order: int) -> tuple[Any, Any, Any]:
    """Returns the slopes of evenly spaced samples: at the first point, at the interior points, and at the last."""

    def at(index: Any) -> Any:
        return f[along(axis, index)]

    inside = (at(slice(2, None)) - at(slice(-2))) / (2.0 * step)
    if edge_order == 1:
        return (at(1) - at(0)) / step, inside, (at(-1) - at(-2)) / step
    first = -1.5 / step * at(0) + 2.0 / step * at(1) + -0.5 / step * at(2)
    return first, inside, 0.5 / step * at(-3) + -2.0 / step * at(-2) + 1.5 / step * at(-1)


def _uneven_slopes(f: Any, axis: int, steps: Any, edge_order: int) -> tuple[Any, Any, Any]:
    """Returns the same three slopes from the parabola through three neighbours, which lie `g` and `h` apart."""

    def at(index: Any) -> Any:
        return f[along(axis, index)]

    g, h = laid_along(steps[:-1], axis, f.ndim), laid_along(steps[1:], axis, f.ndim)
    inside = (
        -h / (g * (g + h)) * at(slice(-2))
        + (h - g) / (g * h) * at(slice(1, -1))
        + g / (h * (g + h)) * at(slice(2, None))
    )
    if edge_order == 1:
        return (at(1) - at(0)) / steps[0], inside, (at(-1) - at(-2)) / steps[-1]
    g, h = steps[0], steps[1]
    first = -(2.0 * g + h) / (g * (g + h)) * at(0) + (g + h) / (g * h) * at(1) + -g / (h * (g + h)) * at(2)
    g, h = steps[-2], steps[-1]
    last = h / (g * (g + h)) * at(-3) + -(h + g) / (g * h) * at(-2) + (2.0 * h + g) / (h * (g + h)) * at(-1)
    return first, inside, last


def _slopes(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    if np.ndim(spacing) == 0:
        return _even_slopes(f, axis, spacing, edge_order)
    points = np.asarray(spacing)
    require(points.ndim == 1 and len(points) == f.shape[axis])
    steps = np.diff(points.astype(np.float64) if points.dtype.kind in "iu" else points)
    # For points that are exactly evenly spaced, NumPy takes the formula that rounds less.
    is_even = (steps == steps[0]).all()
    # Both formulas are computed, so the unused one is given numbers that cannot make it warn.
    even = _even_slopes(np.where(is_even, f, 0), axis, np.where(is_even, steps, 1)[0], edge_order)
    uneven = _uneven_slopes(np.where(is_even, 0, f), axis, np.where(is_even, 1, steps), edge_order)
    return [np.where(is_even, even[part], uneven[part]) for part in range(3)]


@models(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = np.asarray(f)
    axes = to_axes(axis, f.ndim)
    if len(spacings) == 0 or (len(spacings) == 1 and np.ndim(spacings[0]) == 0):
        spacings = (spacings or (1.0,)) * len(axes)
    require(len(spacings) == len(axes) and to_int(edge_order) in (1, 2) and f.dtype != np.bool)
    if not is_inexact(f.dtype):
        f = f.astype(np.float64)
    gradients = []
    for i in range(len(axes)):
        require(f.shape[axes[i]] > edge_order)
        first, inside, last = _slopes(f, axes[i], spacings[i], edge_order)
        gradient = np.empty_like(f)
        gradient[along(axes[i], slice(1, -1))] = inside
        gradient[along(axes[i], 0)] = first
        gradient[along(axes[i], -1)] = last
        gradients.append(gradient)
    return gradients[0] if len(axes) == 1 else tuple(gradients)


@models(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.asarray(y)
    place = to_axis(axis, y.ndim)
    if x is not None:
        dx = laid_along(np.diff(x), place, y.ndim) if np.ndim(x) == 1 else np.diff(x, axis=axis)
    sides = y[along(place, slice(1, None))] + y[along(place, slice(-1))]
    return (np.multiply(dx, sides) / 2.0).sum(axis)


@models(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x = np.asarray(x)
    value = np.zeros_like(x)
    for coefficient in np.asarray(p):
        value = value * x + coefficient
    return value


@models(np.sinc)
def _sinc(x: Any) -> Any:
    angle = np.pi * np.asarray(x)
    angle = np.where(angle, angle, np.finfo(angle.dtype).eps if angle.dtype.kind == "f" else 1e-20)
    return np.sin(angle) / angle


def _fix(x: Any, out: Any = None) -> Any:
    return np.trunc(x, out=out)


if np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0":  # From NumPy 2.5 on, `np.fix` warns.
    models(np.fix)(_fix)
