"""Decomposes the layers of neural networks."""

import itertools
from typing import Any

import torch

from ..version import has_changes_of
from .table import (
    aten,
    decomposes,
    derived,
    have_one_dtype,
    held,
    in_order_of,
    is_tracked,
    laid_along,
    require,
    rule,
    widened,
)

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def _scaled(tensor: Any, factor: Any) -> Any:
    return tensor if type(factor) in (int, float) and factor == 1 else tensor * factor


def _add_to_product(name: str, base: Any, left: Any, right: Any, beta: Any, alpha: Any) -> Any:
    require(have_one_dtype(base, left, right) and complex not in (type(alpha), type(beta)) and alpha != 0)
    total = _scaled(rule(name, self=widened(left), mat2=widened(right))[0], alpha)
    extra = widened(base).expand(total.shape)
    return (total if beta == 0 else total + _scaled(extra, beta)).to(base.dtype)


@decomposes("addmm.default")
def _addmm(self: Any, mat1: Any, mat2: Any, beta: Any, alpha: Any) -> Any:
    return _add_to_product("mm.default", self, mat1, mat2, beta, alpha)


@decomposes("baddbmm.default")
def _baddbmm(self: Any, batch1: Any, batch2: Any, beta: Any, alpha: Any) -> Any:
    return _add_to_product("bmm.default", self, batch1, batch2, beta, alpha)


def _batched_matmul(left: Any, right: Any) -> Any:
    pairs = [*itertools.zip_longest(left.shape[-3::-1], right.shape[-3::-1], fillvalue=1)][::-1]
    require(all(first == 1 or second == 1 or first == second for first, second in pairs))
    batch = [second if first == 1 else first for first, second in pairs]
    left, right = (x.expand(*batch, *x.shape[-2:]).flatten(0, -3) for x in (left, right))
    return aten._unsafe_view(left.bmm(right), [*batch, left.shape[1], right.shape[2]])


@decomposes("matmul.default")
def _matmul(self: Any, other: Any) -> Any:
    """Replaces PyTorch's decomposition where that is unsuitable.

    It would squeeze a vector in place, and give a matrix a separate gradient for each item of a batch.
    """
    if self.dim() > 2 and not has_changes_of(2, 13):  # Older releases also specialise the batch sizes.
        if other.dim() > 2:
            return _batched_matmul(self, other)
        if other.dim() == 2 and self.is_contiguous():
            return aten._unsafe_view(self.flatten(0, -2).mm(other), [*self.shape[:-1], other.shape[1]])
    require(other.dim() == 2 and (self.dim() == 1 or (self.dim() > 2 and is_tracked(other))) and self.numel() > 0)
    return aten._unsafe_view(self.reshape(-1, self.shape[-1]).mm(other), [*self.shape[:-1], other.shape[1]])


@decomposes("mv")
def _matrix_times_vector(self: Any, vec: Any) -> Any:
    require(vec.dim() == 1)
    return rule("mm.default", self=self, mat2=vec.unsqueeze(1))[0].squeeze(1).clone()


@decomposes("dot")
def _dot(self: Any, tensor: Any) -> Any:
    require(self.dim() == 1)
    return _matrix_times_vector(self.unsqueeze(0), tensor).squeeze(0).clone()


@decomposes("scaled_dot_product_attention")
def _attention(query: Any, key: Any, value: Any, attn_mask: Any, enable_gqa: bool, **options: Any) -> Any:
    """Handles the calls that PyTorch gives to its own fused kernel. PyTorch decomposes the others."""
    if has_changes_of(2, 14) and query.dim() == key.dim() == value.dim() == 3:  # The tensors count as one head.
        require(attn_mask is None or attn_mask.dim() <= 3)
        mask = attn_mask.unsqueeze(1) if attn_mask is not None and attn_mask.dim() == 3 else attn_mask
        query, key, value = (x.unsqueeze(1) for x in (query, key, value))
        return _attention(query, key, value, mask, enable_gqa, **options).squeeze(1)
    require(all(x.dim() == 4 and x.stride(3) == 1 for x in (query, key, value)))
    require(enable_gqa or query.shape[1] == key.shape[1])
    if attn_mask is not None:
        require(attn_mask.dim() in (2, 4) and not options["is_causal"])
        require(attn_mask.dtype in (torch.bool, query.dtype))
        if attn_mask.dtype is torch.bool:
            attn_mask = torch.where(attn_mask, widened(query.new_zeros(())), -torch.inf)
    return rule("attend", query=query, key=key, value=value, attn_mask=attn_mask, **options)[0]


