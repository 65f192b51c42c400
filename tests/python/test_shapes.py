"""One compilation for many sizes, and the marks that steer it."""

import gc
import random
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import suture
from tests.support.arrays import vec
from tests.support.compare import assert_like_plain
from tests.support.compiling import break_codes, compile_always, line_of, runs
from tests.support.sameness import assert_same
from tests.support.seeds import noting


def grid(*shape):
    return (np.arange(np.prod(shape, dtype=int)) % 11 + 1.0).reshape(shape)


def marked(mark, array, dim=0, **bounds):
    mark(array, dim, **bounds)
    return array


def dynamic(n, **bounds):
    return marked(suture.mark_dynamic, vec(n), **bounds)


def guards(fn):
    return suture.report(fn).regions[-1].guards


def layer(x, w, b):
    h = np.maximum(x @ w + b, 0)
    e = np.exp(h - h.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True), h.mean(axis=0)


@pytest.mark.parametrize("first", [2, 8, 16, 150])  # 8 and 16 are also sizes of the weights.
@pytest.mark.parametrize(("setting", "expected"), [(None, [1, 199]), (True, [200])])
def test_two_hundred_batch_sizes(first, setting, expected):
    f = compile_always(layer, dynamic=setting, fullgraph=True)
    w, b = grid(8, 16) / 50, vec(16)
    for n in (first, *(n for n in range(2, 202) if n != first)):
        for got, wanted in zip(f(grid(n, 8), w, b), layer(grid(n, 8), w, b), strict=True):
            assert_allclose(got, wanted)
    assert runs(f) == expected


def test_sizes_share_a_symbol_only_if_the_code_needs_them_equal():
    f = compile_always(lambda x, y, z: (x + y).sum(axis=1)[:, None] * z, dynamic=True)
    for n, m, k in ((4, 4, 4), (3, 5, 7), (6, 2, 6)):
        assert_array_equal(f(grid(n, m), grid(n, m), vec(k)), f.__wrapped__(grid(n, m), grid(n, m), vec(k)))
    (region,) = suture.report(f).regions
    assert [node.shape for node in region.graph.nodes if node.op == "input"] == [("s0", "s1"), ("s0", "s1"), ("s2",)]
    with pytest.raises(ValueError, match="could not be broadcast"):
        f(grid(3, 5), grid(4, 5), vec(2))


STEPS = [
    "x = x[{a}:]",
    "x = x[:, :{a}]",
    "x = x[::{step}]",
    "x = x[k:]",
    "x = x[:, k::-1]",
    "x = x.T",
    "x = x + y",
    "x = x * y[: len(x), None]",
    "x = x.reshape(-1, 2)",
    "x = x.reshape(x.shape[1], -1)",
    "x = np.concatenate([x, x[{a}:]])",
    "x = x - x[k]",
    "x = x - x.sum(axis=0)",
    "x = x[: len(x) // 2] if len(x) % 3 == 1 else x + len(x)",
    "x = x * 2 if x.size > len(y) * {a} + k else -x",
    "x = x + np.arange(x.shape[1]) * (x.shape[0] // {step})",
    "x = x[: min(len(y), k + {a})]",
]


def test_whenever_guards_accept_new_sizes_the_answer_is_the_eager_one():
    rng = random.Random(1)
    reuses = 0
    for _ in range(40):
        steps = [rng.choice(STEPS).format(a=rng.randint(-3, 4), step=rng.choice([-2, 2, 3])) for _ in range(3)]
        source = "\n    ".join(["def f(x, y, k):", *steps, "return x + 1"])
        exec(source, scope := {"np": np})
        f = compile_always(scope["f"], dynamic=True, backend="reference", options={"recompile_limit": 100})
        for _ in range(60):
            n, m = rng.randint(0, 9), rng.randint(1, 9)
            x = rng.choice([grid(n, m)] * 4 + [grid(m, n).T, grid(n, m + 2)[:, :m]])
            arguments = x, vec(rng.choice([n, m, m, m + n])), rng.randint(-3, 4)
            with noting(f"{source}\nwith {x.shape}, {arguments[1:]}"):
                assert_like_plain(f, scope["f"], arguments)
        reuses += sum(count - 1 for count in runs(f))
    assert reuses > 400


