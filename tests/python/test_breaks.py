"""Where functions are split, what is said about it, and `fullgraph`."""

import contextlib
import itertools
import logging
import pickle
import sys
import threading
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import suture
from tests.support.arrays import vec
from tests.support.compiling import break_codes, compile_always, line_of, runs


def test_a_step_outside_the_graph_makes_two_regions():
    seen = []

    @suture.disable
    def double(x):
        seen.extend([x[0], x[0] * 2])
        return x * 2

    @suture.compile
    def f(x):
        return double(x + 1) - 3

    assert (f(np.array([3])), seen) == ([5], [4, 8])
    report = suture.report(f)
    assert [[node.op for node in region.graph.nodes if node.args] for region in report.regions] == [["add"], ["sub"]]
    [item] = report.breaks
    assert (item.code, item.filename, item.lineno, item.function, item.count) == (
        "B002",
        __file__,
        line_of(f, 2),
        "f",
        1,
    )


def counts_references(x):
    sys.getrefcount(x)
    return x


def long_loop(x):
    for step in [1] * 10_000:
        x = x + step
    return x


def recurse(x, depth=150):
    return {"inner": recurse(x + 1, depth - 1)} if depth else x


def trapped(x):
    with np.errstate(divide="raise"):
        return suture.compile(lambda x: 1 / x)(x)


EXAMPLES = {
    "B001": lambda x: (x + 1, suture.graph_break()),
    "B002": lambda x, f=suture.disable(np.negative): f(x + 1),  # noqa: B008
    "B003": lambda x: zlib.crc32(x + 1),
    "B004": lambda x: np.array2string(x + 1),
    "B005": lambda x, z=np.ones(4, ">f8"): x + z,  # noqa: B008
    "B006": lambda x: np.array2string(x) if x.sum() > 0 else x,
    "B007": lambda x: x.tolist(),
    "B008": lambda x: hash(lambda: x) * 0,
    "B009": lambda x: counts_references(x + 1),
    "B010": long_loop,
    "B011": recurse,
    "B012": trapped,
    "B013": lambda x: [(zip([x + 1]), 1)][0][0].__class__ and itertools.repeat(x + 1, 2),
    "B014": lambda x, ones=itertools.repeat(1): x + next(ones),  # noqa: B008
}


@pytest.mark.parametrize("code", EXAMPLES)
def test_each_kind_of_break_is_reported_and_stays_right(code):
    expected, found = EXAMPLES[code](vec()), compile_always(EXAMPLES[code])(vec())
    assert_equal(*(list(result) if code == "B013" else result for result in (found, expected)))
    item = next(item for item in suture.report().breaks if item.code == code)
    assert item.filename == __file__
    assert item.reason.endswith(".")
    assert "$" not in item.reason
    assert item.hint


def test_fullgraph_raises_before_anything_has_run():
    def inner(x, log):
        log.append(1)
        print(x)

    @suture.compile(fullgraph=True)
    def f(x, log):
        x += 1
        inner(x, log)

    x, log = vec(), []
    for _ in range(2):
        with pytest.raises(suture.GraphBreakError, match="`print`") as caught:
            f(x, log)
    assert (x.tolist(), log, runs()) == (vec().tolist(), [], [])
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, suture.Error)
    assert (error.code, error.filename, error.lineno, error.function) == ("B003", __file__, line_of(inner, 2), "inner")
    assert [(at.function, at.lineno) for at in error.stack] == [("f", line_of(f, 3)), ("inner", line_of(inner, 2))]


def test_a_strict_callee_stays_strict_in_a_lenient_caller():
    strict = suture.compile(lambda x: print(x + 1), fullgraph=True)
    with pytest.raises(suture.GraphBreakError):
        suture.compile(lambda x: strict(x * 2))(vec())
    assert runs() == [1]


