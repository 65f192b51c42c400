"""Decomposes the loss functions."""

from typing import Any

import torch
from torch.nn.functional import logsigmoid

from .creation import count
from .table import check, decomposes, derived, have_one_dtype, held, in_order_of, is_tracked, require, widened

_NONE, _MEAN, _SUM = range(3)
_LEAST_LOGARITHM, _LEAST_VARIANCE = -100, 9.999999960041972e-13  # PyTorch's binary cross-entropy clamps to these.


def _require_wide(first: Any, *others: Any) -> None:
    require(have_one_dtype(first, *others) and first.dtype in (torch.float32, torch.float64))


def _reduced(losses: Any, reduction: int, model: Any = None) -> Any:
    """If there is a `model`, losses that are not reduced get its memory order."""
    if reduction == _NONE:
        return losses if model is None else in_order_of(losses, model)
    return losses.mean() if reduction == _MEAN else losses.sum()


@decomposes("nll_loss_forward")
def _nll_loss(self: Any, target: Any, weight: Any, reduction: int, ignore_index: Any) -> Any:
    require(self.dim() == 2 and target.shape == self.shape[:1] and target.dtype is torch.int64)
    require(have_one_dtype(self, weight) and (weight is None or weight.shape == self.shape[1:]) and self.numel() > 0)
    counts = target != ignore_index
    check(~counts | ((target >= 0) & (target < self.shape[1])))
    # Unlike a gather, a sum over the row fuses with the softmax before it, whose result is then never stored.
    is_target = count(self.shape[1]) == target.unsqueeze(1)
    picked = torch.where(is_target, widened(self), 0).sum(1)
    shares = counts.to(picked.dtype) if weight is None else torch.where(counts, widened(weight)[target * counts], 0)
    losses, total = torch.where(counts, -picked * shares, 0), shares.sum()
    if reduction == _NONE:
        return losses.to(self.dtype), self.new_zeros(())
    return (losses.sum() / total if reduction == _MEAN else losses.sum()).to(self.dtype), total.to(self.dtype)


@decomposes("mse_loss")
def _mse_loss(self: Any, target: Any, reduction: int) -> Any:
    _require_wide(self, target)
    return _reduced((self - target).square(), reduction)


def _saturated(error: Any, limit: float) -> Any:
    return torch.where(error.abs() >= limit, error.sign() * limit, error)


@decomposes("smooth_l1_loss")
def _smooth_l1_loss(self: Any, target: Any, reduction: int, beta: float) -> Any:
    _require_wide(self, target)
    require(beta > 0)
    error = self - target
    losses = torch.where(error.abs() < beta, 0.5 * error * error / beta, error.abs() - 0.5 * beta)
    return _reduced(derived(losses, lambda: error * held(_saturated(error, beta) / beta)), reduction)


@decomposes("huber_loss")
def _huber_loss(self: Any, target: Any, reduction: int, delta: float) -> Any:
    _require_wide(self, target)
    require(delta > 0)
    error = self - target
    losses = torch.where(error.abs() < delta, 0.5 * error * error, delta * (error.abs() - 0.5 * delta))
    return _reduced(
        derived(losses, lambda: error * held(_saturated(error, delta))),
        reduction,
        self if self.shape == losses.shape else None,
    )


def _weighted(losses: Any, weight: Any) -> Any:
    return losses if weight is None else losses * weight.expand_as(losses)


@decomposes("binary_cross_entropy_with_logits")
def _logistic_loss(self: Any, target: Any, weight: Any, pos_weight: Any, reduction: int) -> Any:
    _require_wide(self, target, weight, pos_weight)
    require(self.shape == target.shape and not is_tracked(*(x for x in (weight, pos_weight) if x is not None)))
    hit = logsigmoid(self)
    if pos_weight is not None:
        hit = hit * ((pos_weight.expand_as(self) - 1) * target + 1)

    def surrogate() -> Any:
        if pos_weight is None:
            return self * held(self.sigmoid() - target) - target * held(self)
        weighted = pos_weight * target
        by_logit = (weighted + 1 - target) * self.sigmoid() - weighted
        return self * held(by_logit) + target * held(logsigmoid(-self) - pos_weight * logsigmoid(self))

    return _reduced(_weighted(derived((1 - target) * self - hit, surrogate), weight), reduction, 1 - target.detach())


@decomposes("binary_cross_entropy")
def _binary_cross_entropy(self: Any, target: Any, weight: Any, reduction: int) -> Any:
    _require_wide(self, target, weight)
    require(self.shape == target.shape and not is_tracked(*(x for x in (target, weight) if x is not None)))
    require(self.is_contiguous() and target.is_contiguous())
    check((self >= 0) & (self <= 1) & (target >= 0) & (target <= 1))
    losses = (target - 1) * (-self).log1p().clamp(min=_LEAST_LOGARITHM) - target * self.log().clamp(
        min=_LEAST_LOGARITHM
    )
    losses = derived(losses, lambda: self * held((self - target) / (self * (1 - self)).clamp(min=_LEAST_VARIANCE)))
    return _reduced(_weighted(losses, weight), reduction, self)


@decomposes("xlogy.Tensor")
def _xlogy(self: Any, other: Any) -> Any:
    """Computes `x * log(y)`, which is the entropy term of a KL divergence."""
    _require_wide(self, other)
    logarithm = other.log()
    result = torch.where(self == 0, torch.where(other.isnan(), other, 0), self * logarithm)
    is_flat = (self == 0) & (other <= 0)
    if is_tracked(self):  # PyTorch passes a gradient of zero through any logarithm, which no product can do.
        check(is_flat | logarithm.isfinite())
    return derived(result, lambda: torch.where(is_flat, 0, self) * held(logarithm) + other / held(other) * held(self))
