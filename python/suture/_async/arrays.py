"""Treats ndarrays and tensors alike, without importing PyTorch."""

import sys
from typing import Any

import numpy as np


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


def is_strided(array: Any) -> bool:
    return isinstance(array, np.ndarray) or (array.layout == sys.modules["torch"].strided and not array.is_nested)


def addresses_of(array: Any) -> range:
    """Returns the range from the array's lowest byte to its highest. It is empty for a sparse or nested tensor."""
    if isinstance(array, np.ndarray):
        return range(*np.lib.array_utils.byte_bounds(array))
    if not is_strided(array) or not array.numel():
        return range(0)
    last = sum((size - 1) * stride for size, stride in zip(array.shape, array.stride(), strict=True))
    return range(array.data_ptr(), array.data_ptr() + (last + 1) * array.element_size())


def overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


def copy_of(array: Any) -> Any:
    return array.clone() if is_tensor(array) else array.copy("K")
