"""Random draws in loops run without Python, and give the plain function's stream to the bit."""

import _thread
import copy
import random
import signal
import threading
import time
import warnings

import numpy as np
import pytest

import suture
from tests.numpy.samples import table
from tests.support.compiling import compile_always, ops, side_exits
from tests.support.outcomes import observe
from tests.support.sameness import assert_same
from tests.support.signals import alarm

TURNS = 3000

# `x` grows from 0.001 to 3, `p` from 0 to nearly 1, and `i` counts the turns.
OF_BOTH = """
    g.random() + g.uniform() + g.uniform(-x, i) + g.uniform(high=x)
    g.standard_normal() + g.normal() + g.normal(i, x) + g.normal(scale=np.float32(2)) + g.lognormal(p, x)
    g.standard_exponential() + g.exponential(x) + g.pareto(x + 1) + g.weibull(x + 0.1) + g.rayleigh(x)
    g.standard_gamma(x) + g.gamma(1, x) + g.gamma(x, 2) + g.chisquare(x)
    g.beta(x, 0.5) + g.beta(0.001, 0.002)
    g.standard_cauchy() + g.standard_t(x + 1) + g.laplace(1, x) + g.logistic(x) + g.gumbel() + g.triangular(-1, p, 2)
    g.poisson() + g.poisson(i / 50) + g.geometric(x / 3.5) + g.binomial(i, p) + g.binomial(20, p) + g.binomial(i, 1)
    g.choice(i + 1) + g.choice(items) + g.choice([3, 5]) + g.choice(4, p=weights) + g.choice(items[::-1], p=weights)
    g.normal(size=3)[i % 3] + g.random((2, 2))[1, 0] + g.poisson(x, i % 4 + 2)[-1] + g.choice(items, 2, p=weights)[1]
    g.permutation(i % 9 + 1)[0] + g.permutation(items[::2])[0] + (g.shuffle(items[1:]) or items[1])
"""
OF_GENERATOR = "g.integers(i + 1) + g.integers(-5, 5) + g.integers(2**40) + g.integers(-2**63, 2**63 - 1) // 2**20"
OF_RANDOM_STATE = """
    g.randint(i + 1) + g.randint(-5, 5) + g.randint(2**40) + g.randint(0, 9, 3)[2]
    g.randint(2**32 - 1) + g.randint(2**32) + g.randint(2**32 + 1) + g.randint(-2**63, 2**63 - 1) // 2**20
    g.rand() + g.randn() + g.random_sample() + g.randn(3)[2] + g.rand(2, 3)[1, 1]
"""
OF_PYTHON = """
    g.random() + g.uniform(-x, i) + g.expovariate(x) + g.triangular(0, 4, x)
    g.randint(1, 6) + g.randrange(i + 1) + g.randrange(-i, 50, 3) + g.randrange(2**50)
    g.randrange(2**32 - 1) + g.randrange(2**32) + g.randrange(1)
    g.getrandbits(1) + g.getrandbits(32) + g.getrandbits(i % 64) // 4
    g.gauss(i, x)
    g.normalvariate(i, x) + g.lognormvariate(0, p)
    g.choice(items) + (g.shuffle(items) or 0)
    g.betavariate(x, 2) + g.gammavariate(x, 2) + g.paretovariate(x + 1) + g.weibullvariate(1, x + 1)
"""


def loop_of(draw):
    source = f"""
def f(g, turns, items, weights):
    out = np.empty(turns)
    for i in range(turns):
        x, p = 3 * (i + 1) / turns, i / turns
        out[i] = {draw}
    return out
"""
    namespace = {"np": np}
    exec(source, namespace)
    return namespace["f"]


def state_of(generator):
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def assert_same_stream(f, make, *calls, **settings):
    """The calls share a generator, whose state after each is compared too. This gives the compiled function."""

    def outcomes(function):
        generator = make()
        return [
            (observe(lambda *args: function(generator, *args), copy.deepcopy(args)), state_of(generator))
            for args in calls
        ]

    compiled = compile_always(f, **settings)
    assert_same(outcomes(compiled), outcomes(f))
    return compiled


def assert_native_stream(draw, make, turns=TURNS, **settings):
    arguments = (turns, np.array([2.0, 3, 5, 7]), np.array([0.5, 0, 0.125, 0.375]))
    report = suture.report(assert_same_stream(loop_of(draw), make, arguments, arguments, fullgraph=True, **settings))
    [region] = report.regions
    assert "loop" in ops(report) and (region.library_calls, region.runs, region.side_exits) == ([], 2, 0)


@pytest.mark.parametrize("draw", [*table(OF_BOTH), OF_GENERATOR])
def test_a_generator(draw):
    assert_native_stream(draw, lambda: np.random.default_rng(1))


@pytest.mark.parametrize("draw", table(OF_BOTH + OF_RANDOM_STATE))
def test_a_random_state(draw):
    assert_native_stream(draw, lambda: np.random.RandomState(1))


@pytest.mark.parametrize("draw", table(OF_PYTHON))
def test_pythons_generator(draw):
    assert_native_stream(draw, lambda: random.Random(1))


