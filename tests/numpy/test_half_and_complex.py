"""float16 and complex numbers: rounding, special values, accuracy and fusion."""

import textwrap

import numpy as np
import pytest

import suture
from tests.numpy.samples import COMPLEXES, LAYOUTS, awkward, small
from tests.numpy.snippets import assert_compiles, define
from tests.support.tolerances import EXACT, Tolerance

EVERY_HALF = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
CLOSE = Tolerance(ulps=8)
EXACT_UNARY = "negative positive conjugate rint isnan isinf isfinite logical_not reciprocal".split()
FUNCTIONS = """absolute sign sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan
    arcsinh arccosh arctanh""".split()
EXACT_BINARY = "add subtract equal not_equal less less_equal greater greater_equal maximum minimum fmax fmin".split()


def scattered(dtype, seed=0, decades=2):
    """Numbers of many magnitudes in all directions, and some close to the unit circle."""
    rng = np.random.default_rng(seed)
    magnitudes = np.concatenate([10 ** rng.uniform(-decades, decades, 400), 1 + rng.normal(0, 1e-3, 100)])
    return (magnitudes * np.exp(1j * rng.uniform(-np.pi, np.pi, 500))).astype(dtype)


def special_pairs(dtype):
    parts = [np.nan, -np.inf, -2, -0.0, 0.0, 0.5, np.inf]
    z = np.array([complex(real, imag) for real in parts for imag in parts], dtype)
    return {"x": np.repeat(z, z.size), "y": np.tile(z, z.size)}


@pytest.mark.parametrize("backend", ["reference", "llvm"])
def test_every_half_converts_both_ways(backend):
    exact = np.sort(EVERY_HALF[np.isfinite(EVERY_HALF)]).astype(np.float64)
    ties = np.concatenate([(exact[1:] + exact[:-1]) / 2, [65520, -65520]])
    assert_compiles("x.astype(np.float32), x + 0", {"x": EVERY_HALF}, backend=backend)
    for dtype in [np.float32, np.float64]:
        x = ties.astype(dtype)
        x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])
        assert_compiles("x.astype(np.float16)", {"x": x}, backend=backend)


def test_half_rounds_after_each_operation():
    call = {"x": EVERY_HALF[::7], "y": EVERY_HALF[::-7]}
    assert_compiles("(x * y + 0.1) / 3 - np.sqrt(y), (x + 4096) - 4096", call, backend="llvm")


def test_half_adds_in_float32():
    call = {"x": np.ones(5000, np.float16), "large": np.full(100, 6e4, np.float16)}
    assert_compiles("x.sum(), x @ x, large.mean(), large.sum()", call, backend="llvm")


@pytest.mark.parametrize("dtype", COMPLEXES)
@pytest.mark.parametrize("name", EXACT_UNARY + FUNCTIONS)
def test_function_of_complex_numbers(name, dtype):
    x = np.concatenate([awkward(dtype), scattered(dtype)])
    tolerance = EXACT if name in EXACT_UNARY else CLOSE
    if name in ["expm1", "log1p"]:  # NumPy's formulas cancel.
        tolerance = Tolerance(ulps=8, scale=1)
    for backend in ["reference", "llvm"]:
        assert_compiles(f"np.{name}(x)", {"x": x}, tolerance=tolerance, backend=backend)


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - {"absolute"}))
def test_zeros_keep_their_signs(name):
    """They choose the side of a branch cut."""
    parts = [-3, -0.5, -0.0, 0.0, 0.5, 3]
    x = np.array([complex(real, imag) for real in parts for imag in parts])
    ufunc = getattr(np, name)
    got = suture.compile(lambda x: ufunc(x), backend="reference", fullgraph=True)(x)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(np.signbit(got.view(float)), np.signbit(ufunc(x).view(float)))


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_operations_on_special_complex_numbers(dtype):
    source = ", ".join(f"np.{name}(x, y)" for name in EXACT_BINARY) + ", np.clip(x, y, 0.5), x * y"
    for backend in ["reference", "llvm"]:
        assert_compiles(source, special_pairs(dtype), backend=backend)
        assert_compiles("x / y", special_pairs(dtype), tolerance=CLOSE, backend=backend)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_products_and_quotients_are_accurate(dtype):
    call = {"x": scattered(dtype, decades=15), "y": scattered(dtype, seed=1, decades=15)}
    assert_compiles("x * y, x / y, np.square(x), x * 1e20 / (y * 1e20)", call, tolerance=CLOSE, backend="llvm")


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_powers(dtype):
    exponents = np.array([0, 1, 2, 3, 4, 7, -1, -2, 0.5, -1.5, 1j, 1 - 0.5j], dtype)
    call = {"x": np.append(scattered(dtype, decades=1), dtype(0))[:, None], "y": exponents}
    assert_compiles("x ** y, np.power(x, 5), x ** -3, x ** 1.5", call, tolerance=Tolerance(ulps=32), backend="llvm")
    call = {"x": special_pairs(dtype)["y"][:49, None], "y": exponents[:8]}
    assert_compiles("x ** y, x ** 2, x ** 3, x ** -1, x ** 0.5", call, tolerance=CLOSE)


@pytest.mark.parametrize("backend", ["reference", "llvm"])
def test_extremes_of_complex_numbers(backend):
    pairs = np.stack(list(special_pairs(np.complex128).values()), axis=1)
    pairs = pairs[~np.isnan(pairs).all(axis=1)]  # Which of two NaNs wins is not defined.
    source = "x.max(1), x.min(1), x.argmax(1), x.argmin(1)"
    assert_compiles(source, {"x": pairs}, tolerance=Tolerance(ulps=0.25), backend=backend)


@pytest.mark.parametrize("dtype", [np.float16, *COMPLEXES])
def test_layouts_in_generated_code(dtype):
    for layout in LAYOUTS.values():
        call = {"x": layout(small((3, 37), dtype)), "y": small((3, 37), dtype, seed=1)}
        assert_compiles("y[::-1, ::-1] += x; x - y", call, backend="llvm", dynamic=True)


def test_complex_arguments_that_overlap():
    z = small(9, np.complex128)
    assert_compiles("x *= 2; z += x[::-1]; z.imag + x", {"z": z, "x": z.real}, backend="llvm")


def test_guards_tell_complex_numbers_apart():
    numbers = [1j, 2j, complex(-0.0, 2), np.complex64(2j), np.complex64(-0.0, 2), np.complex128(3, 4)]
    calls = [{"x": -np.zeros(2, np.complex64), "c": number} for number in numbers]
    assert_compiles("x + c, x + np.complex64(c)", *calls, backend="llvm")


FUSED = {
    "mandelbrot": """
        z, count = np.zeros_like(c), np.zeros(c.shape, np.int32)
        for _ in range(8):  # More turns would make a loop.
            inside = abs(z) <= 2
            z = np.where(inside, z * z + c, z)
            count += inside
        count, z
    """,
    "phase": "np.angle(np.exp(1j * c.real) * c.conj()) + abs(c) ** 2",
}


@pytest.mark.parametrize("name", FUSED)
def test_complex_arithmetic_fuses(name):
    source, c = textwrap.dedent(FUSED[name]), scattered(np.complex128, decades=0.3)
    assert_compiles(source, {"c": c}, tolerance=Tolerance(16, 8), backend="llvm")
    # That has asked for every warning, and so also for a kernel that tests the last `z`, which nothing reads.
    compiled = suture.compile(define(source, ["c"])[0], fullgraph=True)
    compiled(c)
    assert [region.kernels for region in suture.report(compiled).regions] == [1]
