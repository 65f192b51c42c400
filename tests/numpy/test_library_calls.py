"""Functions that a region leaves to the library, without a break."""

import functools
import gc
import signal
import threading
import warnings
import weakref

import numpy as np
import pytest

import suture
from tests.numpy.samples import CALLS, WRITEABLE_LAYOUTS, table, vocabulary
from tests.numpy.snippets import assert_breaks, assert_compiles, assert_fails, compare_snippet
from tests.support.arrays import floats
from tests.support.compare import compare_whole
from tests.support.compiling import compile_always, ops
from tests.support.outcomes import observe
from tests.support.sameness import assert_same
from tests.support.tolerances import Tolerance

LINALG = """
    np.linalg.solve(square, v), np.linalg.solve(square[None], x.T), np.linalg.inv(square + 1) * 2
    s = square @ square.T + np.eye(len(v)); np.linalg.cholesky(s), np.linalg.eigh(s), np.linalg.eigvalsh(s, "U")
    np.linalg.det(square), np.linalg.slogdet(cube[:, :2, :2]).sign, np.linalg.cond(x), np.linalg.matrix_rank(cube)
    np.linalg.svd(x), np.linalg.svd(z, False).Vh, np.linalg.svd(cube, compute_uv=False), np.linalg.svdvals(single)
    np.linalg.qr(x), np.linalg.qr(x.T, "complete"), np.linalg.qr(cube, mode="r"), np.linalg.pinv(x, real / 1e9)
    np.linalg.lstsq(x.T, v), np.linalg.lstsq(x, column), np.linalg.lstsq(x.T * 0, v, rcond=None)
    np.linalg.matrix_power(square, 3), np.linalg.matrix_power(square, 1), np.linalg.multi_dot([x, square, v])
    np.linalg.norm(x, 2), np.linalg.norm(cube, "nuc", (0, 2), True), np.linalg.norm(x, 3, 1), np.linalg.matrix_rank(v)
    np.linalg.matrix_norm(cube, ord=1), np.linalg.vector_norm(x, ord=4, axis=0, keepdims=True)
"""

FOURIER = """
    np.fft.fft(v * 2), np.fft.ifft(z, n, 0), np.fft.rfft(single, norm="ortho"), np.fft.irfft(z), np.fft.ihfft(v)
    np.fft.hfft(phasor, 2 * n), np.fft.fft2(cube), np.fft.ifft2(z), np.fft.rfft2(x), np.fft.irfft2(z, x.shape)
    np.fft.fftn(cube, (n, -1), (0, 2)), np.fft.rfftn(cube), np.fft.irfftn(z), np.fft.ifftn(ints, axes=[0])
    np.fft.fft(x, out=z), np.fft.fftshift(x), np.fft.ifftshift(x, 0), np.fft.fftfreq(n, real), np.fft.rfftfreq(len(v))
    np.convolve(v, [1, 2, 1]), np.convolve(v, w[:3], "same"), np.correlate(v[:2], w), np.correlate(phasor, v, "full")
    np.hanning(n), np.kaiser(len(v), real), np.i0(v), np.unwrap(x * 3, axis=0)
"""

SORTING = """
    np.sort(x), np.sort(cube, 0), np.sort(ints, axis=None), np.sort(a=z), np.sort([real, 0, n]), np.sort(empty)
    t = x + 1; t.sort(0); y[1].sort(); ints.partition(1); t, np.sort(frozen), np.partition(v, [0, n])
    np.argsort(x), x.argsort(0, "stable"), np.argpartition(v, n), np.lexsort((v, w)), np.lexsort(x), np.sort_complex(v)
    s = np.sort(v); np.searchsorted(s, x), s.searchsorted(real, "right"), np.searchsorted(v, w, sorter=v.argsort())
    np.digitize(x, [-1, 0, 2]), np.digitize(real, np.sort(v), True), np.isin(ints, [1, n]), np.isin(x, v, invert=True)
    np.unique(ints) * 2, len(np.unique(mask)), np.unique(x, True, True, True), np.unique(empty)
    np.unique(mask, axis=1, return_inverse=True, return_counts=True), np.unique_all(v), np.unique_inverse(ints)
    u = np.unique_counts(ints); u.values * u.counts, np.unique_values(v)
    np.intersect1d(v, w, return_indices=True), np.union1d(v, x), np.setdiff1d(x, v), np.setxor1d(v, w)
"""

