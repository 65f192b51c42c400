"""Reductions that are built on others."""

import math
from typing import Any

import torch

from .table import decomposes, derived, held, require, rule, widened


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
