"""Defines probes, which are tensors that have sizes but no data. The tracer calls PyTorch on them."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch

from .._core import tracer
from .symbols import SYMBOLS

_CPU = torch.device("cpu")
_MOST_WORDS = 32
_SEQUENCES = list, tuple
_PUBLIC_MODULES = {"torch._C._nn": "torch.nn.functional", "torch._C._fft": "torch.fft"}


class Interruption(BaseException):
    """Unwinds PyTorch's frames when the tracer ends a call. The tracer keeps the reason."""


class UnsupportedError(Exception):
    """Breaks the graph with the message "suture does not compile <the function><the text>"."""


class Probe(torch.Tensor):  # type: ignore[misc]
    handle: int
    cast_from: "Probe"  # It is set only on a cast that was made under autocast.
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, *call: Any) -> Any:
        raise UnsupportedError(", which goes around PyTorch's dispatcher")


class Ndarray:
    """Stands for an ndarray among the arguments, and holds a probe on its memory."""

    def __init__(self, probe: Any) -> None:
        self.probe = probe


def _word(tensor: Any, index: int) -> ctypes.c_int64:
    return ctypes.c_int64.from_address(tensor._cdata + index * ctypes.sizeof(ctypes.c_int64))


@functools.cache
def _index_of_count() -> int:
    """Finds which word of a `TensorImpl` holds its number of elements."""
    sample = torch.Tensor._make_wrapper_subclass(Probe, (101, 103), device=_CPU)
    return next(index for index in range(_MOST_WORDS) if _word(sample, index).value == 101 * 103)


def without_data(tensor: Any) -> Any:
    """Makes PyTorch raise if a kernel reads the data of this probe or meta tensor, which has none.

    PyTorch skips its check if the plain number of elements is 0, and it leaves that number 0 in a symbolic tensor. The
    kernel would then follow a null pointer. Nothing else reads that field of a symbolic tensor, and no function sets
    it.
    """
    if tensor._has_symbolic_sizes_strides:
        _word(tensor, _index_of_count()).value = 1
    return tensor


def make(handle: int, shape: list[Any], strides: list[Any], offset: Any, dtype: Any) -> Any:
    with torch._C._InferenceMode(True):  # Autograd records nothing for an inference tensor.
        probe = torch.Tensor._make_wrapper_subclass(Probe, shape, strides, offset, dtype=dtype, device=_CPU)
    probe.handle = handle
    return without_data(probe)


def name_of(callee: Any) -> str:
    if isinstance(callee, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return f"`torch.ops.{callee}`"
    member: Any = getattr(callee, "__self__", None) if callee.__name__ == "__get__" else callee
    if hasattr(member, "__objclass__"):
        return f"`Tensor.{member.__name__}`"
    return f"`{_PUBLIC_MODULES.get(callee.__module__, 'torch')}.{callee.__name__}`"


def replace(value: Any, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to each leaf of nested lists, tuples and dicts."""
    if isinstance(value, _SEQUENCES):
        return (list if type(value) is list else tuple)([replace(item, change) for item in value])
    return {name: replace(item, change) for name, item in value.items()} if type(value) is dict else change(value)


def leaves(value: Any) -> list[Any]:
    if type(value) is dict:
        value = value.values()
    elif not isinstance(value, _SEQUENCES):
        return [value]
    found: list[Any] = []
    for item in value:
        if type(item) is dict or isinstance(item, _SEQUENCES):
            found += leaves(item)
        else:
            found.append(item)
    return found


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch._C.TensorBase)]


def is_symbolic(value: Any) -> bool:
    return any(isinstance(x, SYMBOLS) or (type(x) is Probe and x._has_symbolic_sizes_strides) for x in leaves(value))


def fixed(value: Any) -> Any:
    """Specialises each symbol to a guarded constant, for the parts of PyTorch that take no symbols."""

    def fix(leaf: Any) -> Any:
        if type(leaf) is Probe and leaf._has_symbolic_sizes_strides:
            fixed([*leaf.shape, *leaf.stride(), leaf.storage_offset()])
            return tracer.renew(leaf)
        return leaf.node.fix() if isinstance(leaf, SYMBOLS) else leaf

    return replace(value, fix)
