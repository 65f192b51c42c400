"""What a callee finds in the frame of a compiled caller, and what it can do to it."""

import contextlib
import ctypes
import gc
import inspect
import re
import sys
import threading
import traceback
import types
import weakref

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, runs
from tests.support.sameness import assert_same

FORMULA = "2 * @square"


def assign(**values):
    frame = sys._getframe(1)
    frame.f_locals.update(values)
    if sys.version_info < (3, 13):
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def assign_to_dict(**values):
    sys._getframe(1).f_locals.update(values)


@pytest.mark.parametrize("write", [assign, assign_to_dict])
def test_a_callee_writes_to_the_variables_of_its_caller_as_in_cpython(write):
    def f(x, scale=1.0, *, captured=2.0):
        y, cell, late = x + 1, 3.0, 0.0
        del late
        write(scale=10.0, captured=20.0, cell=30.0, y=y * 2, late=5.0)
        try:
            y = y + late  # noqa: F821
        except UnboundLocalError:
            y = -y
        return y * scale + (lambda: captured + cell)()

    compiled = compile_always(f)
    for _ in range(2):
        assert_same(compiled(vec()), f(vec()))
    assert runs(compiled)[0] == 2 and len(runs(compiled)) > 1


def test_a_function_writes_to_its_own_frame():
    def f(x):
        scale, frame = 1.0, sys._getframe()
        frame.f_locals["scale"] = 3.0
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
        return x * scale

    compiled = compile_always(lambda x: f(x + 1))
    assert compiled(vec())[0] == 6
    assert runs(compiled) == [1, 1]


def test_a_call_has_one_frame_with_the_real_code_and_position():
    def f(x):
        first = sys._getframe()
        y = x + 1
        return y, first is sys._getframe(), first.f_code, first.f_lasti

    compiled = compile_always(f)
    assert_same(compiled(vec()), f(vec()))
    assert runs(compiled) == [1]


def test_what_is_no_variable_lasts_in_the_locals():
    def f(x):
        exec("gain = 3.0")
        assign_to_dict(offset=1.0)
        y = x * 2
        return y * locals().get("gain", 5.0) + locals()["offset"]

    compiled = compile_always(f)
    assert_same(compiled(vec()), f(vec()))
    assert set(runs(compiled)) == {1}


def test_a_running_frame_cannot_be_cleared():
    def f(x):
        y = x + 1
        try:
            sys._getframe().clear()
        except RuntimeError as error:
            return y, str(error)

    compiled = compile_always(f)
    assert_same(compiled(vec()), f(vec()))
    assert runs(compiled) == [1]


def test_a_frame_that_outlives_its_call_has_the_last_locals_and_its_caller():
    def inner(x):
        frame = sys._getframe()
        y = x + 1
        y = y * 2
        return frame

    def f(x):
        frame = inner(x * 3)
        z = x - 1  # noqa: F841
        return frame

    def observe(function):
        frame = function(vec())
        return frame.f_locals["y"], frame.f_lineno, frame.f_back.f_code, frame.f_back.f_locals["z"]

    compiled = compile_always(f)
    assert_same(observe(compiled), observe(f))
    assert runs(compiled) == [1, 1, 1]


def test_a_generator_in_a_cycle_with_its_frame_is_freed():
    def f(x, box):
        frame = sys._getframe()
        frame.f_locals  # noqa: B018
        yield x + 1

    compiled, box = compile_always(f), []
    alive = weakref.ref(x := vec())
    box.append(compiled(x, box))
    next(box[0])
    del x, box
    gc.collect()  # As in CPython, this closes the generator, and the next one frees its frame.
    gc.collect()
    assert alive() is None and runs(compiled) == [1]


def test_a_frame_ends_where_its_exception_was_raised():
    def in_a_block(x):
        with contextlib.nullcontext():
            return (x + 1)[9]

    def in_a_handler(x):
        try:
            return (x + 1)[9]
        except IndexError:
            raise

    def before_a_finally(x):
        try:
            return (x + 1)[9]
        finally:
            x.sum()

    def last_line(function):
        with pytest.raises(IndexError) as caught:
            function(vec())
        return caught.tb.tb_next.tb_frame.f_lineno

    for f in in_a_block, in_a_handler, before_a_finally:
        assert last_line(compiled := compile_always(f)) == last_line(f) and runs(compiled)


def test_a_kept_frame_delays_no_finalizer():
    class Noting:
        def __del__(self):
            log.append("freed")

    def f(x):
        noting, scope = suture.disable(Noting)(), Scope()
        y = x + 1
        del noting
        log.append("after")
        return y, scope

    log, compiled = [], compile_always(f)
    compiled(vec()), compiled(vec())
    assert log == ["freed", "after"] * 2 and runs(compiled)[0] == 2