def _parameters_fit(input: Any, *parameters: Any) -> bool:
    given = [each for each in parameters if each is not None]
    return all(each.shape == input.shape[1:2] for each in given) and (
        have_one_dtype(input, *given) or have_one_dtype(widened(input), *given)
    )


def _normalize(input: Any, mean: Any, inverse: Any, weight: Any, bias: Any) -> Any:
    """The statistics have the rank of `input`."""
    scale = inverse if weight is None else inverse * laid_along(widened(weight), 1, input.dim())
    shift = -mean * scale if bias is None else laid_along(widened(bias), 1, input.dim()) - mean * scale
    return derived(
        widened(input) * scale + shift,
        lambda: (widened(input) - mean) * scale + (0 if bias is None else laid_along(widened(bias), 1, input.dim())),
    ).to(input.dtype)


def _in_suggested_format(result: Any, model: Any) -> Any:
    return rule("in_suggested_format", self=result, model=model)[0]


def _in_dense_format(result: Any, model: Any) -> Any:
    """Batch norm takes the first format in which its input is contiguous, before it guesses one from the strides."""
    for layout in torch.contiguous_format, _CHANNELS_LAST.get(model.dim()):
        if layout is not None and model.is_contiguous(memory_format=layout):
            return result.clone(memory_format=layout)
    return _in_suggested_format(result, model)


@decomposes("native_batch_norm")
def _batch_norm(
    input: Any, weight: Any, bias: Any, running_mean: Any, running_var: Any, training: bool, momentum: float, eps: float
) -> Any:
    rank = input.dim()
    require(rank >= 2 and input.numel() > 0 and _parameters_fit(input, weight, bias, running_mean, running_var))
    require((running_mean is None) == (running_var is None) and (training or running_mean is not None))
    dtype = next(x.dtype for x in (weight, bias, running_mean, input) if x is not None)
    if training:
        over = [0, *range(2, rank)]
        variance, mean = rule("moments", self=widened(input), dim=over, correction=0)
    else:
        variance, mean = widened(running_var), widened(running_mean)
    inverse = (variance + eps).rsqrt()
    output = _normalize(input, laid_along(mean, 1, rank), laid_along(inverse, 1, rank), weight, bias)
    output = _in_dense_format(output, input)
    if not training:
        return output, torch.empty(0, dtype=dtype), torch.empty(0, dtype=dtype)
    if running_mean is not None:
        samples = input.numel() // input.shape[1]
        for running, now in (running_mean, mean), (running_var, variance * samples / (samples - 1)):
            rule(
                "copy_",
                self=running,
                src=now.detach() * momentum + widened(running) * (1 - momentum),
                is_uncounted=True,
            )
    return output, mean.detach().to(dtype, copy=True), inverse.detach().to(dtype, copy=True)


