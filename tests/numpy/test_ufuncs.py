"""Ufuncs and operators: their values on awkward numbers, and their dtypes under NumPy 2's promotion."""

import itertools

import numpy as np
import pytest

from tests.numpy.samples import ALL_DTYPES, COMPLEXES, DTYPES, FLOATS, INTEGERS, LAYOUTS, awkward, small
from tests.numpy.snippets import assert_compiles
from tests.support.tolerances import EXACT, FEW_ULPS, Tolerance

EXACT_UNARY = """negative positive conjugate absolute fabs square reciprocal sign signbit invert logical_not isnan isinf
    isfinite floor ceil trunc rint sqrt deg2rad radians rad2deg degrees modf frexp spacing bitwise_count""".split()
CLOSE_UNARY = """cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh
    arccosh arctanh""".split()
EXACT_BINARY = """add subtract multiply divide floor_divide remainder fmod copysign heaviside maximum minimum
    bitwise_and bitwise_or bitwise_xor left_shift right_shift logical_and logical_or logical_xor equal not_equal less
    less_equal greater greater_equal ldexp nextafter""".split()
# Which zero `fmax` and `fmin` prefer depends on NumPy's loop.
CLOSE_BINARY = "power float_power hypot arctan2 logaddexp logaddexp2 fmax fmin".split()
OPERATORS = "+ - * / // % ** & | ^ << >> == != < <= > >=".split()
PYTHON_NUMBERS = [True, 0, 2, -1, 200, -129, 2**31, 2**53 + 1, 2**63, 2**64, -(2**70), 0.5, -0.0, 0.1, 1e300, np.nan]


def all_pairs(source, first, second):
    x, y = awkward(first), awkward(second)
    if ("power" in source or "**" in source) and second in INTEGERS:
        y = y[y >= 0]
    return {"x": np.repeat(x, y.size), "y": np.tile(y, x.size)}


def tolerance_of(name):
    if name.startswith("logaddexp"):  # Its two terms may cancel.
        return Tolerance(ulps=4, scale=1)
    return FEW_ULPS if name in [*CLOSE_UNARY, *CLOSE_BINARY, "**"] else EXACT


@pytest.mark.parametrize("name", EXACT_UNARY + CLOSE_UNARY)
def test_unary_ufunc(name):
    for dtype in [*DTYPES, np.float16]:
        x = awkward(dtype)
        if name == "reciprocal" and x.dtype.kind != "f":
            x = x[x != 0]  # NumPy casts an infinity to an integer, which C leaves undefined.
        assert_compiles(f"np.{name}(x)", {"x": x}, tolerance=tolerance_of(name))
        if dtype in [np.int16, np.float16, *FLOATS]:
            assert_compiles(f"np.{name}(x)", {"x": x}, tolerance=tolerance_of(name), backend="llvm")


@pytest.mark.parametrize("name", EXACT_BINARY + CLOSE_BINARY)
def test_binary_ufunc(name):
    source = f"np.{name}(x, y)"
    for first, second in itertools.product(DTYPES, DTYPES):
        assert_compiles(source, all_pairs(source, first, second), tolerance=tolerance_of(name))
    for dtype in [np.bool, np.int8, np.int64, np.uint32, np.float16, *FLOATS]:
        assert_compiles(source, all_pairs(source, dtype, dtype), tolerance=tolerance_of(name), backend="llvm")


@pytest.mark.parametrize("dtype", [np.float16, *FLOATS])
def test_ldexp_rounds_once_at_the_ends_of_the_range(dtype):
    limits = np.finfo(dtype)
    reach = limits.maxexp - limits.minexp + limits.nmant + 2
    call = {"x": awkward(dtype)[:, None], "n": np.arange(-reach, reach)}
    assert_compiles("np.ldexp(x, n)", call, backend="llvm")


@pytest.mark.parametrize("symbol", OPERATORS)
@pytest.mark.parametrize("dynamic", [None, True])
def test_python_numbers_are_weak(symbol, dynamic):
    for dtype, number in itertools.product(
        [np.bool, np.int8, np.int64, np.uint8, np.uint64, np.float16, *FLOATS], PYTHON_NUMBERS
    ):
        x = awkward(dtype)
        if symbol == "**" and dtype in INTEGERS:
            x = x[x >= 0]
        for source in [f"x {symbol} number", f"number {symbol} x"]:
            assert_compiles(source, {"x": x, "number": number}, tolerance=tolerance_of(symbol), dynamic=dynamic)


