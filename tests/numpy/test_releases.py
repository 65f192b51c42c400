"""Corners that NumPy has changed since 2.0 give what the installed release gives, if need be by leaving them to it."""

import numpy as np
import pytest

from tests.numpy.snippets import compare_snippet
from tests.support.tolerances import Tolerance

EXPONENTS = [kind(value) for kind in (int, float, np.int64, np.float32, np.array) for value in (-1, 0, 0.5, 1, 2, 3)]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("source", ["x ** s", "np.power(x, s)"])
def test_shortcuts_of_power(source, dtype):
    x = np.array([-0.0, -np.inf, 3, -2, np.inf] if np.dtype(dtype).kind in "fc" else [0, 1, 3, -2]).astype(dtype)
    for s in [*EXPONENTS, np.True_]:
        compare_snippet(source, [{"x": x, "s": s}], Tolerance(ulps=8))


@pytest.mark.parametrize(
    "source", ["v[[1, 2, 3]] = v[:3]", "i[i] = np.arange(4)", "np.nonzero(v[0, ...])", "not v[:0]"]
)
def test_other_corners(source):
    compare_snippet(source, [{"v": np.arange(5.0), "i": np.array([1, 2, 3, 0])}])
