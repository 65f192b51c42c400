"""The decorator, its arguments, and the wrapper that it returns."""

import asyncio
import copy
import functools
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import suture
from tests.support.arrays import vec
from tests.support.compiling import break_codes, compile_always, runs
from tests.support.processes import run_python


def affine(x, scale=2):
    """Scales, then shifts."""
    return x * scale + 1


class Scaler:
    def __init__(self, scale):
        self.scale = scale

    def __call__(self, x):
        return x * self.scale


def test_every_form_of_the_decorator_compiles():
    for compiled in (suture.compile(affine), suture.compile()(affine), suture.compile(fullgraph=True)(affine)):
        assert_array_equal(compiled(vec(), scale=3), vec() * 3 + 1)
    assert sorted(runs()) == [1, 2]


def test_wrapper_looks_like_its_function():
    compiled = suture.compile(affine)
    assert (compiled.__name__, compiled.__doc__, compiled.__module__) == ("affine", "Scales, then shifts.", __name__)
    assert compiled.__wrapped__ is affine
    assert inspect.signature(compiled) == inspect.signature(affine)
    assert weakref.ref(compiled)() is compiled


def test_methods_of_each_kind():
    class Model:
        gain = 3

        @suture.compile(fullgraph=True)
        def plain(self, x):
            return x * self.gain

        @suture.compile(fullgraph=True)
        @classmethod
        def of_class(cls, x):
            return x + cls.gain

        @suture.compile(fullgraph=True)
        @staticmethod
        def static(x):
            return -x

        @property
        @suture.compile(fullgraph=True)
        def ones(self):
            return np.ones(2) * self.gain

        not_bound = suture.compile(Scaler(5), fullgraph=True)

    model, x = Model(), vec()
    results = model.plain(x), Model.of_class(x), model.static(x), model.ones, model.not_bound(x)
    for result, expected in zip(results, (x * 3, x + 3, -x, [3, 3], x * 5)):
        assert_array_equal(result, expected)
    assert runs() == [1] * 5
    assert runs(model.plain) == [1]


@pytest.mark.parametrize("callee", [np.sqrt, np.sum, functools.partial(affine, scale=4), Scaler(2), Scaler(2).__call__])
def test_any_callable(callee):
    compiled = suture.compile(callee, fullgraph=True)
    assert_array_equal(compiled(vec()), callee(vec()))
    assert runs(compiled) == [1]


def test_attributes_of_a_compiled_object_are_its_own():
    scaler = Scaler(2)
    compiled = suture.compile(scaler)
    compiled.scale = 7
    assert scaler.scale == compiled.scale == 7
    assert_array_equal(compiled(vec()), vec() * 7)


def test_functions_under_one_decorator_do_not_share_a_limit():
    def logged(fn):
        @functools.wraps(fn)
        def wrapper(*args):
            return fn(*args)

        return wrapper

    for k in range(12):
        assert_array_equal(suture.compile(logged(eval(f"lambda x: x + {k}")), fullgraph=True)(vec()), vec() + k)
    assert runs() == [1] * 12


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))])
@pytest.mark.parametrize("callee", [affine, Scaler(3)])
def test_a_wrapper_without_a_name_of_its_own_is_cloned_with_its_settings(clone, callee):
    cloned = clone(suture.compile(callee, fullgraph=True, backend="reference"))
    assert_array_equal(cloned(vec()), callee(vec()))
    assert suture.report(cloned).settings.items() >= {"fullgraph": True, "backend": "reference"}.items()
    assert runs(cloned) == [1]


def test_wrapper_in_a_cycle_is_collected():
    def make():
        @suture.compile
        def f(x):
            return x + 1, f

        f(vec())
        return weakref.ref(f)

    reference = make()
    gc.collect()
    assert reference() is None