STATISTICS = """
    np.median(x), np.median(cube, (0, 2), keepdims=True), np.nanmedian(single, 0), np.median(x, 0, out=v)
    np.percentile(x, [25, 75], axis=1), np.quantile(single, real / 4), np.nanquantile(ints, abs(v) / 5, method="lower")
    np.histogram(x), np.histogram(v, n, (-real, real), weights=w), np.histogram(ints, [-9, 0, 1, 9], density=True)
    e = np.sort(v); np.histogram(x, e), e, np.histogram(single, "auto"), np.histogram_bin_edges(x, "sqrt")
    np.histogram_bin_edges(x, n), np.histogram2d(v, w, [n, [-5, 0, 5]])[0].copy(), np.histogram2d(v, w, np.sort(v))[1:]
    h, e = np.histogramdd(square[:, :3], (2, n, 3)); h.copy(), e, np.histogramdd([v, w], n)[0].copy()
    np.cov(x), np.cov(v), np.cov(v, w, ddof=0), np.cov(x, rowvar=False, aweights=abs(y[:, 0]) + 1), np.corrcoef(x, y)
    np.interp(x, np.sort(v), w), np.interp(real, [0, 1, 9], phasor[:3], right=n), np.interp(v, w, v, period=n)
    np.polyfit(v, w, 1), np.polyfit(v, x.T, 2, cov=True), np.polyfit(v, w, 0, full=True)
"""

UFUNCS = """
    np.gcd(ints, 4), np.lcm(narrow, ints[0]), np.gcd(ints[0, 0], n), np.gcd(narrow, [2], dtype=np.int32)
    np.gcd(ints, n, ints), np.lcm(narrow[0], 2, out=(x,)), np.gcd(narrow, 6, out=narrow, where=mask)
    np.gcd.reduce(ints), np.gcd.reduce(ints, None), np.lcm.accumulate(ints, 1), np.gcd.outer(ints[0], narrow)
"""

# `g` is a Generator, then a RandomState.
DRAWS = """
    g.random(), g.random(n), g.random(x.shape), g.random(()), g.standard_normal((n, 0)), g.standard_exponential(n)
    g.normal(), g.normal(x, real), g.normal(v, 1, x.shape), g.uniform(-real, real, count), g.uniform(high=[1, 2])
    g.choice(n), g.choice(v), g.choice(len(v), (2, 2), False), g.choice([1, n], n, p=[0.25, 0.75])
    g.shuffle(x), g.shuffle(y[0]), g.permutation(n), g.permutation(ints)
    g.poisson(real), g.binomial(unsigned, 0.5), g.geometric(0.1, n), g.zipf(2.5), g.hypergeometric(n, 5, 2, n)
    g.beta(real, 2), g.chisquare(n), g.exponential(abs(v)), g.f(2, n), g.gamma(n, size=2), g.gumbel(v), g.laplace(v)
    g.logistic(v), g.lognormal(v), g.logseries(0.3), g.negative_binomial(n, 0.5), g.noncentral_chisquare(n, 1)
    g.noncentral_f(n, 2, 1), g.pareto(n), g.power(n), g.rayleigh(n), g.triangular(-real, 0, n), g.vonmises(v, 1)
    g.wald(1, real), g.weibull(n), g.standard_t(n, 2), g.standard_cauchy(n), g.standard_gamma(real, n)
    g.dirichlet(abs(v) + 1, n), g.multinomial(n, [0.2, 0.3, 0.5], 2), g.multivariate_normal(v, np.eye(len(v)), n)
"""

OTHER_DRAWS = """
    g = np.random.default_rng([n, 1]); g.integers(n), g.integers(-5, unsigned, dtype=np.int16, endpoint=True)
    g = np.random.default_rng(n); g.random(n, np.float32), g.standard_normal(out=x * 2), g.integers(2**64, dtype="u8")
    g = np.random.default_rng(seed=n); g.choice(cube, n, axis=1), g.permuted(x), g.permuted(x, axis=1, out=x)
    g = np.random.default_rng(np.random.default_rng(1)); g.multivariate_hypergeometric([n, 4, 5], 3), g.shuffle(x, 1)
    np.random.seed(n); np.random.rand(), np.random.randn(n, 2), np.random.randint(n), np.random.randint(1, 9, n)
    np.random.seed(count); np.random.ranf(n), np.random.sample(), np.random.random_sample(x.shape)
"""

PROGRAMS = [
    *table(LINALG + FOURIER + SORTING + STATISTICS + UFUNCS + OTHER_DRAWS),
    *(f"g = np.random.{maker}(n); {line}" for maker in ("default_rng", "RandomState") for line in table(DRAWS)),
]

ERRORS = """
    np.linalg.inv(x)
    np.linalg.inv(square * 0)
    np.linalg.solve(square, v[1:])
    x[0] = 1; np.linalg.cholesky(-square @ square.T); x[1] = 2
    np.fft.fft(v, -n)
    np.fft.fftfreq(1, d=[1])
    np.sort(x, 2)
    x[0] = 1; x.partition(99)
    frozen.sort()
    np.quantile(x, n)
    np.histogram(x, [3, 2, 1])
    np.gcd(x, 2)
    np.gcd(narrow, 300)
    np.random.normal(0, -real)
    np.random.rand(-n)
"""

