"""A function that Numba compiles is no break, and gives what Numba gives, also where Python would not."""

import ast
import cmath
import collections
import linecache
import math
import subprocess
import sys
import types
import typing

import numpy as np
import pytest

import suture
from tests.support.compare import assert_like_plain, assert_native, compare, compare_whole
from tests.support.compiling import compile_always
from tests.support.tolerances import ROUNDING

numba = pytest.importorskip("numba")

X = np.random.default_rng(0).random(40)
SCALE = 3
TABLE = np.arange(4.0)


def library_calls(report):
    return [call for region in report.regions for call in region.library_calls]


def clamped(x, low=0.25, high=0.75):
    if x < low:
        return 0
    return high if x > high else x


def widening(x):
    return x * 2.0 + x * x


def wrapping(n):
    for _ in range(12):
        n = n * 6364136223846793005 + 1442695040888963407
        n ^= n >> 7
    return n, -n, n << 40, abs(n), n**3


def narrow_sum(a):
    return a + a, a - a * a, -a, a >> 1, a / 3, a // 3, a % 3


def unsigned_hash(n):
    state = np.uint64(0xCBF29CE484222325)
    for k in range(10):
        state = (state ^ numba.uint64(n + k)) * np.uint64(0x100000001B3)
    return state


def lenient_math(x):
    return math.sqrt(x - 0.5), math.log(x - x), math.exp(x * 2000), math.floor(x * 9), round(x * 9), x**2, x**-2


def casts(x):
    return int(x * 100), float(x), numba.int8(int(x * 1000)), np.float32(x) / 3, bool(x), 0.2 < x <= 0.6


def extremes(x):
    return min(x, 0.5), max(x, 1, 0.25), max(3, int(x * 9))


def dividing(x):
    return divmod(int(x * 50) - 20, 7), divmod(x, -0.3), pow(x, 3), np.power(x, 1.5), cmath.exp(1j * x)


def unified(x):
    best = 1
    if x > 0.5:
        best = x
    return best * x


SCALARS = [
    (clamped, X),
    (clamped, X.astype(np.float32)),
    (widening, X.astype(np.float32)),
    (wrapping, np.arange(20)),
    (narrow_sum, np.arange(-120, 120, 9, np.int8)),
    (narrow_sum, np.arange(100, 250, 9, np.uint8)),
    (unsigned_hash, np.arange(20)),
    (lenient_math, X),
    (casts, X),
    (dividing, X),
    (extremes, X),
    (unified, X.astype(np.float32)),
]


@pytest.mark.parametrize(("source", "values"), SCALARS, ids=[f"{f.__name__}-{x.dtype}" for f, x in SCALARS])
def test_a_helper_on_numbers_is_inlined(source, values):
    helper = numba.njit(source)

    def last(x):
        result = helper(x[0])
        for i in range(len(x)):
            result = helper(x[i])
        return result

    report = compare_whole(last, (values,), (values[::-1].copy(),), (np.roll(values, 5),))
    assert library_calls(report) == [] and [region.side_exits for region in report.regions] == [0]
    compare_whole(lambda x: helper(x), (values[1],), (values[2].item(),))


def total(x):
    result = 0
    for v in x:
        result += v * SCALE
    return result


