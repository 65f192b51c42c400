"""The choice of attention's kernel, which decides the strides of its result, and whether there is a kernel at all."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .. import registry
from ..intrinsics import cannot_trace
from .decompositions.table import DECOMPOSITIONS, decomposes
from .modes import Mode, change, current, switch
from .probes import UnsupportedError
from .registry import OPERATIONS

_core = torch._C
_ATTENTION = _core._nn.scaled_dot_product_attention


def _switch_of(name: str) -> Mode:
    get, set = getattr(_core, f"_get_{name}_sdp_enabled"), getattr(_core, f"_set_sdp_use_{name}")
    registry.READ_ONLY.remove(get)
    return switch(Mode(f"torch._C.{get.__name__}()", get, set))


_FLASH, _MATH = _switch_of("flash"), _switch_of("math")  # The CPU has no others.
_KERNELS = (
    (SDPBackend.FLASH_ATTENTION, _FLASH),
    (SDPBackend.MATH, _MATH),
    (SDPBackend.EFFICIENT_ATTENTION, _switch_of("mem_efficient")),
    (SDPBackend.CUDNN_ATTENTION, _switch_of("cudnn")),
    (SDPBackend.OVERRIDEABLE, _switch_of("overrideable")),
)


_fused = DECOMPOSITIONS[_ATTENTION.__name__]


@decomposes(_ATTENTION.__name__)
def _fused_unless_math(**arguments: Any) -> Any:
    """On probes PyTorch would take the call apart even where that is not allowed."""
    if (result := _fused(**arguments)) is NotImplemented and not _MATH.get():
        raise UnsupportedError(" without its math kernel")
    return result


@functools.wraps(_ATTENTION)
def _attend_with(flash: bool, math: bool, /, *args: Any, **kwargs: Any) -> Any:
    """Called on probes."""
    changes = [(mode, value) for mode, value in ((_FLASH, flash), (_MATH, math)) if mode.get() != value]
    try:
        for mode, value in changes:
            mode.set(value)
        return _ATTENTION(*args, **kwargs)
    finally:
        for mode, value in changes:
            mode.set(not value)


@registry.stands_for(_ATTENTION)
def _attention(*args: Any, **kwargs: Any) -> Any:
    return _attend_with(current(_FLASH), current(_MATH), *args, **kwargs)


OPERATIONS[OPERATIONS.index(_ATTENTION)] = _attend_with


def _allowing(allowed: list[bool]) -> Iterator[dict[Any, Any]]:
    outer = [current(mode) for _, mode in _KERNELS]
    try:
        for at, (_, mode) in enumerate(_KERNELS):
            change(mode, allowed[at])
        yield {}
    finally:
        for at, (_, mode) in enumerate(_KERNELS):
            change(mode, outer[at])


@registry.stands_for(sdpa_kernel.__wrapped__)
def _choose_kernels(backends: Any, set_priority: Any = False) -> Iterator[dict[Any, Any]]:
    """PyTorch hashes and compares the backends, in C++."""
    given = backends if type(backends) is list else [backends]
    matches = [[each is backend for each in given] for backend, _ in _KERNELS]
    if set_priority or sum(map(sum, matches)) != len(given):
        cannot_trace("this choice of attention's kernels", backends)
    return _allowing([any(row) for row in matches])