WARNINGS = """
    np.median(empty), np.sort(v)
    x += 1; np.nanmedian(x * np.nan, 0), np.nanmedian(y)
    np.cov(column)
    np.polyfit(v * 0 + 1, w, 3)
"""

BREAKS = """
    np.linalg.eig(square)
    np.median(x + 1, overwrite_input=True)
    np.isin(ints, {1, 2})
    np.random.default_rng(0).shuffle([1, 2])
"""

# BLAS may add in another order for another layout.
ROUNDED = Tolerance(ulps=64, scale=1)


def short(source):
    return source[:70]


@pytest.mark.parametrize("source", PROGRAMS, ids=short)
def test_results_are_the_librarys(source):
    for settings, calls in [({}, CALLS[:1]), ({"backend": "llvm", "dynamic": True}, CALLS[1:])]:
        report = assert_compiles(source, *calls, **settings)
        assert "call" in ops(report) and all(region.runs and not region.side_exits for region in report.regions)


@pytest.mark.parametrize("source", table(LINALG + FOURIER + SORTING + STATISTICS + UFUNCS + OTHER_DRAWS), ids=short)
def test_layouts(source):
    calls = [vocabulary(layout=WRITEABLE_LAYOUTS[name]) for name in ("column-major", "gapped column-major")]
    assert not any(region.side_exits for region in assert_compiles(source, *calls, tolerance=ROUNDED).regions)


@pytest.mark.parametrize("source", table(ERRORS))
def test_errors(source):
    assert_fails(source, vocabulary())


@pytest.mark.parametrize("source", table(WARNINGS))
def test_a_warning_is_left_to_the_interpreter(source):
    report, _ = compare_snippet(source, [vocabulary()], fullgraph=True)
    assert [region.side_exits for region in report.regions] == [1] and not report.breaks


@pytest.mark.parametrize("source", table(BREAKS))
def test_breaks(source):
    assert_breaks(source, vocabulary(), "B004")


def test_calls_are_named():
    def f(x):
        return np.unique(np.sort(x)), np.linalg.pinv(x), x.argsort(), np.linalg.norm(x), np.linalg.inv(x)

    (region,) = compare_whole(f, (floats(3, 3),)).regions
    assert region.library_calls == ["np.sort", "np.unique", "np.linalg.pinv", "ndarray.argsort"]


def test_sizes_that_change_in_a_native_loop():
    def f(x, ints):
        total = 0.0
        for i in range(2, len(x)):
            total += np.median(x[:i]) + np.sort(x[x > x[i]]).sum() + len(np.unique(ints[:i]))
            total += np.fft.rfft(x[:i]).real.sum() + np.linalg.det(np.outer(x[:i], x[:i]) + np.eye(i))
            x[i:].sort()
        return total

    report = compare_whole(f, (floats(70), np.arange(70) % 7))
    assert "loop" in ops(report) and report.regions[0].side_exits == 0


def test_an_error_is_caught_where_it_happens():
    def f(a, log):
        log[0] += 1
        try:
            return np.linalg.inv(a)
        except np.linalg.LinAlgError:
            log[1] += 1
            return np.linalg.pinv(a)

    report = compare_whole(f, (np.eye(3), np.zeros(2)), (np.ones((3, 3)), np.zeros(2)))
    assert report.regions[0].side_exits == 1


def test_a_warning_has_the_programs_line_and_filters():
    def f(x):
        return np.polyfit(x, x, 3)

    compiled, filters = suture.compile(f, fullgraph=True), list(warnings.filters)
    compiled(np.arange(6.0))
    assert warnings.filters == filters
    with pytest.warns(np.exceptions.RankWarning) as caught:
        compiled(np.ones(6))
    assert [(each.filename, each.lineno) for each in caught] == [(__file__, f.__code__.co_firstlineno + 1)]
    with warnings.catch_warnings(action="error"), pytest.raises(np.exceptions.RankWarning):
        compiled(np.ones(6))


def test_error_states():
    def f(x):
        with np.errstate(all="ignore"):
            return np.corrcoef(x, x * 0)

    with warnings.catch_warnings(action="error"):
        assert compare_whole(f, (floats(5),)).regions[0].side_exits == 0
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        suture.compile(lambda x: np.corrcoef(x, x))(np.ones(3))


def run_with_generators(f, *calls, make=np.random.default_rng):
    """The calls share a generator, whose state after each is compared too."""

    def outcomes(function):
        rng = make(7)
        return [(observe(functools.partial(function, rng), args, warnings="always"), rng.random()) for args in calls]

    compiled = compile_always(f, fullgraph=True)
    assert_same(outcomes(compiled), outcomes(f))
    return suture.report(compiled)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_the_stream_in_loops_and_branches(make):
    def metropolis(rng, steps):
        x, chain = 0.0, np.empty(steps)
        for i in range(steps):
            proposal = x + rng.normal()
            if proposal * proposal < x * x or rng.random() < 0.3:
                x = proposal
            rng.random(2)
            chain[i] = x
        return chain

    report = run_with_generators(metropolis, (500,), (900,), make=make)
    assert "loop" in ops(report) and not any(region.side_exits for region in report.regions)


