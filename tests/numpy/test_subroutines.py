"""Small searches, sorts, medians and matrices run without Python, and give NumPy's results to the bit."""

import numpy as np
import pytest

from tests.numpy.samples import table
from tests.support.compare import assert_native, compare
from tests.support.compiling import ops

REALS = ["i1", "u2", "i4", "i8", "f4", "f8"]

# Each `row` has ties, and if it is of floats then some have NaNs and both zeros.
ON_ROWS = """
    np.sort(row)
    np.sort(row[::-2], kind="stable")[0] + np.sort(row[: i % 9 + 1], axis=0)[-1]
    np.argsort(row)
    row[::-1].argsort(kind="stable")
    row.sort() or row
    np.median(row)
    np.median(row[: i % 40 + 1 : 2], axis=-1)
    np.searchsorted(np.sort(row), row[3]) + 100 * np.sort(row).searchsorted(row[5], "right")
    np.searchsorted(np.sort(row)[: i % 9], 2.1) + 100 * np.searchsorted(np.sort(row)[::2], i, side="right")
"""

ON_MATRICES = """
    np.linalg.inv(a)
    np.linalg.inv(a.T[::-1])
    np.linalg.det(a)
    np.linalg.det(a[: i % 3 + 1, : i % 3 + 1])
    np.linalg.solve(a, a[::-1, 0] + 1)
    np.linalg.solve(a, a.T[:, :1]) + np.linalg.solve(a, np.eye(len(a)))
    np.linalg.cholesky(a)
"""


def loop_over(name, expression):
    source = f"def f(x, out):\n for i in range(len(x)):\n  {name} = x[i]\n  out[i] = {expression}"
    namespace = {"np": np}
    exec(source, namespace)
    return namespace["f"]


def rows(dtype, width=40):
    x = np.random.default_rng(0).integers(-4, 9, (200, width)).astype(dtype)
    if x.dtype.kind == "f":
        x[::7, 3], x[::14, 5:30], x[::3, 1] = np.nan, np.nan, -0.0
    return x


def matrices(dtype, size=4):
    parts = np.random.default_rng(0).uniform(-3, 3, (2, 200, size, size))
    x = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return (x + 5 * size * np.eye(size)).astype(dtype)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("expression", table(ON_ROWS))
def test_rows(expression, dtype):
    assert_native(loop_over("row", expression), rows(dtype), np.zeros((200, 40)))


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "c16"])
@pytest.mark.parametrize("expression", table(ON_MATRICES))
def test_matrices(expression, dtype):
    assert_native(loop_over("a", expression), matrices(dtype), np.zeros((200, 4, 4), "c16"))


def test_the_reference_backend():
    f = loop_over("a", "np.linalg.inv(a) + np.median(a[0]) + np.argsort(a[1]) + np.sort(a[2]).searchsorted(0)")
    assert_native(f, matrices("f8"), np.zeros((200, 4, 4)), backend="reference")


def test_calls_outside_a_loop():
    assert_native(lambda a: (np.linalg.solve(a, a[0]), np.median(a[1]), np.sort(a[2])), matrices("f8")[0])


def test_keys_are_compared_in_numpys_common_type():
    def f(floats, ints):
        return np.searchsorted(floats, 0.1), np.searchsorted(ints, 2**53 + 1), np.searchsorted(ints, 2.0**53, "right")

    assert_native(f, np.array([0, 0.1, 1], "f4") - np.float32(1e-8), 2**53 + np.arange(3))


@pytest.mark.parametrize(
    ("expression", "spoilt"),
    [
        ("np.linalg.inv(a)", 1.0),
        ("np.linalg.solve(a, a[0])", 0.0),
        ("np.linalg.cholesky(a)", -1.0),
        ("np.linalg.inv(a)", np.nan),
        ("np.linalg.det(a)", np.nan),
        ("np.linalg.det(a)", 1e100 * np.eye(4)),
        ("np.linalg.inv(a.astype('f4'))", 1e-40 * np.eye(4)),
        ("np.linalg.det(a[: 4 - i // 150])", 1.0),
        ("np.linalg.solve(a, a[0, i // 150 :])", 1.0),
        ("np.linalg.det(a[i // 150 * 4 :, i // 150 * 4 :])", 1.0),
        ("np.median(a[0])", 1e308),
        ("np.median(a[0])", [np.inf, -np.inf] * 2),
        ("np.median(a[0, i // 150 * 4 :])", 1.0),
    ],
)
def test_errors_and_warnings_are_numpys(expression, spoilt):
    x = matrices("f8")
    x[150] = spoilt
    assert "loop" in ops(compare(loop_over("a", expression), (x, np.zeros_like(x))))


def test_operands_that_outgrow_a_subroutine_go_to_numpy_without_an_exit():
    def f(x, a):
        out = np.zeros((len(a), 4))
        for i in range(1, len(a)):
            row = x[: 40 * i]
            out[i] = np.sort(row)[i], np.argsort(row)[i], np.median(row), np.linalg.inv(a[:i, :i])[0, 0]
        return out

    generator = np.random.default_rng(0)
    assert_native(f, generator.random(4000), generator.random((100, 100)))


def test_large_operands_are_reported_as_library_calls():
    f = loop_over("row", "np.median(row) + np.sort(row)[0]")
    [region] = compare(f, (rows("f8", 3000), np.zeros(200))).regions
    assert set(region.library_calls) == {"np.median", "np.sort"}
