"""Reads and fills the cache in which autocast keeps its casts of weights.

`ops/torch/autocast.h` says how a region uses it.
"""

import functools
from typing import Any, NamedTuple

import torch

from .._core import cached_cast, tracer
from .._prelude.tensors.modes import CACHES_CASTS, CPU_AUTOCAST_DTYPE, GRADIENTS, INFERENCE, in_modes


class Casting(NamedTuple):
    """Holds the modes on which a cast depends."""

    dtype: Any
    caches: bool
    records_gradients: bool
    is_inference: bool


_MODES = CPU_AUTOCAST_DTYPE, CACHES_CASTS, GRADIENTS, INFERENCE
_casting = functools.cache(Casting)  # The tracer tells constants apart by their identity.


def fetch(weight: Any, casting: Casting) -> Any:
    """Returns the cached cast, after making it if there is none."""
    if casting == tuple([mode.get() for mode in _MODES]):
        return cached_cast(weight, casting.dtype)
    with torch._C._InferenceMode(casting.is_inference), in_modes(dict(zip(_MODES, casting, strict=True))):
        return cached_cast(weight, casting.dtype)


def _new_weight() -> Any:
    with torch._C._InferenceMode(False):
        return torch.zeros((), dtype=torch.float32, requires_grad=True)


# PyTorch's releases differ on the next two questions, so the installed one is tried.
@functools.cache
def _is_cached(casting: Casting) -> bool:
    weight = _new_weight()
    return fetch(weight, casting) is fetch(weight, casting)


@functools.cache
def serves(first: Casting, later: Casting) -> bool:
    """Whether a cast that was cached under `first` is as good as a new cast under `later`."""
    weight = _new_weight()
    fetch(weight, first)
    old, new = fetch(weight, later), fetch(_new_weight(), later)
    return old.dtype == new.dtype and (old.requires_grad or not later.records_gradients)


def as_cached(operand: Any) -> Any:
    """Returns what eager would pass to an operator in place of a probe that autocast has just made."""
    source = getattr(operand, "cast_from", None)
    if source is None or source.dtype != torch.float32:
        return operand
    casting = _casting(*[tracer.mode(mode) for mode in _MODES])
    cached = tracer.cached_cast(source, casting) if operand.dtype == casting.dtype and _is_cached(casting) else None
    return operand if cached is None else cached


def update(clears: bool, *weights_and_castings: Any) -> None:
    if clears:
        torch.clear_autocast_cache()
    for weight, casting in zip(weights_and_castings[::2], weights_and_castings[1::2], strict=True):
        fetch(weight, casting)
