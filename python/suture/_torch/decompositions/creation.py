"""Decomposes the operators that make new tensors."""

import math
from typing import Any

import torch

from .table import aten, decomposes, is_tracked, require, row_major, rule

_MOST_CONSTANTS = 32  # Each constant costs a select at every element.


def count(length: Any, start: Any = 0, step: Any = 1) -> Any:
    return rule("count", count=length, start=start, step=step)[0]


def from_constant(items: list[Any], shape: Any, dtype: Any) -> Any:
    """Builds a tensor from a list of constants. Returns None if there are too many, or the dtype is unsupported."""
    if len(items) > _MOST_CONSTANTS:
        return None
    if len(items) < 2:
        return torch.full(shape, items[0], dtype=dtype) if items else torch.empty(shape, dtype=dtype)
    if dtype.is_complex or (dtype.itemsize > 1 and not dtype.is_signed):
        return None
    positions, result = count(len(items)), torch.full((), items[0], dtype=dtype)
    for position, item in enumerate(items[1:], 1):
        result = torch.where(positions == position, torch.full((), item, dtype=dtype), result)
    return result.view(shape).clone()


@decomposes("lift_fresh", "detach_")  # These are no-ops in the way that `torch.tensor` uses them.
def _lift(self: Any) -> Any:
    return self


def _kind(number: Any) -> Any:
    if isinstance(number, (bool, torch.SymBool)):
        return torch.bool
    require(not isinstance(number, complex))
    return torch.int64 if isinstance(number, (int, torch.SymInt)) else torch.get_default_dtype()


def _filled(tensor: Any, value: Any) -> Any:
    if value is not None:
        rule("fill_", self=tensor, value=value)
    return tensor


def _add_family(name: str, constant: int | None) -> None:
    @decomposes(f"{name}.default")
    def plain(size: Any, fill_value: Any = constant, dtype: Any = None, **place: Any) -> Any:
        dtype = _kind(fill_value) if dtype is None and name == "full" else dtype
        return _filled(rule("empty", size=size, dtype=dtype)[0], fill_value)

    @decomposes(f"new_{name}")
    def new(self: Any, size: Any, fill_value: Any = constant, dtype: Any = None, **place: Any) -> Any:
        return _filled(rule("empty", size=size, dtype=dtype or self.dtype)[0], fill_value)

    @decomposes(f"{name}_like")
    def like(fill_value: Any = constant, **model: Any) -> Any:
        return _filled(rule("empty_like", **model)[0], fill_value)


for _name, _constant in {"empty": None, "zeros": 0, "ones": 1, "full": None}.items():
    _add_family(_name, _constant)


@decomposes("scalar_tensor")
def _scalar(s: Any, dtype: Any = None, **place: Any) -> Any:
    return _filled(torch.empty((), dtype=dtype), s)


@decomposes("zero_")
def _zero(self: Any) -> Any:
    return _filled(self, 0)


@decomposes("fill")
def _fill(self: Any, value: Any) -> Any:
    return _filled(self.clone() if is_tracked(self) else torch.empty_like(self), value)


@decomposes("arange")
def _arange(end: Any, start: Any = 0, step: Any = 1, dtype: Any = None, **place: Any) -> Any:
    kinds = {_kind(start), _kind(end), _kind(step)}
    dtype = dtype or (torch.int64 if kinds == {torch.int64} else torch.get_default_dtype())
    require(torch.bool not in kinds and (dtype.is_floating_point or dtype in (torch.int64, torch.int32)))
    require(step != 0 and (end >= start if step > 0 else end <= start))
    if kinds == {torch.int64}:
        require(all(type(x) is not int or abs(x) < 2**31 for x in (start, end, step)) or dtype is torch.int64)
        length = (end - start + step - 1) // step if step > 0 else (start - end - step - 1) // -step
        return count(length, start, step).to(dtype)
    start, end, step = float(start), float(end), float(step)
    require(dtype in (torch.float32, torch.float64) and abs(end - start) < abs(step) * 2**48)
    return (count(math.ceil((end - start) / step)).double() * step + start).to(dtype)


@decomposes("linspace.default")
def _linspace(start: Any, end: Any, steps: int, dtype: Any = None, **place: Any) -> Any:
    dtype = dtype or torch.get_default_dtype()
    require(dtype in (torch.float32, torch.float64) and steps > 1 and torch.bool not in (_kind(start), _kind(end)))
    first, last = (_filled(torch.empty((), dtype=dtype), bound) for bound in (start, end))
    step, positions = (last - first) / (steps - 1), count(steps)
    return torch.where(positions < steps // 2, first + step * positions, last - step * (steps - 1 - positions))


@decomposes("eye")
def _eye(n: Any, m: Any = None, dtype: Any = None, **place: Any) -> Any:
    return (count(n).unsqueeze(1) == count(n if m is None else m)).to(dtype or torch.get_default_dtype(), copy=True)


@decomposes("tril")
def _lower_triangle(self: Any, diagonal: Any = 0) -> Any:
    return _triangle(self, aten.le, diagonal)


@decomposes("triu")
def _upper_triangle(self: Any, diagonal: Any = 0) -> Any:
    return _triangle(self, aten.ge, diagonal)


def _triangle(matrices: Any, compare: Any, diagonal: Any) -> Any:
    require(matrices.dim() >= 2)
    kept = compare(count(matrices.shape[-1]) - count(matrices.shape[-2]).unsqueeze(1), diagonal)
    return row_major(rule("where.self", condition=kept, self=matrices, other=matrices.new_zeros(()))[0])
