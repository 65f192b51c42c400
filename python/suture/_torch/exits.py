"""Serves a running region: it makes the tensors that the exit returns, and increments their version counters."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

Sizes = tuple[int, ...]
_core = torch._C
_KEYS_OF_WRAPPERS = [
    _core._dispatch_key_parse(name)
    for name in ("Functionalize", "FuncTorchBatched", "FuncTorchGradWrapper", "Batched", "ZeroTensor")
]


def inference_tensor(shape: Sizes, strides: Sizes, dtype: Any) -> Any:
    with _core._InferenceMode(True):
        return torch.empty_strided(shape, strides, dtype=dtype)


def normal_tensor(shape: Sizes, strides: Sizes, dtype: Any) -> Any:
    with _core._InferenceMode(False):
        return torch.empty_strided(shape, strides, dtype=dtype)


def view(base: Any, shape: Sizes, strides: Sizes, offset: int) -> Any:
    if base.requires_grad and torch.is_grad_enabled():  # The view was traced without gradients.
        with torch.no_grad():
            return view(base, shape, strides, offset)
    return base.as_strided(shape, strides, base.storage_offset() + offset)


def tracked_view(base: Any, shape: Sizes, strides: Sizes, offset: int) -> Any:
    with torch.enable_grad():
        # The gradient of `as_strided` needs a copy, and that of a reshape does not.
        if (
            base.numel() == math.prod(shape)
            and base.is_contiguous()
            and (whole := base.view(shape)).stride() == strides
        ):
            return whole
        return base.as_strided(shape, strides, base.storage_offset() + offset)


def detached_view(base: Any, shape: Sizes, strides: Sizes, offset: int) -> Any:
    return view(base, shape, strides, offset).detach()


def unversioned_view(base: Any, shape: Sizes, strides: Sizes, offset: int) -> Any:
    return view(base, shape, strides, offset).data


def count_writes(tensor: Any, count: int) -> None:
    _core._increment_version([tensor] * count)


def prepare_to_undo_draws() -> Callable[[], Any]:
    return functools.partial(torch.default_generator.set_state, torch.default_generator.get_state())


from_numpy = torch.from_numpy


def as_ndarray(tensor: Any) -> Any:
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype is torch.bfloat16 else tensor).numpy()


def on_ndarray(array: Any, dtype: Any) -> Any:
    tensor = torch.from_numpy(array)
    if array.ndim in (4, 5) and 1 in array.shape:
        # A graph keeps no strides for axes of extent 1, yet PyTorch guesses the memory format from them.
        for layout in torch.contiguous_format, torch.channels_last if array.ndim == 4 else torch.channels_last_3d:
            if tensor.is_contiguous(memory_format=layout):
                tensor = tensor.as_strided(
                    array.shape, torch.empty_like(tensor, device="meta", memory_format=layout).stride()
                )
                break
    return tensor.view(dtype) if dtype is torch.bfloat16 else tensor


def from_ndarray(array: Any, dtype: Any, make: Any) -> Any:
    """Copies the array, since a tensor on an ndarray's memory could not be resized."""
    source = on_ndarray(array, dtype)
    tensor = make(source.shape, (source if source.numel() else torch.empty(source.shape)).stride(), dtype=dtype)
    with _core._InferenceMode(True):
        tensor.data.copy_(source)
    return tensor


def is_elsewhere(tensor: Any) -> bool:
    """Whether the tensor's data is not in the CPU's memory."""
    with _core.DisableTorchFunction():
        return type(tensor) is torch._subclasses.FakeTensor or not tensor.is_cpu


def why_not_dense(tensor: Any) -> str | None:
    """Says what keeps a tensor from being an ordinary strided one, on whatever device."""
    if tensor.is_nested or tensor.is_quantized:
        return "it is nested" if tensor.is_nested else "it is quantized"
    if tensor.layout != torch.strided:
        return f"its layout is `{tensor.layout}`"
    if tensor.is_conj() or tensor.is_neg():
        return "it is a lazily conjugated or negated view"
    keys = _core._dispatch_keys(tensor)
    return "a transform has wrapped it" if any(map(keys.has, _KEYS_OF_WRAPPERS)) else None


def why_left_alone(tensor: Any) -> str:
    with _core.DisableTorchFunction():
        if is_elsewhere(tensor):
            return f"it is on the device `{tensor.device}`, or fake, and the backend is a custom one"
        return why_not_dense(tensor) or (
            f"it has no usable memory, more than 32 axes, or a dtype that no graph holds (`{tensor.dtype}`)"
        )
