"""Reductions that are built on others, and losses."""

import math
from typing import Any

import torch

from .creation import count
from .table import check, decomposes, derived, have_one_dtype, held, require, rule, widened

_NONE, _MEAN, _SUM = range(3)


def _add_moments(name: str, root: bool) -> None:
    decomposes(f"{name}.correction")(lambda **arguments: rule("moments", root=root, **arguments)[0])
    decomposes(f"{name}_mean.correction")(lambda **arguments: tuple(rule("moments", root=root, **arguments)))


_add_moments("var", root=False)
_add_moments("std", root=True)


@decomposes("aminmax")
def _bounds(self: Any, **over: Any) -> Any:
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
    total = (x - peak).exp().sum(dim, keepdim=True).log() + peak
    return (total if keepdim else total.squeeze(dim)).to(self.dtype, copy=True)


@decomposes("linalg_vector_norm")
def _vector_norm(self: Any, ord: Any, dim: Any, keepdim: bool, dtype: Any) -> Any:
    require(dtype in (None, self.dtype) and ord in (1, 2, math.inf) and self.numel() > 0)
    x = widened(self)
    if ord == 2:
        norm = (x * x).sum(dim, keepdim).sqrt()
        return derived(norm, lambda: (x * held(x)).sum(dim, keepdim) * held(torch.where(norm == 0, 0, 1 / norm))).to(
            self.dtype
        )
    return (x.abs().sum(dim, keepdim) if ord == 1 else x.abs().amax(dim or (), keepdim)).to(self.dtype)


@decomposes("nll_loss_forward")
def _nll_loss(self: Any, target: Any, weight: Any, reduction: int, ignore_index: Any) -> Any:
    require(self.dim() == 2 and target.shape == self.shape[:1] and target.dtype is torch.int64)
    require(have_one_dtype(self, weight) and (weight is None or weight.shape == self.shape[1:]) and self.numel() > 0)
    counts = target != ignore_index
    check(~counts | ((target >= 0) & (target < self.shape[1])))
    # A sum over the row, unlike a lookup, shares the kernel of the softmax before it, which then is never stored.
    is_target = count(self.shape[1]) == target.unsqueeze(1)
    picked = torch.where(is_target, widened(self), 0).sum(1)
    shares = counts.to(picked.dtype) if weight is None else torch.where(counts, widened(weight)[target * counts], 0)
    losses, total = torch.where(counts, -picked * shares, 0), shares.sum()
    if reduction == _NONE:
        return losses.to(self.dtype), self.new_zeros(())
    return (losses.sum() / total if reduction == _MEAN else losses.sum()).to(self.dtype), total.to(self.dtype)


@decomposes("mse_loss")
def _mse_loss(self: Any, target: Any, reduction: int) -> Any:
    require(have_one_dtype(self, target) and self.dtype in (torch.float32, torch.float64))
    squares = (self - target).square()
    return squares if reduction == _NONE else squares.mean() if reduction == _MEAN else squares.sum()