def swapping(x):
    for i in numba.prange(len(x) // 2):
        x[i], x[-1 - i] = x[-1 - i] * 100, x[i]
        x[i] += 200


def searching(x):
    low, high = 0, len(x)
    while high - low > 1:
        middle = (low + high) // 2
        if x[middle] > 0.5:
            high = middle
        else:
            low = middle
    return low


def building(x):
    out = np.zeros((2, x.size), dtype=numba.float32)
    out[0] = x * 2.0
    out[1, :] += np.sqrt(x)
    return out, np.array([x[0], 1]), x.sum(), np.mean(x), x.max(), np.clip(x, 1, 2), np.diff(x)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("source", [total, swapping, searching, building])
def test_a_helper_on_arrays_is_inlined(source, dtype):
    helper = numba.njit(source)
    assert_native(lambda x: helper(x), (np.rint(X * 12) / 4).astype(dtype), tolerance=ROUNDING)


def test_the_result_has_its_inferred_type_when_a_loop_never_turns():
    helper = numba.njit(total)
    compare_whole(lambda x: helper(x), (X[:0],))


def test_defaults_and_keywords():
    helper = numba.njit(clamped)
    assert_native(lambda x: (helper(x[0], high=0.3), helper(x[1], 0.0), helper(x=x[2])), X)


def test_an_explicit_signature_converts_the_arguments_and_the_result():
    helper = numba.njit("float32(int32, float64)")(widened_product)
    assert_native(lambda x: helper(x[0] * 100, 3), X)


def widened_product(a, b):
    return a * b / 7


def test_globals_stay_frozen_until_numba_recompiles(monkeypatch):
    helper = numba.njit(total)
    plain = lambda x: helper(x)
    compiled = compile_always(plain, fullgraph=True)
    before = helper(X)
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert compiled(X) == pytest.approx(before)
    helper.recompile()
    assert compiled(X) == pytest.approx(before * 5 / 3)


config = types.ModuleType("config")
config.FLOOR = 0.5


def floored(x):
    if x[0] < 0:
        raise ValueError("negative")
    return max(inner(x[1]) / x[2], config.FLOOR) + (x * config.FLOOR)[3] * SCALE


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize(
    ("owner", "name", "value", "called"),
    [
        (vars(config), "FLOOR", 0.5, set()),
        (vars(config), "FLOOR", 0.5000000000000001, {"floored"}),
        (vars(config), "FLOOR", "none", {"floored"}),
        (globals(), "SCALE", 4, {"floored"}),
    ],
    ids=["same", "changed", "mistyped", "other global"],
)
def test_a_modules_constant_is_inlined_if_it_is_still_as_frozen(
    owner, name, value, called, is_cached, monkeypatch, tmp_path
):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for _ in range(1 + is_cached):
        helper = numba.njit(cache=is_cached, fastmath=True)(floored)
        helper(X)
    assert bool(helper.stats.cache_hits) == is_cached
    monkeypatch.setitem(owner, name, value)
    if is_cached and value == "none":  # Its types can no longer be inferred.
        assert compare(lambda x: helper(x), (X,)).breaks
    else:
        assert_compiled(lambda x: helper(x), (X,), called=called)


def test_a_modules_constant_stays_frozen_until_numba_recompiles(monkeypatch):
    helper = numba.njit(floored)
    compiled = compile_always(lambda x: helper(x), fullgraph=True)
    before = compiled(X)
    monkeypatch.setattr(config, "FLOOR", 50.0)
    assert compiled(X) == before == pytest.approx(helper(X))
    helper.recompile()
    assert compiled(X) == pytest.approx(helper(X)) and helper(X) > 50
    assert library_calls(suture.report(compiled)) == []


def ratio(a, b):
    return a / b, a // b


@pytest.mark.parametrize("error_model", ["python", "numpy"])
@pytest.mark.parametrize("dtype", [float, int])
def test_division_by_zero_follows_the_error_model(error_model, dtype):
    helper = numba.njit(error_model=error_model)(ratio)

    def fill(x, out):
        for i in range(len(x)):
            out[i] = sum(helper(x[0], x[i]))

    compare_whole(fill, (np.arange(20, -5, -1, dtype), np.zeros(25)))


def test_a_nan_in_min_and_max():
    helper = numba.njit(extremes_of_two)
    compare_whole(lambda x: helper(x[0], x[1]), *[(np.array(pair),) for pair in [(1, np.nan), (np.nan, 1), (1.0, 2)]])


def extremes_of_two(a, b):
    return min(a, b), max(a, b)


@numba.extending.register_jitable
def doubled(x):
    return x + x


inner = numba.njit(widening)


def nesting(x):
    result = 0.0
    for k in numba.literal_unroll((1, 2)):
        result += inner(doubled(x)) * k
    return result


def test_helpers_of_helpers_are_inlined():
    helper = numba.njit(nesting)
    assert_native(lambda x: helper(x[0]), np.array([200], np.uint8))


def test_numbas_own_names_in_a_plain_function():
    def function(x):
        result = numba.float32(0)
        for i in numba.prange(len(x)):
            result += doubled(x[i]) + numba.int64(x[i] * 9)
        return [result * k for k in numba.literal_unroll((1, 2.5))]

    assert_native(function, X)


def drawing(n):
    return np.random.random() + n


def seeding(seed):
    np.random.seed(seed)


def test_a_helper_that_draws_is_called_and_uses_numbas_stream():
    draw, seed = numba.njit(drawing), numba.njit(seeding)

    def function(out):
        seed(3)
        for i in range(len(out)):
            out[i] = draw(i)
        return draw(0)

    report = compare_whole(function, (np.zeros(20),))
    assert set(library_calls(report)) == {"drawing", "seeding"} and len(report.regions) == 1


def listing(x):
    kept = [v for v in x if v > 0.5]
    return np.array(kept), np.ones((len(kept), 3)), len(kept)


def looking_up(x, out):
    out[0] = TABLE[1] + x[0]
    if x[0] < 0:
        raise ValueError("negative")
    return int(x[1] * 9)


def test_a_called_helper_may_write_to_its_arguments_and_raise():
    helper = numba.njit(looking_up)
    report = compare_whole(lambda x, out: helper(x * 2, out[1:]) + out, (X, np.zeros(3)), (-X, np.zeros(3)))
    assert library_calls(report) == ["looking_up"]


def test_a_called_helper_may_return_arrays_of_any_size():
    helper = numba.njit(listing)
    report = compare_whole(lambda x: [part * 2 for part in helper(x)], (X,), (X * 0,), (X * 0.6,))
    assert [region.side_exits for region in report.regions] == [0]


nested_draw = numba.njit(drawing)


def drawing_and_raising(x):
    if np.random.random() < x[0] + 1:
        raise ValueError("always")
    return 1


def drawing_and_dividing(x):
    return np.random.random() / (x[0] - x[0])


def drawing_an_array_and_raising(x):
    if np.random.random() < x[0] + 1:
        raise ValueError("always")
    return x * 2


def drawing_a_view(x):
    return x[int(nested_draw(TABLE[1])) :]


def writing_a_draw_and_raising(x):
    x[0] += np.random.random()
    if x[0] > 0:
        raise ValueError("always")


def printing_a_view(x):
    print(len(x))
    return x[1:]


def counting_and_raising(x):
    x[0] += TABLE[1]
    if x[0] > 0:
        raise ValueError("always")


def returning_two_views(x):
    y = x * TABLE[1]
    return y, y[1:]


called_printer = numba.njit(printing_a_view)


def inlined_around_a_print(x):
    x[0] += 1
    return called_printer(x)


@pytest.mark.parametrize(
    "source",
    [
        *(drawing_and_raising, drawing_and_dividing, drawing_an_array_and_raising, drawing_a_view, printing_a_view),
        *(writing_a_draw_and_raising, counting_and_raising, inlined_around_a_print),
    ],
)
def test_the_effects_of_a_called_helper_happen_once(source):
    helper, seed = numba.njit(source), numba.njit(seeding)

    def function(x, seen):
        x[1] += 1
        seen.append(1)
        return helper(x)

    def then_drawing(call, *arguments):
        seed(0)
        try:
            return call(*arguments), nested_draw(0)
        except (ValueError, ZeroDivisionError) as error:
            return repr(error), nested_draw(0)

    assert_like_plain(compile_always(function), function, (X, []), through=then_drawing)


def test_the_results_of_a_called_helper_may_share_memory():
    helper = numba.njit(returning_two_views)

    def function(x):
        whole, part = helper(x)
        part += 1
        return whole

    compare(function, (X,))


def test_a_helper_that_draws_a_new_array_from_numbers_is_called():
    draw, seed = numba.njit(eval("lambda n: np.random.random(n)")), numba.njit(seeding)
    compare_whole(lambda x: (seed(1), draw(len(x)) + x), (X,))


def adding(a, b):
    a += b


def adding_to_a_slice(a, b):
    a[:] += b


@pytest.mark.parametrize("source", [adding, adding_to_a_slice])
@pytest.mark.parametrize(
    "operands", ["x[1:], x[:-1]", "x[:-1], x[1:]", "x, x.T", "x, x[0]", "x[0], x[0, ::-1]", "x[:, 2], x[1]", "x, x"]
)
def test_an_update_reads_what_it_has_written(source, operands):
    helper, x = numba.njit(source), X[:36].reshape(6, 6)
    compare(eval(f"lambda x: helper({operands})", {"helper": helper}), (x,))
    function, split = lambda a, b: helper(a, b), eval(f"lambda call, x: call({operands})")
    assert_like_plain(compile_always(function), function, (x,), through=split)


def accumulating(x):
    for i in range(1, len(x)):
        x[i] += x[i - 1]
        x[:, i] -= x[:, 0]


def test_an_update_from_other_elements_of_the_array_is_inlined():
    helper = numba.njit(accumulating)
    assert_native(lambda x: helper(x), X[:36].reshape(6, 6))


def test_a_helper_without_source_is_called():
    helper = numba.njit(eval("lambda x: x * 2"))
    assert len(library_calls(compare_whole(lambda x: helper(x[0]), (X,)))) == 1


def test_lambdas_on_one_line_are_each_inlined():
    first, second, third = numba.njit(lambda v: v + 1), numba.njit(lambda v: v if v > 2 else 3), numba.njit(lambda v: 7)
    assert_native(lambda x: (first(x[0]), second(x[0]), third(x[0])), X)


CELL = """
import numba
import numpy as np

@numba.njit
def helper(x):
    return np.sqrt(x) + 1
"""


@pytest.mark.parametrize(("shown", "called"), [(CELL, set()), (CELL.replace("+ 1", "+ 2"), {"helper"})])
def test_a_helper_from_a_notebook_is_inlined_unless_its_source_has_changed(shown, called, monkeypatch):
    name, namespace = "<cell 1>", {"__name__": __name__}
    monkeypatch.setitem(linecache.cache, name, (len(shown), None, shown.splitlines(keepends=True), name))
    for statement in ast.parse(CELL).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    helper = namespace["helper"]
    assert_compiled(lambda x: helper(x[0]), (X,), called=called)


def test_a_helper_from_numbas_cache_is_inlined(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    numba.njit(cache=True)(searching)(X)
    helper = numba.njit(cache=True, fastmath=True)(searching)
    assert_native(lambda x: helper(x), X)
    assert helper.stats.cache_hits


def test_a_called_helper_may_return_an_unsigned_int():
    helper = numba.njit(eval("lambda x: (~x, 1)"))
    compare_whole(lambda x: helper(x[0]), (np.arange(3, dtype=np.uint64),))


def test_arguments_that_numba_refuses_raise_its_error():
    helper = numba.njit("float64(float64[::1])")(total)
    compare(lambda x: helper(x), (X[::2].astype(int),))


Options = collections.namedtuple("Options", "scale steps", defaults=(2.0, 3))
OPTIONS = Options(0.5, 2)


class Found(typing.NamedTuple):
    value: float
    options: Options
    rest: np.ndarray


class Described(Options):
    def __str__(self):
        return f"{self.steps} steps"


class Doubling(Options):
    @property
    def scale(self):
        return self[0] * 2


def reading_fields(v, options=OPTIONS):
    _, steps = options
    return v * options.scale + options[1] * steps + OPTIONS.scale


def finding(x, options):
    return Found(x[0] * options.scale, Options(steps=options.steps + 1, scale=x[1]), x[2:] * 2)


def choosing(v):
    if v > 0.5:
        return Options(v, 1)
    best = Options(0.0, 0)
    for k in range(int(v * 20)):
        if k % 3:
            best = Options(best.scale + v, k)
    return best


def jitted(source, is_inlined, *signature):
    """A helper is called if its source cannot be found."""
    code = source.__code__ if is_inlined else source.__code__.replace(co_filename="<nowhere>", co_firstlineno=9999)
    return numba.njit(*signature)(type(source)(code, source.__globals__, None, source.__defaults__))


def assert_compiled(function, *calls, called):
    report = compare_whole(function, *calls)
    assert {name.removesuffix(".fetch") for name in library_calls(report)} == called
    assert report.regions and not any(region.side_exits for region in report.regions) and not report.fallbacks


inlined_or_called = pytest.mark.parametrize("is_inlined", [True, False], ids=["inlined", "called"])


@inlined_or_called
def test_a_helper_takes_a_named_tuple(is_inlined):
    helper = jitted(reading_fields, is_inlined)

    def function(x, options):
        result = helper(x[0])
        for v in x:
            result += helper(v, options) + helper(v, options=Options(v))
        return result

    calls = [(X, options) for options in (Options(), Options(1.5, 7), Options(1, 2), Described(np.float32(0.1)))]
    assert_compiled(function, *calls, called=set() if is_inlined else {"reading_fields"})


@inlined_or_called
def test_a_helper_returns_a_named_tuple(is_inlined):
    helper = jitted(finding, is_inlined)

    def function(x, options):
        found = helper(x, options)
        return found, type(found), type(found.options), type(found.value), found.rest + found.options.steps

    assert_compiled(function, (X, OPTIONS), called=set() if is_inlined else {"finding"})


def test_named_tuples_meet_after_branches_and_loops():
    helper = numba.njit(choosing)

    def function(x):
        result = 0.0
        for v in x:
            result += helper(v).scale
        return result, helper(x[1])

    assert_compiled(function, (X,), (X[::-1].copy(),), called=set())


def test_a_named_tuple_that_overrides_a_field_is_left_to_numba():
    helper = numba.njit(reading_fields)
    assert compare(lambda x, options: helper(x[0], options), (X, Doubling())).breaks


def tripled(x):
    return x * 3


def tripled_and_counted(x):
    return x * 3, len(x)


@inlined_or_called
@pytest.mark.parametrize(
    ("source", "signature"),
    [
        (tripled, "f8[:, :](f8[:, :])"),
        (tripled, "f8[:, :](f8[::1, :])"),
        (tripled_and_counted, "Tuple((f8[:, :], i4))(f8[:, :])"),
    ],
)
def test_a_result_declared_with_any_layout_has_the_one_that_numba_gives(source, signature, is_inlined):
    helper = jitted(source, is_inlined, signature)
    function, x = lambda x: helper(x.T), X.reshape(5, 8)
    assert_compiled(function, (x,), called=set() if is_inlined else {source.__name__})
    got, want = (each[0] if type(each) is tuple else each for each in (compile_always(function)(x), function(x)))
    assert got.strides == want.strides


def test_a_called_helper_whose_result_has_gaps_is_left_to_numba():
    helper = numba.njit("f8[:](f8[:])")(eval("lambda x: (x * 2)[::2]"))
    assert compare(lambda x: helper(x).strides, (X,)).breaks


def negated(f, v, args=()):
    return -f(v, *args)


nested_negated = numba.njit(negated)


def passing_on(f, v):
    return nested_negated(f, v) + nested_negated(inner, v)


@inlined_or_called
@pytest.mark.parametrize("source", [negated, passing_on])
def test_a_helper_takes_a_jitted_function(source, is_inlined):
    helper = jitted(source, is_inlined)

    def function(x, f):
        result = helper(v=x[0], f=f)
        for v in x:
            result += helper(f, v)
        return result

    functions = [inner, numba.njit(clamped), inner]
    plain = lambda f: function(X, f)
    compiled = compile_always(function, fullgraph=True)
    assert [compiled(X, f) for f in functions] == pytest.approx([plain(f) for f in functions], rel=1e-12)
    report = suture.report(compiled)
    assert set(library_calls(report)) == (set() if is_inlined else {source.__name__})
    assert [region.side_exits for region in report.regions] == [0, 0]


def test_a_helper_keeps_the_code_of_a_function_that_has_been_recompiled_since(monkeypatch):
    helper, f = numba.njit(negated), numba.njit(total)
    helper(f, X)
    monkeypatch.setitem(globals(), "SCALE", 5)
    f.recompile()
    assert_compiled(lambda x: helper(f, x), (X,), called={"negated"})


def test_a_function_that_is_passed_gets_further_arguments_and_may_draw():
    product, seed = numba.njit(widened_product), numba.njit(seeding)
    assert_native(lambda x: nested_negated(product, x[0], args=(3,)), X)
    function = lambda x: (seed(1), nested_negated(nested_draw, x[0]), nested_draw(0))
    assert_compiled(function, (X,), called={"seeding", "drawing"})


def rotation(angle):
    angle = np.asarray(angle)
    matrix = np.zeros(angle.shape + (2, 2))
    matrix[..., 0, 0] = np.cos(angle)
    matrix[..., 0, 1] = -np.sin(angle)
    matrix[1, 1] = angle
    return matrix


def of_rank_0(v):
    a, b = np.asarray(v), np.zeros((), np.int8)
    b[()] = a
    c = a.copy()
    c += 1
    return a, b, c, a * 2.0, a + a, -a, a > 1, a / 0, a[()], a.sum(), a.astype(np.int32), np.where(v > 1, v, a)


def indexing_by_rank_0(x):
    row = x[np.asarray(1)]
    row[0] = 7


def test_a_helper_that_uses_an_array_of_rank_0_is_inlined():
    helper = numba.njit(rotation)

    def function(x):
        result = 0.0
        for v in x:
            first, second = helper(v)
            result += first.sum() * second[1]
        return result

    assert_native(function, X, tolerance=ROUNDING)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int32])
