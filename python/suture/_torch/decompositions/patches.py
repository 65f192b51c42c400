"""Decomposes the operators that cut images into patches or reassemble them, if a gradient is needed."""

from typing import Any

import torch

from .table import aten, decomposes, differentiates, is_tracked, laid_along, require, rule, widened

_MOST_TAPS = 32  # This limits a filter's extent along one axis, since its taps are unrolled.


@decomposes("pixel_shuffle")
def _pixel_shuffle(self: Any, upscale_factor: int) -> Any:
    require(is_tracked(self) and self.dim() >= 3 and upscale_factor > 0 and self.shape[-3] % upscale_factor**2 == 0)
    patches = self.unflatten(-3, (-1, upscale_factor, upscale_factor))
    images = patches.movedim((-4, -3), (-3, -1)).flatten(-4, -3).flatten(-2)
    return rule("in_suggested_format", self=images, model=self)[0]


@decomposes("pixel_unshuffle")
def _pixel_unshuffle(self: Any, downscale_factor: int) -> Any:
    require(is_tracked(self) and self.dim() >= 3 and downscale_factor > 0)
    require(all(size % downscale_factor == 0 for size in self.shape[-2:]))
    patches = self.unflatten(-2, (-1, downscale_factor)).unflatten(-1, (-1, downscale_factor))
    return rule("in_suggested_format", self=patches.movedim((-3, -1), (-4, -3)).flatten(-5, -3), model=self)[0]


@decomposes("im2col")
def _unfold(self: Any, kernel_size: list[int], dilation: list[int], padding: list[int], stride: list[int]) -> Any:
    require(is_tracked(self) and self.dim() in (3, 4) and {*map(len, (kernel_size, dilation, padding, stride))} == {2})
    require(min(*kernel_size, *dilation, *stride) > 0 and min(padding) >= 0)
    x = torch.constant_pad_nd(self, [padding[1], padding[1], padding[0], padding[0]])
    for taps, gap, step in zip(kernel_size, dilation, stride, strict=True):
        span = (taps - 1) * gap + 1
        require(span <= x.shape[-2])
        x = x.unfold(-2, span, step)[..., ::gap]
    return x.movedim((-2, -1), (-4, -3)).flatten(-5, -3).flatten(-2).clone(memory_format=torch.contiguous_format)


def _overlapped(patches: Any, axis: int, step: int, gap: int, padding: int, extra: int) -> Any:
    """Sums the taps, which lie along axis 2, each at its own offset along `axis` of the result."""
    require(patches.shape[2] <= _MOST_TAPS)
    taps = patches.unbind(2)
    shape = list(taps[0].shape)
    span = (shape[axis] - 1) * step + 1
    shape[axis] = span + (len(taps) - 1) * gap + extra
    spread = [patches.new_zeros(shape) for _ in taps]
    for i, tap in enumerate(taps):
        aten.slice.Tensor(spread[i], axis, i * gap, i * gap + span, step).copy_(tap)
    return aten.slice.Tensor(sum(spread[1:], spread[0]), axis, padding, shape[axis] - padding)


@differentiates("convolution")
def _transposed_convolution(input: Any, weight: Any, bias: Any, transposed: bool, groups: int, **window: Any) -> Any:
    rank = input.dim() - 2
    settings = [window[name] for name in ("stride", "dilation", "padding", "output_padding")]
    require(transposed and all(len(each) == rank for each in settings))
    filters = widened(weight).flatten(1).unflatten(0, (groups, -1))
    patches = filters.mT @ widened(input).flatten(2).unflatten(1, (groups, -1))
    result = patches.reshape(input.shape[0], -1, *weight.shape[2:], *input.shape[2:])
    for own in zip(*settings, strict=True):
        result = _overlapped(result, rank + 1, *own)  # Each step drops one axis of taps, so this stays `rank + 1`.
    return result if bias is None else result + laid_along(widened(bias), 1, input.dim())
