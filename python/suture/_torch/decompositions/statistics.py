"""Decomposes the reductions that are built on others."""

import math
from typing import Any

import torch

from ..version import has_changes_of
from .table import decomposes, derived, held, is_tracked, require, rule, widened


def _moments(self: Any, **options: Any) -> tuple[Any, Any]:
    """Returns the variance or its root, and the mean. Like PyTorch it uses float64, where squares of float32 fit."""
    spread, mean = rule("moments", self=self.double() if self.is_floating_point() else self, **options)
    return spread.to(self.dtype), mean.to(self.dtype)


def _add_moments(name: str, root: bool) -> None:
    decomposes(f"{name}.correction")(lambda **arguments: _moments(root=root, **arguments)[0])
    decomposes(f"{name}_mean.correction")(lambda **arguments: _moments(root=root, **arguments))


_add_moments("var", root=False)
_add_moments("std", root=True)


@decomposes("aminmax")
def _bounds(self: Any, **over: Any) -> Any:
    require(not is_tracked(self) or has_changes_of(2, 12))  # Before 2.12, its backward pass raises.
    return rule("amin", self=self, **over)[0], rule("amax", self=self, **over)[0]


@decomposes("count_nonzero")
def _count_nonzero(self: Any, dim: Any = None) -> Any:
    return (self != 0).sum(dim)


@decomposes("logsumexp.default")
def _logsumexp(self: Any, dim: list[int], keepdim: bool) -> Any:
    require(dim and self.numel() > 0)
    x = widened(self)
    peak = x.detach().amax(dim, keepdim=True)
    peak = torch.where(peak.isinf(), 0, peak)
    plain = (x - peak).exp().sum(dim, keepdim=True).log() + peak
    total = derived(plain, lambda: (x * held((x - plain).exp())).sum(dim, keepdim=True))
    return (total if keepdim else total.squeeze(dim)).to(self.dtype, copy=True)


def _euclidean_norm(x: Any, dim: Any, keepdim: bool) -> Any:
    norm = (x * x).sum(dim, keepdim).sqrt()
    return derived(norm, lambda: (x * held(x)).sum(dim, keepdim) * held(torch.where(norm == 0, 0, 1 / norm)))


def _largest_magnitude(x: Any, dim: Any, keepdim: bool) -> Any:
    def surrogate() -> Any:
        is_largest = (x.abs() == x.abs().amax(dim, keepdim=True)) | x.isnan()
        return (x.abs() * is_largest).sum(dim, keepdim) / is_largest.sum(dim, keepdim)

    return derived(x.abs().amax(dim, keepdim), surrogate)


def _power_norm(x: Any, power: float, dim: Any, keepdim: bool) -> Any:
    total = (x.abs() ** power).sum(dim, keepdim)
    is_zero = total == 0  # There the root has no finite slope, and PyTorch takes 0.
    return torch.where(is_zero, 0, torch.where(is_zero, 1, total) ** (1 / power))


@decomposes("linalg_vector_norm")
def _vector_norm(self: Any, ord: Any, dim: Any, keepdim: bool, dtype: Any) -> Any:
    require(dtype in (None, self.dtype) and self.numel() > 0 and not isinstance(ord, complex))
    x = widened(self)
    if ord == 1:
        norm = x.abs().sum(dim, keepdim)
    elif ord == 2:
        norm = _euclidean_norm(x, dim, keepdim)
    elif ord == math.inf:
        norm = _largest_magnitude(x, dim or (), keepdim)
    else:
        require(is_tracked(self) and ord > 1)
        norm = _power_norm(x, float(ord), dim, keepdim)
    return norm.to(self.dtype)


@decomposes("norm.Scalar", "norm.ScalarOpt_dim")
def _norm(self: Any, p: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return _vector_norm(self, 2 if p is None else p, dim or None, keepdim, None)