def test_arrays_of_rank_0_and_scalars_are_told_apart_as_numba_does(dtype):
    helper = numba.njit(of_rank_0)
    assert_compiled(lambda x: helper(x[0]), (np.array([100], dtype),), called=set())


@inlined_or_called
def test_a_helper_takes_and_returns_an_array_of_rank_0(is_inlined):
    helper = jitted(copying, is_inlined)
    assert_compiled(lambda x: helper(x), (np.array(1.5),), called=set() if is_inlined else {"copying"})


def copying(x):
    return x.copy()


def keeping_an_item(x):
    before = x[1, ...]
    x[1, ...] += 1
    return before


def test_an_index_with_an_ellipsis_may_give_a_scalar():
    helper = numba.njit(keeping_an_item)
    assert_native(lambda x: helper(x), X)


def test_an_index_of_rank_0_makes_a_view():
    helper = numba.njit(indexing_by_rank_0)
    assert_compiled(lambda x: helper(x), (np.zeros((2, 2)),), called={"indexing_by_rank_0"})


def scaled(a, b):
    return a * b if a > 0.5 else a / b


@pytest.mark.parametrize("signatures", [[], [["float32(float32, float32)", "float64(float64, float64)"]]])
def test_vectorize(signatures):
    helper = numba.vectorize(*signatures)(scaled)

    def summing(x):
        result = helper(x[0], 2.0)
        for v in x:
            result += helper(v, x[1])
        return result

    assert set(library_calls(compare_whole(summing, (X,)))) == {"scaled"}
    assert library_calls(compare_whole(lambda x: helper(x[:, None], x + 1) * 2, (X,))) == ["scaled"]
    assert_like_plain(compile_always(summing), summing, (X * 0,))