@decomposes("native_group_norm")
def _group_norm(input: Any, weight: Any, bias: Any, group: int, eps: float, **sizes: Any) -> Any:
    require(input.dim() >= 2 and input.numel() > 0 and _parameters_fit(input, weight, bias))
    require(group > 0 and input.shape[:2] == (sizes["N"], sizes["C"]) and input.shape[1] % group == 0)
    require(has_changes_of(2, 14) or input.is_contiguous() or input.movedim(1, -1).is_contiguous())
    grouped = widened(input).unflatten(1, (group, -1))
    variance, mean = rule("moments", self=grouped, dim=list(range(2, grouped.dim())), correction=0)
    inverse = (variance + eps).rsqrt()

    def by_channel(statistic: Any) -> Any:
        return statistic.unsqueeze(2).expand(grouped.shape[:3]).reshape(*input.shape[:2], *[1] * (input.dim() - 2))

    dtype = next(x.dtype for x in (weight, bias, input) if x is not None)
    output = _normalize(input, by_channel(mean), by_channel(inverse), weight, bias)
    return _in_suggested_format(output, input), mean.to(dtype), inverse.to(dtype)


@decomposes("_weight_norm_interface")
def _weight_norm(v: Any, g: Any, dim: int) -> Any:
    require(have_one_dtype(v, g) and v.dtype in (torch.float32, torch.float64) and v.is_contiguous())
    require(v.dim() > 1 and dim in (0, v.dim() - 1) and v.numel() > 0)
    norms = (v * v).sum([axis for axis in range(v.dim()) if axis != dim], keepdim=True).sqrt()
    require(g.shape == norms.shape)
    return v * (g / norms), norms


@decomposes("adaptive_avg_pool2d")
def _adaptive_average(self: Any, output_size: list[Any]) -> Any:
    require(self.dim() in (3, 4) and len(output_size) == 2 and self.numel() > 0 and self.is_floating_point())
    if output_size == [1, 1]:
        return _in_suggested_format(self.mean((-2, -1), keepdim=True), self)
    require(all(wanted > 0 and size % wanted == 0 for size, wanted in zip(self.shape[-2:], output_size, strict=True)))
    window = [size // wanted for size, wanted in zip(self.shape[-2:], output_size, strict=True)]
    return rule("avg_pool2d", self=self, kernel_size=window, padding=[0])[0]


@decomposes("dropout")
def _dropout(input: Any, p: Any, train: bool) -> Any:
    """Draws a mask of bools, which is less to save. The random stream does not depend on the dtype."""
    require(train and is_tracked(input) and 0 < p < 1 and input.numel() > 0)
    kept = torch.empty_like(input, dtype=torch.bool).bernoulli_(1 - p)
    return input * (kept.to(input.dtype) * (input.new_ones(()) / (1 - p)))


@decomposes("hardtanh")
def _hardtanh(self: Any, min_val: Any, max_val: Any) -> Any:
    require(self.is_floating_point() and min_val <= max_val)
    clamped = in_order_of(self.clamp(min_val, max_val), self)
    return derived(clamped, lambda: torch.where((self <= min_val) | (self >= max_val), 0, self))


@decomposes("threshold")
def _threshold(self: Any, threshold: Any, value: Any) -> Any:
    require(self.dtype in (torch.float32, torch.float64))
    return in_order_of(torch.where(self <= threshold, value, self), self.detach() * self.detach())


@decomposes("log_sigmoid_forward")
def _log_sigmoid(self: Any) -> Any:
    x = widened(self).contiguous()
    buffer = (-x.abs()).exp()
    result = derived(x.clamp(max=0) - buffer.log1p(), lambda: x * held((-x).sigmoid()))
    return result.to(self.dtype), buffer.to(self.dtype)


@decomposes("_prelu_kernel")
def _prelu(self: Any, weight: Any) -> Any:
    require(have_one_dtype(self, weight) and self.is_floating_point())
    # The inner `where` keeps an infinite input out of the weight's gradient.
    result = torch.where(self > 0, self, torch.where(self > 0, 0, self) * weight)
    return in_order_of(result, self.detach() * weight.detach())


@decomposes("glu")
def _glu(self: Any, dim: int) -> Any:
    require(self.dim() > 0 and self.size(dim) % 2 == 0 and self.numel() > 0)
    value, gate = widened(self).chunk(2, dim)
    return (value * gate.sigmoid()).to(self.dtype)