def test_past_the_limit_the_compiled_variants_keep_serving():
    f = compile_always(lambda x: x * 2 if len(x) > 4 else x + 1, dynamic=True, options={"recompile_limit": 1})
    with pytest.warns(suture.RecompileLimitWarning, match=r"x.shape\[0\] >= 5 \(now x.shape\[0\] = 3") as warned:
        for n in (8, 3, 9, 4, 2, 10):
            assert_array_equal(f(vec(n)), f.__wrapped__(vec(n)))
    assert (len(warned), runs(f)) == (1, [3])


@pytest.mark.parametrize("setting", [None, True, False])
def test_marks_override_the_setting(setting):
    f = compile_always(lambda x: x.sum(axis=1), dynamic=setting)
    for shape in ((4, 3), (5, 3), (6, 3), (6, 4)):
        x = marked(suture.mark_static, marked(suture.mark_dynamic, grid(*shape)), -1)
        assert_array_equal(f(x), x.sum(axis=1))
    assert runs(f) == [3, 1]


@pytest.mark.parametrize("first", [0, 1, 5])
def test_an_unbacked_size_serves_zero_one_and_many(first):
    f = compile_always(lambda x: (x * 2 + 1, x.sum(axis=0)), fullgraph=True, dynamic=False)
    for n in (first, 0, 1, 2, 70):
        x = marked(suture.mark_unbacked, grid(n, 3))
        for got, wanted in zip(f(x), f.__wrapped__(x), strict=True):
            assert_array_equal(got, wanted, strict=True)
    assert runs(f) == [5]


def test_dim_may_be_a_list_and_the_last_mark_wins():
    f = compile_always(lambda x: x + 1, dynamic=False)
    x = marked(suture.mark_dynamic, grid(3, 4, 5), [0, np.int64(1), -1])
    suture.mark_static(x, (-2,))
    f(x)
    assert suture.report(f).regions[0].graph.nodes[0].shape == ("s0", 4, "s1")


def test_new_marks_are_not_served_by_older_code():
    f = compile_always(lambda x: x + 1, dynamic=True)
    f(vec(4))
    f(marked(suture.mark_static, vec(5)))
    f(vec(6))
    assert runs(f) == [2, 1]
    assert "marks" in suture.report(f).recompiles[0].guard


def test_a_marked_range_is_guarded_and_known():
    f = compile_always(lambda x: x[:4] * 2 if len(x) < 10 else x, dynamic=False)
    f(dynamic(6, min=4, max=9))
    assert [guard for guard in guards(f) if guard.startswith("x.shape")] == ["x.shape[0] >= 4", "x.shape[0] <= 9"]
    for n in (4, 9, 3):
        assert_array_equal(f(vec(n)), vec(n)[:4] * 2)
    assert runs(f) == [3, 1]
    assert_array_equal(f(vec(10)), vec(10))


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(
    ("body", "bounds", "needs"),
    [
        (lambda x: x.reshape(2, 4), {}, "exactly 8"),
        (lambda x: x + np.ones(8), {}, "exactly 8"),
        (lambda x: x * 2 if len(x) > 4 else x, {"min": 2, "max": 64}, "at least 5"),
        (lambda x: x * 2 if len(x) < 20 else x, {"max": 64}, "at most 19"),
    ],
)
def test_code_that_contradicts_a_mark_is_an_error_that_names_the_line(body, bounds, needs, fullgraph):
    f = compile_always(lambda x: body(x + 1), fullgraph=fullgraph)
    for _ in range(2):
        with pytest.raises(suture.ShapeError, match=f"x.shape.0. is marked dynamic.* {needs}") as caught:
            f(dynamic(8, **bounds))
    assert str(caught.value).startswith(f"{__file__}:{line_of(body, 0)} ")
    assert (caught.value.code, runs(f)) == ("E004", [])
    assert_array_equal(f(vec(8)), body(vec(8) + 1))