def test_generator_and_coroutine_functions_stay_what_they_are():
    @suture.compile(fullgraph=True)
    def stream(x):
        yield x + 1
        yield x * 2

    @suture.compile(fullgraph=True)
    async def work(x):
        return x - 1

    assert inspect.isgeneratorfunction(stream)
    assert inspect.iscoroutinefunction(work)
    assert_array_equal(list(stream(vec())), [vec() + 1, vec() * 2])
    assert_array_equal(asyncio.run(work(vec())), vec() - 1)
    assert runs() == [1, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"fn": 3}, TypeError, "needs a callable, not int"),
        ({"fullgraph": "yes"}, TypeError, "fullgraph must be True or False"),
        ({"dynamic": 1}, TypeError, "dynamic must be"),
        ({"backend": "tvm"}, ValueError, "'inductor'.* not 'tvm'"),
        ({"mode": "fast"}, ValueError, "mode must be"),
        ({"options": ["back_off"]}, TypeError, "options must be a dict"),
        ({"options": {"backoff": False}}, ValueError, "no option 'backoff'.*back_off, block, recompile_limit, tiling"),
        ({"options": {"recompile_limit": 0}}, ValueError, "recompile_limit must be"),
        ({"options": {"recompile_limit": 10**30}}, ValueError, "recompile_limit must be"),
    ],
)
def test_bad_arguments_name_the_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        suture.compile(**arguments)


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(("args", "kwargs"), [((), {}), ((1, 2, 3), {}), ((1,), {"x": 2}), ((1,), {"other": 2})])
def test_a_wrong_call_raises_pythons_own_error(fullgraph, args, kwargs):
    with pytest.raises(TypeError) as expected:
        affine(*args, **kwargs)
    with pytest.raises(TypeError) as found:
        suture.compile(affine, fullgraph=fullgraph)(*args, **kwargs)
    assert str(found.value) == str(expected.value)
    assert break_codes() == []


def test_disable_argument_leaves_the_function_alone():
    assert suture.compile(affine, disable=True) is affine
    assert "not given to `suture.compile`" in suture.report(affine).fallbacks[0].reason


def test_is_compiling():
    def f(x):
        return x + 1, suture.is_compiling()

    assert (f(vec())[1], suture.compile(f, fullgraph=True)(vec())[1]) == (False, True)


def test_reset_drops_code_and_records_even_during_a_call():
    @compile_always
    def f(x):
        y = x + 1
        suture.disable(suture.reset)()
        return y * 2

    for _ in range(3):
        assert_array_equal(f(vec()), (vec() + 1) * 2)
    suture.reset()
    assert suture.report().regions == suture.report().breaks == []


def test_number_of_threads():
    before = suture.get_num_threads()
    f, x = suture.compile(lambda x: np.sqrt(x).sum(), fullgraph=True), vec(1_000_000)
    try:
        results = set()
        for count in (1, 2, 5):
            suture.set_num_threads(count)
            assert suture.get_num_threads() == count
            results.add(f(x))
    finally:
        suture.set_num_threads(before)
    assert len(results) == 1
    assert runs(f) == [3]
    for bad, error in ((0, ValueError), (10**20, ValueError), (2.0, TypeError), (True, TypeError)):
        with pytest.raises(error, match="number of threads"):
            suture.set_num_threads(bad)


PROGRAM = """
    f = suture.compile(lambda x: (x + 1, print("step")))
    f(np.ones(3)), f(np.ones(3, np.float32))
    print(len(suture.report().regions), suture.get_num_threads())
"""


def test_environment_switches():
    assert run_python(PROGRAM, SUTURE_DISABLE="1", SUTURE_NUM_THREADS="3").stdout == "step\nstep\n0 3\n"
    strict = run_python(PROGRAM, SUTURE_FULLGRAPH="1")
    assert (strict.stdout, "GraphBreakError" in strict.stderr) == ("", True)
    assert "SUTURE_FULLGRAPH must be 0 or 1" in run_python(PROGRAM, SUTURE_FULLGRAPH="maybe").stderr
    assert "no-such-cpu" in run_python(PROGRAM, SUTURE_CPU="no-such-cpu").stderr.splitlines()[-1]


def test_log_topics():
    log = run_python(PROGRAM, SUTURE_LOG="breaks,recompiles,guards,graph,passes,llvm,asm,typo").stderr
    for topic in ("breaks", "recompiles", "guards", "graph", "passes", "llvm", "asm"):
        assert f"[suture {topic}]" in log
    assert "has no topic 'typo'" in log
    assert run_python(PROGRAM).stderr == ""


def test_attributes_are_those_of_the_function():
    @suture.compile(fullgraph=True)
    def f(x, k=1):
        f.calls += 1
        return x * k

    f.calls, f.__defaults__ = 0, (5,)
    assert_array_equal(f(vec()), vec() * 5)
    assert (f.calls, inspect.isfunction(f), inspect.getfile(f), runs(f)) == (1, True, __file__, [1])


def test_implicit_static_and_class_methods():
    class Table:
        @suture.compile(fullgraph=True)
        def __class_getitem__(cls, x):
            return cls, x + 1

    assert (Table[vec()][0], runs()) == (Table, [1])