def fail_with(error):
    raise error


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(
    "program",
    [
        lambda x: x + np.ones(3),
        lambda x: x * missing,  # noqa: F821
        lambda x: (x + 1).nothing,
        lambda x: x[9],
        lambda x: x.reshape(3),
        lambda x: x + 1 / (x.ndim - 1),
        lambda x: {"a": x}["b"],
        lambda x: x + None,
        lambda x: x @ np.ones((3, 3)),
        lambda x: fail_with(ValueError(f"bad shape {x.shape}")),
        lambda x: fail_with(NotImplementedError),
        lambda x: fail_with(OSError("no device")),
        lambda x: fail_with(AttributeError("no such thing")),
        lambda x: [a + b for a, b in zip([x], [], strict=True)],
    ],
)
def test_an_error_of_the_program_is_no_break(program, fullgraph):
    with pytest.raises(Exception) as expected:
        program(vec())
    with pytest.raises(expected.type) as found:
        suture.compile(program, fullgraph=fullgraph)(vec())
    assert str(found.value) == str(expected.value)
    assert break_codes() == []


def test_a_library_function_that_breaks_is_one_step():
    @compile_always
    def f(x):
        y = x + 1
        logging.getLogger("quiet").debug("%s", y)
        return y * 2

    for _ in range(20):
        assert_array_equal(f(vec()), (vec() + 1) * 2)
    report = suture.report(f)
    assert runs(f) == [20, 20]
    assert {(item.filename, item.function) for item in report.breaks} == {(__file__, "f")}
    assert report.recompiles == []


def test_a_loop_with_a_break_compiles_a_fixed_number_of_regions():
    @compile_always
    def f(x, turns):
        for i in range(turns):
            x = x * 0.5 + i
            suture.graph_break()
        return x

    f(vec(), 10)
    f(vec(), 11)
    compiled = len(runs(f))
    assert_array_equal(f(vec(), 500), f.__wrapped__(vec(), 500))
    assert (len(runs(f)), sum(runs(f))) == (compiled, 521)
    assert suture.report(f).breaks[0].count == 521


def test_a_loop_whose_length_keeps_changing_stops_being_unrolled():
    @compile_always
    def f(x, turns):
        results = [x]
        for _ in range(turns):
            results.append(results[-1] * 2)
        return results[-1]

    for turns in range(1, 30):
        assert_array_equal(f(vec(), turns), vec() * 2**turns)
    assert break_codes(f) == ["B010"]
    assert sum(runs(f)) > 400
    assert suture.report(f).fallbacks == []


@pytest.mark.parametrize(
    "change", [lambda c: c["list"].insert(0, c["list"].pop()), lambda c: c["set"].add(-1) or 5 in c["set"]]
)
def test_a_large_container_is_not_read_whole_for_a_small_change(change):
    containers = {"list": list(range(5000)), "set": set(range(5000))}
    compile_always(lambda x: (x + 1, change(containers)))(vec())
    assert set(break_codes()) == {"B011"}
    assert len(suture.report().regions[0].guards) < 50


def test_a_finalizer_runs_in_its_turn():
    log = []

    class Noisy:
        def __del__(self):
            log.append("finalized")

    @compile_always
    def f(x):
        held = Noisy()
        log.append("before")
        x = x + 1
        del held
        log.append("after")
        return x

    f(vec())
    assert (log, runs(f)) == (["before", "finalized", "after"], [1])


def test_unprofitable_code_goes_back_to_cpython_but_only_for_such_calls():
    @suture.compile
    def f(x):
        suture.graph_break()
        return x + 1

    assert [f(k) for k in range(2000)] == list(range(1, 2001))
    assert "does not pay" in suture.report(f).fallbacks[0].reason
    assert suture.report(f).breaks[0].count < 2000
    assert_array_equal(f(vec()), vec() + 1)
    assert runs(f) == [1]


