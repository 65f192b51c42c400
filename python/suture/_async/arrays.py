"""Treats ndarrays and tensors alike, without importing PyTorch."""

import itertools
import sys
from typing import Any

import numpy as np

_address_spaces: dict[Any, int] = {None: 0}  # The keys are devices, and the values are added to their addresses.
_unused_spaces = itertools.count(1 << 64, 1 << 64)


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


def is_strided(array: Any) -> bool:
    return isinstance(array, np.ndarray) or (array.layout == sys.modules["torch"].strided and not array.is_nested)


def _has_data(tensor: Any) -> bool:
    """A fake tensor names a device, which the machine may not even have."""
    return not tensor.is_meta and not isinstance(tensor, sys.modules["torch"]._subclasses.FakeTensor)


def device_of(value: Any) -> Any:
    """Returns the device that holds a tensor's data. It is None for the host, and for anything that has no data."""
    return value.device if is_tensor(value) and not value.is_cpu and _has_data(value) else None


def addresses_of(array: Any) -> range:
    """Returns the range from the array's lowest byte to its highest, which never overlaps one of another device.

    It is empty for a sparse, nested, meta or fake tensor.
    """
    if isinstance(array, np.ndarray):
        return range(*np.lib.array_utils.byte_bounds(array))
    if not is_strided(array) or not array.numel() or not _has_data(array):
        return range(0)
    last = sum((size - 1) * stride for size, stride in zip(array.shape, array.stride(), strict=True))
    first = _address_spaces.setdefault(device_of(array), next(_unused_spaces)) + array.data_ptr()
    return range(first, first + (last + 1) * array.element_size())


def overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


def copy_of(array: Any) -> Any:
    return array.clone() if is_tensor(array) else array.copy("K")
