"""Results that must not depend on how a number reaches an operation, or on the order in which a kernel works."""

import math

import numpy as np
import pytest

import suture
from tests.numpy.snippets import MODES, assert_compiles, assert_works, compare_snippet
from tests.support.tolerances import Tolerance

RNG = np.random.default_rng(0)
COMPILED = [*MODES, {"backend": "llvm", "dynamic": False}]
UNARY = """exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh
    cbrt""".split()


def whole(fn, **settings):
    return suture.compile(fn, fullgraph=True, options={"back_off": False}, **settings)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_a_number_and_an_equal_element_give_one_result(dtype):
    names = [name for name in UNARY if name != "cbrt" or dtype != np.complex128]
    functions = [getattr(np, name) for name in names] + [abs, lambda x: x**3, lambda x: 1.7**x, lambda x: x**1.3]
    x = RNG.uniform(0.05, 0.95, 21).astype(dtype)
    x += 0.3j * x[::-1] if dtype == np.complex128 else 0
    f = whole(lambda x, number, i: [(each(x), each(number), each(x[i])) for each in functions])
    for i in range(len(x)):
        for elements, of_number, of_element in f(x, x[i], i):
            assert elements[i] == of_number == of_element
            assert type(of_number) is type(of_element)
    assert sum(region.runs for region in suture.report(f).regions) == len(x)


def test_a_constant_and_an_equal_element_give_one_result():
    def f(x):
        quotients = [np.log(x)[k] / np.log(k + 2) for k in range(5)] + [
            np.tanh(x)[k] / np.tanh(k + 2) for k in range(5)
        ]
        return quotients, np.exp(x) / np.exp(np.full(len(x), 3.0)), np.sin(x) / np.sin(np.array(3.0))

    quotients, *arrays = whole(f)(np.arange(2.0, 40.0))
    assert quotients == [1] * 10
    assert [each[1] for each in arrays] == [1, 1]


def test_a_function_of_numbers_can_still_be_a_size():
    assert_works("x[: 2 ** int(np.log2(len(x)))] + 1", {"x": np.arange(9.0)}, {"x": np.arange(16.0)})


def test_logarithms_of_the_usual_bases_are_the_c_librarys():
    x = np.array([2.0, 3, 10, 100, 1000, 1024, math.e])
    assert whole(lambda x: np.log(x))(x).tolist() == [math.log(each) for each in x]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_power_does_not_depend_on_whether_its_exponent_is_constant(dtype):
    exponents = [-1, 0.5, 2, 3, 4]
    f = whole(lambda x, y: ([x**each for each in (-1, 0.5, 2, 3, 4)], x ** y[:, None]))
    constant, varying = f(RNG.uniform(0.1, 9, 300).astype(dtype), np.array(exponents, dtype))
    np.testing.assert_array_equal(constant, varying)


MATH = """
    math.exp(a), math.exp2(a), math.expm1(a), math.log(a), math.log2(a), math.log10(a), math.log1p(a), math.sin(a),
    math.cos(a), math.tan(a), math.asin(a / 9), math.acos(a / 9), math.atan(a), math.atan2(a, b), math.sinh(a),
    math.cosh(a), math.tanh(a), math.asinh(a), math.acosh(a + 1), math.atanh(a / 9), math.cbrt(a), math.hypot(a, b),
    math.pow(a, b), a**b, a**2, a**3, a**4, a**0.5, a**-1, abs(complex(a, b)), (complex(a, b) / complex(b, 2)).real"""


@pytest.mark.parametrize("backend", ["reference", "llvm"])
def test_math_in_a_native_loop_gives_cpythons_bits(backend):
    source = f"""
out = np.zeros((len(x), {len(eval(f"({MATH})", {"math": math, "a": 1.0, "b": 1.0}))}))
for i in range(len(x)):
    a, b = float(x[i]), float(y[i])
    out[i] = ({MATH})
out"""
    call = {"x": RNG.uniform(0.01, 9, 3000), "y": RNG.uniform(-5, 5, 3000)}
    report = assert_compiles(source, call, backend=backend)
    assert "loop @" in str(report.regions[0].graph)


def test_hypot_at_the_ends_of_the_range():
    pairs = [(0.0, 0.0), (3.0, 4.0), (1e200, 1e200), (5e-324, 1e-320), (1.0, 1e-300), (math.inf, math.nan)]
    compare_snippet("math.hypot(v[0], v[1])", [{"v": np.array(pair)} for pair in pairs], backend="llvm")


def uneven(shape, dtype):
    return (RNG.normal(size=shape) * 10.0 ** RNG.integers(-1, 2, shape)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("mode", COMPILED, ids=str)
def test_short_sums_go_in_order(dtype, mode):
    source = "x.sum(1), x.mean(1), y.sum(0), y.sum(0, initial=0.1), x.sum(1, initial=0.1), x[0].sum(), x[:2, :3].sum()"
    calls = [{"x": uneven((40, n), dtype), "y": uneven((n, 40), dtype)} for n in (3, 5, 7)]
    assert_compiles(source, *calls, **mode)


def test_code_for_long_sums_adds_short_ones_in_order():
    f = whole(lambda x, y: (x.sum(), y.sum(0)), dynamic=True)
    f(np.ones(100_000), np.ones((50_000, 9), np.float32))
    for n in range(2, 8):
        x, y = uneven(n, np.float64), uneven((n, 9), np.float32)
        total, columns = f(x, y)
        assert total == x.sum() and columns.tolist() == y.sum(0).tolist()
    assert len(suture.report(f).regions) == 1


def test_short_sums_over_pairs_go_in_order():
    call = {"x": uneven((20, 5), np.float64), "y": uneven((30, 5), np.float64)}
    assert_works("((x[:, None] - y[None]) ** 2).sum(-1)", call)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("mode", COMPILED, ids=str)
def test_products_overflow_only_where_numpys_do(dtype, mode):
    large = np.finfo(dtype).max ** dtype(0.75)
    swings = np.tile(np.array([large, 1 / large], dtype), 150)
    call = {"x": np.arange(400, dtype=dtype), "s": swings, "m": np.repeat(swings[:, None], 3, 1)}
    source = "x.prod(), x[::-1].prod(), s.prod(), m.prod(0), m.T.copy().prod(1), s.prod(initial=0.3), np.nanprod(s)"
    assert_compiles(source, call, **mode)


def test_a_product_is_not_split_among_threads():
    x = np.arange(200_000.0)
    assert_compiles("x.prod(), (x + 0j).prod() == 0, x.reshape(-1, 1)[:, [0, 0]].prod(0)", {"x": x}, backend="llvm")


def test_einsum_overflows_only_where_numpys_does():
    source = "np.einsum('ij,i,i->j', a, b, c), np.einsum('ij,i->i', d, e)"
    usual = {name: np.ones((3, 4) if name in "ad" else 3) for name in "abcde"}
    assert_works(source, usual)
    extreme = {"a": usual["a"] * 1e-200, "b": usual["b"] * 1e200, "c": usual["c"] * 1e200}
    for call in [usual | extreme, usual | {"d": usual["d"] * 1e308, "e": usual["e"] * 1e-9}]:
        compare_snippet(source, [call], Tolerance(ulps=4), backend="llvm")


def test_complex_powers_of_infinities():
    parts = [-np.inf, -2, 0.5, np.inf]
    z = np.array([complex(real, imag) for real in parts for imag in parts])
    assert_works("np.power(x[:, None], x)", {"x": z}, tolerance=Tolerance(ulps=32))