def test_what_the_mark_did_not_promise_is_only_guarded():
    f = compile_always(lambda x: x * 2 if len(x) > 4 else x + 1)
    for n in (8, 3, 9, 2):
        assert_array_equal(f(dynamic(n)), f.__wrapped__(vec(n)))
    assert runs(f) == [2, 2]


def test_sizes_of_zero_and_one_contradict_no_mark():
    f = compile_always(lambda x: x[1:] - x[:-1])
    for n in (5, 2, 1, 0, 7):
        assert_array_equal(f(dynamic(n, min=0, max=9)), np.diff(vec(n)))
    assert runs(f) == [2, 1, 1, 1]


def test_an_error_of_the_program_is_no_contradiction():
    with pytest.raises(IndexError, match="out of bounds"):
        compile_always(lambda x: (x + 1)[20])(dynamic(8, max=64))


def test_equally_marked_sizes_may_be_required_equal():
    f = compile_always(lambda x, y: x + y)
    for n in (3, 4):
        assert_array_equal(f(dynamic(n, max=9), dynamic(n, max=9)), vec(n) * 2)
    assert runs(f) == [2]
    with pytest.raises(suture.ShapeError, match=r"y.shape\[0\] .* at most 9"):
        f(dynamic(3, max=9), dynamic(3, max=20))


def test_marks_work_inside_a_compiled_function():
    @compile_always(fullgraph=True, dynamic=False)
    def f(x):
        suture.mark_dynamic(x, -1, min=3)
        y = x * 2
        suture.mark_static(y, [0])
        return y

    for n in (4, 5, 6):
        assert_array_equal(f(vec(n)), vec(n) * 2)
    assert (runs(f), break_codes(f)) == ([3], [])
    with pytest.raises(ValueError, match="below min=3"):
        f(vec(2))


def test_marks_follow_the_object_and_do_not_keep_it_alive():
    f = compile_always(lambda x: x + 1, dynamic=False)
    x = dynamic(4)
    f(x[:])
    assert "x.shape[0] == 4" in guards(f)
    f(x)
    assert "x.shape[0] >= 2" in guards(f)
    alive, count = weakref.ref(x), len(suture._marks._marked)
    del x
    gc.collect()
    assert alive() is None
    assert len(suture._marks._marked) < count


@pytest.mark.parametrize(
    ("array", "dim", "bounds", "error", "message"),
    [
        ([1, 2], 0, {}, TypeError, "only a numpy.ndarray"),
        (vec(), 1, {}, IndexError, "dim 1 is out of range"),
        (vec(), [0, -(10**30)], {}, ValueError, "out of range"),
        (np.array(1), 0, {}, ValueError, "0 dimensions"),
        (vec(), 0.0, {}, TypeError, "dim must be an int"),
        (vec(), True, {}, TypeError, "dim must be an int"),
        (vec(), 0, {"min": "2"}, TypeError, "min must be an int"),
        (vec(), 0, {"min": -1}, ValueError, "min must be from 0"),
        (vec(), 0, {"max": 10**30}, ValueError, "max must be from 0"),
        (vec(), 0, {"min": 5, "max": 3}, ValueError, "must not exceed"),
        (vec(), 0, {"max": 3}, ValueError, "is 4, which is above max=3"),
    ],
)
def test_bad_marks(array, dim, bounds, error, message):
    with pytest.raises(error, match=message):
        suture.mark_dynamic(array, dim, **bounds)
    assert id(array) not in suture._marks._marked


def test_short_axis_gets_kernels_of_its_own_without_a_guard():
    def distances(x, y):
        return ((x[:, None] - y[None]) ** 2).sum(axis=-1)

    compiled = suture.compile(distances, dynamic=True, fullgraph=True)
    for dimensions in (3, 5, 40, 3):
        x, y = (np.arange(n * dimensions, dtype=float).reshape(n, dimensions) for n in (50, 60))
        assert_same(compiled(x, y), distances(x, y))
    assert [region.runs for region in suture.report(compiled).regions] == [4]


def test_the_least_or_most_of_static_sizes_is_static():
    report = suture.explain(lambda x: np.ones((min(len(x), 64), max([2, 3]))))(np.ones(5))
    assert [node.shape for node in report.regions[0].graph.outputs] == [(5, 3)]