def test_the_frame_of_a_suspended_generator_can_be_read_whoever_finds_it():
    def f(x):
        yield x * scale, sys._getframe().f_lineno

    scale, generator = 2.0, compile_always(f)(vec())
    next(generator)
    found = gc.get_referents(*gc.get_referents(*gc.get_referents(generator)[:20])[:50], *gc.get_referents(generator))
    frames = [each for each in found if type(each) is types.FrameType and each.f_code is f.__code__]
    assert {frame.f_locals["scale"] for frame in frames} == {2.0}


class Counted:
    def __getitem__(self, key):
        return Counted()

    def __setitem__(self, key, counts):
        counts.append(sys.getrefcount(self))

    def count(self, *, more=0):
        return sys.getrefcount(self) + more


def test_a_callee_counts_the_references_that_it_would_in_cpython():
    def f(x, table):
        y, counts = x + 1, []
        table["a"][0] = counts
        return y, counts, table["b"].count(), table["c"].count(more=1)

    compiled = compile_always(f)
    assert_same(compiled(vec(), Counted()), f(vec(), Counted()))
    assert runs(compiled) == [1]


def arguments_of_caller():
    found = inspect.getargvalues(sys._getframe(1))
    return found.args, found.varargs, found.keywords, {k: v for k, v in found.locals.items() if k not in ("x", "y")}


def test_a_frame_has_the_signature_of_its_function():
    def f(x, gone, /, captured=2, *rest, flag=True, **extra):
        y, other = x * (lambda: captured)(), "local"  # noqa: F841
        del gone
        return y.sum(), arguments_of_caller()

    compiled = compile_always(f)
    assert compiled(vec(), 1, 2, 3, more=4) == f(vec(), 1, 2, 3, more=4)
    assert runs(compiled)[0] == 1


def test_a_traceback_has_the_variables_of_its_function():
    def f(x, *rest):
        y = x + 1
        return y[len(rest) + 9]

    compiled = compile_always(f)
    with pytest.raises(IndexError) as caught:
        compiled(vec(), 1)
    found = inspect.getargvalues(caught.tb.tb_next.tb_frame)
    assert (found.args, found.varargs, found.locals["rest"], found.locals["y"][0]) == (["x"], "rest", (1,), 2)
    assert runs(compiled) == [1]


def look_up(formula):
    return sys._getframe(1).f_locals.get(formula.rpartition("@")[2], "unbound")


class Table:
    def query(self, formula):
        return sys._getframe(1).f_locals.get(formula.rpartition("@")[2], "unbound")


@pytest.mark.parametrize("by_function", [True, False])
def test_a_callee_reads_the_temporary_of_a_native_loop_after_another_break(by_function):
    def with_function(x):
        for i in range(len(x)):
            square = x[i] ** 2
            x[i] = square
        suture.graph_break()
        return look_up("square")

    def with_formula(x):
        for i in range(len(x)):
            square = x[i] ** 2
            x[i] = square
        suture.graph_break()
        return Table().query(FORMULA)

    compiled = compile_always(with_function if by_function else with_formula)
    assert (compiled(vec(20)), runs(compiled)) == (400, [1])


class Scope:
    """Keeps its caller's frame, as a library does that evaluates formulas later."""

    @suture.disable
    def __init__(self):
        self.frame = sys._getframe(1)

    @suture.disable
    def read(self, name):
        return self.frame.f_locals.get(name, "unbound"), self.frame.f_lineno

    @suture.disable
    def write(self, **values):
        self.frame.f_locals.update(values)
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self.frame), 0)


def test_a_kept_frame_follows_the_variables_and_passes_on_writes():
    def f(x, captured=2.0):
        scope, other, scale = Scope(), Scope(), 1.0
        y = x + 1
        seen = [scope.read("y")]
        y = y * 2
        scope.write(scale=10.0, captured=20.0)
        seen += [other.read("scale"), other.read("y")]
        return y * scale + (lambda: captured)(), seen

    compiled = compile_always(f)
    for _ in range(2):
        assert_same(compiled(vec()), f(vec()))
    assert runs(compiled) == [2, 2, 2]


def test_a_kept_frame_has_nothing_to_do_with_a_later_call_of_its_function():
    def step(x, scale, scopes):
        y = x + 1
        scopes.append(Scope())
        scopes[0].write(scale=10.0)
        return y * scale

    def f(x):
        scopes = []
        return step(step(x, 2.0, scopes), 3.0, scopes), scopes[0].read("scale")[0]

    compiled = compile_always(f)
    assert_same(compiled(vec()), f(vec()))
    assert runs(compiled) == [1, 1, 1, 1]


