"""Compiled code gives NumPy's floating-point warnings, with their messages and lines."""

import contextlib
import warnings

import numpy as np
import pytest

import suture
from tests.numpy.float_warnings import assert_warns_in_any_order, check, padded
from tests.support.compare import assert_like_plain
from tests.support.compiling import compile_always, side_exits
from tests.support.outcomes import observe

BIG = 1e308
MIN = -(2**63)


# fmt: off
DIRECT = [
    (lambda a, b: a / b, padded(1.0), padded(0.0)),
    (lambda a, b: a / b, padded(0.0), padded(0.0)),
    (lambda a, b: a * b + a - b, padded(BIG), padded(-BIG)),
    (lambda a, b: (a + b) - (a + a), padded(BIG), padded(BIG)),
    (lambda a, b: 1 / (a / b), padded(1.0), padded(0.0)),
    (lambda a, b: a / b > 2, padded(1.0, dtype="f4"), padded(0.0, dtype="f4")),
    (lambda a, b: a * b, padded(300.0, dtype="f2"), padded(300.0, dtype="f2")),
    (lambda a, b: a / b, padded(1j), padded(0j)),
    (lambda a, b: (a // b, a % b), padded(1.0), padded(0.0)),
    (lambda a, b: (a // b, a % b, np.fmod(a, b)), padded(1), padded(0)),
    (lambda a, b: a // b, padded(MIN), padded(-1)),
    (lambda a, b: a**b, padded(0.0), padded(-1.0)),
    (lambda a, b: a**b, padded(-2.0), 0.3),
    (lambda a: (a**2, a**0.5), padded(-BIG)),
    (lambda a: (np.exp(a * 1000), np.sqrt(-a), np.sinh(a * 1000)), padded(2.0)),
    (lambda a: (np.log(a), np.log1p(a - 1), np.log10(a - 0.5), np.arctanh(a)), padded(0.0)),
    (lambda a: (np.sin(a), np.arccos(a)), padded(np.inf)),
    (lambda a: np.where(a > 0, np.log(a), 0), padded(-1.0)),
    (lambda a: np.where(a > 0, np.sqrt(a), 0), padded(-1.0, 70)),
    (lambda a: np.where(a < 2, a * a, np.where(a < 2, np.exp(a), 0)), padded(BIG, 70)),
    (lambda a: np.exp(a), padded(100.0, 70, "f4")),
    (lambda a: (a / 0, a)[1] + 1, padded(1.0)),
    (lambda a: np.ones(3) / 0 + a[0], padded(1.0)),
    (lambda a: a / 0.5, padded(BIG)),
    (lambda k: (k[9] * k[9], k[9] + k[9]), padded(2**62)),
    (lambda k: (-k[9], abs(k[9]), k[9] - 1), padded(MIN)),
    (lambda k: k[0] - k[9], padded(2, dtype="u1")),
    (lambda a: a[9] ** 2 + a[9] * a[9], padded(BIG)),
    (lambda a: np.log(a[a < 2]).sum(), padded(0.0)),
    (lambda a: ((a[a > 1] * 1e9 - 2) * 1e9).sum(), padded(1e295)),
    (lambda s, t: s / t, np.float64(1), np.float64(0)),
    (lambda a: a + np.log(0.0), padded(1.0)),
    # The compiler can see these operands.
    (lambda a: a + 1 / np.eye(3)[0, 1], padded(1.0)),
    (lambda a: 1 / np.zeros_like(a).sum(), np.ones(3)),
    (lambda a: 1 / (a @ a), np.ones(0)),
    (lambda a: a[:2] + 1 / np.array([0.0, 1.0]), padded(1.0)),
    (lambda k: 1 / (k * 0), padded(1)),
    (lambda a: np.where(a > 0, 1.0, BIG) * 10, padded(-1.0)),
    (lambda a: np.float64(1) / (a[9] > 0), padded(-1.0)),
    # The only user of the result is empty.
    (lambda a: (1 / a)[:, None] * np.ones(0), padded(0.0)),
    (lambda a: np.ones((0, 19)) @ (1 / a), padded(0.0)),
    (lambda a: 1 / a[9] * np.ones(0), padded(0.0)),
]
INDIRECT = [
    (lambda a: a.sum() + np.prod(a), np.full(3, BIG)),
    (lambda a: a.mean(1), np.array([[np.inf, -np.inf], [np.nan, 1]])),
    (lambda a: a.std(), padded(1e200)),
    (lambda a: a + np.full(3, BIG).sum(), padded(1.0)),
    (lambda a: a.cumsum(), np.full(3, BIG)),
    (lambda a: a @ a.T, np.full((3, 4), 1e200)),
    (lambda a: a.astype(np.float32), padded(BIG)),
    (lambda a: a.astype(int), padded(np.nan)),
    (lambda a: a.astype(np.int16), padded(3e9, dtype="f4")),
    (lambda a: np.diff(a), np.full(3, np.inf)),
    (lambda a: np.corrcoef(a, a), np.ones(5)),
]
QUIET = [
    (lambda a, b: np.maximum(a / b, 0) < a * b, padded(np.nan), padded(2.0)),
    (lambda a, b: np.exp(a) + np.log(a) * b, padded(np.inf), padded(2.0)),
    (lambda a, b: np.divide(a, b, out=np.zeros_like(a), where=b != 0), padded(1.0), padded(0.0)),
    (lambda a: np.log(a[a > 0]).sum(), padded(-1.0)),
    (lambda a: (a[a < 1e-20] * 1e25 * 1e25).sum(), padded(1e-30, dtype="f4")),
    (lambda a: np.log(a[a > 1] * 3 - 3).sum(), padded(2.0)),
    (lambda a: (a[a < 1] * 1e19).astype(int).sum(), padded(1e-9)),
    (lambda a: np.exp(-a) * 1e-300, padded(700.0)),
    (lambda a: a.sum() + a @ a, padded(np.inf)),
    (lambda a: np.isclose(a, a), padded(np.inf)),
    (lambda a: np.gradient(a, np.arange(len(a)) * 2.0), np.array([1, 2, np.inf, 4, 5])),
    (lambda a: (a[a < 0] / (a < 0).sum()).sum(), padded(2.0)),
    (lambda k: k * k + k, padded(2**62)),
]
# fmt: on


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize("case", DIRECT)
def test_an_operation_warns_without_leaving_the_region(case, backend):
    assert side_exits(check(*case, actions=["default"], backend=backend)) == 0
    check(*case, backend=backend)


@pytest.mark.parametrize("case", INDIRECT)
def test_numpy_repeats_a_compound_function_only_until_its_warning_is_shown(case):
    assert side_exits(check(*case, actions=["default"])) <= 1
    check(*case)


@pytest.mark.parametrize("case", QUIET)
def test_what_numpy_lets_pass_gives_no_warning(case):
    assert side_exits(check(*case, warns=False)) == 0


def update(x, y, log):
    x *= y
    x -= 1 / y
    log[0] = 1


@pytest.mark.parametrize("size", [5, 300_001])
@pytest.mark.parametrize(("x", "y"), [(BIG, 10.0), (1.0, 0.0), (np.inf, 0.0), (1.0, 1e-310)])
def test_an_update_in_place_names_the_right_step_and_an_error_comes_before_later_writes(size, x, y):
    args = padded(x, size), padded(y, size), np.zeros(1)
    assert side_exits(check(update, *args, actions=["default"])) == 0
    check(update, *args)


def diverge(u, steps):
    for _ in range(steps):
        u[1:-1] += 30 * (u[2:] - 2 * u[1:-1] + u[:-2])


def grow(x, out):
    for i in range(len(x)):
        x[i] = x[i] * x[i]
        out[i] = 1 / (x[i] - 4)


def hash_of(codes):
    total = np.int64(0)
    for code in codes:
        total = total * 1_000_003 + code
    return total


@pytest.mark.parametrize(
    "case", [(diverge, padded(2.0), 200), (grow, np.array([1e200, 2.0] * 10), np.zeros(20)), (hash_of, np.arange(30))]
)
def test_a_native_loop_warns_and_stays_native(case):
    fn, *args = case
    compiled = compile_always(fn, fullgraph=True)
    assert assert_warns_in_any_order(compiled, fn, args).warnings
    assert side_exits(compiled) == 0
    for action in "always", "error":
        assert_like_plain(compiled, fn, args, warnings=action)


def test_an_error_on_another_thread_is_noticed():
    f = compile_always(lambda a, b: a / b, fullgraph=True)
    a = np.ones(2_000_000)
    for place in 0, -1:
        b = a.copy()
        b[place] = 0
        with pytest.warns(RuntimeWarning, match="divide by zero encountered in divide"):
            f(a, b)


def test_a_new_error_is_given_after_another_has_been_shown():
    def f(a, b):
        return a / b + a

    def run(fn):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default")
            for a, b in (1.0, 1.0), (1.0, 0.0), (1.0, 0.0), (BIG, 1.0), (1.0, 1.0), (0.0, 0.0):
                fn(padded(a), padded(b))
        return [str(each.message) for each in caught]

    assert run(compile_always(f, fullgraph=True)) == run(f) != []


@pytest.mark.parametrize("outside", [{}, {"divide": "ignore"}, {"all": "ignore"}])
def test_errstate_chooses_inside_and_outside(outside):
    def f(a, b):
        with np.errstate(invalid="ignore"):
            c = a / b
            with np.errstate(divide="warn"):
                d = np.log(a)
        return c, d, a % b

    with np.errstate(**outside):
        check(f, padded(0.0), np.zeros(19))


def test_a_filter_for_one_message_raises_only_for_that():
    def f(a, b, log):
        q = a / b
        log += 1
        return q

    compiled = compile_always(f, fullgraph=True)
    for a, writes in (1.0, 1), (0.0, 0):
        log = np.zeros(1)
        with warnings.catch_warnings(), contextlib.suppress(RuntimeWarning):
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "invalid value")
            compiled(padded(a), padded(0.0), log)
        assert log[0] == writes
    assert side_exits(compiled) == 1


def test_a_raised_warning_can_be_caught_inside_the_function():
    def f(a):
        try:
            return a / (a - 1)
        except RuntimeWarning:
            return a

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        x = np.ones(3)
        assert compile_always(f, fullgraph=True)(x) is x


def test_warnings_of_underflow_are_left_to_numpy():
    f = compile_always(lambda a: a * 1e-300)
    with np.errstate(under="warn"), pytest.warns(RuntimeWarning, match="underflow"):
        f(padded(1e-300))
    assert [item.code for item in suture.report(f).breaks] == ["B012"]


def test_an_error_after_a_draw_comes_before_the_write():
    def f(rng, x, out):
        try:
            out[:] = rng.standard_normal(4) / x
        except RuntimeWarning:
            return rng.random()

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        out = np.zeros(4)
        results = [g(np.random.default_rng(0), np.zeros(4), out) for g in (f, compile_always(f, fullgraph=True))]
    assert results[0] == results[1] is not None
    assert not out.any()


INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("fn", "x"),
    [
        (np.prod, [INF, 0, NAN]),
        (np.sum, [INF, -INF, NAN]),
        (np.sum, [BIG, BIG, NAN]),
        (np.sum, [BIG, BIG, INF]),
        (np.cumsum, [INF, -INF, NAN]),
        (lambda x: x.cumprod(1), [[INF, 0], [NAN, 1]]),
    ],
)
def test_work_that_goes_in_order_warns_although_a_later_term_is_not_finite(fn, x):
    check(lambda x: fn(x), np.array(x))


@pytest.mark.parametrize("fn", [np.prod, np.cumprod])
def test_it_does_not_warn_after_a_nan(fn):
    check(lambda x: fn(x), np.array([NAN, INF, 0]), warns=False)


@pytest.mark.parametrize(
    ("fn", "x"),
    [
        (np.linalg.norm, padded(1e200)),
        (lambda x: np.linalg.norm(x, axis=0), padded(1e200)),
        (np.var, padded(1e200)),
        (lambda x: x.std(ddof=1), padded(1e200)),
        (np.mean, np.full(19, BIG)),
        (np.prod, np.full(19, BIG)),
        (lambda x: x.sum(axis=0), np.repeat([[INF], [-INF]] * 5, 8, 1)),
        (lambda x: np.tensordot(x, np.zeros(19), 1), padded(INF)),
        (lambda x: np.linspace(x[0], -x[1], 5), np.full(19, BIG)),
        (np.diff, np.full(19, INF)),
        (lambda x: np.cross(x[:3], x[3:6]), np.array([1, BIG, 1, BIG, 1, 1])),
        (np.gradient, np.array([*range(17), INF, INF])),
        (lambda x: np.gradient(x, 0.25), padded(BIG)),
        (lambda x: np.gradient(x, 0.25, edge_order=2), np.array([*range(18), BIG])),
        (lambda x: np.gradient(x, np.arange(19) ** 2 / 512), padded(BIG)),
        (lambda x: np.gradient(x, np.arange(19) ** 2 / 512, edge_order=2), np.array([INF, 1, -INF, *range(16)])),
        (lambda x: np.linalg.vecdot(x, x), padded(1e200)),
        (np.trapezoid, np.full(5, BIG / 2)),
        (lambda x: np.polyval(x[:2], np.ones(19)), np.full(19, BIG)),
        (lambda x: np.percentile(x, 50), np.full(20, INF)),
    ],
)
def test_a_warning_has_its_line_inside_numpy_where_numpy_cannot_repeat_the_work(fn, x):
    def overwrites(x):
        result = fn(x)
        x *= 0.5
        return result

    def loops(x):
        total = 0
        for i in range(len(x) * 9):
            total = fn(x * (1 - 0.01 * (i == 0)))
        return total

    # Before NumPy 2.3, `dot` and the functions that use it give no warning, and so suture must not.
    warns = np.lib.NumpyVersion(np.__version__) >= "2.3.0" or bool(observe(fn, (x,), warnings="default").warnings)
    for function in (overwrites, loops):
        assert side_exits(check(function, x, actions=["default"], warns=warns)) == 0


@pytest.mark.parametrize("ends", [(INF, 2.0), (2.0, INF), (-BIG, BIG)])
def test_linspace_warns_of_its_ends(ends):
    check(lambda x: np.linspace(x[0], x[1], 5), np.array(ends))
