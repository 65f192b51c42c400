"""`np.delete`, `np.insert`, `np.apply_along_axis` and `np.vectorize` are no break, and nor is a changing reshape."""

import math

import numpy as np
import pytest

from tests.support.compare import assert_like_plain, assert_native, compare, compare_whole
from tests.support.compiling import compile_always

X = np.random.default_rng(0).random((12, 5))
LAYOUTS = [(X,), (np.asfortranarray(X),), (X[::2, ::-1],)]
PLACES = ["1", "-1", "np.int64(2)", "[3]", "[0, 2, 2, -1]", "[]", "slice(1, 3)", "slice(3, 1)", "slice(None, None, -2)"]


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("call", ["delete(x, {}, {})", "insert(x, {}, 7, {})"])
@pytest.mark.parametrize("place", [*PLACES, "x[0].argmax()", "x[0].argsort()[:2]"])
def test_an_edit(place, call, axis):
    report = compare_whole(eval(f"lambda x: np.{call.format(place, axis)}"), *LAYOUTS)
    assert not any(region.side_exits for region in report.regions)


@pytest.mark.parametrize(
    "call",
    [
        *("delete(x, x[:, 0] > 0.5, 0)", "insert(x, 1, x[:, 0], 1)", "insert(x, [1], x[:, :2], 1)"),
        *("insert(x, len(x), x[:2], 0)", "insert(x, [4, 0], x[:2], 0)", "insert(np.arange(4), 2, x[0] * 9)"),
    ],
)
def test_an_edit_with_arrays(call):
    compare_whole(eval(f"lambda x: np.{call}"), *LAYOUTS)


@pytest.mark.parametrize(
    "call",
    [
        *("delete(x, 5, 1)", "delete(x, [0, 99], 0)", "delete(x, 1.0)", "delete(x, [True], 0)", "delete(x, True)"),
        *("delete(x, x[0].argmax() + 70)", "insert(x, -6, 0, 1)", "insert(x, [0, 6], 0, 1)", "insert(x, 0, [1, 2], 1)"),
        *("apply_along_axis(len, 2, x)", "apply_along_axis(len, 0, x[:, :0])", "apply_along_axis(str, 1, x)"),
        *("apply_along_axis(lambda r: r[r > 0.5], 1, x)", "vectorize(str)(x)", "vectorize(abs)(x[:0])"),
        *("vectorize(max)(x, x[:, 0])", "vectorize(lambda v: 1 / int(v * 9))(x)", "vectorize(abs, cache=True)(x)"),
    ],
)
def test_other_calls_do_what_numpy_does(call):
    compare(eval(f"lambda x: np.{call}"), *LAYOUTS)


@pytest.mark.parametrize("shape", [(60,), (12, 5), (3, 4, 5)])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("function", [lambda r, k: r.max() - k, lambda r, k: r[:2] * k, lambda r, k: r[:2, None] > r])
def test_apply_along_axis(function, axis, shape):
    assert_native(lambda x: np.apply_along_axis(function, axis, x, k=2), X.reshape(shape))


def piecewise(v, limit):
    return 0 if v < limit else v * 9


GAIN = 2.5


def smooth(v):
    t = min(max(v * GAIN, 0), 1)
    low, high = t**2 / 3, math.sqrt(abs(v))
    return low if 0.2 < v < 0.7 else high


STEP = np.vectorize(piecewise, otypes=[float])
PAIR = np.vectorize(lambda v: (v * 2, v > 0.5))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: STEP(x, 0.5) + 1,
        lambda x: STEP(x, x[0]),
        lambda x: STEP(x[0, 0], 0.5),
        lambda x: PAIR(x.ravel()),
        lambda x: np.vectorize(smooth, otypes=[float])(x),
        lambda x: np.vectorize(piecewise, otypes=[int])(x, x[:, :1].copy()),
        lambda x: np.vectorize(lambda v: v * v)(x.astype(np.float32)),
    ],
)
def test_vectorize(function):
    assert_native(function, X)


def squaring(v):
    v = v * v
    return v * v > 1


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e308, 1e100, 1e30, 1e-320])
@pytest.mark.parametrize("otypes", [None, [np.float32]])
@pytest.mark.parametrize("source", [lambda v: piecewise(v, 0.5), lambda v: v - v, lambda v: 1 / v, squaring, smooth])
def test_vectorize_warns_as_numpy_does(source, otypes, value):
    mapped = np.vectorize(source, otypes=otypes)
    for function in (lambda x: mapped(x), lambda x: np.vectorize(source, otypes=otypes)(x)):
        compiled = compile_always(function)
        for x in (X[0], np.append(X[0, 1:], value)):
            assert_like_plain(compiled, function, (x,), warnings="always")


def test_vectorize_minds_a_global_that_has_grown(monkeypatch):
    function = lambda x: np.vectorize(smooth, otypes=[float])(x)
    compiled = compile_always(function)
    compiled(X * 9)
    monkeypatch.setitem(globals(), "GAIN", 1e308)
    assert assert_like_plain(compiled, function, (X * 9,), warnings="always").warnings


def test_vectorize_traps_underflow():
    function = lambda x: np.vectorize(squaring, otypes=[bool])(x)
    with np.errstate(under="raise"):
        assert assert_like_plain(compile_always(function), function, (X * 1e-200,)).error


def test_vectorize_calls_its_function_as_often_as_numpy_does():
    def function(x):
        seen = []
        return np.vectorize(lambda v: seen.append(type(v)) or v)(x), seen

    compare(function, (X[0],), (X.T,))


def test_a_reshape_is_a_view_only_in_the_turns_in_which_numpys_is():
    def shuffle(y):
        for stage in range(10):
            merged = y.reshape(2**stage, 2, 2 ** (9 - stage)).transpose(1, 0, 2).reshape(y.size)
            merged[1] += 1
            y[:] = merged * 0.5 + y
        return y

    assert_native(shuffle, np.arange(1024.0))
