"""Implements `suture.tiling`."""

from typing import Any

import numpy as np

from . import _core


def tiling(dtype: Any) -> tuple[int, int]:
    """Return this CPU's register tile for a dtype of NumPy or PyTorch, as (rows, lanes)."""
    is_named = type(dtype).__module__ == "torch" or (isinstance(dtype, str) and dtype == "bfloat16")
    name = str(dtype).removeprefix("torch.") if is_named else np.dtype(dtype).name
    if (tile := _core.tiling(name)) is None:
        raise TypeError(f"suture compiles no arrays of {name}")
    return tile