def test_a_write_through_a_traceback_reaches_the_frame_and_clearing_one_does_not():
    def f(x, scope):
        scale, y = 1.0, x + 1
        try:
            float("x")
        except ValueError as error:
            scope.frame = error.__traceback__.tb_frame
            scope.write(scale=10.0)
            traceback.clear_frames(error.__traceback__)
        return y * scale

    compiled = compile_always(f)
    assert_same(compiled(vec(), Scope()), f(vec(), Scope()))
    assert runs(compiled) == [1, 1]


def test_a_kept_frame_adds_no_reference_to_an_array():
    def f(x):
        y, scope = x + 1, Scope()
        y.resize(20)
        return y * 2, scope.read("x")[0]

    compiled = compile_always(f)
    assert_same(compiled(vec()), f(vec()))
    assert runs(compiled) == [1, 1]


def test_an_array_with_a_second_name_cannot_be_resized():
    def f(x):
        y = alias = x + 1
        y.resize(20)
        return alias

    for function in (f, compiled := compile_always(f)):
        with pytest.raises(ValueError, match="cannot resize"):
            function(vec())
    assert runs(compiled) == [1]


def test_a_kept_frame_follows_a_generator_across_a_yield():
    def f(x):
        scope, scale = Scope(), 1.0
        yield scope
        y = x * scale
        yield y, scope.read("y")

    def consume(generator):
        next(generator).write(scale=10.0)
        return next(generator)

    compiled = compile_always(f)
    assert_same(consume(compiled(vec())), consume(f(vec())))
    assert runs(compiled) == [1]


def test_a_kept_frame_outlasts_any_number_of_kept_exceptions():
    def f(x, texts):
        scope, errors = Scope(), []
        for text in texts:
            try:
                float(text)
            except ValueError as error:
                errors.append(error)
        y = x + len(errors)  # noqa: F841
        return scope.read("y"), scope.frame.f_trace, {error.__traceback__.tb_frame for error in errors} == {scope.frame}

    compiled = compile_always(f)
    assert_same(compiled(vec(), ["n/a"] * 100), f(vec(), ["n/a"] * 100))
    assert sum(runs(compiled)) > 0


def parse(text):
    low, high, middle, default = 0.0, 1.0, 0.5, 1.5
    try:
        return float(text)
    except ValueError as error:
        print(error, low, high)
        return default * middle


def test_an_exception_that_has_been_handled_keeps_no_local_alive():
    compiled = compile_always(lambda x: x * parse("n/a"))
    gc.disable()
    try:
        for _ in range(2):
            alive = weakref.ref(x := vec())
            assert compiled(x)[0] == 0.75
            del x
            assert alive() is None
    finally:
        gc.enable()
    assert runs(compiled) == [2]


def test_a_paused_loop_is_not_taken_for_a_frame_that_has_returned():
    def iterate(x, state):
        while not state.stop:
            x[0] = x[0] * 0.5 + 1
            state.steps += 1
        print(state.steps)

    def f(x, state):
        x[0] = parse("n/a")
        iterate(x, state)
        return x[0]

    compiled = compile_always(f)
    for _ in range(2):
        state = types.SimpleNamespace(steps=0, stop=False)
        timer = threading.Timer(0.3, setattr, (state, "stop", True))
        timer.start()
        # A slow compilation leaves time for only a few turns.
        assert compiled(vec(), state) == pytest.approx(2 - 1.25 * 0.5**state.steps, abs=1e-15)
        timer.join()
    assert sum(runs(compiled)) > 2


def test_a_callee_reads_the_variables_of_a_native_loop_by_names_that_the_function_does_not_show():
    def f(x, table, formulas):
        y = x * 2
        for i in range(len(x) * 9):
            head = x[: i % 3] * 2
            half = y * 0.5
            y = half + head.sum()
        print("done")
        return table.query(formulas[0]), table.query(formulas[1])

    compiled, arguments = compile_always(f), (vec(), Table(), ["@y", "@half"])
    assert_same(compiled(*arguments), f(*arguments))
    assert runs(compiled) == [1]


def plain_turns(x, n, read):
    for i in range(n):
        half = x * 0.5
        x = half + i
    return x, read()


def turns_backwards(x, n, read):
    half = x * 3
    for i in range(3 * n, 2, -3):
        half = x * 0.5
        x[:] = half + i
    return x, read()