def damped(v):
    return 1 / (1 + math.exp(v))


def is_large(v):
    return v * v > 1


def inverse_or_zero(v):
    return 1 / v if v > 0 else 0.0


@pytest.mark.parametrize("source", [damped, is_large, inverse_or_zero])
@pytest.mark.parametrize("value", [0.0, 1e300, np.nan])
def test_vectorize_warns_whatever_its_result(source, value):
    helper = numba.vectorize(source)
    function = lambda x: helper(x[0])
    helper(1.0)
    assert_like_plain(compile_always(function, fullgraph=True), function, (np.array([value]),), warnings="always")


def test_vectorize_is_inlined_for_integers():
    helper = numba.vectorize(integer_step)
    assert_native(lambda x: helper(x[3], x[2]), np.arange(5))


def integer_step(a, b):
    return a * b + 1 if a > b else a


@pytest.mark.parametrize(
    ("name", "advice"), [("nopython", "fullgraph=True"), ("cache", "always"), ("parallel", "cores")]
)
def test_numbas_arguments_get_advice(name, advice):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{name}'.*Numba.*{advice}"):
        suture.compile(**{name: True})


@pytest.mark.parametrize("signature", ["f8(f8)", ["f8(f8)"], numba.float64(numba.float64), (numba.float64,)])
def test_a_signature_gets_advice(signature):
    with pytest.raises(TypeError, match="takes no signature"):
        suture.compile(signature, cache=True)


def test_suture_does_not_import_numba():
    program = "import sys, suture; suture.compile(lambda x: x + 1)(1); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
