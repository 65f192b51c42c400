"""Gives gradients to the library calls that resize or pad the last axes, by treating one axis after another."""

from collections.abc import Callable
from typing import Any

import torch

from .creation import count
from .lookups import read_unchecked
from .table import decomposes, differentiates, laid_along, overload_of, require, widened

_NEAREST = ("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d")
_LINEAR = ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")


def _take(x: Any, axis: int, positions: Any) -> Any:
    return read_unchecked(x, [*[None] * axis, positions])


def _by_axis(x: Any, step: Callable[..., Any], *settings: Any) -> Any:
    """Each of `settings` has an item for each of the last axes."""
    x = widened(x)
    for axis, own in enumerate(zip(*settings, strict=True), x.dim() - len(settings[0])):
        x = step(x, axis, *own)
    return x


def _scales(given: dict[str, Any], rank: int) -> list[Any]:
    return [given.get(name) for name in (["scales"] if rank == 1 else ["scales_d", "scales_h", "scales_w"][-rank:])]


def _spacing(old: Any, new: Any, scale: Any, dtype: Any) -> Any:
    """Returns the distance between new samples, in units of the old.

    It is rounded as in PyTorch, since that decides which samples are neighbours.
    """
    if scale is not None and scale > 0:
        return torch.full((), 1 / scale, dtype=dtype)
    return torch.full((), old, dtype=dtype) / torch.full((), new, dtype=dtype)


@differentiates(*[f"{name}.default" for name in _NEAREST])
def _nearest(self: Any, output_size: list[Any], **scales: Any) -> Any:
    def resize(x: Any, axis: int, new: Any, scale: Any) -> Any:
        old = x.shape[axis]
        if new == old:  # PyTorch ignores the scale if the size is kept or doubled.
            return x
        if new == 2 * old:
            return x.repeat_interleave(2, axis)
        positions = count(new).float() * _spacing(old, new, scale, torch.float32)
        return _take(x, axis, positions.long().clamp(max=old - 1))

    return _by_axis(self, resize, output_size, _scales(scales, len(output_size)))


@differentiates(*[f"{name}.default" for name in _LINEAR])
def _linear(self: Any, output_size: list[Any], align_corners: bool, **scales: Any) -> Any:
    def resize(x: Any, axis: int, new: Any, scale: Any) -> Any:
        old, steps = x.shape[axis], count(new).to(x.dtype)
        if new == old:
            return x
        if align_corners:
            positions = steps * _spacing(old - 1, torch.sym_max(new - 1, 1), None, x.dtype)
        else:
            positions = ((steps + 0.5) * _spacing(old, new, scale, x.dtype) - 0.5).clamp(min=0)
        below = positions.long().clamp(max=old - 1)
        share = laid_along((positions - below).clamp(max=1), axis, x.dim())
        return _take(x, axis, below) * (1 - share) + _take(x, axis, (below + 1).clamp(max=old - 1)) * share

    return _by_axis(self, resize, output_size, _scales(scales, len(output_size)))


def _add_sizing(name: str, rank: int) -> None:
    @decomposes(f"{name}.vec")
    def resize(input: Any, output_size: Any, scale_factors: Any, **mode: Any) -> Any:
        """Computes the sizes from the factors here, since PyTorch would specialise every symbol to do so."""
        require(input.dim() == rank + 2 and (output_size is None) != (scale_factors is None))
        require(len(output_size or scale_factors or ()) == rank)
        if output_size is None:
            require(all(factor.is_integer() for factor in scale_factors))
            output_size = [size * int(factor) for size, factor in zip(input.shape[2:], scale_factors, strict=True)]
        return overload_of(name)(input, output_size, *mode.values(), *scale_factors or ())


for _names in _NEAREST, _LINEAR:
    for _rank, _name in enumerate(_names, 1):
        _add_sizing(_name, _rank)


@differentiates("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_average(self: Any, output_size: list[Any]) -> Any:
    def resize(x: Any, axis: int, new: Any) -> Any:
        old = x.shape[axis]
        starts, ends = count(new, 0, old) // new, count(new, old + new - 1, old) // new
        taps = count(old // new + 2).unsqueeze(1) + starts  # This covers the longest window.
        is_inside = (taps < ends).view(*taps.shape, *[1] * (x.dim() - axis - 1))
        totals = torch.where(is_inside, _take(x, axis, taps.clamp(max=old - 1)), 0).sum(axis)
        return totals / laid_along(ends - starts, axis, x.dim())

    return _by_axis(self, resize, output_size)


def _add_padding(name: str, bring_inside: Callable[[Any, Any], Any]) -> None:
    def extend(x: Any, axis: int, before: Any, after: Any) -> Any:
        return _take(x, axis, bring_inside(count(before + x.shape[axis] + after, -before), x.shape[axis] - 1))

    @differentiates(*[f"{name}{rank}d" for rank in (1, 2, 3)])
    def pad(self: Any, padding: list[Any]) -> Any:
        return _by_axis(self, extend, padding[-2::-2], padding[::-2])


_add_padding("reflection_pad", lambda positions, last: (last - (last - positions.abs()).abs()).clamp(min=0))
_add_padding("replication_pad", lambda positions, last: positions.clamp(0, last))
