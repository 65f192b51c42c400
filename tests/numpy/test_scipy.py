"""`scipy.linalg` and `scipy.special` are no break."""

import math

import numpy as np
import pytest
from scipy import linalg, special

from tests.support.compare import assert_like_plain, assert_native, compare, compare_whole
from tests.support.compiling import compile_always
from tests.support.tolerances import ROUNDING

RANDOM = np.random.default_rng(0)
SCOPE = {**vars(special), **vars(linalg), "np": np, "math": math}

CALLS = [
    *("solve(a, b)", "solve(a, m)", "solve(s, b, assume_a='pos')", "solve_triangular(a, m, lower=True)", "inv(a)"),
    *("cho_solve(cho_factor(s), m)", "cho_solve((np.linalg.cholesky(s), True), b)", "lu_solve(lu_factor(a), b)"),
    *(
        "solve_banded((1, 1), a[:3] + 3, b)",
        "solve_sylvester(a, s, a)",
        "pinv(m)",
        "det(a)",
        "norm(b)",
        "norm(m, axis=0)",
    ),
    *("cholesky(s)", "cho_factor(s, lower=True)[1]", "lu(m)", "lu(a, permute_l=True)", "qr(m)", "qr(m, mode='r')"),
    *("qr(m, mode='economic', pivoting=True)", "svd(m)", "svd(m, False)", "svdvals(m)", "eigh(s)", "eigh(s, s @ s)"),
    *("eigvalsh(s)", "eigvals(a)", "expm(a)", "sinhm(a)", "toeplitz(b)", "hankel(b, m[0])", "circulant(b)"),
    *("block_diag(m, b, 2)", "logsumexp(m)", "logsumexp(m, 1, keepdims=True)", "logsumexp(b, b=-b, return_sign=True)"),
    *("log_softmax(m, axis=0)", "comb(b * 9, 2)", "perm(7, np.arange(3))", "factorial(np.arange(5))", "zeta(b + 1)"),
    *("polygamma(1, m)", "multigammaln(b + 3, 2)", "lambertw(b)", "spherical_jn(2, m)", "jvp(1, b)", "sinc(b)"),
    *("math.fsum(b)", "math.fsum([b[0], 1e100, -1e100])"),
]


@pytest.mark.parametrize("call", CALLS)
def test_a_library_call(call):
    def operands(n):
        a = RANDOM.random((n, n))
        return a, a @ a.T + np.eye(n), RANDOM.random((n, 2)), RANDOM.random(n)

    report = compare_whole(eval(f"lambda a, s, m, b: {call}", SCOPE), operands(4), operands(5))
    assert {region.side_exits for region in report.regions} == {0}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("call", ["solve(a, b)", "inv(a)", "expm(a)", "pinv(a)", "lu(a)", "cholesky(a)"])
def test_a_result_has_scipys_order_for_a_matrix_with_structure(call, order):
    """Before 1.17, `solve` gives row-major order only for a diagonal matrix."""
    a = RANDOM.random((4, 4)) + 4 * np.eye(4)
    matrices = a, np.diag(np.diag(a)), np.triu(a), np.tril(a), np.triu(np.tril(a, 1), -1)
    compare_whole(eval(f"lambda a, b: {call}", SCOPE), *[(np.array(x, order=order), a) for x in matrices])


@pytest.mark.parametrize(
    "call", ["solve(a * 0, a)", "cholesky(-a)", "inv(a * np.nan)", "solve(a, a, overwrite_b=True)"]
)
def test_errors_and_overwriting_are_left_to_scipy(call):
    compare(eval(f"lambda a: {call}", SCOPE), (np.asfortranarray(RANDOM.random((3, 3))),))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_functions_that_have_formulas_fuse(dtype):
    x = np.append(RANDOM.normal(size=9) * 3, [-800, 800, -0.0]).astype(dtype).reshape(3, 4).T
    assert_native(lambda x: (special.erf(x), special.expit(x), special.softmax(x, 1)), x, tolerance=ROUNDING)


def summing(x):
    total = np.float64(0)
    for i in range(len(x)):
        total += special.gammaln(x[i]) + special.jv(1, x[i]) + special.eval_legendre(i % 5, float(x[i]))
    return total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_loop_calls_the_c_code_of_a_ufunc(dtype):
    x = np.append(RANDOM.random(30), [0, -1]).astype(dtype)
    assert_native(summing, x)


def test_scipys_error_state_is_obeyed():
    compiled, x = compile_always(summing), np.arange(20.0)
    compiled(x)
    with special.errstate(singular="raise"):
        assert assert_like_plain(compiled, summing, (x,)).error
