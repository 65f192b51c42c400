"""A loop over NumPy's integers runs on vectors, and still warns of each overflow."""

import inspect
import re

import numpy as np
import pytest

from tests.numpy.float_warnings import assert_warns_in_any_order
from tests.support.compare import assert_like_plain
from tests.support.compiling import compile_always, side_exits
from tests.support.processes import run_python


def total(a, b):
    s = b[0]
    for i in range(len(a)):
        s += a[i]
    return s


def conditional(a, b):
    s = b[0]
    for i in range(len(a)):
        if a[i] != 3:
            s -= a[i]
    return s


def dot(a, b):
    s = b[0]
    for i in range(len(a)):
        s += a[i] * b[i]
    return s


def in_place(a, b):
    for i in range(len(a)):
        a[i] += b[i]


def products(a, b):
    for i in range(len(a)):
        b[i] = a[i] * a[i]


def rows(a, b):
    a = a.reshape(-1, 100)
    for i in range(len(a)):
        s = b[0]
        for j in range(100):
            s += a[i, j]
        b[i + 1] = s


def accumulate(a, b):
    for i in range(len(a)):
        b[i] += a[i] * a[i]


def scale(a, b):
    for i in range(len(a)):
        a[i] *= a[i]


def prefixes(a, b):
    s = b[0]
    for i in range(len(a)):
        s += a[i]
        a[i] = s


VECTORISED = [total, conditional, dot, in_place, products, rows, accumulate]


def cases(dtype):
    """Small numbers come first. Then a total only comes near the limit, passes it for a moment, and stays past it."""
    most = np.iinfo(dtype).max
    for start, values in [(0, []), (0, [most - 1000, 1000 - most]), (0, [most, 9, -9, -most]), (most - 300, []),
                          (0, [-most, -most]), (0, [most // 3] * 4), (0, [int(most**0.5) + 9])]:  # fmt: skip
        a, b = np.ones((2, 400), dtype)
        a[205 : 205 + len(values)] = values
        b[0] = start
        yield a, b


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.int16])
@pytest.mark.parametrize("fn", [*VECTORISED, scale, prefixes])
def test_a_loop_warns_as_numpy_does(fn, dtype):
    compiled = compile_always(fn, fullgraph=True)
    warned = []
    for args in cases(dtype):
        warned.append(bool(assert_warns_in_any_order(compiled, fn, args).warnings))
        with np.errstate(over="ignore"):
            assert_like_plain(compiled, fn, args)
    assert any(warned)
    assert not all(warned)
    assert side_exits(compiled) == 0


def test_the_code_that_watches_these_loops_has_vectors():
    """A report lists the code without its watches, so this reads the log."""
    functions = "".join(inspect.getsource(fn) for fn in VECTORISED)
    calls = "".join(f"suture.compile({fn.__name__})(*np.ones((2, 40_000), np.int32))\n" for fn in VECTORISED)
    log = run_python(functions + calls + "suture.compile(total)(*np.ones((2, 40_000), int))", SUTURE_LOG="llvm").stderr
    drivers = log.split(" @driver(")[1:]
    assert len(drivers) == len(VECTORISED) + 1
    assert all(re.search(r"= or <\d+ x i", driver) for driver in drivers)
