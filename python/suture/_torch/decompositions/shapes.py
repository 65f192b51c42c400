"""Decomposes the views and copies that rearrange elements."""

from typing import Any

import torch

from .table import aten, decomposes, derived, require, rule, to_axis


@decomposes("t")
def _transpose_matrix(self: Any) -> Any:
    require(self.dim() <= 2)
    return self.transpose(0, -1)


@decomposes("unbind.int")
def _unbind(self: Any, dim: int) -> Any:
    return [self.select(dim, index) for index in range(self.shape[to_axis(dim, self.dim())])]


@decomposes("split_with_sizes", "unsafe_split_with_sizes")
def _split_with_sizes(self: Any, split_sizes: list[Any], dim: int) -> Any:
    require(all(size >= 0 for size in split_sizes) and sum(split_sizes) == self.shape[to_axis(dim, self.dim())])
    pieces, start = [], 0
    for size in split_sizes:
        pieces.append(aten.slice.Tensor(self, dim, start, start + size))
        start += size
    return pieces


@decomposes("split.Tensor", "unsafe_split.Tensor")
def _split(self: Any, split_size: Any, dim: int) -> Any:
    length = self.shape[to_axis(dim, self.dim())]
    require(split_size > 0 or (split_size == 0 and length == 0))
    whole = max(int((length + split_size - 1) // split_size) - 1, 0) if split_size > 0 else 0
    return _split_with_sizes(self, [split_size] * whole + [length - split_size * whole], dim)


@decomposes("stack")
def _stack(tensors: list[Any], dim: int) -> Any:
    require(tensors and all(tensor.shape == tensors[0].shape for tensor in tensors))
    axis = to_axis(dim, tensors[0].dim() + 1)
    if axis == tensors[0].dim():
        return torch.cat([tensor.unsqueeze(axis) for tensor in tensors], axis)
    return torch.cat(tensors, axis).unflatten(axis, (len(tensors), tensors[0].shape[axis]))


@decomposes("repeat")
def _repeat(self: Any, repeats: list[Any]) -> Any:
    require(len(repeats) >= self.dim() and all(times >= 0 for times in repeats))
    pairs = list(zip(repeats, [1] * (len(repeats) - self.dim()) + list(self.shape), strict=True))
    result = self.new_empty([times * size for times, size in pairs])
    result.view([each for pair in pairs for each in pair]).copy_(self.view([x for _, size in pairs for x in (1, size)]))
    return result


@decomposes("roll")
def _roll(self: Any, shifts: list[Any], dims: list[int]) -> Any:
    require(len(shifts) == len(dims) > 0 and self.numel() > 0)
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % self.shape[to_axis(dim, self.dim())]
        self = torch.cat([aten.slice.Tensor(self, dim, cut), aten.slice.Tensor(self, dim, 0, cut)], dim)
    return self


@decomposes("diagonal_copy")
def _diagonal_copy(self: Any, offset: int, dim1: int, dim2: int) -> Any:
    return self.diagonal(offset, dim1, dim2).clone(memory_format=torch.contiguous_format)


@decomposes("diag_embed")
def _diagonal_matrices(self: Any, offset: int, dim1: int, dim2: int) -> Any:
    require(self.dim() > 0 and self.numel() > 0)
    axes = sorted(to_axis(dim, self.dim() + 1) for dim in (dim1, dim2))
    require(axes[0] != axes[1])
    *shape, length = self.shape
    for axis in axes:
        shape.insert(axis, length + abs(offset))
    result = self.new_zeros(shape)
    result.diagonal(offset, dim1, dim2).copy_(self)
    return result


@decomposes("constant_pad_nd")
def _pad(self: Any, pad: list[Any], value: Any) -> Any:
    require(len(pad) % 2 == 0 and len(pad) <= 2 * self.dim())
    if all(width == 0 for width in pad):
        return self.clone()
    require(any(width > 0 for width in pad))
    widths = {self.dim() - 1 - i: (pad[2 * i], pad[2 * i + 1]) for i in range(len(pad) // 2)}
    shape, kept = list(self.shape), self
    for axis, (before, after) in widths.items():
        start, end = max(-before, 0), shape[axis] - max(-after, 0)
        require(start <= end)
        kept = aten.slice.Tensor(kept, axis, start, end)
        shape[axis] += before + after
    inside = result = rule("in_suggested_format", self=self.new_empty(shape), model=self)[0]
    rule("fill_", self=result, value=value)
    for axis, (before, _) in widths.items():
        inside = inside.narrow(axis, max(before, 0), kept.shape[axis])
    inside.copy_(kept)
    return result


@decomposes("masked_fill")
def _masked_fill(self: Any, mask: Any, value: Any) -> Any:
    require(mask.dtype is torch.bool)
    filler = self.new_empty(())
    rule("fill_", self=filler, value=value)
    return rule("where.self", condition=mask, self=filler, other=self)[0].clone(memory_format=torch.contiguous_format)


@decomposes("nan_to_num")
def _nan_to_num(self: Any, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Any:
    require(self.is_floating_point())
    limits, finite = torch.finfo(self.dtype), torch.where(self.isnan(), nan or 0.0, self)
    finite = torch.where(self == torch.inf, limits.max if posinf is None else posinf, finite)
    finite = torch.where(self == -torch.inf, limits.min if neginf is None else neginf, finite)
    return derived(finite, lambda: self * self.isfinite())
