"""`suture.shapes`, as a custom backend uses it."""

import math
import operator
import random
import sys

import numpy as np
import pytest

import suture
from suture.shapes import DataDependentError, NewGuardError, ShapeEnv, SymBool, SymFloat, SymInt, maximum, minimum


@pytest.fixture
def env():
    return ShapeEnv()


def test_operators_build_canonical_values_and_add_no_guard(env):
    n, k, rate = env.size("n", 6), env.integer("k", -1), env.floating("rate", 0.5)
    assert str((n + k) * (n - k) + k * k) == "n*n"
    assert str(np.int64(3) - n % 2 + True) == "2*(n // 2) - n + 4"
    assert str(maximum(minimum(8, n), k)) == "max(min(n, 8), k)"
    assert str(1 * (2 + rate) / n) == "((rate + 2.0) / float(n))"
    assert str(~((2 * n > 5) & (rate < 1))) == "not rate < 1.0 or n <= 2"
    assert [type(value) for value in (n // 2, n / 2, n < 2)] == [SymInt, SymFloat, SymBool]
    assert env.guards() == ["n >= 2"]


def test_conversions_guard_and_name_the_line(env):
    n, rate = env.size("n", 6), env.floating("rate", -0.0)
    assert n > 3
    assert (len(range(n // 2)), math.copysign(1, float(rate))) == (3, -1)
    here = f"  # {__file__}:{sys._getframe().f_lineno - 1}"
    assert env.guards(verbose=True)[-2:] == ["(n // 2) == 3" + here, "identical(rate, -0.0)" + here]
    assert env.accepts(n=7, rate=-0.0)
    assert env.failed_guard(n=7, rate=0.0) == "identical(rate, -0.0)"
    assert env.failed_guard(n=7.0, rate=0.0) == "type(n) is int"


def test_arrays_bind_their_symbols(env):
    x = env.array("x", np.ones((9, 8))[1:5, :6], ["duck", "static"])
    y = env.array("y", np.ones((3, 4)).T, "duck")
    assert str(x) == "Layout(shape=(x.shape[0], 6), strides=(x.stride[0], 1), offset=x.offset)"
    assert str(y.strides) == "(1, x.shape[0])"
    arguments = {"x": np.ones((5, 6)), "y": np.ones((2, 5)).T}
    assert env.accepts(**arguments)
    assert env.bind(**arguments) == {"x.shape[0]": 5, "x.stride[0]": 6, "x.offset": 0, "y.shape[1]": 2, "y.offset": 0}
    assert env.evaluate(y.shape[0] * y.shape[1], **arguments) == 10
    assert env.failed_guard(x=np.ones((5, 6)), y=np.ones((2, 4)).T) == "y.shape[0] == x.shape[0]"
    assert env.failed_guard(x=np.ones(5), y=np.ones(2)) == "x.ndim == 2"
    with pytest.raises(ValueError, match=r"no value is given for `y.ndim`"):
        env.accepts(x=np.ones((5, 6)))


def test_questions_about_data(env):
    n, count = env.size("n", 6), env.unbacked("count", min=0)
    with pytest.raises(DataDependentError, match="count == 1") as caught:
        bool(count == 1)
    assert isinstance(caught.value, suture.Error)
    assert "suture.check" in caught.value.hint
    assert env.decide(count == 1, fallback=True)
    assert not env.decide(count == 1, size_oblivious=True)
    assert env.expect(count <= n)
    assert env.prove(count < 10)
    assert (env.assertions(), env.guards()) == (["n >= count"], ["n >= 2", "n <= 9"])
    assert (env.is_backed(count), env.hint(count), env.bounds(count)[0]) == (False, 64, 0)
    with pytest.raises(DataDependentError):
        float(env.unbacked_float("total"))


def test_temporary_axioms(env):
    n, m = env.size("n", 8), env.size("m", 4)
    with env.assuming(n == 2 * m, m <= 4):
        assert (str(env.simplify(n // m)), env.bounds(n), str(env.replacements)) == ("2", (4, 8), "{'n': 2*m}")
        assert "m <= 4" in map(str, env.axioms())
    assert (env.decide_statically(n == 2 * m), env.axioms()) == (None, [])
    assert list(map(str, env.implications(n < m))) == ["n < m", "n <= m", "n != m"]


def test_suppressing_forbidding_and_freezing(env):
    n, count = env.size("n", 6), env.unbacked("count")
    with env.suppress_guards():
        assert n > 3
    with env.forbid_guards():
        assert n > 1
        with pytest.raises(NewGuardError, match="n >= 4"):
            bool(n > 3)
    assert n < 9
    env.freeze()
    env.freeze_assertions()
    assert n > 3
    assert env.expect(count > 0)
    assert (env.guards(), env.assertions(), env.ignored()) == (["n >= 2", "n <= 8"], [], ["n >= 4", "count >= 1"])


def test_pruning_comparing_and_importing(env):
    n, m = env.size("n", 6), env.size("m", 7)
    assert n > 3 and n > 4 and n < m
    assert env.guards(symbols=[n]) == ["n >= 5"]
    other = ShapeEnv()
    other.integer("k", 0)
    with pytest.raises(ValueError, match="another ShapeEnv"):
        other.symbols["k"] + n
    assert other.decide_statically(other.import_value(m - n) > 0)
    assert env.differences(other) == ["+ int k"]
    clash = ShapeEnv()
    clash.size("n", 9)
    with pytest.raises(ValueError, match="`n` is not the same"):
        clash.import_symbols(env)


ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.truediv]
COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]


def test_random_expressions_agree_with_python_and_parse_back(env):
    rng = random.Random(1)
    symbols = env.integer("a", 1), env.integer("b.c[0]", 1), env.floating("x", 1.0)
    for _ in range(400):
        values = rng.randint(-9, 9), rng.randint(-9, 9), rng.choice([0.1, -2.5, 3.0, 1e300, -0.0, math.inf, math.nan])
        pool = [*zip(symbols, values, strict=True)]
        for _ in range(4):
            (p, x), (q, y) = rng.choice(pool), rng.choice([*pool, (-3, -3), (0.5, 0.5)])
            apply = rng.choice(ARITHMETIC if y else ARITHMETIC[:3])
            pool.append((apply(p, q), apply(x, y)) if rng.random() < 0.9 else (abs(-p), abs(x)))
        truths = []
        for compare in rng.choices(COMPARISONS, k=3):
            (p, x), (q, y) = rng.choices(pool, k=2)
            truths.append((compare(p, q), compare(x, y)))
        (p, x), (q, y), (r, z) = truths
        for symbolic, expected in [*pool, (~(p & q) | r, not (x and y) or z), ((p | q) & ~r, (x or y) and not z)]:
            assert repr(env.evaluate(symbolic, **dict(zip(env.symbols, values, strict=True)))) == repr(expected)
            assert str(env.parse(str(symbolic))) == str(symbolic)


def grow(value, step):
    for _ in range(10_000):
        value = step(value)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda env, n: n + 10**30, OverflowError, "64 bits"),
        (lambda env, n: n * 2**62 * 4, OverflowError, "64 bits"),
        (lambda env, n: int(n * 2**62), OverflowError, "64 bits"),
        (lambda env, n: n // 0, ZeroDivisionError, "by zero"),
        (lambda env, n: n % (n - n), ZeroDivisionError, "by zero"),
        (lambda env, n: n / 0.0, ZeroDivisionError, "by zero"),
        (lambda env, n: env.hint(7 // (n - 6)), OverflowError, "divides by zero"),
        (lambda env, n: grow(n, lambda x: (x + 1) % (n + 1)), OverflowError, "too long"),
        (lambda env, n: grow(n, lambda x: x * 1.5), OverflowError, "too long"),
        (lambda env, n: env.parse("(" * 100_000), ValueError, "nested too deeply"),
        (lambda env, n: env.parse("not " * 100_000), ValueError, "nested too deeply"),
        (lambda env, n: env.parse("n" + "*n" * 100_000), OverflowError, "too long"),
        (lambda env, n: env.parse("9" * 30), OverflowError, "64 bits"),
        (lambda env, n: env.parse("n // 0"), OverflowError, "by zero"),
        (lambda env, n: env.parse("n +"), ValueError, "expected a value"),
        (lambda env, n: env.parse("n n"), ValueError, "unexpected text"),
        (lambda env, n: env.parse("m"), ValueError, "`m` is not a symbol"),
        (lambda env, n: env.parse("n and n"), TypeError, "not defined for"),
        (lambda env, n: env.parse("sin(n)"), TypeError, "`sin` is not defined"),
        (lambda env, n: n + "1", TypeError, "unsupported operand"),
        (lambda env, n: (n > 1) & n, TypeError, "not defined for"),
        (lambda env, n: env.decide(n), TypeError, "expected a SymBool"),
        (lambda env, n: env.bounds(n / 2), TypeError, "expected a SymInt"),
        (lambda env, n: env.assume(n < 0), ValueError, "known to be false"),
        (lambda env, n: env.assume((n < 4) | (n > 5)), ValueError, "can be assumed"),
        (lambda env, n: ShapeEnv().hint(n), ValueError, "another ShapeEnv"),
        (lambda env, n: env.size("n", 3), ValueError, "already in use"),
        (lambda env, n: env.size("a b", 3), ValueError, "not a name"),
        (lambda env, n: env.size("m", -3), ValueError, "not from 0"),
        (lambda env, n: env.size("m", 3, policy="other"), ValueError, "policy must be one of"),
        (lambda env, n: env.integer("m", 2**61), ValueError, "not from"),
        (lambda env, n: env.unbacked("m", min=3, max=2), ValueError, "must not exceed"),
        (lambda env, n: env.array("x", np.ones(3), ["duck"] * 2), ValueError, "each of its 1 axes"),
        (lambda env, n: env.accepts(n="6"), TypeError, "must be an ndarray"),
    ],
)
def test_misuse_is_an_exception(env, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(env, env.size("n", 6))
    assert list(env.symbols) == ["n"]