@pytest.mark.parametrize("bits", ["MT19937", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("cls", [np.random.Generator, np.random.RandomState])
def test_each_bit_generator(cls, bits):
    draw = "g.random() + g.normal() + g.choice(i + 1) + g.choice(2**32) + g.choice(2**32 + 1)"
    assert_native_stream(draw, lambda: cls(getattr(np.random, bits)(2)))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_the_reference_backend(make):
    assert_native_stream("g.random() + g.uniform(0, x)", lambda: make(3), turns=200, backend="reference")


def test_the_modules_functions_and_seeding():
    def f(seed, turns):
        total = 0.0
        for i in range(turns):
            if i % 100 == 0:
                np.random.seed(seed + i)
                random.seed(seed + i)
            total += np.random.randn() + np.random.randint(6) + random.random() + random.randint(1, 6)
        return total

    def outcome(function):
        return function(5, 333), np.random.get_state(legacy=False), random.getstate()

    compiled = compile_always(f, fullgraph=True)
    assert_same(outcome(compiled), outcome(f))
    [region] = suture.report(compiled).regions
    assert set(region.library_calls) == {"np.random.seed", "random.seed"} and region.side_exits == 0


def test_pythons_generator_can_be_made_inside():
    def f(seed):
        generator, total = random.Random(seed), 0.0
        for _ in range(301):
            total += generator.gauss(0, 1)
        return total, generator

    compiled = compile_always(f, fullgraph=True)
    for seed in (1, 1, 2):
        (found, ours), (expected, pythons) = compiled(seed), f(seed)
        assert found == expected and ours.getstate() == pythons.getstate()


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize(("scale", "exits"), [(np.nan, 0), (np.inf, 0), (-1.0, 1), (-0.0, 1)])
def test_odd_parameters_are_left_to_numpy(make, scale, exits):
    def f(g, scales, out):
        for i in range(len(scales)):
            out[i] = g.random() + g.normal(0, scales[i])

    scales = np.ones(200)
    scales[150] = scale
    assert side_exits(assert_same_stream(f, lambda: make(4), (scales, np.zeros(200)), fullgraph=True)) == exits


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (np.random.default_rng, "g.integers(150 - i)"),
        (np.random.RandomState, "g.choice(150 - i)"),
        (np.random.default_rng, "g.choice(4, p=weights * (1 + i // 150))"),
        (np.random.default_rng, "g.choice(items[: 4 - i // 150], p=weights)"),
        (np.random.RandomState, "g.binomial(5, i / 150)"),
        (random.Random, "g.randrange(150 - i)"),
        (random.Random, "g.getrandbits(150 - i) % 7"),
        (random.Random, "g.getrandbits(64) % 7 + g.randrange(10**30) % 7"),
    ],
)
def test_a_turn_that_cannot_go_on_draws_only_once(make, draw):
    assert_same_stream(loop_of(f"g.random() + {draw}"), lambda: make(5), (200, np.ones(4), np.full(4, 0.25)))


@pytest.mark.parametrize("make", [np.random.default_rng, random.Random])
def test_a_floating_point_warning_draws_only_once(make):
    def f(g, x):
        total = 0.0
        for i in range(len(x)):
            total += g.random() / x[i]
        return total

    compiled, ours, plain = compile_always(f, fullgraph=True), make(6), make(6)
    with warnings.catch_warnings(record=True, action="default") as caught:
        assert compiled(ours, np.arange(200.0)) == np.inf
    f(plain, np.ones(200))
    assert len(caught) == 1 and ours.random() == plain.random()


@pytest.mark.parametrize("make", [np.random.default_rng, random.Random])
def test_draws_alone_stay_native_when_warnings_are_errors(make):
    def f(g):
        total = 0.0
        for _ in range(300):
            total += g.uniform(1, 2)
        return total

    compiled = compile_always(f, fullgraph=True)
    with warnings.catch_warnings(action="error"):
        assert compiled(make(6)) == f(make(6))
    assert side_exits(compiled) == 0


def test_a_subclass_keeps_its_own_bits():
    class Halved(random.Random):
        def getrandbits(self, k):
            return super().getrandbits(k) // 2

    for make in (Halved, type("Plain", (random.Random,), {})):
        assert_same_stream(loop_of("g.randrange(100) + g.random()"), lambda make=make: make(7), (200, None, None))


def test_a_generator_that_was_never_initialised():
    compiled = compile_always(loop_of("g.random()"))
    compiled(np.random.default_rng(0), 200, None, None)
    with pytest.raises((TypeError, AttributeError)):
        compiled(np.random.Generator.__new__(np.random.Generator), 200, None, None)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_threads_that_share_a_generator_lose_no_draw(make):
    count, shared, plain = 400_000, make(8), make(8)
    compiled = compile_always(loop_of("g.random()"), fullgraph=True)
    compiled(make(0), count, None, None)
    drawn = []

    def draw_as_library():
        for _ in range(40):  # NumPy fills an array without the GIL.
            size = count // 40
            drawn.append([shared.random() for _ in range(size)] if make is random.Random else shared.random(size))

    targets = [draw_as_library, *[lambda: drawn.append(compiled(shared, count, None, None))] * 2]
    threads = [threading.Thread(target=target) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (np.sort(np.concatenate(drawn)) == np.sort([plain.random() for _ in range(3 * count)])).all()


def test_an_interrupt_frees_the_generator():
    def f(g):
        while g.random() < 2:
            pass

    generator, compiled = np.random.default_rng(9), compile_always(f, fullgraph=True)

    def interrupt_after_a_draw():
        while not any(region.runs for region in suture.report(compiled).regions):
            time.sleep(0.01)
        generator.random()
        _thread.interrupt_main(signal.SIGALRM)

    thread = threading.Thread(target=interrupt_after_a_draw)
    # A process that runs in the background ignores SIGINT, so another signal gets its handler.
    with alarm(signal.default_int_handler, 0, timer=signal.ITIMER_REAL), pytest.raises(KeyboardInterrupt):
        thread.start()
        compiled(generator)
    thread.join()
    other = threading.Thread(target=generator.random, daemon=True)
    other.start()
    other.join(10)
    assert not other.is_alive()
