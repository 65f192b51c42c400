"""Answers the questions about a handle that run no operator."""

from collections.abc import Callable
from typing import Any

import torch

from ..._prelude.tensors.registry import GETTERS, RECORDED_GETTERS
from .operands import Operand

_Tensor = torch._C.TensorBase

# The trace knows these for certain. Other such questions go to a fake tensor, which takes longer.
KNOWN: dict[Any, Callable[[Operand], Any]] = {
    GETTERS["shape"]: lambda x: torch.Size(x.shape),
    GETTERS["dtype"]: lambda x: x.traits.dtype,
    GETTERS["device"]: lambda x: x.traits.device,
    GETTERS["is_meta"]: lambda x: x.traits.device.type == "meta",
    GETTERS["ndim"]: lambda x: len(x.shape),
    _Tensor.size: lambda x: torch.Size(x.shape),
    _Tensor.dim: lambda x: len(x.shape),
}

# Fake tensors are made without autograd, so these are guessed.
GUESSED: dict[Any, Callable[[Operand], bool]] = {
    RECORDED_GETTERS["requires_grad"]: lambda x: x.requires_grad,
    RECORDED_GETTERS["is_leaf"]: lambda x: not x.requires_grad,
    RECORDED_GETTERS["retains_grad"]: lambda x: False,
    _Tensor.is_inference: lambda x: x.traits.is_inference,
}

# A device's kernels may choose other strides than its meta kernels do.
OF_STRIDES = _Tensor.stride, _Tensor.is_contiguous
