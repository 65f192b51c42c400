"""Does the copying for `Queue.copy`, without importing PyTorch."""

import contextlib
import sys
from typing import Any

import numpy as np

from .arrays import addresses_of, copy_of, is_array, is_strided, is_tensor, overlap


def _as_ndarray(tensor: Any) -> Any:
    try:
        return tensor.numpy(force=True)
    except TypeError:  # NumPy lacks the narrow float dtypes, whose values all fit in float32 or complex64.
        return (tensor.cfloat() if tensor.is_complex() else tensor.float()).numpy(force=True)


def _as_tensor(array: Any, wanted_dtype: Any) -> Any:
    """Returns a tensor that shares the array's memory if PyTorch allows it, and else a copy that NumPy converts."""
    torch = sys.modules["torch"]
    if array.flags.writeable and array.flags.aligned:
        with contextlib.suppress(TypeError, ValueError):
            return torch.from_numpy(array)
    dtype = _as_ndarray(torch.empty(0, dtype=wanted_dtype, device="cpu")).dtype
    return torch.from_numpy(np.array(array, dtype, order="C"))


def copy_into(source: Any, destination: Any) -> Any:
    for name, value in ("source", source), ("destination", destination):
        if not is_array(value):
            raise TypeError(f"the {name} of a copy must be an ndarray or a tensor, not {type(value).__name__}")
    if tuple(source.shape) != tuple(destination.shape):
        raise ValueError(f"cannot copy an array of shape {tuple(source.shape)} into one of {tuple(destination.shape)}")
    if is_strided(destination) and not is_strided(source):
        source = source.to_dense()
    if overlap(addresses_of(source), addresses_of(destination)):
        source = copy_of(source)
    if is_tensor(destination):
        with sys.modules["torch"].no_grad():
            destination.copy_(source if is_tensor(source) else _as_tensor(source, destination.dtype))
    else:
        np.copyto(destination, _as_ndarray(source) if is_tensor(source) else source, casting="unsafe")
    return destination
