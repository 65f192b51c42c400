"""Compares an answer with NumPy's: shapes, dtypes and values."""

from typing import Any

import numpy as np


def check_answer(got: Any, want: Any, tolerance: float) -> None:
    if isinstance(want, tuple):
        for got_part, want_part in zip(got, want, strict=True):
            check_answer(got_part, want_part, tolerance)
        return
    want = np.asarray(want)
    if not np.issubdtype(want.dtype, np.inexact):
        np.testing.assert_array_equal(np.asarray(got), want, strict=True)
        return
    floor = tolerance * np.abs(want).mean()
    np.testing.assert_allclose(np.asarray(got), want, rtol=tolerance, atol=floor, equal_nan=False, strict=True)
