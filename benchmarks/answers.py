"""Compares an answer with that of the plain function: shapes, dtypes and values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import Suite


def check_arrays(got: Any, want: Any, tolerance: float) -> None:
    """The tolerance is relative to an element plus the mean magnitude of its array."""
    if isinstance(want, tuple):
        for got_part, want_part in zip(got, want, strict=True):
            check_arrays(got_part, want_part, tolerance)
        return
    want = np.asarray(want)
    if not np.issubdtype(want.dtype, np.inexact) or not want.size:
        np.testing.assert_array_equal(np.asarray(got), want, strict=True)
        return
    floor = tolerance * np.abs(want).mean()
    np.testing.assert_allclose(np.asarray(got), want, rtol=tolerance, atol=floor, equal_nan=False, strict=True)


def check_tensors(got: Any, want: Any, tolerance: float) -> None:
    """The tolerance is relative to the largest magnitude in the answer."""
    import torch
    from torch.utils._pytree import tree_leaves

    largest = max(tensor.abs().max().item() for tensor in tree_leaves(want))
    torch.testing.assert_close(tree_leaves(got), tree_leaves(want), rtol=0, atol=tolerance * largest)


def check_frames(got: Any, want: Any, tolerance: float) -> None:
    """The tolerance is absolute. The relative one beside it is PyTorch's default for float32."""
    import torch

    torch.testing.assert_close(torch.stack(got), torch.stack(want), rtol=1.3e-6, atol=tolerance)


CHECKS: dict[Suite, Callable[[Any, Any, float], None]] = {
    Suite.NUMPY: check_arrays,
    Suite.TORCH: check_tensors,
    Suite.PIPELINE: check_frames,
    Suite.SCALING: check_arrays,
}