@pytest.mark.parametrize("symbol", OPERATORS)
def test_literals_are_weak(symbol):
    for dtype, literal in itertools.product(
        [np.bool, np.int8, np.uint64, np.float16, *FLOATS], ["2", "-1", "3", "0.5", "0.1"]
    ):
        assert_compiles(f"x {symbol} {literal}", {"x": awkward(dtype)}, tolerance=tolerance_of(symbol))


@pytest.mark.parametrize("symbol", ["+", "/", "//", "**", "&", "<"])
@pytest.mark.parametrize("form", ["x {} s", "s {} x", "x[0] {} s", "s {} x[0, ...]", "s {} s + x[0]", "x[0] {} 3"])
def test_numpy_scalars_are_strong(symbol, form):
    for first, second in itertools.product([np.bool, np.int8, np.uint8, np.int64, np.uint64, *FLOATS], repeat=2):
        call = {"x": np.array([5, 0, 100]).astype(first), "s": second(3)}
        assert_compiles(form.format(symbol), call, tolerance=tolerance_of(symbol))


@pytest.mark.parametrize("symbol", OPERATORS[:12])
def test_in_place_operator(symbol):
    source = f"x {symbol}= y; x"
    for first, second in itertools.product([np.bool, np.int8, np.uint8, np.int64, np.uint64, *FLOATS], repeat=2):
        assert_compiles(source, all_pairs(source, first, second), tolerance=tolerance_of(symbol))
    for dtype, number in itertools.product([np.bool, np.uint8, np.int32, np.float32], [True, 2, -1, 300, 0.5]):
        assert_compiles(source, {"x": awkward(dtype), "y": number}, tolerance=tolerance_of(symbol))


@pytest.mark.parametrize("source", ["-x", "+x", "~x", "abs(x)", "-x[1]", "~x[1]", "abs(x[0])", "divmod(x, x[::-1])"])
def test_other_operator(source):
    for dtype in DTYPES:
        assert_compiles(source, {"x": awkward(dtype)})


@pytest.mark.parametrize("target", ALL_DTYPES)
def test_astype(target):
    for dtype in ALL_DTYPES:
        if dtype in COMPLEXES and target not in [np.bool, *COMPLEXES]:  # NumPy warns.
            continue
        x = awkward(dtype)
        if x.dtype.kind == "f" and target in INTEGERS:  # Beyond the target's range, C leaves the result undefined.
            x = x[(x.astype(float) > max(np.iinfo(target).min, -1e18) - 1) & (x.astype(float) < np.iinfo(target).max)]
        for backend in ["reference", "llvm"] if dtype in [np.int16, np.uint64, np.float64] else ["reference"]:
            assert_compiles("x.astype(target)", {"x": x, "target": target}, backend=backend)


@pytest.mark.parametrize("first", ALL_DTYPES)
def test_where_promotes(first):
    for other in [*(small(2, dtype) for dtype in ALL_DTYPES), np.float32(2), np.int16(2), True, 3, 300, -1, 0.1, 0.1j]:
        call = {"condition": np.array([[0.0], [np.nan]]), "x": small(2, first), "y": other}
        assert_compiles("np.where(condition, x, y), np.where(condition, y, x), np.where(x, y, 1)", call)


@pytest.mark.parametrize("source", ["x + y", "np.where(x > 0, 1, y)", "x[:, :1] * y[0]", "x.T - y.T[0]", "-x, y * 2"])
def test_result_has_numpys_memory_order(source):
    for first, second in itertools.product(LAYOUTS.values(), repeat=2):
        call = {"x": first(small((2, 3, 4))), "y": second(small((2, 3, 4), seed=1))}
        assert_compiles(source, call)
        assert_compiles(source, call, dynamic=True)


def test_broadcasting():
    shapes = [(), (1,), (0,), (3,), (2, 1), (1, 3), (2, 3), (3, 2), (2, 0), (4, 1, 1), (4, 2, 3)]
    for first, second in itertools.product(shapes, repeat=2):
        for source in ["x - y", "x -= y", "np.subtract(y, 1, out=x)", "x[...] = y"]:
            assert_compiles(source, {"x": small(first), "y": small(second, seed=1)}, dynamic=True)
