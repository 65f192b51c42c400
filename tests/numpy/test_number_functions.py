"""`math`, `cmath`, `round` and powers stay in a native loop, and give the bits that CPython gives."""

import cmath
import math

import numpy as np
import pytest

import suture
from tests.support.compare import assert_native, compare
from tests.support.tolerances import ROUNDING

RANDOM = np.random.default_rng(0)
UNIT = RANDOM.random(3000) * 1.98 - 0.99
WIDE = RANDOM.normal(size=3000) * 10.0 ** RANDOM.integers(-3, 2, 3000)
COMPLEX = np.concatenate([UNIT + 1j * WIDE, [2, -2, complex(-2, -0.0), 2j, complex(-0.0, 2), 0.5, 1 + 1j]])
EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    -3.0,
    0.5,
    2.5,
    171.7,
    710.0,
    5e-324,
    1e-300,
    1e300,
    1.7e308,
    math.inf,
    -math.inf,
    math.nan,
]


def on_each(expression):
    """This makes a loop that stores the expression of each element `v`, and of the previous one `u`."""
    scope = {"math": math, "cmath": cmath, "np": np}
    source = f"""
def each(x, out):
    for i in range(1, len(x)):
        u, v = x[i - 1].item(), x[i].item()
        out[i] = last = {expression}
    return last
"""
    exec(source, scope)
    return scope["each"]


OF_FLOATS = [
    *(f"math.{name}(v)" for name in ["erf", "erfc", "gamma", "lgamma", "degrees", "radians", "ulp"]),
    *(f"math.{name}(u, v)" for name in ["fmod", "remainder", "nextafter", "hypot", "isclose"]),
    *("math.gamma(int(abs(v)) + 1)", "math.gamma(160 - abs(u) % 1)", "math.gamma(-150.1 - abs(v) % 0.5)"),
    *("math.lgamma(int(abs(v)) + 1)", "math.log(abs(v), 2)", "math.log(3, abs(v))", "math.hypot(u, v, 2, u * v)"),
    *("math.hypot(v)", "math.dist((u, 1), [v, u])", "math.dist(x[:3], (u, v, 0))", "math.ldexp(v, i % 90 - 45)"),
    *(
        "math.frexp(v)[0]",
        "math.frexp(v)[1]",
        "math.modf(v)[0]",
        "math.modf(v)[1]",
        "v.is_integer()",
        "v.real + v.imag",
    ),
    *("math.isclose(u, v, rel_tol=0.5)", "math.isclose(u, v, abs_tol=abs(u * v))", "math.floor(np.float32(v))"),
    *(f"round({number}, {digits})" for number in ["v", "x[i]"] for digits in [0, 1, 2, 9, -1]),
    *("round(i / 1000, 2)", "round(i * 0.005, ndigits=2)", "round(i * 5.0, -1)", "round(v * 1e30, 3)"),
    *("round(np.float32(v))", "round(np.float32(v), 1)", "round(np.int32(i))", "round(i, 2)", "round(v, None)"),
    *(f"v ** {power}" for power in [2, 3, 6, 15, -2]),
    "abs(v) ** 0.5",
]


@pytest.mark.parametrize("expression", OF_FLOATS)
def test_a_function_of_floats(expression):
    assert_native(on_each(expression), WIDE, np.zeros(len(WIDE)))


@pytest.mark.parametrize("expression", OF_FLOATS)
def test_a_function_of_floats_at_its_edges(expression):
    compare(on_each(expression), *[(np.array([u] + [v] * 11), np.zeros(12)) for v in EDGES for u in (v, 3.0)])


UNARY = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh phase isnan isinf isfinite"
OF_COMPLEX = [
    *(f"cmath.{name}(v)" for name in UNARY.split()),
    *("cmath.log(v, 3)", "cmath.polar(v)[0]", "cmath.rect(v.real, v.imag)", "cmath.isclose(u, v, rel_tol=0.9)"),
    *("cmath.sqrt(v.real)", "v.conjugate()", "complex(x[i])", "complex(v.real)"),
    *("v ** 0", "v ** 2", "v ** 7", "v ** -3", "v ** 0.3", "v ** (i % 9 - 4)", "v ** u.real", "1j ** x[i].real"),
]


@pytest.mark.parametrize("expression", OF_COMPLEX)
def test_a_function_of_complex_numbers(expression):
    assert_native(on_each(expression), COMPLEX, np.zeros_like(COMPLEX))


def test_a_complex_exponent():
    assert_native(on_each("2 ** v + u ** (v / 9)"), COMPLEX, np.zeros_like(COMPLEX), tolerance=ROUNDING)


@pytest.mark.parametrize("expression", OF_COMPLEX)
def test_a_function_of_complex_numbers_at_its_edges(expression):
    edges = [np.full(12, complex(x, y)) for x in EDGES for y in EDGES[:4] + EDGES[-7:]]
    compare(on_each(expression), *[(edge, np.zeros_like(edge)) for edge in edges])


OF_INTS = [
    *("math.gcd(u, v)", "math.gcd(u % 999 * 6, -v, 48)", "math.gcd(x[i], 0)", "math.lcm(u % 999, v % -999)"),
    *("math.isqrt(abs(v))", "math.isqrt((v % 2**31) ** 2 - (v > 9))", "math.factorial(v % 21)"),
    *("math.comb(v % 67, u % 70)", "math.perm(v % 20, u % 22)", "v.bit_length()", "(v >> 40).bit_count()"),
    *("pow(v, u % 99, 2**61 - 1)", "pow(3, abs(v), abs(u) + 1)", "pow(v, 5, 2**64 - 59) >> 1", "pow(v, 0, 1)"),
]


@pytest.mark.parametrize("expression", OF_INTS)
def test_a_function_of_ints(expression):
    x = RANDOM.integers(-(2**62), 2**62, 500) >> RANDOM.integers(0, 50, 500)
    assert_native(on_each(expression), x, np.zeros_like(x))


@pytest.mark.parametrize("expression", [*OF_INTS, "math.factorial(v % 30) % 7", "math.isqrt(v)", "pow(3, v, 7)"])
def test_a_function_of_ints_at_its_edges(expression):
    compare(on_each(expression), *[(np.full(12, v), np.zeros(12, int)) for v in (0, 1, -1, 25, 2**63 - 1, -(2**63))])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("power", [0.5, 1.5, 2.5, 5, 6, 12, 15.5, -0.5, -1.5, -2, -7, 16, 0.3])
def test_a_constant_power_is_accurate_and_equals_a_variable_one(power, dtype):
    limits = np.finfo(dtype)
    extremes = [limits.max, limits.tiny, limits.max ** (1 / max(abs(power), 1)), 1e-20, 1e20]
    with np.errstate(all="ignore"):
        x = np.concatenate([WIDE, EDGES, extremes]).astype(dtype)

        def both(x, exponents):
            return x**power, np.power(x, exponents), x[7] ** power

        compare(both, (x, np.full_like(x, power)), tolerance=ROUNDING, fullgraph=True)
        constant, variable, one = suture.compile(both)(x, np.full_like(x, power))
    is_usual = np.isfinite(x) & (x != 0)
    np.testing.assert_array_equal(constant[is_usual], variable[is_usual])
    np.testing.assert_array_equal(constant[7], one)
    with np.errstate(all="ignore"):
        exact = (x.astype(np.longdouble) ** np.longdouble(dtype(power))).astype(dtype)
    np.testing.assert_array_max_ulp(constant[is_usual & np.isfinite(exact)], exact[is_usual & np.isfinite(exact)], 3)
