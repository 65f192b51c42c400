"""Chooses attention's kernel, which decides the strides of the result, and whether any kernel is allowed at all."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..._core import tracer
from ..._torch.decompositions.table import DECOMPOSITIONS, aten, decomposes, have_one_dtype, is_tracked
from ..._torch.probes import UnsupportedError
from ..intrinsics import cannot_trace
from ..registry import stands_for
from .modes import Mode, change, current, switch

_core = torch._C


def _switch_of(name: str) -> Mode:
    get, set = getattr(_core, f"_get_{name}_sdp_enabled"), getattr(_core, f"_set_sdp_use_{name}")
    return switch(Mode(f"torch._C.{get.__name__}()", get, set))


_FLASH, _MATH = _switch_of("flash"), _switch_of("math")  # The CPU has no other kernels.
_KERNELS = (
    (SDPBackend.FLASH_ATTENTION, _FLASH),
    (SDPBackend.MATH, _MATH),
    (SDPBackend.EFFICIENT_ATTENTION, _switch_of("mem_efficient")),
    (SDPBackend.CUDNN_ATTENTION, _switch_of("cudnn")),
    (SDPBackend.OVERRIDEABLE, _switch_of("overrideable")),
)
SWITCHES = [mode for _, mode in _KERNELS]

_fused = DECOMPOSITIONS["scaled_dot_product_attention"]


def _by_math(query: Any, key: Any, value: Any, attn_mask: Any, **options: Any) -> Any:
    is_plain = have_one_dtype(query, key, value) and all(x.dim() >= 2 and x.numel() > 0 for x in (query, key, value))
    if not is_plain or (attn_mask is not None and attn_mask.dtype not in (torch.bool, query.dtype)):
        raise UnsupportedError(" with these arguments")
    if attn_mask is not None and attn_mask.dtype is torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), -torch.inf)
    return aten._scaled_dot_product_attention_math(query, key, value, attn_mask, **options)[0]


@decomposes("scaled_dot_product_attention")
def _with_allowed_kernel(**arguments: Any) -> Any:
    """Chooses the kernel, since PyTorch would see neither the traced switches nor that a probe needs a gradient."""
    may_fuse = tracer.mode(_FLASH) and not is_tracked(arguments["attn_mask"])
    if may_fuse and (result := _fused(**arguments)) is not NotImplemented:
        return result
    if not tracer.mode(_MATH):
        raise UnsupportedError(" without its math kernel")
    if may_fuse and not (_FLASH.get() and _MATH.get()):  # PyTorch would choose by the switches at the region's entry.
        raise UnsupportedError(" with a kernel that the region itself allows")
    return NotImplemented if may_fuse else _by_math(**arguments)


def _allowing(allowed: list[bool]) -> Iterator[dict[Any, Any]]:
    outer = [current(mode) for _, mode in _KERNELS]
    try:
        for at, (_, mode) in enumerate(_KERNELS):
            change(mode, allowed[at])
        yield {}
    finally:
        for at, (_, mode) in enumerate(_KERNELS):
            change(mode, outer[at])


@stands_for(sdpa_kernel.__wrapped__)
def _choose_kernels(backends: Any, set_priority: Any = False) -> Iterator[dict[Any, Any]]:
    """Replaces `sdpa_kernel`, which hashes and compares the backends in C++."""
    given = backends if type(backends) is list else [backends]
    matches = [[each is backend for each in given] for backend, _ in _KERNELS]
    if set_priority or sum(map(sum, matches)) != len(given):
        cannot_trace("this choice of attention's kernels", backends)
    return _allowing([any(row) for row in matches])
