"""Keeps a frame from being overwritten by whoever made it. Nothing here imports PyTorch."""

import sys
from typing import Any

import numpy as np

from .arrays import is_tensor


def _references(holder: list[Any]) -> int:
    return sys.getrefcount(holder[0])


_OF_A_SOLE_OWNER = _references([object()])


def _is_private(holder: list[Any]) -> bool:
    if _references(holder) > _OF_A_SOLE_OWNER:
        return False
    if is_tensor(holder[0]):
        torch = sys.modules["torch"]
        # The tensor, the storage object that is made here, and the base of a view.
        owners = 2 + holder[0]._is_view()
        base = [holder[0]._base]
        is_base_private = base[0] is None or _references(base) <= _OF_A_SOLE_OWNER + 1
        return is_base_private and bool(torch._C._storage_Use_Count(holder[0].untyped_storage()._cdata) <= owners)
    base = [holder[0].base]
    if base[0] is None:
        return bool(holder[0].flags.owndata)
    return type(base[0]) is np.ndarray and base[0].flags.owndata and _references(base) <= _OF_A_SOLE_OWNER + 1


def make_private(holder: list[Any]) -> None:
    """Copies the array in `holder` if something else could still write to it, as a stage that reuses a buffer would."""
    if isinstance(holder[0], np.ndarray):
        if not _is_private(holder):
            holder[0] = holder[0].copy("K")
    elif is_tensor(holder[0]):
        is_plain = holder[0].layout == sys.modules["torch"].strided and not holder[0].requires_grad
        if is_plain and not _is_private(holder):
            holder[0] = holder[0].clone()
