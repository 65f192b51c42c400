"""Describes the tensors and other objects that recorded operators take and give."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensor

from ..._core import ensure_device_guard
from ..exits import why_not_dense
from ..probes import replace

_LINKED_ON_DEMAND = {"cuda": torch._C._autograd.DeviceType.CUDA, "xpu": torch._C._autograd.DeviceType.XPU}


class Traits(NamedTuple):
    """All that is guarded of a tensor but its sizes and strides."""

    dtype: Any
    device: Any
    requires_grad: bool
    is_inference: bool
    is_fake: bool

    @property
    def type(self) -> Any:
        return FakeTensor if self.is_fake else torch.Tensor

    def __str__(self) -> str:
        text = f"{'fake ' * self.is_fake}{'inference ' * self.is_inference}{self.dtype} on {self.device}"
        return text.replace("torch.", "") + ", with a gradient" * self.requires_grad


TRAITS: dict[str, Traits] = {}  # The keys are their texts.


@functools.cache
def interned(traits: Traits) -> Traits:
    """Returns the one object that stands for these traits, which the tracer compares by identity."""
    if traits.is_fake and traits.device.type in _LINKED_ON_DEMAND:
        ensure_device_guard(int(_LINKED_ON_DEMAND[traits.device.type]))
    return TRAITS.setdefault(str(traits), traits)


def kind_of(tensor: Any) -> str:
    """Returns a key of `TRAITS`, or else says why the tensor cannot be a handle. The guards compare this text."""
    with torch._C.DisableTorchFunction():
        if why := "its sizes are symbols" if tensor._has_symbolic_sizes_strides else why_not_dense(tensor):
            return why
        is_fake = type(tensor) is FakeTensor
        traits = Traits(tensor.dtype, tensor.device, tensor.requires_grad, tensor.is_inference(), is_fake)
        return sys.intern(str(interned(traits)))


class LateCopy(NamedTuple):
    """A non-blocking copy to the host. `time` is the size of the graph when it was issued."""

    time: int
    line: str


@dataclasses.dataclass(eq=False)
class Memory:
    """Tensors that may alias share this."""

    # This is the size that the graph then had, or None if the memory may be older than the region.
    made_at: int | None = None
    writes: int = 0
    is_tracked: bool = False  # Something that needs a gradient has been written to it.
    has_offsets: bool = False  # Some view of it starts after its first element.
    is_true: bool = False  # The region has checked that it holds True, before any write.
    late_copy: LateCopy | None = None


def name_of_register(register: int) -> str:
    return f"t{register}" if register >= 0 else f"c{~register}"


class Operand:
    """Stands for a handle in one call. Only a tensor has `traits`, and only an outside object a `hint`."""

    def __init__(
        self, register: int, traits: Any, shape: list[Any], strides: list[Any], memory: Memory | None, hint: Any
    ) -> None:
        self.register, self.traits, self.shape, self.strides, self.hint = register, traits, shape, strides, hint
        self.memory = memory or Memory()
        self.name = name_of_register(register)

    @property
    def requires_grad(self) -> bool:
        return self.traits is not None and (self.traits.requires_grad or self.memory.is_tracked)

    @property
    def is_on_host(self) -> bool:
        return self.traits is not None and self.traits.device.type == "cpu"


def map_arguments(value: Any, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to each leaf of a call's arguments, which includes the bounds of slices."""
    return replace(
        value,
        lambda leaf: slice(*map(change, (leaf.start, leaf.stop, leaf.step))) if type(leaf) is slice else change(leaf),
    )


def leaves_of_arguments(value: Any) -> list[Any]:
    found: list[Any] = []
    map_arguments(value, found.append)
    return found
