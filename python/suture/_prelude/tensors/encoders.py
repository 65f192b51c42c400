"""Traces `nn.TransformerEncoder`, which in inference drops the padded positions and leaves zeros there.

PyTorch does so with nested tensors, and not at all while it is being compiled. Here the padding is masked instead.
"""

import types
from typing import Any

import torch
from torch import nn

from ..intrinsics import cannot_trace
from ..registry import stands_for

_original = nn.TransformerEncoder.forward
# This is a copy, so that tracing a call of it does not lead back to the routine.
_forward = types.FunctionType(_original.__code__, _original.__globals__, closure=_original.__closure__)


def _may_drop_padding(self: Any, src: Any, mask: Any, padding: Any) -> bool:
    if padding is None or mask is not None or not getattr(self, "use_nested_tensor", False):
        return False
    first = self.layers[0]
    if first.training or src.dim() != 3 or torch.is_autocast_enabled() or not torch.backends.mha.get_fastpath_enabled():
        return False
    parts = first.self_attn.out_proj, first.norm1, first.norm2, first.linear1, first.linear2
    tensors = [src, first.self_attn.in_proj_weight, first.self_attn.in_proj_bias]
    tensors += [x for part in parts for x in (part.weight, part.bias)]
    return not (torch.is_grad_enabled() and any([x.requires_grad for x in tensors]))  # noqa: C419


def _is_plain(layer: Any) -> bool:
    """Whether the layer runs no user code, which could see that its input is not a nested tensor."""
    has_hooks = any([part._forward_hooks or part._forward_pre_hooks for part in layer.modules()])  # noqa: C419
    return type(layer) is nn.TransformerEncoderLayer and not layer.training and not has_hooks


@stands_for(_original)
def _encode(self: Any, src: Any, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None) -> Any:
    padding = src_key_padding_mask
    if not _may_drop_padding(self, src, mask, padding):
        return _forward(self, src, mask, padding, is_causal)
    is_mask = (padding.dtype is torch.bool or padding.dtype is src.dtype) and padding.shape == src.shape[:2]
    is_usual = is_mask and not is_causal and getattr(self, "mask_check", True) and not torch.is_autocast_enabled("cpu")
    if not (is_usual and all([_is_plain(layer) for layer in self.layers])):  # noqa: C419
        cannot_trace("the nested tensors of this call", self)
    # Nothing is dropped unless all padding is at the ends of its rows.
    is_padded = padding != 0
    is_dropped = is_padded & (is_padded[:, :-1] <= is_padded[:, 1:]).all()
    bias = src.new_zeros(padding.shape).masked_fill(padding, -torch.inf) if padding.dtype is torch.bool else padding
    bias = bias.masked_fill(is_dropped, -torch.inf)
    output = src.masked_fill(is_dropped[..., None], 0)
    for layer in self.layers:
        output = layer(output, src_mask=None, is_causal=False, src_key_padding_mask=bias)
    output = output.masked_fill(is_dropped[..., None], 0)
    return output if self.norm is None else self.norm(output)