def test_the_stream_across_side_exits():
    def f(rng, x, at, scale):
        first = rng.normal(size=3)
        picked = x[at[0]]
        return first + picked + rng.normal(0, scale, 3)

    x, inside, outside = floats(4), np.array([1]), np.array([9])
    report = run_with_generators(f, (x, inside, 1.0), (x, outside, 1.0), (x, inside, -1.0), (x, inside, 2.0))
    assert [region.side_exits for region in report.regions] == [2]


@pytest.mark.parametrize("check", ["warn", "raise"])
def test_the_stream_when_a_draw_fails_late(check):
    def f(rng, cov):
        return rng.multivariate_normal(np.zeros(2), cov, 3, check)

    report = run_with_generators(f, (np.eye(2),), (np.array([[1.0, 2], [2, 1]]),), (np.eye(2),))
    assert [region.side_exits for region in report.regions] == [1]


def test_a_generator_that_is_made_inside_can_be_returned():
    def f(seed):
        rng = np.random.default_rng(seed)
        return rng.random(3), rng

    compiled = suture.compile(f, fullgraph=True)
    for seed in (1, 1, 2):
        (found, found_rng), (expected, expected_rng) = compiled(seed), f(seed)
        assert (found == expected).all() and found_rng.random() == expected_rng.random()


def test_no_generator_is_kept():
    class Bits(np.random.PCG64):
        pass

    compiled, bits = suture.compile(lambda rng: (rng.random(3), rng.random(3000)), fullgraph=True), Bits(0)
    compiled(np.random.Generator(bits))
    report, alive = suture.report(compiled), weakref.ref(bits)
    del bits
    gc.collect()
    assert alive() is None
    assert report.regions[0].library_calls == ["Generator.random"]
    with pytest.raises(RuntimeError, match="cannot be called by itself"):
        report.regions[0].graph()


def test_a_custom_backend_gets_only_calls_that_its_graph_can_make():
    def f(x, rng):
        try:
            return np.linalg.inv(x) + rng.random()
        except np.linalg.LinAlgError:
            return x

    compiled = suture.compile(f, backend=lambda graph, inputs: graph)
    for x in (np.eye(2), np.zeros((2, 2))):
        assert_same(compiled(x, np.random.default_rng(0)), f(x, np.random.default_rng(0)))
    report = suture.report(compiled)
    assert report.regions[0].library_calls == ["np.linalg.inv"]
    assert "custom backend" in report.breaks[0].reason


def test_the_ufuncs_of_another_library():
    special = pytest.importorskip("scipy.special")

    def f(x, y, order):
        special.expit(x, out=y)
        return special.erf(x * 2) + special.jv(order, x), special.gammaln(x[0]), special.sici(x)

    (region,) = compare_whole(f, (floats(5), floats(5), 1.5), (floats(5), floats(5), 2.5)).regions
    assert region.library_calls == ["expit", "jv", "gammaln", "sici"]
    with special.errstate(all="raise"):
        assert compare_whole(lambda x: special.ndtri(x / 2), (np.full(3, 9.0),)).regions[0].side_exits == 1


def test_a_ufunc_of_python_code_is_not_run_by_the_tracer():
    seen = []
    ufunc = np.frompyfunc(seen.append, 1, 1)
    compiled = suture.compile(lambda x: ufunc(x + 1))
    compiled(np.array([4]))
    assert seen == [5] and suture.report(compiled).breaks


def test_threads_keep_their_own_results():
    compiled = suture.compile(lambda x: np.unique(x) * 2, fullgraph=True)
    compiled(np.arange(20_000))
    filters, right = list(warnings.filters), []

    def work(count):
        right.append(all((compiled(np.arange(20_000) % count) == np.arange(count) * 2).all() for _ in range(10)))

    threads = [threading.Thread(target=work, args=(count,)) for count in (3, 50, 700)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 3 and warnings.filters == filters


def test_the_error_of_a_signal_handler_is_not_lost():
    def f(x, turns):
        try:
            for _ in range(turns):
                x[0] = np.median(x + 1) - 1
        except TimeoutError:
            return "stopped"

    def expire(*_):
        raise TimeoutError

    compiled = suture.compile(f, fullgraph=True, dynamic=True)
    compiled(floats(9), 100)
    before = signal.signal(signal.SIGVTALRM, expire)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        assert compiled(floats(9), 10**6) == "stopped"
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert [region.side_exits for region in suture.report(compiled).regions] == [1]
