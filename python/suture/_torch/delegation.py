"""Decides which products and convolutions are left to PyTorch's oneDNN, because it is faster than suture's kernels."""

import functools
import math
from typing import Any

import torch

from .._core import tracer

_LEAST_ROWS = 8  # With fewer rows, reading the weights takes all the time.
_LEAST_MULTIPLY_ADDS = 1 << 24  # This much work pays for the overhead of the call.
_FACTORS = {"mm": ("self", "mat2"), "addmm": ("mat1", "mat2"), "bmm": ("self", "mat2"), "baddbmm": ("batch1", "batch2")}


@functools.cache
def _has_instructions(dtype: Any) -> bool:
    """Whether the CPU multiplies this 16-bit float natively, which suture's kernels waste by widening to float32."""
    names = {torch.bfloat16: ("avx512_bf16", "amx_bf16"), torch.float16: ("amx_fp16",)}.get(dtype, ())
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return any(capabilities.get(name) for name in names) and torch.backends.mkldnn.is_available()


def _typical(size: Any) -> int:
    return size if type(size) is int else int(size.node.typical())


def is_faster_in_library(name: str, arguments: dict[str, Any]) -> bool:
    if name not in _FACTORS and name != "convolution":
        return False
    data, weights = (arguments[key] for key in _FACTORS.get(name, ("input", "weight")))
    if not _has_instructions(data.dtype) or weights.dtype != data.dtype or min(data.dim(), weights.dim()) < 2:
        return False
    if any(tracer.is_tracked(operand) for operand in arguments.values()):
        return False
    sizes, weight_sizes = ([_typical(size) for size in x.shape] for x in (data, weights))
    if name != "convolution":
        return sizes[-2] >= _LEAST_ROWS and math.prod(sizes) * weight_sizes[-1] >= _LEAST_MULTIPLY_ADDS
    positions = sizes[0] * math.prod(sizes[2:]) // max(math.prod(map(_typical, arguments["stride"])), 1)
    return weight_sizes[1] > 1 and positions * math.prod(weight_sizes) >= _LEAST_MULTIPLY_ADDS
