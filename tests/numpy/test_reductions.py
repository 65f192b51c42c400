"""Reductions and products: every choice of axes, every dtype and layout, and their accuracy."""

import itertools
import math

import numpy as np
import pytest

import suture
from tests.numpy.samples import ALL_DTYPES, COMPLEXES, DTYPES, FLOATS, LAYOUTS, awkward, small
from tests.numpy.snippets import assert_compiles, compare_snippet
from tests.support.tolerances import EXACT, UP_TO_ZEROS_SIGN, Tolerance

# The sign of a zero that is greatest or least depends on the order.
ROUNDED = Tolerance(ulps=16)
REDUCTIONS = {
    **dict.fromkeys(["sum", "any", "all", "argmax", "argmin", "count_nonzero", "mean"], EXACT),
    **dict.fromkeys(["max", "min", "ptp"], UP_TO_ZEROS_SIGN),
    **dict.fromkeys(["prod", "var", "std", "linalg.norm"], ROUNDED),
}
AXES = [None, 0, 1, -1, (0, 1), (2, 0), (1, 2), (0, 1, 2), (), 3, (0, 0)]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_axes_and_layouts(name):
    for axis, keepdims, layout in itertools.product(AXES, [False, True], LAYOUTS.values()):
        source = f"np.{name}(x, axis={axis}, keepdims={keepdims})"
        assert_compiles(source, {"x": layout(small((2, 3, 4)))}, tolerance=REDUCTIONS[name], dynamic=keepdims)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_dtypes(name):
    source = f"np.{name}(x), np.{name}(x, axis=0), np.{name}(x, axis=1)"
    for dtype in [*DTYPES, np.float16]:
        assert_compiles(source, {"x": small((3, 4), dtype)}, tolerance=REDUCTIONS[name])
    for dtype in COMPLEXES:
        calls = [{"x": small(shape, dtype)} for shape in [(3, 4), (2, 11) if name == "prod" else (37, 70)]]
        assert_compiles(source, *calls, tolerance=ROUNDED, backend="llvm", dynamic=True)
    for dtype in [np.bool, np.int8, np.float32]:
        calls = [{"x": small(shape, dtype)} for shape in [(3, 4), (2, 11) if name == "prod" else (37, 70)]]
        assert_compiles(source, *calls, tolerance=REDUCTIONS[name], backend="llvm", dynamic=True)


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "ptp"])
@pytest.mark.parametrize("backend", ["reference", "llvm"])
def test_awkward_values(name, backend):
    for dtype in DTYPES if backend == "reference" else [np.int64, np.uint8, *FLOATS]:
        pairs = np.array(list(itertools.product(awkward(dtype), repeat=2)))
        tolerance = UP_TO_ZEROS_SIGN if name in ["max", "min", "ptp"] else EXACT
        assert_compiles(f"np.{name}(x, axis=1)", {"x": pairs}, tolerance=tolerance, backend=backend)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_few_elements(name):
    for shape, axis in itertools.product([(), (1,), (0,), (1, 3), (0, 3), (3, 0), (0, 0)], [None, 0, -1, ()]):
        source, x = f"np.{name}(x, axis={axis})", small(shape)
        if name in ["mean", "var", "std"] and x.size == 0:  # NumPy may warn, and must then run itself.
            report, _ = compare_snippet(source, [{"x": x}])
            assert report.regions or [each.code for each in report.breaks] == ["B004"]
        else:
            assert_compiles(source, {"x": x}, tolerance=REDUCTIONS[name])


@pytest.mark.parametrize("name", ["sum", "prod", "max"])
def test_accumulator_is_chosen_by_dtype_or_out(name):
    for dtype, chosen in itertools.product([np.bool, np.int8, np.uint8, np.int64, *FLOATS], repeat=2):
        x = abs(small((3, 4), dtype)) // dtype(2) if dtype is not np.bool else small((3, 4), dtype)
        call = {"x": x, "chosen": chosen, "out": np.zeros(3, chosen)}
        if name != "max":
            assert_compiles(f"x.{name}(1, dtype=chosen)", call)
        if np.can_cast(dtype, chosen):
            assert_compiles(f"x.{name}(1, out=out)", call)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "axis"), [((1 << 21,), 0), ((3, 200_000), 1), ((200_000, 3), 0), ((1000, 1000), 0)])