def turns_with_a_branch(x, n, read):
    for row in np.outer(np.arange(n), x):
        half = x * 0.5
        if half.sum() > 9:
            half = half - 1
        x = half + row / 9
    return x, read()


def turns_that_skip(x, n, read):
    for i in range(n):
        if i % 5 == 4:
            continue
        half = x * 0.5
        x = half + i
    return x, read()


def turns_that_stop(x, n, read):
    for i in range(n):
        half = x * 0.5
        x = half + i
        if x[0] > 20:
            break
    return x, read()


def nested_turns(x, n, read):
    for i in range(n):
        for j in range(n - i - 1):
            half = x * 0.5
            x = half + j
        x = x * 0.9
    return x, read()


@pytest.mark.parametrize(
    "f", [plain_turns, turns_backwards, turns_with_a_branch, turns_that_skip, turns_that_stop, nested_turns]
)
def test_a_callee_finds_the_last_value_of_a_temporary(f):
    read = suture.disable(lambda name="half": sys._getframe(1).f_locals.get(name))
    compiled = compile_always(f)
    for n in (20, 25, 31, 2, 1, 0):
        assert_same(compiled(vec(), n, read), f(vec(), n, read))
    assert "loop" in str(suture.report(compiled).regions[0].graph)


def test_only_the_last_turn_stores_a_temporary():
    def arrays_stored_in_loop(read):
        suture.reset()
        compiled = compile_always(plain_turns)
        compiled(np.ones(100), 20, read)
        graph = str(suture.report(compiled).regions[0].graph)
        return len(re.findall(r"store .* at\(i0\)", graph[graph.index("loop") : graph.rindex("jump")]))

    assert arrays_stored_in_loop(suture.disable(print)) == arrays_stored_in_loop(print) == 1


def test_the_temporaries_of_a_loop_are_not_stored_if_nothing_could_read_them():
    def f(x, show):
        for _ in range(len(x) * 9):
            half = x * 0.5
            x = half + 1
        show(len(x), end="")
        return x

    def outputs(show):
        suture.reset()
        compiled = compile_always(f)
        compiled(vec(), show)
        return len(suture.report(compiled).regions[0].graph.outputs)

    assert outputs(print) < outputs(suture.disable(print))


def returns_from_a_loop(x, scope):
    scope.append(Scope())
    for i in range(1000):
        x = x + 1
        twice = x * 2  # noqa: F841
        if x[0] > 500:
            return i
    return -1


def returns_from_a_branch(x, scope):
    scope.append(Scope())
    half = x / 2
    if suture.cond(half[0] > 0, lambda: True, lambda: False):
        third = x / 3  # noqa: F841
        return 1
    return 2


@pytest.mark.parametrize("f", [returns_from_a_loop, returns_from_a_branch])
def test_a_kept_frame_has_all_its_locals_after_a_return_on_data(f):
    def observe(function):
        function(vec(), scope := [])
        return scope[0].frame.f_lineno, {name: x for name, x in scope[0].frame.f_locals.items() if name != "scope"}

    compiled = compile_always(f)
    assert_same(observe(compiled), observe(f))
    assert 0 < sum(runs(compiled)) < 10


class Snooper(list):
    """Starts to trace the frame that enters it."""

    def __call__(self, frame, event, argument):
        if frame is self.frame:
            self.append((event, frame.f_lineno, repr(frame.f_locals.get("y")), type(argument)))
        return self

    def __enter__(self):
        self.frame, self.before = sys._getframe(1), sys.gettrace()
        self.frame.f_trace = self
        sys.settrace(self)

    def __exit__(self, *_):
        sys.settrace(self.before)


def snoops_on_a_block(x, snooper):
    y = x + 1
    with snooper:
        for text in ("1", "n/a"):
            y = y * 2
            with contextlib.suppress(ValueError):
                y = y + float(text)
    return y * 2


def snoops_until_it_returns(x, snooper):
    y = x + 1
    snooper.__enter__()
    y = y * 2
    return y


def snoops_until_it_raises(x, snooper):
    y = x + 1
    snooper.__enter__()
    return y[10]


@pytest.mark.parametrize("f", [snoops_on_a_block, snoops_until_it_returns, snoops_until_it_raises])
def test_a_debugger_that_starts_during_a_call_sees_its_remaining_lines(f):
    def events(function):
        snooper = Snooper()
        with contextlib.suppress(IndexError):
            function(vec(), snooper)
        snooper.__exit__()
        return snooper

    compiled = compile_always(f)
    assert events(compiled) == events(f) != []
    assert sum(runs(compiled)) > 0