def test_under_a_tracer_the_function_runs_in_cpython_and_fullgraph_still_checks():
    lines = []

    def tracer(frame, event, _):
        if event == "line" and frame.f_code is f.__wrapped__.__code__:
            lines.append(frame.f_lineno)
        return tracer

    @suture.compile(fullgraph=True)
    def f(x):
        y = x + 1
        return y * 2

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        result = f(vec())
        with pytest.raises(suture.GraphBreakError):
            suture.compile(lambda x: print(x), fullgraph=True)(vec())
    finally:
        sys.settrace(before)
    assert_array_equal(result, (vec() + 1) * 2)
    assert (lines, sum(runs(f))) == ([line_of(f, 2), line_of(f, 3)], 0)
    assert "debugger or coverage" in suture.report(f).fallbacks[0].reason


def test_a_thread_with_a_small_stack_does_not_crash():
    results = []
    f = suture.compile(lambda x: x + 1)
    before = threading.stack_size(128 << 10)
    try:
        thread = threading.Thread(target=lambda: results.append(f(vec())))
        thread.start()
        thread.join()
    finally:
        threading.stack_size(before)
    assert_array_equal(results, [vec() + 1])
    assert "too little stack" in suture.report(f).fallbacks[0].reason


def test_a_break_that_cpython_avoids_is_still_reported():
    def f(x):
        try:
            return {}["missing"]
        except KeyError as error:
            return x + len(str(error))

    with pytest.raises(suture.GraphBreakError) as caught:
        suture.compile(f, fullgraph=True)(vec())
    assert [(item.code, item.lineno) for item in suture.explain(f)(vec()).breaks] == [("B008", caught.value.lineno)]


def test_fullgraph_holds_again_once_an_error_has_been_handled(capsys):
    @suture.compile(fullgraph=True)
    def f(x, y):
        try:
            x = x + y
        except ValueError:
            print("handled")
        with contextlib.suppress(Exception):
            suture.graph_break() if x is y or len(y) == 3 else None
        return x

    with pytest.raises(suture.GraphBreakError, match="B001"):
        f(vec(4), vec(3))
    assert capsys.readouterr().out == "handled\n"


def test_a_generator_cannot_swallow_the_error_of_fullgraph():
    @suture.compile(fullgraph=True)
    def stream(x):
        try:
            yield x + 1
            print(x)
        except Exception:
            yield "swallowed"

    with pytest.raises(suture.GraphBreakError):
        list(stream(vec()))
    assert runs(stream) == [1]


def test_back_off_is_lifted_when_calls_become_heavy():
    weights = np.ones(1_000_000)

    @suture.compile
    def f(t):
        return None if t < 0 else np.exp(weights * t).sum()

    for _ in range(5000):
        f(-1.0)
    assert len(suture.report(f).fallbacks) == 1
    for _ in range(5):
        f(0.0)
    assert sum(runs(f)) >= 2


def fibonacci(n):
    def word(k):
        return "a" if k < 2 else word(k - 1) + word(k - 2)

    return len(word(n))


def drain(n):
    items = [None] * n
    while items:
        items.pop()
    return n


def grow(n):
    text = ""
    for _ in range(n):
        text += "0123456789" * 20
    return len(text)


@pytest.mark.parametrize(
    ("work", "n", "code"), [(fibonacci, 27, "B011"), (drain, 50_000, "B010"), (grow, 5000, "B010")]
)
def test_heavy_python_work_is_not_traced_to_its_end(work, n, code):
    f = compile_always(lambda x: (x + 1) * work(n))
    assert_array_equal(f(vec()), (vec() + 1) * work(n))
    assert (break_codes(f), runs(f)) == ([code], [1, 1])


def test_decorators_of_libraries_do_not_hide_the_function():
    @contextlib.contextmanager
    def timed():
        suture.graph_break()
        yield

    for decorator in (np.errstate(all="ignore"), timed()):
        inner = decorator(lambda x: x + 1)
        for fn in (inner, lambda x, inner=inner: inner(x)):
            assert len(suture.explain(fn)(vec()).regions) == 1


def test_super_after_its_argument_is_deleted_says_so():
    def f(x):
        del x
        super()

    with pytest.raises(RuntimeError, match=r"super\(\): arg\[0\] deleted"):
        suture.compile(f)(None)
    assert suture.report().breaks