def test_sum_is_as_accurate_as_numpys(dtype, shape, axis):
    x = (np.random.default_rng(0).random(shape) + 1000).astype(dtype)
    compiled = suture.compile(lambda x: x.sum(axis), fullgraph=True)
    exact = np.apply_along_axis(math.fsum, axis, x)
    allowed = np.abs(x.sum(axis) - exact).max() + 2 * np.spacing(exact.astype(dtype)).max()
    assert np.abs(compiled(x) - exact).max() <= allowed
    assert suture.report(compiled).regions


PRODUCT_SHAPES = [(), (4,), (3,), (0,), (3, 4), (4, 3), (1, 4), (4, 1), (4, 0), (0, 4), (2, 3, 4), (5, 1, 4, 2)]


@pytest.mark.parametrize("source", ["x @ y", "np.dot(x, y)", "np.inner(x, y)", "np.vdot(x, y)"])
def test_product_shapes(source):
    for first, second in itertools.product(PRODUCT_SHAPES, repeat=2):
        call = {"x": small(first), "y": small(second, seed=1)}
        if "np.dot" in source and len(first) > 1 and len(second) > 2 and np.lib.NumpyVersion(np.__version__) >= "2.6.0":
            report, _ = compare_snippet(source, [call], UP_TO_ZEROS_SIGN)
            assert "deprecated" in str(report)
        else:
            assert_compiles(source, call, tolerance=UP_TO_ZEROS_SIGN, dynamic=len(first) % 2 == 0)


@pytest.mark.parametrize("name", ["vecdot", "matvec", "vecmat"])
def test_products_of_stacked_vectors(name):
    if not hasattr(np, name):
        pytest.skip(f"this NumPy has no {name}")
    for first, second in itertools.product(PRODUCT_SHAPES, repeat=2):
        call = {"x": small(first, np.complex64), "y": small(second, np.complex128, seed=1)}
        assert_compiles(f"np.{name}(x, y)", call, tolerance=UP_TO_ZEROS_SIGN, dynamic=len(first) % 2 == 0)
    for layout in LAYOUTS.values():
        call = {"x": layout(small((2, 3, 3, 3))), "y": layout(small((3, 3), seed=1))}
        assert_compiles(f"np.{name}(x, y)", call, tolerance=UP_TO_ZEROS_SIGN)


def test_product_dtypes():
    for first, second in itertools.product(ALL_DTYPES, repeat=2):
        call = {"x": small((3, 40), first), "y": small((40, 2), second, seed=1)}
        assert_compiles("x @ y", call, tolerance=UP_TO_ZEROS_SIGN, backend="llvm" if first is second else "reference")


@pytest.mark.parametrize("source", ["x @ y", "x[0, 0] @ y[0, 0]", "x[0, 0, 0] @ y", "np.dot(x, y[0, 0])"])
def test_product_layouts(source):
    for first, second in itertools.product(LAYOUTS.values(), repeat=2):
        call = {"x": first(small((2, 3, 4, 5))), "y": second(small((2, 3, 5, 6), seed=1))}
        assert_compiles(source, call, tolerance=UP_TO_ZEROS_SIGN, backend="llvm" if first is second else "reference")


@pytest.mark.parametrize("width", [3, 5, 7, 13])
def test_the_lanes_beyond_a_short_row_add_nothing_to_a_quotient(width):
    sum_of_quotients = suture.compile(lambda x, y: (x / y).sum(1), fullgraph=True)
    assert sum_of_quotients(np.ones((6, width)), np.ones(width)).tolist() == [width] * 6
